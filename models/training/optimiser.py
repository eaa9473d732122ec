"""Adam without `torch.optim`, whose wrapper costs more than a small graph's whole step."""

from collections.abc import Iterable

import torch
from torch import Tensor

from steadygraph.models.kernels.jit import floats, has_kernels
from steadygraph.models.nn.ops import elementwise_kernels as elementwise
from steadygraph.models.nn.ops.elementwise_kernels import BETA1, BETA2, EPSILON


class AdamState:
    """Updates `weights` and `moments`, which stacks two tensors of their shape, in place."""

    def __init__(self, weights: Tensor, moments: Tensor, rate: float, l2: float = 0.0) -> None:
        self._tensors, self._settings = (weights, moments), (float(rate), float(l2))
        self._arrays = None
        if has_kernels(weights) and weights.is_contiguous():
            self._arrays = floats(weights).ravel(), *floats(moments).reshape(2, -1)

    def step(self, gradient: Tensor, number: int) -> None:
        """Take step `number`, counted from 1."""
        if self._arrays is not None:
            flat, mean, square = self._arrays
            elementwise.adam(flat, floats(gradient).ravel(), mean, square, number, *self._settings)
            return
        (weights, moments), (rate, l2) = self._tensors, self._settings
        with torch.no_grad():
            slope = gradient.add(weights, alpha=l2)
            moments[0].lerp_(slope, 1 - BETA1)
            moments[1].mul_(BETA2).addcmul_(slope, slope, value=1 - BETA2)
            spread = (moments[1] / (1 - BETA2**number)).sqrt_().add_(EPSILON)
            weights.addcdiv_(moments[0], spread, value=-rate / (1 - BETA1**number))


class Adam:
    """Torch's Adam, with the L2 penalty on the `decayed` parameters alone."""

    def __init__(
        self, parameters: Iterable[Tensor], decayed: Iterable[Tensor], rate: float, l2: float
    ) -> None:
        penalised = {id(parameter) for parameter in decayed}
        self.parameters = list(parameters)
        self.moments = [parameter.new_zeros(2, *parameter.shape) for parameter in self.parameters]
        self._states = [
            AdamState(parameter, moments, rate, l2 if id(parameter) in penalised else 0.0)
            for parameter, moments in zip(self.parameters, self.moments, strict=True)
        ]

    def step(self, number: int) -> None:
        """Take step `number`, counted from 1, and clear the gradients."""
        for parameter, state in zip(self.parameters, self._states, strict=True):
            if (gradient := parameter.grad) is not None:
                state.step(gradient, number)
                parameter.grad = None
