"""CSV manifests, as spreadsheets save them."""

import csv
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ..errors import InputError, UsageError
from ..settings import parse_region
from ..text import from_cell
from .entry import Entry
from .source import absolute

SUFFIXES = (".csv", ".tsv")
TITLE_LINES = 50  # how far down the header may be
RESERVED = ("path", "label", "id", "region_xywh")
METADATA = "meta:"
"""The prefix of a column that is metadata though it has a reserved name."""


def read_manifest(manifest: Path) -> Iterator[Entry]:
    """One entry a row. Columns other than the reserved ones become metadata."""
    try:
        with manifest.open(encoding="utf-8-sig", newline="") as file:
            # A fault of the whole file shows before its first row is used.
            skipped, delimiter = _find_header(list(islice(file, TITLE_LINES)), manifest)
            file.seek(0)
            for _ in csv.reader(islice(file, skipped, None), delimiter=delimiter, strict=True):
                pass
            file.seek(0)
            rows = csv.reader(islice(file, skipped, None), delimiter=delimiter, skipinitialspace=True)
            columns, root = _columns(next(rows), manifest), absolute(manifest.parent)
            for number, cells in enumerate(rows, skipped + 2):
                if any(cell.strip() for cell in cells):
                    yield _entry(manifest, root, number, columns, [from_cell(cell.strip()) for cell in cells])
    except UnicodeDecodeError:
        raise InputError(f"{manifest}: the encoding is not UTF-8; save it as 'CSV UTF-8'") from None
    except csv.Error as error:
        raise InputError(f"{manifest}: not valid CSV ({error}); look for a quote that is not closed") from None
    except OSError as error:
        raise InputError(f"{manifest}: {str(error.strerror).lower()}") from None


def _find_header(lines: list[str], manifest: Path) -> tuple[int, str]:
    """The number of lines above the header, and the delimiter."""
    for number, line in enumerate(lines):
        splits = {mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) for mark in ",;\t"}
        fitting = [mark for mark, cells in splits.items() if "path" in (cell.strip().lower() for cell in cells)]
        if fitting:
            return number, max(fitting, key=lambda mark: len(splits[mark]))
    if any("\0" in line for line in lines):
        raise InputError(f"{manifest}: the encoding is not UTF-8; save it as 'CSV UTF-8'")
    raise InputError(f"{manifest}: there is no 'path' column; the first line is {''.join(lines[:1]).strip()[:80]!r}")


def _columns(header: list[str], manifest: Path) -> list[str]:
    names = [from_cell(name.strip()) for name in header]
    names = [name if _metadata_key(name) != name else name.lower() for name in names]
    names = ["region_xywh" if re.fullmatch(r"region[ -]?xywh", name) else name for name in names]
    for name in filter(None, names):
        if names.count(name) > 1:
            raise InputError(f"{manifest}: there are two columns named {name!r}")
    return names


def _entry(manifest: Path, root: Path, number: int, columns: list[str], cells: list[str]) -> Entry:
    row = f"{manifest} row {number}"
    values = dict.fromkeys(columns, "") | dict(zip(columns, cells, strict=False))
    path = manifest.parent / values["path"]
    if "\\" in values["path"] and not os.path.lexists(path):
        path = manifest.parent / values["path"].replace("\\", "/")
    error = None
    if not values["path"]:
        error = "the path is blank"
    elif any(cells[len(columns) :]):
        error = "the row has more cells than the header; put quotes around a value that holds the delimiter"
    try:
        region = parse_region(",".join(re.split(r"[,;\s]+", text))) if (text := values.get("region_xywh")) else None
    except UsageError as mistake:
        region, error = None, error or str(mistake)
    metadata = {_metadata_key(key): value for key, value in values.items() if key and key not in RESERVED}
    label, own_id = values.get("label") or None, values.get("id") or None
    return Entry(path, label, own_id, metadata, () if text == "" else region, None, root, row, error)


def column_of(key: str) -> str:
    """The column under which a metadata key is read back."""
    return METADATA + key if key.lower() in RESERVED else key


def _metadata_key(column: str) -> str:
    key = column.removeprefix(METADATA)
    return key if key.lower() in RESERVED else column
