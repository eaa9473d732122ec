"""A multilayer perceptron, which ignores the edges. APPNP and AirGNN propagate its logits."""

import torch
from torch import Tensor, nn

from steadygraph.config.params import Params, required
from steadygraph.models.nn.backbones.layers import Linear
from steadygraph.models.nn.backbones.network import Network, Output, Sizes
from steadygraph.models.nn.ops.diffusion_kernels import Rule
from steadygraph.models.nn.ops.dropout import relu_dropout
from steadygraph.models.nn.ops.operators import SparseRows
from steadygraph.models.nn.ops.programs import DiffusedPerceptron, Program, has_program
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

    def diffused_program(self, view: View, rule: Rule) -> Program | None:
        """For a network that diffuses these logits over its `hops` by `rule`."""
        x, last = self._input(view), self._last()
        if len(self.later) != 1 or view.guarded is not None or not has_program(x, last.weight):
            return None
        layers = (self.first.weight, self.first.bias), (last.weight, last.bias)
        return DiffusedPerceptron(x, view, *layers, self.dropout, self.training, self.hops, rule)

    def encode(self, view: View) -> Output:
        """The output for every row of the view, from its own features."""
        rate = self.dropout if self.training else 0.0
        h = embeddings = self.first(self._input(view))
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
