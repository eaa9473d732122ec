"""Where the kinds of column lie in `Features.raw`: numbers, then categories, then the bag.

The bag is the sparse columns of words and tags, and the table is all before it.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.graphs.graph import Matrix
from steadygraph.models.anomaly.evidence import Floats


@dataclass(frozen=True)
class FeatureBlocks:
    numbers: int
    """How many scaled columns can hold a wrong value; a degree cannot."""
    table: int
    """How many columns come before the bag."""
    width: int
    structural: bool
    """Whether the graph has no features, so that a node's row is its degree and neighbours."""
    has_words: bool
    """Whether the bag has uploaded numbers, and not only tags."""
    flags: list[int]
    """The scaled columns that hold 0 and 1."""
    zeros: Floats
    """What an uploaded zero becomes, in the scaled columns that are not dates."""
    fills: Floats
    """What a missing value becomes, in all scaled columns."""

    @classmethod
    def of(cls, transform: FeatureTransform) -> Self:
        kinds = [output.kind for output in transform.outputs]
        scaled = len(transform.scaled_names)
        numbers = 0 if transform.structural else scaled
        zeros, fills = transform.scaler.apply(
            np.tile(np.array([[0], [np.nan]], np.float32), scaled)
        )
        return cls(
            numbers=numbers,
            table=sum(kind not in ("word", "tags", "neighbours") for kind in kinds),
            width=len(kinds),
            structural=transform.structural,
            has_words="word" in kinds,
            flags=[column for column in range(numbers) if kinds[column] == "flag"],
            zeros=zeros[: min(numbers, len(transform.measures))],
            fills=fills[:numbers],
        )

    @property
    def has_bag(self) -> bool:
        return self.width > self.table

    def numbers_of(self, raw: Matrix) -> Floats:
        if not self.numbers:
            return np.empty((raw.shape[0], 0), np.float32)
        block = raw[:, : self.numbers]
        return block if isinstance(block, np.ndarray) else block.toarray()

    def bag_of(self, raw: Matrix) -> sparse.csr_array:
        return raw[:, self.table :] if self.table else raw


def row_sums(values: NDArray[Any], matrix: sparse.csr_array) -> NDArray[np.float64]:
    """For each row, the sum of `values`, which has an entry for each of the matrix's."""
    sums = np.zeros(matrix.shape[0])
    filled = matrix.indptr[:-1] < matrix.indptr[1:]
    sums[filled] = np.add.reduceat(values, matrix.indptr[:-1][filled], dtype=np.float64)
    return sums
