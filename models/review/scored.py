"""A graph as one job saw and scored it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.models.review.coverage import remoteness

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Scored:
    graph: Graph
    """With the verdicts that the job used."""
    suspicion: NDArray[np.float64]
    """The risk; for a job without a positive class, the anomaly score."""
    alert: Mask
    """Whether `suspicion` reaches the job's threshold."""
    positive_class: str | None = None
    classes: tuple[str, ...] = ()
    prediction: NDArray[np.integer] | None = None
    """Positions in `classes`."""
    confidence: NDArray[np.floating] | None = None

    @cached_property
    def types(self) -> list[int]:
        """The codes of the node types that have labels, or in a graph without labels, scores."""
        if (types := self.graph.node_types) is None:
            return []
        labelled = self.graph.labels != UNLABELLED
        telling = labelled if labelled.any() else self.suspicion > 0
        return [int(code) for code in np.unique(types.codes[telling])]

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
