"""Answer one picture or many, here or in helper processes."""

import itertools
import time
from collections.abc import Iterable, Iterator
from functools import partial

from ..catalogue.catalogue import Catalogue, Memo
from ..catalogue.state import read_state
from ..errors import InputError
from ..parallel import cores, spread
from ..pictures.decode import Source, path_of
from ..pictures.entry import Entry, Item
from ..results import Answer
from ..settings import Search
from ..store.protocol import Store
from .flow import Query
from .helpers import Helpers

# Helpers take about half a second to start, which only a longer run repays.
LONG_RUN = 32
MAX_HELPERS = 9  # beyond this they only wait for the store


def answer(store: Store, memo: Memo, search: Search, item: Source | Item) -> Answer:
    """An answer, with the status `error` if the picture cannot be read."""
    start, picture = time.perf_counter(), item.picture if isinstance(item, Item) else item
    try:
        if isinstance(item, Entry) and item.error:
            raise InputError(item.error)
        result = Catalogue(store, read_state(store), memo).reading(lambda each: Query(each, search).answer(picture))
    except InputError as error:
        cause = f"{error} ({item.row})" if isinstance(item, Entry) and item.row else str(error)
        result = Answer(query=path_of(picture), status="error", method=search.method, error=cause)
    result.elapsed_ms = round(1000 * (time.perf_counter() - start), 2)
    return result


class Answerer:
    """Half of a query holds the GIL, so threads alone fill little more than one core. A long run uses helpers."""

    def __init__(self, store: Store, memo: Memo) -> None:
        self.store, self.memo = store, memo
        self.helpers = Helpers(store, min(cores() + 1, MAX_HELPERS))

    def answer(self, search: Search, item: Source | Item, helped: bool = False) -> Answer:
        """Answer in this thread, or if `helped` in a helper."""
        picture = item.picture if isinstance(item, Item) else item
        # Pixels cost more to send than they save, and each helper would learn the few-centre methods again.
        portable = isinstance(picture, bytes) or path_of(picture) is not None
        if helped and portable and cores() > 1 and search.method in ("auto", "parts", "histogram"):
            return self.helpers.call(answer, search, item)
        return answer(self.store, self.memo, search, item)

    def answer_many(self, search: Search, items: Iterable[Source | Item]) -> Iterator[Answer]:
        """Answers in order."""
        items = iter(items)
        yield from spread(partial(self.answer, search), itertools.islice(items, LONG_RUN))
        yield from spread(
            partial(self.answer, search, helped=True), items, workers=self.helpers.count if cores() > 1 else 1
        )

    def close(self) -> None:
        """Stop the helpers."""
        self.helpers.close()
