"""Self-contained HTML pages. Each section is written as it comes, so that a long report needs no memory."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..results import Answer, Duplicates, Related
from ..standalone import Source, corners
from ..text import counted, readable, size_of, summary
from .drawing import draw_answer, jpeg, shown_matches
from .pen import COLOURS, DIFFERS, Lookup, draw_outline, enrolled_preview

PAIRED = 480  # pixels
MAX_PAIRS = 20  # a group's further pictures are only named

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
.wide { width: min(30rem, 47%) } .wide img { max-height: 22rem }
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
    """One group, with each picture beside the one to keep. A crop's place and an edit's changes are marked."""
    first, *others = group.pictures
    kept = _whole(first, lookup)
    pairs = [_beside(kept, first, each, _whole(each, lookup)) for each in others[:MAX_PAIRS]]
    rest = [f"<p>{_facts(each)}</p>" for each in others[MAX_PAIRS:]]
    alone = "" if others else f"<div>{_related(kept, first)}</div>"
    files = counted(sum(max(1, len(picture.files)) for picture in group.pictures), "picture")
    return f"<section><h2>Group {number}: {files}</h2>{alone}{''.join(pairs + rest)}</section>\n"


def _whole(picture: Related, lookup: Lookup) -> Image.Image:
    return enrolled_preview(picture.model_copy(update={"region": None}), lookup(picture.id)[1], (PAIRED, PAIRED))


def _beside(kept: Image.Image, first: Related, other: Related, image: Image.Image) -> str:
    kept = kept.copy()
    if other.outline:
        outline = np.array(other.outline, np.float32) * kept.width / first.width
        if other.relation == "crop":
            draw_outline(kept, outline, COLOURS[0])
        frame = corners((other.width, other.height)).view(np.float32).reshape(4, 2)
        for shape in other.differences:
            there = cv2.perspectiveTransform(np.array([shape]), cv2.getPerspectiveTransform(frame, outline))[0]
            draw_outline(kept, there, DIFFERS, filled=True)
            draw_outline(image, np.array(shape) * image.width / other.width, DIFFERS, filled=True)
    return f"<div>{_related(kept, first)}{_related(image, other)}</div>"


def _related(image: Image.Image, picture: Related) -> str:
    return f'<figure class="wide">{_image(image, picture.label)}<figcaption>{_facts(picture)}</figcaption></figure>'


def _facts(picture: Related) -> str:
    heading = f"{picture.relation}, similarity {picture.similarity:.2f}" if picture.relation else "keep"
    lines = [f"{picture.label} · {picture.width}×{picture.height}"]
    for file in picture.files:
        facts = [size_of(file.bytes), str(file.modified)[:10]] if file.bytes else ["missing"]
        lines.append(" · ".join([file.path, *facts, *["identical"] * (file.relation != picture.relation)]))
    return f"<b>{heading}</b><br>{'<br>'.join(map(_text, lines))}"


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
