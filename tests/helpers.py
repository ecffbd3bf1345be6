"""Drawn pictures, and ways to run the command."""

import contextlib
import io
import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from PIL import Image

from structrec_vdb import Settings, store
from structrec_vdb.cli import main
from structrec_vdb.render import samples
from structrec_vdb.runtime.workers import WorkerPool

COVERS = 8
EXHAUSTIVE = bool(os.environ.get("STRUCTREC_EXHAUSTIVE"))
STRUCTREC = [sys.executable, "-m", "structrec_vdb"]
SMALL = Settings(size=128, features=48)
_POOL = WorkerPool()


@cache
def _cover(seed):
    return samples.cover(seed)


def cover(seed):
    return _cover(seed).copy()


@cache
def snap(seed, view=0):
    """A photo of a cover."""
    return samples.snapshot(cover(seed), 100 * view + seed)


def encoded(image, format="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def saved(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)
    return path


def covers_in(folder, seeds):
    for seed in seeds:
        saved(cover(seed), folder / f"c{seed}.jpg")
    return folder


def corner_error(outline, truth):
    return np.linalg.norm(np.array(outline) - truth, axis=1).max()


def open_store(location, create, wait):
    return store.open_store(location, create, wait, _POOL)


def copied(source, target):
    """A copy of a database's folder, with its holes and times."""
    subprocess.run(["cp", "-a", source, target], check=True)
    return target


@cache
def tiny(seed):
    """A small JPEG, for databases with the settings `SMALL`. All have one length."""
    return encoded(cover(seed).reduce(3)).ljust(20_000, b"\0")


def written(path, seed):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(tiny(seed))
    return path


def listing(database):
    """Each picture's label and file names, sorted."""
    return sorted((p.label, *(path.rpartition("/")[2] for path in p.paths)) for p in database.pictures())


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        (line,) = self.lines
        return line


def run(*arguments, typed=None):
    """The command, in this process. With `typed`, standard input is a terminal."""
    out, err, stdin = io.StringIO(), io.StringIO(), io.StringIO(typed or "")
    stdin.isatty = lambda: typed is not None
    with (
        mock.patch.multiple(sys, argv=["structrec", *map(str, arguments)], stdin=stdin),
        mock.patch.object(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            return Ran(stop.code or 0, out.getvalue(), err.getvalue())
