"""How much each candidate counts in the final model, by its predictions on validation nodes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from steadygraph.models.evaluation.calibration import fit_temperature

_MOST_NODES = 20_000
_MOST_MEMBERS = 4
_LEAST_SHARE = 0.08
_PULL_TO_EQUAL = 10.0
"""Worth a few nodes: little evidence leaves the members near equal shares."""


def blend(
    logits: Sequence[NDArray[np.float32]], labels: NDArray[np.int32]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each candidate's share, most of them 0, and the weight of its logits that gives it."""
    stride = -(-len(labels) // _MOST_NODES)
    temperatures = np.array([fit_temperature(each, labels) for each in logits])
    scaled = np.stack([each[::stride] for each in logits]) / temperatures[:, None, None]
    kept = np.arange(len(logits))
    while True:
        found = _likeliest_shares(scaled[kept], labels[::stride])
        if len(kept) <= _MOST_MEMBERS and found.min() >= _LEAST_SHARE:
            break
        kept = np.delete(kept, found.argmin())
    shares = np.zeros(len(logits))
    shares[kept] = found
    return shares, shares / temperatures


def _likeliest_shares(
    logits: NDArray[np.float64], labels: NDArray[np.int32]
) -> NDArray[np.float64]:
    count, truth = len(logits), np.eye(logits.shape[2])[labels]

    def cost(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logs, apart = (
            log_softmax(np.tensordot(weights, logits, 1), axis=1),
            weights - weights.mean(),
        )
        slopes = np.tensordot(logits, np.exp(logs) - truth, 2) + _PULL_TO_EQUAL * apart
        return float(_PULL_TO_EQUAL / 2 * apart @ apart - (logs * truth).sum()), slopes

    start = np.full(count, 1 / count)
    weights = minimize(cost, start, jac=True, bounds=[(1e-6, 2)] * count, method="L-BFGS-B").x
    return np.asarray(weights / weights.sum())
