"""`features`."""

from pathlib import Path
from typing import Annotated

import typer

from ..database import WAIT
from ..errors import InputError
from ..settings import Settings
from ..standalone import features_of
from . import options as o
from .output import say, show, show_json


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
            found = features_of(image, settings)
        else:
            with o.opened(db, wait, settings=settings) as database:
                found, strengths, enrolled = database.inspect(image)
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
