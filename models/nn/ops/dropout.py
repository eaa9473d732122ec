"""Dropout that stores no mask, with ReLU fused in."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from steadygraph.models.kernels.jit import (
    Differentiable,
    Floats,
    empty,
    floats,
    has_kernels,
    parts_for,
    threaded,
)
from steadygraph.models.kernels.lanes import (
    kept_bits,
    load,
    multiply,
    only,
    positive_bits,
    store,
    zeros32,
)
from steadygraph.models.nn.ops.product_kernels import Drop

KEEP_ALL: Drop = (0, 0, 1.0)

_seed = torch.zeros((), dtype=torch.int64, device="cpu")  # Filling one costs half of making one.


def draw(rate: float) -> Drop:
    """A new mask for the kernels, seeded from torch's generator."""
    if not rate:
        return KEEP_ALL
    return int(_seed.random_(2**62).item()), int(rate * 2**32), 1 / (1 - rate)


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


@threaded
def _mask(
    part: int, parts: int, x: Floats, gate: Floats, gated: int, drop: Drop, out: Floats
) -> None:
    """out = dropout(x), and if `gated`, zero where `gate` is not positive. All are flat."""
    seed, cut, scale = drop
    share = (len(x) // (32 * parts) + 1) * 32
    for first in range(part * share, min((part + 1) * share, len(x)), 32):
        count = min(len(x) - first, 32)
        bits = kept_bits(seed, first, cut) if cut else -1
        if gated:
            bits &= positive_bits(load(zeros32(), gate, first, count))
        store(only(multiply(load(zeros32(), x, first, count), scale), bits), out, first, count)


def masked(x: Floats, gate: Floats | None, drop: Drop, out: Floats) -> Floats:
    """`out`, filled with dropout(x) where any `gate` is positive. It may be `x` itself."""
    gates = x if gate is None else gate
    _mask(parts_for(4 * x.size), x.ravel(), gates.ravel(), int(gate is not None), drop, out.ravel())
    return out


class _Dropout(Differentiable):
    @staticmethod
    def forward(ctx: Any, x: Tensor, drop: Drop, relu: bool) -> Tensor:
        values = floats(x)
        out = torch.from_numpy(masked(values, values if relu else None, drop, empty(*values.shape)))
        ctx.drop = drop
        ctx.save_for_backward(out if relu else None)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (out,), slopes = ctx.saved_tensors, floats(gradient)
        # After ReLU, the positive outputs are the ones that dropout kept.
        gate, drop = (None, ctx.drop) if out is None else (floats(out), (0, 0, ctx.drop[2]))
        return torch.from_numpy(masked(slopes, gate, drop, empty(*slopes.shape))), None, None
