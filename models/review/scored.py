"""A graph as one job saw and scored it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.graphs.schema import Schema
from steadygraph.models.review.coverage import remoteness
from steadygraph.models.review.expectation import UNKNOWN_DOUBT, Doubt

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class ScoredGraph:
    graph: Graph
    """With the verdicts that the job used."""
    suspicion: NDArray[np.float64]
    """The risk, or 0 where there is none; for a job without a positive class, the anomaly score."""
    alert: Mask
    """Whether `suspicion` reaches the job's threshold."""
    positive_class: str | None = None
    classes: tuple[str, ...] = ()
    prediction: NDArray[np.integer] | None = None
    """Positions in `classes`."""
    confidence: NDArray[np.floating] | None = None
    doubt: Doubt = UNKNOWN_DOUBT
    chose_types: bool = False
    """Whether the job itself gave no risk to the node types that labels do not apply to."""

    @cached_property
    def types(self) -> list[int]:
        """The codes of the node types that have scores and, if any of those has, labels."""
        if (types := self.graph.node_types) is None:
            return []
        scored = np.unique(types.codes[self.suspicion > 0])
        labelled = np.unique(types.codes[self.graph.labels != UNLABELLED])
        if not len(labelled) and (events := Schema.of(self.graph).events):
            labelled = np.array([types.names.index(events.noun)])
        both = np.intersect1d(scored, labelled)
        return [int(code) for code in (both if len(both) and not self.chose_types else scored)]

    @cached_property
    def judged(self) -> Mask:
        """The nodes that a label can apply to: a provider, and not a patient."""
        if (types := self.graph.node_types) is None or not self.types:
            return np.ones(self.graph.node_count, np.bool_)
        return np.isin(types.codes, self.types)

    @cached_property
    def remoteness(self) -> NDArray[np.float64]:
        return remoteness(self.graph, self.judged)


def of_class(graph: Graph, name: str | None) -> Mask:
    if name not in graph.classes:
        return np.zeros(graph.node_count, np.bool_)
    return np.asarray(graph.labels == graph.classes.index(name))
