"""How tightly a node's neighbours are linked to each other."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.models.ops.jit import allocating

_PAIRS = 45
"""Up to ten neighbours every pair is looked at; of more, this many."""


def shared_neighbours(adjacency: sparse.csr_array) -> NDArray[np.float32]:
    """For each node, the mean number of triangles that one of its edges lies in."""
    draws = np.random.default_rng(0).random((_PAIRS, 2))
    starts = adjacency.indptr.astype(np.int64)
    return _count(starts, adjacency.indices.astype(np.int32, copy=False), draws)


@allocating
def _count(
    starts: NDArray[np.int64], neighbours: NDArray[np.int32], draws: NDArray[np.float64]
) -> NDArray[np.float32]:
    shared = np.zeros(len(starts) - 1, np.float32)
    for node in range(len(shared)):
        own = neighbours[starts[node] : starts[node + 1]]
        degree = len(own)
        all_pairs = degree * (degree - 1) // 2
        pairs, linked, first, second = min(all_pairs, len(draws)), 0, 0, 0
        for pair in range(pairs):
            if pairs < all_pairs:
                first = int(draws[pair, 0] * degree)
                second = (first + 1 + int(draws[pair, 1] * (degree - 1))) % degree
            elif second == degree - 1:
                first, second = first + 1, first + 2
            else:
                second += 1
            theirs = neighbours[starts[own[first]] : starts[own[first] + 1]]
            place = np.searchsorted(theirs, own[second])
            linked += place < len(theirs) and theirs[place] == own[second]
        if pairs:
            shared[node] = (degree - 1) * linked / pairs
    return shared
