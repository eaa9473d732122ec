"""One step of AMP or APPNP, forward and backward, in a single pass over the edges.

Both set X = X_in + β D with D = Ã X − X_in. Arrays are 8 or a multiple of 16 columns wide.
"""

import numpy as np

from steadygraph.models.ops.jit import BLOCK, Floats, inlined, threaded
from steadygraph.models.ops.lanes import (
    Lanes,
    add,
    load,
    multiply,
    store,
    subtract,
    total,
    zeros8,
    zeros16,
)
from steadygraph.models.ops.product_kernels import Csr, row_product

Rule = tuple[float, float]
"""(ceiling, threshold): β = ceiling · max(1 − threshold / ‖D‖, 0), or the ceiling if that is 0."""


@inlined
def _beta(rule: Rule, squared_norm: np.float32) -> np.float32:
    ceiling, threshold = np.float32(rule[0]), np.float32(rule[1])
    if threshold == 0:
        return ceiling
    beta: np.float32 = ceiling * (np.float32(1) - threshold / max(np.sqrt(squared_norm), threshold))
    return beta


@inlined
def _forward_row(
    zero: Lanes,
    lanes: int,
    width: int,
    row: int,
    matrix: Csr,
    rule: Rule,
    arrays: tuple[Floats, ...],
) -> None:
    x_in, x, gaps, out = arrays
    squares = zero
    for column in range(0, width, lanes):
        smooth = row_product(zero, matrix, row, x, column, lanes)
        gap = subtract(smooth, load(zero, x_in, row * width + column, lanes))
        store(gap, gaps, row * width + column, lanes)
        squares = add(squares, multiply(gap, gap))
    beta = _beta(rule, total(squares))
    for at in range(row * width, (row + 1) * width, lanes):
        moved = add(load(zero, x_in, at, lanes), multiply(load(zero, gaps, at, lanes), beta))
        store(moved, out, at, lanes)


@threaded
def step(
    part: int,
    parts: int,
    matrix: Csr,
    rule: Rule,
    x_in: Floats,
    x: Floats,
    gaps: Floats,
    out: Floats,
) -> None:
    """From `x`, fill `gaps` with D and `out` with the next X."""
    rows, width = out.shape
    arrays = x_in, x, gaps, out
    for first in range(part * BLOCK, rows, parts * BLOCK):
        for row in range(first, min(first + BLOCK, rows)):
            if width == 8:
                _forward_row(zeros8(), 8, 8, row, matrix, rule, arrays)
            else:
                _forward_row(zeros16(), 16, width, row, matrix, rule, arrays)


@inlined
def _backward_row(
    zero: Lanes,
    lanes: int,
    width: int,
    row: int,
    matrix: Csr,
    rule: Rule,
    arrays: tuple[Floats, ...],
) -> None:
    later, gaps, by_input, out = arrays
    squares, products = zero, zero
    for column in range(0, width, lanes):
        by_x = row_product(zero, matrix, row, later, column, lanes)
        store(by_x, out, row * width + column, lanes)
        gap = load(zero, gaps, row * width + column, lanes)
        squares = add(squares, multiply(gap, gap))
        products = add(products, multiply(gap, by_x))
    squared_norm = total(squares)
    beta = _beta(rule, squared_norm)
    # ∂β/∂D = (ceiling − β) D / ‖D‖² wherever β is not clipped.
    through_beta = np.float32(0)
    if beta > 0 and rule[1] > 0:
        through_beta = total(products) * (np.float32(rule[0]) - beta) / squared_norm
    for at in range(row * width, (row + 1) * width, lanes):
        by_x = load(zero, out, at, lanes)
        by_gap = add(multiply(by_x, beta), multiply(load(zero, gaps, at, lanes), through_beta))
        store(by_gap, out, at, lanes)
        store(add(load(zero, by_input, at, lanes), subtract(by_x, by_gap)), by_input, at, lanes)


@threaded
def step_back(
    part: int,
    parts: int,
    matrix: Csr,
    rule: Rule,
    later: Floats,
    gaps: Floats,
    by_input: Floats,
    out: Floats,
) -> None:
    """With `matrix @ later` as the gradient by this step's X, fill `out` with that by its D.

    The share that goes straight to X_in is added to `by_input`.
    """
    rows, width = out.shape
    arrays = later, gaps, by_input, out
    for first in range(part * BLOCK, rows, parts * BLOCK):
        for row in range(first, min(first + BLOCK, rows)):
            if width == 8:
                _backward_row(zeros8(), 8, 8, row, matrix, rule, arrays)
            else:
                _backward_row(zeros16(), 16, width, row, matrix, rule, arrays)
