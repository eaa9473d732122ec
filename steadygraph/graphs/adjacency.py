"""Edges as listed, turned into a symmetric matrix."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.chunks import SortedPairs, chunks
from steadygraph.graphs.edges import EdgeRows
from steadygraph.graphs.wording import counted
from steadygraph.schemas.common import Message

Positions = NDArray[np.integer]
_WEIGHTED_ROWS = 2**23
"""About so many are added up at once, since that takes some 60 bytes for each."""


def adjacency_of(rows: EdgeRows) -> sparse.csr_array:
    """The view that an upload of just these rows would have, as of `rows.take(earlier)`."""
    return build_adjacency(rows.source, rows.target, rows.weights, rows.node_count)[0]


def build_adjacency(
    source: Positions, target: Positions, weights: NDArray[np.float64] | None, node_count: int
) -> tuple[sparse.csr_array, list[Message]]:
    """Drop self-loops and weightless edges, and merge the edges that join one pair."""
    warnings = []
    keep = source != target
    if loops := len(keep) - int(np.count_nonzero(keep)):
        message = f"Left {counted(loops, 'self-loop')} out of the pairs of neighbours."
        warnings.append(Message(code="self_loops", message=message))
    if weights is not None and (weightless := int((keep & (weights == 0)).sum())):
        keep &= weights != 0
        message = f"Left {counted(weightless, 'edge')} of weight 0 out of the pairs of neighbours."
        warnings.append(Message(code="zero_weights", message=message))

    if weights is None or not len(weights):
        adjacency, rule = _distinct_pairs(source, target, keep, node_count), ""
    else:
        adjacency, rule = _weighted_pairs(source, target, weights, keep, node_count)
    if merged := int(np.count_nonzero(keep)) - adjacency.nnz // 2:
        message = (
            f"Each pair of neighbours counts once in edges and degrees, which merges "
            f"{counted(merged, 'repeated or reversed edge')}.{rule}"
        )
        warnings.append(Message(code="duplicate_edges", message=message))
    return adjacency, warnings


def _distinct_pairs(
    source: Positions, target: Positions, keep: NDArray[np.bool_], node_count: int
) -> sparse.csr_array:
    pairs = SortedPairs(2 * len(source))
    for chunk in chunks(len(source)):
        kept = slice(None) if keep[chunk].all() else keep[chunk]
        ends = source[chunk][kept], target[chunk][kept]
        pairs.add(*ends)
        pairs.add(*ends[::-1])
    starts, indices = pairs.by_node(node_count, distinct=True)
    indptr = starts.astype(sparse.get_index_dtype(maxval=len(indices)))
    ones = np.ones(len(indices), np.float32)
    return sparse.csr_array((ones, indices, indptr), shape=(node_count, node_count))


def _weighted_pairs(
    source: Positions,
    target: Positions,
    weights: NDArray[np.float64],
    keep: NDArray[np.bool_],
    node_count: int,
) -> tuple[sparse.csr_array, str]:
    """Also what became of the weights of one pair, for a message."""
    lower = np.minimum(source, target)
    added, larger = [], []
    has_twins, twins_agree = False, True
    step = max(1, node_count * _WEIGHTED_ROWS // max(1, len(source)))
    for nodes in chunks(node_count, step):
        rows = np.flatnonzero(keep & (lower >= nodes.start) & (lower < nodes.stop))
        rising, shape = source[rows] < target[rows], (nodes.stop - nodes.start, node_count)
        up, down = (
            sparse.csr_array(
                (weights[own], (np.int32(lower[own] - nodes.start), np.int32(higher[own]))), shape
            )
            for own, higher in ((rows[rising], target), (rows[~rising], source))
        )
        # An undirected graph is often written with each edge both ways; that must not double it.
        if twins_agree:
            both_ways = up.astype(bool).multiply(down.astype(bool))
            has_twins |= both_ways.nnz > 0
            twins_agree = not (up - down).multiply(both_ways).count_nonzero()
            larger.append(_in_single_precision(up.maximum(down)))
        added.append(_in_single_precision(up + down))
    mirrored = has_twins and twins_agree
    upper = sparse.vstack(larger if mirrored else added, format="csr")
    del added, larger, lower
    adjacency = sparse.csr_array(upper + upper.T)
    adjacency.sort_indices()
    if mirrored:
        return (
            adjacency,
            " An edge listed both ways keeps its weight; repeats in one direction are added.",
        )
    return adjacency, " Their weights are added."


def _in_single_precision(pairs: sparse.csr_array) -> sparse.csr_array:
    single = np.finfo(np.float32)
    pairs.data = pairs.data.clip(single.tiny, single.max)
    return pairs.astype(np.float32)
