"""The nodes that are worth recomputing after a small change to a large graph.

Ten steps of propagation reach nearly every node, but little of a change comes back from afar.
A region's leak measures what is left out: the weight, under Ã, of the walks that start at a
changed node, leave the region and return to one. The region grows where that weight is largest.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from steadygraph.models.kernels.jit import Floats, allocating
from steadygraph.models.serving.change import Change
from steadygraph.models.serving.classifier import weights_in
from steadygraph.models.serving.rows import PatchedRows, Positions, Reals, SparseRows


@dataclass(frozen=True)
class Region:
    """`inner` nodes, the changed ones first, and then the others that they hear: the boundary."""

    inner: Positions
    boundary: Positions
    rows: SparseRows
    """Those of the inner nodes. A column is a place among the inner nodes and the boundary."""
    degrees: Reals

    @classmethod
    def of(cls, inner: Positions, rows: SparseRows, stored_degrees: Reals) -> Self:
        """Here the columns of `rows` are still positions in the graph."""
        nodes, first, places = np.unique(
            np.concatenate([inner, rows.columns]), return_index=True, return_inverse=True
        )
        order = first.argsort()
        boundary, columns = nodes[order[len(inner) :]], order.argsort()[places[len(inner) :]]
        degrees = np.concatenate([rows.sums(rows.weights), stored_degrees[boundary]])
        return cls(inner, boundary, SparseRows(rows.starts, columns, rows.weights), degrees)

    def adjacency(self) -> sparse.csr_array:
        """Square over the inner nodes and the boundary, whose rows are empty."""
        rows = self.rows.followed_by(SparseRows.empty(len(self.boundary)))
        return _sorted_matrix(rows, len(self.degrees))

    def edges_of_first(self, count: int) -> sparse.csr_array:
        """`count` x inner nodes, for nodes that hear only inner ones."""
        rows, end = self.rows, self.rows.starts[count]
        first = SparseRows(rows.starts[: count + 1], rows.columns[:end], rows.weights[:end].copy())
        return _sorted_matrix(first, len(self.inner))


def _sorted_matrix(rows: SparseRows, width: int) -> sparse.csr_array:
    matrix = rows.as_matrix(width)
    matrix.sort_indices()
    return matrix


@dataclass
class Spread:
    """The stored edges that a model passes messages along, and how it does."""

    links: PatchedRows
    weight_unit: float
    degrees: Reals
    hops: int
    loop_weight: float
    """1 for Ã. With 0, walks move at least as freely as under any other normalisation."""

    def around(self, change: Change, sent: int) -> Region:
        """The changed nodes, and every neighbour of the first `sent` of them."""
        neighbours = change.rows.columns[: change.rows.starts[sent]].tolist()
        inner = dict.fromkeys([*change.nodes.tolist(), *neighbours])
        return self._region(change, np.array(list(inner), np.int64))

    def grown(self, region: Region, change: Change, most: float) -> tuple[Region, float]:
        """`region` with enough nodes more to leak no more than `most`, and what it then leaks."""
        while True:
            rows = region.rows.starts, region.rows.columns, region.rows.weights
            leak, importance = _follow_walks(
                rows, region.degrees, self.loop_weight, change.sizes, self.hops
            )
            if leak <= most:
                return region, leak
            # The least important nodes stay out, with half of the allowance. The other half is
            # for the leak of those that join, of which there is at least one.
            order = importance.argsort()
            sums = importance[order].cumsum()
            staying_out = sums.searchsorted(0.5 * most / leak * sums[-1], "right")
            joining = region.boundary[order[min(staying_out, len(order) - 1) :]]
            region = self._region(change, np.concatenate([region.inner, joining]))

    def _region(self, change: Change, inner: Positions) -> Region:
        rows = change.rows.followed_by(self.links[inner[len(change.nodes) :]])
        rows = replace(rows, weights=weights_in(rows.weights, self.weight_unit))
        return Region.of(inner, rows, self.degrees)


def load_kernels() -> None:
    """Compile or read them now, which would otherwise delay the first request."""
    rows = SparseRows.empty(1)
    _follow_walks((rows.starts, rows.columns, rows.weights), np.zeros(1), 1.0, np.ones(1), 1)


@allocating
def _follow_walks(
    rows: tuple[Positions, Positions, Floats], degrees: Reals, loop: float, sizes: Reals, hops: int
) -> tuple[float, Reals]:
    """The most that returns to a changed node in `hops`, and each boundary node's part in it.

    What leaves is taken to wait at the boundary, where in truth most would wander further off.
    """
    starts, columns, weights = rows
    inner, count = len(starts) - 1, len(degrees)
    inverse = np.ones(count)
    for node in range(count):
        if degrees[node] + loop > 0:
            inverse[node] = 1 / (degrees[node] + loop)
    # Values are kept divided by the root of the degree, so that edges need no normalising.
    stayed, left, importance = np.zeros(inner), np.zeros(count), np.zeros(count - inner)
    for node, size in enumerate(sizes):
        stayed[node] = size * np.sqrt(inverse[node])
    for step in range(hops):
        arriving, returning = np.zeros(count), np.zeros(inner)
        for node in range(inner):
            here, total = stayed[node], loop * left[node]
            arriving[node] += loop * here
            for cell in range(starts[node], starts[node + 1]):
                total += weights[cell] * left[columns[cell]]
                arriving[columns[cell]] += weights[cell] * here
            returning[node] = total
        for node in range(inner):
            stayed[node], left[node] = (
                arriving[node] * inverse[node],
                returning[node] * inverse[node],
            )
        for node in range(inner, count):
            left[node] += arriving[node] * inverse[node]
            if step < hops // 2:  # Of its way there and its way back, one is at most this long.
                importance[node - inner] = left[node] ** 2 / inverse[node]
    leak = 0.0
    for node, size in enumerate(sizes):
        leak = max(leak, size * left[node] / np.sqrt(inverse[node]))
    return leak, importance
