"""The `structrec` command: a thin layer on `Database`."""

import io
import os
import sys
import warnings

import typer

from ..errors import StructrecError, UsageError
from . import add, find, look, maintain, manage, measure, run, words
from .output import say

app = typer.Typer(
    name="structrec",
    help="Which of my things is in this photo, and where?\n\nStart with: structrec demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _command in (
    add.ingest,
    add.consolidate,
    find.query,
    look.compare,
    look.duplicates,
    look.features,
    manage.remove,
    manage.relabel,
    manage.list_,
    manage.info,
    maintain.check,
    maintain.rebuild,
    maintain.copy,
    maintain.migrate,
    measure.evaluate,
    run.serve,
    run.demo,
):
    app.command(_command.__name__.rstrip("_"))(_command)
app.add_typer(words.app, name="vocabulary")


def main() -> None:
    """Run the command, and turn expected failures into one line and an exit status."""
    warnings.filterwarnings("ignore", module=r"PIL\.")  # of odd files that are read all the same
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        app(prog_name="structrec")
    except StructrecError as error:
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        name = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        say(f"error: {name}{error.strerror or error}")
        sys.exit(1)
