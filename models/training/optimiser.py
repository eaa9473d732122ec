"""Adam, by the fused operation behind `torch.optim.Adam(fused=True)`.

That class imports torch's compiler, which takes longer than most jobs.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_DEFAULTS: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "amsgrad": False,
    "maximize": False,
}
# Decay drives unused weights towards denormal numbers, on which some processors crawl.
_NEGLIGIBLE = 1e-30
_STEPS_BETWEEN_CLEANINGS = 64


def adam_step(tensors: list[tuple[Tensor, ...]], number: int, rate: float, l2: float = 0.0) -> None:
    """Step `number`, counted from 1, in place on each (weights, gradient, mean, square)."""
    weights, gradients, means, squares = zip(*tensors, strict=True)
    steps = [weights[0].new_full((), number, dtype=torch.float32)] * len(weights)
    torch._fused_adam_(
        weights, gradients, means, squares, [], steps, lr=rate, weight_decay=l2, **_DEFAULTS
    )
    if number % _STEPS_BETWEEN_CLEANINGS == 0:
        for values in (*weights, *means, *squares):
            values.masked_fill_(values.abs() < _NEGLIGIBLE, 0)


class Adam:
    """With the L2 penalty on the `decayed` parameters alone."""

    def __init__(
        self, parameters: Iterable[Tensor], decayed: Iterable[Tensor], rate: float, l2: float
    ) -> None:
        self.parameters, self._rate, penalised = list(parameters), rate, set(decayed)
        self.moments = [parameter.new_zeros(2, *parameter.shape) for parameter in self.parameters]
        self._groups: dict[float, list[tuple[Tensor, ...]]] = defaultdict(list)
        for weights, moments in zip(self.parameters, self.moments, strict=True):
            self._groups[l2 if weights in penalised else 0.0].append((weights, *moments))

    @torch.no_grad()
    def step(self, number: int) -> None:
        """Take step `number`, counted from 1, and clear the gradients."""
        for l2, group in self._groups.items():
            if used := [(w, w.grad, *moments) for w, *moments in group if w.grad is not None]:
                adam_step(used, number, self._rate, l2)
        for weights in self.parameters:
            weights.grad = None
