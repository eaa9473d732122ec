"""From a graph to a table of named columns, one row a node."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.features.transform import Features, FeatureTransform
from steadygraph.graphs.graph import Graph
from steadygraph.models.activity.columns import Column, stretched
from steadygraph.models.activity.edit import Edit
from steadygraph.models.activity.own import Own, Table
from steadygraph.schemas.common import Message

Known = NDArray[np.integer]
"""The class of each node whose label may be seen, else -1."""


@dataclass(frozen=True)
class Describer:
    own: Own
    hops: int = 2

    @classmethod
    def fit(
        cls,
        graph: Graph,
        transform: FeatureTransform,
        features: Features,
        classes: int | Sequence[str],
        *,
        edge_activity: bool,
        as_of: bool,
    ) -> Self:
        """`classes` is their number or their names. With none there are no label columns."""
        return cls(Own.fit(graph, transform, features))

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        base = [*self.own.columns, Column("partners", "activity", stretched(), "{} partners")]
        around = [
            replace(each, name=f"{each.name}, mean {where}", group="neighbours", phrase="")
            for where in ("of partners", "two steps away")
            for each in base
        ]
        return (*(replace(each, local=True) for each in base), *around)

    @property
    def label_columns(self) -> slice:
        """The last columns, which alone depend on `known`."""
        return slice(sum(each.group != "labels" for each in self.columns), len(self.columns))

    def warnings(self, graph: Graph) -> list[Message]:
        """What the graph lacks of the edges that were fitted."""
        return []

    def table(self, graph: Graph, features: Features, known: Known) -> Table:
        """Nodes x `columns`, NaN where undefined."""
        return _means(graph.adjacency, self.own.table(features))

    def label_table(self, graph: Graph, features: Features, known: Known) -> Table:
        """`table(...)[:, label_columns]`, at a small part of its cost."""
        return np.empty((graph.node_count, 0), np.float32)

    def anchored(self, graph: Graph, features: Features, known: Known) -> "Anchored":
        return Anchored(graph, self.own, self.own.table(features))

    def to_state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        return {}, self.own.to_arrays()

    @classmethod
    def from_state(
        cls, stored: dict[str, Any], arrays: dict[str, NDArray[Any]], transform: FeatureTransform
    ) -> Self:
        try:
            return cls(Own.from_arrays(arrays, transform))
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise InvalidInputError(
                "The model's description of its columns is damaged. Download the model again.",
                code="damaged_model",
            ) from error


@dataclass(frozen=True)
class Anchored:
    graph: Graph
    own: Own
    stored: Table

    @property
    def size_bytes(self) -> int:
        return self.stored.nbytes

    def rows(self, nodes: NDArray[np.integer], edit: Edit | None = None) -> Table:
        """The rows that `Describer.table` would give these nodes on the edited graph."""
        if edit is None:
            return _means(self.graph.adjacency, self.stored)[nodes]
        count = max(len(self.stored), int(edit.nodes.max(initial=-1)) + 1)
        own = np.pad(self.stored, ((0, count - len(self.stored)), (0, 0)))
        own[edit.nodes] = self.own.table(edit.features)
        links = sparse.lil_array((count, count), dtype=np.float32)
        links[self.graph.adjacency.nonzero()] = 1
        for value, ends in ((0, edit.removed.T), (1, edit.added)):
            if ends is not None:
                source, target = (
                    ends if isinstance(ends, np.ndarray) else (ends.source, ends.target)
                )
                links[source, target] = links[target, source] = value
        links.setdiag(0)
        return _means(sparse.csr_array(links), own)[nodes]


def _means(adjacency: sparse.csr_array, own: Table) -> Table:
    links = adjacency.astype(bool).astype(np.float64)
    hops = [np.c_[own, np.log1p(links.sum(axis=1))]]
    for _ in range(2):
        counts = links @ np.isfinite(hops[-1])
        hops.append(links @ np.nan_to_num(hops[-1]) / np.where(counts > 0, counts, np.nan))
    return np.hstack(hops, dtype=np.float32)
