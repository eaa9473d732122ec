"""A multilayer perceptron, which ignores the edges. APPNP and AirGNN propagate its logits."""

import torch
from torch import Tensor, nn

from steadygraph.config.params import Params, required
from steadygraph.models.nn.backbones.layers import Linear
from steadygraph.models.nn.backbones.network import Network, Output, Sizes
from steadygraph.models.nn.ops.dropout import relu_dropout
from steadygraph.models.nn.ops.operators import SparseRows
from steadygraph.models.nn.ops.perceptron import has_perceptron, perceptron
from steadygraph.models.nn.ops.view import View


class Mlp(Network):
    """Dropout on the input and after each ReLU. The embeddings are the last hidden layer."""

    hops = 0
    layers_held = 0

    def __init__(self, params: Params, sizes: Sizes) -> None:
        super().__init__()
        self.dropout = required(params.dropout)
        self.residual = bool(params.residual)
        self.unit_rows = bool(params.unit_rows)
        hidden = required(params.hidden)
        widths = [hidden] * (required(params.layers) - 1) + [sizes.classes]
        self.first = Linear(sizes.features, widths[0], dropout=self.dropout, init="torch")
        self.later = nn.ModuleList(Linear(hidden, width, init="torch") for width in widths[1:])

    def forward(self, view: View) -> Output:
        return self.propagate(self.encode(view), view)

    def infer(self, view: View) -> Output:
        logits = self.encode_in_blocks(view)
        return self.propagate(Output(logits, logits), view)

    def encode_in_blocks(self, view: View) -> Tensor:
        return torch.cat([self.encode(block).logits for block in view.blocks(len(view.nodes))])

    def encode(self, view: View) -> Output:
        """The logits of every row of the view, from its own features."""
        x, rate = self._input(view), self.dropout if self.training else 0.0
        first, last = self.first, self._last()
        if isinstance(x, SparseRows) and len(self.later) == 1 and has_perceptron(last.weight):
            layers = first.weight, required(first.bias), last.weight, required(last.bias)
            return Output(*perceptron(x, layers, rate, view.rows(0)))
        h = embeddings = first(x)
        for depth, layer in enumerate(self.later, start=1):
            embeddings = relu_dropout(h, rate)
            skip = self.residual and depth < len(self.later)
            h = layer(embeddings) + h if skip else layer(embeddings)
        return Output(h, embeddings)

    def propagate(self, own: Output, view: View) -> Output:
        return Output(own.logits[: view.rows(0)], own.embeddings[: view.rows(0)])

    def own_logits(self, view: View) -> Tensor:
        return self.encode(view.isolated()).logits

    def embeddings(self, view: View, output: Output) -> Tensor:
        if self.later:
            return output.embeddings
        x = self._input(view)
        return (x.dense() if isinstance(x, SparseRows) else x)[: view.rows(0)]

    def _input(self, view: View) -> Tensor | SparseRows:
        return view.unit_x if self.unit_rows else view.x

    def last_weight(self) -> Tensor:
        return self._last().weight

    def _last(self) -> Linear:
        *_, last = self.first, *self.later
        assert isinstance(last, Linear)
        return last


NETWORK = Mlp
