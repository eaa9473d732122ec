"""ChebNet (Defferrard, Bresson and Vandergheynst, NeurIPS 2016): H' = Σ_k T_k(L̂) H W_k + b.

T_k are the Chebyshev polynomials up to order `steps`. With the Laplacian's largest eigenvalue
taken as 2, L̂ = −D^-1/2 A D^-1/2.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from steadygraph.config.params import Params, required
from steadygraph.models.nn.backbones.layers import Linear
from steadygraph.models.nn.backbones.network import Network, Output, Sizes
from steadygraph.models.nn.ops.dropout import relu_dropout
from steadygraph.models.nn.ops.view import View


class Chebyshev(Network):
    """The first layer transforms before it propagates, so sparse features stay sparse."""

    def __init__(self, params: Params, sizes: Sizes) -> None:
        super().__init__()
        self.order = required(params.steps)
        self.hops = required(params.layers) * self.order
        self.dropout = required(params.dropout)
        self.residual = bool(params.residual)
        hidden, terms = required(params.hidden), self.order + 1
        widths = [hidden] * (required(params.layers) - 1) + [sizes.classes]
        self.first = Linear(sizes.features, terms * widths[0], bias=False, dropout=self.dropout)
        self.first_bias = nn.Parameter(torch.zeros(widths[0]))
        self.later = nn.ModuleList(Linear(terms * hidden, width) for width in widths[1:])

    def forward(self, view: View) -> Output:
        rate = self.dropout if self.training else 0.0
        hops_left = self.hops - self.order
        coefficients = self.first(view.x).chunk(self.order + 1, dim=1)
        embeddings = h = _series(view, coefficients, hops_left) + self.first_bias
        for layer in self.later:
            hops_left -= self.order
            embeddings = _basis(view, relu_dropout(h, rate), self.order, hops_left)
            skip = self.residual and hops_left > 0
            h = layer(embeddings) + h[: len(embeddings)] if skip else layer(embeddings)
        return Output(h, embeddings)

    def embeddings(self, view: View, output: Output) -> Tensor:
        return output.embeddings if self.later else _basis(view, view.dense_x, self.order, 0)

    def last_weight(self) -> Tensor:
        if not self.later:
            return torch.cat(self.first.weight.chunk(self.order + 1, dim=1))
        last = self.later[-1]
        assert isinstance(last, Linear)
        return last.weight

    def decayed_parameters(self) -> Iterable[nn.Parameter]:
        return [self.first.weight, self.first_bias]


def _laplacian(view: View, h: Tensor, hops_left: int) -> Tensor:
    return -view.propagate(h.contiguous(), hops_left, "symmetric_without_loops")


def _basis(view: View, h: Tensor, order: int, hops_left: int) -> Tensor:
    """T_0(L̂) H to T_order(L̂) H side by side."""
    terms = [h, _laplacian(view, h, hops_left + order - 1)]
    for k in range(2, order + 1):
        step = _laplacian(view, terms[-1], hops_left + order - k)
        terms.append(2 * step - terms[-2][: len(step)])
    return torch.cat([term[: view.rows(hops_left)] for term in terms], dim=1)


def _series(view: View, coefficients: tuple[Tensor, ...], hops_left: int) -> Tensor:
    """Σ_k T_k(L̂) Z_k by Clenshaw's recurrence, which takes one propagation a term."""
    current, previous = coefficients[-1], None
    for k in reversed(range(len(coefficients) - 1)):
        step = _laplacian(view, current, hops_left + k)
        following = coefficients[k][: len(step)] + (2 * step if k else step)
        if previous is not None:
            following = following - previous[: len(step)]
        current, previous = following, current
    return current


NETWORK = Chebyshev
