"""GraphSAGE (Hamilton et al., NeurIPS 2017): H' = relu(H W₁ + mean of the neighbours' H W₂ + b).

A node's own features stay apart from its neighbours', so it suits graphs where neighbours differ.
With `residual` and `normalise` it is the form of Platonov et al. (ICLR 2023): a linear layer in,
`layers` blocks H + layer(LayerNorm(H)), and a linear layer out.
"""

from collections.abc import Callable

from torch import Tensor, nn

from steadygraph.config.params import Params, required
from steadygraph.models.nn.backbones.layers import Linear
from steadygraph.models.nn.backbones.network import Network, Output, Sizes
from steadygraph.models.nn.ops.dropout import relu_dropout
from steadygraph.models.nn.ops.operators import SparseRows
from steadygraph.models.nn.ops.view import View

Gather = Callable[[Tensor, int], Tensor]
"""Takes H and the number of hops left, and gives what the next ring of nodes receives."""


class SageLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.own = Linear(inputs, outputs, init="torch")
        self.neighbours = Linear(inputs, outputs, bias=False, init="torch")

    def forward(self, h: Tensor | SparseRows, gather: Gather, hops_left: int) -> Tensor:
        received = gather(self.neighbours(h), hops_left)
        return self.own(h)[: len(received)] + received


class Sage(Network):
    """The embeddings are the last hidden layer."""

    def __init__(self, params: Params, sizes: Sizes) -> None:
        super().__init__()
        self.hops = required(params.layers)
        self.dropout = required(params.dropout)
        self.residual = bool(params.residual)
        self.unit_rows = bool(params.unit_rows)
        hidden = required(params.hidden)
        self.entry = self.exit = None
        if self.residual:
            widths = [hidden] * (self.hops + 1)
            self.entry = Linear(sizes.features, hidden, init="torch")
            self.exit = Linear(hidden, sizes.classes, init="torch")
        else:
            widths = [sizes.features, *[hidden] * (self.hops - 1), sizes.classes]
        self.layers = nn.ModuleList(map(SageLayer, widths, widths[1:]))
        norm = nn.LayerNorm if params.normalise else nn.Identity
        norms = self.hops + 1 if self.residual else self.hops - 1
        self.norms = nn.ModuleList(norm(hidden) for _ in range(norms))

    def forward(self, view: View) -> Output:
        return self._run(view, lambda h, hops_left: view.propagate(h, hops_left, "mean"))

    def own_logits(self, view: View) -> Tensor:
        """As if each node's neighbours were like itself: it has seldom seen a node without any."""
        return self._run(view.isolated(), lambda h, hops_left: h).logits

    def _run(self, view: View, gather: Gather) -> Output:
        x = self._input(view)
        rate = self.dropout if self.training else 0.0
        if self.entry is None or self.exit is None:
            h = embeddings = self.layers[0](x, gather, self.hops - 1)
            for depth, norm in enumerate(self.norms, start=1):
                embeddings = relu_dropout(norm(h), rate)
                h = self.layers[depth](embeddings, gather, self.hops - depth - 1)
            return Output(h, embeddings[: len(h)])

        h = self.entry(x).relu()
        for depth, layer in enumerate(self.layers):
            update = layer(self.norms[depth](h), gather, self.hops - depth - 1)
            h = h[: len(update)] + relu_dropout(update, rate)
        embeddings = self.norms[-1](h)
        return Output(self.exit(embeddings), embeddings)

    def _input(self, view: View) -> Tensor | SparseRows:
        return view.unit_x if self.unit_rows else view.x

    def embeddings(self, view: View, output: Output) -> Tensor:
        if self.norms:
            return output.embeddings
        x = self._input(view)  # A single plain layer has no hidden one before it.
        return (x.dense() if isinstance(x, SparseRows) else x)[: view.rows(0)]

    def last_weight(self) -> Tensor:
        last = self.exit or self.layers[-1].own
        assert isinstance(last, Linear)
        return last.weight


NETWORK = Sage
