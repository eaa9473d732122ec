"""Sample weights that decorrelate embeddings (Fan et al., *Debiased Graph Neural Networks with
Agnostic Label Selection Bias*, TNNLS 2022).

With H (n x p) the training nodes' embeddings, W (p x classes) the last layer and w = ω ⊙ ω:

    C     = Hᵀ diag(w) H / n − (Hᵀw / n)(Hᵀw / n)ᵀ, with a zero diagonal
    α     = the variance of each row of W
    L_VD  = Σ_jk C_jk²      + λ1 mean(w²) + λ2 (mean(w) − 1)²
    L_DVD = Σ_j (αᵀ|C_:j|)² + λ1 mean(w²) + λ2 (mean(w) − 1)²
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params, required
from steadygraph.models.architectures.network import Network
from steadygraph.models.training.hooks import Hook, Pass
from steadygraph.models.training.optimiser import adam_step
from steadygraph.models.training.problem import Problem
from steadygraph.schemas.results import DebiasSummary

LEARNING_RATE = 0.01
FROZEN_STEPS = 200

_TINY = 1e-30


def covariance(h: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
    """C and the weighted mean Hᵀw / n."""
    weighted = h * (w / len(h))[:, None]
    mean = weighted.sum(0)
    return (weighted.T @ h).addr_(mean, mean, alpha=-1).fill_diagonal_(0), mean


def confounder_weights(last_weight: Tensor, normalise: bool) -> Tensor:
    """α, scaled to sum to 1 if `normalise`."""
    centred = last_weight - last_weight.mean(1, keepdim=True)
    alpha = (centred * centred).mean(1)
    return alpha / (alpha.sum() + _TINY) if normalise else alpha


def loss_and_gradient(
    h: Tensor, omega: Tensor, alpha: Tensor | None, lambda1: float, lambda2: float
) -> tuple[Tensor, Tensor]:
    """L_DVD, or L_VD if `alpha` is None, and its gradient by ω. The cost is O(n p²)."""
    w = omega * omega
    c, mean = covariance(h, w)
    # `by_c` is half the gradient by C, and `by_w` n / 2 times that by w.
    if alpha is None:
        terms = by_c = c
    else:
        terms = alpha @ c.abs()
        by_c = torch.outer(alpha, terms) * c.sign()
    by_w = ((h @ by_c) * h).sum(1) - h @ ((by_c + by_c.T) @ mean)
    drift = w.mean() - 1
    by_w += lambda1 * w + lambda2 * drift
    loss = terms.square().sum() + lambda1 * w.square().mean() + lambda2 * drift.square()
    return loss, by_w * omega * (4 / len(h))


class Decorrelation(Hook):
    """After each step of the network, one Adam step on ω with H and α fixed."""

    omega: Tensor
    moments: Tensor

    def __init__(self, problem: Problem, params: Params, differentiated: bool) -> None:
        super().__init__()
        self.register_buffer("omega", torch.ones(len(problem.train)))
        self.register_buffer("moments", torch.zeros(2, len(problem.train)))
        self.differentiated = differentiated
        self.penalties = required(params.lambda1), required(params.lambda2)
        self.weighting = params.weighting

    def learned_weights(self) -> Tensor:
        return self.omega * self.omega

    def sample_weights(self) -> Tensor:
        w = self.learned_weights()
        if self.weighting == "uniform":
            return w.mean().expand_as(w)
        return w / (w.mean() + _TINY) if self.weighting == "rescaled" else w

    def after_step(self, current: Pass) -> None:
        h = current.network.embeddings(current.view, current.output)
        self.step(current.epoch, h[: len(current.labels)], current.network)

    def step(self, number: int, h: Tensor, network: Network) -> None:
        alpha = None
        if self.differentiated:
            alpha = confounder_weights(network.last_weight(), network.normalises_alpha)
        _, gradient = loss_and_gradient(h, self.omega, alpha, *self.penalties)
        adam_step(self.omega, gradient, self.moments, number, LEARNING_RATE)


def summarise_weights(
    weights: Tensor, h: Tensor, method: str, applied: bool
) -> tuple[NDArray[np.float32], DebiasSummary]:
    """The weights at mean 1, and their summary. Small weights alone would lower ‖C‖²."""
    raw_mean = float(weights.mean())
    w = weights.double() / raw_mean if raw_mean > 0 else torch.ones_like(weights).double()
    h = h.double()
    summary = DebiasSummary(
        method=method,
        applied=applied,
        raw_mean_weight=raw_mean,
        effective_sample_size=float(w.sum().square() / w.square().sum()),
        correlation_before=float(covariance(h, torch.ones_like(w))[0].square().sum()),
        correlation_after=float(covariance(h, w)[0].square().sum()),
    )
    return w.float().cpu().numpy(), summary


@torch.no_grad()
def training_embeddings(network: Network, problem: Problem, device: str) -> Tensor:
    """H without dropout, in the order of `problem.train`."""
    view = problem.view("train", network.hops, device)
    return network.embeddings(view, network.eval()(view))


@torch.no_grad()
def learn_weights(
    network: Network, problem: Problem, config: ModelConfig, device: str = "cpu"
) -> tuple[NDArray[np.float32], DebiasSummary]:
    """DVD weights for a network that was trained without them, from its final embeddings."""
    h = training_embeddings(network, problem, device)
    learner = Decorrelation(problem, config.params, differentiated=True).to(device)
    for number in range(1, FROZEN_STEPS + 1):
        learner.step(number, h, network)
    return summarise_weights(learner.learned_weights(), h, "dvd", applied=False)
