"""GCN (Kipf and Welling, ICLR 2017): H' = relu(Ã H W + b), with L2 on the first layer alone."""

from collections.abc import Iterable

from torch import Tensor, nn

from steadygraph.config.params import Params, required
from steadygraph.models.nn.backbones.layers import Linear
from steadygraph.models.nn.backbones.network import Network, Output, Sizes
from steadygraph.models.nn.ops.affine import is_narrow
from steadygraph.models.nn.ops.convolutions import Convolutions
from steadygraph.models.nn.ops.dropout import relu_dropout
from steadygraph.models.nn.ops.operators import SparseRows
from steadygraph.models.nn.ops.view import View


class Gcn(Network):
    """Later layers propagate before they transform, so the embeddings are Ã H."""

    def __init__(self, params: Params, sizes: Sizes) -> None:
        super().__init__()
        self.hops = required(params.layers)
        self.dropout = required(params.dropout)
        self.residual = bool(params.residual)
        self.layers_held = 4 if self.residual else 2
        hidden = required(params.hidden)
        widths = [hidden] * (self.hops - 1) + [sizes.classes]
        self.first = Linear(sizes.features, widths[0], bias=False, dropout=self.dropout)
        bias = bool(params.bias)
        self.first_bias = nn.Parameter(self.first.weight.new_zeros(widths[0])) if bias else None
        self.later = nn.ModuleList(Linear(hidden, width, bias=bias) for width in widths[1:])

    def forward(self, view: View) -> Output:
        """`h` is rebound at each operation, so that inference holds two hidden layers at most."""
        rate = self.dropout if self.training else 0.0
        h = view.propagate(self.first(view.x), self.hops - 1)
        if self.first_bias is not None:
            h = h.add_(self.first_bias)
        for depth, layer in enumerate(self.later, start=2):
            skipped = h if self.residual and depth < self.hops else None
            h = relu_dropout(h, rate)
            h = view.propagate(h, self.hops - depth)
            if depth == self.hops:
                return Output(layer(h), h)
            h = layer(h) if skipped is None else layer(h) + skipped[: len(h)]
        return Output(h, h)

    def program(self, view: View) -> Convolutions | None:
        x, last = view.x, self._last()
        if self.hops != 2 or not isinstance(x, SparseRows) or not is_narrow(last.weight):
            return None
        layers = (self.first.weight, self.first_bias), (last.weight, last.bias)
        return Convolutions(x, view, *layers, self.dropout if self.training else 0.0)

    def embeddings(self, view: View, output: Output) -> Tensor:
        return output.embeddings if self.later else view.propagate(view.dense_x, 0)

    def last_weight(self) -> Tensor:
        return self._last().weight

    def _last(self) -> Linear:
        *_, last = self.first, *self.later
        assert isinstance(last, Linear)
        return last

    def decayed_parameters(self) -> Iterable[nn.Parameter]:
        return [self.first.weight, *([] if self.first_bias is None else [self.first_bias])]


NETWORK = Gcn
