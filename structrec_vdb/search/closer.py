"""Look again, closer, where a weak match points: cut the place from the photo, undo its slant, and match again.

Both pictures then have one scale and one viewpoint, so features match that did not before.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array, Box
from ..features.extract import USUAL_AREA, Features
from ..geometry.fit import MIN_INLIERS
from ..geometry.outline import affine_at, bounds, corners, outline, overlap, project, scaling, zoom_at
from ..geometry.verify import Photo
from ..geometry.warp import warped
from ..indexes.scope import Scope
from ..repository.records import Record
from .decide import Round, judge_rounds
from .judge import Duels
from .picture import QueryPicture
from .plan import CLOSE, SearchPass
from .rounds import is_sure, search_round
from .verify import Candidate, layer_for, verify_picture

MARGIN = 0.08  # of the thing's size on each side, for the hint's error
MAX_ENLARGEMENT = 1.8  # of the coarser picture's pixels
DETAIL = 0.3  # a reference is described again if the photo shows less of it than this
MIN_SIDE = 32
SAME_VIEW = 0.75  # the overlap of two outlines, from which a second look would see nothing new


@dataclass(frozen=True)
class Hint:
    """Where an enrolled picture may lie."""

    record: Record
    reference: Features
    homography: Array
    """From the reference's features to the query's full-size pixels."""
    mirrored: bool
    centre: complex
    """Where in the query it is surest."""
    support: float
    """Of the features that gave it; 0 for a guess."""

    @classmethod
    def of(cls, candidate: Candidate) -> Hint | None:
        """The hint that a match gives, if it has a homography."""
        (record, match), found = candidate, candidate.match.verified.fit
        if not found.inliers:
            return None
        centre = complex(match.inliers.mean())
        homography, middle = match.to_query, complex(match.reference.points[found.pairs[:, 0]].mean())
        size = match.reference.size
        if outline(homography, size) is None or Photo(homography, match.view.asked[2:]).is_far(size):
            homography = affine_at(homography, middle)
        return cls(record, match.reference, homography, match.view.mirrored, centre, found.support)

    @cached_property
    def box(self) -> Box:
        """Around the thing, in the reference."""
        layer, whole = layer_for(self.record, self.reference), (0, 0, *self.reference.size)
        return whole if layer.thing is None or layer.ground_counts else bounds(layer.thing, whole) or whole

    @cached_property
    def outline(self) -> Array:
        """That box in the query."""
        return project(self.homography @ scaling(1, 1, *self.box[:2]), corners(self.box[2:]))

    @property
    def is_guess(self) -> bool:
        """Whether only its neighbour speaks for it."""
        return not self.support

    def beside(self) -> list[Hint]:
        """Guesses at things of the same size to the left and right, as on a shelf."""
        middle = complex(*self.box[:2]) + complex(*self.box[2:]) / 2
        moved = (affine_at(self.homography, middle) @ scaling(1, 1, side * self.box[2], 0) for side in (-1, 1))
        return [
            replace(self, homography=each, centre=complex(project(each, np.array([middle]))[0]), support=0)
            for each in moved
        ]


def look_again(scope: Scope, picture: QueryPicture, hint: Hint, search_pass: SearchPass, duels: Duels) -> list[Round]:
    """Look where a hint points, and once more if the thing there turns out to lie otherwise."""
    if not (first := _look(scope, picture, hint, search_pass, duels)):
        return []
    best = (judged := judge_rounds([first], duels, aimed=not scope.search.all))[0].candidate
    promising = best.match.verified.fit.inliers >= MIN_INLIERS and not is_sure(judged, scope.search)
    if not (promising and (again := Hint.of(best))) or overlap(again.outline, hint.outline) > SAME_VIEW:
        return [first]
    return [first, *filter(None, [_look(scope, picture, again, search_pass, duels)])]


def _look(scope: Scope, picture: QueryPicture, hint: Hint, search_pass: SearchPass, duels: Duels) -> Round | None:
    """Verify the hinted picture where it lies. If it resembles the place, or was a guess, search with the place too."""
    if (box := _shown(hint, picture.asked)) is None:
        return None
    (x, y, width, height), reference = box, hint.reference
    zoom = zoom_at(hint.homography, complex(x + width / 2, y + height / 2))
    finest = MAX_ENLARGEMENT * min(reference.pixels.shape[1] / reference.size[0], zoom)
    factor = min(finest, search_pass.size / CLOSE.size * math.sqrt(USUAL_AREA / width / height))
    size, to_reference = (round(width * factor), round(height * factor)), scaling(1 / factor, 1 / factor, x, y)
    frame = hint.homography @ to_reference
    if min(size) < MIN_SIDE or outline(frame, size) is None:
        return None
    if not (view := picture.facing(frame, size, search_pass.features, hint.mirrored)):
        return None
    reference = scope.features([hint.record]).get(hint.record.serial, reference)
    if width * height < DETAIL * math.prod(reference.size):  # few of its stored features lie there
        pixels = warped(reference.pixels, reference.size, to_reference, size, sharp=True)
        part = picture.describe(pixels, search_pass.features)
        points, frames = project(to_reference, part.points), part.frames / np.float32(factor)
        reference = replace(reference, points=points, frames=frames, descriptors=part.descriptors, colours=part.colours)
    first = verify_picture(view, search_pass, hint.record, reference)
    if hint.is_guess or first.match.resembles:
        return search_round(scope, view, search_pass, duels, (first,))
    return Round(search_pass, len(view.features), (), (first,))


def _shown(hint: Hint, asked: Box) -> Box | None:
    """The box around what the photo shows of the thing, and a margin, in the reference's pixels."""
    photo = outline(np.linalg.inv(hint.homography) @ scaling(1, 1, *asked[:2]), asked[2:])
    x, y, width, height = hint.box
    box = (x - MARGIN * width, y - MARGIN * height, (1 + 2 * MARGIN) * width, (1 + 2 * MARGIN) * height)
    return box if photo is None else bounds(photo, box)
