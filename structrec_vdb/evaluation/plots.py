"""Plot the trials of a sweep."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from .sweep import Trial

PANELS = {"top1": "top-1", "f_score": "macro F-score", "parts": "parts stored", "query_ms": "ms a query"}


def plot(trials: Sequence[Trial], swept: Sequence[str], path: Path) -> None:
    """The option with the most values runs across, and each combination of the others is a line."""
    rows = [trial.row() for trial in trials]
    across = max(swept, key=lambda name: len({row[name] for row in rows}), default=None)
    lines = defaultdict(list)
    for row in rows:
        lines[", ".join(f"{name} {row[name]}" for name in swept if name != across)].append(row)
    figure = Figure(figsize=(15, 7), layout="constrained")
    for number, (column, title) in enumerate(PANELS.items(), 1):
        axes = figure.add_subplot(2, 3, number + (number > 2), title=title, xlabel=across or "")
        axes.grid(alpha=0.3)
        for name, own in lines.items():
            positions = [str(row[across]) if across else "" for row in own]
            axes.plot(positions, [row[column] for row in own], "o-", label=name if number == 1 else None)
    axes = figure.add_subplot(1, 3, 3, title="by min-confidence", xlabel="false accepts", ylabel="accepted rightly")
    axes.grid(alpha=0.3)
    for trial in trials:
        axes.plot([each.false_accepts for each in trial.curve], [each.accepted_right for each in trial.curve], ".-")
    for each in max(trials, key=lambda trial: trial.scores.top1).curve[3::4]:
        axes.annotate(f" {each.min_confidence:g}", (each.false_accepts, each.accepted_right), fontsize="small")
    if len(lines) > 1:
        figure.legend(loc="outside lower center", ncols=3, fontsize="small")
    figure.savefig(path, dpi=110)
