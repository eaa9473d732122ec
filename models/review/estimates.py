"""Base rate, precision and recall where there are no labels.

Each figure comes from verdicts on drawn nodes where those support it, and else from the risks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.models.review.expectation import NONE, expect_after_review
from steadygraph.models.review.scored import Mask, ScoredGraph, of_class
from steadygraph.models.review.totals import Floats, ReviewedDraw, Total, total_left
from steadygraph.schemas.common import Message
from steadygraph.schemas.review import DrawnBatch, Estimates, Interval

_TAIL = 0.05
_MOST_CLASSES = 50
_WIDE = 2
_OF_THE_QUEUE = ("positives_left", "base_rate", "precision", "recall")
_FEW_VERDICTS = Message(
    code="too_few_verdicts",
    message="No batch has verdicts in all of its strata yet. Get this job's suggestions and review "
    "them from the top, without skipping; the first third of a batch is enough to start.",
)
_NO_OWN_BATCH = Message(
    code="no_own_batch",
    message="Accuracy needs verdicts on this job's own suggestions, as it has learned from the "
    "earlier ones.",
)
_WIDE_INTERVAL = Message(
    code="wide_interval",
    message="The count is uncertain. A drawn batch would narrow it, the larger the more: review "
    "this job's suggestions.",
)
_ONLY_POSITIVES = Message(
    code="only_positive_verdicts",
    message="A partly reviewed batch has only positive verdicts. Record the negative ones too, or "
    "these figures are too high.",
)


@dataclass(frozen=True)
class History:
    """What has been drawn and reviewed on a graph."""

    graph: Graph
    """With all verdicts."""
    reviewed_at: Floats
    """Where in the log each node that had no label got its standing one; else NaN."""
    batches: Sequence[tuple[DrawnBatch, bool]]
    """The oldest first, each with whether the job in question drew it."""
    retrained_at: Sequence[int] = ()
    """The length of the log at each job's submission."""


def estimate(scored: ScoredGraph, history: History) -> Estimates:
    now, positive = history.graph, scored.positive_class
    population = scored.judged & (scored.graph.labels == UNLABELLED)
    reviewed_at = np.where(scored.judged, history.reviewed_at, np.nan)
    samples, own = [], []
    for number, (batch, is_own) in enumerate(history.batches):
        if batch.types == scored.types:
            closed = min((at for at in history.retrained_at if at > batch.verdicts), default=np.inf)
            samples.append(ReviewedDraw.of(number, batch, reviewed_at, closed))
            if is_own:
                own.append(samples[-1])
    whole = [sample for sample in samples if sample.covers()]
    size = int(population.sum())
    result = Estimates(
        basis="sample" if whole else None if positive is None else "model",
        population=size,
        batches=len(whole),
        reviewed=sum(sample.count for sample in whole),
        positive_class=positive,
    )
    if not size:
        result.positives_left = None if positive is None else NONE
        return result
    count = partial(_total, among=population, known=now.labels != UNLABELLED)
    is_positive, alerts = of_class(now, positive), population & scored.alert
    if whole:
        names = now.classes if len(now.classes) <= _MOST_CLASSES else ()
        totals = {name: count(whole, of_class(now, name)) for name in names}
        result.class_shares = {name: _interval(total, size) for name, total in totals.items()}
    if whole and positive is not None:
        positives = totals.get(positive) or count(whole, is_positive)
        result.base_rate = _interval(positives, size)
        result.positives_left = _interval(positives, 1, less=int((population & is_positive).sum()))
    on_alerts = [sample for sample in own if sample.covers(only_alerts=True)]
    if positive is not None and on_alerts and alerts.any():
        hits = count(on_alerts, is_positive & scored.alert, among=alerts, only_alerts=True)
        result.precision = _interval(hits, int(alerts.sum()))
        if whole:
            missed = int((population & is_positive & ~scored.alert).sum())
            result.recall = _recall(hits, positives, missed)
    own = [sample for sample in own if sample.covers()]
    if own and scored.prediction is not None:
        result.accuracy = _interval(count(own, _is_right(scored, now)), size)
    missing = [name for name in _OF_THE_QUEUE if getattr(result, name) is None]
    if positive is not None and missing:
        risks, reviewed = scored.suspicion[population], now.labels[population] != UNLABELLED
        expected = expect_after_review(
            risks, alerts[population], scored.doubt, reviewed, is_positive[population]
        )
        result.from_model = [name for name in missing if getattr(expected, name)]
        result = result.model_copy(update={name: getattr(expected, name) for name in missing})
    result.warnings = list(_warnings(result, whole, own, is_positive))
    return result


def _total(
    samples: Sequence[ReviewedDraw], has: Mask, among: Mask, known: Mask, only_alerts: bool = False
) -> Total:
    """How many of `among` have the property: those found, and those estimated to be left."""
    left = total_left(samples, has, only_alerts)
    found, room = float((among & known & has).sum()), (among & ~known).sum()
    low, high = (found + np.clip(draws, 0, room) for draws in (left.low, left.high))
    return Total(found + float(np.clip(left.estimate, 0, room)), low, high)


def _is_right(scored: ScoredGraph, now: Graph) -> Mask:
    codes = [now.classes.index(name) if name in now.classes else -2 for name in scored.classes]
    return np.asarray(np.array(codes)[scored.prediction] == now.labels)


def _recall(hits: Total, positives: Total, known_misses: int) -> Interval | None:
    def ratio(found: Floats | float, among: Floats | float) -> NDArray[np.float64]:
        return np.asarray(found / np.maximum(np.maximum(among, found + known_misses), 1e-9))

    if not positives.estimate and not hits.estimate:
        return None
    point = float(ratio(hits.estimate, positives.estimate))
    return _interval(Total(point, ratio(hits.low, positives.high), ratio(hits.high, positives.low)))


def _interval(total: Total, size: int = 1, less: int = 0) -> Interval:
    low = min(np.quantile(total.low, _TAIL), total.estimate)
    high = max(np.quantile(total.high, 1 - _TAIL), total.estimate)
    point, low, high = (float(value - less) / size for value in (total.estimate, low, high))
    return Interval(estimate=point, low=low, high=high)


def _warnings(
    result: Estimates, whole: list[ReviewedDraw], own: list[ReviewedDraw], is_positive: Mask
) -> Iterator[Message]:
    if (left := result.positives_left) is not None:
        if left.high > _WIDE * left.low:
            yield _WIDE_INTERVAL
    elif not own:
        yield _NO_OWN_BATCH if whole else _FEW_VERDICTS
    if any(
        sample.count < len(sample.batch.nodes)
        and is_positive[np.concatenate(sample.reviewed)].all()
        for sample in whole
    ):
        yield _ONLY_POSITIVES
