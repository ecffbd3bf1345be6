"""`compare` and `duplicates`."""

from pathlib import Path
from typing import Annotated

import typer

from ..database import WAIT
from ..standalone import compare as compare_pictures
from ..text import counted
from . import options as o
from .output import say, show, show_json, show_table


def compare(
    a: Annotated[Path, typer.Argument(help="The picture to look for.")],
    b: Annotated[Path, typer.Argument(help="The picture to look in.")],
    mirror: o.Mirror = False,
    min_confidence: o.MinConfidence = 0.5,
    as_json: o.Json = False,
) -> None:
    """Say whether picture A appears in picture B, and where. No database is needed.

    Example: structrec compare cover.jpg shelf.jpg
    """
    result = compare_pictures(a, b, mirror, min_confidence)
    if as_json:
        show_json(result)
        return
    show(f"{'match' if result.match else 'no match'} ({result.confidence:.2f}, {counted(result.inliers, 'inlier')})")
    if result.reason:
        show(f"reason: {result.reason}")
    if result.outline:
        show("outline: " + " ".join(f"{x:.0f},{y:.0f}" for x, y in result.outline))


def duplicates(
    db: o.Db = o.DEFAULT_DB,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one HTML page of the groups.")] = None,
    wait: o.Wait = WAIT,
    as_json: o.Json = False,
) -> None:
    """Group the copies, crops and edits within the collection.

    Example: structrec duplicates --report copies.html
    """
    from ..render.report import duplicates_section, page

    report = report and o.new_page(report)
    with o.opened(db, wait) as database:
        groups = database.duplicates()
        if report:
            with page(report, f"{counted(len(groups), 'group')} of copies") as add:
                for number, group in enumerate(groups, 1):
                    add(duplicates_section(number, group, database.lookup))
    if as_json:
        for group in groups:
            show_json(group)
    elif groups:
        rows = [
            (number, picture.id, picture.label, f"{picture.width}×{picture.height}", path)
            for number, group in enumerate(groups, 1)
            for picture in group.pictures
            for path in picture.paths or [""]
        ]
        show_table(("group", "id", "label", "size", "picture"), rows)
    say(f"Found {counted(len(groups), 'group')} of copies")
