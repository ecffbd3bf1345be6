"""Format 1: the first collections. `docs/storage.md` describes their points."""

from typing import Any

from structrec_vdb.store.protocol import Layout, Schema, Store


def schemas(dimensions: int, metric: str) -> dict[str, Schema]:
    """Each collection's schema, for a detector with such descriptors."""
    return {
        "state": Schema(indexes={"keys": "keyword"}),
        "inbox": Schema(),
        "pictures": Schema(indexes={"keys": "keyword"}),
        "features": Schema(),
        "histograms": Schema("sparse", indexes={"keys": "keyword"}),
        "parts": Schema("dense", dimensions, metric, {"picture": "integer"}),
        "pruned": Schema("dense", dimensions, metric, {"picture": "integer", "rival": "integer"}),
    }


def upgrade(store: Store, state: dict[str, Any], dimensions: int, metric: str) -> dict[str, Any]:
    """Bring a store from the format before to this one, and return its new state point.

    A step must be safe to run again, and must leave the old collections whole: only the state point commits it.
    """
    roles = schemas(dimensions, metric)
    names = {role: f"{role}-0" for role in roles if role != "state"}
    for role, name in names.items():
        store.create(name, roles[role], Layout(**state["cluster"]))
    return state | {"collections": names}
