"""`compare`, `duplicates` and `features`."""

from pathlib import Path
from typing import Annotated

import typer

from ..catalogue.inspection import inspect
from ..catalogue.offers import describe
from ..database import WAIT
from ..errors import InputError
from ..features.detectors import DETECTORS
from ..features.packing import unpack
from ..search.compare import compare as compare_pictures
from ..settings import Settings
from ..text import counted
from . import options as o
from .output import say, show, show_json, show_table


def compare(
    a: Annotated[Path, typer.Argument(help="The picture to look for.")],
    b: Annotated[Path, typer.Argument(help="The picture to look in.")],
    mirror: o.Mirror = False,
    as_json: o.Json = False,
) -> None:
    """Say whether picture A appears in picture B, and where. No database is needed.

    Example: structrec compare cover.jpg shelf.jpg
    """
    result = compare_pictures(a, b, mirror)
    if as_json:
        show_json(result)
        return
    show(f"{'match' if result.match else 'no match'} ({result.confidence:.2f}, {counted(result.inliers, 'inlier')})")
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


def features(
    image: Annotated[Path, typer.Argument(help="A picture.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The drawing to write.")],
    db: Annotated[
        str | None,
        typer.Option(envvar="STRUCTREC_DB", metavar="DIR_OR_URL", help="Mark the parts as this database has them."),
    ] = None,
    detector: o.Detector = None,
    size: o.Size = None,
    count: Annotated[int | None, typer.Option("--features", metavar="N", help="Keep at most N features.")] = None,
    wait: o.Wait = WAIT,
    as_json: o.Json = False,
) -> None:
    """Draw a picture's keypoints.

    With a database, pruned parts are red, merged ones yellow with their strength, other parts green, and the
    remaining features grey.

    Example: structrec features cover.jpg -o keypoints.png --db catalogue.db
    """
    from ..render.drawing import draw_features

    o.new_image(output, image)
    settings, strengths = Settings(**o.given(detector=detector, size=size, features=count)), None
    if db is None and not settings.given() and Path(o.DEFAULT_DB).is_dir():
        db = o.DEFAULT_DB
    try:
        if db is None:
            found = unpack(describe(image, "", settings), DETECTORS[settings.detector])
        else:
            with o.opened(db, wait, settings=settings) as database:
                found, strengths, enrolled = inspect(database.catalogue(), image)
            if not enrolled:
                say("The picture is not enrolled, so each feature is marked as the stored part that it matches")
        draw_features(image, found, strengths).save(output)
    except InputError as error:
        raise InputError(f"{image}: {error}") from None
    counts = {"features": len(found)}
    if strengths is not None:
        counts |= {
            "parts": int(sum(strengths > 0)),
            "merged": int(sum(strengths > 1)),
            "pruned": int(sum(strengths < 0)),
        }
    if as_json:
        show_json(counts)
    else:
        show(f"{output}: " + ", ".join(f"{number:,} {name}" for name, number in counts.items()))
