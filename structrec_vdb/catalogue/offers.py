"""Read a picture for the collection. This is the costly half of an ingest, and needs no lock."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pydantic import Field

from ..arrays import Array
from ..errors import InputError, UsageError
from ..features.detectors import DETECTORS
from ..features.extract import extract
from ..features.packing import Packed, pack
from ..helpers import Helpers
from ..pictures.decode import Source, decode, digest, path_of
from ..pictures.entry import Entry
from ..pictures.sources import absolute
from ..settings import Model, Settings
from ..text import Value, checked_metadata, checked_name
from .catalogue import Catalogue
from .records import File, key, place


class Offer(Model):
    """A picture that is ready to be admitted, or the reason why not."""

    source: str | None = Field(default=None, exclude=True)
    """The path as the user spelled it."""
    row: str | None = None
    label: str | None = None
    derived_label: str | None = None
    id: str | None = None
    metadata: dict[str, Value] = Field(default_factory=dict)
    file: File | None = None
    digest: str = ""
    features: Packed | None = None
    """Left out for a file whose content the collection has."""
    displaces: bool = False
    """Whether the collection has other content at this path."""
    error: str | None = None


def prepare(catalogue: Catalogue, entry: Entry, describing: Callable[[Offer], bool] = lambda offer: True) -> Offer:
    """Check and identify an entry, and describe it if its content is new and `describing` agrees."""
    offer = Offer(source=path_of(entry.picture), row=entry.row, error=entry.error)
    if offer.source is not None:
        offer.file = File(place=place(offer.source), size=-1, mtime_ns=0)
        with suppress(OSError, ValueError):  # reading it names the cause
            offer.file.place = place(absolute(offer.source))
            status = os.stat(offer.source)  # noqa: PTH116
            offer.file.size, offer.file.mtime_ns = status.st_size, status.st_mtime_ns
    if offer.error:
        return offer
    try:
        offer.metadata = checked_metadata(entry.metadata)
        offer.label = None if entry.label is None else checked_name("label", entry.label)
        offer.id = None if entry.id is None else checked_name("id", entry.id)
        if offer.label is None and entry.derived_label:
            offer.derived_label = checked_name("label", entry.derived_label)
        here = catalogue.with_keys([key("at", offer.file.path)]).values() if offer.file else ()
        unchanged = next((record.digest for record in here if offer.file in record.files), None)
        offer.digest = unchanged or digest(entry.picture)
        offer.displaces = any(record.digest != offer.digest for record in here)
        known = unchanged or (offer.file and catalogue.with_keys([key("digest", offer.digest)]))
        if not known and describing(offer):
            offer.features = describe(entry.picture, offer.digest, catalogue.settings, catalogue.helpers)
    except (InputError, UsageError) as error:
        offer.error = str(error)
    return offer


def describe(source: Source, content: str, settings: Settings, helpers: Helpers | None = None) -> Packed:
    """The point of the `features` collection for a picture with this digest."""
    decoded = decode(source, settings.size)
    job = partial(_packed, decoded.at(settings.size), settings)
    packed = helpers.call(job) if helpers and helpers.wanted() else job()
    return packed | {"digest": content, "full_size": list(decoded.full_size), "by": recipe(settings)}


def _packed(pixels: Array, settings: Settings) -> Packed:
    detector = DETECTORS[settings.detector]
    return pack(extract(pixels, detector, settings.features, settings.selection), detector)


def describe_again(files: list[File], content: str, catalogue: Catalogue) -> Packed:
    """Describe a picture from the first of its files that still has its content."""
    cause = "it has no file"
    for file in files:
        try:
            if digest(file.path) == content:
                return describe(file.path, content, catalogue.settings, catalogue.helpers)
            cause = "its file has changed"
        except InputError as error:
            cause = str(error)
    raise InputError(cause)


def recipe(settings: Settings) -> str:
    """The settings that decide a picture's features."""
    return f"{settings.detector} {settings.size} {settings.features} {settings.selection}"
