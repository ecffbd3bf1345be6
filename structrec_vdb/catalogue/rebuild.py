"""Derive everything again into new collections, while the old ones go on serving."""

from ..errors import InputError, UsageError
from ..parallel import batches, spread
from ..settings import EXTRACTION_SETTINGS, Settings
from ..store.protocol import Point
from ..words.vocabulary import Vocabulary
from . import histograms
from .catalogue import Catalogue
from .offers import describe_again
from .records import Record
from .settle import at_once, settle


def rebuild(catalogue: Catalogue, settings: Settings, extract: bool) -> None:
    """Rebuild with these settings, from the stored features or with `extract` from the original files."""
    for name in EXTRACTION_SETTINGS:
        if not extract and getattr(settings, name) != getattr(catalogue.settings, name):
            raise UsageError(f"a new {name} needs the original files; add --extract")
    own_words = catalogue.state.pinned and settings.detector == catalogue.settings.detector
    roles = ["pictures", "histograms", "parts", "pruned", *["features"] * extract]
    draft = catalogue.drafted(roles, settings=settings, words=0, pinned=False, counted_on=0)
    try:
        if extract:
            _extract(catalogue, draft)
        _derive(catalogue, draft, catalogue.vocabulary() if own_words else None)
    except InputError:
        catalogue.sweep()
        raise
    catalogue.publish(draft)


def _extract(catalogue: Catalogue, draft: Catalogue) -> None:
    def described(record: Record) -> Point:
        try:
            return Point(record.serial, describe_again(record.files, record.digest, draft))
        except InputError as error:
            name = record.files[0].path if record.files else f"the picture {record.id}"
            raise InputError(f"{name}: {error}; nothing was changed. Ingest or remove it first") from None

    total = catalogue.store.count(catalogue["pictures"])
    for number, points in enumerate(batches(spread(described, catalogue.scan()), 32)):
        catalogue.progress("Reading pictures", 32 * number, total)
        draft.store.upsert(draft["features"], points)
        draft.store.give_way()


def _derive(catalogue: Catalogue, draft: Catalogue, vocabulary: Vocabulary | None) -> None:
    if vocabulary:
        histograms.install(draft, vocabulary, pinned=True)
    for records in batches(catalogue.scan(), at_once(draft)):
        draft.save(record.model_copy(update={"dirty": True, "group": [], "group_label": None}) for record in records)
        # The draft sees the pictures arrive one batch after another, as an ingest would.
        draft.state.next_serial = records[-1].serial + 1
        settle(draft)
    draft.state.next_serial = catalogue.state.next_serial
