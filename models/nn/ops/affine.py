"""`x @ weight + bias` for a dense `x`, by the fastest way for its shape."""

from typing import Any

import torch
from torch import Tensor

from steadygraph.models.kernels.jit import (
    Differentiable,
    empty,
    floats,
    has_kernels,
    parts_for,
    zeros,
)
from steadygraph.models.nn.ops import narrow_kernels as kernels
from steadygraph.models.nn.ops.operators import column_sums, offsets, summed

_FEW_OUTPUTS = 8
_LARGE = 8 * 2**20
"""In floats."""


def affine(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    rows, inputs = x.shape
    # The narrow kernels also work out the gradient by `x`, which a first layer has no use for.
    wasteful = torch.is_grad_enabled() and not x.requires_grad and weight.shape[1] > _FEW_OUTPUTS
    if is_narrow(weight) and inputs == weight.shape[0] and has_kernels(x) and not wasteful:
        result: Tensor = _Narrow.run(x, weight, bias)
        return result
    if rows * weight.shape[1] >= _LARGE and has_kernels(x):
        product: Tensor = _Large.run(x, weight, bias)
        return product
    return x @ weight if bias is None else torch.addmm(bias, x, weight)


def is_narrow(weight: Tensor) -> bool:
    """Whether the kernels for few outputs take this weight."""
    inputs, outputs = weight.shape
    return outputs <= kernels.MOST_OUTPUTS < inputs and has_kernels(weight)


class _Narrow(Differentiable):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        values, ctx.weight = floats(x), floats(weight).T.copy()
        out = empty(len(values), len(ctx.weight))
        ctx.parts = parts_for(len(values) * ctx.weight.size)
        kernels.transform(ctx.parts, values, ctx.weight, offsets(bias, len(ctx.weight)), out)
        ctx.save_for_backward(x)
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, slopes = floats(ctx.saved_tensors[0]), floats(gradient)
        by_x, shares = empty(*x.shape), zeros(ctx.parts, *ctx.weight.shape)
        kernels.transform_back(ctx.parts, x, ctx.weight, slopes, by_x, shares)
        by_bias = column_sums(slopes) if ctx.needs_input_grad[2] else None
        return torch.from_numpy(by_x), summed(shares).t(), by_bias


class _Large(Differentiable):
    """Torch's own product, into memory that is in huge pages and is recycled."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        out = torch.from_numpy(empty(len(x), weight.shape[1]))
        return (
            torch.mm(x, weight, out=out) if bias is None else torch.addmm(bias, x, weight, out=out)
        )

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        by_x = gradient @ weight.T if ctx.needs_input_grad[0] else None
        return by_x, x.T @ gradient, gradient.sum(0) if ctx.needs_input_grad[2] else None
