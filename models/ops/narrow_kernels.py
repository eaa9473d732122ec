"""A dense layer with few outputs, such as classes. BLAS is several times slower at this shape.

`weight` is transposed here: outputs x inputs.
"""

from steadygraph.models.ops.jit import BLOCK, Floats, inlined, threaded
from steadygraph.models.ops.lanes import add, load, multiply, store, total, zeros32

MOST_OUTPUTS = 16


@threaded
def transform(part: int, parts: int, x: Floats, weight: Floats, bias: Floats, out: Floats) -> None:
    """out = x @ weightᵀ + bias."""
    rows, inputs = x.shape
    whole = inputs - inputs % 32
    for first in range(part * BLOCK, rows, parts * BLOCK):
        for row in range(first, min(first + BLOCK, rows)):
            for output in range(len(weight)):
                sums, left, right = zeros32(), row * inputs, output * inputs
                for at in range(0, whole, 32):
                    own = load(sums, x, left + at, 32)
                    sums = add(sums, multiply(own, load(sums, weight, right + at, 32)))
                if whole < inputs:
                    own = load(sums, x, left + whole, inputs - whole)
                    sums = add(
                        sums, multiply(own, load(sums, weight, right + whole, inputs - whole))
                    )
                out[row, output] = total(sums) + bias[output]


@inlined
def _back_span(
    arrays: tuple[Floats, ...], by_weight: Floats, own: int, row: int, at: int, count: int
) -> None:
    x, weight, gradient, by_x = arrays
    inputs = x.shape[1]
    sums = zeros32()
    values = load(sums, x, row * inputs + at, count)
    for output in range(len(weight)):
        slope, cell = gradient[row, output], output * inputs + at
        sums = add(sums, multiply(load(sums, weight, cell, count), slope))
        grown = add(load(sums, by_weight, own + cell, count), multiply(values, slope))
        store(grown, by_weight, own + cell, count)
    store(sums, by_x, row * inputs + at, count)


@threaded
def transform_back(
    part: int,
    parts: int,
    x: Floats,
    weight: Floats,
    gradient: Floats,
    by_x: Floats,
    by_weight: Floats,
) -> None:
    """Fill `by_x`, and add this part's share of the gradient by `weight` to by_weight[part]."""
    rows, inputs = x.shape
    whole, own = inputs - inputs % 32, part * weight.size
    arrays = x, weight, gradient, by_x
    for first in range(part * BLOCK, rows, parts * BLOCK):
        for row in range(first, min(first + BLOCK, rows)):
            for at in range(0, whole, 32):
                _back_span(arrays, by_weight, own, row, at, 32)
            if whole < inputs:
                _back_span(arrays, by_weight, own, row, whole, inputs - whole)
