"""A split by time, and the graph as it stood when validation ended."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.errors import JobError
from steadygraph.graphs.adjacency import adjacency_of
from steadygraph.graphs.graph import TEST, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.models.training.split import HELD_OUT_SHARE, first_labels


@dataclass(frozen=True)
class Periods:
    times: NDArray[np.float64]
    """Each node's own time, else that of its first edge; -inf if it has neither."""
    end_of_training: float
    end_of_validation: float

    @classmethod
    def of(cls, graph: Graph) -> Self:
        times = _first_seen(graph)
        labelled = times[(first_labels(graph) != UNLABELLED) & np.isfinite(times)]
        if not len(labelled):
            raise JobError(
                "split_by 'time' needs times on the labelled nodes or on their edges. Upload the "
                "graph with time_column or edge_time_column, or leave split_by out.",
                code="no_times",
            )
        shares = [1 - 2 * HELD_OUT_SHARE, 1 - HELD_OUT_SHARE]
        earlier = labelled[labelled < labelled.max()]
        if not len(earlier):
            raise JobError(
                "Every labelled node first appears at the same time, so split_by 'time' has no "
                "later ones to test on. Give the nodes times of their own, or leave split_by out.",
                code="no_times",
            )
        # Nodes of one time stay together, and the latest always test.
        last = min(np.quantile(labelled, shares[1], method="lower"), earlier.max())
        before = labelled[labelled < last]
        first = min(np.quantile(labelled, shares[0], method="lower"), before.max(initial=-np.inf))
        return cls(times, float(first if len(before) else last), float(last))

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
