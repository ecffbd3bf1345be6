"""`serve`."""

from typing import Annotated

import typer

from ..database import WAIT
from ..errors import UsageError
from . import options as o
from .output import say


def serve(
    db: o.Db = o.DEFAULT_DB,
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes a free one.")] = 8000,
    token: Annotated[
        str | None, typer.Option(envvar="STRUCTREC_TOKEN", help="The token that clients must send.")
    ] = None,
    read_token: Annotated[
        str | None, typer.Option(envvar="STRUCTREC_READ_TOKEN", help="A second token, which can only ask and look.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="A site whose pages may call the API. It may repeat.")
    ] = None,
    max_upload: Annotated[int, typer.Option(min=1, metavar="MB", help="The largest upload.")] = 64,
    wait: o.Wait = WAIT,
) -> None:
    """Serve the HTTP API and its web page, and create the database if there is none.

    Example: structrec serve --port 8000
    """
    try:
        from ..web.access import Access, checked_origin
        from ..web.server import run
    except ModuleNotFoundError as error:
        raise UsageError(
            f"serving needs {error.name}; install structrec with its extra: pip install '.[web]'"
        ) from None
    access = Access(token or None, read_token or None, frozenset(map(checked_origin, allow_origin or ())))
    run(db, host, port, access, max_upload * 10**6, wait, say)
