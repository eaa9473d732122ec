"""A dense layer with few outputs, such as classes. BLAS is several times slower at this shape.

`weight` is transposed here: outputs x inputs.
"""

import numpy as np

from steadygraph.models.kernels.jit import BLOCK, Floats, inlined, threaded
from steadygraph.models.kernels.lanes import Lanes, add, load, multiply, store, total, zeros32

MOST_OUTPUTS = 16


@inlined
def transform_row(
    x: Floats, place: int, weight: Floats, bias: Floats, out: Floats, row: int
) -> None:
    """out[row] = x[place] @ weightᵀ + bias."""
    inputs = x.shape[1]
    whole = inputs - inputs % 32
    for output in range(len(weight)):
        sums, left, right = zeros32(), place * inputs, output * inputs
        for at in range(0, whole, 32):
            own = load(sums, x, left + at, 32)
            sums = add(sums, multiply(own, load(sums, weight, right + at, 32)))
        if whole < inputs:
            own = load(sums, x, left + whole, inputs - whole)
            sums = add(sums, multiply(own, load(sums, weight, right + whole, inputs - whole)))
        out[np.uint64(row), output] = total(sums) + bias[output]


@threaded
def transform(part: int, parts: int, x: Floats, weight: Floats, bias: Floats, out: Floats) -> None:
    """out = x @ weightᵀ + bias."""
    for first in range(part * BLOCK, len(x), parts * BLOCK):
        for row in range(first, min(first + BLOCK, len(x))):
            transform_row(x, row, weight, bias, out, row)


@inlined
def back_span(
    arrays: tuple[Floats, ...], by_weight: Floats, part: int, row: int, at: int, count: int
) -> Lanes:
    """The gradient by some of a row's inputs. That by their weights is added to by_weight[part]."""
    x, weight, gradient = arrays
    inputs, own = x.shape[1], part * weight.size
    sums = zeros32()
    values = load(sums, x, row * inputs + at, count)
    for output in range(len(weight)):
        slope, cell = gradient[np.uint64(row), output], output * inputs + at
        sums = add(sums, multiply(load(sums, weight, cell, count), slope))
        grown = add(load(sums, by_weight, own + cell, count), multiply(values, slope))
        store(grown, by_weight, own + cell, count)
    return sums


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
    whole, left = inputs - inputs % 32, inputs % 32
    arrays = x, weight, gradient
    for first in range(part * BLOCK, rows, parts * BLOCK):
        for row in range(first, min(first + BLOCK, rows)):
            for at in range(0, whole, 32):
                store(back_span(arrays, by_weight, part, row, at, 32), by_x, row * inputs + at, 32)
            if left:
                tail = back_span(arrays, by_weight, part, row, whole, left)
                store(tail, by_x, row * inputs + whole, left)
