"""Planetoid-I (Yang, Cohen and Salakhutdinov, ICML 2016).

A node's embedding is a function of its features, trained to tell the node's context from random
nodes. The class is read from features and embedding together, so prediction needs no edges.
"""

import torch
from torch import Tensor

from steadygraph.config.params import Params, required
from steadygraph.models.nn.backbones.layers import Linear
from steadygraph.models.nn.backbones.network import Network, Output, Sizes
from steadygraph.models.nn.ops.dropout import dropout
from steadygraph.models.nn.ops.view import View


class Planetoid(Network):
    """The embeddings are a hidden layer of the features, then the context embedding."""

    hops = 0

    def __init__(self, params: Params, sizes: Sizes) -> None:
        super().__init__()
        self.dropout = required(params.dropout)
        hidden = required(params.hidden)
        self.direct = Linear(sizes.features, hidden, dropout=self.dropout)
        self.encoder = Linear(sizes.features, hidden, dropout=self.dropout)
        self.last = Linear(2 * hidden, sizes.classes)

    def forward(self, view: View) -> Output:
        both = torch.cat([self.direct(view.x), self.encoder(view.x)], dim=1)[: view.rows(0)].relu()
        return Output(self.last(dropout(both, self.dropout if self.training else 0.0)), both)

    def last_weight(self) -> Tensor:
        return self.last.weight


NETWORK = Planetoid
