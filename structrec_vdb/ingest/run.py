"""The flow of an ingest: survey, prepare, reconcile and apply in batches, sync, and index."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from ..indexes.pending import apply_pending
from ..indexes.protocol import batch_size
from ..pictures.finder import Finder
from ..repository.collection import Point
from ..repository.records import DIRTY, Stamp, below, having, key_id, quoted
from ..repository.repository import Repository
from ..results import Ingested, Outcome, Picture, Progress
from ..runtime.threads import batches
from ..runtime.workers import WorkerPool
from .apply import Changes, DryChanges
from .prepare import PreparedPicture, described, identify
from .request import Request
from .survey import survey
from .sync import Missing, Seen

Confirm = bool | Callable[[list[Picture]], bool]
Report = Callable[[Outcome], None]

MAX_PROBLEMS = 1000
EXAMPLES = 5
BATCH = 96  # pictures that are committed together


class Ingest:
    """One run of a request. Making one surveys the sources, and changes nothing."""

    def __init__(
        self, repository: Repository, request: Request, pool: WorkerPool, progress: Progress, report: Report | None
    ) -> None:
        self.repository, self.request, self.pool, self.progress, self.report = (
            repository,
            request,
            pool,
            progress,
            report,
        )
        self.total, unsupported, self.labeller = survey(request, repository)
        self.summary, self.seen = Ingested(unsupported=unsupported), Seen()
        self.new_failures: dict[str, Stamp] = {}

    def run(self, confirm: Confirm) -> Ingested:
        """Ingest as the only writer, and take in whatever was deferred too."""
        repository, inbox = self.repository, self.repository.collection("inbox")
        changes = Changes(repository, self.labeller, self.request)
        self.labeller.remember(repository.ledger, self.request.folders)
        for points in batches(inbox.scan(page=BATCH), BATCH):
            if not all(point.payload for point in points):
                raise repository.damage("inbox", "a deferred picture is unreadable")
            self._add(changes, [PreparedPicture.from_payload(point.payload) for point in points])
            inbox.delete([point.id for point in points])
        for pictures in self._in_order(changes, self._described):
            self._add(changes, pictures)
        self._sync(changes, confirm)
        now_updated = changes.follow_labels()
        self.summary.unchanged, self.summary.updated = (
            self.summary.unchanged - now_updated,
            self.summary.updated + now_updated,
        )
        apply_pending(repository, self.progress)
        self.summary.new_labels, self.summary.examples = len(changes.new_labels), changes.new_labels[:EXAMPLES]
        self.summary.relabelled, self.summary.not_joined = changes.relabelled, changes.not_joined
        return self._finish()

    def defer(self) -> Ingested:
        """Only read the pictures, and leave them in the inbox for a writer. Many machines can do this at once."""
        self.labeller.remember(self.repository.ledger, self.request.folders)
        for pictures in batches(described(self._identified(), lambda: self.repository.settings, self.pool), BATCH):
            self.repository.collection("inbox").upsert(
                Point(key_id("offer", f"{quoted(each.path)}\0{each.label}\0{each.id}\0{each.region}"), each.payload())
                for each in pictures
                if each.path and not each.error
            )
            statuses = (
                Outcome(source=p.source, status="failed" if p.error else "deferred", error=p.error) for p in pictures
            )
            self._tally(list(zip(pictures, statuses, strict=True)))
        return self._finish()

    def preview(self) -> Ingested:
        """Change nothing, and list the pictures that would be removed or relabelled."""
        changes = DryChanges(self.repository, self.labeller, self.request)
        for pictures in self._in_order(changes, iter):
            changes.add(pictures)
        missing = self._sync(changes, True)
        changes.follow_labels()
        return Ingested(missing=missing, relabelled=changes.relabelled, not_joined=changes.not_joined)

    def _identified(self) -> Iterator[PreparedPicture]:
        entries = map(self.seen.note, self.request.entries(Finder(self.request.exclude)))
        for number, some in enumerate(batches(entries, BATCH)):
            for done, picture in enumerate(self.repository.read(lambda r: identify(some, r, self.labeller)), 1):  # noqa: B023
                self.progress("Reading pictures", number * BATCH + done, self.total)
                yield picture

    def _described(self, pictures: Iterable[PreparedPicture]) -> Iterator[PreparedPicture]:
        """Of several files with the same content that are on their way, only the first is described."""
        recent: dict[str, None] = {}

        def once(picture: PreparedPicture) -> PreparedPicture:
            name = f"{picture.digest} {picture.region or None}"
            repeated, recent[name] = name in recent, None
            if len(recent) > 4 * BATCH:
                del recent[next(iter(recent))]
            return replace(picture, is_new=False) if repeated else picture

        return described(map(once, pictures), lambda: self.repository.settings, self.pool)

    def _in_order(
        self, changes: Changes, describe: Callable[[Iterable[PreparedPicture]], Iterator[PreparedPicture]]
    ) -> Iterator[list[PreparedPicture]]:
        """Batches. A file with other content than before comes last, when it is known where the old content went."""
        last: list[PreparedPicture] = []

        def others() -> Iterator[PreparedPicture]:
            for picture in self._identified():
                if picture.displaces:
                    last.append(picture)
                else:
                    yield picture

        yield from batches(describe(others()), BATCH)
        names = defaultdict[str | None, set[str]](set)
        for pictures in batches(last, BATCH):
            changes.follow_moves(pictures)
            for picture in pictures:
                names[picture.path].update(filter(None, (picture.label, picture.id)))
        yield from batches(describe(replace(each, other_rows=frozenset(names[each.path])) for each in last), BATCH)

    def _add(self, changes: Changes, pictures: list[PreparedPicture]) -> None:
        self._tally(list(zip(pictures, changes.add(pictures), strict=True)))
        if self.repository.count([having(DIRTY)]) + BATCH > batch_size(self.repository):
            apply_pending(self.repository, self.progress)

    def _sync(self, changes: Changes, confirm: Confirm) -> list[Picture]:
        """Returns the pictures whose files are gone."""
        missing = Missing()
        for folder in (folder for folder in self.request.folders if self.request.sync and folder in self.seen.filled):
            missing.look_in(folder, changes.find([below(folder)]).values(), self.seen)
        pictures = [missing.before[serial].picture() for serial in missing.removed]
        if missing.doubtful and not (confirm(pictures) if callable(confirm) else confirm):
            self.summary.missing = [missing.before[serial].picture() for serial in sorted(missing.doubtful)]
            missing.after = {
                serial: record for serial, record in missing.after.items() if serial not in missing.doubtful
            }
        changes.write(missing.before, missing.after)
        self.summary.removed = len(missing.removed)
        return pictures

    def _tally(self, results: Sequence[tuple[PreparedPicture, Outcome]]) -> None:
        ledger, summary = self.repository.ledger, self.summary
        failed = {picture.path: picture.stamp for picture, outcome in results if picture.path and outcome.error}
        known = ledger.known_failures(failed)
        ledger.forget_failures(picture.path for picture, outcome in results if picture.path and not outcome.error)
        self.new_failures |= {path: stamp for path, stamp in failed.items() if path not in known}
        for picture, outcome in results:
            outcome.known = bool(outcome.error) and picture.path in known
            name = "known_failures" if outcome.known else outcome.status
            setattr(summary, name, getattr(summary, name) + 1)
            if outcome.error or outcome.note:
                if len(summary.problems) < MAX_PROBLEMS:
                    summary.problems.append(outcome)
                if self.report:
                    self.report(outcome)

    def _finish(self) -> Ingested:
        # Failures become known only now, as an interrupted run has not reported them.
        self.repository.ledger.note_failures(self.new_failures)
        self.repository.commit()
        return self.summary
