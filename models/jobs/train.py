"""A train job: set the task, fit, calibrate, test, perhaps refit, and report."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.graphs.graph import VAL, Graph
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.graphs.storage import fingerprint
from steadygraph.models.estimators.ensemble import Ensemble
from steadygraph.models.evaluation.alerts import threshold_for_budget
from steadygraph.models.evaluation.calibration import Calibration
from steadygraph.models.evaluation.chances import estimate_chances
from steadygraph.models.evaluation.metrics import evaluate
from steadygraph.models.evaluation.risks import calibrate
from steadygraph.models.evaluation.selection import LabelSelection, estimate_selection
from steadygraph.models.evaluation.weights import served_weights
from steadygraph.models.jobs.cautions import cautions
from steadygraph.models.jobs.fitting import Fit, dataset_of, fit_model
from steadygraph.models.jobs.hindsight import recalibrate
from steadygraph.models.jobs.outcome import Outcome
from steadygraph.models.jobs.predictor import Predictor
from steadygraph.models.jobs.queue import with_queue_figures
from steadygraph.models.jobs.scoring import calibrated, finish_and_score, with_predictions
from steadygraph.models.review.labels import review_labels
from steadygraph.models.serving.classifier import Classifier
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.models.tasks.task import Task, of_unripe_labels
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.schemas.metrics import Metrics
from steadygraph.schemas.results import JobResult, Timing

_MOST_NODES_SCORED_QUICKLY = 500_000
_LAST_STEP = 0.9


def train(
    graph: Graph, config: ModelConfig, runtime: Runtime | None = None, digest: str | None = None
) -> Outcome:
    """`config` is resolved. `digest` is the stored graph's fingerprint, before any verdict."""
    started, runtime = time.perf_counter(), runtime or Runtime()
    runtime.on_step(Step(0, "preparing"))
    task, digest = Task.of(graph, config), digest or fingerprint(graph)
    # A job's config also names its graph and the like, which are no part of a model.
    fields = {name: getattr(config, name) for name in ModelConfig.model_fields}
    config = ModelConfig(**fields).model_copy(update={"refit": task.refit})
    tested_at = _LAST_STEP * (0.6 if task.refit else 1)

    # Fit on what comes before the test, and find out how its labels were chosen.
    fitting, scoring = _stages(runtime.within(0, tested_at), graph)
    seen = dataset_of(task, task.before_the_test(), config, fitting)
    fit = fit_model(seen, config, fitting)
    del seen
    fit_seconds, search, leader = time.perf_counter() - started, fit.selection, fit.members[0]
    chosen, of_the_split = estimate_selection(fit.dataset, task), fit.dataset.warnings

    # Calibrate for the unlabelled nodes, score every node, and test.
    calibrating = partial(
        calibrate, fit.dataset.without_table(), fit.val_logits, task, chosen, config
    )
    if task.refit:
        first, test = calibrated(fit, calibrating, task, config, scoring.within(0, 0.5))
    else:
        fit = _with_weights(fit, chosen, task, config, fitting)
        scored = finish_and_score(fit, calibrating, task, config, scoring, digest)
        first, tested = Predictor.of(scored.model), scored.tested
    if search is not None and fit.baseline is not None:
        search.baseline_metrics = _baseline_metrics(fit, first, task, runtime)

    if task.refit:
        members = fit.members
        del fit, calibrating
        tested = test(scoring.within(0.5, 1))
        fitting, scoring = _stages(runtime.within(tested_at, _LAST_STEP), graph)
        refit_started = time.perf_counter()
        calibrating = partial(recalibrate, first, tested.risk, task, config)
        dataset = dataset_of(task, task.with_all_labels(tested.classes), config, fitting)
        fit = fit_model(dataset, config, fitting, again=members)
        fit_seconds += time.perf_counter() - refit_started
        del dataset
        fit = _with_weights(fit, chosen, task, config, fitting)
        scored = finish_and_score(fit, calibrating, task, config, scoring, digest)
    model, nodes, anomalies, _, inputs = scored
    metrics = _metrics(required(tested.probabilities), first, task, tested.risk)
    # Labelled validation and test rows keep the predictions that the metrics are about.
    held_out = (task.split >= VAL) & task.examples.labelled
    nodes = with_predictions(nodes, held_out, tested, held_out)
    if config.alert_budget is not None:
        model, nodes = _within_budget(model, nodes, ~task.examples.labelled, config.alert_budget)
    model = replace(model, card=model.card.model_copy(update={"metrics": metrics}))

    runtime.on_step(Step(_LAST_STEP, "reviewing labels"))
    dataset, chances, bias = fit.dataset, fit.chances, None
    weights, debias = served_weights(dataset, fit.weights, chosen, chances)
    unripe = graph.labels != task.examples.labels
    nodes = replace(
        nodes,
        unripe=unripe,
        split=task.split,
        mixture=task.mixture,
        sample_weight=_spread(weights, dataset, graph),
    )
    if task.mixture is None:
        review = review_labels(dataset, config.seed)
        nodes = replace(
            nodes,
            label_suspicion=_spread(review.suspicion, dataset, graph),
            suggested_label=_spread(review.suggested, dataset, graph, blank=-1),
        )
        bias = review.bias if chosen is None else chosen.added_to(review.bias)
        if chosen is None and chances is not None:
            bias.how_chosen = chances.how_chosen

    test_from, test_until = task.test_period
    result = JobResult(
        kind="train",
        classes=model.card.classes,
        metrics=metrics,
        test_from=test_from,
        test_until=test_until,
        left_out=task.left_out,
        positives_only=task.mixture is not None,
        beta_applied=None if nodes.beta is None else model.classifier.beta_applied,
        timing=Timing(
            train_seconds=time.perf_counter() - started,
            fit_seconds=fit_seconds,
            epochs=leader.epochs,
            best_epoch=leader.best_epoch,
            device=runtime.device,
        ),
        debias=debias,
        selection=search,
        bias_report=bias,
        anomalies=anomalies,
    )
    result = with_queue_figures(result, model, nodes, task.examples.graph, tested)
    result.warnings = [
        *task.warnings,
        *of_unripe_labels(task.examples, task.ripening, result.unripe_labels),
        *of_the_split,
        *dataset.features.warnings,
        *cautions(result, model, dataset),
    ]
    return Outcome(result, nodes, model, inputs, (first, tested))


def _stages(runtime: Runtime, graph: Graph) -> tuple[Runtime, Runtime]:
    """For fitting and for scoring, which on a large graph is the longer."""
    share = 0.95 if graph.node_count <= _MOST_NODES_SCORED_QUICKLY else 0.3
    return runtime.within(0, share), runtime.within(share, 1)


def _with_weights(
    fit: Fit, chosen: LabelSelection | None, task: Task, config: ModelConfig, runtime: Runtime
) -> Fit:
    """`auto` always has weights to serve: from the chances of a label if there are any, else
    DVD's. A named model stays the published one."""
    if config.model != "auto" or chosen is not None:
        return fit
    if task.mixture is None:
        fit = replace(fit, chances=fit.chances or estimate_chances(fit.dataset))
    if fit.weights is not None or fit.chances is not None:
        return fit
    runtime.on_step(Step(1.0, "learning sample weights"))
    learning = fit.dataset, fit.members[0].config, runtime.device
    return replace(fit, weights=fit.classifier.estimator.learn_weights(*learning))


def _metrics(
    probabilities: NDArray[np.float32],
    model: Predictor,
    task: Task,
    risk: NDArray[np.float64] | None = None,
) -> Metrics:
    classes = model.classifier.classes
    positive = classes[model.alerts.positive] if model.alerts else None
    return evaluate(probabilities, classes, task.graph, task.split, positive, risk)


def _baseline_metrics(fit: Fit, model: Predictor, task: Task, runtime: Runtime) -> Metrics:
    """Calibrated and guarded as the winner is, so that the two compare fairly."""
    plain, dataset, winner = required(fit.baseline), fit.dataset, model.classifier
    # A backtest scores the graph of the day on which its test began.
    graph = task.graph if task.periods else dataset.graph
    rows = slice(None) if task.periods else dataset.positions
    features = winner.transform.apply(graph) if task.periods else dataset.features
    estimator = Ensemble((plain.estimator,), (1.0,))
    classifier = Classifier(
        estimator, winner.classes, winner.transform, weight_unit=winner.weight_unit
    )
    guarded = model.guard.check(features) if model.guard else None
    batch = classifier.batch(graph, features, guarded, runtime.device)
    calibration = Calibration.fit(plain.val_logits, dataset.labels[dataset.val])
    probabilities = np.zeros((task.graph.node_count, len(winner.classes)), np.float32)
    probabilities[rows] = calibration.probabilities(classifier.estimate(batch).logits)
    return _metrics(probabilities, model, task)


def _within_budget(
    model: StoredModel, nodes: NodeScores, unlabelled: NDArray[np.bool_], budget: int
) -> tuple[StoredModel, NodeScores]:
    if model.alerts is None or (risks := nodes.risk) is None:
        return model, nodes
    waiting = risks[unlabelled] if (risks[unlabelled] > 0).any() else risks
    alerts = replace(model.alerts, threshold=threshold_for_budget(waiting, budget))
    return replace(model, alerts=alerts), replace(nodes, alert=risks >= alerts.threshold)


def _spread(
    values: NDArray[np.generic] | None, dataset: Dataset, graph: Graph, blank: float = np.nan
) -> Any:
    """From the dataset's nodes to all of the job's graph."""
    if values is None:
        return None
    everyone = np.full(graph.node_count, blank, values.dtype)
    everyone[dataset.positions] = values
    return everyone
