"""Match two pictures, without a database."""

from ..errors import InputError
from ..features.detectors import DETECTORS
from ..features.extract import USUAL_FEATURES
from ..geometry.verify import confidence, verify
from ..pictures.decode import Source, path_of
from ..results import Comparison
from ..settings import Settings
from .views import Sighting, Subject, View

SIZE = 640  # one pair can afford four times the pixels of a search, which sharpens the outline


def compare(a: Source, b: Source, mirror: bool = False) -> Comparison:
    """Whether picture `a` appears in picture `b`, and where. With `mirror` it may be mirrored."""
    first, detector = _views(a, False)[0], DETECTORS[Settings().detector]
    sightings = [
        Sighting(verify(first.features, view.features, detector), first.features, first.decoded.full_size, view)
        for view in _views(b, mirror)
    ]
    best = max(sightings, key=lambda sighting: sighting.verified.evidence)
    certainty = round(confidence(best.verified.evidence), 6)
    return Comparison(match=best.verified.accepted, confidence=certainty, **best.placement())


def _views(source: Source, mirror: bool) -> list[View]:
    subject = Subject(source, Settings(), SIZE)
    try:
        return [subject.view(SIZE, USUAL_FEATURES, mirrored) for mirrored in {False, mirror}]
    except InputError as error:
        raise InputError(f"{path_of(source) or 'a picture'}: {error}") from None
