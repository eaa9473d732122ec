"""Training weights for verdicts on drawn nodes."""

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.graph import UNLABELLED

_TEMPER = 0.5
_MOST = 4.0


def training_weights(
    inclusion: NDArray[np.float32] | None, labels: NDArray[np.int32]
) -> NDArray[np.float32] | None:
    """One weight a node, which is 1 for a label that came from no draw. None if none did.

    A drawn node stands for 1/π nodes. Those weights span three orders of magnitude, which would
    leave a few verdicts to decide everything, so they are tempered, scaled to mean 1 and clipped.
    """
    if inclusion is None or not (drawn := (inclusion > 0) & (labels != UNLABELLED)).any():
        return None
    tempered = inclusion[drawn] ** -_TEMPER
    weights = np.ones(len(labels), np.float32)
    weights[drawn] = np.clip(tempered / tempered.mean(), 1 / _MOST, _MOST)
    return weights
