"""Copy a database point by point, which works between any two stores, and verify the copy."""

import hashlib
import json
from collections.abc import Iterable, Iterator

import numpy as np

from ..arrays import Sparse
from ..errors import StoreError
from ..store.protocol import STATE, Point
from .catalogue import BLOBS, FEATURES_PAGE, Catalogue

PAGES = {"features": FEATURES_PAGE, "inbox": FEATURES_PAGE, "histograms": 256}


def copy(source: Catalogue, target: Catalogue) -> None:
    """Fill new collections in the target, read them back, and only then switch to them."""
    earlier_copy = target.state.copied and target.state.uuid == source.state.uuid
    if not earlier_copy and any(target.store.count(target[role]) for role in ("pictures", "inbox")):
        raise StoreError(f"{target.store.location} has pictures of its own, which a copy would overwrite")
    target.sweep()
    own = ("collections", "generation", "cluster")
    changes = {name: value for name, value in source.state if name not in own} | {"copied": True}
    draft = target.drafted(source.state.collections, **changes)
    for role in source.state.collections:
        sent = hashlib.sha256()
        target.store.upsert(draft[role], _hashed(_read(source, role, "Copying"), sent))
        target.store.optimize(draft[role])
        target.store.commit()
        stored = hashlib.sha256()
        for _ in _hashed(_read(draft, role, "Verifying"), stored):
            pass
        if sent.digest() != stored.digest():
            raise StoreError(f"the {role} in {target.store.location} differ from those sent; the copy was not used")
    if source.state.words:
        for kind in BLOBS:
            draft.save_blob(kind, arrays := source.blob(kind))
            if not all(np.array_equal(array, arrays[name]) for name, array in draft.blob(kind).items()):
                raise StoreError(f"the {kind} in {target.store.location} differs from that sent")
    target.store.upsert(STATE, (point for point in source.store.scan(STATE, page=64) if "kind" in point.payload))
    target.publish(draft)


def _read(catalogue: Catalogue, role: str, step: str) -> Iterator[Point]:
    total, page = catalogue.store.count(catalogue[role]), PAGES.get(role, 2000)
    for number, point in enumerate(catalogue.store.scan(catalogue[role], vectors=True, page=page)):
        if number % page == 0:
            catalogue.progress(f"{step} {role}", number, total)
            catalogue.store.give_way()
        yield point


def _hashed(points: Iterable[Point], digest: "hashlib._Hash") -> Iterator[Point]:
    for point in points:
        digest.update(json.dumps([point.id, point.payload], sort_keys=True).encode())
        if point.vector is not None:
            for array in point.vector if isinstance(point.vector, Sparse) else [point.vector]:
                digest.update(array.tobytes())
        yield point
