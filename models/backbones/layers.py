"""Layers that the backbones share."""

import math
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from steadygraph.models.ops import narrow_kernels as narrow
from steadygraph.models.ops.dropout import dropout
from steadygraph.models.ops.jit import Differentiable, empty, floats, has_kernels, parts_for
from steadygraph.models.ops.operators import SparseRows
from steadygraph.models.ops.recycling import LARGE


class Linear(nn.Module):
    """`dropout(x) @ weight + bias` for dense or sparse `x`; `weight` is inputs x outputs.

    `init` is Glorot's, as in graph convolutions, or that of `torch.nn.Linear`.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        *,
        bias: bool = True,
        dropout: float = 0.0,
        init: Literal["glorot", "torch"] = "glorot",
    ) -> None:
        super().__init__()
        self.dropout = dropout
        glorot = init == "glorot"
        bound = math.sqrt(6 / (inputs + outputs) if glorot else 1 / max(inputs, 1))
        self.weight = nn.Parameter(torch.empty(inputs, outputs).uniform_(-bound, bound))
        self.bias = None
        if bias:
            start = torch.zeros(outputs) if glorot else torch.empty(outputs).uniform_(-bound, bound)
            self.bias = nn.Parameter(start)

    def forward(self, x: Tensor | SparseRows) -> Tensor:
        rate = self.dropout if self.training else 0.0
        if isinstance(x, SparseRows):
            return x.multiply(self.weight, self.bias, rate)
        return affine(dropout(x, rate), self.weight, self.bias)

    def __call__(self, x: Tensor | SparseRows) -> Tensor:
        return self.forward(x)


def affine(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight + bias`."""
    inputs, outputs = weight.shape
    if outputs <= narrow.MOST_OUTPUTS < inputs == x.shape[1] and has_kernels(x):
        result: Tensor = _Narrow.run(x, weight, bias)
        return result
    if len(x) * outputs >= LARGE and has_kernels(x):
        product: Tensor = _Large.run(x, weight, bias)
        return product
    return x @ weight if bias is None else torch.addmm(bias, x, weight)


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


class _Narrow(Differentiable):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        values, ctx.weight = floats(x), floats(weight).T.copy()
        out = empty(len(values), len(ctx.weight))
        offset = np.zeros(len(ctx.weight), np.float32) if bias is None else floats(bias)
        ctx.parts = parts_for(len(values) * ctx.weight.size)
        narrow.transform(ctx.parts, values, ctx.weight, offset, out)
        ctx.save_for_backward(x)
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, slopes = floats(ctx.saved_tensors[0]), floats(gradient)
        by_x, shares = empty(*x.shape), np.zeros((ctx.parts, *ctx.weight.shape), np.float32)
        narrow.transform_back(ctx.parts, x, ctx.weight, slopes, by_x, shares)
        by_bias = torch.from_numpy(np.einsum("ij->j", slopes)) if ctx.needs_input_grad[2] else None
        return torch.from_numpy(by_x), torch.from_numpy(shares.sum(0).T.copy()), by_bias
