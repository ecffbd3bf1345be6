"""Format 2: records keep metadata exactly, never mistake it for an id or a label, and know a file by its inode too."""

import json
import math
import runpy
from pathlib import Path
from typing import Any

from structrec_vdb.repository.records import key
from structrec_vdb.store.protocol import Layout, Point, Store
from structrec_vdb.text import Value, spelled

schemas = runpy.run_path(str(Path(__file__).with_name("0001_initial.py")))["schemas"]


def upgrade(store: Store, state: dict[str, Any], dimensions: int, metric: str) -> dict[str, Any]:
    """Write the records and the deferred pictures again, into new collections."""
    names, generation = dict(state["collections"]), state.get("generation", 0) + 1
    for role, upgraded in (("pictures", _record), ("inbox", _deferred)):
        if store.count(old := names[role]):
            names[role] = f"{role}-{generation}"
            store.drop(names[role])
            store.create(names[role], schemas(dimensions, metric)[role], Layout(**state["cluster"]))
            store.upsert(names[role], map(upgraded, store.scan(old, page=100)))
    return state if names == state["collections"] else state | {"generation": generation, "collections": names}


def _deferred(point: Point) -> Point:
    picture = point.payload
    stamp = [picture["file"]["size"], picture["file"]["mtime_ns"], ""]
    changes = {"metadata": json.dumps(picture["metadata"]), "path": picture["file"]["place"], "stamp": stamp}
    return Point(point.id, picture | changes | {"rule_given": False, "region": None})


def _record(point: Point) -> Point:
    record, keys = point.payload, list(point.payload["keys"])
    metadata = {name: _as_given(name, value, keys) for name, value in record["metadata"].items()}
    mistaken = [(name.lower(), spelled(value)) for name, value in metadata.items() if name.lower() in ("id", "label")]
    for name, text in mistaken:
        keys.remove(key(f"={name}", text))
        keys.append(key(f"~{name}", text))
    changes = {
        "metadata": json.dumps(metadata),
        "files": [file | {"identity": ""} for file in record["files"]],
        "region": None,
        "thing": None,
        "renamed_from": None,
        "dirty": record["dirty"] or bool(mistaken),  # the histogram has these keys too
        "keys": keys + ["dirty"] * bool(mistaken),
    }
    return Point(point.id, record | changes)


def _as_given(name: str, value: Value, keys: list[str]) -> Value:
    """Qdrant may have changed a float's last digit. The key was made from the true one."""
    if not isinstance(value, float):
        return value
    near = (value + steps * math.ulp(value) / 2 for steps in range(-16, 17))
    return next((each for each in near if key(f"={name.lower()}", spelled(each)) in keys), value)
