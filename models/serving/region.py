"""The nodes that are worth recomputing after a small change to a large graph.

Ten steps of propagation reach nearly every node, but little of a change comes back from afar.
A region's `leak` measures what is left out: the weight, under Ã, of the walks that start at a
changed node, leave the region and return to one. The region grows where that weight is largest.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.models.serving import kernels
from steadygraph.models.serving.change import Change
from steadygraph.models.serving.rows import Positions, Reals, SparseRows


@dataclass(frozen=True)
class SpreadIndex:
    """The stored graph's edges, and how a model spreads values along them."""

    adjacency: sparse.csr_array
    degrees: Reals
    hops: int
    loop_weight: float
    """1 for Ã. With 0, walks move at least as freely as under any other normalisation."""


class Region:
    """`inner` nodes, the changed ones first, and then their other neighbours: the boundary."""

    def __init__(self, spread: SpreadIndex, change: Change, inner: Positions) -> None:
        self._spread, self._change = spread, change
        stored, changed = spread.adjacency, change.rows
        nodes, starts, columns, weights = kernels.cut_out(
            (stored.indptr, stored.indices, stored.data),
            (changed.starts, changed.columns, changed.weights),
            inner,
        )
        self.inner, self.boundary = inner, nodes[len(inner) :]
        self._rows = SparseRows(starts, columns, weights)
        others = spread.degrees[nodes[len(change.nodes) :]]
        self.degrees: Reals = np.concatenate([change.degrees, others], dtype=np.float64)

    @classmethod
    def around(cls, spread: SpreadIndex, change: Change, sent: int) -> "Region":
        """The changed nodes, and every neighbour of the first `sent` of them."""
        neighbours = change.rows.columns[: change.rows.starts[sent]].tolist()
        inner = dict.fromkeys([*change.nodes.tolist(), *neighbours])
        return cls(spread, change, np.array(list(inner), np.int64))

    @property
    def leak(self) -> float:
        return float(self._walks[0])

    def grown_until(self, leak: float) -> "Region":
        region = self
        while region.leak > leak:
            # Half of the allowance is kept for the leak of the nodes that join.
            joining = _all_but(0.5 * leak / region.leak, region._walks[1])
            inner = np.concatenate([region.inner, region.boundary[joining]])
            region = Region(self._spread, self._change, inner)
        return region

    def adjacency(self) -> sparse.csr_array:
        """Square over the inner nodes and the boundary, whose rows are empty."""
        return self._matrix(
            self._rows.followed_by(SparseRows.empty(len(self.boundary))), len(self.degrees)
        )

    def edges_of_first(self, count: int) -> sparse.csr_array:
        """`count` x inner nodes, for nodes whose neighbours are all inner."""
        rows, end = self._rows, self._rows.starts[count]
        first = SparseRows(rows.starts[: count + 1], rows.columns[:end], rows.weights[:end].copy())
        return self._matrix(first, len(self.inner))

    @staticmethod
    def _matrix(rows: SparseRows, width: int) -> sparse.csr_array:
        matrix = rows.as_matrix(width)
        matrix.sort_indices()
        return matrix

    @cached_property
    def _walks(self) -> tuple[float, Reals]:
        rows, spread = self._rows, self._spread
        return kernels.follow_walks(
            (rows.starts, rows.columns, rows.weights),
            self.degrees,
            spread.loop_weight,
            self._change.sizes,
            spread.hops,
        )


def load_kernels() -> None:
    """Compile or read them now, which would otherwise delay the first request."""
    no_edges = SparseRows.empty(1)
    change = Change(np.zeros(1, np.int64), no_edges, np.ones(1), [])
    Region.around(SpreadIndex(no_edges.as_matrix(1), np.zeros(1), 1, 1.0), change, 1).grown_until(0)


def _all_but(share: float, importance: Reals) -> NDArray[np.intp]:
    """The places of the most important entries, at least one, leaving out `share` of the sum."""
    order = importance.argsort()
    sums = importance[order].cumsum()
    return order[min(sums.searchsorted(share * sums[-1], "right"), len(order) - 1) :]
