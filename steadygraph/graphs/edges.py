"""Edge rows as they were sent. The symmetric adjacency is a view made from them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.chunks import SortedPairs, chunks

NO_CATEGORY = -1


def are_midnights(seconds: NDArray[np.float64]) -> bool:
    """Whether times are dates without a time of day."""
    return not any((seconds[chunk] % 86_400 > 0).any() for chunk in chunks(len(seconds)))


@dataclass(frozen=True)
class Categories:
    """One of a few names for each row."""

    codes: NDArray[np.int32]
    """Positions in `names`, or `NO_CATEGORY`."""
    names: tuple[str, ...]

    @classmethod
    def of(cls, text: pl.Series) -> Self:
        names = text.drop_nulls().unique().sort()
        codes = text.cast(pl.Enum(names)).to_physical().cast(pl.Int32).fill_null(NO_CATEGORY)
        return cls(codes.to_numpy(writable=True), tuple(names))

    @classmethod
    def all(cls, name: str, count: int) -> Self:
        return cls(np.zeros(count, np.int32), (name,))

    def as_text(self) -> pl.Series:
        return pl.Series([None, *self.names], dtype=pl.String).gather(self.codes + 1)

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, codes=self.codes[rows])

    def counts(self) -> dict[str, int]:
        counts = np.zeros(len(self.names) + 1, np.int64)
        for chunk in chunks(len(self.codes)):
            counts += np.bincount(self.codes[chunk] + 1, minlength=len(counts))
        return dict(zip(self.names, counts[1:].tolist(), strict=True))

    def at(self, rows: NDArray[Any]) -> list[str | None]:
        return [None if code < 0 else self.names[code] for code in self.codes[rows].tolist()]

    def recoded(self, names: tuple[str, ...]) -> NDArray[np.int32]:
        """The codes as positions in `names`; `NO_CATEGORY` for a name that is not there."""
        if names[: len(self.names)] == self.names:
            return self.codes
        places = {name: place for place, name in enumerate(names)}
        codes = [*(places.get(name, NO_CATEGORY) for name in self.names), NO_CATEGORY]
        return np.array(codes, np.int32)[self.codes]


@dataclass(frozen=True)
class Incidence:
    """Edge rows by one of their ends: node i has `rows[starts[i] : starts[i + 1]]`, ascending."""

    starts: NDArray[np.int64]
    rows: NDArray[np.int32]

    @classmethod
    def of(cls, ends: NDArray[np.int32], node_count: int) -> Self:
        pairs = SortedPairs(len(ends))
        for chunk in chunks(len(ends)):
            pairs.add(ends[chunk], np.arange(chunk.start, chunk.stop, dtype=np.int32))
        return cls(*pairs.by_node(node_count))

    def at(self, node: int) -> NDArray[np.int32]:
        return self.rows[self.starts[node] : self.starts[node + 1]]


@dataclass(frozen=True)
class EdgeRows:
    """Every row in the order sent, with repeats and self-loops. Ends are node positions."""

    node_count: int
    source: NDArray[np.int32]
    target: NDArray[np.int32]
    directed: bool = False
    """Whether source and target differ in meaning."""
    types: Categories | None = None
    times: NDArray[np.float64] | None = None
    """In the unit that `Graph.dated` tells. NaN marks a row without one."""
    numbers: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    """Numeric attributes to learn from, the weight among them. NaN marks a missing value."""
    categories: dict[str, Categories] = field(default_factory=dict)
    """Categorical attributes to learn from."""
    weight_column: str | None = None
    """Which of `numbers` weights the adjacency."""
    unused: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Columns that are kept to be read back, and not learned from. One that shares the name of an
    attribute holds those of its cells that could not be read."""
    flags: tuple[str, ...] = ()
    """Which of `numbers` were sent as true and false."""
    amount_column: str | None = None
    """Which of `numbers` is the money."""
    currency_column: str | None = None
    """Which of `categories` is the money's unit."""

    @classmethod
    def of_pairs(cls, adjacency: sparse.csr_array) -> Self:
        """One undirected row for each linked pair, for a graph that kept nothing more."""
        upper = sparse.triu(adjacency, format="coo")
        weighted = bool((upper.data != 1).any())
        return cls(
            adjacency.shape[0],
            upper.row.astype(np.int32),
            upper.col.astype(np.int32),
            numbers={"weight": upper.data.astype(np.float64)} if weighted else {},
            weight_column="weight" if weighted else None,
        )

    def __len__(self) -> int:
        return len(self.source)

    @property
    def weights(self) -> NDArray[np.float64] | None:
        """Each row's weight in the adjacency, where a missing one is 1."""
        if self.weight_column is None:
            return None
        weights = self.numbers[self.weight_column]
        missing = np.isnan(weights)
        return np.where(missing, 1.0, weights) if missing.any() else weights

    def indexed(self, leaving: Incidence, arriving: Incidence) -> Self:
        """These rows, with indexes that are already known."""
        vars(self).update(leaving=leaving, arriving=arriving)
        return self

    def touching(self, node: int) -> NDArray[np.int32]:
        """The rows with this node at either end, ascending."""
        return np.union1d(self.leaving.at(node), self.arriving.at(node))

    def are_mirrored(self) -> bool:
        """Whether each row has a twin that runs the other way, alike in all else."""
        if not np.array_equal(self.leaving.starts, self.arriving.starts):
            return False
        twins = replace(self, source=self.target, target=self.source)
        return np.array_equal(self._sorted_digests(), twins._sorted_digests())

    def _sorted_digests(self) -> NDArray[np.uint64]:
        digests = np.empty(len(self), np.uint64)
        for chunk in chunks(len(self), 2**20):
            digests[chunk] = self.digests(chunk)
        digests.sort()
        return digests

    def digests(self, rows: slice = slice(None)) -> NDArray[np.uint64]:
        """For each row, a hash of all that is learned from it."""
        parts = self.types, *self.categories.values()
        coded = (None if part is None else part.codes for part in parts)
        columns = (self.source, self.target, self.times, *self.numbers.values(), *coded)
        named = {str(at): column[rows] for at, column in enumerate(columns) if column is not None}
        return pl.DataFrame(named).hash_rows().to_numpy()

    @property
    def period(self) -> tuple[float, float] | None:
        """The first and the last time."""
        if self.times is None or np.isnan(first := np.fmin.reduce(self.times, initial=np.nan)):
            return None
        return float(first), float(np.fmax.reduce(self.times))

    @cached_property
    def on_whole_days(self) -> bool:
        return self.times is not None and are_midnights(self.times)

    @cached_property
    def leaving(self) -> Incidence:
        return Incidence.of(self.source, self.node_count)

    @cached_property
    def arriving(self) -> Incidence:
        return Incidence.of(self.target, self.node_count)

    def take(self, rows: NDArray[np.integer]) -> Self:
        return replace(
            self,
            source=self.source[rows],
            target=self.target[rows],
            types=None if self.types is None else self.types.take(rows),
            times=None if self.times is None else self.times[rows],
            numbers={name: values[rows] for name, values in self.numbers.items()},
            categories={name: values.take(rows) for name, values in self.categories.items()},
            unused=self.unused[rows] if self.unused.width else self.unused,
        )

    def among(self, nodes: NDArray[np.integer]) -> Self:
        """The rows between these distinct nodes, whose positions become their places here."""
        places = np.full(self.node_count, -1, np.int32)
        places[nodes] = np.arange(len(nodes))
        kept = self.take(np.flatnonzero((places[self.source] >= 0) & (places[self.target] >= 0)))
        source, target = places[kept.source], places[kept.target]
        return replace(kept, node_count=len(nodes), source=source, target=target)
