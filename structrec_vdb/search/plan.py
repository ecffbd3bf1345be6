"""Choose a query's passes: a quick one that answers most, and a closer one for when that leaves doubt."""

from dataclasses import dataclass, replace

from ..errors import UsageError
from ..indexes import INDEXES
from ..indexes.pending import enabled_indexes
from ..indexes.protocol import Method
from ..indexes.scope import Scope
from ..settings import Search


@dataclass(frozen=True)
class SearchPass:
    """One round of extracting, retrieving and verifying. Counts of features are for a picture of the usual area."""

    size: int
    features: int
    voters: int
    """The features that vote."""
    shortlist: int
    """The most pictures that are verified."""
    methods: tuple[Method, ...] = ()
    """Cheapest first."""


# Sizes are for the default database, and grow with its `size`. The quick pass has a third of the pixels.
QUICK = SearchPass(size=192, features=260, voters=64, shortlist=2)
CLOSE = SearchPass(size=320, features=1000, voters=360, shortlist=6)
CLOSE_ALONE = SearchPass(size=320, features=1000, voters=400, shortlist=14)  # one method has time to try harder
ALL_OBJECTS = SearchPass(size=480, features=1000, voters=400, shortlist=16)


def check_options(search: Search) -> Search:
    """Refuse options that no database can answer."""
    names = ["auto", *(method.name for index in INDEXES for method in index.methods)]
    if search.method not in names:
        raise UsageError(f"method: it should be one of {', '.join(names)}, not {search.method!r}")
    if search.all and not search.verify:
        raise UsageError("finding all objects needs verification, which tells where each one is")
    return search


def plan(scope: Scope) -> list[SearchPass]:
    """The passes, of which each later one runs only if those before leave doubt."""
    search, settings, methods = scope.search, scope.repository.settings, _methods(scope)
    # More pictures draw more votes by chance, so a large collection gets up to twice the effort.
    effort = min(2, max(1, scope.repository.state.counted_on / 1000) ** 0.2)
    last = ALL_OBJECTS if search.all else CLOSE if len(methods) > 1 else CLOSE_ALONE
    last = replace(last, voters=round(effort * last.voters), shortlist=round(effort * last.shortlist), methods=methods)
    quick = replace(QUICK, methods=tuple(method for method in methods if method.quick or search.method != "auto"))
    staged = search.verify and methods[0].weight and not (is_thorough(search) or settings.features)
    return [
        replace(each, size=each.size * settings.size // CLOSE.size) for each in ([quick] if staged else []) + [last]
    ]


def is_thorough(search: Search) -> bool:
    """Whether the search goes on after one picture is sure."""
    return search.all or search.per_picture


def _methods(scope: Scope) -> tuple[Method, ...]:
    automatic = [m for index in enabled_indexes(scope.repository) for m in index.methods if m.weight]
    for index in INDEXES:
        for method in (each for each in index.methods if each.name == scope.search.method):
            if cause := index.why_disabled(scope.repository.settings):
                raise UsageError(cause)
            return (method,) if method.obeys_filter(scope) else (method, *(each for each in automatic if each.quick))
    return tuple(automatic)
