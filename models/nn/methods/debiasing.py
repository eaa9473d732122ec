"""Sample weights that decorrelate embeddings (Fan et al., *Debiased Graph Neural Networks with
Agnostic Label Selection Bias*, TNNLS 2022).

With H (n x p) the training nodes' embeddings, W (p x classes) the last layer and w = ω ⊙ ω:

    C     = Hᵀ diag(w) H / n − (Hᵀw / n)(Hᵀw / n)ᵀ, with a zero diagonal
    α     = the variance of each row of W
    L_VD  = Σ_jk C_jk²      + λ1 mean(w²) + λ2 (mean(w) − 1)²
    L_DVD = Σ_j (αᵀ|C_:j|)² + λ1 mean(w²) + λ2 (mean(w) − 1)²

The paper starts from equal weights. From others, s, the weights are w = s ⊙ ω ⊙ ω, and the two
penalties are on w / s, so they pull w toward s.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

TINY = 1e-30

# NumPy's calls cost a fraction of torch's. Beyond this its threads would compete with torch's.
_MOST_WORK_FOR_NUMPY = 250_000


def decorrelation_gradient(
    h: Tensor,
    omega: Tensor,
    start: Tensor | None,
    last_weight: Tensor | None,
    normalise: bool,
    penalties: tuple[float, float],
) -> Tensor:
    """The gradient by ω of L_DVD, or of L_VD if `last_weight` is None, at a cost of O(n p²).

    With `normalise`, α is scaled to sum to 1.
    """
    tensors = [h, omega, start, last_weight]
    if not h.is_cpu or h.numel() * h.shape[1] > _MOST_WORK_FOR_NUMPY:
        gradient: Tensor = _by_omega(torch, tensors, normalise, penalties)
        return gradient
    arrays = [None if each is None else each.numpy(force=True) for each in tensors]
    with np.errstate(all="ignore"):  # The training loop reports a loss that is not finite.
        return torch.from_numpy(_by_omega(np, arrays, normalise, penalties))


def _by_omega(
    library: Any, values: list[Any], normalise: bool, penalties: tuple[float, float]
) -> Any:
    """In NumPy or torch. With G half the gradient by C and m = Hᵀw / n, the first term's
    gradient by w_i is 2 h_iᵀ (G h_i − (G + Gᵀ) m) / n.
    """
    h, omega, start, last = values
    count, width = h.shape
    u, start = omega * omega, 1 if start is None else start
    w = start * u
    mean = w @ h / count
    by_c = (h.T * w) @ h / count - mean[:, None] * mean
    by_c.reshape(-1)[:: width + 1] = 0
    if last is not None:
        classes = last.shape[1]
        alpha = ((last - last.sum(1)[:, None] / classes) ** 2).sum(1) / classes
        alpha = alpha / (alpha.sum() + TINY) if normalise else alpha
        by_c = (abs(by_c) @ alpha)[:, None] * alpha * library.sign(by_c)
    by_u = ((h @ by_c - (by_c + by_c.T) @ mean) * h).sum(1) * start
    return (by_u + penalties[0] * u + penalties[1] * (u.sum() / count - 1)) * omega * (4 / count)
