"""The options for building a database, for its vocabulary, and for a query."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .errors import UsageError
from .text import Value

DetectorName = Literal["rosette", "sift", "orb", "akaze", "kaze", "surf"]
Selection = Literal["significance", "random"]
Merge = Literal["views", "all", "off"]
Algorithm = Literal["kmeans", "kmedian", "fuzzy", "kohonen"]
Weighting = Literal["damped", "raw", "none"]
LabelRule = Literal["folder", "name", "path", "parent"]
LabelMethod = Literal["centres", "subcentres", "clusters", "weights", "integral"]
Method = Literal["auto", "parts", "histogram", LabelMethod]
RelationName = Literal["identical", "copy", "crop", "edit", "view"]
Where = Mapping[str, Value | list[Value]]

RELATIONS: tuple[RelationName, ...] = get_args(RelationName)
"""The closest first."""
LOSSLESS = RELATIONS[:3]
"""Those in which deleting a picture loses nothing."""

MAX_FEATURES = 8192  # a part's id has 13 bits for the number of its feature
MIN_REGION = 16  # pixels; a smaller region has no room for a feature


class Model(BaseModel):
    """The base of all models. Validators are built on first use, which keeps a command's start short."""

    model_config = ConfigDict(defer_build=True)


class Options(Model):
    """Immutable options whose mistakes are `UsageError`s."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            raise UsageError(f"{first['loc'][0]}: {first['msg'].lower()}, not {first['input']!r}") from None

    def given(self) -> dict[str, Any]:
        """The options that the caller set, as opposed to defaults."""
        return self.model_dump(exclude_unset=True)

    def but(self, **changes: Any) -> Self:
        """A copy with some options changed."""
        return type(self)(**self.given() | changes)


class Settings(Options):
    """How pictures are described and consolidated. A database records them; `rebuild` changes them."""

    detector: DetectorName = "rosette"
    size: int = Field(default=320, ge=64, le=2048)
    """Pictures are scaled to the area of a 4:3 picture this wide. 640 finds smaller crops, at four times the cost."""
    features: int | None = Field(default=None, ge=1, le=MAX_FEATURES)
    """The most features a picture, all of which become parts. By default it follows the picture's area."""
    selection: Selection = "significance"
    """Which features a picture keeps when it has too many."""
    parts: bool = True
    """Without parts only histograms are searched, which costs much less to build and to hold."""
    prune: bool = True
    prune_distance: float | None = Field(default=None, gt=0, le=1)
    """Parts of two labels that are closer are pruned. Descriptors have length 1; the default is the detector's."""
    merge: Merge = "views"
    """`views` merges features that are one point of the thing in several pictures; `all` merges any that match."""
    merge_distance: float | None = Field(default=None, gt=0, le=1)


EXTRACTION_SETTINGS = ("detector", "size", "features", "selection")


class Cluster(Options):
    """How a server lays out a new database."""

    shards: int | None = Field(default=None, ge=1)
    replicas: int | None = Field(default=None, ge=1)
    """None leaves either to the cluster's own default."""
    on_disk: bool = False
    """Keep vectors and their indexes on disk, and only cache them in memory."""


class Training(Options):
    """How a vocabulary is learnt."""

    algorithm: Algorithm = "kmeans"
    words: int | Literal["labels"] | None = None
    """By default two large product tables. `labels` is the paper's case k = J."""
    noise: float = Field(default=0, ge=0, lt=1)
    """The share of features, those farthest from every centre, that is left out as noise."""
    resume: bool = False
    """Start from the current words."""
    seed: int = Field(default=0, ge=0, lt=1 << 32)


class Search(Options):
    """How a query is answered."""

    method: str = "auto"
    """A `Method`."""
    top: int = Field(default=5, ge=1, le=1000)
    where: Where = Field(default_factory=dict)
    """Metadata, `label` or `id` that a picture must have. A list allows any of its values."""
    all: bool = False
    """Find every enrolled thing in the picture."""
    region: tuple[float, float, float, float] | None = None
    """Search with the part x, y, width, height of the upright picture, in its full-size pixels."""
    mirror: bool = False
    per_picture: bool = False
    """Rank pictures, not each label's best picture."""
    verify: bool = True
    differences: bool = False
    """Say where an accepted match differs, too."""
    min_confidence: float = Field(default=0.5, gt=0, lt=1)
    """A match is accepted from this confidence on."""
    neighbours: int = Field(default=10, ge=1, le=100)
    """Parts found for each descriptor. With 1 the votes are summed by label, which is the paper's rule."""
    weighting: Weighting = "damped"
    """How a part's strength weighs its vote."""


PLAIN: dict[str, Any] = {"method": "parts", "neighbours": 1, "weighting": "raw", "verify": False}
"""The consolidation paper's rule, as options of a query."""


def parse_pairs(texts: list[str] | None) -> list[tuple[str, str]]:
    """`KEY=VALUE` options of a command or a request."""
    for text in texts or []:
        if "=" not in text[1:]:
            raise UsageError(f"expected KEY=VALUE, not {text!r}")
    return [(key, value) for key, _, value in (text.partition("=") for text in texts or [])]


def parse_where(texts: list[str] | None) -> Where:
    """A filter from `KEY=VALUE` options. A repeated key allows any of its values."""
    where: dict[str, list[Value]] = {}
    for key, value in parse_pairs(texts):
        where.setdefault(key, []).append(value)
    return where


def parse_relations(texts: Sequence[str] | None) -> list[RelationName]:
    """The `LOSSLESS` relations and those that are named, each alone or with commas between."""
    names = {name.strip() for text in ([texts] if isinstance(texts, str) else texts or ()) for name in text.split(",")}
    for name in names - set(RELATIONS):
        raise UsageError(f"include: it should be edit, view or both, not {name!r}")
    return [name for name in RELATIONS if name in names or name in LOSSLESS]


def checked_region(region: Sequence[float] | None) -> list[int] | None:
    """A region to enrol, in whole pixels. An empty one means the whole picture."""
    if region is None or not len(region):
        return None if region is None else []
    box = Search().but(region=tuple(region)).region
    if not box or min(box[2:]) < MIN_REGION or max(map(abs, box)) > 1e9:
        raise UsageError(f"a region to enrol is at least {MIN_REGION} pixels wide and high, and within the picture")
    return [round(value) for value in box]


def parse_region(text: str | None) -> tuple[float, float, float, float] | None:
    """A region from `X,Y,W,H`."""
    if text is None:
        return None
    try:
        x, y, width, height = map(float, text.split(","))
    except ValueError:
        raise UsageError(f"a region is four numbers X,Y,W,H, not {text!r}") from None
    if not (width >= 1 and height >= 1):
        raise UsageError("a region is at least one pixel wide and high")
    return x, y, width, height
