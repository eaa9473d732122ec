"""Nettack's direct attack on features (Zügner, Akbarnejad and Günnemann, KDD 2018).

The attacker fits the linear surrogate `softmax(Ã² X W)` on the training nodes. A target's margin
over the strongest wrong class is then linear in its own features, so the best B flips are simply
the B with the largest gain. For features that are not binary, a flip moves the value to the
harmful end of its column's range.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.graph import TRAIN, UNLABELLED, Graph, Matrix

# Enough rows to fit a linear model and to see which words occur together, on a graph of any size.
_MAX_SAMPLE_ROWS = 20_000
_MAX_CHUNK_VALUES = 2_000_000
# Columns that are filled less often than this, and never negative, are taken for words.
_MAX_WORD_DENSITY = 0.2


def attacked_rows(graph: Graph, targets: NDArray[np.intp], budget: int) -> Matrix:
    """The numeric features of `targets`, each with at most `budget` of them flipped."""
    numbers = _without_gaps(graph.attributes.numbers)
    low, high = numbers.min(axis=0).toarray().ravel(), numbers.max(axis=0).toarray().ravel()
    weights, own, wrong = _surrogate(graph, numbers, np.where(high > low, high - low, 1), targets)
    are_words = low.min() >= 0 and numbers.nnz < _MAX_WORD_DENSITY * np.prod(numbers.shape)
    documents = (numbers[_spread(graph.node_count)] > 0).astype(np.float32)

    chunks = []
    chunk_size = max(1, _MAX_CHUNK_VALUES // numbers.shape[1])
    for start in range(0, len(targets), chunk_size):
        part = slice(start, start + chunk_size)
        rows = numbers[targets[part]].toarray()
        # How much each feature favours the target's strongest wrong class over its own.
        slope = weights[wrong[part]] - weights[own[part]]
        flipped = np.where(slope > 0, high, low)
        gains = slope * (flipped - rows)
        if are_words:
            gains[(rows == 0) & ~_plausible_words(rows > 0, documents)] = 0
        chunks.append(sparse.csr_array(np.where(_largest(gains, budget), flipped, rows)))
    return sparse.vstack(chunks, format="csr", dtype=np.float32)


def _surrogate(
    graph: Graph, numbers: sparse.csr_array, ranges: NDArray[np.float32], targets: NDArray[np.intp]
) -> tuple[NDArray[np.float64], NDArray[np.intp], NDArray[np.intp]]:
    """The attacker's weights by class, each target's class, and its strongest wrong class."""
    # Only attacks need it, and it would add a third to every trainer's start.
    from sklearn.linear_model import LogisticRegression

    known = graph.labels != UNLABELLED
    train = np.flatnonzero(known if graph.split is None else known & (graph.split == TRAIN))
    train = train[_spread(len(train))]
    if len(np.unique(graph.labels[train])) < 2:
        raise InvalidInputError(
            "An attack needs training nodes of at least two classes.", code="too_few_classes"
        )
    propagate = _normalised(graph.adjacency)
    smoothed = propagate @ (numbers @ sparse.diags_array(1 / ranges))
    surrogate = LogisticRegression(tol=1e-3, max_iter=500)
    surrogate.fit(propagate[train] @ smoothed, graph.labels[train])

    weights = surrogate.coef_ / ranges
    if len(weights) == 1:
        weights = np.vstack([np.zeros_like(weights), weights])
    scores = surrogate.predict_proba(propagate[targets] @ smoothed)
    is_own = graph.labels[targets, None] == surrogate.classes_
    # A target without a known class is attacked away from the predicted one.
    own = np.where(is_own.any(axis=1), is_own.argmax(axis=1), scores.argmax(axis=1))
    scores[np.arange(len(targets)), own] = -1
    return weights, own, scores.argmax(axis=1)


def _plausible_words(present: NDArray[np.bool_], documents: sparse.csr_array) -> NDArray[np.bool_]:
    """Nettack's test for an unnoticeable word.

    One step of a random walk on the co-occurrence graph, from the target's own words, must reach
    it with more than half the greatest possible probability.
    """
    words = np.flatnonzero(present.any(axis=0))
    together = ((documents[:, words].T @ documents) > 0).astype(np.float32)
    steps = present[:, words] / np.maximum(together.sum(axis=1), 1)
    plausible: NDArray[np.bool_] = steps @ together >= steps.sum(axis=1, keepdims=True) / 2
    return plausible


def _largest(gains: NDArray[np.float64], count: int) -> NDArray[np.bool_]:
    chosen = np.zeros(gains.shape, dtype=bool)
    np.put_along_axis(chosen, np.argsort(-gains, axis=1, kind="stable")[:, :count], True, axis=1)
    return chosen & (gains > 0)


def _normalised(adjacency: sparse.csr_array) -> sparse.csr_array:
    looped = adjacency + sparse.eye_array(adjacency.shape[0], dtype=np.float32)
    scale = sparse.diags_array(looped.sum(axis=1) ** -0.5)
    return sparse.csr_array(scale @ looped @ scale)


def _without_gaps(numbers: Matrix) -> sparse.csr_array:
    """`numbers` with each missing value replaced by its column's mean."""
    filled = sparse.csr_array(numbers, copy=True)
    gaps = np.isnan(filled.data)
    if gaps.any():
        filled.data[gaps] = 0
        present = filled.shape[0] - np.bincount(filled.indices[gaps], minlength=filled.shape[1])
        filled.data[gaps] = (filled.sum(axis=0) / np.maximum(present, 1))[filled.indices[gaps]]
    return filled


def _spread(count: int) -> NDArray[np.intp]:
    return np.linspace(0, count - 1, min(count, _MAX_SAMPLE_ROWS)).round().astype(np.intp)
