"""Adam without `torch.optim`, whose wrapper costs more than a small graph's whole step."""

from collections.abc import Iterable

import torch
from torch import Tensor

from steadygraph.models.ops import elementwise_kernels as elementwise
from steadygraph.models.ops.elementwise_kernels import BETA1, BETA2, EPSILON
from steadygraph.models.ops.jit import floats, has_kernels


def adam_step(
    weights: Tensor, gradient: Tensor, moments: Tensor, step: int, rate: float, l2: float = 0.0
) -> None:
    """Update `weights` and `moments`, which stacks two tensors of their shape, in place."""
    if has_kernels(weights) and weights.is_contiguous():
        mean, square = floats(moments).reshape(2, -1)
        flat = floats(weights).ravel(), floats(gradient).ravel()
        elementwise.adam(*flat, mean, square, step, float(rate), float(l2))
        return
    with torch.no_grad():
        slope = gradient.add(weights, alpha=l2)
        moments[0].lerp_(slope, 1 - BETA1)
        moments[1].mul_(BETA2).addcmul_(slope, slope, value=1 - BETA2)
        spread = (moments[1] / (1 - BETA2**step)).sqrt_().add_(EPSILON)
        weights.addcdiv_(moments[0], spread, value=-rate / (1 - BETA1**step))


class Adam:
    """Torch's Adam, with the L2 penalty on the `decayed` parameters alone."""

    def __init__(
        self, parameters: Iterable[Tensor], decayed: Iterable[Tensor], rate: float, l2: float
    ) -> None:
        penalised = {id(parameter) for parameter in decayed}
        self.parameters = list(parameters)
        self.moments = [parameter.new_zeros(2, *parameter.shape) for parameter in self.parameters]
        self._l2 = [l2 if id(parameter) in penalised else 0.0 for parameter in self.parameters]
        self._rate = rate

    def step(self, number: int) -> None:
        """Take step `number`, counted from 1, and clear the gradients."""
        for parameter, moments, l2 in zip(self.parameters, self.moments, self._l2, strict=True):
            if parameter.grad is not None:
                adam_step(parameter, parameter.grad, moments, number, self._rate, l2)
                parameter.grad = None
