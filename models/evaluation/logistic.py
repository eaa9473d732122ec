"""Logistic regression with an offset and a normal prior, for a handful of coefficients."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Floats = NDArray[np.float64]

_MOST_STEPS = 30


class Posterior(NamedTuple):
    mode: Floats
    cost: float
    """Minus the log posterior there, but for a constant."""
    precision: Floats
    """The inverse of its covariance, by Laplace's approximation."""


def fit_logistic(
    x: Floats,
    targets: Floats,
    prior: tuple[Floats, Floats],
    *,
    offset: Floats | float = 0.0,
    weights: Floats | float = 1.0,
    start: Floats | None = None,
) -> Posterior:
    """By Newton's method. `prior` has the coefficients' means and deviations."""
    mean, firmness = prior[0], prior[1] ** -2.0

    def cost_of(point: Floats) -> float:
        odds = x @ point + offset
        surprise = (weights * (softplus(odds) - targets * odds)).sum()
        return float(surprise + firmness @ (point - mean) ** 2 / 2)

    point = mean if start is None else start
    cost = cost_of(point)
    for _ in range(_MOST_STEPS):
        chances = expit(x @ point + offset)
        precision = (x.T * (weights * chances * (1 - chances))) @ x + np.diag(firmness)
        slope = x.T @ (weights * (targets - chances)) - firmness * (point - mean)
        step = np.linalg.solve(precision, slope)
        while (lower := cost_of(point + step)) > cost + 1e-9:
            step /= 2
        point, gain, cost = point + step, cost - lower, lower
        if gain < 1e-3:
            break
    return Posterior(point, cost, precision)


def softplus(odds: Floats) -> Floats:
    """log(1 + e^odds), several times as fast as by `np.logaddexp`."""
    return np.asarray(np.maximum(odds, 0) + np.log(1 + np.exp(-np.abs(odds))))


def mean_chances(x: Floats, draws: Floats, shifts: Floats | float = 0.0) -> Floats:
    """For each draw of the coefficients, the mean probability of the rows of `x`."""
    odds = (x @ draws.T + shifts).astype(np.float32).clip(-30, 30)
    return np.asarray((1 / (1 + np.exp(-odds))).mean(axis=0, dtype=np.float64))
