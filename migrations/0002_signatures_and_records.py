"""Format 2: each picture has a signature, and labels have an index.

Records keep metadata exactly, never mistake it for an id or a label, and know a file by its inode too.
"""

import json
import math
import runpy
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2

from structrec_vdb.features.packing import stored_pages
from structrec_vdb.features.signature import DIMENSIONS, signature
from structrec_vdb.indexes.labels.index import points
from structrec_vdb.repository.records import key
from structrec_vdb.runtime.threads import batches
from structrec_vdb.store.protocol import Layout, Point, Schema, Store
from structrec_vdb.text import Value, spelled

_earlier = runpy.run_path(str(Path(__file__).with_name("0001_initial.py")))["schemas"]


def schemas(dimensions: int, metric: str) -> dict[str, Schema]:
    """Each collection's schema, for a detector with such descriptors."""
    return {**_earlier(dimensions, metric), "signatures": Schema("dense", DIMENSIONS), "labels": Schema()}


def upgrade(store: Store, state: dict[str, Any], dimensions: int, metric: str) -> dict[str, Any]:
    """Write the records and the deferred pictures again, into new collections, and derive the two new indexes."""
    names, generation = dict(state["collections"]), state.get("generation", 0) + 1
    for role, upgraded in (("pictures", _record), ("inbox", _deferred)):
        if store.count(old := names[role]):
            names[role] = f"{role}-{generation}"
            store.drop(names[role])
            store.create(names[role], schemas(dimensions, metric)[role], Layout(**state["cluster"]))
            store.upsert(names[role], map(upgraded, store.scan(old, page=100)))
    labels = {each.id: each.payload["label"] for each in store.scan(names["pictures"])}
    for role, derived in (("signatures", _signatures(store, names)), ("labels", points(labels, {}))):
        names[role] = f"{role}-0"
        store.drop(names[role])
        store.create(names[role], schemas(dimensions, metric)[role], Layout(**state["cluster"]))
        store.load(names[role], derived)
    return state | {"generation": generation, "collections": names}


def _signatures(store: Store, names: dict[str, str]) -> Iterator[Point]:
    """Features that are damaged are left for `check` to name."""
    for records in batches(store.scan(names["pictures"]), 32):
        for point in store.get(names["features"], [record.id for record in records]):
            with suppress(KeyError, ValueError, cv2.error):
                yield Point(point.id, {}, signature(stored_pages(point.payload)[0].pixels))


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
