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
from torch import Tensor

from steadygraph.models.kernels.jit import floats, has_kernels
from steadygraph.models.nn.ops.decorrelation_kernels import TINY, by_omega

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
