"""The part of the public face that needs no database: finding, reading and describing pictures."""

from collections.abc import Sequence
from pathlib import Path

from .arrays import Box
from .features.detectors import DETECTORS
from .features.extract import Features
from .features.packing import describe, unpack
from .geometry.outline import corners
from .ingest.labels import Labeller
from .ingest.prepare import DescribedItem
from .ingest.request import Request
from .ingest.survey import NameClashError, survey
from .pictures.decode import Decoded, cropped, decode
from .pictures.entry import Entry, Item
from .pictures.extras import EXTRA, needs_extra
from .pictures.finder import Finder
from .pictures.manifest import column_of
from .pictures.source import Source, digest
from .runtime.threads import concurrency, parallel_map, single_threaded_libraries
from .search.compare import compare
from .search.picture import QueryPicture, View
from .search.plan import check_options
from .settings import Settings

__all__ = [
    "EXTRA",
    "Box",
    "Decoded",
    "DescribedItem",
    "Features",
    "Finder",
    "Item",
    "NameClashError",
    "QueryPicture",
    "Request",
    "Source",
    "View",
    "check_options",
    "column_of",
    "compare",
    "concurrency",
    "corners",
    "cropped",
    "decode",
    "default_label",
    "described_item",
    "features_of",
    "needs_extra",
    "parallel_map",
    "single_threaded_libraries",
    "survey",
]


def features_of(picture: Source, settings: Settings) -> Features:
    """A picture's features, as a database with these settings would store them."""
    return unpack(describe(picture, "", settings), DETECTORS[settings.detector])


def described_item(picture: Source, label: str, settings: Settings, region: Sequence[float] | None) -> DescribedItem:
    """An item for `Database.add_many` whose features are extracted now."""
    return DescribedItem(picture, label, region=region, features=describe(picture, digest(picture), settings, region))


def default_label(entry: Entry) -> str:
    """The label that a first ingest derives for a file."""
    return Labeller(None).label(entry.found_at or Path(str(entry.picture)), entry.root)
