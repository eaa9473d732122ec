"""A few rows of a sparse matrix, without the fixed cost of making a SciPy matrix."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.graph import Matrix
from steadygraph.models.features.edit import put

Positions = NDArray[np.int64]
Reals = NDArray[np.float64]


@dataclass(frozen=True)
class SparseRows:
    """In CSR form, with the columns of the whole matrix."""

    starts: Positions
    columns: Positions
    weights: NDArray[np.float32]

    @classmethod
    def of(cls, matrix: sparse.csr_array, nodes: Positions) -> "SparseRows":
        """A node past the last of `matrix` has an empty row."""
        return cls(matrix.indptr, matrix.indices, matrix.data).take(nodes)

    @classmethod
    def empty(cls, count: int) -> Self:
        return cls(np.zeros(count + 1, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))

    def take(self, rows: Positions) -> "SparseRows":
        first = self.starts.take(rows, mode="clip").astype(np.int64)
        lengths = self.starts.take(rows + 1, mode="clip") - first
        starts = np.concatenate([[0], np.cumsum(lengths)])
        cells = np.repeat(first - starts[:-1], lengths) + np.arange(starts[-1])
        return SparseRows(starts, self.columns[cells].astype(np.int64), self.weights[cells])

    @cached_property
    def owners(self) -> Positions:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def sums(self, values: NDArray[np.floating]) -> Reals:
        return np.bincount(self.owners, values, len(self.starts) - 1).astype(np.float64)

    @classmethod
    def counting(cls, rows: Positions, columns: Positions, height: int) -> Self:
        """How often each cell is named."""
        cells, counts = np.unique(rows << 32 | columns, return_counts=True)
        starts = cells.searchsorted(np.arange(height + 1) << 32)
        return cls(starts, cells & 0xFFFFFFFF, counts.astype(np.float32))

    def as_matrix(self, width: int) -> sparse.csr_array:
        parts = self.weights, self.columns.astype(np.int32), self.starts.astype(np.int32)
        return sparse.csr_array(parts, shape=(len(self.starts) - 1, width))

    def followed_by(self, other: "SparseRows") -> "SparseRows":
        return SparseRows(
            np.concatenate([self.starts, other.starts[1:] + self.starts[-1]]),
            np.concatenate([self.columns, other.columns]),
            np.concatenate([self.weights, other.weights]),
        )


class PatchedRows:
    """A sparse matrix in which rows are replaced or added, without a copy of the others."""

    def __init__(self, stored: sparse.csr_array) -> None:
        self._stored = stored
        self._patches: dict[int, tuple[Positions, NDArray[np.float32]]] = {}

    def __getitem__(self, nodes: Positions) -> SparseRows:
        rows, patches = SparseRows.of(self._stored, nodes), self._patches
        if not (at := patches and [n for n, node in enumerate(nodes.tolist()) if node in patches]):
            return rows
        columns, weights = zip(*map(patches.__getitem__, nodes[at].tolist()), strict=True)
        starts, order = np.cumsum([0, *map(len, columns)]), np.arange(len(nodes))
        order[at] = len(nodes) + np.arange(len(at))
        patched = SparseRows(starts, np.concatenate(columns), np.concatenate(weights))
        return rows.followed_by(patched).take(order)

    def replace(self, nodes: Positions, rows: SparseRows) -> None:
        for node, (start, end) in zip(nodes.tolist(), pairwise(rows.starts.tolist()), strict=True):
            self._patches[node] = rows.columns[start:end].copy(), rows.weights[start:end].copy()


def with_rows(top: Matrix, whole: Matrix | PatchedRows, nodes: Positions) -> Matrix:
    """`top`, and below it these rows of `whole`."""
    if not len(nodes):
        return top
    if isinstance(top, np.ndarray):
        return np.concatenate([top, cast(Matrix, whole)[nodes]])
    below = whole[nodes] if isinstance(whole, PatchedRows) else SparseRows.of(whole, nodes)
    return SparseRows(top.indptr, top.indices, top.data).followed_by(below).as_matrix(top.shape[1])


def written(stored: Any, nodes: Positions, rows: Matrix) -> Any:
    """An array or `PatchedRows`, with the first of `rows` as those of these nodes."""
    if isinstance(stored, np.ndarray):
        return put(stored, nodes, rows[: len(nodes)])
    stored.replace(nodes, SparseRows.of(rows, np.arange(len(nodes))))
    return stored
