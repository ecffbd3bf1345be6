"""Scores of a list of answers."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Self

from ..results import Answer
from ..settings import Model


class Scores(Model):
    """Shares are of the queries whose label is enrolled."""

    known_queries: int
    unknown_queries: int
    top1: float
    f_score: float
    """The mean over labels of the F1 of the first match."""
    map: float
    """Mean average precision of the ranking of labels. One label is right, so it is the mean reciprocal rank."""
    accepted_right: float
    accepted_wrong: float
    false_accepts: int
    query_ms: float
    confusions: list[tuple[str, str, int]]
    """The commonest mistakes: the true label, the first match, and how often."""


class Asked(Model):
    """One query's result."""

    query: str | None
    truth: str | None
    status: str
    first: str | None
    """The label of the first match, whether or not it is accepted."""
    confidence: float
    reason: str | None

    @classmethod
    def of(cls, truth: str | None, answer: Answer) -> Self:
        """The row of an answer."""
        first = answer.matches[0].label if answer.matches else None
        return cls(truth=truth, first=first, **answer.model_dump(include={"query", "status", "confidence", "reason"}))


class Threshold(Model):
    """What a choice of `min_confidence` gives. The shares are of the queries whose label is enrolled."""

    min_confidence: float
    accepted_right: float
    accepted_wrong: float
    false_accepts: int


def curve(rows: Sequence[Asked]) -> list[Threshold]:
    """Right against false, from the lowest threshold to the highest."""
    known, points = max(1, sum(row.truth is not None for row in rows)), []
    for least in (0.01, 0.02, *(step / 20 for step in range(1, 20)), 0.98, 0.99):
        accepted = [row for row in rows if row.confidence >= least]
        right, false = sum(row.first == row.truth for row in accepted), sum(row.truth is None for row in accepted)
        shares = {
            "accepted_right": round(right / known, 4),
            "accepted_wrong": round((len(accepted) - right - false) / known, 4),
        }
        points.append(Threshold(min_confidence=least, false_accepts=false, **shares))
    return points


def score(truths: Sequence[str | None], answers: Sequence[Answer]) -> Scores:
    """`truths` has None for a picture of something that is not enrolled."""
    known = [(truth, answer) for truth, answer in zip(truths, answers, strict=True) if truth is not None]
    rankings = [(truth, [match.label for match in answer.matches]) for truth, answer in known]
    firsts = Counter((truth, ranking[0] if ranking else "") for truth, ranking in rankings)
    asked, given = Counter[str](), Counter[str]()
    for (truth, first), count in firsts.items():
        asked[truth] += count
        given[first] += count

    def mean(values: Sequence[float]) -> float:
        return round(fmean(values), 4) if values else 0

    labels = sorted((asked + given).keys() - {""})
    return Scores(
        known_queries=len(known),
        unknown_queries=len(answers) - len(known),
        top1=mean([ranking[:1] == [truth] for truth, ranking in rankings]),
        f_score=mean([2 * firsts[label, label] / (asked[label] + given[label]) for label in labels]),
        map=mean([1 / (ranking.index(truth) + 1) if truth in ranking else 0 for truth, ranking in rankings]),
        accepted_right=mean([answer.label == truth for truth, answer in known]),
        accepted_wrong=mean([answer.label not in (None, truth) for truth, answer in known]),
        false_accepts=sum(truth is None and a.label is not None for truth, a in zip(truths, answers, strict=True)),
        query_ms=round(mean([answer.elapsed_ms for answer in answers]), 2),
        confusions=[(*pair, count) for pair, count in firsts.most_common() if pair[0] != pair[1]][:5],
    )
