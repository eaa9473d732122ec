"""More nodes and rows on a large graph, without sorting what is already in order."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.bands import gathered
from steadygraph.graphs.edges import EdgeRows, Incidence
from steadygraph.graphs.joining import joined_rows

Places = NDArray[np.int32]
"""Each earlier node's new position. They rise, so whatever was sorted by node stays sorted."""


def grown_rows(old: EdgeRows, new: EdgeRows, places: Places) -> EdgeRows:
    """`old` and then `new`, whose ends are already among the new positions."""
    moved = replace(old, source=_moved(old.source, places), target=_moved(old.target, places))
    indexes = (
        _grown_index(getattr(old, end), getattr(new, end), places)
        for end in ("leaving", "arriving")
    )
    return joined_rows([moved, new]).indexed(*indexes)


def grown_pairs(old: sparse.csr_array, new: sparse.csr_array, places: Places) -> sparse.csr_array:
    """The union of two adjacencies without weights."""
    starts = _spread(old.indptr, places, new.shape[0])
    moved = sparse.csr_array((old.data, _moved(old.indices, places), starts), new.shape)
    return sparse.csr_array(moved.maximum(new))


def _grown_index(old: Incidence, new: Incidence, places: Places) -> Incidence:
    starts = _spread(old.starts, places, len(new.starts) - 1)
    before = np.repeat(starts[1:], np.diff(new.starts))
    return Incidence(starts + new.starts, np.insert(old.rows, before, new.rows + len(old.rows)))


def _moved(nodes: NDArray[np.int32], places: Places) -> NDArray[np.int32]:
    return nodes if places[-1] == len(places) - 1 else gathered(places, nodes)


def _spread(starts: NDArray[np.integer], places: Places, count: int) -> NDArray[np.integer]:
    lengths = np.zeros(count + 1, starts.dtype)
    lengths[places + 1] = np.diff(starts)
    return np.cumsum(lengths, dtype=starts.dtype)
