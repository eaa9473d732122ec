"""How tightly a node's neighbours are linked to each other."""

from typing import Any

import numpy as np
from scipy import sparse

from steadygraph.graphs.chunks import chunks
from steadygraph.models.features.threads import in_threads
from steadygraph.models.kernels.jit import Floats, unlocked

_PAIRS = 45
"""Up to ten neighbours every pair is looked at; of more, this many."""


def shared_neighbours(adjacency: sparse.csr_array) -> Floats:
    """For each node, the mean number of triangles that one of its edges lies in."""
    draws = np.random.default_rng(0).random((_PAIRS, 2))
    lists = adjacency.indptr.astype(np.int64), adjacency.indices.astype(np.int32, copy=False)
    shared = np.zeros(adjacency.shape[0], np.float32)
    in_threads(
        lambda at: _count(at.start, at.stop, *lists, draws, shared), chunks(len(shared), 2**12)
    )
    return shared


@unlocked
def _count(start: int, stop: int, starts: Any, neighbours: Any, draws: Any, shared: Floats) -> None:
    for node in range(start, stop):
        own = neighbours[starts[node] : starts[node + 1]]
        degree, all_pairs = len(own), len(own) * (len(own) - 1) // 2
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
