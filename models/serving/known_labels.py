"""The labels that a model may see around a node, carried from graph to graph by id."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.graph import TEST, UNLABELLED, VAL, Graph
from steadygraph.models.tasks.examples import Examples

_FEWEST_MATCHES = 10


@dataclass(frozen=True)
class KnownLabels:
    """The training nodes that have a neighbour, each with its class and one of those."""

    ids: pl.Series
    labels: NDArray[np.int32]
    witnesses: pl.Series
    withheld: pl.DataFrame | None = None
    """The `id` and `label` of the other nodes that had one in training, such as those of the test.
    They stay unseen, and any other label is news. A node that had a verdict has one more row, with
    no label, as the upload that it overruled is no news. If None, as in format 2, nothing is."""

    @classmethod
    def of(cls, graph: Graph, known: NDArray[np.int32]) -> Self:
        nodes = np.flatnonzero((known != UNLABELLED) & (graph.degrees > 0))
        first_neighbours = graph.adjacency.indices[graph.adjacency.indptr[nodes]]
        return cls(graph.ids.gather(nodes), known[nodes], graph.ids.gather(first_neighbours))

    def withholding(self, graph: Graph, classes: tuple[str, ...], among: NDArray[np.bool_]) -> Self:
        """`graph` is the job's whole graph, of which the fit may have seen a part."""
        given = pl.DataFrame({"id": graph.ids, "label": _coded(graph, classes)})
        given = given.filter(pl.Series(among), pl.col("label") != UNLABELLED)
        shown = pl.DataFrame({"id": self.ids, "label": self.labels})
        withheld = given.join(shown, ["id", "label"], "anti", maintain_order="left")
        reviewed = pl.DataFrame({"id": graph.ids.filter(Examples(graph).reviewed)})
        reviewed = reviewed.with_columns(label=pl.lit(UNLABELLED, pl.Int32))
        return replace(self, withheld=pl.concat([withheld, reviewed]))

    def on(self, graph: Graph, classes: tuple[str, ...]) -> tuple[NDArray[np.int32], bool]:
        """The class of each node whose label may be seen, and whether these are the model's own.

        Ids such as 0, 1, 2 recur in unrelated graphs, so they count only if most of them still
        have their label or their neighbour. Otherwise the graph's own labels serve.
        """
        given = _coded(graph, classes)
        nodes, witnesses = _positions(graph.ids, self.ids), _positions(graph.ids, self.witnesses)
        here = nodes >= 0
        nodes, witnesses, labels = nodes[here], witnesses[here], self.labels[here]
        if len(nodes) >= max(min(_FEWEST_MATCHES, len(self.ids)), 1):
            linked = (witnesses >= 0) & (graph.adjacency[nodes, np.maximum(witnesses, 0)] != 0)
            if linked.mean() >= 0.5 or _agree(given[nodes], labels):
                known = np.full(graph.node_count, UNLABELLED, np.int32)
                known[nodes] = labels
                return np.where(self.news(graph, classes), given, known), True
        if graph.split is not None:
            given[(graph.split == VAL) | (graph.split == TEST)] = UNLABELLED
        return given, not (len(self.ids) or graph.edge_count)

    def news(self, graph: Graph, classes: tuple[str, ...]) -> NDArray[np.bool_]:
        """The nodes that have gained a label since training, or another one."""
        given = _coded(graph, classes)
        if self.withheld is None:
            return np.zeros(graph.node_count, bool)
        news, uploaded = given != UNLABELLED, ~Examples(graph).reviewed
        for ids, labels in ((self.ids, self.labels), self.withheld):
            nodes, labels = _positions(graph.ids, ids), np.asarray(labels)
            is_old = np.where(labels == UNLABELLED, uploaded[nodes], given[nodes] == labels)
            news[nodes[(nodes >= 0) & is_old]] = False
        return np.asarray(news)

    def to_json(self) -> dict[str, Any]:
        stored = {"ids": self.ids, "labels": pl.Series(self.labels), "witnesses": self.witnesses}
        withheld = None if self.withheld is None else self.withheld.to_dict(as_series=False)
        return {name: values.to_list() for name, values in stored.items()} | {"withheld": withheld}

    @classmethod
    def from_json(cls, stored: dict[str, Any], classes: int) -> Self:
        ids, witnesses = (pl.Series(stored[name], dtype=pl.String) for name in ("ids", "witnesses"))
        labels = np.array(stored["labels"], np.int32)
        if not (
            labels.shape == (len(ids),) == (len(witnesses),)
            and ((labels >= 0) & (labels < classes)).all()
        ):
            raise ValueError("its known labels are wrong")
        if (withheld := stored.get("withheld")) is not None:
            names, codes = pl.Series(withheld["id"], dtype=pl.String), withheld["label"]
            if np.shape(codes) != (len(names),):
                raise ValueError("its withheld labels are wrong")
            withheld = pl.DataFrame({"id": names, "label": np.array(codes, np.int32)})
        return cls(ids, labels, witnesses, withheld)


def _coded(graph: Graph, classes: tuple[str, ...]) -> NDArray[np.int32]:
    """The graph's labels as positions in a model's classes."""
    places = {name: place for place, name in enumerate(classes)}
    codes = [*(places.get(name, UNLABELLED) for name in graph.classes), UNLABELLED]
    return np.array(codes, np.int32)[graph.labels]


def _positions(ids: pl.Series, wanted: pl.Series) -> NDArray[np.int64]:
    places = pl.int_range(len(ids), eager=True)
    return wanted.replace_strict(ids, places, default=-1, return_dtype=pl.Int64).to_numpy()


def _agree(given: NDArray[np.int32], remembered: NDArray[np.int32]) -> bool:
    """In each class, as a common one would agree by chance."""
    labelled = given != UNLABELLED
    given, remembered = given[labelled], remembered[labelled]
    agreeing = np.bincount(remembered, given == remembered)
    return len(given) >= _FEWEST_MATCHES and bool((agreeing >= 0.9 * np.bincount(remembered)).all())
