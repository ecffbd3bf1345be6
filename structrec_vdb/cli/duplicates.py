"""`duplicates` and `similar`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from ..database import WAIT
from ..results import File, Related
from ..settings import parse_relations, parse_where
from ..text import counted, size_of
from . import options as o
from .output import Cell, csv_writer, say, show_json, show_table

COLUMNS = ("relation", "similarity", "path", "bytes", "modified", "width", "height", "label", "id")
HEADINGS = ("relation", "similarity", "size", "file", "modified", "label", "picture")


def duplicates(
    db: o.Db = o.DEFAULT_DB,
    include: Annotated[
        list[str] | None, typer.Option(metavar="edit,view", help="Also list edits, or other views. They are no copies.")
    ] = None,
    where: o.Filters = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one HTML page of the groups.")] = None,
    wait: o.Wait = WAIT,
    as_json: o.Json = False,
    as_csv: o.Csv = False,
) -> None:
    """Group the identical files, copies and crops. A group's first picture is the one to keep. Nothing is deleted.

    Example: structrec duplicates --report copies.html
    """
    from ..render.report import duplicates_section, page

    o.one_format(as_json, as_csv)
    report, included = report and o.new_page(report), parse_relations(include)
    with o.opened(db, wait) as database:
        groups = database.duplicates(include=included, where=parse_where(where))
        if report:
            with page(report, f"{counted(len(groups), 'group')} of copies") as add:
                for number, group in enumerate(groups, 1):
                    add(duplicates_section(number, group, database.lookup))
    rows = [([number], *each) for number, group in enumerate(groups, 1) for each in _files(group.pictures)]
    if as_json:
        for group in groups:
            show_json(group)
    else:
        _show(["group"], rows, as_csv)
    spare = [file.bytes for _, _, file in rows if file.bytes and file.relation not in (None, "edit", "view")]
    freed = f"; deleting {counted(len(spare), 'file')} would free {size_of(sum(spare))}" if spare else ""
    say(f"Found {counted(len(groups), 'group')} of copies{freed}")


def similar(
    name: Annotated[str, typer.Argument(metavar="ID_OR_PATH", help="A stored picture. Its file need not exist.")],
    db: o.Db = o.DEFAULT_DB,
    where: o.Filters = None,
    wait: o.Wait = WAIT,
    as_json: o.Json = False,
    as_csv: o.Csv = False,
) -> None:
    """List the other stored pictures that show the same thing, with their relations.

    Example: structrec similar photos/beach.jpg
    """
    o.one_format(as_json, as_csv)
    with o.opened(db, wait, bar=False) as database:
        found = database.similar(name, where=parse_where(where))
    if as_json:
        for picture in found:
            show_json(picture)
    else:
        _show(["original"], [(["yes" if each.original else "no"], each, file) for each, file in _files(found)], as_csv)
    say(f"Found {counted(len(found), 'similar picture')}")


def _files(pictures: Sequence[Related]) -> Iterator[tuple[Related, File]]:
    """Each file, and one without a path for a picture that has none."""
    return ((each, file) for each in pictures for file in each.files or [File(path="", relation=each.relation)])


def _show(names: list[str], rows: Sequence[tuple[Sequence[Cell], Related, File]], as_csv: bool) -> None:
    if as_csv:
        write = csv_writer([*names, *COLUMNS])
        for first, picture, file in rows:
            facts = (file.path, file.bytes, file.modified, picture.width, picture.height, picture.label, picture.id)
            write([*first, file.relation or "keep", picture.similarity, *facts])
    elif rows:
        show_table([*names, *HEADINGS], [[*first, *_line(picture, file)] for first, picture, file in rows])


def _line(picture: Related, file: File) -> list[Cell]:
    weight = size_of(file.bytes) if file.bytes else "missing" if file.path else "none"
    facts = [f"{picture.width}×{picture.height}", weight, (file.modified or "")[:10], picture.label]
    return [file.relation or "keep", f"{picture.similarity:.2f}", *facts, file.path or picture.id]
