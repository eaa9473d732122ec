"""SGC (Wu et al., ICML 2019): logits = Ã^K X W + b."""

import torch
from torch import Tensor, nn

from steadygraph.config.params import Params, required
from steadygraph.models.nn.backbones.layers import Linear
from steadygraph.models.nn.backbones.network import Network, Output, Sizes
from steadygraph.models.nn.ops.view import View


class Sgc(Network):
    """X W comes first: it is as narrow as the classes, where Ã^K X would be wide and dense."""

    def __init__(self, params: Params, sizes: Sizes) -> None:
        super().__init__()
        self.hops = required(params.steps)
        rate = required(params.dropout)
        self.linear = Linear(sizes.features, sizes.classes, bias=False, dropout=rate, init="torch")
        self.bias = nn.Parameter(torch.zeros(sizes.classes))

    def forward(self, view: View) -> Output:
        logits = self._smooth(view, self.linear(view.x)) + self.bias
        return Output(logits, logits)

    def embeddings(self, view: View, output: Output) -> Tensor:
        return self._smooth(view, view.dense_x)

    def last_weight(self) -> Tensor:
        return self.linear.weight

    def _smooth(self, view: View, h: Tensor) -> Tensor:
        for hops_left in reversed(range(self.hops)):
            h = view.propagate(h, hops_left)
        return h


NETWORK = Sgc
