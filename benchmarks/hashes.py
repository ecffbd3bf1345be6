"""A peer of `copies.py`: the distances between the hashes of the files that standard input lists.

It needs `pdqhash` and `imagededup`, and no structrec, so it can run in another environment: `$PEER_PYTHON`.
"""

import json
import sys
import time

import numpy as np
import pdqhash
from imagededup.methods import PHash
from PIL import Image, ImageOps


def hashes(peer: str, path: str) -> np.ndarray:
    """(orientations, bits)"""
    if peer == "phash":
        return np.unpackbits(np.frombuffer(bytes.fromhex(PHASH.encode_image(image_file=path)), np.uint8))[None]
    pixels = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
    return np.array([pdqhash.compute(pixels)[0]] if peer == "pdq" else pdqhash.compute_dihedral(pixels)[0])


PHASH, paths, start = PHash(verbose=False), json.load(sys.stdin), time.perf_counter()
signs = np.array([hashes(sys.argv[1], path) for path in paths], np.float32) * 2 - 1
distances = ((signs.shape[2] - signs @ signs[:, 0].T) / 2).min(axis=1)
json.dump(
    {"seconds": time.perf_counter() - start, "distances": np.minimum(distances, distances.T).tolist()}, sys.stdout
)
