"""The periods of a split by time, and the graph as it stood at a time."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.adjacency import adjacency_of
from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.models.tasks.examples import Examples, Mask, Times

HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class Periods:
    """Each period holds the times after the one before it, up to and with its own end."""

    times: Times
    """What places each node: when it appeared, or when its label became known."""
    end_of_training: float
    end_of_validation: float
    start_of_test: float
    """Later than validation ends, if its labels need the time between to ripen."""
    end_of_test: float = np.inf

    @classmethod
    def of(
        cls,
        times: Times,
        counted: Mask,
        test_from: float | None = None,
        end_of_test: float = np.inf,
    ) -> Self | None:
        """By the shares of the `counted` nodes. None unless they lie on both sides of the test's
        start. Nodes of one time stay together, and the latest always test."""
        known = times[counted & np.isfinite(times) & (times <= end_of_test)]
        if test_from is not None:
            start = float(np.nextafter(test_from, -np.inf))
        else:
            start = _end_of_share(known, 1 - HELD_OUT_SHARE)
        if not ((known <= start).any() and (known > start).any()):
            return None
        return cls(times, start, start, start, end_of_test).learning_from(counted, start)

    def learning_from(self, counted: Mask, until: float) -> Self:
        """Of the `counted` nodes up to then, the latest quarter validates."""
        known = self.times[counted & np.isfinite(self.times) & (self.times <= until)]
        end = _end_of_share(known, 1 - HELD_OUT_SHARE / (1 - HELD_OUT_SHARE))
        return replace(self, end_of_training=min(end, until), end_of_validation=until)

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
        return cls(times, train.max(), end, end) if train.min() < test.min() >= end else None

    def parts(self) -> NDArray[np.int8]:
        """Each node's period, coded as a split."""
        ends = [self.end_of_training, self.end_of_validation, self.start_of_test, self.end_of_test]
        parts = np.array([TRAIN, VAL, NO_SPLIT, TEST, NO_SPLIT], np.int8)
        return parts[np.searchsorted(ends, self.times)]


def past(graph: Graph, appeared: Times, until: float) -> tuple[Graph, NDArray[np.intp]]:
    """The nodes, values and edges as they stood then, and the positions of those nodes."""
    nodes = np.flatnonzero(appeared <= until)
    then = graph.as_of(until).subgraph(nodes)
    if then.edges.times is not None:
        edges = then.edges.take(np.flatnonzero(~(then.edges.times > until)))
        then = replace(then, edge_rows=edges, adjacency=adjacency_of(edges))
    return then, nodes


def _end_of_share(times: Times, share: float) -> float:
    """The time up to which this share lies, but never the last. Infinite if all are equal."""
    earlier = times[times < times.max(initial=-np.inf)]
    if not len(earlier):
        return np.inf
    return float(min(np.quantile(times, share, method="lower"), earlier.max()))
