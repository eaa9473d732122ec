"""A graph in memory, as every reader produces it and every model takes it."""

from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

Matrix: TypeAlias = NDArray[np.float32] | sparse.csr_array

UNLABELLED = -1
NO_SPLIT, TRAIN, VAL, TEST = 0, 1, 2, 3
SPLIT_NAMES = (None, "train", "val", "test")


def vector_names(column: str, length: int) -> tuple[str, ...]:
    """Names for the entries of a list of numbers. A nameless vector is called "features"."""
    return tuple(f"{column}[{position}]" for position in range(length))


@dataclass(frozen=True)
class Attributes:
    """Node features as uploaded. A fitted `FeatureTransform` turns them into model input."""

    numbers: Matrix
    """Nodes x numeric columns. NaN marks a missing value."""
    number_names: tuple[str, ...]
    others: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Categories (String), dates (Datetime) and tags (List of String), one row a node."""

    @property
    def filled_others(self) -> list[pl.Series]:
        """An empty column is kept only so that a model trained on it finds it here."""
        return [column for column in self.others if column.count()]

    def take(self, nodes: NDArray[np.integer]) -> Self:
        others = self.others[nodes] if self.others.width else self.others
        return replace(self, numbers=self.numbers[nodes], others=others)


@dataclass(frozen=True)
class Graph:
    """An undirected graph. Nodes are addressed by position; `ids` holds the user's names."""

    ids: pl.Series
    adjacency: sparse.csr_array
    """Symmetric float32 edge weights, with sorted indices and no self-loops."""
    attributes: Attributes
    labels: NDArray[np.int32]
    """Positions in `classes`, or `UNLABELLED`."""
    classes: tuple[str, ...]
    split: NDArray[np.int8] | None = None
    """`NO_SPLIT`, `TRAIN`, `VAL` or `TEST` for each node; None if the upload gave no split."""

    @property
    def node_count(self) -> int:
        return len(self.ids)

    @property
    def edge_count(self) -> int:
        return int(self.adjacency.nnz) // 2

    @property
    def degrees(self) -> NDArray[np.int32]:
        return np.asarray(np.diff(self.adjacency.indptr), dtype=np.int32)

    @property
    def weighted(self) -> bool:
        return bool((self.adjacency.data != 1).any())

    def subgraph(self, nodes: NDArray[np.integer]) -> Self:
        """These nodes, in this order, and the edges among them."""
        adjacency = self.adjacency[nodes][:, nodes]
        adjacency.sort_indices()
        return replace(
            self,
            ids=self.ids.gather(nodes),
            adjacency=adjacency,
            attributes=self.attributes.take(nodes),
            labels=self.labels[nodes],
            split=None if self.split is None else self.split[nodes],
        )
