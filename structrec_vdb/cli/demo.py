"""`demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..database import WAIT
from . import options as o
from .output import say, show, show_json, show_table
from .query import verdict


def demo(
    folder: Annotated[Path, typer.Argument(help="Where to put the pictures and their database.")] = Path(
        "structrec-demo"
    ),
    db: Annotated[str | None, typer.Option(metavar="DIR_OR_URL", help="Another place for the database.")] = None,
    as_json: o.Json = False,
) -> None:
    """Draw a small catalogue, ingest it, and recognise snapshots of it.

    Example: structrec demo
    """
    from ..demo import draw_demo
    from ..render.report import answer_section, page

    covers, snapshots = draw_demo(folder)
    db = db or str(folder / "demo.db")
    with o.opened(db, WAIT, create=True) as database:
        summary = database.ingest(covers)
        say(f"Ingested {summary.added + summary.unchanged} drawn covers from {covers}")
        answers = list(database.query_many(list(snapshots), all=True))
        with page(folder / "matches.html", "structrec demo") as add:
            for path, answer in zip(snapshots, answers, strict=True):
                add(answer_section(path, answer, database.lookup))
    if as_json:
        for answer in answers:
            show_json(answer)
        return
    rows = [
        (str(path), shows, verdict(answer)) for (path, shows), answer in zip(snapshots.items(), answers, strict=True)
    ]
    show_table(("snapshot", "shows", "answer"), rows)
    show("")
    show(f"See the matches in {folder / 'matches.html'}, or try:")
    show("  " + shlex.join(["structrec", "query", str(next(iter(snapshots))), "--db", db]))
