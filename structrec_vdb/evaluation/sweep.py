"""Try every combination of some settings on a scratch database."""

import itertools
import math
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import Field

from ..database import Database
from ..errors import InputError, UsageError
from ..results import Progress, silent
from ..settings import EXTRACTION_SETTINGS, PLAIN, Model, Options, Search, Settings, Training
from ..standalone import check_options
from .bench import Bench, Damage
from .dataset import Labelled, by_label, choose_labels, hold_out, read_labelled
from .metrics import Asked, Scores, Threshold, curve, score

RANKS = 10  # the depth of the ranking that mAP sees


class Split(Options):
    """Which pictures are enrolled."""

    labels: int | None = Field(default=None, ge=2)
    """Use only this many of the labels."""
    holdout: float = Field(default=0.25, gt=0, lt=1)
    unknown: float = Field(default=0, ge=0, lt=1)
    """The share of the labels that is not enrolled, whose queries should be refused."""
    seed: int = Field(default=0, ge=0)


class Trial(Model):
    """The result of one combination."""

    options: dict[str, Any]
    scores: Scores
    pictures: int
    parts: int
    pruned: int
    disk_bytes: int
    ingest_ms: float
    """A picture, from file to index. Pictures are read on all cores."""
    search_ms: float
    """The part of a query's time that follows extraction."""
    queries: list[Asked]
    curve: list[Threshold]

    def row(self) -> dict[str, Any]:
        """One flat line."""
        return (
            self.options
            | self.scores.model_dump(exclude={"confusions"})
            | self.model_dump(exclude={"options", "scores", "queries", "curve"})
        )


CONSOLIDATIONS: dict[str, dict[str, Any]] = {
    "off": {"prune": False, "merge": "off"},
    "paper": {"merge": "all"},
    "default": {},
}

_BUILDING = ("consolidation", "threshold", "prune", "merge", "prune_distance", "merge_distance")
_TRAINING = ("algorithm", "words", "filter")
_SEARCH = ("noise", "occlusion", "corrupt", "method", "verify", "neighbours", "weighting", "min_confidence")
# Outermost first, so that the costly steps are repeated least.
STAGES = (EXTRACTION_SETTINGS, (*Split.model_fields, *_BUILDING), _TRAINING, _SEARCH)


def evaluate(
    source: Path | str,
    queries: Path | str | None = None,
    *,
    label_pattern: str | None = None,
    progress: Progress = silent,
    **sweep: Any,
) -> Iterator[Trial]:
    """Measure each combination of the options in `STAGES`, each of which is a value or a list of values.

    The queries are a second source, or else are held out of the first.
    """
    values = {name: value if isinstance(value, list) else [value] for name, value in sweep.items()}
    if strangers := values.keys() - {name for stage in STAGES for name in stage}:
        raise UsageError(f"there is no option {min(strangers)!r} to evaluate")
    if queries is not None and "holdout" in values:
        raise UsageError("give a share to hold out or a source of queries, not both")
    stages = [list(_combinations({n: values[n] for n in stage if n in values})) for stage in STAGES]
    for combination in itertools.product(*stages):  # a mistake shows now, and not after an hour
        options = {name: value for stage in combination for name, value in stage.items()}
        for make in (_settings, _training, _search, partial(_own, Split), partial(_own, Damage)):
            make(options)
    pictures = read_labelled(Path(source), label_pattern)
    asked = None if queries is None else read_labelled(Path(queries), label_pattern)
    return _trials(pictures, asked, stages, progress)


def _trials(
    pictures: list[Labelled], asked: list[Labelled] | None, stages: list[list[dict[str, Any]]], progress: Progress
) -> Iterator[Trial]:
    total, done = math.prod(map(len, stages)), itertools.count()
    for extraction in stages[0]:
        bench = Bench()
        for building in stages[1]:
            gallery, queries = _split(pictures, asked, _own(Split, building))
            with (
                tempfile.TemporaryDirectory(prefix="structrec-") as folder,
                Database(folder, True, settings=_settings(extraction | building)) as database,
            ):
                ingest_ms = bench.enrol(database, gallery)
                for training, searching in itertools.product(stages[2], stages[3]):
                    progress("Evaluating", next(done), total)
                    options = extraction | building | training | searching
                    if training and searching is stages[3][0]:
                        database.train_vocabulary(**_training(options).given())
                    answers, search_ms = bench.ask(database, queries, _search(options), _own(Damage, options))
                    info = database.info()
                    rows = [Asked.of(query.label, answer) for query, answer in zip(queries, answers, strict=True)]
                    yield Trial(
                        queries=rows,
                        curve=curve(rows),
                        options=options,
                        scores=score([query.label for query in queries], answers),
                        pictures=info.images,
                        parts=info.parts,
                        pruned=info.pruned,
                        disk_bytes=info.disk_bytes or 0,
                        ingest_ms=round(ingest_ms, 2),
                        search_ms=round(search_ms, 2),
                    )


def _combinations(values: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(values, chosen, strict=True)) for chosen in itertools.product(*values.values()))


def _own[T: Options](model: type[T], options: Mapping[str, Any]) -> T:
    return model(**{name: value for name, value in options.items() if name in model.model_fields})


def _settings(options: Mapping[str, Any]) -> Settings:
    preset = options.get("consolidation", "default")
    if preset not in CONSOLIDATIONS:
        raise UsageError(f"consolidation is one of {', '.join(CONSOLIDATIONS)}, not {preset!r}")
    both = dict.fromkeys(("prune_distance", "merge_distance"), options.get("threshold"))
    return _own(Settings, {**CONSOLIDATIONS[preset], **both, **options})


def _training(options: Mapping[str, Any]) -> Training:
    return _own(Training, {**options, "noise": options.get("filter", 0)})


def _search(options: Mapping[str, Any]) -> Search:
    return check_options(_own(Search, {**options, **(PLAIN if options.get("method") == "plain" else {}), "top": RANKS}))


def _split(
    pictures: list[Labelled], asked: list[Labelled] | None, split: Split
) -> tuple[list[Labelled], list[Labelled]]:
    chosen = choose_labels(pictures, split.labels, split.seed)
    enrolled, left_out = set(chosen[round(split.unknown * len(chosen)) :]), by_label(pictures).keys() - set(chosen)
    gallery, queries = hold_out(pictures, split.holdout, split.seed) if asked is None else (pictures, asked)
    gallery = [picture for picture in gallery if picture.label in enrolled]
    queries = [q if q.label in enrolled else q._replace(label=None) for q in queries if q.label not in left_out]
    if not any(query.label for query in queries):
        raise InputError("no query has an enrolled label; a label needs two pictures, or a second source of queries")
    return gallery, queries
