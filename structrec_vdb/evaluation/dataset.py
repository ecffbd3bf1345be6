"""Labelled pictures, split into those to enrol and those to ask about."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError, UsageError
from ..standalone import Finder, default_label
from ..text import readable


class Labelled(NamedTuple):
    """A picture. Without a label, it shows nothing that is enrolled."""

    path: Path
    label: str | None
    region: tuple[float, ...] = ()


def read_labelled(source: Path, pattern: str | None = None) -> list[Labelled]:
    """The pictures of a source, labelled as by an ingest, or by the first group of `pattern` in their file names."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    try:
        rule = re.compile(pattern or "")
    except re.error as error:
        raise UsageError(f"the label pattern is not a regular expression: {error}") from None
    pictures = []
    for entry in Finder().entries([source]):
        path = Path(str(entry.picture))
        if entry.error:
            raise InputError(f"{entry.row or path}: {entry.error}")
        label = entry.label if entry.row else default_label(entry)
        if pattern:
            found = rule.search(path.name)
            if not found:
                raise InputError(f"{path}: the name does not match the label pattern")
            label = found[min(1, rule.groups)]
        pictures.append(Labelled(path, label and readable(label), tuple(entry.region or ())))
    return pictures


def by_label(pictures: list[Labelled]) -> dict[str, list[Labelled]]:
    """The pictures that have a label."""
    groups = defaultdict(list)
    for picture in pictures:
        if picture.label is not None:
            groups[picture.label].append(picture)
    return dict(groups)


def choose_labels(pictures: list[Labelled], count: int | None, seed: int) -> list[str]:
    """`count` of the labels, or all, in random order."""
    labels = sorted(by_label(pictures))
    return [labels[index] for index in np.random.default_rng(seed).permutation(len(labels))[:count]]


def hold_out(pictures: list[Labelled], share: float, seed: int) -> tuple[list[Labelled], list[Labelled]]:
    """Split each label's pictures at random. A label with several has at least one on each side."""
    random = np.random.default_rng(seed)
    gallery, queries = [], [picture for picture in pictures if picture.label is None]
    for _, own in sorted(by_label(pictures).items()):
        shuffled = [own[index] for index in random.permutation(len(own))]
        held = min(len(own) - 1, max(1, round(share * len(own))))
        queries += shuffled[:held]
        gallery += shuffled[held:]
    return gallery, queries
