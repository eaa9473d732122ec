"""A train job: fit on what may be seen, calibrate what surrounds the fit, and score every node."""

import time
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.graphs.graph import TRAIN, UNLABELLED, VAL, Graph
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.graphs.storage import fingerprint
from steadygraph.models.anomaly.scorer import Scorer
from steadygraph.models.fitted.alerts import threshold_for_budget
from steadygraph.models.fitted.calibration import Calibration
from steadygraph.models.fitted.classifier import Classifier
from steadygraph.models.fitted.drift import watched_moments
from steadygraph.models.fitted.ensemble import Ensemble
from steadygraph.models.fitted.metrics import evaluate
from steadygraph.models.jobs.cautions import cautions
from steadygraph.models.jobs.fitting import Trained, fit_model
from steadygraph.models.jobs.outcome import Outcome
from steadygraph.models.jobs.ranking import Calibrated, calibrate, mixture_of, operating_point
from steadygraph.models.labels.review import review_labels
from steadygraph.models.review.weights import training_weights
from steadygraph.models.stored import Origin, StoredModel, evidence_of
from steadygraph.models.text.encoder import SentenceEncoder
from steadygraph.models.text.network import SentenceNetwork
from steadygraph.models.training.dataset import Dataset, prepare
from steadygraph.models.training.framing import Framing, frame
from steadygraph.models.training.memory import device_errors
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.schemas.anomalies import AnomalySummary
from steadygraph.schemas.metrics import Metrics
from steadygraph.schemas.models import ModelCard
from steadygraph.schemas.results import DebiasSummary, JobResult, Timing

_FITTING_SHARE = 0.9


@dataclass(frozen=True)
class _Scored:
    """One fit, and what it says of every node of the job's graph."""

    trained: Trained
    calibrated: Calibrated
    model: StoredModel
    nodes: NodeScores
    anomalies: AnomalySummary
    seen: NDArray[np.intp]
    """The positions of the dataset's nodes in the job's graph."""
    fit_seconds: float

    def spread(self, values: NDArray[Any], blank: float) -> NDArray[Any]:
        """From the dataset's nodes to all."""
        everyone = np.full(len(self.model.origin.split), blank, values.dtype)
        everyone[self.seen] = values
        return everyone


def train(
    graph: Graph, config: ModelConfig, runtime: Runtime | None = None, digest: str | None = None
) -> Outcome:
    """`config` is resolved. `digest` is the stored graph's fingerprint, before any verdict."""
    started, runtime = time.perf_counter(), runtime or Runtime()
    # A job's config also names its graph and the like, which are no part of a model.
    config = ModelConfig(**{name: getattr(config, name) for name in ModelConfig.model_fields})
    runtime.on_step(Step(0, "preparing"))
    framing, digest = frame(graph, config), digest or fingerprint(graph)
    share = _FITTING_SHARE * (0.6 if config.refit else 1)
    first = last = _fit_and_score(framing, config, runtime.within(0, share), digest)
    split, choice = required(framing.graph.split), first.trained.choice
    metrics = _metrics(
        required(first.nodes.probabilities), first.model.classes, framing, first.nodes.risk
    )
    model, nodes = first.model, first.nodes
    if config.refit:
        last = _fit_and_score(framing, config, runtime.within(share, _FITTING_SHARE), digest, first)
        model, nodes = last.model, _with_held_out(last.nodes, first.nodes, split >= VAL)
    if model.alerts is not None and config.alert_budget is not None:
        risks, waiting = required(nodes.risk), graph.labels == UNLABELLED
        waiting = waiting if (risks[waiting] > 0).any() else np.ones_like(waiting)
        threshold = threshold_for_budget(risks[waiting], config.alert_budget)
        model = replace(model, alerts=replace(model.alerts, threshold=threshold))
        nodes = replace(nodes, alert=risks >= threshold)
    model = replace(model, card=model.card.model_copy(update={"metrics": metrics}))

    runtime.on_step(Step(_FITTING_SHARE, "reviewing labels"))
    dataset, bias = last.trained.choice.dataset, None
    if framing.mixture is None:
        review = review_labels(dataset, config.seed)
        suspicion, suggested = (
            last.spread(review.suspicion, np.nan),
            last.spread(review.suggested, -1),
        )
        nodes = replace(nodes, label_suspicion=suspicion, suggested_label=suggested)
        bias = review.bias
    debias = DebiasSummary(method="none", applied=False)
    if last.trained.weights is not None:
        weights = np.full(len(dataset.labels), np.nan, np.float32)
        weights[dataset.train], debias = last.trained.weights
        nodes = replace(nodes, sample_weight=last.spread(weights, np.nan))
    nodes, leader = replace(nodes, split=split), choice.members[0].fitted
    if choice.selection is not None:
        choice.selection.baseline_metrics = _baseline_metrics(first, framing, runtime)
    result = JobResult(
        kind="train",
        classes=model.card.classes,
        metrics=metrics,
        positive_class=model.positive_class,
        operating_point=operating_point(model, nodes, graph, framing.graph),
        positives_only=framing.mixture is not None,
        mixture=mixture_of(framing, first.calibrated),
        beta_applied=None if nodes.beta is None else model.classifier.estimator.has_amp,
        timing=Timing(
            train_seconds=time.perf_counter() - started,
            fit_seconds=first.fit_seconds + last.fit_seconds * config.refit,
            epochs=leader.epochs,
            best_epoch=leader.best_epoch,
            device=runtime.device,
        ),
        debias=debias,
        selection=choice.selection,
        bias_report=bias,
        anomalies=last.anomalies,
    )
    result.warnings = [
        *framing.warnings,
        *choice.dataset.warnings,
        *choice.dataset.features.warnings,
        *first.calibrated.warnings,
        *cautions(result, model, choice.dataset),
    ]
    return Outcome(result, nodes, model)


def _fit_and_score(
    framing: Framing,
    config: ModelConfig,
    runtime: Runtime,
    digest: str,
    earlier: _Scored | None = None,
) -> _Scored:
    """After `earlier`, all labels train, and what was fitted on held-out nodes is kept."""
    whole = graph = framing.graph
    seen = np.arange(graph.node_count)
    if earlier is not None:
        known = np.isin(graph.labels, [graph.classes.index(name) for name in earlier.model.classes])
        graph = replace(graph, split=(known * TRAIN).astype(np.int8))
    elif framing.periods is not None:
        graph, seen = framing.periods.past(graph)
    dataset = _dataset(graph, framing, seen, config, runtime)
    started = time.perf_counter()
    choice = earlier.trained.choice if earlier else None
    trained = fit_model(dataset, config, runtime.within(0, 0.95), choice)
    fit_seconds = time.perf_counter() - started
    # A copy frees the views that training cached.
    dataset = replace(trained.choice.dataset)
    calibrated = earlier.calibrated if earlier else calibrate(trained, framing, config)
    classifier = replace(trained.classifier, calibration=calibrated.probabilities)

    runtime.on_step(Step(0.95, "scoring"))
    features, table = dataset.features, None if config.inductive else dataset.table
    with device_errors():
        table = table if classifier.describer else None
        scene = classifier.scene(graph, features, dataset.guarded, runtime.device, table)
        estimate = classifier.estimate(scene)
    evidence = evidence_of(
        classifier, estimate, features, graph.adjacency, graph.ids, scene.guarded
    )
    moments = watched_moments(features, scene.nodes.table, list(classifier.activity_columns))
    del scene
    card = ModelCard(
        config=config,
        seed=config.seed,
        version=version("steadygraph"),
        classes=list(dataset.classes),
        features=dataset.sizes.features,
    )
    scorer = Scorer.fit(evidence, dataset.transform, dataset.classes, trained.guard)
    mixed = framing.mixture is not None
    origin = Origin(digest, required(whole.split), moments, graph.weighted, mixed)
    model = StoredModel(card, classifier, calibrated.alerts, scorer, origin)
    contamination = config.params.contamination
    if len(seen) == whole.node_count and graph.adjacency is whole.adjacency:
        nodes, anomalies = model.judge(estimate, evidence, graph.node_types, contamination)
    else:
        features = classifier.transform.apply(whole)
        with device_errors():
            scene = model.scene(whole, features, runtime.device)
            nodes, anomalies = model.score(whole, features, scene, contamination)
    if contamination is not None:
        model = replace(model, scorer=scorer.with_threshold(anomalies.threshold))
    return _Scored(trained, calibrated, model, nodes, anomalies, seen, fit_seconds)


def _dataset(
    graph: Graph, framing: Framing, seen: NDArray[np.intp], config: ModelConfig, runtime: Runtime
) -> Dataset:
    dataset = prepare(replace(graph, first_labels=None), config.seed, config.inductive)
    if config.text_model is not None:
        network = SentenceNetwork.fetch(config.text_model)
        encoder = SentenceEncoder(network, lambda: runtime.on_step(Step(0, "reading text")))
        visible = graph.subgraph(np.flatnonzero(dataset.visible)) if config.inductive else graph
        transform = FeatureTransform.fit(visible, encoder)
        dataset = replace(dataset, transform=transform, features=transform.apply(graph))
    weights = None if graph.inclusion is None else training_weights(graph.inclusion, graph.labels)
    mixture = None if framing.mixture is None else framing.mixture[seen]
    return replace(dataset, label_weights=weights, mixture=mixture, as_of=framing.as_of)


def _metrics(
    probabilities: NDArray[np.float32],
    classes: tuple[str, ...],
    framing: Framing,
    risk: NDArray[np.float64] | None = None,
) -> Metrics:
    positive = framing.positive_class if framing.positive_class in classes else None
    return evaluate(
        probabilities, classes, framing.graph, required(framing.graph.split), positive, risk
    )


def _with_held_out(
    refitted: NodeScores, tested: NodeScores, held_out: NDArray[np.bool_]
) -> NodeScores:
    """Validation and test rows keep the predictions that the metrics are about."""
    for name in ("probabilities", "risk", "alert"):
        if (column := getattr(refitted, name)) is not None:
            column[held_out] = getattr(tested, name)[held_out]
    return refitted


def _baseline_metrics(scored: _Scored, framing: Framing, runtime: Runtime) -> Metrics | None:
    """Calibrated and guarded as the winner is, so that the two compare fairly."""
    choice, winner = scored.trained.choice, scored.model.classifier
    if (plain := choice.baseline) is None:
        return None
    dataset, graph = choice.dataset, framing.graph
    features = dataset.features if framing.periods is None else winner.transform.apply(graph)
    estimator = Ensemble((plain.estimator,), (1.0,))
    classifier = Classifier(
        estimator, winner.classes, winner.transform, weight_unit=winner.weight_unit
    )
    scene = classifier.scene(graph, features, scored.nodes.guarded, runtime.device)
    calibration = Calibration.fit(plain.val_logits, dataset.labels[dataset.val])
    probabilities = calibration.probabilities(classifier.estimate(scene).logits)
    return _metrics(probabilities, winner.classes, framing)
