"""Replace a damaged collection by what can be read of it, and work out a lost state from the collections."""

import uuid
from typing import Any

from ..errors import DamageError
from ..settings import Cluster, Settings
from ..store.protocol import STATE, Layout, Store
from .state import GENERATION, State, current_format, schemas, stored_state, write_state


def salvage(store: Store, name: str) -> list[str]:
    """As the writer, make a collection readable again. Returns lines that say what was done."""
    payload = None if name == STATE else stored_state(store)
    state = payload and State.model_validate(payload)
    schema = schemas(state.settings if state else Settings())[name.partition("-")[0]]
    kept = store.salvage(name, schema, state.layout if state else Layout())
    lines = [f"{name} was damaged, and was made again" + (f"; its old files are kept in {kept}" if kept else "")]
    if name == STATE and not any("format" in point.payload for point in store.get(STATE, [0])):
        write_state(store, _inferred_state(store).model_dump())
        lines.append("the state was lost, so the settings for pruning and merging are the defaults again")
    return lines


def _inferred_state(store: Store) -> State:
    """Each role's oldest collection is whole, since a newer one is a draft until the older is dropped."""
    found = sorted((int(parts[2]), parts[1]) for name in store.names() if (parts := GENERATION.fullmatch(name)))
    names = {role: f"{role}-{generation}" for generation, role in reversed(found)}
    names = {role: names.get(role, f"{role}-0") for role in schemas(Settings()) if role != STATE}
    described, record = (next(store.scan(names[role], page=1), None) for role in ("features", "pictures"))
    if not described or "by" not in described.payload:
        raise DamageError(f"{store.location} has lost its state and its features; restore it from a copy")
    detector, size, count, selection = described.payload["by"].split()
    extraction: dict[str, Any] = {"detector": detector, "size": size, "features": None if count == "None" else count}
    return State(
        format=1 if record and isinstance(record.payload.get("metadata"), dict) else current_format(),
        uuid=uuid.uuid4().hex,
        settings=Settings(**extraction, selection=selection, parts=bool(store.count(names["parts"]))),
        cluster=Cluster(),
        collections=names,
        generation=found[-1][0],
    )
