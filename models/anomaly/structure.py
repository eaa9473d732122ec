"""How tightly a node's neighbours are linked to each other."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.models.kernels.jit import BLOCK, Floats, Starts, inlined, parts_for, threaded
from steadygraph.models.kernels.lanes import prefetch

_PAIRS = 45
"""Up to ten neighbours every pair is looked at; of more, this many."""

_Neighbours = NDArray[np.int32]


def shared_neighbours(adjacency: sparse.csr_array) -> Floats:
    """For each node, the mean number of triangles that one of its edges lies in."""
    draws = np.random.default_rng(0).random((_PAIRS, 2))
    starts, neighbours = adjacency.indptr.astype(np.int64), adjacency.indices
    shared = np.zeros(adjacency.shape[0], np.float32)
    parts = parts_for(_PAIRS * len(neighbours))
    _count(parts, starts, neighbours.astype(np.int32, copy=False), draws, shared)
    return shared


@threaded
def _count(
    part: int,
    parts: int,
    starts: Starts,
    neighbours: _Neighbours,
    draws: NDArray[np.float64],
    shared: Floats,
) -> None:
    for block in range(part * BLOCK, len(shared), parts * BLOCK):
        for node in range(block, min(block + BLOCK, len(shared))):
            own, degree = starts[node], starts[node + 1] - starts[node]
            all_pairs = degree * (degree - 1) // 2
            pairs, linked, first, second = min(all_pairs, len(draws)), 0, 0, 0
            for entry in range(own, own + min(degree, len(draws))):
                prefetch(neighbours, starts[neighbours[entry]])
                prefetch(neighbours, starts[neighbours[entry]] + 16)
            for pair in range(pairs):
                if pairs < all_pairs:
                    first = int(draws[pair, 0] * degree)
                    second = (first + 1 + int(draws[pair, 1] * (degree - 1))) % degree
                elif second == degree - 1:
                    first, second = first + 1, first + 2
                else:
                    second += 1
                other = neighbours[own + first]
                linked += _holds(neighbours, starts[other], starts[other + 1], own + second)
            if pairs:
                shared[node] = (degree - 1) * linked / pairs


@inlined
def _holds(neighbours: _Neighbours, start: int, end: int, entry: int) -> bool:
    """Whether a sorted list has the node at `entry`. The search has no branch to mispredict."""
    length, sought = end - start, neighbours[entry]
    while length > 1:
        half = length >> 1
        start += half * (neighbours[start + half] <= sought)
        length -= half
    return bool(length == 1 and neighbours[start] == sought)
