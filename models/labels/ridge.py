"""Class scores for every node from a ridge regression that never saw that node's label.

Leaving one node out of a ridge regression has a closed form, so this costs one fit, where
cross-validating a network would cost several trainings.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.graph import Matrix

Floats = NDArray[np.float32]
Nodes = NDArray[np.integer]

_PENALTIES = np.logspace(-2, 2.5, 10)
_SMOOTHING_STEPS = 5
_RESTART = 0.1
_WIDEST, _NARROWEST = 96, 16
_CELLS_PER_BLOCK = 16_000_000
_MOST_FITTED_NODES = 20_000


def describe_nodes(x: Matrix, mean: sparse.csr_array, rng: np.random.Generator) -> Floats:
    """Each node's own features, its neighbours' and its wider area's, centred, in few columns.

    `mean` averages over a node's neighbours. No label is read.
    """
    width = int(np.clip(_CELLS_PER_BLOCK // x.shape[0], _NARROWEST, _WIDEST))
    own = _standardised(_compress(x, width, rng))
    area = near = mean @ own
    for _ in range(_SMOOTHING_STEPS):
        area = (1 - _RESTART) / 2 * (area + mean @ area) + _RESTART * own
    degree = np.log1p(np.diff(mean.indptr), dtype=np.float32)[:, None]
    # The area counts most: where it tells the classes apart, it does so from the fewest labels.
    linear: Floats = np.hstack(
        [own / 2, _standardised(near) / 2, _standardised(area), _standardised(degree) / 8]
    )
    spare = 3 * width - linear.shape[1]
    if spare < width:
        return linear
    # A narrow table leaves room for random ReLU features, which let the regression bend.
    directions = rng.standard_normal((linear.shape[1], spare), dtype=np.float32)
    bent = np.maximum(linear @ directions + rng.standard_normal(spare, dtype=np.float32), 0)
    return np.hstack([linear, _standardised(bent)])


class Ridge:
    """`targets` are the training nodes' centred one-hot labels. The penalty is the one with the
    least leave-one-out error."""

    def __init__(
        self, described: Floats, train: Nodes, targets: Floats, rng: np.random.Generator
    ) -> None:
        fitted = rng.permutation(len(train))[:_MOST_FITTED_NODES]
        self._described, self._nodes, self._targets = described, train[fitted], targets[fitted]
        rows = described[self._nodes].astype(np.float64)
        self._variances, self._axes = np.linalg.eigh(rows.T @ rows)
        self._rows = rows @ self._axes
        self._squares, self._moments = self._rows**2, self._rows.T @ self._targets
        errors = [((self._left_out(penalty) - self._targets) ** 2).sum() for penalty in _PENALTIES]
        self._penalty = float(_PENALTIES[np.argmin(errors)])

    def held_out_scores(self) -> Floats:
        """Nodes x classes, each row from a fit without that node's label."""
        scores = self._scores(self._moments / (self._variances + self._penalty)[:, None])
        scores[self._nodes] = self._left_out(self._penalty)
        return scores

    def scores_without(self, hidden: NDArray[np.bool_]) -> Floats:
        """Nodes x classes, from one fit without the labels of all `hidden` nodes."""
        dropped = hidden[self._nodes]
        rows = self._rows[dropped]
        gram = np.diag(self._variances + self._penalty) - rows.T @ rows
        return self._scores(np.linalg.solve(gram, self._moments - rows.T @ self._targets[dropped]))

    def _scores(self, weights: NDArray[np.float64]) -> Floats:
        return np.asarray(self._described @ (self._axes @ weights).astype(np.float32))

    def _left_out(self, penalty: float) -> NDArray[np.float64]:
        inverse = 1 / (self._variances + penalty)
        leverage = (self._squares @ inverse)[:, None]
        fitted = self._rows @ (inverse[:, None] * self._moments)
        return np.asarray((fitted - leverage * self._targets) / (1 - leverage))


def _compress(x: Matrix, width: int, rng: np.random.Generator) -> Floats:
    """`x` on about its first `width` principal axes, found by subspace iteration."""
    if x.shape[1] <= width:
        return x if isinstance(x, np.ndarray) else x.toarray()
    if not isinstance(x, np.ndarray):
        lengths = np.sqrt((x**2).sum(axis=1))
        x = sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ x
    axes = rng.standard_normal((x.shape[1], width), dtype=np.float32)
    for _ in range(2):
        axes = np.linalg.qr(x.T @ (x @ axes))[0]
    return np.asarray(x @ axes, dtype=np.float32)


def _standardised(block: Floats) -> Floats:
    """Centred, with rows of mean square length 1, so that blocks weigh the same."""
    centred = block - block.mean(axis=0, dtype=np.float64).astype(np.float32)
    length = float(np.sqrt(np.square(centred).sum(dtype=np.float64) / len(centred)))
    scaled: Floats = centred / length if length > 1e-6 else np.zeros_like(centred)
    return scaled
