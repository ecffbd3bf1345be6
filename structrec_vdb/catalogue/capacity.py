"""What a collection will need, from the bytes a picture that `docs/scaling.md` measures."""

from typing import NamedTuple

from ..settings import Settings

LARGE_INGEST = 20_000  # pictures, from which an ingest says what it will need


class Needs(NamedTuple):
    """Bytes."""

    disk: float
    memory: float
    """What a search keeps in memory or in the page cache."""


HISTOGRAM = Needs(disk=100_000, memory=12_000)
PARTS = Needs(disk=130_000, memory=80_000)


def needs(pictures: int, settings: Settings, parts: bool) -> Needs:
    """An estimate for so many pictures, with or without parts."""
    factor = pictures * max(1, (settings.size / 320) ** 2)
    return Needs(*(factor * (base + more * parts) for base, more in zip(HISTOGRAM, PARTS, strict=True)))
