"""A few rows of an adjacency matrix, without the fixed cost of making a SciPy matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Positions = NDArray[np.int64]
Reals = NDArray[np.float64]


@dataclass(frozen=True)
class Rows:
    """In CSR form. Columns are positions in the whole graph."""

    starts: Positions
    columns: Positions
    weights: NDArray[np.float32]

    @classmethod
    def of(cls, adjacency: sparse.csr_array, nodes: Positions) -> Self:
        """A node past the last of `adjacency` has an empty row."""
        first = adjacency.indptr.take(nodes, mode="clip").astype(np.int64)
        lengths = adjacency.indptr.take(nodes + 1, mode="clip") - first
        starts = np.concatenate([[0], np.cumsum(lengths)])
        cells = np.repeat(first - starts[:-1], lengths) + np.arange(starts[-1])
        return cls(starts, adjacency.indices[cells].astype(np.int64), adjacency.data[cells])

    @classmethod
    def empty(cls, count: int) -> Self:
        return cls(np.zeros(count + 1, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))

    @cached_property
    def owners(self) -> Positions:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def sums(self, values: NDArray[np.floating]) -> Reals:
        return np.bincount(self.owners, values, len(self.starts) - 1).astype(np.float64)

    def followed_by(self, other: "Rows") -> "Rows":
        return Rows(
            np.concatenate([self.starts, other.starts[1:] + self.starts[-1]]),
            np.concatenate([self.columns, other.columns]),
            np.concatenate([self.weights, other.weights]),
        )
