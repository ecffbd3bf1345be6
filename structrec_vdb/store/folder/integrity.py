"""Find damage in a shard's files before Edge loads them, since it deletes or misreads what it cannot make out.

A shard that was closed in order has a list of its files' checksums. The first write deletes that list, so a shard
that a kill interrupted has none, and only the faults that no kill can cause count as damage there.
"""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path

from .files import files_in, filled_blocks, sync_folder, used_bytes, write_file

CHECKSUMS = "checksums.json"
OPTIMIZING = "temp_segments"  # Edge's optimizer makes this folder, and we delete it once that is done
HEAD = 4096  # bytes of every file that each opening reads
# A shard's files are summed whole, smallest first, up to this many bytes. That bounds the time of closing.
# The rest are pages of payloads and vectors, whose faults show when they are read.
BUDGET = 32 << 20

Faults = dict[Path, str]
"""What is wrong with each damaged file."""


def has_checksums(shard: Path) -> bool:
    """Whether a shard is unchanged since it was last closed in order."""
    return _recorded(shard) is not None


def record_checksums(shard: Path) -> None:
    """Note the files of a closed shard."""
    entries, spent = {}, 0
    for size, file in sorted((used_bytes(file), file) for file in files_in(shard) if file.stem != "checksums"):
        status, spent = file.stat(), spent + size
        whole = _checksum(file) if spent <= BUDGET else None
        entries[file.relative_to(shard).as_posix()] = status.st_size, status.st_mtime_ns, zlib.crc32(_head(file)), whole
    write_file(shard / CHECKSUMS, json.dumps(entries))


def forget_checksums(shard: Path) -> None:
    """Call this before a shard changes."""
    if (shard / CHECKSUMS).exists():
        (shard / CHECKSUMS).unlink()
        sync_folder(shard)


def find_faults(shard: Path, thorough: bool = False) -> Faults:
    """The damaged files. Unless `thorough`, a file with its recorded time is judged by its size and its start."""
    entries = _recorded(shard)
    if entries is None:
        return dict(_impossible(shard))
    faults = {}
    for name, (size, time, head, whole) in entries.items():
        try:
            status = (file := shard / name).stat()
        except FileNotFoundError, NotADirectoryError:
            faults[file] = "is missing"
            continue
        in_doubt = whole is not None and size > HEAD and (thorough or status.st_mtime_ns != time)
        if status.st_size != size:
            faults[file] = f"has {status.st_size:,} bytes instead of {size:,}"
        elif zlib.crc32(_head(file)) != head or (in_doubt and _checksum(file) != whole):
            faults[file] = "is not as it was written"
    return faults


def segments(shard: Path) -> list[Path]:
    """The folders of a shard's segments."""
    return sorted(path for path in (shard / "segments").glob("*") if path.is_dir() and "." not in path.name)


def is_indexed(segment: Path) -> bool:
    """Whether a segment is finished. New points go only to the others."""
    return (segment / "id_tracker.mappings").exists()


def _impossible(shard: Path) -> Iterator[tuple[Path, str]]:
    """The faults that an interrupted write cannot leave."""
    wanted = [shard / "edge_config.json"]
    if not segments(shard):
        yield shard / "segments", "is missing or empty"
    for segment in segments(shard):
        # Edge writes `version.info` last. Only an optimizer fills a segment before that, and keeps its sources.
        finished = (segment / "version.info").exists()
        if not finished and (shard / OPTIMIZING).exists():
            continue
        used = any(_head(file).strip(b"\0") for file in segment.glob("*id_tracker.*"))
        if used or finished:
            wanted += [segment / name for name in _ALWAYS if used or name == "version.info"]
            wanted += segment.rglob("*config.json")
        if any(_head(file).strip(b"\0") for file in segment.glob("*id_tracker.versions")):
            wanted += [file.with_suffix(".mappings") for file in segment.glob("*id_tracker.versions")]
        if (versions := segment / "id_tracker.versions").exists() and not versions.stat().st_size:
            wanted.append(versions)  # an indexed segment is written whole
    for file in wanted:
        if not file.is_file():
            yield file, "is missing"
        elif not _head(file).strip(b"\0"):
            yield file, "is blank"


_ALWAYS = ("version.info", "segment.json", "payload_storage/config.json", "payload_index/config.json")


def _recorded(shard: Path) -> dict[str, list[int]] | None:
    try:
        return dict(json.loads((shard / CHECKSUMS).read_bytes()))
    except FileNotFoundError, ValueError:
        return None


def _head(file: Path) -> bytes:
    with file.open("rb", buffering=0) as stream:
        return stream.read(HEAD)


def _checksum(file: Path) -> int:
    total = 0
    with file.open("rb", buffering=0) as stream:
        for offset, block in filled_blocks(stream):
            total = zlib.crc32(block, zlib.crc32(offset.to_bytes(8), total))
    return total
