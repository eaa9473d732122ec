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
from steadygraph.models.backbones.network import Network
from steadygraph.models.ops.decorrelation_kernels import TINY, by_omega
from steadygraph.models.ops.jit import floats, has_kernels
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.hooks import Hook, Pass
from steadygraph.models.training.optimiser import adam_step
from steadygraph.schemas.results import DebiasSummary

LEARNING_RATE = 0.01
FROZEN_STEPS = 200

_MOST_WORK_WITHOUT_BLAS = 20_000_000


def covariance(h: Tensor, w: Tensor) -> Tensor:
    """C, with its zero diagonal."""
    weighted = h * (w / len(h))[:, None]
    mean = weighted.sum(0)
    return (weighted.T @ h - torch.outer(mean, mean)).fill_diagonal_(0)


def confounder_weights(last_weight: Tensor, normalise: bool) -> Tensor:
    """α, scaled to sum to 1 if `normalise`."""
    centred = last_weight - last_weight.mean(1, keepdim=True)
    alpha = (centred * centred).mean(1)
    return alpha / (alpha.sum() + TINY) if normalise else alpha


def decorrelation_loss(
    h: Tensor, omega: Tensor, alpha: Tensor | None, penalties: tuple[float, float]
) -> Tensor:
    """L_DVD, or L_VD if `alpha` is None. The cost is O(n p²)."""
    w = omega * omega
    c = covariance(h, w)
    terms = c if alpha is None else alpha @ c.abs()
    penalty = penalties[0] * w.square().mean() + penalties[1] * (w.mean() - 1).square()
    return terms.square().sum() + penalty


def decorrelation_gradient(
    h: Tensor,
    omega: Tensor,
    last_weight: Tensor | None,
    normalise: bool,
    penalties: tuple[float, float],
) -> Tensor:
    """The gradient by ω of L_DVD, or of L_VD if `last_weight` is None."""
    count, width = h.shape
    if len(omega) != count or (last_weight is not None and len(last_weight) != width):
        raise ValueError("H needs a row for each weight and a column for each row of W")
    if has_kernels(h) and count * width**2 <= _MOST_WORK_WITHOUT_BLAS:
        gradient, scratch = np.empty(count, np.float32), np.empty((width + 2, width), np.float32)
        w = scratch[:0] if last_weight is None else floats(last_weight)
        by_omega(floats(h), floats(omega), w, normalise, penalties, scratch, gradient)
        return torch.from_numpy(gradient)
    alpha = None if last_weight is None else confounder_weights(last_weight.detach(), normalise)
    with torch.enable_grad():
        free = omega.detach().requires_grad_()
        return torch.autograd.grad(decorrelation_loss(h.detach(), free, alpha, penalties), free)[0]


class Decorrelation(Hook):
    """After each step of the network, one Adam step on ω with H and α fixed."""

    omega: Tensor
    moments: Tensor

    def __init__(self, dataset: Dataset, params: Params, differentiated: bool) -> None:
        super().__init__()
        self.register_buffer("omega", torch.ones(len(dataset.train)))
        self.register_buffer("moments", torch.zeros(2, len(dataset.train)))
        self.differentiated = differentiated
        self.penalties = float(required(params.lambda1)), float(required(params.lambda2))
        self.weighting = params.weighting

    def learned_weights(self) -> Tensor:
        return self.omega * self.omega

    def sample_weights(self) -> Tensor:
        w = self.learned_weights()
        if self.weighting == "uniform":
            return w.mean().expand_as(w)
        return w / (w.mean() + TINY) if self.weighting == "rescaled" else w

    def after_step(self, current: Pass) -> None:
        h = current.network.embeddings(current.view, current.output)
        self.step(current.epoch, h[: len(current.labels)], current.network)

    def step(self, number: int, h: Tensor, network: Network) -> None:
        w = network.last_weight() if self.differentiated else None
        gradient = decorrelation_gradient(
            h, self.omega, w, network.normalises_alpha, self.penalties
        )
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
        correlation_before=float(covariance(h, torch.ones_like(w)).square().sum()),
        correlation_after=float(covariance(h, w).square().sum()),
    )
    return w.float().cpu().numpy(), summary


@torch.no_grad()
def training_embeddings(network: Network, dataset: Dataset, device: str) -> Tensor:
    """H without dropout, in the order of `dataset.train`."""
    view = dataset.view("train", network.hops, device)
    return network.embeddings(view, network.eval()(view))


@torch.no_grad()
def learn_weights(
    network: Network, dataset: Dataset, config: ModelConfig, device: str = "cpu"
) -> tuple[NDArray[np.float32], DebiasSummary]:
    """DVD weights for a network that was trained without them, from its final embeddings."""
    h = training_embeddings(network, dataset, device)
    learner = Decorrelation(dataset, config.params, differentiated=True).to(device)
    for number in range(1, FROZEN_STEPS + 1):
        learner.step(number, h, network)
    return summarise_weights(learner.learned_weights(), h, "dvd", applied=False)
