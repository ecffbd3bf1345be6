"""Match two pictures, without a database."""

from ..errors import InputError
from ..features.detectors import DETECTORS
from ..features.extract import USUAL_FEATURES
from ..geometry.verify import confidence, verify
from ..pictures.source import Source, path_of
from ..results import Comparison
from ..runtime.threads import single_threaded_libraries
from ..settings import Settings
from .match import VerifiedMatch
from .picture import QueryPicture, View

SIZE = 640  # one pair can afford four times the pixels of a search, which sharpens the outline


@single_threaded_libraries()
def compare(a: Source, b: Source, mirror: bool = False) -> Comparison:
    """Whether picture `a` appears in picture `b`, and where. With `mirror` it may be mirrored."""
    first, detector = _views(a, False)[0], DETECTORS[Settings().detector]
    matches = [
        VerifiedMatch(verify(first.features, view.features, detector), first.features, first.decoded.full_size, view)
        for view in _views(b, mirror)
    ]
    best = max(matches, key=lambda match: match.verified.evidence)
    certainty = round(confidence(best.verified.evidence), 6)
    return Comparison(match=best.verified.accepted, confidence=certainty, **best.placement())


def _views(source: Source, mirror: bool) -> list[View]:
    picture = QueryPicture(source, Settings(), SIZE)
    try:
        return [picture.view(SIZE, USUAL_FEATURES, mirrored) for mirrored in {False, mirror}]
    except InputError as error:
        raise InputError(f"{path_of(source) or 'a picture'}: {error}") from None
