"""The state point, which names the current collections, and the numbered steps that define its format."""

import re
import runpy
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import field_serializer

from ..errors import DamageError, FormatError, GoneError, NotFoundError
from ..features.detectors import DETECTORS
from ..settings import Cluster, Model, Settings
from ..store.protocol import STATE, Layout, Point, Schema, Store

STATE_POINT = 0
GENERATION = re.compile(r"([a-z]+)-(\d+)")
"""The name of a collection that the state may name: its role and its generation."""


class OutdatedError(FormatError):
    """The database needs its migrations."""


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
    copied_inbox: str = ""
    """The digest of the deferred pictures that came with the copy. Deferring more takes no lock, so it shows here."""

    @field_serializer("settings")
    def _exact(self, settings: Settings) -> dict[str, Any]:
        """Floats as text, since Qdrant changes the last digit of some."""
        return {name: repr(value) if isinstance(value, float) else value for name, value in settings}

    @property
    def layout(self) -> Layout:
        """How a server spreads the collections."""
        return Layout(**self.cluster.model_dump())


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
    found: dict[str, Schema] = runpy.run_path(str(step_files()[-1]))["schemas"](DETECTORS[settings.detector])
    return found


def stored_state(store: Store) -> dict[str, Any] | None:
    """The state point in whatever format it has, or None where no database has been made."""
    with suppress(GoneError):
        for point in store.get(STATE, [STATE_POINT]):
            if "format" not in point.payload:
                raise DamageError.of(store.location, STATE, "the state is unreadable")
            if (found := point.payload["format"]) > current_format():
                cause = f"has format {found}, and this release knows only up to {current_format()}"
                raise FormatError(f"{store.location} {cause}; upgrade structrec")
            return point.payload
    # Another process may just have made the database, so the state is looked for once more.
    filled = any(store.count(name) for name in store.names() if GENERATION.fullmatch(name))
    if filled and not (STATE in store.names() and store.get(STATE, [STATE_POINT])):
        raise DamageError.of(store.location, STATE, "the state is lost")
    return stored_state(store) if filled else None


def read_state(store: Store) -> State:
    """The state of a database in the current format."""
    payload = stored_state(store)
    if payload is None:
        raise missing(store)
    if payload["format"] < current_format():
        raise OutdatedError(f"{store.location} has format {payload['format']}; `structrec migrate` upgrades it")
    return State.model_validate(payload)


def write_state(store: Store, payload: dict[str, Any]) -> None:
    """Commit everything written so far, and then this state."""
    store.commit()
    store.upsert(STATE, [Point(STATE_POINT, payload)])
    store.commit()


def create(store: Store, settings: Settings, cluster: Cluster) -> None:
    """Make an empty database, unless another process is quicker."""
    roles, layout = schemas(settings), Layout(**cluster.model_dump())
    store.create(STATE, roles.pop(STATE), layout)
    with store.writing():
        if stored_state(store) is None:
            for leftover in filter(GENERATION.fullmatch, store.names()):  # of an interrupted attempt
                store.drop(leftover)
            names = {role: f"{role}-0" for role in roles}
            for role, name in names.items():
                store.create(name, roles[role], layout)
            made = State(
                format=current_format(), uuid=uuid.uuid4().hex, settings=settings, cluster=cluster, collections=names
            )
            write_state(store, made.model_dump())


def migrate(store: Store) -> list[str]:
    """As the writer, apply the steps that the database lacks, committing each. Returns their names."""
    payload = stored_state(store)
    if payload is None:
        raise missing(store)
    files = step_files()[payload["format"] :]
    for file in files:
        try:
            payload = _step(store, payload, file)
        except KeyError:
            raise DamageError.of(store.location, payload["collections"]["pictures"], "a record is unreadable") from None
        write_state(store, payload)
    return [file.stem for file in files]


def missing(store: Store) -> NotFoundError:
    """The error for a store without a database."""
    return NotFoundError(f"there is no database at {store.location}; `structrec ingest` creates one")


def _step(store: Store, payload: dict[str, Any], file: Path) -> dict[str, Any]:
    detector = DETECTORS[payload["settings"]["detector"]]
    upgraded = runpy.run_path(str(file))["upgrade"](store, payload, detector)
    return {**upgraded, "format": payload["format"] + 1}
