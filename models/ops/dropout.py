"""Dropout that stores no mask, with ReLU fused in."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from steadygraph.models.ops import elementwise_kernels as elementwise
from steadygraph.models.ops.jit import Differentiable, empty, floats, has_kernels, parts_for
from steadygraph.models.ops.product_kernels import Drop

KEEP_ALL: Drop = (0, 0, 1.0)


def draw(rate: float) -> Drop:
    """A new mask for the kernels, seeded from torch's generator."""
    if not rate:
        return KEEP_ALL
    return int(torch.randint(2**62, ())), int(rate * 2**32), 1 / (1 - rate)


def dropout(x: Tensor, rate: float) -> Tensor:
    """Pass a rate of 0 outside training."""
    if not rate:
        return x
    if not has_kernels(x):
        return functional.dropout(x, rate)
    result: Tensor = _Dropout.run(x, draw(rate), False)
    return result


def relu_dropout(x: Tensor, rate: float) -> Tensor:
    """`dropout(relu(x), rate)` in one pass."""
    if not has_kernels(x):
        return dropout(torch.relu(x), rate)
    result: Tensor = _Dropout.run(x, draw(rate), True)
    return result


def _masked(x: Tensor, gate: Tensor | None, drop: Drop) -> Tensor:
    out = empty(*x.shape)
    values = floats(x).ravel()
    gates = values if gate is None or gate is x else floats(gate).ravel()
    parts = parts_for(4 * len(values))
    elementwise.mask(parts, values, gates, int(gate is not None), drop, out.ravel())
    return torch.from_numpy(out)


class _Dropout(Differentiable):
    @staticmethod
    def forward(ctx: Any, x: Tensor, drop: Drop, relu: bool) -> Tensor:
        out = _masked(x, x if relu else None, drop)
        ctx.drop = drop
        ctx.save_for_backward(out if relu else None)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (out,) = ctx.saved_tensors
        # After ReLU, the positive outputs are the ones that dropout kept.
        drop = ctx.drop if out is None else (0, 0, ctx.drop[2])
        return _masked(gradient, out, drop), None, None
