"""What a job's result says of its queue: the unlabelled nodes, which the user will act on."""

import numpy as np

from steadygraph.config.params import required
from steadygraph.config.times import shown_span
from steadygraph.graphs.graph import SPLIT_NAMES, TEST, UNLABELLED, VAL, Graph
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.models.evaluation.alerts import rule_of
from steadygraph.models.evaluation.selection import FEWEST_UNLABELLED
from steadygraph.models.review.expectation import expect
from steadygraph.models.review.scored import of_class
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.schemas.results import JobResult, Mixture, OperatingPoint


def with_queue_figures(
    result: JobResult,
    model: StoredModel,
    nodes: NodeScores,
    graph: Graph,
    tested: NodeScores | None = None,
) -> JobResult:
    """`graph` has only ripe labels. `tested` has the scores that the metrics are about."""
    if (ripening := model.classifier.ripening) is not None:
        result.label_delay = shown_span(ripening.delay, graph.dated)
        result.unripe_labels = int(required(nodes.unripe).sum())
    if (alerts := model.alerts) is None:
        return result
    risk, alert = required(nodes.risk), required(nodes.alert)
    queue = (graph.labels == UNLABELLED) & (risk > 0)
    point = OperatingPoint(
        threshold=alerts.threshold, rule=rule_of(model.card.config), alerts=int(alert[queue].sum())
    )
    result.positive_class, result.operating_point = model.positive_class, point
    result.positive_class_reason = alerts.reason
    positive = of_class(graph, model.positive_class)
    if queue.any():
        result.expected = expected = expect(risk[queue], alert[queue], alerts.doubt)
        if result.positives_only:
            known, left = int(positive.sum()), round(expected.positives_left.estimate)
            frequency = known / max(known + left, 1)
            result.mixture = Mixture(
                known_positives=known, label_frequency=frequency, remaining_positives=left
            )
        if queue.sum() >= FEWEST_UNLABELLED:
            point.measured_on = "unlabelled"
            point.precision = expected.precision.estimate if expected.precision else None
            point.recall = expected.recall.estimate if expected.recall else None
            return result

    raised = required((tested or nodes).risk) >= alerts.threshold
    for part in (TEST, VAL):
        held_out = np.asarray(nodes.split == part) & (graph.labels != UNLABELLED)
        truth, hit = positive[held_out], raised[held_out]
        if truth.any():
            point.measured_on, point.recall = SPLIT_NAMES[part], float(hit[truth].mean())
            point.precision = float(truth[hit].mean()) if hit.any() else None
            break
    return result
