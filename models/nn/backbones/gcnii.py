"""GCNII (Chen, Wei, Huang, Ding and Li, ICML 2020).

H' = relu(((1 − α) Ã H + α H⁰) ((1 − β) I + β W)), with β = log(θ / l + 1) in layer l.
`alpha: 0` takes the initial residual away.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from steadygraph.config.params import Params, required
from steadygraph.models.nn.backbones.layers import Linear
from steadygraph.models.nn.backbones.network import Network, Output, Sizes
from steadygraph.models.nn.ops.dropout import dropout, relu_dropout
from steadygraph.models.nn.ops.view import View

# The authors' L2 is 0.01 on the convolutions and 5e-4 on the two dense layers.
_CONVOLUTION_DECAY_RATIO = 20


class Gcnii(Network):
    """`layers` counts the convolutions, which lie between two dense layers."""

    def __init__(self, params: Params, sizes: Sizes) -> None:
        super().__init__()
        self.hops = required(params.layers)
        self.dropout = required(params.dropout)
        self.alpha = required(params.alpha)
        self.theta = required(params.theta)
        self.convolution_decay = _CONVOLUTION_DECAY_RATIO * required(params.weight_decay)
        hidden = required(params.hidden)
        self.first = Linear(sizes.features, hidden, dropout=self.dropout, init="torch")
        bound = hidden**-0.5
        self.mixing = nn.Parameter(torch.empty(self.hops, hidden, hidden).uniform_(-bound, bound))
        self.last = Linear(hidden, sizes.classes, init="torch")

    def forward(self, view: View) -> Output:
        rate = self.dropout if self.training else 0.0
        initial = view.silence_guarded(self.first(view.x).relu())
        h = dropout(initial, rate)
        for depth, weight in enumerate(self.mixing.unbind(), start=1):
            h = view.propagate(h, self.hops - depth)
            h = torch.lerp(h, initial[: len(h)], self.alpha)
            beta = math.log(self.theta / depth + 1)
            h = relu_dropout(torch.addmm(h, h, weight, beta=1 - beta, alpha=beta), rate)
        return Output(self.last(h), h)

    def last_weight(self) -> Tensor:
        return self.last.weight

    def decayed_parameters(self) -> Iterable[nn.Parameter]:
        return [*self.first.parameters(), *self.last.parameters()]

    def extra_loss(self, view: View, output: Output) -> Tensor:
        return self.convolution_decay / 2 * self.mixing.square().sum()


NETWORK = Gcnii
