"""The nodes that are worth recomputing after a small change to a large graph.

Ten steps of propagation reach nearly every node, but little of a change comes back from afar.
A region's `leak` measures what is left out: the weight, under Ã, of the walks that start at a
changed node, leave the region and return to one. The region grows where that weight is largest.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.models.kernels.jit import kernel
from steadygraph.models.online.change import Change
from steadygraph.models.online.rows import Positions, Reals, Rows


@dataclass(frozen=True)
class Terrain:
    """The stored graph's edges, and how a model spreads values along them."""

    adjacency: sparse.csr_array
    degrees: Reals
    hops: int
    loop_weight: float
    """1 for Ã. With 0, walks move at least as freely as under any other normalisation."""


class Region:
    """`inner` nodes, the changed ones first, and then their other neighbours: the rim."""

    def __init__(self, terrain: Terrain, change: Change, inner: Positions, rows: Rows) -> None:
        self._terrain, self._change, self._rows = terrain, change, rows
        self.inner = inner
        # Numbered in order of first appearance, which puts the inner nodes first.
        numbered = pa.array(np.concatenate([inner, rows.columns])).dictionary_encode()
        nodes: Positions = numbered.dictionary.to_numpy()
        self.rim = nodes[len(inner) :]
        self._columns = numbered.indices.to_numpy()[len(inner) :]
        self.degrees = np.concatenate([change.degrees, terrain.degrees[nodes[len(change.nodes) :]]])

    @classmethod
    def around(cls, terrain: Terrain, change: Change, sent: int) -> "Region":
        """The changed nodes, and every neighbour of the first `sent` of them."""
        changed = cls(terrain, change, change.nodes, change.rows)
        neighbours = np.unique(changed._columns[: change.rows.starts[sent]]) - len(change.nodes)
        return changed._including(neighbours[neighbours >= 0])

    @property
    def leak(self) -> float:
        return self._walks[0]

    def grown_until(self, leak: float) -> "Region":
        region = self
        while region.leak > leak:
            importance = region._walks[1]
            order = np.argsort(importance)
            # Half of the allowance is kept for the leak of the nodes that join.
            spared = 0.5 * leak / region.leak * importance.sum()
            left_out = int(np.searchsorted(np.cumsum(importance[order]), spared, side="right"))
            region = region._including(order[min(left_out, len(order) - 1) :])
        return region

    def adjacency(self) -> sparse.csr_array:
        """Square over the inner nodes and the rim, whose rows are empty."""
        starts = np.full(len(self.degrees) + 1, len(self._columns), np.int32)
        starts[: len(self.inner)] = self._rows.starts[:-1]
        parts = self._rows.weights.copy(), self._columns.copy(), starts
        matrix = sparse.csr_array(parts, shape=(len(self.degrees), len(self.degrees)))
        matrix.sort_indices()
        return matrix

    def edges_of_first(self, count: int) -> sparse.csr_array:
        """`count` x inner nodes, for nodes whose neighbours are all inner."""
        starts = self._rows.starts[: count + 1].astype(np.int32)
        parts = self._rows.weights[: starts[-1]].copy(), self._columns[: starts[-1]].copy(), starts
        matrix = sparse.csr_array(parts, shape=(count, len(self.inner)))
        matrix.sort_indices()
        return matrix

    def _including(self, places_in_rim: NDArray[np.integer]) -> "Region":
        if not len(places_in_rim):
            return self
        added = self.rim[places_in_rim]
        rows = self._rows.followed_by(Rows.of(self._terrain.adjacency, added))
        return Region(self._terrain, self._change, np.concatenate([self.inner, added]), rows)

    @cached_property
    def _walks(self) -> tuple[float, Reals]:
        rows, sizes, loop = self._rows, self._change.sizes, self._terrain.loop_weight
        degrees = self.degrees + loop
        scale = 1 / np.sqrt(np.where(degrees > 0, degrees, 1))
        returned, reached = _follow_walks(
            rows.starts, self._columns, rows.weights, scale, loop, sizes, self._terrain.hops
        )
        return float((returned[: len(sizes)] * sizes).max()), reached**2


@kernel
def _follow_walks(
    starts: Positions,
    columns: NDArray[np.int32],
    weights: NDArray[np.float32],
    scale: Reals,
    loop: float,
    sizes: Reals,
    hops: int,
) -> tuple[Reals, Reals]:
    """What has come back to each inner node after `hops`, and reached each rim node halfway.

    What leaves is taken to wait at the rim, where in truth most of it would wander further off.
    """
    inner = len(starts) - 1
    # Both hold values times `scale`. `left` is what waits at the rim, or has returned from it.
    stayed, left = np.zeros(len(scale)), np.zeros(len(scale))
    stayed[: len(sizes)] = sizes * scale[: len(sizes)]
    squared = scale * scale
    reached = np.zeros(len(scale) - inner)
    for step in range(hops):
        arriving, returning = loop * stayed, np.empty(inner)
        for node in range(inner):
            total, here = loop * left[node], stayed[node]
            for cell in range(starts[node], starts[node + 1]):
                total += weights[cell] * left[columns[cell]]
                arriving[columns[cell]] += weights[cell] * here
            returning[node] = total * squared[node]
        arriving *= squared
        stayed[:inner], left[:inner] = arriving[:inner], returning
        left[inner:] += arriving[inner:]
        if step < hops // 2:
            reached = left[inner:] / scale[inner:]
    return left[:inner] / scale[:inner], reached
