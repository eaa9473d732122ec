"""From a graph and a config to a classifier: one named model, or `auto`'s choice."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.graphs.graph import UNLABELLED
from steadygraph.models.anomaly.evidence import take
from steadygraph.models.anomaly.guard import Guard
from steadygraph.models.auto.search import Search, select, val_logits_of
from steadygraph.models.estimators.ensemble import Ensemble, fitting_of
from steadygraph.models.estimators.estimator import Fitted, Weights
from steadygraph.models.estimators.trust import Trust
from steadygraph.models.evaluation.chances import LabelChances, estimate_chances
from steadygraph.models.evaluation.weights import training_weights, with_chances
from steadygraph.models.features.lazy_table import blocks
from steadygraph.models.features.text.encoder import SentenceEncoder
from steadygraph.models.features.text.network import SentenceNetwork
from steadygraph.models.serving.classifier import Classifier, in_units, typical_weight
from steadygraph.models.serving.known_labels import KnownLabels
from steadygraph.models.tasks.task import Seen, Task
from steadygraph.models.training.dataset import Dataset, prepare
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.models.training.table import described
from steadygraph.schemas.selection import Selection

_ADDED_STEPS = 10
_ADDED_STEPS_BESIDE_A_TABLE = 2
"""As far as the table reads. Ten would make each online request walk much of the graph."""


@dataclass
class Fit:
    """A classifier that is not yet calibrated, and how it was arrived at."""

    classifier: Classifier
    dataset: Dataset
    members: list[Fitted]
    """The one with the largest share first."""
    selection: Selection | None
    baseline: Fitted | None
    guard: Guard
    """Fitted even if it is off, as anomaly scores use its ranges."""
    weights: Weights | None
    """Those that a member was trained with."""
    chances: LabelChances | None

    @property
    def val_logits(self) -> NDArray[np.float32]:
        logits, val, table = val_logits_of(self.members), self.dataset.val, self.dataset.table
        if self.classifier.trust is not None:
            for block in blocks(required(table), len(val)):
                logits[block] = self.classifier.leaning(logits[block], required(table)[val[block]])
        return logits


def dataset_of(task: Task, seen: Seen, config: ModelConfig, runtime: Runtime) -> Dataset:
    graph = seen.graph
    dataset = prepare(graph, config.seed, config.inductive)
    if config.text_model is not None:
        network = SentenceNetwork.fetch(config.text_model)
        encoder = SentenceEncoder(network, lambda: runtime.on_step(Step(0, "reading text")))
        visible = graph.subgraph(np.flatnonzero(dataset.visible)) if config.inductive else graph
        transform = FeatureTransform.fit(visible, encoder)
        dataset = replace(dataset, transform=transform, features=transform.apply(graph))
    return replace(
        dataset,
        positions=seen.positions,
        label_weights=training_weights(graph.inclusion, graph.labels),
        mixture=seen.mixture,
        cutoffs=seen.cutoffs,
        earlier_labels=task.periods is not None and graph.node_times is not None,
        as_of=task.examples.are_events,
    )


def fit_model(
    dataset: Dataset,
    config: ModelConfig,
    runtime: Runtime,
    again: list[Fitted] | None = None,
) -> Fit:
    """With `again`, those members are trained anew, for as long as they did best."""
    graph, guard = dataset.graph, _fit_guard(dataset)
    if config.params.guard:
        dataset = replace(dataset, guarded=guard.check(dataset.features))
    # A network weighs each node itself by 1, so the weights' unit would change its answers.
    unit = typical_weight(graph.adjacency) if graph.weighted else 1.0
    if unit != 1:
        in_unit = replace(graph, edge_rows=graph.edges, adjacency=in_units(graph.adjacency, unit))
        dataset = replace(dataset, graph=in_unit)

    # Only on request: beside consistency training, the chances added nothing on citation graphs.
    chances = estimate_chances(dataset) if config.debias == "ipw-dvd" else None
    if chances is not None:
        dataset = with_chances(dataset, chances)

    if again is not None:
        search = _fit_each(dataset, [_as_long(member) for member in again], runtime)
    elif config.model == "auto":
        search = select(dataset, config, runtime)
    else:
        search = _fit_each(dataset, [(config, 1.0)], runtime)
    members, dataset = search.members, search.dataset

    estimator = Ensemble(
        tuple(member.estimator for member in members), tuple(member.weight for member in members)
    )
    featurizer = dataset.featurizer if estimator.reads_table else None
    sees_labels = featurizer is not None and featurizer.columns[-1].group == "labels"
    # A named model stays the published one: only `auto` is given a β that it lacks.
    added_steps = _ADDED_STEPS_BESIDE_A_TABLE if estimator.reads_table else _ADDED_STEPS
    wants_beta = config.model == "auto" or config.params.amp_lambda is not None
    doubts = config.model == "auto" and featurizer is not None
    classifier = Classifier(
        estimator=estimator,
        classes=dataset.classes,
        transform=dataset.transform,
        featurizer=featurizer,
        known=KnownLabels.of(graph, dataset.known) if sees_labels else None,
        added_steps=added_steps if wants_beta and not estimator.has_amp else 0,
        trust=Trust.fit(dataset, members[0].config) if doubts else None,
        weight_unit=unit,
    )
    weighted = (each for each in members if each.sample_weights is not None)
    weights = next(((required(fit.sample_weights), fit.debias) for fit in weighted), None)
    dataset = replace(dataset, graph=graph)
    found = search.selection, search.baseline
    return Fit(classifier, dataset, members, *found, guard, weights, chances)


def _fit_each(dataset: Dataset, plan: list[tuple[ModelConfig, float]], runtime: Runtime) -> Search:
    members = []
    for place, (config, weight) in enumerate(plan):
        part = runtime.within(place / len(plan), (place + 1) / len(plan))
        if config.reads_table and dataset.table is None:
            part.on_step(Step(0, "describing nodes"))
            dataset = described(dataset, bool(config.params.edge_activity), part)
        members.append(replace(fitting_of(config)(dataset, config, part), weight=weight))
    return Search(dataset, members)


def _as_long(member: Fitted) -> tuple[ModelConfig, float]:
    fixed: dict[str, Any] = {"epochs": member.best_epoch, "patience": None}
    params = member.config.params.model_copy(update=fixed)
    return member.config.model_copy(update={"params": params}), member.weight


def _fit_guard(dataset: Dataset) -> Guard:
    features, labels = dataset.features, dataset.known
    if dataset.mixture is not None:
        labels[dataset.mixture] = UNLABELLED
    if dataset.as_of and (graph := dataset.graph).node_types is not None:
        # Entities lack the columns of events, which is no fault: they count as a class.
        labels[~graph.of_their_types(dataset.labels != UNLABELLED)] = len(dataset.classes)
    if not dataset.visible.all():
        visible = np.flatnonzero(dataset.visible)
        features, labels = take(features, visible), labels[visible]
    return Guard.fit(features, dataset.transform, labels)
