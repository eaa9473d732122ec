"""From logits to probabilities that mean what they say, fitted on held-out nodes.

Temperature scaling (Guo et al., ICML 2017) is softmax(logits / T). Two classes also get a shift of
the second's logit (Platt, 1999), without which a rare class keeps the wrong base rate.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_expit, logsumexp, softmax

Logits = NDArray[np.floating]
Labels = NDArray[np.integer]

_WIDEST_LOG_TEMPERATURE = 4.0
_MOST_NODES = 20_000
_SUREST_LOG_ODDS = 12.0


@dataclass(frozen=True)
class Calibration:
    temperature: float = 1.0
    shift: float = 0.0
    shifted: int = 1
    """The class whose logit gets the shift."""

    def __post_init__(self) -> None:
        if not (1e-6 < self.temperature < np.inf and np.isfinite(self.shift) and self.shifted >= 0):
            raise ValueError("its temperature is wrong")

    @classmethod
    def fit(cls, logits: Logits, labels: Labels) -> Self:
        if logits.shape[1] == len(np.unique(labels)) == 2:
            return cls(*platt(logits[:, 1] - logits[:, 0], labels == 1, ceiling=1.0))
        return cls(fit_temperature(logits, labels))

    def logits(self, logits: Logits) -> NDArray[np.float64]:
        scaled = logits.astype(np.float64) / self.temperature
        scaled[:, self.shifted] += self.shift
        return scaled

    def probabilities(self, logits: Logits) -> NDArray[np.float32]:
        return np.asarray(softmax(self.logits(logits), axis=1), np.float32)

    def logits_of(self, probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
        """Undoes `probabilities`, but for a constant in each row."""
        scaled = np.log(np.maximum(probabilities, np.finfo(np.float32).tiny))
        scaled[:, self.shifted] -= self.shift
        return np.asarray(scaled * self.temperature, np.float32)

    def log_odds(self, logits: Logits, positive: int) -> NDArray[np.float64]:
        scaled = self.logits(logits)
        others = np.logaddexp.reduce(np.delete(scaled, positive, axis=1), axis=1)
        return np.asarray(scaled[:, positive] - others)

    def risks(
        self, logits: Logits, positive: int, shift: NDArray[np.float64] | float = 0
    ) -> NDArray[np.float64]:
        """One class's probability. The surest odds are flattened, so that none rounds to 1."""
        odds = self.log_odds(logits, positive) + shift
        excess = np.maximum(np.abs(odds) - _SUREST_LOG_ODDS, 0)
        return np.asarray(1 / (1 + np.exp(np.sign(odds) * (excess - np.log1p(excess)) - odds)))


def fit_temperature(logits: Logits, labels: Labels) -> float:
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


def platt(margins: Logits, truth: NDArray[np.bool_], ceiling: float) -> tuple[float, float]:
    """T and b for which `ceiling` · sigmoid(margin / T + b) fits best, under normal priors."""
    hits, misses = margins[truth].astype(np.float64), margins[~truth].astype(np.float64)
    with np.errstate(divide="ignore"):
        log_rest = np.log1p(-ceiling)

    def cost(point: NDArray[np.float64]) -> float:
        slope, shift = np.exp(-point[0]), point[1]
        missed = np.logaddexp(log_rest, np.log(ceiling) + log_expit(-slope * misses - shift))
        likelihood = log_expit(slope * hits + shift).sum() + missed.sum()
        return float(point[0] ** 2 / 2 + shift**2 / 8 - likelihood)

    bounds = [(-_WIDEST_LOG_TEMPERATURE, _WIDEST_LOG_TEMPERATURE), (-30, 30)]
    log_temperature, shift = minimize(cost, np.zeros(2), bounds=bounds, method="L-BFGS-B").x
    return float(np.exp(log_temperature)), float(shift)
