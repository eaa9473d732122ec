"""The periods of a split by time, and the graph as it stood when validation ended."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.adjacency import adjacency_of
from steadygraph.graphs.graph import TEST, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.models.tasks.examples import Examples, Times

HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class Periods:
    times: Times
    """When each node appeared."""
    end_of_training: float
    end_of_validation: float

    @classmethod
    def of(cls, examples: Examples) -> Self | None:
        """None unless some labelled nodes are later than others."""
        times = examples.times
        labelled = times[(examples.first_labels != UNLABELLED) & np.isfinite(times)]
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
    def of_own_split(cls, examples: Examples) -> Self | None:
        """If the graph has a split whose test comes after all that is learned from."""
        if (split := examples.graph.split) is None:
            return None
        times, labelled = examples.times, examples.first_labels != UNLABELLED
        train, val, test = (times[labelled & (split == part)] for part in (TRAIN, VAL, TEST))
        if not (len(train) and len(test)):
            return None
        end = max(train.max(), val.max(initial=-np.inf))
        return cls(times, train.max(), end) if train.min() < test.min() >= end else None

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
