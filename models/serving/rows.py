"""A few rows of a sparse matrix, without the fixed cost of making a SciPy matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.graph import Matrix

Positions = NDArray[np.int64]
Reals = NDArray[np.float64]


@dataclass(frozen=True)
class SparseRows:
    """In CSR form, with the columns of the whole matrix."""

    starts: Positions
    columns: Positions
    weights: NDArray[np.float32]

    @classmethod
    def of(cls, matrix: sparse.csr_array, nodes: Positions) -> Self:
        """A node past the last of `matrix` has an empty row."""
        first = matrix.indptr.take(nodes, mode="clip").astype(np.int64)
        lengths = matrix.indptr.take(nodes + 1, mode="clip") - first
        starts = np.concatenate([[0], np.cumsum(lengths)])
        cells = np.repeat(first - starts[:-1], lengths) + np.arange(starts[-1])
        return cls(starts, matrix.indices[cells].astype(np.int64), matrix.data[cells])

    @classmethod
    def empty(cls, count: int) -> Self:
        return cls(np.zeros(count + 1, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))

    @cached_property
    def owners(self) -> Positions:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def sums(self, values: NDArray[np.floating]) -> Reals:
        return np.bincount(self.owners, values, len(self.starts) - 1).astype(np.float64)

    def as_matrix(self, width: int) -> sparse.csr_array:
        parts = self.weights, self.columns.astype(np.int32), self.starts.astype(np.int32)
        return sparse.csr_array(parts, shape=(len(self.starts) - 1, width))

    def followed_by(self, other: "SparseRows") -> "SparseRows":
        return SparseRows(
            np.concatenate([self.starts, other.starts[1:] + self.starts[-1]]),
            np.concatenate([self.columns, other.columns]),
            np.concatenate([self.weights, other.weights]),
        )


def with_rows(top: Matrix, whole: Matrix, nodes: Positions) -> Matrix:
    """`top`, and below it these rows of `whole`."""
    if not len(nodes):
        return top
    if isinstance(top, np.ndarray):
        return np.concatenate([top, whole[nodes]])
    rows = SparseRows(top.indptr, top.indices, top.data).followed_by(SparseRows.of(whole, nodes))
    return rows.as_matrix(top.shape[1])
