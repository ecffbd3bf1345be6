"""Copy a database point by point, which works between any two stores, and verify the copy."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from ..arrays import Sparse
from ..errors import DamageError, GoneError, StoreError
from ..repository.collection import Point
from ..repository.repository import BLOBS, FEATURES_PAGE, Repository
from ..results import Progress, silent
from .check import examine

PAGES = {"features": FEATURES_PAGE, "inbox": FEATURES_PAGE, "histograms": 256}


def copy(source: Repository, target: Repository, progress: Progress) -> None:
    """Fill new collections in the target, read them back and check them, and only then switch to them."""
    _require_replaceable(source, target)
    target.sweep()
    own = ("collections", "generation", "cluster")
    changes = {name: value for name, value in source.state if name not in own} | {"copied": True}
    draft = target.drafted(source.state.collections, **changes)
    try:
        for role in source.state.collections:
            _copy_collection(source, draft, role, progress)
        try:
            problems = examine(draft, progress).lines()
        except DamageError as damage:
            examine(source, progress)  # if the fault is the source's, this names it
            raise damage from None
        if problems:
            cure = "`structrec check --repair` mends it"
            raise DamageError(f"{source.location} is damaged: {'; '.join(problems)}. Nothing was copied; {cure}")
        _require_replaceable(source, target)  # deferring takes no lock
    except StoreError:
        with suppress(StoreError):
            target.sweep()
        raise
    draft.state.copied_inbox = _digest(_read(draft, "inbox", "", silent))
    source.ledger.copy_to(target.ledger)
    target.publish(draft)


def _require_replaceable(source: Repository, target: Repository) -> None:
    refreshed = target.state.copied and target.state.uuid == source.state.uuid
    deferred = _digest(_read(target, "inbox", "", silent))
    if deferred not in (_digest([]), refreshed and target.state.copied_inbox) or (not refreshed and target.count()):
        raise StoreError(f"{target.location} has pictures of its own, which a copy would overwrite")


def _copy_collection(source: Repository, draft: Repository, role: str, progress: Progress) -> None:
    sent = hashlib.sha256()
    draft.collection(role).load(_hashed(_read(source, role, "Copying", progress), sent))
    draft.commit()
    if sent.hexdigest() != _digest(_read(draft, role, "Verifying", progress)):
        raise StoreError(f"the {role} in {draft.location} differ from those sent; the copy was not used")
    for kind in BLOBS:
        with suppress(GoneError):  # most collections have none, and the check misses any that is needed
            draft.save_blob(role, kind, arrays := source.blob(role, kind))
            if not all(np.array_equal(array, arrays[name]) for name, array in draft.blob(role, kind).items()):
                raise StoreError(f"the {kind} in {draft.location} differs from that sent")


def _read(repository: Repository, role: str, step: str, progress: Progress) -> Iterator[Point]:
    collection, page = repository.collection(role), PAGES.get(role, 2000)
    total = collection.count()
    for number, point in enumerate(collection.scan(vectors=True, page=page)):
        if number % page == 0:
            progress(f"{step} {role}", number, total)
        yield point


def _digest(points: Iterable[Point]) -> str:
    total = hashlib.sha256()
    for _ in _hashed(points, total):
        pass
    return total.hexdigest()


def _hashed(points: Iterable[Point], digest: hashlib._Hash) -> Iterator[Point]:
    for point in points:
        digest.update(json.dumps([point.id, point.payload], sort_keys=True).encode())
        if point.vector is not None:
            for array in point.vector if isinstance(point.vector, Sparse) else [point.vector]:
                digest.update(array.tobytes())
        yield point
