"""The labels that a model may see around a node, carried from graph to graph by id."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.graph import TEST, UNLABELLED, VAL, Graph

_FEWEST_MATCHES = 10


@dataclass(frozen=True)
class KnownLabels:
    """The training nodes that have a neighbour, each with its class and one of those."""

    ids: pl.Series
    labels: NDArray[np.int32]
    witnesses: pl.Series

    @classmethod
    def of(cls, graph: Graph, known: NDArray[np.int32]) -> Self:
        nodes = np.flatnonzero((known != UNLABELLED) & (graph.degrees > 0))
        first_neighbours = graph.adjacency.indices[graph.adjacency.indptr[nodes]]
        return cls(graph.ids.gather(nodes), known[nodes], graph.ids.gather(first_neighbours))

    def on(self, graph: Graph, classes: tuple[str, ...]) -> tuple[NDArray[np.int32], bool]:
        """The class of each node whose label may be seen, and whether these are the model's own.

        Ids such as 0, 1, 2 recur in unrelated graphs, so they count only if most of them still
        have their label or their neighbour. Otherwise the graph's own labels serve.
        """
        places = {name: place for place, name in enumerate(classes)}
        codes = [*(places.get(name, UNLABELLED) for name in graph.classes), UNLABELLED]
        given = np.array(codes, np.int32)[graph.labels]
        nodes, witnesses = _positions(graph.ids, self.ids), _positions(graph.ids, self.witnesses)
        here = nodes >= 0
        nodes, witnesses, labels = nodes[here], witnesses[here], self.labels[here]
        if len(nodes) >= max(min(_FEWEST_MATCHES, len(self.ids)), 1):
            linked = (witnesses >= 0) & (graph.adjacency[nodes, np.maximum(witnesses, 0)] != 0)
            if linked.mean() >= 0.5 or _agree(given[nodes], labels):
                known = np.full(graph.node_count, UNLABELLED, np.int32)
                known[nodes] = labels
                return known, True
        if graph.split is not None:
            given[(graph.split == VAL) | (graph.split == TEST)] = UNLABELLED
        return given, not (len(self.ids) or graph.edge_count)

    def to_json(self) -> dict[str, Any]:
        ids, witnesses = self.ids.to_list(), self.witnesses.to_list()
        return {"ids": ids, "labels": self.labels.tolist(), "witnesses": witnesses}

    @classmethod
    def from_json(cls, stored: dict[str, Any], classes: int) -> Self:
        ids, witnesses = (pl.Series(stored[name], dtype=pl.String) for name in ("ids", "witnesses"))
        labels = np.array(stored["labels"], np.int32)
        if not (
            labels.shape == (len(ids),) == (len(witnesses),)
            and ((labels >= 0) & (labels < classes)).all()
        ):
            raise ValueError("its known labels are wrong")
        return cls(ids, labels, witnesses)


def _positions(ids: pl.Series, wanted: pl.Series) -> NDArray[np.int64]:
    places = pl.int_range(len(ids), eager=True)
    return wanted.replace_strict(ids, places, default=-1, return_dtype=pl.Int64).to_numpy()


def _agree(given: NDArray[np.int32], remembered: NDArray[np.int32]) -> bool:
    """In each class, as a common one would agree by chance."""
    labelled = given != UNLABELLED
    given, remembered = given[labelled], remembered[labelled]
    agreeing = np.bincount(remembered, given == remembered)
    return len(given) >= _FEWEST_MATCHES and bool((agreeing >= 0.9 * np.bincount(remembered)).all())
