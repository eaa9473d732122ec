"""Classification quality from probabilities."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.graph import TEST, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.schemas.metrics import ClassMetrics, Metrics, SplitMetrics

TOP_COUNTS = (10, 50, 100, 500, 1000)
CALIBRATION_BINS = 15


def evaluate(
    probabilities: NDArray[np.floating],
    classes: Sequence[str],
    graph: Graph,
    split: NDArray[np.int8],
    positive_class: str | None = None,
    risk: NDArray[np.float64] | None = None,
) -> Metrics:
    """Labels are matched to `classes` by name. One that the model lacks counts as an error.

    Of two classes, the positive one defaults to the rarer among the training nodes. It is
    ranked by `risk`, if that is given, in which no rounding has made ties.
    """
    positions = {
        name: position for position, name in enumerate(dict.fromkeys([*classes, *graph.classes]))
    }
    labels = np.array([*(positions[name] for name in graph.classes), UNLABELLED])[graph.labels]
    labelled = labels != UNLABELLED
    if positive_class is None and len(classes) == 2:
        training = labels[labelled & (split == TRAIN)]
        positive_class = rarer_class(training if len(training) else labels[labelled], classes)

    def on(part: int) -> SplitMetrics | None:
        nodes = np.flatnonzero(labelled & (split == part))
        if not len(nodes):
            return None
        risks = None if risk is None else np.nan_to_num(risk[nodes])  # Unranked nodes come last.
        return split_metrics(
            probabilities[nodes], labels[nodes], list(positions), positive_class, risks
        )

    return Metrics(train=on(TRAIN), val=on(VAL), test=on(TEST))


def rarer_class(labels: NDArray[np.integer], classes: Sequence[str]) -> str:
    """Of two classes; the second if they are equally common."""
    first, second = np.bincount(labels, minlength=2)[:2]
    return classes[int(second <= first)]


def split_metrics(
    probabilities: NDArray[np.floating],
    labels: NDArray[np.integer],
    classes: Sequence[str],
    positive_class: str | None = None,
    risk: NDArray[np.floating] | None = None,
) -> SplitMetrics:
    """`classes` names the columns of `probabilities`, then any labels that the model lacks."""
    known = probabilities.shape[1]
    predictions = probabilities.argmax(axis=1)
    right = predictions == labels
    support, predicted, found = (
        np.bincount(values, minlength=len(classes))
        for values in (labels, predictions, labels[right])
    )
    f1 = 2 * found / np.maximum(support + predicted, 1)
    cells = (labels.astype(np.int64) * known + predictions)[labels < known]
    binary = known == 2 or positive_class is not None
    positive = classes.index(positive_class or rarer_class(labels, classes)) if binary else -1
    risk = probabilities[:, positive] if risk is None else risk
    ranked = [
        ranking_quality(risk if binary else probabilities[:, column], labels == column)
        for column in ([positive] if binary else range(known))
        if 0 < support[column] < len(labels)
    ]
    auroc, auprc = np.mean(ranked, axis=0).tolist() if ranked else (None, None)
    return SplitMetrics(
        nodes=len(labels),
        accuracy=float(right.mean()),
        macro_f1=float(f1[support + predicted > 0].mean()),
        auroc=auroc,
        auprc=auprc,
        positive_class=classes[positive] if binary else None,
        base_rate=support[positive] / len(labels) if binary else None,
        precision_at_k=_top_precision(risk, labels == positive) if binary else None,
        calibration_error=_calibration_error(probabilities.max(axis=1), right),
        per_class={
            name: ClassMetrics(
                precision=found[column] / max(predicted[column], 1),
                recall=found[column] / max(support[column], 1),
                f1=f1[column],
                support=support[column],
            )
            for column, name in enumerate(classes)
            if column < known or support[column]
        },
        confusion_matrix=np.bincount(cells, minlength=known**2).reshape(known, known).tolist(),
    )


def hits_by_rank(
    scores: NDArray[np.floating], truth: NDArray[np.bool_] | NDArray[np.float64]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """From 0, then for each distinct score downwards: nodes at or above it, and true ones."""
    order = np.argsort(-scores)
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
    return np.append(0, ends + 1), np.append(0, np.cumsum(truth[order])[ends])


def ranking_quality(scores: NDArray[np.floating], truth: NDArray[np.bool_]) -> tuple[float, float]:
    """AUROC and average precision, from one sort. Both kinds of node must be present.

    They equal scikit-learn's, whose import and input checks take longer than a small fit.
    """
    taken, hits = hits_by_rank(scores, truth)
    misses = taken - hits
    auroc = np.trapezoid(hits / hits[-1], misses / misses[-1])
    return float(auroc), float(np.diff(hits) @ (hits[1:] / taken[1:]) / hits[-1])


def _top_precision(scores: NDArray[np.floating], truth: NDArray[np.bool_]) -> dict[str, float]:
    """Tied nodes share their places, so the order of the upload does not matter."""
    taken, hits = hits_by_rank(scores, truth)
    counts = [count for count in TOP_COUNTS if count <= len(scores)] or [len(scores)]
    return {str(count): float(np.interp(count, taken, hits) / count) for count in counts}


def _calibration_error(confidence: NDArray[np.floating], right: NDArray[np.bool_]) -> float:
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(np.intp), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))
