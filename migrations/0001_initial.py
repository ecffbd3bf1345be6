"""Format 1: the first collections."""

from structrec_vdb.features.detectors import Detector
from structrec_vdb.store.protocol import Schema


def schemas(detector: Detector) -> dict[str, Schema]:
    """Each collection's schema."""
    parts = Schema("dense", detector.dimensions, detector.metric, {"picture": "integer"})
    return {
        "state": Schema(indexes={"keys": "keyword"}),
        "inbox": Schema(),
        "pictures": Schema(indexes={"keys": "keyword"}),
        "features": Schema(),
        "histograms": Schema("sparse", indexes={"keys": "keyword"}),
        "parts": parts,
        "pruned": parts._replace(indexes={"picture": "integer", "rival": "integer"}),
    }
