"""The flow of an ingest: find, read, admit, settle, and with `sync` remove."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from .catalogue import editing, ledger
from .catalogue.admission import admit, note_paths
from .catalogue.catalogue import Catalogue
from .catalogue.offers import Offer, prepare
from .catalogue.records import key_id
from .catalogue.settle import at_once, settle
from .catalogue.sync import find_missing
from .errors import InputError, UsageError
from .parallel import batches, spread
from .pictures.entry import Entry
from .pictures.manifest import read_manifest
from .pictures.sources import Finder, absolute, is_manifest
from .results import Ingested, Outcome, Picture
from .settings import LabelRule
from .store.protocol import STATE, Point
from .text import Metadata, checked_metadata, checked_name

Confirm = bool | Callable[[list[Picture]], bool]

MAX_PROBLEMS = 1000
EXAMPLES = 5
BATCH = 96  # pictures that are committed together; a waiting query gets in after each batch


@dataclass(frozen=True)
class Request:
    """What the user asks an ingest to do. Making one checks it, before anything is created or changed."""

    sources: Sequence[Path]
    label: str | None = None
    label_from: LabelRule | None = None
    metadata: Metadata = field(default_factory=dict)
    exclude: Sequence[str] = ()
    sync: bool = False

    def __post_init__(self) -> None:
        checked_metadata(self.metadata)
        if self.label is not None:
            checked_name("label", self.label)
        if self.label_from not in (None, "folder", "name", "path"):
            raise UsageError(f"labels come from folder, name or path, not {self.label_from!r}")
        if self.sync and any(source.is_file() for source in self.sources):
            raise UsageError("sync takes folders only")
        if self.sources and not any(source.exists() for source in self.sources):
            raise InputError(f"{self.sources[0]}: no such file or folder")
        for source in filter(is_manifest, self.sources):
            next(read_manifest(source), None)


class Ingest:
    """One run of a request."""

    def __init__(self, catalogue: Catalogue, request: Request, report: Callable[[Outcome], None] | None) -> None:
        self.catalogue, self.request, self.report = catalogue, request, report
        self.finder = Finder(request.exclude, partial(ledger.labelling, catalogue.store, rule=request.label_from))
        self.summary = Ingested()
        self.filled: list[Path] = []
        self.unreadable: list[Path] = []
        self.new_failures: list[Point] = []
        self.claimed: set[int] = set()
        self.unsettled = 0

    def run(self, confirm: Confirm, total: int | None) -> Ingested:
        """Ingest as the only writer, and take in whatever was deferred too."""
        inbox = self.catalogue["inbox"]
        for points in batches(self.catalogue.store.scan(inbox, page=BATCH), BATCH):
            offers = [Offer.model_validate(point.payload) for point in points]
            for offer in offers:
                offer.source = offer.file.path if offer.file else None
            self._admit(offers)
            self.catalogue.store.delete(inbox, [point.id for point in points])
        for offers in batches(self._offers(total, postponing=True), BATCH):
            self._admit(offers)
        settle(self.catalogue)
        if self.request.sync:
            self._sync(confirm)
        return self._finish()

    def defer(self, total: int | None) -> Ingested:
        """Only read the pictures, and leave them in the inbox for a writer. Many machines can do this at once."""
        for offers in batches(self._offers(total, postponing=False), BATCH):
            outcomes, points = [], []
            for offer in offers:
                outcomes.append(Outcome(source=offer.source, status="failed" if offer.error else "deferred"))
                outcomes[-1].error = offer.error
                if offer.file and not offer.error:
                    name = f"{offer.file.place}\0{offer.label}\0{offer.id}"
                    points.append(Point(key_id("offer", name), offer.model_dump(mode="json")))
            self.catalogue.store.upsert(self.catalogue["inbox"], points)
            self._tally(offers, outcomes)
        return self._finish()

    def preview(self) -> Ingested:
        """Change nothing, and list as `missing` what a sync would remove."""
        offers = spread(partial(prepare, self.catalogue, describing=lambda offer: False), self._entries())
        present = {offer.digest for offer in offers}
        gone = find_missing(self.catalogue, self.filled, self.unreadable).gone.values()
        return Ingested(missing=[record.picture() for record in gone if record.digest not in present])

    def _entries(self) -> Iterator[Entry]:
        request = self.request
        for source in request.sources:
            empty = True
            for entry in self.finder.entries([source]):
                if entry.error and not entry.row:
                    self.unreadable.append(absolute(source) / Path(str(entry.picture)).relative_to(source))
                empty &= bool(entry.error)
                label = request.label if entry.label is None else entry.label
                given = {
                    name: value for name, value in entry.metadata.items() if value != "" or name not in request.metadata
                }
                yield replace(entry, label=label, metadata={**request.metadata, **given})
            if source.is_dir() and not empty:
                self.filled.append(absolute(source))

    def _offers(self, total: int | None, postponing: bool) -> Iterator[Offer]:
        """A file with other content than before comes last, when it is known whether the old content only moved."""
        catalogue = self.catalogue
        for source in filter(Path.is_dir, self.request.sources):
            ledger.remember_rule(catalogue.store, absolute(source), self.request.label_from)

        def read(entry: Entry) -> tuple[Entry, Offer]:
            return entry, prepare(catalogue, entry, lambda offer: not (postponing and offer.displaces))

        postponed = []
        for done, (entry, offer) in enumerate(spread(read, self._entries()), 1):
            catalogue.progress("Reading pictures", done, total)
            if postponing and offer.displaces:
                postponed.append((entry, offer))
            else:
                yield offer
        for batch in batches(postponed, BATCH):
            note_paths(catalogue, [offer for _, offer in batch])
        yield from spread(partial(prepare, catalogue), [entry for entry, _ in postponed])

    def _admit(self, offers: list[Offer]) -> None:
        catalogue = self.catalogue
        labels = {label for offer in offers if not offer.error and (label := offer.label or offer.derived_label)}
        unseen = {label for label in labels if not editing.has_label(catalogue, label)}
        outcomes = admit(catalogue, offers, self.claimed)
        new_labels = sorted(unseen.intersection(outcome.label for outcome in outcomes))
        self.summary.new_labels += len(new_labels)
        self.summary.examples = (self.summary.examples + new_labels)[:EXAMPLES]
        self._tally(offers, outcomes)
        self.unsettled += sum(outcome.status not in ("unchanged", "failed") for outcome in outcomes)
        if self.unsettled + BATCH > at_once(catalogue):
            settle(catalogue)
            self.unsettled = 0

    def _tally(self, offers: list[Offer], outcomes: list[Outcome]) -> None:
        store, summary = self.catalogue.store, self.summary
        ledger.mark_known_failures(store, offers, outcomes)
        ledger.forget_mended(store, offers, outcomes)
        self.new_failures += ledger.failures(offers, outcomes)
        for outcome in outcomes:
            name = "known_failures" if outcome.known else outcome.status
            setattr(summary, name, getattr(summary, name) + 1)
            if outcome.error or outcome.note:
                if len(summary.problems) < MAX_PROBLEMS:
                    summary.problems.append(outcome)
                if self.report:
                    self.report(outcome)
        store.give_way()

    def _sync(self, confirm: Confirm) -> None:
        missing = find_missing(self.catalogue, self.filled, self.unreadable)
        pictures = [record.picture() for record in missing.gone.values()]
        if missing.large and not (confirm(pictures) if callable(confirm) else confirm):
            self.summary.missing = pictures
            return
        self.catalogue.save(record for record in missing.records.values() if record.files)
        editing.remove(self.catalogue, missing.gone.values())
        self.summary.removed = len(pictures)

    def _finish(self) -> Ingested:
        # Failures become known only now, as an interrupted run has not reported them.
        self.catalogue.store.upsert(STATE, self.new_failures)
        self.catalogue.store.commit()
        self.summary.unsupported = dict(self.finder.unsupported)
        return self.summary


def add_offers(catalogue: Catalogue, offers: Sequence[Offer]) -> list[Outcome]:
    """Admit and settle pictures that were given one by one."""
    outcomes = [outcome for batch in batches(offers, BATCH) for outcome in admit(catalogue, batch, set())]
    settle(catalogue)
    return outcomes
