"""Plot the trials of a sweep."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

PANELS = {"top1": "top-1", "f_score": "macro F-score", "parts": "parts stored", "query_ms": "ms a query"}


def plot(rows: Sequence[dict[str, Any]], swept: Sequence[str], path: Path) -> None:
    """The option with the most values runs across, and each combination of the others is a line."""
    across = max(swept, key=lambda name: len({row[name] for row in rows}), default=None)
    lines = defaultdict(list)
    for row in rows:
        lines[", ".join(f"{name} {row[name]}" for name in swept if name != across)].append(row)
    figure = Figure(figsize=(11, 7), layout="constrained")
    for number, (column, title) in enumerate(PANELS.items(), 1):
        axes = figure.add_subplot(2, 2, number, title=title, xlabel=across or "")
        axes.grid(alpha=0.3)
        for name, own in lines.items():
            positions = [str(row[across]) if across else "" for row in own]
            axes.plot(positions, [row[column] for row in own], "o-", label=name if number == 1 else None)
    if len(lines) > 1:
        figure.legend(loc="outside lower center", ncols=3, fontsize="small")
    figure.savefig(path, dpi=110)
