"""The state point, which names the current collections, and the numbered steps that define its format."""

import re
import runpy
import uuid
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import FormatError, NotFoundError, StoreError
from ..features.detectors import DETECTORS
from ..settings import Cluster, Model, Settings
from ..store.protocol import STATE, Layout, Point, Schema, Store

STATE_POINT = 0
GENERATION = re.compile(r"(inbox|pictures|features|histograms|parts|pruned)-\d+")
"""The name of a collection that the state may name."""


class State(Model):
    """Rewriting this point is the one step that commits a new vocabulary, a rebuild, a copy or a migration."""

    format: int
    uuid: str
    settings: Settings
    cluster: Cluster
    collections: dict[str, str]
    """The current collection of each role."""
    generation: int = 0
    """The number in the newest collection's name."""
    next_serial: int = 1
    revision: int = 0
    """Rises with every change to the pictures."""
    words: int = 0
    pinned: bool = False
    """Whether the user trained the vocabulary, so that it is left alone."""
    trained_on: int = 0
    trained_at: int = 0
    """The pictures that there were, and the next serial, when the vocabulary was trained."""
    counted_on: int = 0
    counted_at: int = 0
    """The pictures that there were, and the revision, when the words' frequencies were counted."""
    copied: bool = False
    """Whether this is a copy that has not been changed since, so that copying over it loses nothing."""


@cache
def step_files() -> list[Path]:
    """The migrations in order: inside the package when it is installed, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    folder = package / "migrations" if (package / "migrations").is_dir() else package.parent / "migrations"
    return sorted(folder.glob("[0-9][0-9][0-9][0-9]_*.py"))


def current_format() -> int:
    """The format that this release reads and writes."""
    return len(step_files())


def schemas(settings: Settings) -> dict[str, Schema]:
    """The schema of each role in the current format."""
    detector = DETECTORS[settings.detector]
    found: dict[str, Schema] = runpy.run_path(str(step_files()[-1]))["schemas"](detector.dimensions, detector.metric)
    return found


def stored_state(store: Store) -> dict[str, Any] | None:
    """The state point in whatever format it has, or None where no database has been made."""
    return next((point.payload for point in store.get(STATE, [STATE_POINT])), None)


def exists(store: Store) -> bool:
    """Whether the store holds a database."""
    return STATE in store.names() and stored_state(store) is not None


def read_state(store: Store) -> State:
    """The state of a database in the current format."""
    payload = _known_state(store)
    if payload["format"] < current_format():
        raise FormatError(
            f"{store.location} has format {payload['format']}; `structrec migrate` upgrades it to {current_format()}"
        )
    return State.model_validate(payload)


def write_state(store: Store, payload: dict[str, Any]) -> None:
    """Commit everything written so far, and then this state."""
    store.commit()
    store.upsert(STATE, [Point(STATE_POINT, payload)])
    store.commit()


def create(store: Store, settings: Settings, cluster: Cluster) -> None:
    """Make an empty database, unless another process is quicker."""
    store.create(STATE, schemas(settings)[STATE], Layout(**cluster.model_dump()))
    with store.writing():
        if stored_state(store) is None:
            leftovers = list(filter(GENERATION.fullmatch, store.names()))
            if any(store.count(name) for name in leftovers):
                raise StoreError(f"{store.location} has pictures but has lost its state; restore it from a copy")
            for leftover in leftovers:  # of an interrupted attempt, perhaps with other settings
                store.drop(leftover)
            start = {"uuid": uuid.uuid4().hex, "settings": settings.model_dump(), "cluster": cluster.model_dump()}
            payload = start | {"format": 0}
            for file in step_files():
                payload = _step(store, payload, file)
            write_state(store, payload)


def migrate(store: Store) -> list[str]:
    """Apply the steps that the database lacks, committing each. Returns their names."""
    if STATE not in store.names():
        raise missing(store)
    with store.writing():
        payload = _known_state(store)
        files = step_files()[payload["format"] :]
        for file in files:
            payload = _step(store, payload, file)
            write_state(store, payload)
    return [file.stem for file in files]


def missing(store: Store) -> NotFoundError:
    """The error for a store without a database."""
    return NotFoundError(f"there is no database at {store.location}; `structrec ingest` creates one")


def _known_state(store: Store) -> dict[str, Any]:
    payload = stored_state(store)
    if payload is None:
        raise missing(store)
    if payload["format"] > current_format():
        raise FormatError(
            f"{store.location} has format {payload['format']}, and this release knows only up to {current_format()}; "
            "upgrade structrec"
        )
    return payload


def _step(store: Store, payload: dict[str, Any], file: Path) -> dict[str, Any]:
    detector = DETECTORS[payload["settings"]["detector"]]
    upgraded = runpy.run_path(str(file))["upgrade"](store, payload, detector.dimensions, detector.metric)
    return {**upgraded, "format": payload["format"] + 1}
