"""One fit on what may be seen, made into a stored model that scores every node."""

import time
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.graphs.graph import TRAIN
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.models.anomaly.scorer import Scorer
from steadygraph.models.features.text.encoder import SentenceEncoder
from steadygraph.models.features.text.network import SentenceNetwork
from steadygraph.models.jobs.fitting import Trained, fit_model
from steadygraph.models.jobs.ranking import Calibrated, calibrate
from steadygraph.models.review.weights import training_weights
from steadygraph.models.serving.stored_model import Origin, StoredModel, evidence_of
from steadygraph.models.tasks.task import Task
from steadygraph.models.training.dataset import Dataset, prepare
from steadygraph.models.training.memory import device_errors
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.schemas.anomalies import AnomalySummary
from steadygraph.schemas.models import ModelCard

_MOST_NODES_SCORED_QUICKLY = 500_000


@dataclass(frozen=True)
class Scored:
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


def fit_and_score(
    task: Task,
    config: ModelConfig,
    runtime: Runtime,
    digest: str,
    earlier: Scored | None = None,
) -> Scored:
    """After `earlier`, all labels train, and what was fitted on held-out nodes is kept."""
    dataset, seen = dataset_of(task, config, runtime, earlier)
    whole, graph = task.graph, dataset.graph
    started = time.perf_counter()
    choice = earlier.trained.choice if earlier else None
    share = 0.95 if whole.node_count <= _MOST_NODES_SCORED_QUICKLY else 0.3
    trained = fit_model(dataset, config, runtime.within(0, share), choice)
    fit_seconds = time.perf_counter() - started
    table = None if config.inductive else trained.choice.dataset.table
    # A copy frees the views that training cached.
    dataset = replace(trained.choice.dataset, table=None)
    trained = replace(trained, choice=replace(trained.choice, dataset=dataset))
    classifier = trained.classifier

    runtime.on_step(Step(share, "scoring"))
    scores_all = len(seen) == whole.node_count and graph.adjacency is whole.adjacency
    features, middle = dataset.features, 1 if scores_all else (share + 1) / 2
    with device_errors():
        table = table if classifier.featurizer else None
        batch = classifier.batch(graph, features, dataset.guarded, runtime.device, table)
        del table
        on_progress = runtime.within(share, middle).stage("scoring")
        moments = classifier.finish_with_table(batch, features, on_progress)
        estimate = classifier.estimate(batch)
    calibrated = (
        earlier.calibrated if earlier else calibrate(trained, task, config, estimate.logits)
    )
    classifier = replace(classifier, calibration=calibrated.probabilities)
    evidence = evidence_of(
        classifier, estimate, features, graph.adjacency, graph.ids, batch.guarded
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
    scorer = Scorer.fit(evidence, dataset.transform, dataset.classes, trained.guard)
    mixed = task.mixture is not None
    origin = Origin(digest, required(whole.split), moments, graph.weighted, mixed)
    model = StoredModel(card, classifier, calibrated.alerts, scorer, origin)
    contamination = config.params.contamination
    if scores_all:
        nodes, anomalies = model.judge(estimate, evidence, graph.node_types, contamination)
    else:
        features = classifier.transform.apply(whole)
        with device_errors():
            batch = model.batch(whole, features, runtime.device)
            classifier.finish_with_table(
                batch, features, runtime.within(middle, 1).stage("scoring")
            )
            nodes, anomalies = model.score(whole, features, batch, contamination)
    if contamination is not None:
        model = replace(model, scorer=scorer.with_threshold(anomalies.threshold))
    return Scored(trained, calibrated, model, nodes, anomalies, seen, fit_seconds)


def dataset_of(
    task: Task, config: ModelConfig, runtime: Runtime, earlier: Scored | None = None
) -> tuple[Dataset, NDArray[np.intp]]:
    """What a fit may see, and the positions of its nodes in the job's graph."""
    graph, seen = task.graph, np.arange(task.graph.node_count)
    if earlier is not None:
        known = np.isin(graph.labels, [graph.classes.index(name) for name in earlier.model.classes])
        graph = replace(graph, split=(known * TRAIN).astype(np.int8))
    elif task.periods is not None:
        graph, seen = task.periods.past(graph)
    dataset = prepare(replace(graph, first_labels=None), config.seed, config.inductive)
    if config.text_model is not None:
        network = SentenceNetwork.fetch(config.text_model)
        encoder = SentenceEncoder(network, lambda: runtime.on_step(Step(0, "reading text")))
        visible = graph.subgraph(np.flatnonzero(dataset.visible)) if config.inductive else graph
        transform = FeatureTransform.fit(visible, encoder)
        dataset = replace(dataset, transform=transform, features=transform.apply(graph))
    weights = None if graph.inclusion is None else training_weights(graph.inclusion, graph.labels)
    mixture = None if task.mixture is None else task.mixture[seen]
    return replace(dataset, label_weights=weights, mixture=mixture, as_of=task.as_of), seen
