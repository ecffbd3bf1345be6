"""Fit the principal components of `rosette` descriptors, on pictures that no evaluated catalogue has.

Stored features and parts are given in this basis, so another one is another format of the database.
"""

import numpy as np
from common import distractors, parser, report

from structrec_vdb.features.components import BASIS
from structrec_vdb.features.detectors import DETECTORS
from structrec_vdb.features.extract import extract
from structrec_vdb.pictures.decode import decode

SIZE = 320


def main() -> None:
    photos = distractors(parser(__doc__).parse_args().shared)[::2]
    pictures = (decode(photo, SIZE).at(SIZE) for photo in photos)
    descriptors = np.vstack([extract(each, DETECTORS["rosette"]).descriptors[::4] for each in pictures])
    variances, axes = np.linalg.eigh(np.cov(descriptors.T))
    variances, axes = variances[::-1], axes[:, ::-1]
    np.save(BASIS, np.vstack([axes, descriptors.mean(axis=0) @ axes, np.sqrt(variances)]).astype(np.float32))
    shares = np.cumsum(variances) / variances.sum()
    report("basis", descriptors=len(descriptors), **{f"variance_in_{n}": shares[n - 1] for n in (48, 64)})


if __name__ == "__main__":
    main()
