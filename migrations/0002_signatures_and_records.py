"""Format 2: each picture has a signature, labels have an index, and the parts of `rosette` are half as long.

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
import numpy as np

from structrec_vdb.features.detectors import Detector
from structrec_vdb.features.packing import stored_pages
from structrec_vdb.features.signature import DIMENSIONS, signature
from structrec_vdb.indexes.labels.index import points
from structrec_vdb.repository.records import key
from structrec_vdb.runtime.threads import batches
from structrec_vdb.store.protocol import BALLAST, Layout, Point, Schema, Store
from structrec_vdb.text import Value, spelled

_earlier = runpy.run_path(str(Path(__file__).with_name("0001_initial.py")))["schemas"]


def schemas(detector: Detector) -> dict[str, Schema]:
    """Each collection's schema."""
    earlier: dict[str, Schema] = _earlier(detector)
    parts = {role: earlier[role]._replace(dimensions=detector.indexed_dimensions) for role in ("parts", "pruned")}
    bulky = {role: earlier[role]._replace(bulky=True) for role in ("features", "inbox")}
    others = {"pictures": earlier["pictures"]._replace(vectors="ballast"), "labels": Schema()}
    return earlier | parts | bulky | others | {"signatures": Schema("dense", DIMENSIONS)}


def upgrade(store: Store, state: dict[str, Any], detector: Detector) -> dict[str, Any]:
    """Bring a store from the format before to this one, and return its new state point.

    A step must be safe to run again, and must leave the old collections whole: only the state point commits it.
    """
    old, generation = state["collections"], state.get("generation", 0) + 1
    labels = {each.id: each.payload["label"] for each in store.scan(old["pictures"])}
    rewritten = {
        "pictures": map(_record, store.scan(old["pictures"])),
        "inbox": map(_deferred, store.scan(old["inbox"], page=100)),
        "signatures": _signatures(store, old),
        "labels": points(labels, {}),
    }
    if detector.indexed_dimensions != detector.dimensions:
        rewritten |= {role: _shortened(store, old[role], detector) for role in ("parts", "pruned")}
    names = {role: f"{role}-{generation}" for role in rewritten}
    for role, name in names.items():
        store.drop(name)
        store.create(name, schemas(detector)[role], Layout(**state["cluster"]))
        store.load(name, rewritten[role])
    return state | {"generation": generation, "collections": old | names}


def _shortened(store: Store, name: str, detector: Detector) -> Iterator[Point]:
    """Parts of `rosette`, whose vectors were whole descriptors in 512ths."""
    for parts in batches(store.scan(name, vectors=True), 10_000):
        vectors = detector.indexed(np.array([part.vector for part in parts], np.float32) / 512)
        yield from (part._replace(vector=vector) for part, vector in zip(parts, vectors, strict=True))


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
    return Point(point.id, record | changes, BALLAST)


def _as_given(name: str, value: Value, keys: list[str]) -> Value:
    """Qdrant may have changed a float's last digit. The key was made from the true one."""
    if not isinstance(value, float):
        return value
    near = (value + steps * math.ulp(value) / 2 for steps in range(-16, 17))
    return next((each for each in near if key(f"={name.lower()}", spelled(each)) in keys), value)
