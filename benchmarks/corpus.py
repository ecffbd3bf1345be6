"""Any number of picture files, made from the distractors by crops, warps and mosaics."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from common import distractors

WIDTH, HEIGHT = 400, 300


def warped_crop(picture: np.ndarray, size: tuple[int, int], chance: np.random.Generator) -> np.ndarray:
    """A part of a picture, seen from a little to the side, and half of the time mirrored."""
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
    share = chance.uniform(0.55, 0.9)
    quad = square * share + chance.uniform(-0.1, 0.1, (4, 2)) + chance.uniform(-1, 1, 2) * (1 - share) / 2 + 0.5
    target = (square[[1, 0, 3, 2]] if chance.random() < 0.5 else square) + 0.5
    warp = cv2.getPerspectiveTransform(np.float32(quad * picture.shape[1::-1]), np.float32(target * size))
    return cv2.warpPerspective(picture, warp, size, borderMode=cv2.BORDER_REFLECT)


def made(sources: Sequence[np.ndarray], seed: int, sides: Sequence[int]) -> np.ndarray:
    """A grid of such crops, with one of `sides` as its number of rows and columns."""
    chance = np.random.default_rng(seed)
    side = chance.choice(sides)
    size, chosen = (WIDTH // side, HEIGHT // side), chance.integers(len(sources), size=(side, side))
    return np.vstack([np.hstack([warped_crop(sources[number], size, chance) for number in row]) for row in chosen])


def write(shared: Path, folders: Sequence[Path], each: int, sides: Sequence[int] = (1, 2, 2)) -> None:
    """Fill the folders with `each` files apiece, whose names all differ."""
    sources = [cv2.imread(str(path)) for path in distractors(shared)]

    def one(seed: int) -> None:
        path = folders[seed // each] / f"made{seed}.jpg"
        cv2.imwrite(str(path), made(sources, seed, sides), [cv2.IMWRITE_JPEG_QUALITY, 85])

    cv2.setNumThreads(1)
    for folder in folders:
        folder.mkdir(parents=True)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(one, range(each * len(folders))))
