"""Labels that are derived from paths."""

from dataclasses import dataclass
from pathlib import Path

from ..settings import LabelRule


@dataclass(frozen=True)
class Labelling:
    """A rule for the paths below `root`."""

    root: Path
    rule: LabelRule = "folder"
    chosen: bool = False
    """Whether the user chose the rule."""

    def label(self, path: Path) -> str:
        """The label of an absolute path."""
        if self.rule == "parent":
            return path.parent.name or path.stem
        if self.uses_name(path):
            return path.stem
        return (path if self.rule == "path" else path.parent).relative_to(self.root).as_posix()

    def uses_name(self, path: Path) -> bool:
        """Whether a path's label is its file's name."""
        return self.rule == "name" or (self.rule == "folder" and path.parent == self.root)
