"""The pictures that may be related to one picture. Each meets only a few that are not, however many there are."""

from collections.abc import Callable, Iterator

from ..features.extract import Features
from ..features.signature import in_all_orientations
from ..indexes.protocol import Effort
from ..indexes.scope import Scope
from ..indexes.signatures.index import search_signatures
from ..indexes.words.index import search_histograms
from ..settings import Search, Where
from .contents import Content, Contents

FIRST_RESULTS = 6
LIKELY = 3.0  # a histogram's score, in multiples of chance
LUCKIEST = 0.15  # above 1,000 pictures, the best score of an unrelated one grows with this power of their number

Visit = Callable[[Content, tuple[bool, ...]], bool]
"""Given a neighbour and whether it may be mirrored, says whether it is related."""


def visit_neighbours(contents: Contents, content: Content, where: Where, visit: Visit, patience: int) -> None:
    """Go through each search's results, best first, until `patience` of them in a row have not been related."""
    if not (stored := contents.stored(content)):
        return
    scope, seen = Scope(contents.repository, Search(per_picture=True, where=where)), {(content, False), (content, True)}
    likely = LIKELY * max(1, contents.repository.state.counted_on / 1000) ** LUCKIEST
    searches = (
        (
            ((serial, likely) for serial in search_signatures(scope, in_all_orientations(stored.signature))),
            (False, True),
        ),
        (_by_words(scope, lambda: stored.features), (False,)),
        (_by_words(scope, lambda: stored.mirrored), (True,)),
    )
    for results, sides in searches:
        failures = 0
        for serial, score in results:
            other = contents.of(scope.records([serial])[serial])
            # In a small collection even a copy scores little, so the first unlikely ones are tried too.
            if other is not content and failures >= (patience if score >= likely else patience // 2 - sides[0]):
                break
            if untried := tuple(side for side in sides if (other, side) not in seen):
                related = visit(other, untried)
                seen.update((other, side) for side in ((False, True) if related else untried))
                failures = 0 if related else failures + 1


def _by_words(scope: Scope, features: Callable[[], Features]) -> Iterator[tuple[int, float]]:
    seen, count = set[int](), FIRST_RESULTS
    while len(features()) and (scores := search_histograms(scope, features(), Effort(count, 0))).keys() - seen:
        yield from (each for each in scores.items() if each[0] not in seen)
        seen, count = seen | scores.keys(), 8 * count
