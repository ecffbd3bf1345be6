"""Long jobs on a shard that nobody else has open. They run in a worker process, since Edge holds the GIL."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import qdrant_edge

from ...errors import DamageError
from .. import protocol
from ..protocol import Point, Schema
from . import edge, integrity
from .files import copy_file, copy_folder, files_in, need_room, used_bytes, write_file
from .tiers import merged_bytes, segments_wanted


def optimize(folder: Path, draft: Path) -> None:
    """Index a draft, merge the segments that are due, and reclaim the room of deleted points."""
    with edge.explained(folder):
        sizes = [used_bytes(segment) for segment in integrity.segments(draft)]
        # New segments are built beside those that they replace.
        need_room(folder, 2 * min(sum(sizes), merged_bytes(sizes) + 2 * max(sizes)))
        if config := edge.optimizer_config(draft, segments_wanted(sizes), vacuum=True):
            write_file(draft / edge.CONFIG, config)
        with closing(edge.load(draft)) as shard:
            edge.optimize(shard, draft)


def salvage(segment: Path, draft: Path) -> None:
    """Add to a draft the payloads that can still be read from a segment of a damaged shard, which stays as it is.

    A copy of the segment is loaded, with those of an empty one in place of its damaged files.
    """
    shard, folder, trial = segment.parents[1], segment.parents[2], draft.with_name(f"{draft.name}-trial")
    need_room(folder, 2 * used_bytes(segment))
    shutil.rmtree(trial, ignore_errors=True)
    edge.create(trial, Schema(bulky=True))
    (patched,) = integrity.segments(trial)
    empty, faults = patched.rename(trial / "empty"), integrity.find_faults(shard, thorough=True)
    copy_folder(segment, patched)
    shutil.rmtree(patched / "payload_index", ignore_errors=True)
    (trial / edge.CONFIG).unlink()  # so that the segment's own applies
    if not integrity.is_indexed(patched):
        (patched / "segment.json").unlink(missing_ok=True)  # the empty one's has no vectors, which may be damaged
    for name in (file.relative_to(empty) for file in files_in(empty)):
        in_part = name.name.startswith(("page_", "tracker")) and name.parts[0] == "payload_storage"
        if not (patched / name).exists() or (segment / name in faults and not in_part):
            (patched / name).parent.mkdir(parents=True, exist_ok=True)
            copy_file(empty / name, patched / name)
    for mappings in patched.glob("mutable_id_tracker.mappings"):
        if segment / (versions := mappings.with_suffix(".versions")).name in faults:
            # Edge drops a point that has no version. A mapping takes 13 bytes, and a version 8.
            versions.write_bytes((1).to_bytes(8, "little") * (mappings.stat().st_size // 13))
    with (
        _quiet(),
        suppress(DamageError),
        edge.explained(folder, shard.name),
        closing(edge.load(trial)) as source,
        closing(edge.load(draft)) as target,
    ):
        for batch, _ in protocol.weighed_batches(_readable(source), edge.BATCH_BYTES):
            edge.upsert(target, batch)
        target.flush()


def _readable(shard: qdrant_edge.EdgeShard) -> Iterator[Point]:
    offset = None
    while True:
        records, offset = shard.scroll(qdrant_edge.ScrollRequest(offset, 1000, None, False, False))
        for record in records:
            with suppress(DamageError), edge.explained(Path(), "a point"):
                found = shard.retrieve([record.id], True, False)
                yield from (protocol.stored_point(each) for each in found if each.payload)
        if offset is None:
            return


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep Edge's panics off the terminal."""
    terminal = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)
