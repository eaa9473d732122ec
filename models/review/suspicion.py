"""How likely each training label is to be wrong, given everything but that label."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from steadygraph.models.kernels.jit import Floats

WRONG_SHARE = 0.1
"""The share of labels taken to be wrong before any evidence is seen."""
SUGGEST_FROM = 0.25

_MOST_FITTED_CELLS = 100_000


def neighbour_votes(
    mean: sparse.csr_array, train: NDArray[np.integer], targets: Floats
) -> list[Floats]:
    """The labels one and two steps from each training node, without its own coming back."""
    into_train, from_train = mean[:, train], mean[train]
    one_step = into_train @ targets
    returning = from_train.multiply(into_train.T).sum(axis=1)
    return [one_step[train], from_train @ one_step - returning[:, None] * targets]


def judge_labels(
    scores: Floats, votes: list[Floats], labels: NDArray[np.integer], rng: np.random.Generator
) -> tuple[Floats, NDArray[np.int32]]:
    """Each label's suspicion, and a better label or -1.

    A label is modelled as drawn from the out-of-sample prediction p or, for `WRONG_SHARE` of the
    nodes, blindly from the class shares π. Its suspicion is the posterior of the second case. That
    depends on p / π, so a class is not suspect merely for being rare.
    """
    shares = np.bincount(labels, minlength=scores.shape[1]) / len(labels)
    log_shares = np.log(np.maximum(shares, 1e-12))
    evidence = np.stack([scores, *votes], axis=-1)
    evidence /= np.maximum(evidence.std(axis=(0, 1)), 1e-6)
    fitted = rng.permutation(len(labels))[: max(_MOST_FITTED_CELLS // len(shares), 500)]
    weights = _weigh(evidence[fitted], labels[fitted], shares, log_shares)

    predicted = softmax(evidence @ weights + log_shares, axis=1)
    blind = WRONG_SHARE * shares[labels]
    suspicion = blind / (blind + (1 - WRONG_SHARE) * predicted[np.arange(len(labels)), labels])
    # Without another example of its class, nothing can speak for or against a label.
    suspicion[np.bincount(labels)[labels] == 1] = WRONG_SHARE
    best = predicted.argmax(axis=1)
    suggested = np.where((suspicion >= SUGGEST_FROM) & (best != labels), best, -1)
    return suspicion.astype(np.float32), suggested.astype(np.int32)


def _weigh(
    evidence: Floats,
    labels: NDArray[np.integer],
    shares: NDArray[np.float64],
    log_shares: NDArray[np.float64],
) -> NDArray[np.float64]:
    """One weight for each kind of evidence, by maximum likelihood with a standard normal prior."""
    rows = np.arange(len(labels))

    def cost(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        predicted = softmax(evidence @ weights + log_shares, axis=1)
        right = (1 - WRONG_SHARE) * predicted[rows, labels]
        likelihood = right + WRONG_SHARE * shares[labels]
        slopes = evidence[rows, labels] - np.einsum("nc,nck->nk", predicted, evidence)
        value = weights @ weights / 2 - np.log(likelihood).sum()
        return float(value), weights - (right / likelihood) @ slopes

    # Votes may count against a class, where neighbours tend to differ. The regression may not:
    # leaving a label out pushes the fit away from it, and a negative weight would read it back.
    bounds = [(0, None), *[(None, None)] * (evidence.shape[-1] - 1)]
    found = minimize(cost, np.zeros(len(bounds)), jac=True, bounds=bounds, method="L-BFGS-B")
    return np.asarray(found.x)
