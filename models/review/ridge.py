"""Class scores for every node from a ridge regression that never saw that node's label.

Leaving one node out of a ridge regression has a closed form, so this costs one fit, where
cross-validating a network would cost several trainings.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from steadygraph.models.kernels.jit import Floats
from steadygraph.models.nn.ops.blocks import CACHED_ROWS, in_blocks
from steadygraph.models.review.label_description import Description

Nodes = NDArray[np.integer]

FOLDS = 5

_SHARPNESS = 1.5
"""Logits for each standard deviation of the scores. Biased labels are the hardest to predict, so a
temperature fitted on them would be far too flat for other nodes."""
_PENALTIES = np.logspace(-2, 2.5, 10)
_MOST_FITTED_NODES = 20_000


class Ridge:
    """`targets` are the training nodes' centred one-hot labels. The penalty is the one with the
    least leave-one-out error."""

    def __init__(
        self, described: Description, train: Nodes, targets: Floats, rng: np.random.Generator
    ) -> None:
        fitted = rng.permutation(len(train))[:_MOST_FITTED_NODES]
        self._described, self._train, self._fitted = described, train, fitted
        self.targets = targets
        self._nodes, self._targets = train[fitted], targets[fitted]
        rows = described[self._nodes]
        self._axes = np.linalg.eigh(rows.T @ rows)[1]
        self._rows = rows @ self._axes
        self._squares, self._moments = self._rows**2, self._rows.T @ self._targets
        # In single precision the least eigenvalues are noise, and may be negative.
        self._variances = self._squares.sum(axis=0, dtype=np.float64)
        errors = [((self._left_out(penalty) - self._targets) ** 2).sum() for penalty in _PENALTIES]
        self._penalty = float(_PENALTIES[np.argmin(errors)])

    def held_out_scores(self) -> Floats:
        """Training nodes x classes, each row from a fit without that node's label."""
        weights = self.weights_without(np.zeros(len(self._described), bool))
        scores = self._scores(self._train, weights)
        scores[self._fitted] = self._left_out(self._penalty)
        return scores

    def weights_without(self, hidden: NDArray[np.bool_]) -> Floats:
        """Columns x classes, from one fit without the labels of all `hidden` nodes."""
        dropped = hidden[self._nodes]
        rows = self._rows[dropped]
        gram = np.diag(self._variances + self._penalty) - rows.T @ rows
        weights = np.linalg.solve(gram, self._moments - rows.T @ self._targets[dropped])
        return np.asarray(self._axes @ weights, np.float32)

    def predictions_without(self, folds: Nodes, count: int) -> NDArray[np.int32]:
        """Nodes x folds: each node's class, by a fit without the labels of that fold."""
        weights = np.hstack([self.weights_without(folds == fold) for fold in range(count)])

        def predicted(rows: slice) -> NDArray[np.int32]:
            scores = self._described[rows] @ weights
            return np.asarray(scores.reshape(len(scores), count, -1).argmax(axis=2), np.int32)

        return in_blocks(predicted, len(folds), CACHED_ROWS)

    def classes_around(
        self, nodes: Nodes, mean: sparse.csr_array, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """The class probabilities of `nodes`, and the `mean` of their neighbours'. Both come from
        a fit without the node's label, which would pull its neighbours toward it."""
        folds = rng.integers(FOLDS, size=len(self._described))
        own, around = np.zeros((2, len(nodes), self.targets.shape[1]), np.float32)
        for fold in np.unique(folds[nodes]):
            inside, weights = folds[nodes] == fold, self.weights_without(folds == fold)
            edges, scores = mean[nodes[inside]], self._scores(nodes[inside], weights)
            sharpness, near = _SHARPNESS / max(scores.std(), 1e-9), np.unique(edges.indices)
            own[inside] = softmax(sharpness * scores, axis=1)
            if len(near):
                theirs = softmax(sharpness * self._scores(near, weights), axis=1)
                around[inside] = edges[:, near] @ theirs
        return own, around

    def _scores(self, nodes: Nodes, weights: Floats) -> Floats:
        described = self._described
        return in_blocks(lambda rows: described[nodes[rows]] @ weights, len(nodes), CACHED_ROWS)

    def _left_out(self, penalty: float) -> Floats:
        inverse = (1 / (self._variances + penalty)).astype(np.float32)
        leverage = (self._squares @ inverse)[:, None]
        fitted = self._rows @ (inverse[:, None] * self._moments)
        return np.asarray((fitted - leverage * self._targets) / (1 - leverage))
