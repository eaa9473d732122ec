"""Edges as listed, turned into a symmetric matrix."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.edges import EdgeRows
from steadygraph.graphs.wording import counted
from steadygraph.schemas.common import Message

Positions = NDArray[np.integer]


def adjacency_of(rows: EdgeRows) -> sparse.csr_array:
    """The view that an upload of just these rows would have, as of `rows.take(earlier)`."""
    return build_adjacency(rows.source, rows.target, rows.weights, rows.node_count)[0]


def build_adjacency(
    source: Positions, target: Positions, weights: NDArray[np.float64] | None, node_count: int
) -> tuple[sparse.csr_array, list[Message]]:
    """Drop self-loops and weightless edges, and merge the edges that join one pair."""
    warnings = []
    keep = source != target
    if loops := len(keep) - int(keep.sum()):
        message = f"Left {counted(loops, 'self-loop')} out of the pairs of neighbours."
        warnings.append(Message(code="self_loops", message=message))
    if weights is not None and (weightless := int((keep & (weights == 0)).sum())):
        keep &= weights != 0
        message = f"Left {counted(weightless, 'edge')} of weight 0 out of the pairs of neighbours."
        warnings.append(Message(code="zero_weights", message=message))
    if not keep.all():
        source, target = source[keep], target[keep]
        weights = None if weights is None else weights[keep]

    if weights is None:
        adjacency, rule = _distinct_pairs(source, target, node_count), ""
    else:
        adjacency, rule = _weighted_pairs(source, target, weights, node_count)
    if merged := len(source) - adjacency.nnz // 2:
        message = (
            f"Each pair of neighbours counts once in edges and degrees, which merges "
            f"{counted(merged, 'repeated or reversed edge')}.{rule}"
        )
        warnings.append(Message(code="duplicate_edges", message=message))
    return adjacency, warnings


def _distinct_pairs(source: Positions, target: Positions, node_count: int) -> sparse.csr_array:
    # Sorting packed (row, column) keys is several times quicker than SciPy's merge and transpose.
    keys = np.empty(2 * len(source), np.int64)
    for half, rows, columns in zip(
        keys.reshape(2, -1), (source, target), (target, source), strict=True
    ):
        half[:] = rows
        half <<= 32
        half |= columns.astype(np.int32, copy=False)
    keys.sort()
    first = np.ones(len(keys), dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    keys = keys if first.all() else keys[first]
    indptr = np.searchsorted(keys, np.arange(node_count + 1, dtype=np.int64) << 32)
    return sparse.csr_array(
        (np.ones(len(keys), np.float32), keys.astype(np.int32), indptr.astype(np.int32)),
        shape=(node_count, node_count),
    )


def _weighted_pairs(
    source: Positions, target: Positions, weights: NDArray[np.float64], node_count: int
) -> tuple[sparse.csr_array, str]:
    ends = (
        np.minimum(source, target).astype(np.int32),
        np.maximum(source, target).astype(np.int32),
    )
    rising = source < target
    up, down = (
        sparse.csr_array(
            (weights[side], (ends[0][side], ends[1][side])), shape=(node_count, node_count)
        )
        for side in (rising, ~rising)
    )
    # An undirected graph is often written with each edge both ways; that must not double it.
    both_ways = up.astype(bool).multiply(down.astype(bool))
    mirrored = both_ways.nnz and not (up - down).multiply(both_ways).count_nonzero()
    if mirrored:
        upper = up.maximum(down)
        rule = " An edge listed both ways keeps its weight; repeats in one direction are added."
    else:
        upper, rule = up + down, " Their weights are added."
    single = np.finfo(np.float32)
    upper.data = upper.data.clip(single.tiny, single.max)
    upper = upper.astype(np.float32)
    return sparse.csr_array(upper + upper.T).sorted_indices(), rule
