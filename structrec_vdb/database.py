"""The public face of the library."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from .errors import DamageError, InputError, NotFoundError, UsageError
from .features.opencv import surf
from .features.packing import thumbnail
from .indexes.labels.index import count_labels
from .indexes.parts.inspection import Inspected, inspect
from .indexes.pending import apply_pending, recover
from .indexes.words.labelwise import cluster_table
from .indexes.words.training import train
from .ingest import editing
from .ingest.editing import Name
from .ingest.request import Request
from .ingest.run import Confirm, Ingest, Report
from .ingest.streaming import add_many
from .pictures.entry import Item
from .pictures.finder import Sources, as_paths
from .pictures.source import Source, path_of
from .repository.connection import WAIT, Connection, Location
from .repository.records import DIRTY, SEARCHABLE, having, tag
from .repository.repository import Repository
from .repository.state import OutdatedError, current_format
from .results import (
    Answer,
    Checked,
    ClusterTable,
    Duplicates,
    Info,
    Ingested,
    Outcome,
    Picture,
    Progress,
    Related,
    Trained,
    silent,
)
from .runtime.threads import single_threaded_libraries
from .runtime.workers import WorkerPool
from .search.picture import QueryPicture
from .search.plan import check_options
from .search.streaming import answer, answer_many, in_workers
from .settings import Cluster, LabelRule, Search, Settings, Training, Where, parse_relations
from .text import Metadata, checked_name

__all__ = ["WAIT", "Database", "current_format", "migrate"]


class Database:
    """A collection of labelled pictures, in a folder or on a Qdrant server. Threads and processes can share it.

    `settings` and `cluster` apply when the database is created. For one that exists, those that are given must
    agree with its own. `wait` is how many seconds to wait for another process, and `progress` is told of long steps.
    """

    def __init__(
        self,
        location: Location,
        create: bool = False,
        *,
        settings: Settings | None = None,
        cluster: Cluster | None = None,
        wait: float = WAIT,
        progress: Progress = silent,
    ) -> None:
        settings, cluster = settings or Settings(), cluster or Cluster()
        if settings.detector == "surf":
            surf.create(1)  # an OpenCV that lacks it fails before anything is created
        self._progress, self._pool, self._upgrades = progress, WorkerPool(), list[str]()
        self._connection, self.created = Connection(location, create, wait, self._pool), False
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            with suppress(DamageError):  # `check` has to open it, and every other call names the damage
                self.created = create and self._connection.create(settings, cluster)
                self._agree(settings, cluster)
            on_failure.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the database, and stop its worker processes."""
        self._pool.close()
        self._connection.close()

    @property
    def location(self) -> str:
        """The folder or URL."""
        return self._connection.location

    @property
    def settings(self) -> Settings:
        """How the database was built."""
        return self._current().settings

    def ingest(
        self,
        sources: Sources = (),
        *,
        label: str | None = None,
        label_from: LabelRule | None = None,
        metadata: Metadata | None = None,
        region: Sequence[float] | None = None,
        exclude: Sequence[str] = (),
        sync: bool = False,
        confirm: Confirm = False,
        dry_run: bool = False,
        defer: bool = False,
        report: Report | None = None,
    ) -> Ingested:
        """Add the pictures of files, folders and manifests, and any that were deferred.

        `sync` also removes pictures whose files have left the folders; doubtful ones go only if `confirm` is or
        returns true. `dry_run` changes nothing, and lists the removals and relabellings. `defer` only reads the
        pictures, without the writer's lock. `report` is told at once of each picture with an error or a note.
        """
        patterns = [exclude] if isinstance(exclude, str) else exclude
        request = Request(as_paths(sources), label, label_from, metadata or {}, patterns, sync, region)
        if defer and sync:
            raise UsageError("a deferred ingest cannot sync")
        if dry_run:
            return self._read(lambda each: Ingest(each, request, self._pool, self._progress, report).preview())
        if defer:
            self._connection.require_writable()
            return self._read(lambda each: Ingest(each, request, self._pool, self._progress, report).defer())
        with self._writing(changing=False) as repository:
            run = Ingest(repository, request, self._pool, self._progress, report)
            self._mark_changed(repository)
            return run.run(confirm)

    def add(
        self,
        picture: Source,
        label: str | None = None,
        *,
        id: str | None = None,
        metadata: Metadata | None = None,
        region: Sequence[float] | None = None,
    ) -> Outcome:
        """Add one picture, or replace the one with this id. Raises `InputError` if it cannot be used.

        `region` is the x, y, width and height of the thing, if the rest of the picture is not part of it.
        """
        (outcome,) = self.add_many([Item(picture, label, id, metadata or {}, region)])
        if outcome.error:
            raise InputError(_named(picture, outcome.error))
        return outcome

    def add_many(self, items: Iterable[Item | Source], *, at_once: int = 256) -> Iterator[Outcome]:
        """Add pictures as they are read. Outcomes come in order, each time that `at_once` are safely stored."""
        return add_many(items, at_once, self._current, self._writing, self._pool, self._progress)

    def query(self, picture: Source | QueryPicture, **options: Any) -> Answer:
        """Say what a picture shows. `options` are the fields of `Search`. Raises `InputError` if it is unreadable."""
        with single_threaded_libraries():
            item = picture if isinstance(picture, QueryPicture) else Item(picture)
            run = in_workers(self._connection.address, self._pool)
            result = answer(self._current, check_options(Search(**options)), item, run)
        if result.error:
            raise InputError(f"{result.query}: {result.error}" if result.query else result.error)
        return result

    def query_many(self, pictures: Iterable[Source | Item], **options: Any) -> Iterator[Answer]:
        """Answer in order, on all cores. A picture that cannot be read gets the status `error`."""
        search = check_options(Search(**options))
        return answer_many(self._current, self._connection.address, self._pool, search, pictures)

    def pictures(
        self,
        names: Name | Sequence[Name] = (),
        *,
        label: str | None = None,
        where: Where | None = None,
        unfinished: bool = False,
    ) -> Iterator[Picture]:
        """The pictures, oldest first: all, or those with the given ids, paths or folders, label and metadata.

        `unfinished` includes those that an interrupted command was adding or removing.
        """
        records = editing.select(self._current(), *_selection(names, label, where))
        return (record.picture() for record in records if record.is_searchable or unfinished)

    def labels(self, containing: str = "") -> dict[str, int]:
        """The number of pictures of each label, or of each that contains this text in any case."""
        counts, text = self._current().read(count_labels), containing.casefold()
        return {label: count for label, count in counts.items() if text in label.casefold()} if text else dict(counts)

    def lookup(self, id: str, page: int | None = None) -> tuple[Picture, bytes]:
        """A picture, and a small JPEG of it or of a `page` that a match names, even if its file is gone."""

        def read(repository: Repository) -> tuple[Picture, bytes]:
            for record in repository.scan([having(tag("id", id)), having(SEARCHABLE)]):
                for packed in repository.packed([record.serial]).values():
                    wanted = (each for each in packed.get("others", ()) if each.get("page", 0) == page)
                    return record.picture(), thumbnail(next(wanted, packed))
            raise NotFoundError(f"no picture has the id {id!r}")

        return self._current().read(read)

    def remove(
        self,
        names: Name | Sequence[Name] = (),
        *,
        label: str | None = None,
        where: Where | None = None,
        only: Iterable[Picture] | None = None,
    ) -> list[Picture]:
        """Remove the pictures that `pictures` gives for the same arguments, and return them.

        With `only`, such as a list that the user has confirmed, a picture goes only if it is still one of those.
        """
        names, where = _selection(names, label, where)
        if not names and not where:
            raise UsageError("say which pictures to remove: by path, id, label or metadata")
        shown = None if only is None else {repr(picture) for picture in only}
        with self._writing() as repository:
            records = [
                r for r in editing.select(repository, names, where) if shown is None or repr(r.picture()) in shown
            ]
            editing.remove(repository, records, self._progress)
        return [record.picture() for record in records]

    def relabel(self, old: str, new: str) -> int:
        """Rename a label, or join it to one that exists. Returns the number of its pictures."""
        new = checked_name("label", new)
        with self._writing() as repository:
            return editing.rename_label(repository, old, new, self._progress)

    def relabel_picture(self, name: Name, new: str) -> int:
        """Give the picture with this id or path, or those in this folder, a label. Returns their number."""
        new = checked_name("label", new)
        with self._writing() as repository:
            return editing.relabel(repository, list(editing.select(repository, [name], {})), new, self._progress)

    def duplicates(self, *, include: Sequence[str] = (), where: Where | None = None) -> list[Duplicates]:
        """The groups of identical files, copies and crops, with the picture to keep first. Nothing is changed.

        `include` adds the relations `edit` and `view`, in which deleting a picture does lose something.
        """
        from .duplicates.groups import find_duplicates

        names, (_, only) = parse_relations(include), _selection((), None, where)
        return self._read(lambda repository: find_duplicates(repository, names, only, self._progress))

    def similar(self, name: Name, *, where: Where | None = None) -> list[Related]:
        """The other pictures that show the same thing as the one with this id or path, whose file need not exist."""
        from .duplicates.similar import find_similar

        _, only = _selection((), None, where)
        return self._read(lambda repository: find_similar(repository, *editing.select_one(repository, name), only))

    def inspect(self, picture: Source) -> Inspected:
        """A picture's features, and what consolidation makes of each."""
        return self._read(lambda repository: inspect(repository, picture))

    def info(self) -> Info:
        """The size and settings."""

        def read(repository: Repository) -> Info:
            labels = count_labels(repository)
            return Info(
                location=self.location,
                format=repository.state.format,
                images=sum(labels.values()),
                labels=len(labels),
                parts=repository.collection("parts").count(),
                pruned=repository.collection("pruned").count(),
                words=repository.state.words,
                pending=repository.count([having(DIRTY)]) + repository.collection("inbox").count(),
                disk_bytes=self._connection.disk_bytes(),
                settings=repository.settings,
            )

        return self._current().read(read)

    def check(self, repair: bool = False) -> Checked:
        """Verify the files and that the collections agree, and with `repair` mend them."""
        from .maintenance.repair import check

        if repair:
            self._connection.require_writable()
        with self._connection.writing(only_to_read=not repair), single_threaded_libraries():
            return check(self._connection, repair, self._progress)

    def rebuild(self, extract: bool = False, **changes: Any) -> list[Outcome]:
        """Derive parts and histograms again, with `changes` to the `Settings`.

        `extract` reads the files again. It returns the pictures without one, for which their stored pixels served.
        """
        from .maintenance.rebuild import rebuild

        settings = self.settings.but(**changes)
        if settings.detector != self.settings.detector:  # distances belong to a detector
            settings = settings.but(**{"prune_distance": None, "merge_distance": None} | changes)
        with self._writing() as repository:
            return rebuild(repository, settings, extract, self._pool, self._progress)

    def train_vocabulary(self, **options: Any) -> Trained:
        """Learn the words anew, and replace the histograms. `options` are the fields of `Training`."""
        training = Training(**options)
        with self._writing() as repository:
            return train(repository, training, self._progress)

    def cluster_table(self) -> ClusterTable:
        """How each label's features spread over the clusters."""
        return self._read(cluster_table)

    def copy_to(self, location: Location, *, cluster: Cluster | None = None, wait: float = WAIT) -> Info:
        """Make or refresh a verified copy in another folder or on a server."""
        from .maintenance.copy import copy

        if (
            isinstance(location, str | os.PathLike)
            and Path(location).expanduser().resolve() == Path(self.location).resolve()
        ):
            raise UsageError("a database cannot be copied onto itself")
        self._current().read(Repository.verify_files)
        with Database(location, True, cluster=cluster, wait=wait, progress=self._progress) as other:
            other._connection.require_writable()
            with self._writing(changing=False, only_to_read=True) as source, other._connection.writing():
                copy(source, other._connection.current(), self._progress)
            return other.info()

    def _agree(self, settings: Settings, cluster: Cluster) -> None:
        own = self._current().state
        for asked, stored, cure in ((settings, own.settings, "rebuild"), (cluster, own.cluster, "copy")):
            for name, value in asked.given().items():
                if value != getattr(stored, name):
                    raise UsageError(
                        f"{self.location} was built with {name}={getattr(stored, name)}, not {value}; "
                        f"`structrec {cure}` changes that"
                    )

    def _current(self) -> Repository:
        """The collections as they are now. A database of an earlier format is upgraded first."""
        with suppress(OutdatedError):
            return self._connection.current()
        with self._connection.writing(), single_threaded_libraries():
            self._upgrades += self._connection.migrate()
            return self._finished()

    def _read[T](self, work: Callable[[Repository], T]) -> T:
        with single_threaded_libraries():
            return self._current().read(work)

    @contextmanager
    def _writing(self, changing: bool = True, only_to_read: bool = False) -> Iterator[Repository]:
        """Be the only writer, with all that earlier writers left undone finished."""
        self._current()
        with self._connection.writing(only_to_read), single_threaded_libraries():
            repository = self._finished()
            if changing:
                self._mark_changed(repository)
            yield repository

    def _finished(self) -> Repository:
        recover(repository := self._connection.current())
        apply_pending(repository, self._progress)
        return repository

    def _mark_changed(self, repository: Repository) -> None:
        self._connection.require_writable()
        if repository.state.copied:
            repository.state.copied = False
            repository.save_state()


def migrate(location: Location, wait: float = WAIT) -> list[str]:
    """Upgrade a database to this release's format, as opening it does. Returns the steps applied, which may be none."""
    with closing(Database(location, wait=wait)) as database:
        database._connection.require_writable()
        database._current()
        return database._upgrades


def _named(picture: Source, cause: str) -> str:
    return f"{path}: {cause}" if (path := path_of(picture)) else cause


def _selection(names: Name | Sequence[Name], label: str | None, where: Where | None) -> tuple[Sequence[Name], Where]:
    listed = [names] if isinstance(names, str | os.PathLike) else names
    return listed, {**Search(where=where or {}).where, **({} if label is None else {"label": label})}
