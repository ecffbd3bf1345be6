"""Limits on users' text, and the forms that keep it text."""

import json
import math
import re
from collections.abc import Mapping

from .errors import UsageError

Value = str | int | float | bool
Metadata = Mapping[str, Value]

MAX_NAME = 1_000  # characters of a label, an id or a metadata key
MAX_METADATA = 65_536  # characters of one picture's metadata, as JSON
FEW_NAMES = 4  # labels that one line names

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_NEEDS_QUOTE = re.compile(r"'*[-=+@\t\r]")


def readable(text: str) -> str:
    """Valid Unicode. The bytes of a file name that are not UTF-8 become escapes such as `\\udce9`."""
    return text.encode(errors="backslashreplace").decode()


def printable(text: str) -> str:
    """One line that cannot steer a terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], readable(text))


def to_cell(text: str) -> str:
    """Text that a spreadsheet cannot take for a formula. It gets a leading quote."""
    return f"'{text}" if _NEEDS_QUOTE.match(text) else text


def from_cell(cell: str) -> str:
    """The reverse of `to_cell`."""
    return cell[1:] if cell.startswith("'") and _NEEDS_QUOTE.match(cell[1:]) else cell


def spelled(value: Value) -> str:
    """A metadata value as `--where` spells it."""
    return readable(value) if isinstance(value, str) else json.dumps(value)


def checked_name(kind: str, name: object) -> str:
    """A label, id or metadata key that can be stored."""
    if not isinstance(name, str) or not name.strip():
        raise UsageError(f"the {kind} must be text that is not blank, not {name!r}")
    if len(name) > MAX_NAME:
        raise UsageError(f"the {kind} has {len(name):,} characters; the limit is {MAX_NAME:,}")
    return readable(name)


def checked_metadata(metadata: Metadata) -> dict[str, Value]:
    """Metadata that can be stored and filtered on."""
    result: dict[str, Value] = {}
    for key, value in metadata.items():
        if key in ("label", "id"):
            raise UsageError(f"{key!r} cannot be a metadata key, because filters use it for the picture's {key}")
        if not isinstance(value, Value) or (isinstance(value, float) and not math.isfinite(value)):
            raise UsageError(f"the metadata {key!r} must be text, a finite number or a boolean, not {value!r}")
        if isinstance(value, int) and abs(value) >= 1 << 63:
            raise UsageError(f"the metadata {key!r} does not fit a 64-bit integer; give it as text")
        # A subclass, such as NumPy's float or an enum, becomes the plain value.
        plain = json.loads(json.dumps(value))
        result[checked_name("metadata key", key)] = readable(plain) if isinstance(plain, str) else plain
    if (length := len(json.dumps(result, ensure_ascii=False))) > MAX_METADATA:
        raise UsageError(f"the metadata has {length:,} characters; the limit is {MAX_METADATA:,}")
    return result


def counted(count: int, noun: str) -> str:
    """`1 picture`, `2,000 pictures`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size_of(count: float) -> str:
    """A number of bytes, for people."""
    for name in ("bytes", "KB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {name}"
        count /= 1000
    return f"{count:,.1f} TB"


def summary(counts: Mapping[str, int]) -> str:
    """Counts of labels in a few words: a few by name, and more by their totals."""
    if len(counts) > FEW_NAMES:
        return f"{counted(sum(counts.values()), 'thing')} of {counted(len(counts), 'label')}"
    return ", ".join(label if count == 1 else f"{count} × {label}" for label, count in counts.items())
