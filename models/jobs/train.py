"""A train job: fit a network, calibrate what surrounds it, and score every node."""

import time
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.graphs.storage import fingerprint
from steadygraph.models.anomaly.evidence import take
from steadygraph.models.anomaly.guard import Guard
from steadygraph.models.anomaly.scorer import Scorer
from steadygraph.models.auto.search import select
from steadygraph.models.fitted.calibration import fit_temperature
from steadygraph.models.fitted.classifier import Classifier, evidence_of
from steadygraph.models.fitted.drift import Moments
from steadygraph.models.fitted.metrics import evaluate
from steadygraph.models.labels.review import review_labels
from steadygraph.models.ops.view import View
from steadygraph.models.stored import Origin, StoredModel
from steadygraph.models.training.dataset import Dataset, prepare
from steadygraph.models.training.loop import Fit, fit
from steadygraph.models.training.memory import device_errors
from steadygraph.models.training.runtime import Outcome, Runtime, Step
from steadygraph.schemas.common import Message
from steadygraph.schemas.models import ModelCard
from steadygraph.schemas.results import JobResult, Timing
from steadygraph.schemas.selection import Selection

_FITTING_SHARE = 0.95
_CUT_SHORT = Message(
    code="time_budget",
    message="The time budget ended the search early. A larger params.time_budget_seconds may "
    "find a better model.",
)


@dataclass(frozen=True)
class Fitted:
    fit: Fit
    selection: Selection | None
    guard: Guard
    """Fitted even if it is off, as anomaly scores use its ranges."""
    classifier: Classifier


def train(graph: Graph, config: ModelConfig, runtime: Runtime | None = None) -> Outcome:
    started, runtime = time.perf_counter(), runtime or Runtime()
    # A job's config also names its graph and the like, which are no part of a model.
    fields = {name: getattr(config, name) for name in ModelConfig.model_fields}
    config = ModelConfig(**fields).resolved()

    runtime.on_step(Step(0, "preparing"))
    dataset = prepare(graph, config.seed, config.inductive, need_validation=config.model == "auto")
    prepared = time.perf_counter()
    fitted = fit_model(dataset, config, _within_fitting(runtime))
    fit_seconds = time.perf_counter() - prepared
    dataset = replace(dataset)  # Frees the views that training cached.

    runtime.on_step(Step(_FITTING_SHARE, "scoring"))
    classifier, features = fitted.classifier, dataset.features
    guarded = classifier.guarded(features)
    with device_errors():
        view = View(features.x, graph.adjacency, guarded=guarded, device=runtime.device)
        estimate = classifier.read(view)
    del view
    classifier.network.cpu()
    evidence = evidence_of(estimate, features, graph.adjacency, graph.ids, guarded)
    scorer = Scorer.fit(evidence, dataset.transform, dataset.classes, fitted.guard)
    metrics = evaluate(estimate.probabilities, dataset.classes, graph, dataset.split)
    card = ModelCard(
        config=config,
        seed=config.seed,
        version=version("steadygraph"),
        classes=list(dataset.classes),
        features=dataset.sizes.features,
        metrics=metrics,
    )
    origin = Origin(fingerprint(graph), dataset.split, Moments.of(features.raw), graph.weighted)
    model = StoredModel(card, classifier, scorer, origin)
    nodes, anomalies = model.judge(estimate, evidence, config.params.contamination)
    if config.params.contamination is not None:
        model = replace(model, scorer=scorer.with_threshold(anomalies.threshold))

    runtime.on_step(Step((1 + _FITTING_SHARE) / 2, "reviewing labels"))
    review = review_labels(dataset, config.seed)
    nodes = replace(
        nodes,
        split=dataset.split,
        sample_weight=_weight_of_each_node(fitted.fit, dataset),
        label_suspicion=review.suspicion,
        suggested_label=review.suggested,
    )
    cut_short = fitted.selection is not None and fitted.selection.cut_short
    result = JobResult(
        kind="train",
        classes=card.classes,
        metrics=metrics,
        timing=Timing(
            train_seconds=time.perf_counter() - started,
            fit_seconds=fit_seconds,
            epochs=fitted.fit.epochs,
            best_epoch=fitted.fit.best_epoch,
            device=runtime.device,
        ),
        debias=fitted.fit.debias,
        selection=fitted.selection,
        bias_report=review.bias,
        anomalies=anomalies,
        warnings=[*dataset.warnings, *features.warnings, *[_CUT_SHORT] * cut_short],
    )
    return Outcome(result, nodes, model)


def fit_model(dataset: Dataset, config: ModelConfig, runtime: Runtime) -> Fitted:
    """A named model stays the published one: only `auto` is calibrated and given a β."""
    guard = _fit_guard(dataset)
    if config.params.guard:
        dataset = replace(dataset, guarded=guard.check(dataset.features))
    selection, temperature = None, 1.0
    if config.model == "auto":
        best, selection = select(dataset, config, runtime)
        temperature = fit_temperature(best.val_logits, dataset.labels[dataset.val])
    else:
        best = fit(dataset, config, runtime)
    classifier = Classifier(
        network=best.network,
        config=best.config,
        transform=dataset.transform,
        guard=guard if config.params.guard else None,
        temperature=temperature,
        adds_beta=config.model == "auto" and best.config.params.amp_lambda is None,
    )
    return Fitted(best, selection, guard, classifier)


def _fit_guard(dataset: Dataset) -> Guard:
    labels = np.full(dataset.graph.node_count, UNLABELLED, np.int32)
    labels[dataset.train] = dataset.labels[dataset.train]
    features = dataset.features
    if not dataset.visible.all():
        visible = np.flatnonzero(dataset.visible)
        features, labels = take(features, visible), labels[visible]
    return Guard.fit(features, dataset.transform, labels)


def _within_fitting(runtime: Runtime) -> Runtime:
    def on_step(step: Step) -> None:
        runtime.on_step(Step(step.fraction * _FITTING_SHARE, step.stage, step.epoch))

    return replace(runtime, on_step=on_step)


def _weight_of_each_node(best: Fit, dataset: Dataset) -> NDArray[np.float32] | None:
    if best.sample_weights is None:
        return None
    weights = np.full(dataset.graph.node_count, np.nan, np.float32)
    weights[dataset.train] = best.sample_weights
    return weights
