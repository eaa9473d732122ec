"""Layers that the backbones share."""

import math
from typing import Literal

import torch
from torch import Tensor, nn

from steadygraph.models.nn.ops.affine import affine
from steadygraph.models.nn.ops.dropout import dropout
from steadygraph.models.nn.ops.operators import SparseRows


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
