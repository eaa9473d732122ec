"""Features reduced to the few directions in which neighbourhoods differ most."""

from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.graph import Matrix
from steadygraph.models.anomaly.evidence import Floats, Mask
from steadygraph.models.anomaly.feature_blocks import FeatureBlocks, row_sums
from steadygraph.models.anomaly.linear import leading_directions, squared_lengths
from steadygraph.models.kernels.jit import allocating
from steadygraph.models.nn.ops.blocks import rows_of

DIMENSIONS = 16
_LARGEST_VALUE = 4.0
"""One wild cell must not decide what a node resembles."""


@dataclass(frozen=True)
class Direction:
    """Vectors centred and brought to a length near 1. Short ones say little, and stay short."""

    centre: Floats
    softness: Floats
    """Added to each squared length before dividing by its root."""

    @classmethod
    def fit(cls, vectors: Floats) -> Self:
        centre = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        typical = np.median(squared_lengths(vectors - centre))
        return cls(centre, np.array([0.25 * typical + 1e-8], np.float32))

    @property
    def unit(self) -> float:
        """The typical length before scaling."""
        return 2 * float(np.sqrt(self.softness[0]))

    def apply(self, vectors: Floats) -> Floats:
        centred = vectors - self.centre
        centred /= np.sqrt(squared_lengths(centred) + self.softness)[:, None]
        return centred


@dataclass(frozen=True)
class RowEmbedding:
    layout: FeatureBlocks
    weights: Floats
    """For each column of the bag its inverse document frequency, and one scale for the table."""
    projection: Floats
    direction: Direction

    @classmethod
    def fit(
        cls, raw: Matrix, layout: FeatureBlocks, adjacency: sparse.csr_array, sound: Mask
    ) -> Self:
        weights = _column_weights(raw[np.flatnonzero(sound)], layout)
        rows = _weighted(raw, layout, weights)
        with_self = adjacency + sparse.eye_array(*adjacency.shape, dtype=np.float32)
        mean = neighbour_mean(with_self.tocsr(), sound)[0]

        def gram_times(basis: Floats) -> Floats:
            smooth = mean @ (rows @ basis)
            product: Floats = rows.T @ (mean.T @ (smooth - smooth.mean(axis=0)))
            return product

        projection = leading_directions(gram_times, layout.width, DIMENSIONS)[1]
        return cls(layout, weights, projection, Direction.fit((rows @ projection)[sound]))

    def weighted(self, raw: Matrix) -> Matrix:
        """Rows in which the table and the bag each have a length of about 1."""
        return _weighted(raw, self.layout, self.weights)

    def word_totals(self, raw: sparse.csr_array) -> tuple[Floats, Floats]:
        """Each row's count of words, and that count with common words weighing more."""
        present = raw.data != 0
        commonness = np.exp(-self.weights[raw.indices] / 2)
        return row_sums(present, raw), row_sums(commonness * present, raw)

    def embed(self, raw: Matrix, rows: slice) -> Floats:
        block = raw[rows] if isinstance(raw, np.ndarray) else rows_of(raw, rows)
        return self.project(self.weighted(block))

    def project(self, weighted: Matrix) -> Floats:
        return self.direction.apply(weighted @ self.projection)


def neighbour_mean(adjacency: sparse.csr_array, sound: Mask) -> tuple[sparse.csr_array, Floats]:
    """The operator that averages over each row's sound neighbours, and how many there are."""
    shares = sound[adjacency.indices].astype(np.float32)
    counts = row_sums(shares, adjacency).astype(np.float32)
    shares /= np.repeat(np.maximum(counts, 1), np.diff(adjacency.indptr))
    mean = copy(adjacency)
    mean.data = shares
    return mean, counts


def _column_weights(raw: Matrix, layout: FeatureBlocks) -> Floats:
    weights = np.empty(layout.width, np.float32)
    if layout.table:
        table = raw[:, : layout.table]
        squares = np.minimum(table**2 if isinstance(table, np.ndarray) else table.data**2, 16)
        weights[: layout.table] = 1 / np.sqrt(max(squares.sum() / raw.shape[0], 1))
    if layout.has_bag:
        bag = layout.bag_of(raw)
        documents = np.bincount(bag.indices, minlength=bag.shape[1])
        weights[layout.table :] = np.log((raw.shape[0] + 2) / (documents + 1))
    return weights


def _weighted(raw: Matrix, layout: FeatureBlocks, weights: Floats) -> Matrix:
    if isinstance(raw, np.ndarray):
        rows = np.clip(raw, -_LARGEST_VALUE, _LARGEST_VALUE)
        rows *= weights
        return rows
    starts, columns = raw.indptr.astype(np.int64), raw.indices.astype(np.int32, copy=False)
    rows = copy(raw)  # Shares the index arrays, and skips the checks of a new matrix.
    rows.data = _weighted_entries(starts, columns, raw.data, weights, layout.table)
    return rows


@allocating
def _weighted_entries(
    starts: NDArray[np.int64], columns: NDArray[np.int32], data: Floats, weights: Floats, table: int
) -> NDArray[np.float32]:
    values = np.empty(len(data), np.float32)
    for row in range(len(starts) - 1):
        squares = 1e-100
        for entry in range(starts[row], starts[row + 1]):
            if columns[entry] >= table:
                squares += (np.float64(data[entry]) * weights[columns[entry]]) ** 2
        for entry in range(starts[row], starts[row + 1]):
            if columns[entry] >= table:
                value = data[entry] / np.sqrt(squares)
            else:
                value = min(max(data[entry], -_LARGEST_VALUE), _LARGEST_VALUE)
            values[entry] = value * weights[columns[entry]]
    return values
