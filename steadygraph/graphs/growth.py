"""More nodes and rows on a large graph, without sorting what is already in order."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.chunks import gathered
from steadygraph.graphs.edges import EdgeRows, Incidence
from steadygraph.graphs.joining import joined_rows

Places = NDArray[np.int32]
"""Each earlier node's new position. They rise, so whatever was sorted by node stays sorted."""


def grown_rows(old: EdgeRows, new: EdgeRows, places: Places) -> EdgeRows:
    """`old` and then `new`, whose ends are already among the new positions."""
    indexes = (
        _grown_index(getattr(old, end), getattr(new, end), places)
        for end in ("leaving", "arriving")
    )
    rows = joined_rows([old, new])
    for ends in (rows.source, rows.target) if _have_moved(places) else ():
        gathered(places, ends[: len(old)], out=ends[: len(old)])
    return rows.indexed(*indexes)


def grown_pairs(old: sparse.csr_array, new: sparse.csr_array, places: Places) -> sparse.csr_array:
    """The union of two adjacencies without weights."""
    starts = _spread(old.indptr, places, new.shape[0])
    indices = gathered(places, old.indices) if _have_moved(places) else old.indices
    nodes = np.repeat(np.arange(new.shape[0]), np.diff(new.indptr))
    at, fresh = _search(indices, starts[nodes], starts[nodes + 1], new.indices)
    indices = np.insert(indices, at[fresh], new.indices[fresh])
    indptr = starts + np.r_[0, np.cumsum(fresh)][new.indptr]
    indptr = indptr.astype(sparse.get_index_dtype(maxval=len(indices)))
    return sparse.csr_array((np.ones(len(indices), np.float32), indices, indptr), new.shape)


def _search(
    values: NDArray[np.integer],
    low: NDArray[np.integer],
    high: NDArray[np.integer],
    wanted: NDArray[np.integer],
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Where each belongs in its own ascending `values[low:high]`, and whether that lacks it."""
    at, end, lacking = low.astype(np.intp), high.astype(np.intp), np.ones(len(wanted), bool)
    rest = np.flatnonzero(at < end)
    while len(rest):
        middle = (at[rest] + end[rest]) // 2
        found = values[middle]
        lacking[rest[found == wanted[rest]]] = False
        below = found < wanted[rest]
        at[rest[below]], end[rest[~below]] = middle[below] + 1, middle[~below]
        rest = rest[at[rest] < end[rest]]
    return at, lacking


def _grown_index(old: Incidence, new: Incidence, places: Places) -> Incidence:
    starts = _spread(old.starts, places, len(new.starts) - 1)
    before = np.repeat(starts[1:], np.diff(new.starts))
    return Incidence(starts + new.starts, np.insert(old.rows, before, new.rows + len(old.rows)))


def _have_moved(places: Places) -> bool:
    return bool(places[-1] != len(places) - 1)


def _spread(starts: NDArray[np.integer], places: Places, count: int) -> NDArray[np.integer]:
    lengths = np.zeros(count + 1, starts.dtype)
    lengths[places + 1] = np.diff(starts)
    return np.cumsum(lengths, dtype=starts.dtype)
