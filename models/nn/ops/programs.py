"""Two-layer networks on sparse features, as fixed lists of kernel calls on fixed arrays.

On a small graph, tensors and autograd cost more than the kernels between them. A program gives what
its network's layers would, with the same dropout, and reads the weights as they are at each pass.
"""

from typing import TypeGuard

import numpy as np
import torch
from torch import Tensor

from steadygraph.models.kernels.jit import Floats, empty, floats, parts_for, zeros
from steadygraph.models.nn.ops import narrow_kernels as narrow
from steadygraph.models.nn.ops import perceptron_kernels as perceptron
from steadygraph.models.nn.ops import product_kernels as products
from steadygraph.models.nn.ops.affine import is_narrow
from steadygraph.models.nn.ops.diffusion import Diffusion, padded_width
from steadygraph.models.nn.ops.diffusion_kernels import Rule
from steadygraph.models.nn.ops.dropout import KEEP_ALL, draw, masked
from steadygraph.models.nn.ops.operators import SparseRows, offsets, parts_for_scattering, summed
from steadygraph.models.nn.ops.view import View

Layer = tuple[Tensor, Tensor | None]
"""A weight and its bias."""


def has_program(x: Tensor | SparseRows, last_weight: Tensor) -> TypeGuard[SparseRows]:
    fits = is_narrow(last_weight) and last_weight.shape[0] % perceptron.LANES == 0
    return fits and isinstance(x, SparseRows)


class _Layer:
    """A layer's memory, and that of its gradients, which `parts` threads sum apart."""

    def __init__(self, layer: Layer, parts: int, transposed: bool) -> None:
        self._tensors, self._transposed = layer, transposed
        self._values = floats(layer[0])
        self.weight = empty(*self._values.T.shape) if transposed else self._values
        self.bias = offsets(layer[1], self._values.shape[1])
        self.by_weight = empty(parts, *self.weight.shape)
        self.by_bias = empty(parts, len(self.bias))

    def clear(self) -> None:
        self.by_weight.fill(0)
        self.by_bias.fill(0)

    def refresh(self) -> None:
        """The kernels read a narrow weight transposed."""
        self.weight[:] = self._values.T

    def hand_over(self) -> None:
        """Set the parameters' `grad`."""
        weight, bias = self._tensors
        by_weight = summed(self.by_weight)
        weight.grad = torch.from_numpy(by_weight.T.copy() if self._transposed else by_weight)
        if bias is not None:
            bias.grad = torch.from_numpy(summed(self.by_bias))


class Program:
    """Each pass overwrites `logits` and `embeddings`, which have a row for each target."""

    logits: Floats
    embeddings: Floats

    def forward(self) -> None:
        raise NotImplementedError

    def backward(self, gradient: Floats) -> None:
        """From the gradient by the logits, set each parameter's `grad`."""
        raise NotImplementedError


class Convolutions(Program):
    """last(H), with H = Ã dropout(relu(Ã dropout(x) W + b)) and W and b the `first` layer."""

    def __init__(
        self, x: SparseRows, view: View, first: Layer, last: Layer, rate: float, training: bool
    ) -> None:
        (features, width), classes = first[0].shape, last[0].shape[1]
        x.require_features(features)
        self._x, self._operator, self._rate = x.arrays, view.operator(), rate * training
        self._projected = empty(self._operator.size, width)
        self._hidden, self._no_bias = empty(view.rows(1), width), zeros(width)
        self.embeddings, self.logits = empty(view.rows(0), width), empty(view.rows(0), classes)
        self._parts = [
            parts_for(len(x.arrays[1]) * width),
            *(parts_for(self._operator.work(view.rows(hops), width)) for hops in (1, 0)),
            parts_for(self.embeddings.size * classes),
        ]
        parts_back = training * parts_for_scattering(x.arrays, features, width)
        self._first = _Layer(first, parts_back, False)
        self._last = _Layer(last, training * self._parts[3], True)

    def forward(self) -> None:
        first, last, hidden, edges = self._first, self._last, self._hidden, self._operator.arrays
        parts, self._drops = self._parts, (draw(self._rate), draw(self._rate))
        products.project(
            parts[0], self._x, self._drops[0], first.weight, self._no_bias, self._projected
        )
        products.project(parts[1], edges, KEEP_ALL, self._projected, first.bias, hidden)
        masked(hidden, hidden, self._drops[1], hidden)
        products.gather(parts[2], edges, hidden, self.embeddings)
        last.refresh()
        narrow.transform(parts[3], self.embeddings, last.weight, last.bias, self.logits)

    def backward(self, gradient: Floats) -> None:
        first, last, parts, edges = self._first, self._last, self._parts, self._operator.transposed
        by_embeddings, by_sum = empty(*self.embeddings.shape), empty(*self._hidden.shape)
        first.clear()
        last.clear()
        narrow.transform_back(
            parts[3], self.embeddings, last.weight, gradient, by_embeddings, last.by_weight
        )
        products.gather(parts[2], edges, by_embeddings, by_sum)
        # After ReLU, the positive values are the ones that dropout kept.
        masked(by_sum, self._hidden, (0, 0, self._drops[1][2]), by_sum)
        by_projected = self._projected
        products.gather(parts[1], edges, by_sum, by_projected)
        shares = first.by_weight
        products.project_back(len(shares), self._x, self._drops[0], by_projected, shares)
        for layer, slopes in ((first, by_sum), (last, gradient)):
            np.einsum("ij->j", slopes, out=layer.by_bias[0])
            layer.hand_over()


class DiffusedPerceptron(Program):
    """`steps` of diffusion on last(H), with H = dropout(relu(first(dropout(x))))."""

    def __init__(
        self,
        x: SparseRows,
        view: View,
        first: Layer,
        last: Layer,
        rate: float,
        training: bool,
        steps: int,
        rule: Rule,
    ) -> None:
        (features, width), classes, rows = first[0].shape, last[0].shape[1], len(view.nodes)
        x.require_features(features)
        self._x, self._rate = x.arrays, rate * training
        self._parts = parts_for(len(x.arrays[1]) * width)
        parts_back = training * parts_for_scattering(x.arrays, features, width)
        self._first, self._last = _Layer(first, parts_back, False), _Layer(last, parts_back, True)
        self._scratch = empty(parts_back, width)
        self._hidden = empty((rows if training else view.rows(0)) + self._parts, width)
        self._own = zeros(rows, padded_width(classes))
        self._diffusion = Diffusion(self._own, view, steps, rule, training)
        self.embeddings, self.logits = self._hidden[: view.rows(0)], empty(view.rows(0), classes)

    def forward(self) -> None:
        first, last, self._drops = self._first, self._last, (draw(self._rate), draw(self._rate))
        last.refresh()
        layers = (first.weight, last.weight), (first.bias, last.bias)
        perceptron.forward(self._parts, self._x, self._drops, *layers, self._hidden, self._own)
        self.logits[:] = self._diffusion.forward()[0][:, : self.logits.shape[1]]

    def backward(self, gradient: Floats) -> None:
        first, last, by_own = self._first, self._last, self._diffusion.backward(gradient)
        first.clear()
        last.clear()
        arrays, by_weights = (self._hidden, last.weight, by_own), (first.by_weight, last.by_weight)
        parts = len(self._scratch)
        perceptron.backward(
            parts, self._x, self._drops, arrays, by_weights, first.by_bias, self._scratch
        )
        last.by_bias[0] = np.einsum("ij->j", by_own)[: len(last.bias)]
        first.hand_over()
        last.hand_over()
