"""A two-layer GCN on sparse features, as a fixed list of kernel calls on fixed arrays.

Its epoch is so short that autograd and new arrays would cost more than the kernels between them.
"""

import torch
from torch import Tensor

from steadygraph.models.kernels.jit import empty, floats, parts_for, zeros
from steadygraph.models.nn.ops.dropout import KEEP_ALL, draw, masked
from steadygraph.models.nn.ops.narrow_kernels import transform, transform_back
from steadygraph.models.nn.ops.operators import (
    SparseRows,
    column_sums,
    offsets,
    parts_for_scattering,
    summed,
)
from steadygraph.models.nn.ops.product_kernels import gather, project, project_back
from steadygraph.models.nn.ops.view import View

Layer = tuple[Tensor, Tensor | None]
"""A weight and its bias."""


class Convolutions:
    """last(H), with H = Ã dropout(relu(Ã dropout(x) W + b)) and W and b the `first` layer.

    It draws the masks that the network's layers would, and reads the weights anew at each pass.
    Each pass overwrites `logits` and `embeddings`, which have a row for each target.
    """

    def __init__(self, x: SparseRows, view: View, first: Layer, last: Layer, rate: float) -> None:
        (features, width), classes = first[0].shape, last[0].shape[1]
        x.require_features(features)
        self._x, self._operator, self._rate = x.arrays, view.operator(), rate
        self._layers, self._no_bias = (first, last), zeros(width)
        self._first = floats(first[0]), offsets(first[1], width)
        self._last = floats(last[0]), offsets(last[1], classes)
        self._projected = empty(self._operator.size, width)
        self._hidden, self._h = empty(view.rows(1), width), empty(view.rows(0), width)
        self._logits = empty(view.rows(0), classes)
        self.embeddings, self.logits = torch.from_numpy(self._h), torch.from_numpy(self._logits)
        self._parts = [
            parts_for(len(x.arrays[1]) * width),
            *(parts_for(self._operator.work(view.rows(hops), width)) for hops in (1, 0)),
            parts_for(self._h.size * classes),
        ]

    def forward(self) -> None:
        (weight, bias), hidden, edges = self._first, self._hidden, self._operator.arrays
        parts, self._drops = self._parts, (draw(self._rate), draw(self._rate))
        project(parts[0], self._x, self._drops[0], weight, self._no_bias, self._projected)
        project(parts[1], edges, KEEP_ALL, self._projected, bias, hidden)
        masked(hidden, hidden, self._drops[1], hidden)
        gather(parts[2], edges, hidden, self._h)
        self._transposed = self._last[0].T.copy()
        transform(parts[3], self._h, self._transposed, self._last[1], self._logits)

    def backward(self, gradient: Tensor) -> None:
        """From the gradient by the logits, set each parameter's `grad`."""
        (first, last), parts, edges = self._layers, self._parts, self._operator.transposed
        by_sum, by_projected = empty(*self._hidden.shape), self._projected
        by_logits, by_h = floats(gradient), empty(*self._h.shape)
        by_last = zeros(parts[3], *self._transposed.shape)
        transform_back(parts[3], self._h, self._transposed, by_logits, by_h, by_last)
        gather(parts[2], edges, by_h, by_sum)
        # After ReLU, the positive values are the ones that dropout kept.
        masked(by_sum, self._hidden, (0, 0, self._drops[1][2]), by_sum)
        gather(parts[1], edges, by_sum, by_projected)
        shares = zeros(parts_for_scattering(self._x, *first[0].shape), *first[0].shape)
        project_back(len(shares), self._x, self._drops[0], by_projected, shares)
        first[0].grad, last[0].grad = summed(shares), summed(by_last).t().contiguous()
        for (_, bias), slopes in ((first, by_sum), (last, by_logits)):
            if bias is not None:
                bias.grad = column_sums(slopes)
