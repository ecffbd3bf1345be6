"""`remove`, `relabel`, `list` and `info`."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated

import typer

from ..database import WAIT
from ..errors import NotFoundError, UsageError
from ..results import Picture
from ..settings import parse_where
from ..standalone import column_of
from ..text import counted, size_of, spelled
from . import options as o
from .output import ask, csv_writer, describe_loss, say, show, show_json, show_table

Names = Annotated[list[str] | None, typer.Argument(metavar="[PATH_OR_ID]...", help="Files, folders or ids.")]


def remove(
    names: Names = None,
    db: o.Db = o.DEFAULT_DB,
    label: o.Label = None,
    where: o.Filters = None,
    yes: o.Yes = False,
    dry_run: o.DryRun = False,
    wait: o.Wait = WAIT,
    as_json: o.Json = False,
) -> None:
    """Remove pictures from the database. Their files stay.

    Example: structrec remove --label dvd004
    """
    if not names and label is None and not where:
        raise UsageError("say which pictures to remove: by path, id, --label or --where")
    with o.opened(db, wait) as database:
        pictures = list(database.pictures(names or (), label=label, where=parse_where(where), unfinished=True))
        if not pictures:
            raise NotFoundError("no picture matches, so nothing was removed")
        if not dry_run:
            describe_loss(pictures)
            if not (yes or ask("Remove them?")):
                raise typer.Abort
            pictures = database.remove(where={"id": [picture.id for picture in pictures]}, only=pictures)
    if as_json:
        listed = [picture.model_dump() for picture in pictures]
        show_json({"removed": 0 if dry_run else len(pictures), "dry_run": dry_run, "pictures": listed})
    elif dry_run:
        show_table(("id", "label", "picture"), [(p.id, p.label, p.image or "") for p in pictures])
        show(f"Would remove {counted(len(pictures), 'picture')}")
    else:
        show(f"Removed {counted(len(pictures), 'picture')}")


def relabel(
    labels: Annotated[list[str], typer.Argument(metavar="[OLD] NEW", help="The label to change, and its new name.")],
    db: o.Db = o.DEFAULT_DB,
    image: Annotated[str | None, typer.Option(metavar="PATH_OR_ID", help="Relabel only this picture.")] = None,
    yes: o.Yes = False,
    dry_run: o.DryRun = False,
    wait: o.Wait = WAIT,
    as_json: o.Json = False,
) -> None:
    """Rename a label, or give one picture another.

    Joining two labels cannot be undone by renaming, so it asks first.

    Example: structrec relabel dvd004 "The Third Man"
    """
    if len(labels) != (2 if image is None else 1):
        raise UsageError("give OLD NEW, or --image PATH_OR_ID NEW")
    old, new = labels[0], labels[-1]
    with o.opened(db, wait) as database:
        count = sum(1 for _ in (database.pictures(label=old) if image is None else database.pictures(image)))
        if image is None and count and old != new and next(database.pictures(label=new), None):
            say(f"This joins {counted(count, 'picture')} of {old!r} to the label {new!r}, which exists")
            if not (yes or dry_run or ask("Join them?")):
                raise typer.Abort
        if not dry_run:
            count = database.relabel(old, new) if image is None else database.relabel_picture(image, new)
    if as_json:
        show_json({"relabelled": count, "label": new, "dry_run": dry_run})
    else:
        show(f"{'Would relabel' if dry_run else 'Relabelled'} {counted(count, 'picture')} as {new}")


def list_(
    names: Names = None,
    db: o.Db = o.DEFAULT_DB,
    label: o.Label = None,
    where: o.Filters = None,
    labels: Annotated[bool, typer.Option("--labels", help="List the labels, with their numbers of pictures.")] = False,
    wait: o.Wait = WAIT,
    as_json: o.Json = False,
    as_csv: o.Csv = False,
) -> None:
    """List the pictures.

    Example: structrec list --where shelf=north --csv
    """
    o.one_format(as_json, as_csv)
    with o.opened(db, wait, bar=False) as database:

        def pictures() -> Iterator[Picture]:
            return database.pictures(names or (), label=label, where=parse_where(where))

        if labels and not (names or where) and label is None:
            _list_labels(list(database.labels().items()), as_json, as_csv)
        elif labels:
            _list_labels(sorted(Counter(picture.label for picture in pictures()).items()), as_json, as_csv)
        elif as_json:
            for picture in pictures():
                show_json(picture)
        elif as_csv:
            keys = sorted({key.lower(): key for picture in pictures() for key in picture.metadata}.values())
            regions = ["region_xywh"] * any(picture.region for picture in pictures())
            write = csv_writer(["path", "label", "id", *regions, *map(column_of, keys)])
            for picture in pictures():
                own = {key.lower(): spelled(v) if isinstance(v, bool) else v for key, v in picture.metadata.items()}
                region = [",".join(map(str, picture.region or ())) for _ in regions]
                write([picture.image, picture.label, picture.id, *region, *(own.get(key.lower()) for key in keys)])
        else:
            rows = [
                (p.id, p.label, p.image or "", " ".join(f"{key}={spelled(value)}" for key, value in p.metadata.items()))
                for p in pictures()
            ]
            show_table(("id", "label", "picture", "metadata"), rows)


def _list_labels(counts: list[tuple[str, int]], as_json: bool, as_csv: bool) -> None:
    if as_json:
        for label, count in counts:
            show_json({"label": label, "images": count})
    elif as_csv:
        write = csv_writer(("label", "images"))
        for row in counts:
            write(row)
    else:
        show_table(("label", "pictures"), counts)


def info(db: o.Db = o.DEFAULT_DB, wait: o.Wait = WAIT, as_json: o.Json = False) -> None:
    """Show the database's size and settings.

    Example: structrec info --json
    """
    with o.opened(db, wait, bar=False) as database:
        found = database.info()
    if as_json:
        show_json(found)
        return
    settings = found.settings.model_dump(exclude_none=True)
    lines = {
        "database": f"{found.location} (format {found.format})",
        "pictures": f"{found.images:,}" + (f", and {found.pending:,} pending" if found.pending else ""),
        "labels": f"{found.labels:,}",
        "parts": f"{found.parts:,}, and {found.pruned:,} pruned",
        "words": f"{found.words:,}",
        "disk": "on the server" if found.disk_bytes is None else size_of(found.disk_bytes),
        "settings": " ".join(f"{name}={spelled(value)}" for name, value in settings.items()),
    }
    for name, value in lines.items():
        show(f"{name:<10}{value}")
