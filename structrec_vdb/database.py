"""The public face of the library."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from .catalogue import editing, histograms, state
from .catalogue.catalogue import Catalogue, Memo
from .catalogue.check import check
from .catalogue.copying import copy
from .catalogue.editing import Name
from .catalogue.offers import prepare
from .catalogue.rebuild import rebuild
from .catalogue.records import ANSWERS, DIRTY, conditions, having
from .catalogue.settle import recover, settle
from .errors import InputError, NotFoundError, UsageError
from .features.opencv import surf
from .features.packing import thumbnail
from .helpers import Helpers
from .ingest import Confirm, Ingest, Request, add_offers
from .parallel import batches, spread
from .pictures.decode import Source, path_of
from .pictures.entry import Entry, Item
from .pictures.sources import Sources, as_paths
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
    Trained,
    silent,
)
from .search.answering import answer, answer_among_many
from .search.duplicates import find_duplicates
from .search.labelwise import cluster_table
from .settings import Cluster, LabelRule, Search, Settings, Training, Where
from .store import open_store
from .store.protocol import Store
from .text import Metadata, checked_name

T = TypeVar("T")
Location = str | os.PathLike[str]

WAIT = 60.0
ADDED_AT_ONCE = 256


class Database:
    """A collection of labelled pictures, in a folder or on a Qdrant server. It is safe to share between threads.

    `settings` and `cluster` apply when the database is created. For one that exists, those that are given must
    agree with its own. `wait` is how many seconds to wait for another process, and `progress` is told of long steps.
    """

    def __init__(
        self,
        location: Location | Store,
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
        self._store = open_store(location, create, wait) if isinstance(location, str | os.PathLike) else location
        self._owns_store = self._store is not location
        self._memo, self._writer, self._progress = Memo(), threading.Lock(), progress
        self._helpers = Helpers(self._store)
        try:
            self.created = not state.exists(self._store)
            if self.created and not create:
                raise state.missing(self._store)
            if self.created:
                state.create(self._store, settings, cluster)
            self._agree(settings, cluster)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the database."""
        self._helpers.close()
        if self._owns_store:
            self._store.close()

    @property
    def location(self) -> str:
        """The folder or URL."""
        return self._store.location

    @property
    def settings(self) -> Settings:
        """How the database was built."""
        return self.catalogue().settings

    def ingest(
        self,
        sources: Sources = (),
        *,
        label: str | None = None,
        label_from: LabelRule | None = None,
        metadata: Metadata | None = None,
        exclude: Sequence[str] = (),
        sync: bool = False,
        confirm: Confirm = False,
        dry_run: bool = False,
        defer: bool = False,
        report: Callable[[Outcome], None] | None = None,
        total: int | None = None,
    ) -> Ingested:
        """Add the pictures of files, folders and manifests, and any that were deferred.

        `sync` also removes pictures whose files have left the folders; a large share goes only if `confirm` is or
        returns true. `dry_run` changes nothing, and lists those pictures. `defer` only reads the pictures, without
        the writer's lock. `report` is told at once of each picture with an error or a note. `total` is the number
        of pictures, for `progress`.
        """
        patterns = [exclude] if isinstance(exclude, str) else exclude
        request = Request(as_paths(sources), label, label_from, metadata or {}, patterns, sync)
        if (dry_run and not sync) or (defer and sync):
            raise UsageError("a dry run needs sync, and a deferred ingest cannot sync")
        if dry_run:
            return Ingest(self.catalogue(), request, report).preview()
        if defer:
            return Ingest(self.catalogue(), request, report).defer(total)
        with self._writing() as catalogue:
            return Ingest(catalogue, request, report).run(confirm, total)

    def add(
        self, picture: Source, label: str | None = None, *, id: str | None = None, metadata: Metadata | None = None
    ) -> Outcome:
        """Add one picture, or replace the one with this id. Raises `InputError` if it cannot be used."""
        (outcome,) = self.add_many([Item(picture, label, id, metadata or {})])
        if outcome.error:
            raise InputError(_named(picture, outcome.error))
        return outcome

    def add_many(self, items: Iterable[Item | Source]) -> Iterator[Outcome]:
        """Add pictures as they are read. Each outcome comes in order, once its picture is safely stored."""
        entries = map(_entry, items)
        for offers in batches(spread(partial(prepare, self.catalogue()), entries), ADDED_AT_ONCE):
            with self._writing() as catalogue:
                outcomes = add_offers(catalogue, offers)
            yield from outcomes

    def query(self, picture: Source, **options: Any) -> Answer:
        """Say what a picture shows. `options` are the fields of `Search`. Raises `InputError` if it is unreadable."""
        result = answer(self._store, self._memo, Search(**options), picture)
        if result.error:
            raise InputError(_named(picture, result.error))
        return result

    def query_many(self, pictures: Iterable[Source | Item], **options: Any) -> Iterator[Answer]:
        """Answer in order, on all cores. A picture that cannot be read gets the status `error`."""
        return spread(partial(answer_among_many, self._helpers, self._memo, Search(**options)), pictures)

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
        catalogue, (names, where) = self.catalogue(), _selection(names, label, where)
        records = editing.select(catalogue, names, where) if names else catalogue.scan(conditions(where))
        return (record.picture() for record in records if record.answers or unfinished)

    def labels(self) -> dict[str, int]:
        """The number of pictures of each label."""
        return self.catalogue().reading(
            lambda c: dict(sorted(Counter(r.label for r in c.scan([having(ANSWERS)])).items()))
        )

    def lookup(self, id: str) -> tuple[Picture, bytes]:
        """A picture, and a small JPEG of it that is kept even when its file is gone."""

        def read(catalogue: Catalogue) -> tuple[Picture, bytes]:
            for record in catalogue.scan([*conditions({"id": id}), having(ANSWERS)]):
                for packed in catalogue.packed([record.serial]).values():
                    return record.picture(), thumbnail(packed)
            raise NotFoundError(f"no picture has the id {id!r}")

        return self.catalogue().reading(read)

    def remove(
        self, names: Name | Sequence[Name] = (), *, label: str | None = None, where: Where | None = None
    ) -> list[Picture]:
        """Remove the pictures that `pictures` gives for the same arguments, and return them."""
        names, where = _selection(names, label, where)
        if not names and not where:
            raise UsageError("say which pictures to remove: by path, id, label or metadata")
        with self._writing() as catalogue:
            records = editing.select(catalogue, names, where)
            editing.remove(catalogue, records)
        return [record.picture() for record in records]

    def relabel(self, old: str, new: str) -> int:
        """Rename a label, or join it to one that exists. Returns the number of its pictures."""
        return self._relabel([], {"label": old}, new)

    def relabel_picture(self, name: Name, new: str) -> int:
        """Give the picture with this id or path, or those in this folder, a label. Returns their number."""
        return self._relabel([name], {}, new)

    def duplicates(self) -> list[Duplicates]:
        """The groups of pictures that are copies, crops or edits of one another."""
        return self.catalogue().reading(find_duplicates)

    def info(self) -> Info:
        """The size and settings."""

        def read(catalogue: Catalogue) -> Info:
            count, labels = self._store.count, self.labels()
            return Info(
                location=self.location,
                format=catalogue.state.format,
                images=sum(labels.values()),
                labels=len(labels),
                parts=count(catalogue["parts"]),
                pruned=count(catalogue["pruned"]),
                words=catalogue.state.words,
                pending=count(catalogue["pictures"], [having(DIRTY)]) + count(catalogue["inbox"]),
                disk_bytes=self._store.disk_bytes(),
                settings=catalogue.settings,
            )

        return self.catalogue().reading(read)

    def check(self, repair: bool = False) -> Checked:
        """Verify that the collections agree, and with `repair` mend them."""
        with self._writer, self._store.writing():
            return check(self.catalogue(), repair)

    def rebuild(self, extract: bool = False, **changes: Any) -> None:
        """Derive parts and histograms again, with `changes` to the `Settings`. `extract` reads the files again."""
        settings = self.settings.but(**changes)
        if settings.detector != self.settings.detector:  # distances belong to a detector
            settings = settings.but(**{"prune_distance": None, "merge_distance": None} | changes)
        with self._writing() as catalogue:
            rebuild(catalogue, settings, extract)

    def train_vocabulary(self, **options: Any) -> Trained:
        """Learn the words anew, and replace the histograms. `options` are the fields of `Training`."""
        training = Training(**options)
        with self._writing() as catalogue:
            return histograms.train(catalogue, training)

    def cluster_table(self) -> ClusterTable:
        """How each label's features spread over the clusters."""
        return self.catalogue().reading(cluster_table)

    def copy_to(self, location: Location | Store, *, cluster: Cluster | None = None, wait: float = WAIT) -> Info:
        """Make or refresh a verified copy in another folder or on a server."""
        if isinstance(location, str | os.PathLike) and Path(location).resolve() == Path(self.location).resolve():
            raise UsageError("a database cannot be copied onto itself")
        with Database(location, True, cluster=cluster, wait=wait, progress=self._progress) as other:
            with self._writing(changing=False) as source, other._store.writing():
                copy(source, other.catalogue())
            return other.info()

    def catalogue(self) -> Catalogue:
        """The collections as they are now, for this package's own modules."""
        return Catalogue(self._store, state.read_state(self._store), self._memo, self._progress, self._helpers)

    def _agree(self, settings: Settings, cluster: Cluster) -> None:
        own = self.catalogue().state
        for asked, stored, cure in ((settings, own.settings, "rebuild"), (cluster, own.cluster, "copy")):
            for name, value in asked.given().items():
                if value != getattr(stored, name):
                    raise UsageError(
                        f"{self.location} was built with {name}={getattr(stored, name)}, not {value}; "
                        f"`structrec {cure}` changes that"
                    )

    @contextmanager
    def _writing(self, changing: bool = True) -> Iterator[Catalogue]:
        """Be the only writer, with all that earlier writers left undone finished."""
        with self._writer, self._store.writing():
            catalogue = self.catalogue()
            if changing and catalogue.state.copied:
                catalogue.state.copied = False
                catalogue.save_state()
            recover(catalogue)
            settle(catalogue)
            yield catalogue

    def _relabel(self, names: Sequence[Name], where: Where, new: str) -> int:
        new = checked_name("label", new)
        with self._writing() as catalogue:
            records = editing.select(catalogue, names, where)
            if not records:
                raise NotFoundError(f"no picture has the label {where['label']!r}")
            editing.relabel(catalogue, records, new)
        return len(records)


def migrate(location: Location, wait: float = WAIT) -> list[str]:
    """Upgrade a database to this release's format. Returns the steps applied, which may be none."""
    store = open_store(location, False, wait)
    try:
        return state.migrate(store)
    finally:
        store.close()


def _entry(item: Item | Source) -> Entry:
    item = item if isinstance(item, Item) else Item(item)
    path = path_of(item.picture)
    return Entry(item.picture, item.label, item.id, item.metadata, Path(path).stem if path else None)


def _named(picture: Source, cause: str) -> str:
    return f"{path}: {cause}" if (path := path_of(picture)) else cause


def _selection(names: Name | Sequence[Name], label: str | None, where: Where | None) -> tuple[Sequence[Name], Where]:
    listed = [names] if isinstance(names, str | os.PathLike) else names
    return listed, {**Search(where=where or {}).where, **({} if label is None else {"label": label})}
