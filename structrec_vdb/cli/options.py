"""The options that commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from ..database import Database
from ..errors import UsageError
from ..settings import DetectorName, Merge, Selection
from .output import progress_bar, say

DEFAULT_DB = "./structrec.db"

Db = Annotated[
    str,
    typer.Option(
        "--db", envvar="STRUCTREC_DB", metavar="DIR_OR_URL", help="A folder, or http://host:6333/NAME on a server."
    ),
]
Wait = Annotated[float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for another process.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would be removed or relabelled.")]
Mirror = Annotated[bool, typer.Option("--mirror", help="Also find mirrored copies.")]
MinConfidence = Annotated[float, typer.Option(metavar="0..1", help="Accept a match from this confidence on.")]
Exclude = Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Pass over these files and folders.")]
Filters = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="K=V", help="Only this metadata, label or id. A repeated key allows any value."),
]
Label = Annotated[str | None, typer.Option(help="Only this label.")]

Detector = Annotated[DetectorName | None, typer.Option(help="The detector of features. A new database takes rosette.")]
Size = Annotated[int | None, typer.Option(metavar="PX", help="The width of analysis. A new database takes 320.")]
FeatureCount = Annotated[int | None, typer.Option(metavar="N", help="Equalise: keep at most N features a picture.")]
Select = Annotated[Selection | None, typer.Option(help="Which features a picture keeps.")]
Parts = Annotated[bool | None, typer.Option("--parts/--no-parts", help="Store parts, or only histograms.")]
Prune = Annotated[bool | None, typer.Option("--prune/--no-prune", help="Prune parts that match across labels.")]
MergeMode = Annotated[Merge | None, typer.Option(help="Merge a label's parts across views, wherever alike, or not.")]
Consolidate = Annotated[bool, typer.Option(" /--no-consolidate", help="Neither prune nor merge.", show_default=False)]
PruneDistance = Annotated[float | None, typer.Option(metavar="D", help="The pruning threshold; 0.18 for rosette.")]
MergeDistance = Annotated[float | None, typer.Option(metavar="D", help="The merging threshold; 0.45 for rosette.")]

Shards = Annotated[int | None, typer.Option(metavar="N", help="Shards of a new database on a server.")]
Replicas = Annotated[int | None, typer.Option(metavar="N", help="Replicas of a new database on a server.")]
OnDisk = Annotated[bool | None, typer.Option("--on-disk", help="Keep a new server database's vectors on disk.")]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set."""
    return {name: value for name, value in options.items() if value is not None}


def settings_given(consolidate: bool, **options: Any) -> dict[str, Any]:
    """The settings that the user set."""
    return ({} if consolidate else {"prune": False, "merge": "off"}) | given(**options)


def one_format(as_json: bool, as_csv: bool) -> None:
    """Refuse two formats at once."""
    if as_json and as_csv:
        raise UsageError("choose --json or --csv, not both")


@contextmanager
def opened(db: str, wait: float, bar: bool = True, **creation: Any) -> Iterator[Database]:
    """The database, with a progress bar for its long steps."""
    with progress_bar(bar) as progress, Database(db, wait=wait, progress=progress, **creation) as database:
        if database.created:
            say(f"Created a database at {database.location}")
        yield database


def new_page(path: Path) -> Path:
    """The path of a report. A slip such as `--report *.jpg` must not overwrite a picture."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"a report is an .html file, not {path}")
    return path


def new_image(path: Path, *inputs: Path) -> Path:
    """The path of a drawing."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
        raise UsageError(f"a drawing is a .png, .jpg or .webp file, not {path}")
    if any(path.resolve() == each.resolve() for each in inputs):
        raise UsageError(f"the drawing would overwrite {path}")
    return path
