"""From a fit to a stored model, and what that says of every node of the job's graph."""

from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version

from steadygraph.config.model import ModelConfig
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.models.anomaly.scorer import Scorer
from steadygraph.models.evaluation.alerts import Alerts
from steadygraph.models.evaluation.calibration import Calibration, Logits
from steadygraph.models.jobs.fitting import Fit
from steadygraph.models.serving.stored_model import Origin, StoredModel, evidence_of
from steadygraph.models.tasks.task import Task
from steadygraph.models.training.memory import device_errors
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.schemas.anomalies import AnomalySummary
from steadygraph.schemas.models import ModelCard

Calibrate = Callable[[Logits], tuple[Calibration, Alerts | None]]
"""Takes the logits of all of the dataset's nodes."""


def finish_and_score(
    fit: Fit, calibrate: Calibrate, task: Task, config: ModelConfig, runtime: Runtime, digest: str
) -> tuple[StoredModel, NodeScores, AnomalySummary]:
    """Takes the table out of `fit`, so that its memory is free once it has been read."""
    classifier, whole = fit.classifier, task.graph
    table = fit.dataset.table if classifier.featurizer and not config.inductive else None
    fit.dataset = dataset = fit.dataset.without_table()
    graph, features = dataset.graph, dataset.features
    saw_all = graph.ids is whole.ids  # A split by time hides the latest nodes from its first fit.
    middle = 1 if saw_all else 0.5

    runtime.on_step(Step(0, "scoring"))
    with device_errors():
        batch = classifier.batch(graph, features, dataset.guarded, runtime.device, table)
        del table
        on_progress = runtime.within(0, middle).stage("scoring")
        moments = classifier.finish_with_table(batch, features, on_progress)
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
        nodes, anomalies = model.judge(prediction, evidence, graph.node_types, contamination)
    else:
        features = classifier.transform.apply(whole)
        with device_errors():
            batch = model.batch(whole, features, runtime.device)
            on_progress = runtime.within(middle, 1).stage("scoring")
            classifier.finish_with_table(batch, features, on_progress)
            nodes, anomalies = model.score(whole, features, batch, contamination)
    if contamination is not None:
        model = replace(model, scorer=scorer.with_threshold(anomalies.threshold))
    return model, nodes, anomalies
