"""Self-contained HTML pages. Each section is written as it comes, so that a long report needs no memory."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path

from PIL import Image

from ..results import Answer, Duplicates
from ..standalone import Source
from ..text import counted, readable, summary
from .drawing import draw_answer, jpeg, shown_matches
from .pen import Lookup, enrolled_preview

HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 16px/1.45 system-ui, sans-serif }
body { max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
section { border-top: 1px solid #8885; padding: 1rem 0 1.5rem }
h2 { font-size: 1.1rem; margin: 0 } p { margin: .2rem 0 .8rem; opacity: .75 }
th, td { text-align: left; padding-right: 1.5rem }
img { max-width: 100%; max-height: 40rem; border-radius: 6px }
div { display: flex; flex-wrap: wrap; gap: 1rem; margin-top: .8rem }
figure { margin: 0; width: 11rem; font-size: .85rem } figure img { display: block; max-height: 11rem }
</style>
"""


@contextmanager
def page(path: Path, title: str) -> Iterator[Callable[[str], object]]:
    """Open a page, and give the function that adds a section."""
    with path.open("w", encoding="utf-8") as file:
        file.write(f"{HEAD}<title>{_text(title)}</title><h1>{_text(title)}</h1>\n")
        yield file.write


def answer_section(source: Source, answer: Answer, lookup: Lookup) -> str:
    """A query, its match and the runners-up."""
    if answer.error:
        return f"<section><h2>error</h2><p>{_text(f'{answer.query}: {answer.error}')}</p></section>\n"
    shown = shown_matches(answer)
    title = ", ".join(match.label for match in shown) if answer.label else "unknown"
    title = summary(answer.counts) if answer.counts else title
    facts = [answer.query, answer.status, f"confidence {answer.confidence:.2f}", answer.reason]
    figures = [
        _figure(lookup, match.id, [match.label, f"confidence {match.confidence:.2f}"])
        for match in answer.matches[:5]
        if match.id not in (other.id for other in shown)
    ]
    return (
        f"<section><h2>{_text(title)}</h2>"
        f"<p>{_text(' · '.join(filter(None, facts)))}</p>"
        f"{_image(draw_answer(source, answer, lookup), title)}"
        f"{_counts(answer.counts) if answer.counts else ''}"
        f"<details><summary>Other candidates</summary><div>{''.join(figures)}</div></details></section>\n"
    )


def duplicates_section(number: int, group: Duplicates, lookup: Lookup) -> str:
    """One group of copies."""
    figures = (_figure(lookup, p.id, [p.label, f"{p.width}×{p.height}", *p.paths]) for p in group.pictures)
    files = sum(max(1, len(picture.paths)) for picture in group.pictures)
    return f"<section><h2>Group {number}: {counted(files, 'picture')}</h2><div>{''.join(figures)}</div></section>\n"


def _counts(counts: dict[str, int]) -> str:
    rows = (f"<tr><td>{n}<td>{_text(label)}<td>{count}" for n, (label, count) in enumerate(counts.items(), 1))
    return f"<table><tr><th>Number<th>Label<th>Count{''.join(rows)}</table>"


def _figure(lookup: Lookup, picture_id: str, lines: list[str]) -> str:
    image = _image(enrolled_preview(*lookup(picture_id), (240, 240)), lines[0])
    return f"<figure>{image}<figcaption>{'<br>'.join(map(_text, lines))}</figcaption></figure>"


def _image(image: Image.Image, description: str) -> str:
    return f'<img alt="{_text(description)}" src="data:image/jpeg;base64,{b64encode(jpeg(image)).decode()}">'


def _text(text: str) -> str:
    return escape(readable(text))
