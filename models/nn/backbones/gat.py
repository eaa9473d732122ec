"""GAT (Veličković et al., ICLR 2018), with edge weights w, which are 1 on self-loops:

    share_ij ∝ w_ij exp(leaky_relu(aᵀ W h_j + bᵀ W h_i)),    h'_i = elu(Σ_j share_ij W h_j)

Hidden layers put their heads side by side, and the last one averages them.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from steadygraph.config.params import Params, required
from steadygraph.models.nn.backbones.layers import Linear
from steadygraph.models.nn.backbones.network import Network, Output, Sizes
from steadygraph.models.nn.ops.affine import affine
from steadygraph.models.nn.ops.attention import attend, attention_shares
from steadygraph.models.nn.ops.dropout import dropout
from steadygraph.models.nn.ops.operators import SparseRows
from steadygraph.models.nn.ops.view import View


class Attention(nn.Module):
    """W and the vectors a and b of each head."""

    def __init__(self, inputs: int, width: int, heads: int, input_dropout: float) -> None:
        super().__init__()
        self.linear = Linear(inputs, heads * width, bias=False, dropout=input_dropout)
        bound = math.sqrt(6 / (heads + width))
        self.vectors = nn.Parameter(torch.empty(heads, width, 2).uniform_(-bound, bound))

    def forward(
        self, h: Tensor | SparseRows, view: View, rows: int, rate: float
    ) -> tuple[Tensor, Tensor]:
        """The shares of the first `rows` rows, and the W h that they weight."""
        values = view.sources(self.linear(h))
        heads = len(self.vectors)
        # One product with a block-diagonal matrix beats many short sums.
        blocks = torch.diag_embed(self.vectors.permute(1, 2, 0), dim1=0, dim2=3)
        scores = affine(values, blocks.reshape(-1, 2 * heads))
        shares = attention_shares(
            view.operator("log_weights"), scores[:, :heads], scores[:rows, heads:]
        )
        return dropout(shares, rate), values


class Gat(Network):
    """With `separate_attention`, as DGNN has it, the last layer's W only feeds the attention.

    The embeddings are then the attended hidden layer, and a second matrix classifies them.
    """

    normalises_alpha = True

    def __init__(self, params: Params, sizes: Sizes) -> None:
        super().__init__()
        self.hops = required(params.layers)
        self.dropout = required(params.dropout)
        self.residual = bool(params.residual)
        self.classes = sizes.classes
        width, heads = required(params.hidden), required(params.heads)
        inputs = [sizes.features, *[heads * width] * (self.hops - 1)]
        # The first layer drops its own input, which may be sparse.
        rates = [self.dropout, *[0.0] * (self.hops - 1)]
        self.hidden = nn.ModuleList(
            Attention(count, width, heads, rate)
            for count, rate in zip(inputs[:-1], rates, strict=False)
        )
        self.hidden_biases = nn.Parameter(torch.zeros(self.hops - 1, heads * width))
        self.last = Attention(inputs[-1], sizes.classes, required(params.output_heads), rates[-1])
        self.bias = nn.Parameter(torch.zeros(sizes.classes))
        self.classifier = None
        if params.separate_attention:
            self.classifier = Linear(inputs[-1], sizes.classes, bias=False, dropout=rates[-1])

    def forward(self, view: View) -> Output:
        rate = self.dropout if self.training else 0.0
        edges = view.operator("log_weights")
        x, before = view.x, None
        for depth, layer in enumerate(self.hidden):
            rows = view.rows(self.hops - depth - 1)
            shares, values = layer(x, view, rows, rate)
            h = attend(edges, shares, values, rows) + self.hidden_biases[depth]
            before = h + before[:rows] if self.residual and before is not None else h
            x = dropout(functional.elu(before), rate)

        rows = view.rows(0)
        shares, values = self.last(x, view, rows, rate)
        if self.classifier is None:
            logits = attend(edges, shares, values, rows).view(rows, -1, self.classes).mean(1)
            return Output(logits + self.bias, x[:rows] if isinstance(x, Tensor) else logits)
        shares = shares.mean(1, keepdim=True)
        if isinstance(x, SparseRows):
            logits = attend(edges, shares, view.sources(self.classifier(x)), rows)
            return Output(logits + self.bias, logits)
        embeddings = attend(edges, shares, view.sources(x), rows)
        return Output(self.classifier(embeddings) + self.bias, embeddings)

    def embeddings(self, view: View, output: Output) -> Tensor:
        return output.embeddings if self.hidden else view.dense_x[: view.rows(0)]

    def last_weight(self) -> Tensor:
        if self.classifier is not None:
            return self.classifier.weight
        weight = self.last.linear.weight
        return weight.view(len(weight), -1, self.classes).mean(1)


NETWORK = Gat
