"""One collection of a store."""

from functools import partial

from ..store.protocol import Condition, Conditions, Point, Store

__all__ = ["Collection", "Condition", "Conditions", "Point"]


class Collection:
    """The methods of `Store` for one collection, which is all that an index needs of it."""

    def __init__(self, store: Store, name: str) -> None:
        self.name = name
        self.get, self.scan, self.count = (
            partial(store.get, name),
            partial(store.scan, name),
            partial(store.count, name),
        )
        self.nearest, self.best = partial(store.nearest, name), partial(store.best, name)
        self.upsert, self.load = partial(store.upsert, name), partial(store.load, name)
        self.delete, self.optimize = partial(store.delete, name), partial(store.optimize, name)
