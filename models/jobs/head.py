"""The reasons for the head of a job's queue, which are stored with its result."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from steadygraph.config.params import required
from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.models.features.events import EventFeaturizer
from steadygraph.models.features.lazy_table import LazyTable, Table
from steadygraph.models.serving.classifier import Classifier
from steadygraph.models.serving.reasons import Reasons
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.schemas.reasons import Explanation

_FEWEST, _MOST, _ONE_IN = 100, 500, 1000


class Inputs(NamedTuple):
    """What a model read of a job's whole graph."""

    features: Features
    table: Table | None

    @classmethod
    def of(
        cls, classifier: Classifier, graph: Graph, features: Features, table: Table | None
    ) -> Self:
        """Of a large table only the means to make rows are held, and not the rows it had kept.

        A history of events is as large as the graph and quick to build, so it is built again.
        """
        if not isinstance(table, LazyTable):
            return cls(features, table)
        if not isinstance(classifier.featurizer, EventFeaturizer):
            return cls(features, replace(table))
        again = cache(lambda: required(classifier.table(graph, features)))
        return cls(features, LazyTable(lambda nodes: again()[nodes], table.shape))


def explain_head(
    model: StoredModel, graph: Graph, scores: NodeScores, inputs: Inputs
) -> dict[str, Explanation]:
    """By id, for the riskiest nodes that have no label."""
    if scores.risk is None or scores.probabilities is None:
        return {}
    unlabelled = (graph.labels == UNLABELLED) | (False if scores.unripe is None else scores.unripe)
    queue = np.flatnonzero(unlabelled & (scores.risk > 0))
    count = min(np.clip(graph.node_count // _ONE_IN, _FEWEST, _MOST), len(queue))
    if not count:
        return {}
    queue = queue[scores.risk[queue] >= np.partition(scores.risk[queue], -count)[-count]]
    head = queue[np.argsort(-scores.risk[queue], kind="stable")[:count]]
    logits = model.classifier.calibration.logits_of(scores.probabilities[head])
    reasons = Reasons(model, graph, *inputs)
    nodes = reasons.stored(head, logits, scores.guarded)
    return dict(zip((each.id for each in nodes), reasons.explain(nodes), strict=True))
