"""From a fit to a stored model, and what that says of every node of the job's graph."""

from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from typing import Any, NamedTuple

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.graphs.graph import NO_SPLIT, UNLABELLED
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.models.anomaly.scorer import Scorer
from steadygraph.models.evaluation.alerts import Alerts
from steadygraph.models.evaluation.calibration import Calibration, Logits
from steadygraph.models.features.events import EventFeaturizer
from steadygraph.models.features.lazy_table import Table
from steadygraph.models.jobs.fitting import Fit
from steadygraph.models.jobs.head import Inputs
from steadygraph.models.jobs.predictor import Predictor
from steadygraph.models.jobs.spread import read_all_nodes
from steadygraph.models.serving.classifier import Classifier
from steadygraph.models.serving.stored_model import Origin, StoredModel, evidence_of
from steadygraph.models.tasks.task import Task
from steadygraph.models.training.memory import device_errors
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.schemas.anomalies import AnomalySummary
from steadygraph.schemas.models import ModelCard

Calibrate = Callable[[Logits], tuple[Calibration, Alerts | None]]
"""Takes the logits of all of the dataset's nodes."""


class Scored(NamedTuple):
    model: StoredModel
    nodes: NodeScores
    anomalies: AnomalySummary
    tested: NodeScores
    """As `nodes`, but after a backtest's fit with the risks of the day on which the test began."""
    inputs: Inputs


def calibrated(
    fit: Fit, calibrate: Calibrate, task: Task, config: ModelConfig, runtime: Runtime
) -> tuple[Predictor, Callable[[Runtime], NodeScores]]:
    """For a fit that a refit will replace: its predictor, and what gives `Scored.tested`.

    That holds nothing of the fit, whose copy of the graph's earlier part can go before it runs.
    """
    (classifier, table), dataset, whole = _taken_from(fit, task, config), fit.dataset, task.graph
    graph, guard = dataset.graph, fit.guard if config.params.guard else None
    saw_all, in_full = graph.ids is whole.ids, task.backtest is not None
    # A calibration reads no prediction for a label that trained.
    wanted = (dataset.known == UNLABELLED) | (saw_all or in_full or task.mixture is not None)
    wanted &= graph.of_their_types(graph.labels != UNLABELLED)
    runtime = runtime if saw_all else replace(runtime, team=None)
    reader = Predictor(classifier if saw_all else fit.classifier, guard)
    logits = reader.logits(graph, wanted, runtime, dataset.features, table)
    calibration, alerts = calibrate(logits)
    predictor = Predictor(replace(classifier, calibration=calibration), guard, alerts)
    then, positions = predictor.scores(graph, logits, timed=saw_all), dataset.positions

    def test(runtime: Runtime) -> NodeScores:
        if saw_all:
            return then
        logits = predictor.logits(whole, (task.split != NO_SPLIT) | in_full, runtime)
        tested = predictor.scores(whole, logits)
        return with_predictions(tested, positions, then, slice(None)) if in_full else tested

    return predictor, test


def _taken_from(fit: Fit, task: Task, config: ModelConfig) -> tuple[Classifier, Table | None]:
    """The classifier for the job's whole graph, and the fit's table if it serves for scoring.

    The table is taken out of `fit`, so that its memory is free once it has been read.
    """
    classifier = replace(fit.classifier, ripening=task.ripening)
    if (known := classifier.known) is not None:
        known = known.withholding(task.graph, classifier.classes, ~task.too_young)
        classifier = replace(classifier, known=known)
    # The table of these fits holds less than a stored model reads.
    stale = task.ripening or isinstance(classifier.featurizer, EventFeaturizer)
    saw_all = fit.dataset.graph.ids is task.graph.ids
    lacking = config.inductive or fit.dataset.cutoffs is not None or (saw_all and stale)
    table = fit.dataset.table if classifier.featurizer and not lacking else None
    fit.dataset = fit.dataset.without_table()
    return classifier, table


def finish_and_score(
    fit: Fit, calibrate: Calibrate, task: Task, config: ModelConfig, runtime: Runtime, digest: str
) -> Scored:
    (classifier, table), dataset, whole = _taken_from(fit, task, config), fit.dataset, task.graph
    graph, features = dataset.graph, dataset.features
    saw_all = graph.ids is whole.ids  # A split by time hides the latest nodes from its first fit.
    middle = 1 if saw_all else 0.5

    runtime.on_step(Step(0, "scoring"))
    with device_errors():
        reader, read = (classifier, whole) if saw_all else (fit.classifier, graph)
        first = replace(runtime.within(0, middle), team=runtime.team if saw_all else None)
        inputs: Inputs | None
        batch, inputs, moments = read_all_nodes(
            reader, read, features, dataset.guarded, first, table
        )
        inputs, table = inputs if saw_all else None, None
        prediction = classifier.estimate(batch)
    calibration, alerts = calibrate(prediction.logits)
    classifier = replace(classifier, calibration=calibration)
    evidence = evidence_of(
        classifier, prediction, features, batch.adjacency, graph.ids, batch.guarded
    )
    del batch

    runtime.on_step(Step(middle, "scoring anomalies"))
    card = ModelCard(
        config=config,
        seed=config.seed,
        version=version("steadygraph"),
        classes=list(dataset.classes),
        features=dataset.sizes.features,
    )
    scorer = Scorer.fit(evidence, dataset.transform, dataset.classes, fit.guard)
    origin = Origin(digest, task.split, moments, graph.weighted, task.mixture is not None)
    model = StoredModel(card, classifier, alerts, scorer, origin)
    contamination = config.params.contamination
    if saw_all:
        nodes, anomalies = model.judge(
            prediction, evidence, graph.node_types, graph.node_times, contamination
        )
    else:
        features = classifier.transform.apply(whole)
        with device_errors():
            batch, inputs, _ = read_all_nodes(
                classifier, whole, features, model.guarded(features), runtime.within(middle, 1)
            )
            nodes, anomalies = model.score(whole, features, batch, contamination)
    if contamination is not None:
        model = replace(model, scorer=scorer.with_threshold(anomalies.threshold))
    tested = nodes
    if task.backtest is not None and not saw_all:
        then = Predictor.of(model).scores(graph, prediction.logits, timed=False)
        tested = with_predictions(nodes, dataset.positions, then, slice(None))
    return Scored(model, nodes, anomalies, tested, required(inputs))


def with_predictions(nodes: NodeScores, rows: Any, other: NodeScores, theirs: Any) -> NodeScores:
    """A copy in which these `rows` have the predictions of `theirs` in `other`."""
    changed = {}
    for name in ("probabilities", "risk", "alert"):
        if (column := getattr(nodes, name)) is not None:
            changed[name] = column.copy()
            changed[name][rows] = getattr(other, name)[theirs]
    return replace(nodes, **changed)
