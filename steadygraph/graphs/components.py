"""Connected components, each named by its lowest node, so that growth changes few names."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from steadygraph.graphs.chunks import SortedPairs, chunks, gathered

Nodes = NDArray[np.int32]


def components_of(adjacency: sparse.csr_array) -> Nodes:
    """Two edges a node already join most of a graph; only the rest needs all of its edges."""
    indptr, indices = adjacency.indptr, adjacency.indices
    linked = np.flatnonzero(np.diff(indptr))
    # Each node hangs from its lowest neighbour, where that is lower than itself.
    roots = np.arange(adjacency.shape[0], dtype=np.int32)
    roots[linked] = np.minimum(linked, indices[indptr[linked]])
    while not np.array_equal(above := gathered(roots, roots), roots):
        roots = above
    roots = with_links(roots, linked, indices[indptr[linked + 1] - 1])
    rest = np.flatnonzero(roots != np.bincount(roots, minlength=1).argmax())
    crossing = [np.empty((2, 0), roots.dtype)]
    for chunk in chunks(len(rest)):
        edges = adjacency[rest[chunk]].tocoo()
        ends = np.stack([roots[rest[chunk][edges.row]], roots[edges.col]])
        crossing.append(ends[:, ends[0] != ends[1]])
    return with_links(roots, *np.hstack(crossing))


def with_links(roots: Nodes, first: NDArray[np.integer], second: NDArray[np.integer]) -> Nodes:
    """Each node's component, once these pairs of nodes are linked too."""
    ends = np.stack([roots[first], roots[second]])
    if not (ends := ends[:, ends[0] != ends[1]]).size:
        return roots
    touched = np.zeros(len(roots), bool)
    touched[ends] = True
    pieces, places = np.flatnonzero(touched), np.arange(len(roots), dtype=np.int32)
    places[pieces] = np.arange(len(pieces))
    pairs = SortedPairs(ends.shape[1])
    pairs.add(*places[ends])
    starts, others = pairs.by_node(len(pieces), distinct=True)
    links = sparse.csr_array(
        (np.ones(len(others)), others, starts.astype(np.int32)), shape=(len(pieces),) * 2
    )
    joined = connected_components(links, directed=False)[1]
    places[pieces] = pieces[np.unique(joined, return_index=True)[1]][joined]
    return gathered(places, roots)
