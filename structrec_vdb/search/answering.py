"""Answer one picture or many, here or in helper processes."""

import time

from ..catalogue.catalogue import Catalogue, Memo
from ..catalogue.state import read_state
from ..errors import InputError
from ..helpers import Helpers, parent_store
from ..pictures.decode import Source, path_of
from ..pictures.entry import Entry, Item
from ..results import Answer
from ..settings import Search
from ..store.protocol import Store
from .flow import Query

_helpers_memo = Memo()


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


def _answer_as_helper(location: str, search: Search, item: Source | Item) -> Answer:
    return answer(parent_store(location), _helpers_memo, search, item)


def answer_among_many(helpers: Helpers, memo: Memo, search: Search, item: Source | Item) -> Answer:
    """Half of a query holds the GIL, so threads alone fill little more than one core. A long run uses helpers."""
    picture = item.picture if isinstance(item, Item) else item
    # Pixels cost more to send than they save, and each helper would learn the few-centre methods again.
    portable = isinstance(picture, bytes) or path_of(picture) is not None
    if portable and search.method in ("auto", "parts", "histogram") and helpers.wanted():
        return helpers.call(_answer_as_helper, helpers.store.location, search, item)
    return answer(helpers.store, memo, search, item)
