"""Two layers on sparse features, a row at a time, so that the hidden row stays in the cache.

The kernels take the last weight transposed: outputs x hidden.
"""

from typing import Any

import torch
from torch import Tensor

from steadygraph.models.kernels.jit import (
    BLOCK,
    Differentiable,
    Floats,
    empty,
    floats,
    inlined,
    parts_for,
    threaded,
    zeros,
)
from steadygraph.models.kernels.lanes import (
    add,
    kept_bits,
    load,
    multiply,
    only,
    positive_bits,
    store,
    zeros32,
)
from steadygraph.models.nn.ops.affine import is_narrow
from steadygraph.models.nn.ops.dropout import draw
from steadygraph.models.nn.ops.narrow_kernels import back_span, transform_row
from steadygraph.models.nn.ops.operators import (
    SparseRows,
    column_sums,
    parts_for_scattering,
    summed,
)
from steadygraph.models.nn.ops.product_kernels import Csr, Drop, project_row, scatter_row

LANES = 32


def has_perceptron(last_weight: Tensor) -> bool:
    """Whether `perceptron` takes a last layer of this shape and type."""
    return is_narrow(last_weight) and last_weight.shape[0] % LANES == 0


def perceptron(
    x: SparseRows, layers: tuple[Tensor, ...], rate: float, rows: int
) -> tuple[Tensor, Tensor]:
    """H W₂ + b₂, and without gradient the first `rows` rows of H, for `layers` W₁, b₁, W₂, b₂.

    H = dropout(relu(dropout(x) W₁ + b₁)), with the masks that separate layers would draw.
    """
    x.require_features(layers[0].shape[0])
    kept = x.matrix.shape[0] if torch.is_grad_enabled() else rows
    logits, hidden = _Perceptron.run(x.arrays, (draw(rate), draw(rate)), kept, *layers)
    return logits, hidden[:rows]


class _Perceptron(Differentiable):
    @staticmethod
    def forward(
        ctx: Any, x: Csr, drops: tuple[Drop, Drop], kept: int, *layers: Tensor
    ) -> tuple[Tensor, Tensor]:
        first, first_bias, last, last_bias = map(floats, layers)
        ctx.x, ctx.drops, ctx.shape, ctx.last = x, drops, first.shape, last.T.copy()
        parts = parts_for(len(x[1]) * len(last))
        hidden, out = empty(kept + parts, len(last)), empty(len(x[0]) - 1, len(last_bias))
        _forward(parts, x, drops, (first, ctx.last), (first_bias, last_bias), hidden, out)
        embeddings = torch.from_numpy(hidden[:kept])
        ctx.save_for_backward(embeddings)
        ctx.mark_non_differentiable(embeddings)
        ctx.set_materialize_grads(False)
        return torch.from_numpy(out), embeddings

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        slopes, parts = floats(gradients[0]), parts_for_scattering(ctx.x, *ctx.shape)
        by_weights = zeros(parts, *ctx.shape), zeros(parts, *ctx.last.shape)
        by_bias, scratch = zeros(parts, ctx.shape[1]), empty(parts, ctx.shape[1])
        arrays = floats(ctx.saved_tensors[0]), ctx.last, slopes
        _backward(parts, ctx.x, ctx.drops, arrays, by_weights, by_bias, scratch)
        by_first, by_last = map(summed, by_weights)
        return None, None, None, by_first, summed(by_bias), by_last.t(), column_sums(slopes)


@threaded
def _forward(
    part: int,
    parts: int,
    x: Csr,
    drops: tuple[Drop, Drop],
    weights: tuple[Floats, Floats],
    biases: tuple[Floats, Floats],
    hidden: Floats,
    out: Floats,
) -> None:
    """Fill `out`, and `hidden` with the first rows' hidden layer. Its last `parts` are scratch."""
    (seed, cut, scale), kept, width = drops[1], len(hidden) - parts, hidden.shape[1]
    for first in range(part * BLOCK, len(out), parts * BLOCK):
        for row in range(first, min(first + BLOCK, len(out))):
            place = row if row < kept else kept + part
            project_row(x, drops[0], row, weights[0], biases[0], hidden, place)
            for at in range(0, width, LANES):
                values = load(zeros32(), hidden, place * width + at, LANES)
                bits = kept_bits(seed, row * width + at, cut) if cut else -1
                values = only(multiply(values, scale), bits & positive_bits(values))
                store(values, hidden, place * width + at, LANES)
            transform_row(hidden, place, weights[1], biases[1], out, row)


@inlined
def _is_zero(gradient: Floats, row: int) -> bool:
    nonzero = 0
    for column in range(gradient.shape[1]):
        nonzero += gradient[row, column] != 0
    return nonzero == 0


@threaded
def _backward(
    part: int,
    parts: int,
    x: Csr,
    drops: tuple[Drop, Drop],
    arrays: tuple[Floats, Floats, Floats],
    by_weights: tuple[Floats, Floats],
    by_bias: Floats,
    scratch: Floats,
) -> None:
    """Add this part's share of the gradients by both weights and the first bias.

    `arrays` are the hidden layer, the last weight and the gradient by the output.
    """
    hidden, _, gradient = arrays
    width = hidden.shape[1]
    for first in range(part * BLOCK, len(gradient), parts * BLOCK):
        for row in range(first, min(first + BLOCK, len(gradient))):
            if _is_zero(gradient, row):  # AMP passes nothing on through a node whose β is 0.
                continue
            for at in range(0, width, LANES):
                by_output = back_span(arrays, by_weights[1], part, row, at, LANES)
                # After ReLU, the positive values are the ones that dropout kept.
                bits = positive_bits(load(by_output, hidden, row * width + at, LANES))
                by_sum, own = only(multiply(by_output, drops[1][2]), bits), part * width + at
                store(by_sum, scratch, own, LANES)
                store(add(load(by_sum, by_bias, own, LANES), by_sum), by_bias, own, LANES)
            scatter_row(x, drops[0], row, scratch, part, by_weights[0], part)
