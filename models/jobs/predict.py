"""A predict job: a stored model on a whole graph."""

import time
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.params import Params, required
from steadygraph.graphs.features.matching import landmark_warnings
from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.graphs.storage import has_fingerprint
from steadygraph.graphs.wording import listed
from steadygraph.models.evaluation.drift import Moments, find_drift
from steadygraph.models.evaluation.metrics import evaluate
from steadygraph.models.jobs.outcome import Outcome
from steadygraph.models.jobs.predictor import Predictor
from steadygraph.models.jobs.queue import with_queue_figures
from steadygraph.models.jobs.scoring import with_predictions
from steadygraph.models.jobs.spread import read_all_nodes
from steadygraph.models.serving.stored_model import MISSING_WEIGHTS, StoredModel
from steadygraph.models.tasks.examples import Examples, Mask
from steadygraph.models.tasks.task import with_mixture
from steadygraph.models.training.memory import device_errors
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.schemas.common import Message
from steadygraph.schemas.drift import FeatureDrift
from steadygraph.schemas.metrics import Metrics
from steadygraph.schemas.results import JobResult, Timing

_ALL_ARE_TEST_NODES = Message(
    code="no_split",
    message="The graph has no split, so the test metrics cover every labelled node, including "
    "any that the model was trained on.",
)
_OTHER_LABELS = Message(
    code="other_labels",
    message="The model learned from the labels near a node, and this graph does not hold its "
    "training nodes. This graph's own labels, but for those of validation and test, take their "
    "place; with fewer than in training, the predictions are weaker.",
)


def predict(
    model: StoredModel,
    graph: Graph,
    params: Params | None = None,
    runtime: Runtime | None = None,
    digest: str | None = None,
) -> Outcome:
    """`digest` is the stored graph's fingerprint, before any verdict."""
    started, runtime, classifier = time.perf_counter(), runtime or Runtime(), model.classifier
    runtime.on_step(Step(0, "preparing"))
    uploaded, features = graph, classifier.transform.apply(graph)
    before, guarded = model.origin.moments, model.guarded(features)
    with device_errors():
        scoring = runtime.within(0.1, 0.9)
        batch, inputs, now = read_all_nodes(classifier, graph, features, guarded, scoring)
        contamination = params.contamination if params else None
        nodes, anomalies = model.score(graph, features, batch, contamination)
    now = Moments.of(features.raw) if before.present is None else now
    activity = classifier.activity_columns.values()
    ages = range(len(classifier.transform.measures), len(classifier.transform.scaled_names))
    drift = find_drift(before, now, [*features.names, *activity], len(activity), ages)
    positive = model.positive_class or _positive_class(model.card.metrics)
    mixed = model.origin.positives_only and positive in graph.classes and len(graph.classes) <= 2
    ripening, known = classifier.ripening, classifier.known
    graph, are_its_own = ripening.ripe(graph) if ripening else graph, classifier.known_on(graph)[1]
    judged, mixture = with_mixture(graph, positive) if mixed else (graph, None)
    news = np.zeros(graph.node_count, bool)
    if known is not None and are_its_own:
        news = known.news(graph, model.classes)
    untaught = news if mixture is None or not news.any() else news | mixture
    split, warnings = _split_of(uploaded, judged, untaught, model, digest)
    tested, metrics = nodes, None
    if split is not None and (graph.labels != UNLABELLED).any():
        # An event reads only earlier labels, and keeps the risk that a stream gave it. Any other
        # node could get its own label back. A label without a time may have come with a later
        # one, so the test then goes by the labels of training alone.
        held_out, known_at = (split >= VAL) & (graph.labels != UNLABELLED), Examples(graph).known_at
        exposed = held_out
        if classifier.as_of and graph.node_times is not None:
            exposed = held_out & np.isnan(graph.node_times)
        is_undated = known_at is None or np.isnan(known_at[news]).any()
        if news.any() and (held_out if is_undated else exposed).any():
            blind = Predictor.of(model).showing(news=False)
            logits = blind.logits(uploaded, split != NO_SPLIT, runtime.within(0.9, 1), features)
            tested = blind.scores(graph, logits)
            nodes = with_predictions(nodes, exposed, tested, exposed)
        probabilities = required(tested.probabilities)
        metrics = evaluate(probabilities, model.classes, judged, split, positive, tested.risk)
    nodes = replace(nodes, split=split, mixture=mixture, unripe=graph.labels != uploaded.labels)
    warnings += [*_unknown_classes(graph, model), *features.warnings, *_drift_warnings(drift)]
    if classifier.transform.structural and classifier.estimator.reads_features:
        warnings += landmark_warnings(classifier.transform.vocabularies[0], graph)
    if classifier.featurizer is not None:
        warnings += classifier.featurizer.warnings(graph)
        if not are_its_own:
            warnings.append(_OTHER_LABELS)
    if model.origin.weighted and graph.adjacency.nnz and not graph.weighted:
        warnings.append(MISSING_WEIGHTS)
    result = JobResult(
        kind="predict",
        classes=model.card.classes,
        metrics=metrics,
        positives_only=mixed,
        beta_applied=None if nodes.beta is None else classifier.beta_applied,
        timing=Timing(train_seconds=time.perf_counter() - started, device=runtime.device),
        anomalies=anomalies,
        drift=drift,
        warnings=warnings,
    )
    return Outcome(with_queue_figures(result, model, nodes, graph, tested), nodes, inputs=inputs)


def _split_of(
    graph: Graph, judged: Graph, untaught: Mask, model: StoredModel, digest: str | None
) -> tuple[NDArray[np.int8] | None, list[Message]]:
    """On the training graph, the split that training used, which it may have drawn itself.

    Where that leaves no test, the nodes that were labelled since, `untaught`, take its place.
    """
    origin, labelled, refitted = model.origin, judged.labels != UNLABELLED, model.card.config.refit
    is_its_own = graph.node_count == len(origin.split) and (
        digest == origin.fingerprint or has_fingerprint(graph, origin.fingerprint)
    )
    if ripening := model.classifier.ripening:
        labelled &= ~ripening.too_young(Examples(graph))
    if (untaught & labelled).any() and (refitted or not (is_its_own or graph.split is not None)):
        return np.select([~labelled, untaught], [NO_SPLIT, TEST], TRAIN).astype(np.int8), []
    if is_its_own:
        return np.minimum(origin.split, TRAIN) if refitted else origin.split, []
    if graph.split is not None or not labelled.any():
        return graph.split, []
    return np.where(labelled, TEST, NO_SPLIT).astype(np.int8), [_ALL_ARE_TEST_NODES]


def _positive_class(trained: Metrics | None) -> str | None:
    """A model of format 1 names it only in its metrics."""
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
