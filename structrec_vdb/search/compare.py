"""Match two pictures, without a database."""

from dataclasses import replace

from ..errors import InputError
from ..features.detectors import DETECTORS
from ..features.extract import USUAL_FEATURES
from ..geometry.decision import confidence, log_odds
from ..geometry.verify import verify
from ..pictures.source import Source, path_of
from ..results import Comparison
from ..runtime.threads import single_threaded_libraries
from ..settings import Search, Settings
from .decide import FEW_FEATURES
from .match import VerifiedMatch
from .picture import QueryPicture, View
from .plan import CLOSE

SIZE = 640  # one pair can afford four times the pixels of a search, which sharpens the outline


@single_threaded_libraries()
def compare(a: Source, b: Source, mirror: bool = False, min_confidence: float = 0.5) -> Comparison:
    """Whether picture `a` appears in picture `b`, and where. With `mirror` it may be mirrored."""
    least, best = Search(min_confidence=min_confidence).min_confidence, match_pair(a, b, mirror)
    certainty = confidence(log_odds(best.verified.measurements.unaimed()))
    plain = min(len(best.reference), len(best.view.features)) < FEW_FEATURES
    cause = "resembles it but differs" if best.resembles else "too little texture" if plain else "nothing alike"
    return Comparison(
        match=certainty >= least,
        confidence=round(certainty, 6),
        reason=None if certainty >= least else cause,
        **best.placement(certainty >= least),
    )


def match_pair(a: Source, b: Source, mirror: bool = False) -> VerifiedMatch:
    """The best match of `a` in `b`."""
    (first,), detector = _views(a, False), DETECTORS[Settings().detector]
    reference = replace(first.features, box=first.asked)
    matches = (
        VerifiedMatch(verify(reference, view.features, detector, CLOSE.detail), reference, view)
        for view in _views(b, mirror)
    )
    return max(matches, key=lambda match: match.odds)


def _views(source: Source, mirror: bool) -> list[View]:
    picture = QueryPicture(source, Settings(), SIZE)
    try:
        return [picture.view(SIZE, USUAL_FEATURES, mirrored) for mirrored in {False, mirror}]
    except InputError as error:
        raise InputError(f"{path_of(source) or 'a picture'}: {error}") from None
