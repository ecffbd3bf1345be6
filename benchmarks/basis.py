"""Fit the basis in which `rosette` descriptors are matched, on pictures that no evaluated catalogue has.

It is their principal components, partly whitened. Run `calibrate.py` afterwards.
"""

import numpy as np
from common import distractors, parser, report

from structrec_vdb.features.detectors import BASIS
from structrec_vdb.settings import Settings
from structrec_vdb.standalone import features_of

DIMENSIONS, WHITENING = 48, 0.25


def main() -> None:
    photos = distractors(parser(__doc__).parse_args().shared)[::2]
    descriptors = np.vstack([features_of(photo, Settings()).descriptors[::4] for photo in photos])
    variances, axes = np.linalg.eigh(np.cov(descriptors.T))
    kept = np.argsort(-variances)[:DIMENSIONS]
    basis = axes[:, kept] / variances[kept] ** WHITENING
    np.save(BASIS, np.vstack([basis, descriptors.mean(axis=0) @ basis]).astype(np.float32))
    report("basis", descriptors=len(descriptors), variance=variances[kept].sum() / variances.sum())


if __name__ == "__main__":
    main()
