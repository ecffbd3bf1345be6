"""What the library returns, and the CLI and the web service print."""

from collections.abc import Callable
from typing import Literal

from pydantic import Field

from .settings import Model, RelationName, Settings
from .text import Value

Outline = list[tuple[float, float]]
Progress = Callable[[str, int, int | None], None]
"""Told the name of a step, how much of it is done, and its total where that is known."""


def silent(step: str, done: int, total: int | None) -> None:
    """The `Progress` that shows nothing."""


class Match(Model):
    """An enrolled picture that a query resembles."""

    label: str
    id: str
    image: str | None
    score: float
    confidence: float = 0
    inliers: int = 0
    outline: Outline | None = None
    """The enrolled picture's corners in the upright query, clockwise from its top left."""
    thing: Outline | None = None
    """The outline of the thing itself, without the enrolled picture's margin or surroundings."""
    region: Outline | None = None
    """The query's corners in the enrolled picture."""
    place: Outline | None = None
    """For a picture that the query resembles but is not, where its corners would be."""
    differences: list[Outline] = Field(default_factory=list)
    """For such a picture, or for any with the option `differences`, the outlines of where it differs."""
    mirrored: bool = False
    page: int = 0
    """The page or frame of the enrolled file that matches, counted from 0."""
    tied: list[str] = Field(default_factory=list)
    """For one of an answer's `objects`, the labels that fit it equally, if there are several."""
    metadata: dict[str, Value] = Field(default_factory=dict)
    points: list[tuple[float, float, float, float]] = Field(default_factory=list, exclude=True, repr=False)
    """Matching points: x and y in the query, then in the enrolled picture."""
    homography: list[list[float]] | None = Field(default=None, exclude=True, repr=False)
    """From the enrolled picture's pixels to the query's."""


class Answer(Model):
    """What one picture shows."""

    query: str | None
    status: Literal["match", "ambiguous", "unknown", "error"]
    label: str | None = None
    confidence: float = 0
    reason: str | None = None
    """Why the status is not `match`."""
    method: str
    elapsed_ms: float = 0
    error: str | None = None
    size: tuple[int, int] | None = None
    """The upright query's width and height."""
    page: int = 0
    """The page or frame of the query's file that was searched with."""
    matches: list[Match] = Field(default_factory=list)
    tied: list[str] = Field(default_factory=list)
    """The labels that fit equally, when the status is `ambiguous`."""
    objects: list[Match] | None = None
    """With `all`, one accepted match for each thing, the surest first."""
    counts: dict[str, int] | None = None
    """With `all`, how many things have each label, the most first."""


class Comparison(Model):
    """Whether picture A appears in picture B."""

    match: bool
    confidence: float
    inliers: int
    outline: Outline | None = None
    """A's corners in B."""
    thing: Outline | None = None
    """The same without A's margin."""
    region: Outline | None = None
    """B's corners in A."""
    reason: str | None = None
    differences: list[Outline] = Field(default_factory=list)
    """Where B differs, if it only resembles A."""
    mirrored: bool = False
    points: list[tuple[float, float, float, float]] = Field(default_factory=list, exclude=True, repr=False)


class Picture(Model):
    """An enrolled picture."""

    id: str
    label: str
    image: str | None
    paths: list[str]
    width: int
    height: int
    metadata: dict[str, Value]
    region: list[int] | None = None
    """The x, y, width and height of the thing, if it was enrolled with a region."""


class Outcome(Model):
    """What became of one picture given to `ingest` or `add`."""

    source: str | None
    status: Literal["added", "replaced", "updated", "unchanged", "deferred", "failed"]
    id: str | None = None
    label: str | None = None
    note: str | None = None
    error: str | None = None
    known: bool = False
    """The same file failed in an earlier ingest too."""


class Relabelling(Model):
    """A picture's change of label."""

    id: str
    image: str | None
    old: str
    new: str


class Ingested(Model):
    """The summary of an ingest."""

    added: int = 0
    replaced: int = 0
    updated: int = 0
    unchanged: int = 0
    deferred: int = 0
    removed: int = 0
    failed: int = 0
    known_failures: int = 0
    unsupported: dict[str, int] = Field(default_factory=dict)
    """Pictures of types that cannot be decoded, by extension."""
    new_labels: int = 0
    examples: list[str] = Field(default_factory=list)
    problems: list[Outcome] = Field(default_factory=list)
    """The first thousand outcomes with an error or a note."""
    missing: list[Picture] = Field(default_factory=list)
    """Pictures whose files are gone, but that a sync kept because nobody confirmed their removal."""
    relabelled: list[Relabelling] = Field(default_factory=list)
    """The pictures whose labels changed, or in a dry run would."""
    not_joined: list[Relabelling] = Field(default_factory=list)
    """Pictures that keep their labels, because following their paths would join labels."""


class Info(Model):
    """The size and settings of a database."""

    location: str
    format: int
    images: int
    labels: int
    parts: int
    pruned: int
    words: int
    pending: int
    disk_bytes: int | None
    settings: Settings


class Checked(Model):
    """Whether the collections agree."""

    ok: bool
    pictures: int
    problems: list[str]
    repaired: list[str] = Field(default_factory=list)


class Trained(Model):
    """A new vocabulary."""

    algorithm: str
    words: int
    descriptors: int
    error: float
    """The quantization error of the training descriptors, equation (2)."""
    mean_error: float


class ClusterTable(Model):
    """Table I of the quantization paper: how many features of each label fall in each cluster."""

    labels: list[str]
    counts: list[list[int]]


class File(Model):
    """One file of a related picture. Its size and date are None if it cannot be read."""

    path: str
    relation: RelationName | None
    bytes: int | None = None
    modified: str | None = None
    """In ISO 8601."""


class Related(Picture):
    """A picture, and what it is to a group's first picture or to the one that was asked about."""

    relation: RelationName | None
    """None for a group's first picture."""
    similarity: float = 1
    """From 0 to 1, how well the pixels agree where both show."""
    bytes: int | None = None
    modified: str | None = None
    """The size and date of its first file."""
    files: list[File] = Field(default_factory=list)
    outline: Outline | None = None
    """Its corners in that other picture, unless it is a view."""
    differences: list[Outline] = Field(default_factory=list)
    """For an edit, where it differs, in its own pixels."""
    original: bool = False
    """For a similar picture, whether it is the better of the two, so that the other is its copy, crop or edit."""


class Duplicates(Model):
    """The picture to keep, and after it those that were verified against it."""

    pictures: list[Related]
