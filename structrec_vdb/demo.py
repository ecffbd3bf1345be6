"""The pictures of `structrec demo`."""

from collections import Counter
from pathlib import Path

from .errors import UsageError
from .render.samples import cover, lay, shelf, snapshot, table, title
from .text import summary

COVERS = 12
SHELF = [[0, 0, 0, 1, 1, 2, 2, 2, 2, 12], [3, 3, 4, 4, 4, 13, 13, 5, 5, 5], [6, 6, 6, 6, 6, 7, 7, 14, 1, 1]]
MARK = "README.txt"
NOTE = "These pictures were drawn by `structrec demo`. The folder is safe to delete.\n"


def draw_demo(folder: Path) -> tuple[Path, dict[Path, str]]:
    """Draw covers and snapshots. Returns the covers' folder, and what each snapshot really shows."""
    mark = folder / MARK
    if folder.exists() and any(folder.iterdir()) and not (mark.is_file() and mark.read_bytes() == NOTE.encode()):
        raise UsageError(f"{folder} has other files in it; give the demo a new folder")
    covers, snapshots = folder / "covers", folder / "snapshots"
    for each in (covers, snapshots):
        each.mkdir(parents=True, exist_ok=True)
    mark.write_bytes(NOTE.encode())
    for seed in range(COVERS):
        cover(seed).save(covers / f"{title(seed)}.jpg", quality=90)
    pair = lay(cover(5), lay(cover(2), table(2), 2, (0.27, 0.5), 0.3)[0], 5, (0.73, 0.5), 0.3)[0]
    stocked = shelf([[cover(seed) for seed in row] for row in SHELF], 84)[0]
    drawn = {
        "tilted": (snapshot(cover(0), 0), title(0)),
        "small-and-upside-down": (snapshot(cover(7), 7, width=0.22).rotate(180), title(7)),
        "detail": (cover(9).crop((120, 100, 330, 380)), title(9)),
        "two-covers": (pair, f"{title(2)}, {title(5)}"),
        "shelf": (stocked, summary(Counter(title(seed) for row in SHELF for seed in row if seed < COVERS))),
        "stranger": (snapshot(cover(COVERS), 1), "a cover that is not enrolled"),
    }
    for name, (image, _) in drawn.items():
        image.save(snapshots / f"{name}.jpg", quality=85)
    return covers, {snapshots / f"{name}.jpg": shows for name, (_, shows) in drawn.items()}
