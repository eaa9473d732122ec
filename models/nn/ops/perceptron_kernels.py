"""Two layers on sparse features, a row at a time, so that the hidden row stays in the cache.

The last weight is transposed here: outputs x hidden.
"""

from steadygraph.models.kernels.jit import BLOCK, Floats, inlined, threaded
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
from steadygraph.models.nn.ops.narrow_kernels import back_span, transform_row
from steadygraph.models.nn.ops.product_kernels import Csr, Drop, project_row, scatter_row

LANES = 32
"""The hidden width must be a multiple of this."""


@threaded
def forward(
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
def backward(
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
