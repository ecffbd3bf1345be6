"""`evaluate`."""

import importlib.util
import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import UsageError
from ..text import size_of
from . import options as o
from .output import Cell, csv_writer, progress_bar, show, show_json, show_table


def _swept(text: str, *names: str) -> Any:
    return typer.Option(*names, metavar="A,B…", help=text)


Values = str | None


def evaluate(
    source: Annotated[Path, typer.Argument(help="A labelled folder or manifest.")],
    queries: Annotated[Path | None, typer.Option(metavar="SOURCE", help="Ask these, and enrol all of SOURCE.")] = None,
    label_pattern: Annotated[str | None, typer.Option(metavar="REGEX", help="Labels are this in file names.")] = None,
    holdout: Annotated[Values, _swept("The share of each label's pictures that is asked; 0.25.")] = None,
    unknown: Annotated[Values, _swept("The share of the labels that is not enrolled.")] = None,
    labels: Annotated[Values, _swept("Use only this many labels.")] = None,
    seed: Annotated[Values, _swept("For the split, the words and the damage; 0.")] = None,
    detector: Annotated[Values, _swept("rosette, sift, orb, akaze, kaze or surf.")] = None,
    size: Annotated[Values, _swept("The width of analysis.")] = None,
    features: Annotated[Values, _swept("Features a picture.")] = None,
    selection: Annotated[Values, _swept("significance or random.")] = None,
    consolidation: Annotated[Values, _swept("off, paper or default.")] = None,
    prune: Annotated[Values, _swept("on or off.")] = None,
    merge: Annotated[Values, _swept("views, all or off.")] = None,
    threshold: Annotated[Values, _swept("One distance for both pruning and merging.")] = None,
    prune_distance: Annotated[Values, _swept("The pruning threshold.")] = None,
    merge_distance: Annotated[Values, _swept("The merging threshold.")] = None,
    algorithm: Annotated[Values, _swept("kmeans, kmedian, fuzzy or kohonen.")] = None,
    words: Annotated[Values, _swept("Sizes of vocabulary, or labels.")] = None,
    filtered: Annotated[Values, _swept("The share of features filtered as noise.", "--filter")] = None,
    method: Annotated[Values, _swept("Methods of `query`, or plain.")] = None,
    verify: Annotated[Values, _swept("on or off.")] = None,
    neighbours: Annotated[Values, _swept("Parts found for each descriptor.")] = None,
    weighting: Annotated[Values, _swept("damped, raw or none.")] = None,
    min_confidence: Annotated[Values, _swept("The confidence from which a match is accepted; 0.5.")] = None,
    noise: Annotated[Values, _swept("Gaussian noise on the queries, in grey levels.")] = None,
    occlusion: Annotated[Values, _swept("The share of each query that is covered.")] = None,
    corrupt: Annotated[Values, _swept("The share of each query's descriptors that is scrambled.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Write results.json, and results, queries and curve.csv."),
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Plot the results; needs the extra plots.")] = None,
    as_json: o.Json = False,
    as_csv: o.Csv = False,
) -> None:
    """Measure accuracy and cost on labelled pictures, in a scratch database.

    Options that take A,B… are swept: every combination is tried.

    Example: structrec evaluate photos/ --holdout 0.5 --method parts,histogram --features 100,400
    """
    arguments: dict[str, Any] = locals() | {"filter": filtered}
    from ..evaluation import sweep

    o.one_format(as_json, as_csv)
    if plot and o.new_image(plot) and not importlib.util.find_spec("matplotlib"):
        raise UsageError("plots need matplotlib; install structrec with its extra: pip install '.[plots]'")
    names = [name for stage in sweep.STAGES for name in stage if arguments.get(name) is not None]
    values: dict[str, Any] = {name: [_value(text.strip()) for text in arguments[name].split(",")] for name in names}
    trials = []
    with progress_bar() as progress:
        running = sweep.evaluate(source, queries, label_pattern=label_pattern, progress=progress, **values)
        if output:
            output.mkdir(parents=True, exist_ok=True)
        for trial in running:
            trials.append(trial)
            if as_json:
                show_json(trial.row() | {"confusions": trial.scores.confusions})
    rows, swept = [trial.row() for trial in trials], [name for name in names if len(values[name]) > 1]
    if as_csv:
        _write_csv(rows, None)
    elif not as_json:
        _show(rows, swept)
        best = max(trials, key=lambda trial: trial.scores.top1)
        for truth, first, count in best.scores.confusions:
            show(f"{'In the best trial, ' if swept else ''}{truth} was taken for {first or 'nothing'} {count}×")
    if output:
        listed = [trial.row() | {"confusions": trial.scores.confusions} for trial in trials]
        (output / "results.json").write_text(json.dumps(listed, indent=1))
        tables = {
            "results": rows,
            "queries": [trial.options | each.model_dump() for trial in trials for each in trial.queries],
            "curve": [trial.options | each.model_dump() for trial in trials for each in trial.curve],
        }
        for name, table in tables.items():
            with (output / f"{name}.csv").open("w", encoding="utf-8") as file:
                _write_csv(table, file.write)
    if plot:
        from ..evaluation import plots

        plots.plot(trials, swept, plot)


def _value(text: str) -> int | float | str:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text


def _write_csv(rows: list[dict[str, Any]], write: Any) -> None:
    line = csv_writer(list(rows[0]), write)
    for row in rows:
        line(row.values())


def _show(rows: list[dict[str, Any]], swept: list[str]) -> None:
    shares = {"top-1": "top1", "F-score": "f_score", "mAP": "map", "accepted": "accepted_right"}
    times = {"ingest ms": "ingest_ms", "query ms": "query_ms", "search ms": "search_ms"}
    lines: list[list[Cell]] = [
        [
            *(str(row[name]) for name in swept),
            *(f"{row[name]:.3f}" for name in shares.values()),
            f"{row['false_accepts']} of {row['unknown_queries']}",
            row["parts"],
            size_of(row["disk_bytes"]),
            *(f"{row[name]:.1f}" for name in times.values()),
        ]
        for row in rows
    ]
    show_table([*swept, *shares, "false accepts", "parts", "disk", *times], lines)
