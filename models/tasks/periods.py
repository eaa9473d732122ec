"""A split by time, and the graph as it stood when validation ended."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.adjacency import adjacency_of
from steadygraph.graphs.graph import TEST, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.models.tasks.split import HELD_OUT_SHARE, first_labels

_OPENING = re.compile("creat|open|sign|regist|join|since|birth|born|found|start|first", re.I)


@dataclass(frozen=True)
class Periods:
    times: NDArray[np.float64]
    """Each node's own time, else that of its first edge; -inf if it has neither."""
    end_of_training: float
    end_of_validation: float

    @classmethod
    def of(cls, graph: Graph) -> Self | None:
        """None unless some labelled nodes are later than others."""
        times = _first_seen(graph)
        labelled = times[(first_labels(graph) != UNLABELLED) & np.isfinite(times)]
        earlier = labelled[labelled < labelled.max(initial=-np.inf)]
        if not len(earlier):
            return None
        shares = [1 - 2 * HELD_OUT_SHARE, 1 - HELD_OUT_SHARE]
        # Nodes of one time stay together, and the latest always test.
        last = min(np.quantile(labelled, shares[1], method="lower"), earlier.max())
        before = labelled[labelled < last]
        first = min(np.quantile(labelled, shares[0], method="lower"), before.max(initial=-np.inf))
        return cls(times, float(first if len(before) else last), float(last))

    @classmethod
    def of_own_split(cls, graph: Graph) -> Self | None:
        """If the graph has a split whose test comes after all that is learned from."""
        if graph.split is None:
            return None
        times, labelled = _first_seen(graph), first_labels(graph) != UNLABELLED
        train, val, test = (times[labelled & (graph.split == part)] for part in (TRAIN, VAL, TEST))
        if not (len(train) and len(test)):
            return None
        end = max(train.max(), val.max(initial=-np.inf))
        return cls(times, train.max(), end) if train.min() < test.min() >= end else None

    def can_train(self, graph: Graph) -> bool:
        """Whether the first period has two classes, or the only one."""
        labels, parts = first_labels(graph), self.parts()
        trained = set(labels[parts == TRAIN].tolist()) - {UNLABELLED}
        return len(trained) >= min(len(set(np.unique(labels).tolist()) - {UNLABELLED}), 2)

    def parts(self) -> NDArray[np.int8]:
        """Each node's period, coded as a split."""
        ends = [self.end_of_training, self.end_of_validation]
        return np.array([TRAIN, VAL, TEST], np.int8)[np.searchsorted(ends, self.times)]

    def past(self, graph: Graph) -> tuple[Graph, NDArray[np.intp]]:
        """All that a fit may see, and the positions of its nodes in `graph`."""
        nodes = np.flatnonzero(self.times <= self.end_of_validation)
        past = graph.subgraph(nodes)
        if past.edges.times is not None:
            edges = past.edges.take(np.flatnonzero(~(past.edges.times > self.end_of_validation)))
            past = replace(past, edge_rows=edges, adjacency=adjacency_of(edges))
        return past, nodes


def labels_events(graph: Graph) -> bool:
    """Whether the labelled nodes happen at their times, so that nothing later may judge them.

    The day on which an account was opened is no such time: all that it does comes afterwards.
    """
    labelled = first_labels(graph) != UNLABELLED
    if (times := graph.node_times) is None or not labelled.any():
        return False
    if np.isnan(times[labelled]).mean() > 0.5:
        return False
    if not _OPENING.search(graph.time_column or ""):
        return True
    edges = graph.edges
    happened = np.fmax(times[edges.source], times[edges.target])
    if edges.times is not None:
        happened = np.where(np.isnan(edges.times), happened, edges.times)
    later = [(happened > times[end])[labelled[end]] for end in (edges.source, edges.target)]
    return sum(map(np.sum, later)) <= sum(map(len, later)) / 3


def has_times(graph: Graph) -> bool:
    return graph.node_times is not None or (
        graph.edge_rows is not None and graph.edge_rows.times is not None
    )


def _first_seen(graph: Graph) -> NDArray[np.float64]:
    times, edges = np.full(graph.node_count, np.nan), graph.edges
    if edges.times is not None:
        np.fmin.at(times, edges.source, edges.times)
        np.fmin.at(times, edges.target, edges.times)
    if graph.node_times is not None:
        times = np.where(np.isnan(graph.node_times), times, graph.node_times)
    return np.where(np.isnan(times), -np.inf, times)
