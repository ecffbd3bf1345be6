"""`query`."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from ..database import WAIT, Database
from ..errors import InputError, NotFoundError
from ..results import Answer, Match
from ..settings import PLAIN, Method, Search, Weighting, parse_region, parse_where
from ..standalone import Finder
from ..text import FEW_NAMES, summary
from . import options as o
from .output import Cell, csv_writer, progress_bar, say, show, show_json, show_table

COLUMNS = ("query", "status", "label", "confidence", "id", "image", "score", "inliers", "outline", "metadata", "error")

MAX_STEM = 230  # bytes; with a number and the suffix, a drawing's name fits the usual limit of 255

Sink = Callable[[Answer], object]


def query(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Files, folders or CSV manifests.", readable=False)
    ],
    db: o.Db = o.DEFAULT_DB,
    method: Annotated[Method | None, typer.Option(help="How to search.  [default: auto]")] = None,
    top: Annotated[int | None, typer.Option(metavar="K", help="The length of the ranking.  [default: 5]")] = None,
    where: o.Filters = None,
    everything: Annotated[bool, typer.Option("--all", help="Find every enrolled thing in the picture.")] = False,
    region: Annotated[str | None, typer.Option(metavar="X,Y,W,H", help="Search with this part, in pixels.")] = None,
    mirror: o.Mirror = False,
    min_confidence: o.MinConfidence = 0.5,
    per_picture: Annotated[bool, typer.Option("--per-picture", help="Rank pictures, not labels.")] = False,
    verify: Annotated[bool | None, typer.Option("--verify/--no-verify", help="Check the geometry.")] = None,
    neighbours: Annotated[int | None, typer.Option(metavar="K", help="Parts found for each descriptor.")] = None,
    weighting: Annotated[Weighting | None, typer.Option(help="How strength weighs a vote.")] = None,
    plain: Annotated[bool, typer.Option("--plain", help="The consolidation paper's own rule.")] = False,
    draw: Annotated[Path | None, typer.Option(metavar="DIR", help="Draw each match into this folder.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one HTML page of the matches.")] = None,
    exclude: o.Exclude = None,
    wait: o.Wait = WAIT,
    as_json: o.Json = False,
    as_csv: o.Csv = False,
) -> None:
    """Say what each picture shows, and where.

    Example: structrec query shelf.jpg --all --draw matches/
    """
    o.one_format(as_json, as_csv)
    chosen = o.given(
        method=method, top=top, region=parse_region(region), verify=verify, neighbours=neighbours, weighting=weighting
    )
    flags: dict[str, Any] = {
        "where": parse_where(where),
        "all": everything,
        "mirror": mirror,
        "min_confidence": min_confidence,
        "per_picture": per_picture,
    }
    search = Search(**(PLAIN if plain else {}) | chosen | flags)
    finder = Finder(exclude or ())
    total = sum(1 for _ in finder.entries(sources))
    if not total:
        raise InputError(f"there are no pictures in {', '.join(map(str, sources))}")
    failed = False
    with ExitStack() as stack:
        database = stack.enter_context(o.opened(db, wait, bar=False))
        sinks = _drawing_sinks(database, draw, report, stack) if draw or report else []
        sinks.append(
            show_json
            if as_json
            else _csv_sink(top is not None)
            if as_csv
            else _text_sink(total == 1 or top is not None)
        )
        progress = stack.enter_context(progress_bar(total > 1 and not sys.stdout.isatty()))
        for done, answer in enumerate(database.query_many(finder.entries(sources), **search.given()), 1):
            progress("Answering", done, total)
            for sink in sinks:
                sink(answer)
            if answer.error:
                failed = True
                say(f"failed: {answer.query}: {answer.error}")
    if failed:
        raise typer.Exit(1)


def verdict(answer: Answer) -> str:
    """An answer in a few words."""
    if answer.counts:
        return summary(answer.counts)
    if answer.status == "ambiguous":
        return f"ambiguous: {' or '.join(answer.tied)} ({answer.confidence:.2f})"
    if answer.status == "unknown":
        return f"unknown ({answer.reason})"
    return f"{answer.label} ({answer.confidence:.2f})" if answer.label else answer.status


def _text_sink(with_ranking: bool) -> Sink:
    def row(match: Match) -> list[Cell]:
        outline = " ".join(f"{x:.0f},{y:.0f}" for x, y in match.outline or ())
        return [
            match.label,
            f"{match.confidence:.2f}",
            f"{match.score:.1f}",
            match.inliers,
            outline,
            match.image or match.id,
        ]

    def sink(answer: Answer) -> None:
        show(f"{answer.query}: {verdict(answer)}")
        if answer.counts and (with_ranking or len(answer.counts) > FEW_NAMES):
            show_table(("count", "label"), [[count, label] for label, count in answer.counts.items()])
        if with_ranking and answer.matches:
            rows = [row(match) for match in answer.objects or answer.matches]
            show_table(("label", "confidence", "score", "inliers", "outline", "picture"), rows)

    return sink


def _csv_sink(with_ranking: bool) -> Sink:
    write = csv_writer([*COLUMNS, "rank", "reason"])

    def sink(answer: Answer) -> None:
        asserted = answer.objects or answer.matches[: bool(answer.label)]
        rows = answer.matches if with_ranking and answer.objects is None else asserted
        for rank, match in enumerate(rows, 1):
            outline, metadata = (
                json.dumps(v, ensure_ascii=False) if v else None for v in (match.outline, match.metadata)
            )
            details = (match.id, match.image, match.score, match.inliers, outline, metadata)
            write([answer.query, answer.status, match.label, match.confidence, *details, None, rank, answer.reason])
        if not rows:
            write(
                [answer.query, answer.status, None, answer.confidence, *[None] * 6, answer.error, None, answer.reason]
            )

    return sink


def _drawing_sinks(database: Database, folder: Path | None, report: Path | None, stack: ExitStack) -> list[Sink]:
    from ..render.drawing import draw_answer
    from ..render.report import answer_section, page

    sinks: list[Sink] = []
    if report:
        add = stack.enter_context(page(o.new_page(report), "Matches"))
        sinks.append(lambda answer: add(answer_section(str(answer.query), answer, database.lookup)))
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        used: set[str] = set()

        def draw(answer: Answer) -> None:
            if answer.query and not answer.error:
                name = next(name for name in _names(Path(answer.query).stem) if name.lower() not in used)
                used.add(name.lower())
                try:
                    draw_answer(answer.query, answer, database.lookup).save(folder / name, quality=90)
                except (OSError, InputError, NotFoundError) as error:  # the other photos are still answered
                    answer.error = f"it could not be drawn: {getattr(error, 'strerror', None) or error}"

        sinks.append(draw)
    return sinks


def _names(stem: str) -> Iterator[str]:
    """Names for a drawing, none of which is the photo's own."""
    stem = os.fsencode(stem)[:MAX_STEM].decode(errors="ignore") if len(os.fsencode(stem)) > MAX_STEM else stem
    yield f"{stem}.match.jpg"
    yield from (f"{stem}-{number}.match.jpg" for number in range(2, sys.maxsize))
