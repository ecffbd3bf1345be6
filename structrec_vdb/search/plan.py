"""Choose a query's passes: a quick one that answers most, and a closer one for when that leaves doubt."""

from dataclasses import dataclass, replace

from ..errors import UsageError
from ..indexes import INDEXES
from ..indexes.pending import enabled_indexes
from ..indexes.protocol import Method
from ..indexes.scope import Scope
from ..settings import MAX_FEATURES, Search


@dataclass(frozen=True)
class SearchPass:
    """One round of extracting, retrieving and verifying. Counts of features are for a picture of the usual area."""

    size: int
    features: int
    voters: int
    """The features that vote."""
    shortlist: int
    """The most pictures that are verified."""
    detail: int
    """The most pixels of each that are compared."""
    stored: int = MAX_FEATURES
    """The features of each that are matched. The last ones are too fine for a small view to show."""
    quick: bool = False
    """Whether a closer pass follows if this one leaves doubt."""
    share: float = 1
    """The share of the photo's width and height that it searches, around the centre."""
    facing: bool = False
    """Whether it looks only where an earlier match points, with the slant undone."""
    methods: tuple[Method, ...] = ()
    """Cheapest first."""


# Sizes are for the default database, and grow with its `size`. The quick pass has a third of the pixels.
QUICK = SearchPass(size=192, features=260, voters=64, shortlist=2, detail=24_000, stored=420, quick=True)
CLOSE = SearchPass(size=320, features=1000, voters=360, shortlist=10, detail=60_000)
CLOSE_ALONE = SearchPass(size=320, features=1000, voters=400, shortlist=14, detail=60_000)  # it has time to try harder
# A thing that is enrolled alone on a plain ground is usually held up among clutter, and takes little of the photo.
CENTRE = SearchPass(size=380, features=750, voters=260, shortlist=8, detail=60_000, share=0.72)
CLOSER = SearchPass(size=320, features=800, voters=200, shortlist=2, detail=60_000, facing=True)
ALL_OBJECTS = SearchPass(size=480, features=1000, voters=400, shortlist=10, detail=60_000)
# In a search for all objects, the windows give only hints.
WINDOW = SearchPass(size=320, features=1000, voters=200, shortlist=3, detail=0, stored=420, quick=True)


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
    passes = [ALL_OBJECTS if search.all else CLOSE if len(methods) > 1 else CLOSE_ALONE]
    if search.verify and methods[0].weight and not (is_thorough(search) or settings.features):
        passes = [QUICK, *passes, CENTRE]
    if search.verify and (search.all or not settings.features):
        passes += [WINDOW, CLOSER] if search.all else [CLOSER]

    def fitted(each: SearchPass) -> SearchPass:
        cheap = (each.quick or each.facing) and search.method == "auto"
        own = tuple(method for method in methods if method.quick or not cheap)
        voters, shortlist = (round(count * (1 if each.quick else effort)) for count in (each.voters, each.shortlist))
        return replace(
            each, size=each.size * settings.size // CLOSE.size, voters=voters, shortlist=shortlist, methods=own
        )

    return [fitted(each) for each in passes]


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
