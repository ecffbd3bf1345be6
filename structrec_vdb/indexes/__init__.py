"""The indexes, all derived from the records and features. A further one needs a line here and a migration."""

from .parts.index import PartsIndex
from .protocol import Index
from .things.index import ThingsIndex
from .words.index import WordsIndex

INDEXES: list[Index] = [WordsIndex(), PartsIndex(), ThingsIndex()]
"""Cheapest to search first."""
