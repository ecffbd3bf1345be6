"""Derive labels from paths, by the rules that folders were given, and never join labels unasked."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..pictures.labelling import Labelling
from ..repository.ledger import Ledger
from ..settings import LabelRule


class Labeller:
    """The rule for each path during one ingest. `above` moves the root of a given `rule` up by so many folders."""

    def __init__(self, ledger: Ledger | None, rule: LabelRule | None = None, above: int = 0) -> None:
        self.rule, self.above, self._ledger = rule, above, ledger
        self.moved: dict[Path, Labelling] = {}
        """The rules that have come to new folders with their pictures."""
        self._found: dict[tuple[Path, Path | None], Labelling] = {}

    def label(self, path: Path, root: Path | None = None) -> str:
        """The label of an absolute path, which may have been found below a source's `root`."""
        return self.labelling(path.parent, root).label(path)

    def labelling(self, folder: Path, root: Path | None = None) -> Labelling:
        """The rule for the files directly in a folder."""
        if (folder, root) not in self._found:
            self._found[folder, root] = self._choose(folder, root if root and folder.is_relative_to(root) else None)
        return self._found[folder, root]

    def adopt(self, labelling: Labelling) -> None:
        """Let a rule apply at its new root."""
        self.moved[labelling.root] = labelling
        self._found.clear()

    def remember(self, ledger: Ledger, folders: Iterable[Path]) -> None:
        """Store the rules of an ingest's folders, so that later ingests of them or their parts agree."""
        for folder in folders:
            if self.rule or not ledger.labelling(folder):
                ledger.remember(folder, self.labelling(folder, folder))
        for folder, labelling in self.moved.items():
            ledger.remember(folder, labelling)

    def _choose(self, folder: Path, root: Path | None) -> Labelling:
        stored = self._ledger.labelling((root or folder) if self.rule else folder) if self._ledger else None
        if self.rule:
            root = stored.root if stored and stored.rule == self.rule else root or folder
            return Labelling((root, *root.parents)[: self.above + 1][-1], self.rule, chosen=True)
        if stored and stored.chosen:
            return stored
        for each in (each for each in (folder, *folder.parents) if each in self.moved):
            return self.moved[each]
        return Labelling(min(root or folder, stored.root if stored else folder, key=lambda path: len(path.parts)))


def moved_rule(rule: Labelling, old: Path, new: Path, source: Path) -> Labelling:
    """The rule for a file that has moved. Its root moved too if the path below it is the same, and else is `source`."""
    below = old.parent.relative_to(rule.root).parts
    along = new.parent.parts[len(new.parent.parts) - len(below) :] == below
    return replace(rule, root=new.parents[len(below)] if along else source)


class Follow(NamedTuple):
    """A picture whose derived label is to follow its path."""

    old: str
    new: str
    asked: bool = False
    """Whether the user named the rule."""
    was_copy: bool = False
    """Whether that path is a copy that was known already, and now the first."""


def joining(follows: Mapping[int, Follow], pictures: Counter[str], older: Counter[str]) -> set[int]:
    """Those of the changes that would make a label vanish into one that has other pictures.

    `pictures` counts those of each label that is concerned, and `older` those that were there before this ingest.
    """
    held: set[int] = set()
    while True:
        going = {serial: follow for serial, follow in follows.items() if serial not in held}
        leaving, arriving = Counter(follow.old for follow in going.values()), defaultdict(list)
        for serial, follow in going.items():
            arriving[follow.new].append(serial)
        more = set()
        for label, serials in arriving.items():
            sources = Counter(going[serial].old for serial in serials)
            vanishing = {old for old, count in sources.items() if count >= pictures[old]}
            if len(sources) > 1 or older[label] > leaving[label]:
                more |= {s for s in serials if going[s].old in vanishing and not _allowed(going[s], len(vanishing))}
        if not more:
            return held
        held |= more


def _allowed(follow: Follow, vanishing: int) -> bool:
    """Deleting one of a picture's two copies is a way to say which label it belongs to."""
    return follow.asked or (follow.was_copy and vanishing == 1)
