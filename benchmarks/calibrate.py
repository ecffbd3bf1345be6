"""Fit the decision's network, and report each set with that set left out of the fit.

The measurements come from the product's own passes, which depend on the network, so run it twice after a change.
"""

import csv
import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import distractors, parser, report, rows, scratch, write_manifest
from drawn import Studio
from scipy.optimize import minimize
from scipy.special import expit

from structrec_vdb import Database, Search
from structrec_vdb.geometry.decision import WEIGHTS, Network, inputs
from structrec_vdb.geometry.outline import within
from structrec_vdb.geometry.verify import Measurements
from structrec_vdb.indexes.scope import Scope
from structrec_vdb.runtime.threads import single_threaded_libraries
from structrec_vdb.search.compare import match_pair
from structrec_vdb.search.decide import judge_rounds
from structrec_vdb.search.jobs import examine
from structrec_vdb.search.judge import remembered_duels
from structrec_vdb.search.objects import ObjectSearch
from structrec_vdb.search.picture import QueryPicture
from structrec_vdb.search.plan import plan
from structrec_vdb.search.query import LARGEST, run_pass
from structrec_vdb.search.rounds import is_worthwhile
from structrec_vdb.search.verify import SURE

GROUPS = [["drawn0", "drawn1"], ["suite"], ["grocery", "taught"], ["streets"], ["shelves"]]
FAMILIES, SHELVES = 156, 12  # in each drawn catalogue
NETWORKS, UNITS, PENALTY = 5, 12, 2.5
WEIGHT = {"drawings": 0.6, "grocery": 1, "shelves": 14, "": 2.5}  # of a photo, by its folder; the rarer count more
ORDER = 2.0  # the weight of a right ranking against that of a right verdict
CAUTION = 1.5  # a false accept costs this many misses
RISING, FALLING = "colours won advantage", "reprinted recoloured contested off_centre behind"


class Asked(NamedTuple):
    """A query's label if that is enrolled, and after each pass the label and measurements of each verified picture."""

    path: Path
    truth: str | None
    passes: list[list[tuple[str, Measurements]]]


def drawn(shared: Path, folder: Path, seed: int) -> Path:
    """A drawn set, in the layout of the real ones."""
    if not (folder := folder / f"drawings{seed}").exists():
        folder.mkdir()
        listed = defaultdict(list)
        studio = Studio(distractors(shared)[seed::2], seed)
        for number, (kind, image, label) in enumerate(studio.catalogue(FAMILIES)):
            image.save(path := folder / f"{number}.jpg", quality=92)
            listed[kind].append({"path": path, "label": label})
        for kind, pictures in listed.items():
            write_manifest(folder / f"{kind}.csv", pictures)
        (folder / "scenes").mkdir()
        lines = ["scene,label,x,y,sure"]
        for number in range(2 * SHELVES):
            image, boxes = studio.shelf() if number < SHELVES else studio.room(distractors(shared)[1 - seed :: 2])
            image.save(folder / f"scenes/{number}.jpg", quality=92)
            lines += [f"{number},{label},{at.real},{at.imag},1" for label, at in boxes]
        (folder / "boxes.csv").write_text("\n".join(lines))
    return folder


def measure(shared: Path, folder: Path, name: str) -> list[Asked]:
    source = (
        drawn(shared, folder, int(name[-1])) if "drawn" in name else shared / "data" / name.replace("taught", "grocery")
    )
    if name == "shelves":
        with Database(folder / name, create=True) as database, single_threaded_libraries():
            database.ingest([source / "gallery"])
            return count(database, source)
    manifests, queries = (
        [source / "gallery.csv", *[source / "taught.csv"] * (name == "taught")],
        rows(source / "queries.csv"),
    )
    with Database(folder / name, create=True) as database, single_threaded_libraries():
        database.ingest(manifests)
        asked = [ask(database, row) for row in queries]
        places = count(database, source) if "drawn" in name else []
        for row in queries[:: {"suite": 7, "streets": 2}[name]] if name in ("suite", "streets") else ():
            places += [
                Asked(row["path"], row["label"] or None, [found]) for _, found in examined(database, row["path"])
            ]
    first = {row["label"]: row["path"] for row in reversed(rows(manifests[0]))}
    return asked + places + [pair(first, each) for each in asked[:: 2 if "drawn" in name else 6] if each.passes[-1]]


def ask(database: Database, row: dict) -> Asked:
    repository = database._current()
    scope, duels, rounds, passes = Scope(repository, Search()), remembered_duels(repository.detector), [], []
    picture = QueryPicture(row["path"], repository.settings, repository.settings.size)
    for each in plan(scope):
        if len(passes) < 2 or is_worthwhile(each, judged := judge_rounds(rounds, duels), Search()):
            before = len(rounds)
            rounds += run_pass(scope, picture, each, judged if each.facing else [], duels)
            if len(rounds) == before:
                continue
            passes.append([(one.candidate.record.label, one.measurements) for one in judge_rounds(rounds, duels)])
    return Asked(row["path"], row["label"] or None, passes)


def examined(database: Database, path: Path) -> list[tuple[np.ndarray, list[tuple[str, Measurements]]]]:
    """The outline and the verified pictures of each place that a search for all objects examines."""
    repository, places = database._current(), []

    def watched(scope: Scope, jobs: Iterable[partial]) -> Iterator[object]:
        for job in jobs:
            yield (judged := job(scope))
            match = judged[0].candidate.match if job.func is examine and judged else None
            if match and match.verified.cells and search.is_in_photo(match.thing):
                places.append((match.thing, [(each.candidate.record.label, each.measurements) for each in judged]))

    picture = QueryPicture(path, repository.settings, LARGEST)
    (search := ObjectSearch(Scope(repository, Search(all=True)), picture, watched)).run()
    return places


def count(database: Database, source: Path) -> list[Asked]:
    """Each examined place in scenes with known boxes, as a query. Places of unsure boxes are left out."""
    places = []
    for path in sorted((source / "scenes").iterdir()):
        with (source / "boxes.csv").open() as file:
            boxes = [box for box in csv.DictReader(file) if box["scene"] == path.stem]
        centres = np.array([complex(float(box["x"]), float(box["y"])) for box in boxes])
        for thing, found in examined(database, path):
            held = [box for box, inside in zip(boxes, within(thing, centres), strict=True) if inside]
            if len(held) < 2 and all(box["sure"] == "1" for box in held):
                places.append(Asked(path, held[0]["label"] if held else None, [[], found]))
    return places


def pair(first: dict[str, Path], asked: Asked) -> Asked:
    """The query and its nearest picture, as `compare` sees them."""
    label = asked.passes[-1][0][0]
    measured = match_pair(first[label], asked.path).verified.measurements
    return Asked(asked.path, asked.truth, [[(label, measured.unaimed())]])


def examples(queries: list[Asked]) -> tuple[np.ndarray, ...]:
    """Measurements, whether they are of a true match, the number of their ranking, and their weight.

    Of a label's pictures, only the one that fits best around its middle is surely shown.
    """
    found = []
    for number, ((path, truth, _), verified) in enumerate((asked, each) for asked in queries for each in asked.passes):
        weight = next(weight for name, weight in WEIGHT.items() if name in "/".join(path.parts[-5:]))
        right = [each for each in verified if each[0] == truth]
        best = max(right, key=lambda each: (1.01 - each[1].differing_middle) * each[1].support ** 0.3, default=None)
        found += [(each[1], each is best, number, weight) for each in verified[:8] if each is best or each[0] != truth]
    return tuple(map(np.array, zip(*found, strict=True)))


def fit(queries: list[Asked]) -> Network:
    """Several small networks from different starts, averaged, which makes one that is wider."""
    measured, true, ranking, weight = examples(queries)
    highest = np.quantile(inputs(measured), 0.998, axis=0)
    values = np.minimum(inputs(measured), highest)
    mean, spread = values.mean(axis=0), values.std(axis=0)
    standard = np.column_stack([(values - mean) / spread, np.ones(len(values))]).astype(np.float32)
    hidden, outputs = zip(*(fit_one(standard, true, ranking, weight, seed) for seed in range(NETWORKS)), strict=True)
    weights = np.hstack(hidden)[:-1] / spread[:, None]
    output = np.append(np.concatenate([each[:-1] for each in outputs]), sum(each[-1] for each in outputs)) / NETWORKS
    return Network(highest, np.vstack([weights, np.hstack(hidden)[-1] - mean @ weights]), output)


def fit_one(
    values: np.ndarray, true: np.ndarray, ranking: np.ndarray, weight: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The logistic loss of each verdict, the softmax loss of each ranking, and a penalty on the weights.

    Output weights are positive, so that the signs of the hidden ones keep their meaning.
    """
    ordered = ORDER * weight * (np.bincount(ranking, true) > 0)[ranking]
    signs = [(name in RISING.split()) - (name in FALLING.split()) for name in Measurements._fields]
    signs = np.concatenate([np.repeat([*signs, 0], UNITS), [1] * UNITS, [0]])
    cost, size = (weight * np.where(true, 1, CAUTION)).astype(np.float32), values.shape[1] * UNITS
    penalty = PENALTY * np.concatenate([np.ones(size - UNITS), np.full(UNITS, 0.05), np.full(UNITS, 0.3), [0]])

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        hidden, output = np.split(flat.astype(np.float32), [size])
        units = np.tanh(values @ hidden.reshape(-1, UNITS))
        odds = units @ output[:-1] + output[-1]
        first = (raised := np.exp(odds.astype(float))) / np.bincount(ranking, raised)[ranking]
        error = (cost * (expit(odds) - true) + ordered * (first - true)).astype(np.float32)
        slopes = values.T @ (error[:, None] * output[:-1] * (1 - units * units))
        gradient = np.concatenate([slopes.ravel(), error @ units, [error.sum()]])
        verdicts = (cost * np.logaddexp(0, np.where(true, -odds, odds))).sum(dtype=float)
        total = verdicts - ordered[true] @ np.log(first[true])
        return total + penalty @ flat**2 / 2, gradient + penalty * flat

    start = np.random.default_rng(seed).normal(0, 0.3, len(signs))
    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in signs]
    found = minimize(
        loss, np.where(signs, signs * abs(start), start), jac=True, bounds=bounds, options={"maxiter": 400}
    )
    return found.x[:size].reshape(-1, UNITS), found.x[size:]


def scores(queries: list[Asked], network: Callable[[Asked], Network]) -> dict[str, float]:
    """As the scorer's, for queries that stop at the first sure pass. Ties and unverified pictures are left aside."""
    known, strangers = [], []
    for asked in (each for each in queries if len(each.passes) > 1):
        odds, label = -99.0, None
        for found in filter(None, asked.passes):
            each = network(asked).log_odds(np.array([measured for _, measured in found]))
            odds, label = each.max(), found[each.argmax()][0]
            if odds >= SURE:
                break
        (known if asked.truth else strangers).append((odds, label == asked.truth))
    odds, right = map(np.array, zip(*known, strict=True))
    false = sorted(each for each, _ in strangers)
    figures = {"top1": right.mean(), "right": (right & (odds >= 0)).mean(), "wrong": (~right & (odds >= 0)).mean()}
    if len(false) > 2:
        figures |= {
            "at_2_false": (right & (odds > false[-3])).mean(),
            "false": int(sum(each >= 0 for each in false)),
            "of": len(false),
        }
    return figures


def measure_all(shared: Path, folder: Path) -> dict[str, list[Asked]]:
    names = [name for group in GROUPS for name in group]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return dict(zip(names, pool.map(partial(measure, shared, folder), names), strict=True))


def main() -> None:
    shared = parser(__doc__).parse_args().shared
    with scratch() as folder:
        calibrate(measure_all(shared, folder))


def calibrate(sets: dict[str, list[Asked]]) -> None:
    everything = [asked for each in sets.values() for asked in each]
    thirds = [fit([asked for asked in everything if third(asked) != left]) for left in range(3)]
    for group in GROUPS:
        without = fit([asked for name, each in sets.items() if name not in group for asked in each])
        for name in group:
            report(f"{name}, each photo left out", **scores(sets[name], lambda asked: thirds[third(asked)]))
            report(f"{name}, the set left out", **scores(sets[name], lambda asked: without))  # noqa: B023
    save(fit(everything))


def third(asked: Asked) -> int:
    return zlib.crc32("/".join(asked.path.parts[-2:]).encode()) % 3


def save(network: Network) -> None:
    rows = dict(zip(Measurements._fields, np.column_stack([network.highest, network.hidden[:-1]]), strict=True))
    rows |= {"bias": network.hidden[-1], "output": network.output}
    lines = (f'"{name}": {json.dumps(row.round(3).tolist())}' for name, row in rows.items())
    WEIGHTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
