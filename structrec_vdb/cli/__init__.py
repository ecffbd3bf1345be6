"""The `structrec` command: a thin layer on `Database`."""

import io
import os
import sys
import warnings
from collections.abc import Iterable
from importlib import import_module

import typer
from PIL import Image

from ..errors import StructrecError, UsageError
from .output import say

_MODULES = {
    "ingest": ("ingest", "consolidate"),
    "query": ("query",),
    "compare": ("compare",),
    "duplicates": ("duplicates", "similar"),
    "features": ("features",),
    "pictures": ("remove", "relabel", "list_", "info"),
    "maintenance": ("check", "rebuild", "copy", "migrate"),
    "evaluate": ("evaluate",),
    "serve": ("serve",),
    "demo": ("demo",),
    "vocabulary": ("vocabulary",),
}
COMMANDS = {function.rstrip("_"): (module, function) for module, names in _MODULES.items() for function in names}


def application(names: Iterable[str] = COMMANDS) -> typer.Typer:
    """The app with some of its commands. Preparing them all takes as long as a query."""
    app = typer.Typer(
        name="structrec",
        help="Which of my things is in this photo, and where?\n\nStart with: structrec demo",
        callback=lambda: None,  # without one, a lone command would become the app
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in names:
        module, function = COMMANDS[name]
        command = getattr(import_module(f".{module}", __name__), function)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    """Run the command, and turn expected failures into one line and an exit status."""
    warnings.filterwarnings("ignore", module=r"PIL\.")  # of odd files that are read all the same
    Image.MAX_IMAGE_PIXELS = None  # `decode` has a limit of its own
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        application(COMMANDS.keys() & sys.argv[1:2] or COMMANDS)(prog_name="structrec")
    except StructrecError as error:
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except MemoryError:
        say("error: there is not enough memory")
        sys.exit(1)
    except OSError as error:
        name = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        say(f"error: {name}{error.strerror or error}")
        sys.exit(1)
