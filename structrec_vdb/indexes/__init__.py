"""The indexes, all derived from the records and features. A further one needs a line here and a migration."""

from .labels.index import LabelsIndex
from .parts.index import PartsIndex
from .protocol import Index
from .signatures.index import SignaturesIndex
from .things.index import ThingsIndex
from .words.index import WordsIndex

INDEXES: list[Index] = [WordsIndex(), PartsIndex(), ThingsIndex(), SignaturesIndex(), LabelsIndex()]
"""Cheapest to search first."""
