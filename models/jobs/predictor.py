"""Predictions alone, where a test needs no anomaly scores, and of some nodes only."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from steadygraph.config.params import required
from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.models.anomaly.guard import Guard
from steadygraph.models.estimators.batch import Batch, Floats, Nodes
from steadygraph.models.estimators.trees import Trees
from steadygraph.models.evaluation.alerts import Alerts
from steadygraph.models.features.events import EventFeaturizer
from steadygraph.models.features.lazy_table import Table, blocks
from steadygraph.models.jobs.spread import read_all_nodes
from steadygraph.models.serving.classifier import Classifier
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.models.tasks.examples import Mask
from steadygraph.models.training.memory import device_errors
from steadygraph.models.training.runtime import Runtime


@dataclass(frozen=True)
class Predictor:
    classifier: Classifier
    guard: Guard | None
    alerts: Alerts | None = None

    @classmethod
    def of(cls, model: StoredModel) -> Self:
        guard = model.scorer.guard if model.card.config.params.guard else None
        return cls(model.classifier, guard, model.alerts)

    def showing(self, news: bool) -> Self:
        """With all labels that a graph has, or with those of training alone."""
        known = required(self.classifier.known)
        known = replace(known, withheld=required(known.withheld).clear() if news else None)
        return replace(self, classifier=replace(self.classifier, known=known))

    def logits(
        self,
        graph: Graph,
        wanted: Mask,
        runtime: Runtime,
        features: Features | None = None,
        table: Table | None = None,
    ) -> Floats:
        """A row for each node, but only those that are `wanted` are sure to be right."""
        classifier, estimator = self.classifier, self.classifier.estimator
        features = features or classifier.transform.apply(graph)
        has_networks = not all(isinstance(each, Trees) for each in estimator.members)
        if has_networks or not isinstance(featurizer := classifier.featurizer, EventFeaturizer):
            guarded = self.guard.check(features) if self.guard else None
            with device_errors():
                batch = read_all_nodes(classifier, graph, features, guarded, runtime, table)[0]
                return classifier.estimate(batch).logits
        if table is None:
            known = classifier.known_on(graph)[0]
            table = featurizer.editable(classifier.dated(graph, known), features, known).lazy()
        logits = np.zeros((graph.node_count, len(classifier.classes)), np.float32)
        nodes = np.flatnonzero(wanted)
        for block in blocks(table, len(nodes)):
            some, rows = nodes[block], table[nodes[block]]
            batch = Batch(Nodes(graph.ids.gather(some), rows, rows), sparse.csr_array((0, 0)))
            batch.with_own_logits = False
            logits[some] = classifier.leaning(estimator.estimate(batch).logits, rows)
            runtime.stage("scoring")(block.stop / len(nodes))
        return logits

    def scores(self, graph: Graph, logits: Floats, timed: bool = True) -> NodeScores:
        """Unless `timed`, no event counts as one that reviewers passed over."""
        probabilities = self.classifier.calibration.probabilities(logits)
        scores = NodeScores(self.classifier.classes, probabilities)
        if self.alerts is None:
            return scores
        risk = self.alerts.risks(logits, graph.node_types, graph.node_times if timed else None)
        return replace(scores, risk=risk, alert=risk >= self.alerts.threshold)
