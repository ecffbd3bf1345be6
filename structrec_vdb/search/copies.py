"""Find a query's own picture by its signature, which needs no features."""

from itertools import islice

import numpy as np

from ..features.packing import stored_pages
from ..features.signature import in_all_orientations, is_blank, signature
from ..geometry.copies import difference, framings
from ..geometry.outline import corners, project, rounded, scaling
from ..indexes.scope import Scope
from ..indexes.signatures.index import search_signatures
from ..pictures.decode import Decoded
from ..results import Match
from .decide import Ranked, score_of

CANDIDATES = 6
TIED = 0.002  # of similarity


def find_copies(scope: Scope, query: Decoded) -> list[Match]:
    """The pictures of which the query is a copy throughout, one for each label: the closest, and any that equal it."""
    own, search, found = signature(query.pixels), scope.search, []
    turned = in_all_orientations(own)[: 8 if search.mirror else 4]
    serials = [] if is_blank(own) else list(islice(search_signatures(scope, turned), CANDIDATES))
    records = scope.records(serials)
    for serial, packed in scope.repository.packed(serials).items() if serials else ():
        stored = stored_pages(packed)[0]
        for place in framings(stored, signature(stored.pixels), query, own):
            mirrored = bool(np.linalg.det(place) < 0)
            if (mirrored and not search.mirror) or (compared := difference(stored, query, place)).worst >= 1:
                continue
            certainty, match = 1 - compared.worst**4 / 2, Ranked(records[serial]).public(search)
            to_query = scaling(*query.box[2:], *query.box[:2]) @ np.linalg.inv(place)
            to_stored = scaling(*stored.box[2:], *stored.box[:2])
            match.outline = match.thing = rounded(project(to_query, corners((1, 1))))
            match.region = rounded(project(to_stored @ place, corners((1, 1))))
            match.homography, match.mirrored = (to_query @ np.linalg.inv(to_stored)).tolist(), mirrored
            match.confidence, match.page = round(certainty, 6), stored.page
            match.score = round(score_of(np.log(certainty / (1.000001 - certainty))), 3)
            found += [(compared.similarity, match)] * (certainty >= search.min_confidence)
            break
    found.sort(key=lambda each: -each[0])
    equal = [match for similarity, match in found if similarity >= found[0][0] - TIED]
    equal.sort(key=lambda match: match.confidence)
    return list({match.id if search.per_picture else match.label: match for match in equal}.values())[::-1]
