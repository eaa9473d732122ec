"""A train job: frame the labels, fit, perhaps refit, and report."""

import time
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.graphs.graph import UNLABELLED, VAL, Graph
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.graphs.storage import fingerprint
from steadygraph.models.estimators.ensemble import Ensemble
from steadygraph.models.evaluation.alerts import threshold_for_budget
from steadygraph.models.evaluation.calibration import Calibration
from steadygraph.models.evaluation.metrics import evaluate
from steadygraph.models.jobs.cautions import cautions
from steadygraph.models.jobs.outcome import Outcome
from steadygraph.models.jobs.ranking import mixture_of, operating_point
from steadygraph.models.jobs.scoring import Scored, fit_and_score
from steadygraph.models.review.labels import review_labels
from steadygraph.models.serving.classifier import Classifier
from steadygraph.models.tasks.task import Task, frame
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.schemas.metrics import Metrics
from steadygraph.schemas.results import DebiasSummary, JobResult, Timing

_FITTING_SHARE = 0.9


def train(
    graph: Graph, config: ModelConfig, runtime: Runtime | None = None, digest: str | None = None
) -> Outcome:
    """`config` is resolved. `digest` is the stored graph's fingerprint, before any verdict."""
    started, runtime = time.perf_counter(), runtime or Runtime()
    # A job's config also names its graph and the like, which are no part of a model.
    config = ModelConfig(**{name: getattr(config, name) for name in ModelConfig.model_fields})
    runtime.on_step(Step(0, "preparing"))
    task, digest = frame(graph, config), digest or fingerprint(graph)
    config = config.model_copy(update={"refit": task.refit})
    share = _FITTING_SHARE * (0.6 if config.refit else 1)
    first = last = fit_and_score(task, config, runtime.within(0, share), digest)
    task = replace(task, sought=first.calibrated.sought)
    split, choice = required(task.graph.split), first.trained.choice
    metrics = _metrics(
        required(first.nodes.probabilities), first.model.classes, task, first.nodes.risk
    )
    model, nodes = first.model, first.nodes
    if config.refit:
        last = fit_and_score(task, config, runtime.within(share, _FITTING_SHARE), digest, first)
        held_out = (split >= VAL) & (graph.labels != UNLABELLED)
        model, nodes = last.model, _with_held_out(last.nodes, first.nodes, held_out)
    if model.alerts is not None and config.alert_budget is not None:
        risks, waiting = required(nodes.risk), graph.labels == UNLABELLED
        waiting = waiting if (risks[waiting] > 0).any() else np.ones_like(waiting)
        threshold = threshold_for_budget(risks[waiting], config.alert_budget)
        model = replace(model, alerts=replace(model.alerts, threshold=threshold))
        nodes = replace(nodes, alert=risks >= threshold)
    model = replace(model, card=model.card.model_copy(update={"metrics": metrics}))

    runtime.on_step(Step(_FITTING_SHARE, "reviewing labels"))
    dataset, bias = last.trained.choice.dataset, None
    if task.mixture is None:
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
    nodes, leader = replace(nodes, split=split, mixture=task.mixture), choice.members[0]
    if choice.selection is not None:
        choice.selection.baseline_metrics = _baseline_metrics(first, task, runtime)
    result = JobResult(
        kind="train",
        classes=model.card.classes,
        metrics=metrics,
        positive_class=model.positive_class,
        positive_class_reason=task.sought and task.sought.reason,
        left_out=task.left_out,
        operating_point=operating_point(model, nodes, graph, task.graph, first.nodes),
        positives_only=task.mixture is not None,
        mixture=mixture_of(task, first.calibrated),
        beta_applied=None if nodes.beta is None else model.classifier.estimator.has_amp,
        timing=Timing(
            train_seconds=time.perf_counter() - started,
            fit_seconds=first.fit_seconds + last.fit_seconds * task.refit,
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
        *task.warnings,
        *choice.dataset.warnings,
        *choice.dataset.features.warnings,
        *first.calibrated.warnings,
        *cautions(result, model, choice.dataset),
    ]
    return Outcome(result, nodes, model)


def _metrics(
    probabilities: NDArray[np.float32],
    classes: tuple[str, ...],
    task: Task,
    risk: NDArray[np.float64] | None = None,
) -> Metrics:
    positive = task.positive_class if task.positive_class in classes else None
    return evaluate(probabilities, classes, task.graph, required(task.graph.split), positive, risk)


def _with_held_out(
    refitted: NodeScores, tested: NodeScores, held_out: NDArray[np.bool_]
) -> NodeScores:
    """Labelled validation and test rows keep the predictions that the metrics are about."""
    for name in ("probabilities", "risk", "alert"):
        if (column := getattr(refitted, name)) is not None:
            column[held_out] = getattr(tested, name)[held_out]
    return refitted


def _baseline_metrics(scored: Scored, task: Task, runtime: Runtime) -> Metrics | None:
    """Calibrated and guarded as the winner is, so that the two compare fairly."""
    choice, winner = scored.trained.choice, scored.model.classifier
    if (plain := choice.baseline) is None:
        return None
    dataset, graph = choice.dataset, task.graph
    features = dataset.features if task.periods is None else winner.transform.apply(graph)
    estimator = Ensemble((plain.estimator,), (1.0,))
    classifier = Classifier(
        estimator, winner.classes, winner.transform, weight_unit=winner.weight_unit
    )
    batch = classifier.batch(graph, features, scored.nodes.guarded, runtime.device)
    calibration = Calibration.fit(plain.val_logits, dataset.labels[dataset.val])
    probabilities = calibration.probabilities(classifier.estimate(batch).logits)
    return _metrics(probabilities, winner.classes, task)
