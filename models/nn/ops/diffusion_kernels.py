"""One step of AMP or APPNP, forward and backward, in a single pass over the edges.

Both set X = X_in + β D with D = Ã X − X_in. Arrays are 4, 8 or a multiple of 16 columns wide.
A block of rows is gathered first and scaled afterwards: in short loops the processor overlaps more
rows, and so hides the wait for each square root.
"""

import numpy as np

from steadygraph.models.kernels.jit import BLOCK, Floats, inlined, kernel, threaded
from steadygraph.models.kernels.lanes import (
    Lanes,
    add,
    load,
    multiply,
    store,
    subtract,
    total,
    zeros4,
    zeros8,
    zeros16,
)
from steadygraph.models.nn.ops.product_kernels import Csr, row_product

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
def _forward_block(
    zero: Lanes,
    lanes: int,
    width: int,
    first: int,
    matrix: Csr,
    rule: Rule,
    arrays: tuple[Floats, ...],
) -> None:
    x_in, x, gaps, out = arrays
    last = min(first + BLOCK, len(out))
    for row in range(first, last):
        for column in range(0, width, lanes):
            at, smooth = row * width + column, row_product(zero, matrix, row, x, column, lanes)
            store(subtract(smooth, load(zero, x_in, at, lanes)), gaps, at, lanes)
    for start in range(first * width, last * width, width):
        squares = zero
        for column in range(0, width, lanes):
            gap = load(zero, gaps, start + column, lanes)
            squares = add(squares, multiply(gap, gap))
        beta = _beta(rule, total(squares))
        for column in range(0, width, lanes):
            at = start + column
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
    """From `x`, fill `gaps` with D and `out` with the next X. If D is not wanted, they are one."""
    rows, width = out.shape
    arrays = x_in, x, gaps, out
    for first in range(part * BLOCK, rows, parts * BLOCK):
        if width == 4:
            _forward_block(zeros4(), 4, 4, first, matrix, rule, arrays)
        elif width == 8:
            _forward_block(zeros8(), 8, 8, first, matrix, rule, arrays)
        else:
            _forward_block(zeros16(), 16, width, first, matrix, rule, arrays)


@inlined
def _backward_block(
    zero: Lanes,
    lanes: int,
    width: int,
    first: int,
    matrix: Csr,
    rule: Rule,
    arrays: tuple[Floats, ...],
) -> None:
    later, gaps, by_input, out = arrays
    last = min(first + BLOCK, len(out))
    for row in range(first, last):
        for column in range(0, width, lanes):
            by_x = row_product(zero, matrix, row, later, column, lanes)
            store(by_x, out, row * width + column, lanes)
    for start in range(first * width, last * width, width):
        squares, products = zero, zero
        for column in range(0, width, lanes):
            gap = load(zero, gaps, start + column, lanes)
            squares = add(squares, multiply(gap, gap))
            products = add(products, multiply(gap, load(zero, out, start + column, lanes)))
        squared_norm = total(squares)
        beta = _beta(rule, squared_norm)
        # ∂β/∂D = (ceiling − β) D / ‖D‖² wherever β is not clipped.
        through_beta = total(products) * (np.float32(rule[0]) - beta) / squared_norm
        through_beta = through_beta if (beta > 0) & (rule[1] > 0) else np.float32(0)
        for column in range(0, width, lanes):
            at = start + column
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
        if width == 4:
            _backward_block(zeros4(), 4, 4, first, matrix, rule, arrays)
        elif width == 8:
            _backward_block(zeros8(), 8, 8, first, matrix, rule, arrays)
        else:
            _backward_block(zeros16(), 16, width, first, matrix, rule, arrays)


@kernel
def pad(source: Floats, out: Floats) -> None:
    """Copy, and fill the other columns with zeros. NumPy is slow at such short rows."""
    given, width = source.shape[1], out.shape[1]
    for row in range(len(out)):
        for at in range(0, width, 4):
            store(load(zeros4(), source, row * given + at, given - at), out, row * width + at, 4)
