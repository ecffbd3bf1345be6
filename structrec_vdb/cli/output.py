"""Results go to standard output, and progress and messages to standard error. Users' text stays text in both."""

import csv
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel

from ..errors import UsageError
from ..results import Picture, Progress, silent
from ..text import counted, printable, readable, to_cell

Cell = str | int | float | None


def say(message: str) -> None:
    """A line on standard error."""
    print(printable(message), file=sys.stderr, flush=True)


def show(line: str) -> None:
    """A line of the result."""
    print(printable(line), flush=True)


def show_json(result: BaseModel | dict[str, Any]) -> None:
    """A line of JSON. It is ASCII, so that even a file name that is not UTF-8 survives."""
    print(json.dumps(result.model_dump() if isinstance(result, BaseModel) else result), flush=True)


def csv_writer(header: Sequence[str], write: Callable[[str], object] | None = None) -> Callable[[Iterable[Cell]], None]:
    """Write the header, and return the function that writes a row. No cell can be taken for a formula."""

    class Sink:
        def write(self, text: str) -> None:
            (write or sys.stdout.write)(text.removesuffix("\r\n") + "\n")

    writer = csv.writer(Sink())

    def inert(cell: Cell) -> Cell:
        if not isinstance(cell, str):
            return cell
        text = printable(cell) if not write and sys.stdout.isatty() else readable(cell)
        return to_cell(text)

    def row(cells: Iterable[Cell]) -> None:
        writer.writerow(map(inert, cells))

    row(header)
    return row


def show_table(header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
    """Aligned columns, with numbers to the right. Nothing is cut short, so that paths can be copied."""
    from rich.cells import cell_len

    def text(cell: Cell) -> str:
        return "" if cell is None else f"{cell:,}" if isinstance(cell, int) else printable(str(cell))

    def is_number(cell: Cell) -> bool:
        return not isinstance(cell, str) or cell.replace(".", "", 1).isdecimal()

    lines = [[text(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    right = [all(map(is_number, column)) for column in zip(*rows, strict=True)] or [False] * len(header)
    for number, line in enumerate(lines):
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = (gap + cell if flush else cell + gap for cell, gap, flush in zip(line, gaps, right, strict=True))
        joined = "  ".join(cells).rstrip()
        print(f"\x1b[1m{joined}\x1b[0m" if number == 0 and sys.stdout.isatty() else joined)


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator[Progress]:
    """A bar on a terminal, and nothing elsewhere."""
    if not wanted or not sys.stderr.isatty():
        yield silent
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (*bars.Progress.get_default_columns()[:2], bars.MofNCompleteColumn(), bars.TimeRemainingColumn())
    bar = bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)

    def report(step: str, done: int, total: int | None) -> None:
        if not bar.tasks or bar.tasks[0].description != step:
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task(step, total=total)
            bar.start()
        bar.update(bar.task_ids[0], completed=done)

    _bars.append(bar)
    try:
        yield report
    finally:
        _bars.pop().stop()


_bars: list[Any] = []


def describe_loss(pictures: Sequence[Picture]) -> None:
    """Say which pictures are about to go."""
    labels = len({picture.label for picture in pictures})
    say(f"This removes {counted(len(pictures), 'picture')} of {counted(labels, 'label')} from the database:")
    for picture in pictures[:10]:
        say(f"  {picture.label}  {picture.image or picture.id}")
    if len(pictures) > 10:
        say(f"  and {len(pictures) - 10:,} more")


def ask(question: str) -> bool:
    """Ask for a yes. Without a terminal this fails at once."""
    if not sys.stdin.isatty():
        raise UsageError("there is no terminal to ask on; add --yes to go ahead")
    for bar in _bars:
        bar.stop()
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
