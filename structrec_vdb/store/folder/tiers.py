"""When Edge should merge segments.

Each segment adds to every search. But Edge keeps a fixed number of them by merging the smallest, so once all are
large, each small addition would rebuild a large one. Merging only segments of like size rebuilds each point a
logarithmic number of times. A merge takes about twice its size in memory, so that size is bounded too.
"""

from collections.abc import Sequence

NO_MERGING = 1000  # a number of segments that is never reached
GROWTH = 1.8  # a merge must multiply its largest segment by this
SMALL_BYTES = 8 << 20  # smaller segments all count as this, so that they merge soon
# The most that is merged: about 3,300 pictures' parts, and in a larger shard an eighth, so that the segments stay few.
LARGE_BYTES, SHARE, HUGE_BYTES = 350 << 20, 8, 4 << 30


def segments_wanted(sizes: Sequence[int]) -> int:
    """The `default_segment_number` at which Edge merges just those smallest segments that are due."""
    due = _due(sizes)
    return len(sizes) + 2 - due if due else NO_MERGING


def merged_bytes(sizes: Sequence[int]) -> int:
    """The size of the segments that are due."""
    return sum(sorted(sizes)[: _due(sizes)])


def _due(sizes: Sequence[int]) -> int:
    weights = sorted(max(size, SMALL_BYTES) for size in sizes)
    most = min(max(LARGE_BYTES, sum(sizes) // SHARE), HUGE_BYTES)
    counts = range(3, len(weights) + 1)
    return max((n for n in counts if GROWTH * weights[n - 1] <= sum(weights[:n]) <= most), default=0)
