"""`serve` and `demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..database import WAIT
from ..errors import UsageError
from . import options as o
from .find import verdict
from .output import say, show, show_json, show_table


def serve(
    db: o.Db = o.DEFAULT_DB,
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes a free one.")] = 8000,
    token: Annotated[
        str | None, typer.Option(envvar="STRUCTREC_TOKEN", help="The token that clients must send.")
    ] = None,
    max_upload: Annotated[int, typer.Option(min=1, metavar="MB", help="The largest upload.")] = 64,
    wait: o.Wait = WAIT,
) -> None:
    """Serve the HTTP API and its web page, and create the database if there is none.

    Example: structrec serve --port 8000
    """
    try:
        from ..web.server import run
    except ModuleNotFoundError as error:
        raise UsageError(
            f"serving needs {error.name}; install structrec with its extra: pip install '.[web]'"
        ) from None
    run(db, host, port, token or None, max_upload * 10**6, wait, say)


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
