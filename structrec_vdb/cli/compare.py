"""`compare`."""

from pathlib import Path
from typing import Annotated

import typer

from ..standalone import compare as compare_pictures
from ..text import counted
from . import options as o
from .output import show, show_json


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
