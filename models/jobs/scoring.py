"""From a fit to a stored model, and what that says of every node of the job's graph."""

from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from typing import Any, NamedTuple

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.models.anomaly.scorer import Scorer
from steadygraph.models.evaluation.alerts import Alerts
from steadygraph.models.evaluation.calibration import Calibration, Logits
from steadygraph.models.features.events import EventFeaturizer
from steadygraph.models.jobs.fitting import Fit
from steadygraph.models.jobs.head import Inputs
from steadygraph.models.jobs.spread import read_all_nodes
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


def finish_and_score(
    fit: Fit, calibrate: Calibrate, task: Task, config: ModelConfig, runtime: Runtime, digest: str
) -> Scored:
    """Takes the table out of `fit`, so that its memory is free once it has been read."""
    classifier, whole = replace(fit.classifier, ripening=task.ripening), task.graph
    if (known := classifier.known) is not None:
        known = known.withholding(whole, classifier.classes, ~task.too_young)
        classifier = replace(classifier, known=known)
    graph, features = fit.dataset.graph, fit.dataset.features
    saw_all = graph.ids is whole.ids  # A split by time hides the latest nodes from its first fit.
    # The table of these fits holds less than a stored model reads.
    stale = task.ripening or isinstance(classifier.featurizer, EventFeaturizer)
    lacking = config.inductive or fit.dataset.cutoffs is not None or (saw_all and stale)
    table = fit.dataset.table if classifier.featurizer and not lacking else None
    fit.dataset = dataset = fit.dataset.without_table()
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
    scorer = replace(scorer, explains=not fit.provisional)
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
        then = model.judge(prediction, evidence, graph.node_types)[0]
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
