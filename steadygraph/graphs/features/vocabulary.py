"""Text values as 0/1 columns: a category, a list of tags, or a node's neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.chunks import chunks
from steadygraph.graphs.graph import Graph

MOST_CATEGORIES = 256
MOST_TAGS = 50_000
MOST_LANDMARKS = 20_000


@dataclass(frozen=True)
class Vocabulary:
    column: str
    kind: Literal["category", "tags", "neighbours"]
    values: tuple[str, ...]
    has_other: bool = False
    """Whether a last column stands for all the values that were too rare to get their own."""

    @classmethod
    def of_column(cls, column: pl.Series) -> Self:
        tags = column.dtype == pl.List
        cells = (column.explode() if tags else column).drop_nulls().rename("value")
        counts = cells.value_counts().sort(["count", "value"], descending=[True, False])
        kept = counts["value"].head(MOST_TAGS if tags else MOST_CATEGORIES).sort()
        return cls(
            column.name, "tags" if tags else "category", tuple(kept), len(kept) < counts.height
        )

    @classmethod
    def of_neighbours(cls, graph: Graph) -> Self:
        """The best-connected nodes. Those that a node touches say where in the graph it lies."""
        degrees = graph.degrees
        least = np.sort(degrees)[-MOST_LANDMARKS:][:1]
        candidates = np.flatnonzero(degrees >= least)
        landmarks = candidates[np.argsort(-degrees[candidates], kind="stable")[:MOST_LANDMARKS]]
        landmarks = np.sort(landmarks[degrees[landmarks] > 0])
        return cls("neighbour", "neighbours", tuple(graph.ids.gather(landmarks)))

    @property
    def width(self) -> int:
        return len(self.values) + self.has_other

    @property
    def names(self) -> list[str]:
        values = (*self.values, "(other)") if self.has_other else self.values
        return [f"{self.column}={value}" for value in values]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {value: position for position, value in enumerate(self.values)}

    def weighted(self, bag: sparse.csr_array) -> sparse.csr_array:
        """An encoded matrix as it counts in model input, before its rows are normalised."""
        return bag

    def encode_column(self, column: pl.Series) -> tuple[sparse.csr_array, list[str]]:
        """The 0/1 matrix, and the values that have no column of their own."""
        frame = pl.DataFrame({"value": column}).with_row_index("row")
        frame = (frame.explode("value") if column.dtype == pl.List else frame).drop_nulls()
        codes = self._codes(frame["value"])
        unseen = frame["value"].filter(pl.Series(codes < 0)).unique(maintain_order=True)
        return self._matrix(frame["row"].to_numpy(), codes, len(column)), unseen.to_list()

    def encode_lists(self, lists: Sequence[Sequence[str]]) -> tuple[sparse.csr_array, list[str]]:
        """As `encode_column`, without the fixed cost of Polars."""
        known, indices, indptr = self.positions, [], [0]
        for values in lists:
            codes = {known.get(value, len(known)) for value in values}
            indices += sorted(code for code in codes if code < self.width)
            indptr.append(len(indices))
        parts = np.ones(len(indices), np.float32), np.int32(indices), np.int32(indptr)  # type: ignore[arg-type]
        unseen = dict.fromkeys(value for values in lists for value in values if value not in known)
        return sparse.csr_array(parts, shape=(len(lists), self.width)), list(unseen)

    def encode_neighbours(self, graph: Graph) -> sparse.csr_array:
        codes, adjacency = self._codes(graph.ids), graph.adjacency
        blocks = []
        for nodes in chunks(graph.node_count):
            starts = adjacency.indptr[nodes.start : nodes.stop + 1]
            rows = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
            neighbours = codes.take(adjacency.indices[starts[0] : starts[-1]])
            blocks.append(self._matrix(rows, neighbours, len(starts) - 1))
        return sparse.vstack(blocks or [self._matrix(codes, codes, 0)], format="csr")

    def _codes(self, values: pl.Series) -> NDArray[np.int32]:
        codes = values.cast(pl.Enum(self.values), strict=False).to_physical()
        return codes.cast(pl.Int32).fill_null(-1).to_numpy()

    def _matrix(
        self, rows: NDArray[np.integer], codes: NDArray[np.int32], height: int
    ) -> sparse.csr_array:
        if self.has_other:
            codes = np.where(codes < 0, np.int32(len(self.values)), codes)
        known = codes >= 0
        places = rows[known].astype(np.int32), codes[known]
        ones = np.ones(len(places[0]), dtype=bool)
        return sparse.csr_array((ones, places), shape=(height, self.width)).astype(np.float32)
