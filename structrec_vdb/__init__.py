"""Which of my things is in this photo, and where?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .database import Database, migrate
    from .errors import (
        BusyError,
        DamageError,
        FormatError,
        InputError,
        NotFoundError,
        StoreError,
        StructrecError,
        UsageError,
    )
    from .pictures.entry import Item
    from .results import Answer, Duplicates, Match, Outcome, Picture, Related
    from .search.compare import compare
    from .settings import Cluster, Search, Settings, Training

__all__ = [
    "Answer",
    "BusyError",
    "Cluster",
    "DamageError",
    "Database",
    "Duplicates",
    "FormatError",
    "InputError",
    "Item",
    "Match",
    "NotFoundError",
    "Outcome",
    "Picture",
    "Related",
    "Search",
    "Settings",
    "StoreError",
    "StructrecError",
    "Training",
    "UsageError",
    "compare",
    "migrate",
]

_HOMES = ("errors", "settings", "results", "pictures.entry", "database", "search.compare")


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command can prepare the interpreter for a quick start."""
    if name in __all__:
        for home in _HOMES:
            if hasattr(module := import_module(f".{home}", __name__), name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
