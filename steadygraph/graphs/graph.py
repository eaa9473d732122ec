"""A graph in memory, as every reader produces it and every model takes it."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.edges import Categories, EdgeRows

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
    texts: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Prose (String), one row a node."""

    @property
    def filled_others(self) -> list[pl.Series]:
        """An empty column is kept only so that a model trained on it finds it here."""
        return [column for column in self.others if column.count()]

    def without(self, names: Collection[str]) -> Self:
        kept = [at for at, name in enumerate(self.number_names) if name not in names]
        return replace(
            self,
            numbers=self.numbers[:, kept] if len(kept) < len(self.number_names) else self.numbers,
            number_names=tuple(self.number_names[at] for at in kept),
            others=pl.DataFrame([column for column in self.others if column.name not in names]),
            texts=pl.DataFrame([column for column in self.texts if column.name not in names]),
        )

    def take(self, nodes: NDArray[np.integer] | slice) -> Self:
        others, texts = (part[nodes] if part.width else part for part in (self.others, self.texts))
        return replace(self, numbers=self.numbers[nodes], others=others, texts=texts)

    def updated(
        self, nodes: NDArray[np.integer], rows: "Attributes", whole: NDArray[np.bool_] | None = None
    ) -> Self:
        """With each row laid over its node's in turn, in the columns that both have.

        A blank cell changes nothing, except in the rows that are `whole`. Sparse numbers do not
        tell a blank from a zero, so they count as one cell.
        """
        if not len(nodes):
            return self
        count = self.numbers.shape[0]
        whole = np.zeros(len(nodes), bool) if whole is None else whole

        def sources(given: NDArray[np.bool_]) -> NDArray[np.intp]:
            found, used = np.arange(count), np.flatnonzero(given | whole)
            found[nodes[used]] = count + used
            return found

        def laid_over(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
            return old.with_columns(
                pl.concat([old[column.name], column])[sources(column.is_not_null().to_numpy())]
                for column in new
                if column.name in old
            )

        places = {name: at for at, name in enumerate(rows.number_names)}
        columns = np.array([places.get(name, -1) for name in self.number_names], np.intp)
        own = np.flatnonzero(columns >= 0)
        numbers, cells = self.numbers, rows.numbers[:, columns[own]]
        if isinstance(numbers, np.ndarray):
            numbers = numbers.copy()
            cells = cells if isinstance(cells, np.ndarray) else cells.toarray()
            row, column = np.nonzero(~np.isnan(cells) | whole[:, None])
            numbers[nodes[row], own[column]] = cells[row, column]
        else:
            cells = sparse.csr_array(cells)
            both = sparse.vstack([numbers, cells], format="csr")
            numbers = both[sources(np.diff(cells.indptr) > 0)]
        others, texts = laid_over(self.others, rows.others), laid_over(self.texts, rows.texts)
        return replace(self, numbers=numbers, others=others, texts=texts)


@dataclass(frozen=True)
class Changes:
    """Values that nodes were given, a row each time, in the order in which they took effect."""

    nodes: NDArray[np.int32]
    times: NDArray[np.float64]
    """From when each row holds, in the unit of the graph's times. -inf if it always did."""
    values: Attributes

    def take(self, rows: NDArray[np.integer]) -> "Changes":
        return Changes(self.nodes[rows], self.times[rows], self.values.take(rows))

    def among(self, nodes: NDArray[np.integer], node_count: int) -> "Changes":
        """Those of these distinct nodes, whose positions become their places here."""
        places = np.full(node_count, -1, np.int32)
        places[nodes] = np.arange(len(nodes))
        kept = self.take(np.flatnonzero(places[self.nodes] >= 0))
        return replace(kept, nodes=places[kept.nodes])


@dataclass(frozen=True)
class Graph:
    """Nodes are addressed by position; `ids` holds the user's names."""

    ids: pl.Series
    adjacency: sparse.csr_array
    """Symmetric float32 edge weights, with sorted indices and no self-loops."""
    attributes: Attributes
    labels: NDArray[np.int32]
    """Positions in `classes`, or `UNLABELLED`."""
    classes: tuple[str, ...]
    split: NDArray[np.int8] | None = None
    """`NO_SPLIT`, `TRAIN`, `VAL` or `TEST` for each node; None if the upload gave no split."""
    edge_rows: EdgeRows | None = None
    """None if only `adjacency` was kept, as in storage format 1. Read it through `edges`."""
    node_types: Categories | None = None
    node_times: NDArray[np.float64] | None = None
    """NaN marks a node without one."""
    dated: bool = False
    """Whether times, of nodes and edges, are seconds since 1970 in UTC, not the user's own unit."""
    type_column: str | None = None
    time_column: str | None = None
    """The node columns that types and times came from. They stay among `attributes`."""
    first_labels: NDArray[np.int32] | None = None
    """`labels` before any append or verdict. Splits are drawn from these, so test nodes stay."""
    label_times: NDArray[np.float64] | None = None
    """When each uploaded label became known. NaN marks a node without such a time."""
    labels_dated: bool = False
    """As `dated`, for `label_times`, whose unit may be another."""
    label_remarks: pl.Series | None = None
    """What each uploaded label said beyond its class, such as the kind of fraud."""
    label_chances: NDArray[np.float64] | None = None
    """The chance that a labelled node had of being reviewed, if the user knows it; else NaN."""
    inclusion: NDArray[np.float32] | None = None
    """For a verdict, its chance to have been drawn, or 0 if it was not; else NaN. Never stored."""
    history: Changes | None = None
    """For each node whose values changed at a known time: its whole first row, and each change.
    `attributes` are the latest values."""
    cells: dict[int, NDArray[np.uint8]] = field(default_factory=dict)
    """Tables of events as they were sent, by their first row's node. `cells_of` reads them."""
    provenance: dict[str, Any] = field(default_factory=dict)
    """What the upload noted for a later append, as JSON values. It is no part of the content."""

    @cached_property
    def edges(self) -> EdgeRows:
        return EdgeRows.of_pairs(self.adjacency) if self.edge_rows is None else self.edge_rows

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

    def as_of(self, time: float) -> Self:
        """With the nodes' values as they stood then, after any change at that very time.

        Nodes, edge rows and labels all stay.
        """
        if (history := self.history) is None or not (later := history.times > time).any():
            return self
        then = history.take(np.flatnonzero(~later))
        rows = then.take(np.flatnonzero(np.isin(then.nodes, history.nodes[later])))
        attributes = self.attributes.updated(rows.nodes, rows.values, np.isneginf(rows.times))
        return replace(self, attributes=attributes, history=then)

    def of_their_types(self, nodes: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """All nodes that share a type with one of these."""
        if self.node_types is None:
            return np.ones(self.node_count, bool)
        return np.isin(self.node_types.codes, np.unique(self.node_types.codes[nodes]))

    def subgraph(self, nodes: NDArray[np.integer]) -> Self:
        """These nodes, in this order, and the edges among them."""
        adjacency = self.adjacency[nodes][:, nodes]
        adjacency.sort_indices()

        def theirs(values: Any) -> Any:
            return None if values is None else values.take(nodes)

        return replace(
            self,
            ids=self.ids.gather(nodes),
            adjacency=adjacency,
            attributes=self.attributes.take(nodes),
            labels=self.labels[nodes],
            split=theirs(self.split),
            edge_rows=None if self.edge_rows is None else self.edge_rows.among(nodes),
            node_types=theirs(self.node_types),
            node_times=theirs(self.node_times),
            first_labels=theirs(self.first_labels),
            label_times=theirs(self.label_times),
            label_remarks=None if self.label_remarks is None else self.label_remarks.gather(nodes),
            label_chances=theirs(self.label_chances),
            inclusion=theirs(self.inclusion),
            history=self.history and self.history.among(nodes, self.node_count),
            cells={},
        )
