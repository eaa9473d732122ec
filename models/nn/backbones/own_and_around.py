"""Any backbone with `edge_activity`: a node's own evidence is kept apart from its neighbours'.

    logits = backbone(local columns) + W · perceptron(all columns)

The published backbones average a node with its neighbours, who for a launderer are mostly honest.
Here the backbone passes messages as ever, over the columns that need no neighbour. Beside it a
perceptron reads the node's whole row, which holds one term for each direction and type of edge,
gathered beforehand as in SIGN (Frasca et al., 2020). Nearby labels are among those terms, and are
never passed on, so none returns to its own node. DVD decorrelates both embeddings together.
"""

from collections.abc import Iterable
from dataclasses import replace

import torch
from torch import Tensor, nn

from steadygraph.config.params import Params, required
from steadygraph.models.nn.backbones.layers import Linear
from steadygraph.models.nn.backbones.network import Network, Output, Sizes
from steadygraph.models.nn.ops.dropout import relu_dropout
from steadygraph.models.nn.ops.view import View

_WIDTH = 64


class OwnAndAround(Network):
    def __init__(self, around: Network, params: Params, sizes: Sizes) -> None:
        super().__init__()
        self.around, self.local = around, required(sizes.local)
        self.hops, self.normalises_alpha = around.hops, around.normalises_alpha
        self.layers_held = around.layers_held
        self.dropout = required(params.dropout)
        self.first = Linear(sizes.features, _WIDTH, init="torch")
        self.norm = nn.LayerNorm(_WIDTH)
        self.second = Linear(_WIDTH, _WIDTH, init="torch")
        self.last = Linear(_WIDTH, sizes.classes, init="torch")

    def forward(self, view: View) -> Output:
        narrow = view.narrowed(self.local)
        around, own = self.around(narrow), self._own(view)
        embeddings = torch.cat([self.around.embeddings(narrow, around).detach(), own.detach()], 1)
        return Output(around.logits + self.last(own), embeddings)

    def infer(self, view: View) -> Output:
        around = self.around.infer(view.narrowed(self.local))
        own = torch.cat([self.last(self._own(block)) for block in view.blocks(view.rows(0))])
        return replace(around, logits=around.logits + own)

    def _own(self, view: View) -> Tensor:
        h, rate = self.first(view.targets_x), self.dropout if self.training else 0.0
        return relu_dropout(h + self.second(relu_dropout(self.norm(h), rate)), rate)

    def own_logits(self, view: View) -> Tensor:
        return self.around.own_logits(view.narrowed(self.local))

    def last_weight(self) -> Tensor:
        return torch.cat([self.around.last_weight(), self.last.weight])

    @property
    def embedding_width(self) -> int:
        # Asked on the meta device, where `torch.cat` takes seconds to import torch's compiler.
        return self.around.embedding_width + _WIDTH

    def decayed_parameters(self) -> Iterable[nn.Parameter]:
        return [*self.around.decayed_parameters(), self.first.weight, self.second.weight]
