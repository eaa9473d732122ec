"""What a request changes in a stored graph."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.edges import EdgeRows
from steadygraph.graphs.features.transform import Features


@dataclass(frozen=True)
class Edit:
    """Nodes are positions. New ones follow the stored graph's, without a gap, and have no label."""

    nodes: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    """The changed nodes and all the new ones, each once, in any order."""
    features: Features | None = None
    """A row for each of `nodes`, their types included. If None, stored nodes keep theirs."""
    times: NDArray[np.float64] | None = None
    """For each of `nodes`, NaN for none. If None, stored nodes keep theirs."""
    added: EdgeRows | None = None
    """Rows that follow the stored ones. Types and attributes are matched by name."""
    removed: NDArray[np.int64] = field(default_factory=lambda: np.empty((0, 2), np.int64))
    """Pairs whose stored rows all go, in both directions. To reweight one, also add a row."""


def put(array: NDArray[Any], places: NDArray[np.integer], rows: Any) -> NDArray[Any]:
    """`array` with these rows written into it, or a copy of twice the length if it is too short."""
    if (needed := int(places.max(initial=-1)) + 1) > len(array):
        # Pages of zeros take no memory until they are written.
        longer = np.zeros((2 * needed, *array.shape[1:]), array.dtype)
        longer[: len(array)], array = array, longer
    array[places] = rows
    return array
