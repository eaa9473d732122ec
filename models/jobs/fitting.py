"""From a dataset and a config to a classifier: one named model, or `auto`'s choice."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.graphs.graph import UNLABELLED
from steadygraph.models.anomaly.evidence import take
from steadygraph.models.anomaly.guard import Guard
from steadygraph.models.auto.search import Search, select, val_logits_of
from steadygraph.models.estimators.ensemble import Ensemble, fitting_of
from steadygraph.models.estimators.estimator import Fitted, Weights
from steadygraph.models.serving.classifier import Classifier, in_units, typical_weight
from steadygraph.models.serving.known_labels import KnownLabels
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.models.training.table import described

_FAINT_WEIGHT = 0.02
_ADDED_STEPS = 10
_ADDED_STEPS_BESIDE_A_TABLE = 2
"""As far as the table reads. Ten would make each online request walk much of the graph."""


@dataclass(frozen=True)
class Trained:
    """`classifier` is not yet calibrated."""

    choice: Search
    classifier: Classifier
    guard: Guard
    """Fitted even if it is off, as anomaly scores use its ranges."""
    weights: Weights | None

    @property
    def val_logits(self) -> NDArray[np.float32]:
        return val_logits_of(self.choice.members)


def fit_model(
    dataset: Dataset, config: ModelConfig, runtime: Runtime, earlier: Search | None = None
) -> Trained:
    """With `earlier`, its members are trained again for as long as they did best."""
    graph = dataset.graph
    dataset, guard, unit = as_trained_on(dataset, config)
    if earlier is not None:
        choice = _fit_each(dataset, [_as_long(each) for each in earlier.members], runtime)
    elif config.model == "auto":
        choice = select(dataset, config, runtime)
    else:
        choice = _fit_each(dataset, [(config, 1.0)], runtime)

    members, dataset = choice.members, choice.dataset
    estimator = Ensemble(
        tuple(member.estimator for member in members),
        tuple(member.weight for member in members),
    )
    featurizer = dataset.featurizer if estimator.reads_table else None
    sees_labels = featurizer is not None and featurizer.columns[-1].group == "labels"
    # A named model stays the published one: only `auto` is given a β and weights that it lacks.
    added_steps = _ADDED_STEPS_BESIDE_A_TABLE if estimator.reads_table else _ADDED_STEPS
    wants_beta = config.model == "auto" or config.params.amp_lambda is not None
    classifier = Classifier(
        estimator=estimator,
        classes=dataset.classes,
        transform=dataset.transform,
        featurizer=featurizer,
        known=KnownLabels.of(graph, dataset.known) if sees_labels else None,
        added_steps=added_steps * (wants_beta and not estimator.has_amp),
        weight_unit=unit,
    )
    weighted = (each for each in members if each.sample_weights is not None)
    weights = next(((required(fit.sample_weights), fit.debias) for fit in weighted), None)
    if weights is None and config.model == "auto":
        runtime.on_step(Step(1.0, "learning sample weights"))
        weights = estimator.learn_weights(dataset, members[0].config, runtime.device)
    return Trained(choice, classifier, guard, weights)


def as_trained_on(dataset: Dataset, config: ModelConfig) -> tuple[Dataset, Guard, float]:
    """The dataset behind its guard and with edge weights in their unit, and those two."""
    guard = _fit_guard(dataset)
    if config.params.guard:
        dataset = replace(dataset, guarded=guard.check(dataset.features))
    unit, graph = 1.0, dataset.graph
    typical = typical_weight(graph.adjacency) if graph.weighted else 1.0
    # A published network weighs each node itself by 1, and would all but ignore faint edges.
    if typical != 1 and (config.model == "auto" or typical < _FAINT_WEIGHT):
        unit = typical
        in_unit = replace(graph, edge_rows=graph.edges, adjacency=in_units(graph.adjacency, unit))
        dataset = replace(dataset, graph=in_unit)
    return dataset, guard, unit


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
    if not dataset.visible.all():
        visible = np.flatnonzero(dataset.visible)
        features, labels = take(features, visible), labels[visible]
    return Guard.fit(features, dataset.transform, labels)
