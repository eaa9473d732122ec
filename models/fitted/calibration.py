"""Temperature scaling (Guo et al., ICML 2017): probabilities are softmax(logits / T)."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

_WIDEST_LOG_TEMPERATURE = 4.0
_MOST_NODES = 20_000


def fit_temperature(logits: NDArray[np.floating], labels: NDArray[np.integer]) -> float:
    """The T that makes these held-out labels most likely; 1 if there are none.

    A standard normal prior on log T keeps a few nodes, all predicted right, from driving T to 0.
    """
    if not len(labels):
        return 1.0
    stride = -(-len(labels) // _MOST_NODES)
    scores = logits[::stride].astype(np.float64)
    margins = scores - np.take_along_axis(scores, labels[::stride, None], axis=1)

    def cost(log_temperature: float) -> float:
        surprise = logsumexp(margins * np.exp(-log_temperature), axis=1).sum()
        return float(surprise + log_temperature**2 / 2)

    bounds = (-_WIDEST_LOG_TEMPERATURE, _WIDEST_LOG_TEMPERATURE)
    return float(np.exp(minimize_scalar(cost, bounds=bounds, options={"xatol": 1e-3}).x))
