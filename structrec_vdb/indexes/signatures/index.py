"""The index of signatures."""

from collections.abc import Iterable, Iterator

import numpy as np

from ...arrays import Array
from ...features.signature import NEAR, signature
from ...repository.collection import Point
from ...repository.repository import FEATURES_PAGE, Repository
from ...results import Progress
from ...runtime.threads import batches, parallel_map
from ..protocol import Findings, Index, Records
from ..scope import Scope

FIRST_RESULTS = 8
ROUNDING = 2  # grey levels by which another JPEG library may decode the stored pixels differently


def search_signatures(scope: Scope, signatures: Array) -> Iterator[int]:
    """The serials of the allowed pictures that are near any of the signatures, nearest first, for as long as wanted."""
    seen, count = {-1}, FIRST_RESULTS
    while len(signatures):
        ids, distances = scope.repository.collection("signatures").nearest(signatures, count, within=NEAR)
        nearest_first = ids.ravel()[np.argsort(distances, axis=None, kind="stable")].tolist()
        yield from scope.allowed({serial: 0 for serial in nearest_first if serial not in seen})
        seen.update(nearest_first)
        signatures, count = signatures[ids[:, -1] >= 0], 4 * count


class SignaturesIndex(Index):
    """It has no method, as it finds only copies. A query turns to it when the methods find nothing."""

    roles, methods = ("signatures",), ()

    def update(self, repository: Repository, dirty: Records, progress: Progress) -> Records:
        signatures, staying = repository.collection("signatures"), [s for s, r in dirty.items() if r.stays]
        signatures.delete([serial for serial, record in dirty.items() if record.status == "removed"])
        signatures.load(point for page in _derive(repository, staying) for point in page)
        return dirty

    def check(
        self, repository: Repository, records: Records, sound: Records, findings: Findings, progress: Progress
    ) -> None:
        signatures = repository.collection("signatures")
        for point in signatures.scan():
            if point.id not in records:
                findings.stray("signatures", point.id)
        for number, wanted in enumerate(_derive(repository, sound)):
            progress("Checking signatures", number * FEATURES_PAGE, len(sound))
            stored = {point.id: point.vector for point in signatures.get([each.id for each in wanted], vectors=True)}
            for serial, _, vector in wanted:
                if abs(np.asarray(vector, float) - stored.get(serial, np.inf)).max() > ROUNDING:
                    findings.note("picture", "with a wrong or missing signature", serial)


def _derive(repository: Repository, serials: Iterable[int]) -> Iterator[list[Point]]:
    def points(page: list[int]) -> list[Point]:
        return [Point(s, {}, signature(repository.pixels(packed))) for s, packed in repository.packed(page).items()]

    return parallel_map(points, list(batches(serials, FEATURES_PAGE)), ahead=2)
