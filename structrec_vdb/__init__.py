"""Which of my things is in this photo, and where?"""

from .database import Database, migrate
from .errors import BusyError, FormatError, InputError, NotFoundError, StoreError, StructrecError, UsageError
from .pictures.entry import Item
from .results import Answer, Match, Outcome, Picture
from .search.compare import compare
from .settings import Cluster, Search, Settings, Training

__all__ = [
    "Answer",
    "BusyError",
    "Cluster",
    "Database",
    "FormatError",
    "InputError",
    "Item",
    "Match",
    "NotFoundError",
    "Outcome",
    "Picture",
    "Search",
    "Settings",
    "StoreError",
    "StructrecError",
    "Training",
    "UsageError",
    "compare",
    "migrate",
]
