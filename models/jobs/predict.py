"""A predict job: a stored model on a whole graph."""

import time
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.params import Params
from steadygraph.graphs.graph import NO_SPLIT, TEST, UNLABELLED, Graph
from steadygraph.graphs.storage import fingerprint
from steadygraph.graphs.wording import listed
from steadygraph.models.fitted.drift import Moments, find_drift
from steadygraph.models.fitted.metrics import evaluate
from steadygraph.models.stored import MISSING_WEIGHTS, StoredModel
from steadygraph.models.training.memory import device_errors
from steadygraph.models.training.runtime import Outcome, Runtime, Step
from steadygraph.schemas.common import Message
from steadygraph.schemas.drift import FeatureDrift
from steadygraph.schemas.metrics import Metrics
from steadygraph.schemas.results import JobResult, Timing

_ALL_ARE_TEST_NODES = Message(
    code="no_split",
    message="The graph has no split, so the test metrics cover every labelled node, including "
    "any that the model was trained on.",
)


def predict(
    model: StoredModel, graph: Graph, params: Params | None = None, runtime: Runtime | None = None
) -> Outcome:
    started, runtime = time.perf_counter(), runtime or Runtime()
    runtime.on_step(Step(0, "preparing"))
    features = model.classifier.transform.apply(graph)
    drift = find_drift(model.origin.moments, Moments.of(features.raw), features.names)

    runtime.on_step(Step(0.3, "scoring"))
    with device_errors():
        contamination = None if params is None else params.contamination
        nodes, anomalies = model.score(
            features, graph.adjacency, graph.ids, contamination, runtime.device
        )
    split, warnings = _split_of(graph, model)
    metrics = None
    if split is not None and (graph.labels != UNLABELLED).any():
        assert nodes.probabilities is not None
        positive = _positive_class(model.card.metrics)
        metrics = evaluate(nodes.probabilities, model.classes, graph, split, positive)
    warnings += [*_unknown_classes(graph, model), *features.warnings, *_drift_warnings(drift)]
    if model.origin.weighted and graph.adjacency.nnz and not graph.weighted:
        warnings.append(MISSING_WEIGHTS)
    result = JobResult(
        kind="predict",
        classes=model.card.classes,
        metrics=metrics,
        timing=Timing(train_seconds=time.perf_counter() - started, device=runtime.device),
        anomalies=anomalies,
        drift=drift,
        warnings=warnings,
    )
    return Outcome(result, replace(nodes, split=split))


def _split_of(graph: Graph, model: StoredModel) -> tuple[NDArray[np.int8] | None, list[Message]]:
    """On the training graph, the split that training used, which it may have drawn itself."""
    origin = model.origin
    if graph.node_count == len(origin.split) and fingerprint(graph) == origin.fingerprint:
        return origin.split, []
    labelled = graph.labels != UNLABELLED
    if graph.split is not None or not labelled.any():
        return graph.split, []
    return np.where(labelled, TEST, NO_SPLIT).astype(np.int8), [_ALL_ARE_TEST_NODES]


def _positive_class(trained: Metrics | None) -> str | None:
    """That of training, so that AUPRC keeps its meaning when the balance of classes turns."""
    return trained.train.positive_class if trained and trained.train else None


def _unknown_classes(graph: Graph, model: StoredModel) -> list[Message]:
    unknown = [name for name in graph.classes if name not in model.card.classes]
    if not unknown:
        return []
    message = (
        f"The model cannot predict {listed(unknown)}; its classes are {listed(model.classes)}. "
        "Classes are matched by name."
    )
    return [Message(code="unknown_classes", message=message)]


def _drift_warnings(drift: list[FeatureDrift]) -> list[Message]:
    if not drift:
        return []
    names = listed(moved.feature for moved in drift)
    return [
        Message(
            code="feature_drift",
            message=f"Features have moved since training: {names}. See `drift`.",
        )
    ]
