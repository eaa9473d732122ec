"""The bounded surroundings of some nodes: who is near, and the way to known positives."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.edges import EdgeRows

_MOST_PATHS = 5
_LONGEST_PATH = 4
_LINKS_IN_A_STEP = 300_000

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class Neighbourhood:
    nodes: Positions
    """The nearest first, then the riskiest."""
    hops: NDArray[np.integer]
    cut_at: int | None
    """The distance from which nodes are left out."""


def neighbourhood(
    adjacency: sparse.csr_array,
    centres: Positions,
    hops: int,
    limit: int,
    risk: NDArray[np.float64],
) -> Neighbourhood:
    """The centres always stay, and each node that stays has its way to one."""
    layers, cut_at = [centres], None
    seen = np.zeros(len(risk), np.bool_)
    seen[centres] = True
    room = max(limit - len(centres), 0)
    for hop in range(1, hops + 1):
        reached = np.zeros_like(seen)
        reached[adjacency[layers[-1]].indices] = True
        layer = np.flatnonzero(reached & ~seen)
        seen |= reached
        layers.append(layer[np.argsort(-risk[layer], kind="stable")[:room]])
        if len(layer) > room:
            cut_at = hop
            break
        room -= len(layer)
    distances = np.repeat(np.arange(len(layers)), [len(layer) for layer in layers])
    return Neighbourhood(np.concatenate(layers), distances, cut_at)


def rows_among(edges: EdgeRows, nodes: Positions, limit: int) -> tuple[Positions, int]:
    """Up to `limit` of the rows between these nodes, and how many there are.

    Every pair keeps one row before any keeps two; earlier nodes and later rows come first.
    """
    place = np.full(edges.node_count, -1, np.int64)
    place[nodes] = np.arange(len(nodes))
    rows = np.concatenate([edges.leaving.at(node) for node in nodes])
    rows = rows[place[edges.target[rows]] >= 0]
    total = len(rows)
    if total > limit:
        ends = place[edges.source[rows]], place[edges.target[rows]]
        pairs = np.maximum(*ends) * len(nodes) + np.minimum(*ends)
        order = np.lexsort((-rows, pairs))
        repeat = np.arange(total) - np.searchsorted(pairs[order], pairs[order])
        rows = rows[order[np.argsort(repeat, kind="stable")[:limit]]]
    return np.sort(rows).astype(np.intp), total


def paths_to(
    adjacency: sparse.csr_array, known: NDArray[np.bool_], start: int, neighbours: Positions
) -> list[list[int]]:
    """Shortest paths to the nearest other known nodes, from a node that may be new to the graph.

    Of equally short ways, the one through the quietest node wins, as it says the most. A step
    that would follow too many links leaves its busiest nodes out.
    """
    # Positions count from 1 here, as zeros cost nothing until they are written.
    parent = np.zeros(max(len(known), start + 1), np.int32)
    frontier = neighbours[neighbours < len(known)]
    parent[frontier] = parent[start] = start + 1
    for _ in range(_LONGEST_PATH - 1):
        if known[frontier].any():
            break
        starts = adjacency.indptr[frontier]
        degrees = adjacency.indptr[frontier + 1] - starts
        order = np.argsort(degrees, kind="stable")
        order = order[np.cumsum(degrees[order]) <= _LINKS_IN_A_STEP]
        owners = np.repeat(order, degrees[order])
        skipped = np.repeat(np.cumsum(degrees[order]) - degrees[order], degrees[order])
        reached = adjacency.indices[starts[owners] + np.arange(len(owners)) - skipped]
        new = np.flatnonzero(parent[reached] == 0)
        if (ends := new[known[reached[new]]]).size:
            new = ends
        first = np.sort(new[np.unique(reached[new], return_index=True)[1]])
        parent[reached[first]] = frontier[owners[first]] + 1
        frontier = reached[first]
    paths = [[int(end)] for end in frontier[known[frontier]][:_MOST_PATHS]]
    for path in paths:
        while path[0] != start:
            path.insert(0, int(parent[path[0]]) - 1)
    return paths
