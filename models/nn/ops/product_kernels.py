"""Products of a CSR matrix and a dense one, with dropout of the stored values fused in."""

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.kernels.jit import BLOCK, Floats, Indices, Starts, inlined, kernel, threaded
from steadygraph.models.kernels.lanes import (
    Lanes,
    add,
    kept_bits,
    load,
    lowest_bit,
    multiply,
    prefetch,
    store,
    zeros8,
    zeros32,
    zeros64,
)

Csr = tuple[Starts, Indices, Floats]
Drop = tuple[int, int, float]
"""Dropout's seed and cut, as `kept_bits` takes them, and the factor for what it keeps."""

_FLOATS_THAT_FIT_THE_CACHE = 1_000_000
_AHEAD = 32  # In a larger matrix, rows are asked for this many entries before their turn.


@inlined
def row_product(
    sums: Lanes, matrix: Csr, row: int, dense: Floats, column: int, count: int
) -> Lanes:
    """Add one sparse row, cut off at `len(dense)`, times `count` columns of `dense`."""
    starts, indices, values = matrix
    limit, width = dense.shape
    # Unsigned, or Numba would check each index for a negative one.
    start, stop = starts[np.uint64(row)], starts[np.uint64(row + 1)]
    if dense.size > _FLOATS_THAT_FIT_THE_CACHE:
        last = len(indices)
        for ahead in range(min(start + _AHEAD, last), min(stop + _AHEAD, last)):
            prefetch(dense, indices[np.uint64(ahead)] * width + column)
    for entry in range(np.uint64(start), np.uint64(stop)):
        source = np.int64(indices[entry])
        if source >= limit:  # The indices are sorted.
            break
        sums = add(sums, multiply(load(sums, dense, source * width + column, count), values[entry]))
    return sums


@threaded
def gather(part: int, parts: int, matrix: Csr, dense: Floats, out: Floats) -> None:
    """out = matrix[:len(out), :len(dense)] @ dense."""
    rows, width = out.shape
    wide = width - width % 32
    for first in range(part * BLOCK, rows, parts * BLOCK):
        for row in range(first, min(first + BLOCK, rows)):
            for column in range(0, wide, 32):
                sums = row_product(zeros32(), matrix, row, dense, column, 32)
                store(sums, out, row * width + column, 32)
            for column in range(wide, width, 8):
                tail = row_product(zeros8(), matrix, row, dense, column, width - column)
                store(tail, out, row * width + column, width - column)


@inlined
def _survivors(drop: Drop, entry: int, stop: int) -> int:
    """A bit for each of the next 32 entries of a row that dropout keeps."""
    bits: int = kept_bits(drop[0], entry, drop[1]) & ((1 << min(stop - entry, 32)) - 1)
    return bits


@inlined
def _dropped_row_product(
    sums: Lanes, x: Csr, drop: Drop, row: int, weight: Floats, column: int, count: int
) -> Lanes:
    if drop[1] == 0:
        return row_product(sums, x, row, weight, column, count)
    starts, indices, values = x
    for first in range(starts[row], starts[row + 1], 32):
        bits = _survivors(drop, first, starts[row + 1])
        while bits:
            entry = np.uint64(first + lowest_bit(bits))
            bits &= bits - 1
            source = load(sums, weight, indices[entry] * weight.shape[1] + column, count)
            sums = add(sums, multiply(source, values[entry] * np.float32(drop[2])))
    return sums


@inlined
def project_row(
    x: Csr, drop: Drop, row: int, weight: Floats, bias: Floats, out: Floats, place: int
) -> None:
    """out[place] = dropout(x)[row] @ weight + bias. A constant count spares the masked loads."""
    width = out.shape[1]
    start, wide, at, left = place * width, width - width % 64, width - width % 32, width % 32
    for column in range(0, wide, 64):
        sums = load(zeros64(), bias, column, 64)
        store(_dropped_row_product(sums, x, drop, row, weight, column, 64), out, start + column, 64)
    if wide < at:
        half = load(zeros32(), bias, wide, 32)
        store(_dropped_row_product(half, x, drop, row, weight, wide, 32), out, start + wide, 32)
    if left:
        tail = load(zeros32(), bias, at, left)
        store(_dropped_row_product(tail, x, drop, row, weight, at, left), out, start + at, left)


@threaded
def project(
    part: int, parts: int, x: Csr, drop: Drop, weight: Floats, bias: Floats, out: Floats
) -> None:
    """out = dropout(x) @ weight + bias, at no cost for the dropped entries."""
    for first in range(part * BLOCK, len(out), parts * BLOCK):
        for row in range(first, min(first + BLOCK, len(out))):
            project_row(x, drop, row, weight, bias, out, row)


@inlined
def _scatter_span(
    gradient: Lanes, x: Csr, drop: Drop, row: int, out: Floats, column: int, count: int
) -> None:
    starts, indices, values = x
    gradient = multiply(gradient, drop[2])
    for first in range(starts[row], starts[row + 1], 32):
        bits = _survivors(drop, first, starts[row + 1])
        while bits:
            entry = np.uint64(first + lowest_bit(bits))
            bits &= bits - 1
            target = indices[entry] * out.shape[2] + column
            sums = add(load(gradient, out, target, count), multiply(gradient, values[entry]))
            store(sums, out, target, count)


@inlined
def scatter_row(
    x: Csr, drop: Drop, row: int, gradient: Floats, place: int, out: Floats, part: int
) -> None:
    """Add the outer product of dropout(x)[row] and gradient[place] to out[part]."""
    width = gradient.shape[1]
    start, own = place * width, part * out.shape[1] * width
    wide, at, left = width - width % 64, width - width % 32, width % 32
    for column in range(0, wide, 64):
        slopes = load(zeros64(), gradient, start + column, 64)
        _scatter_span(slopes, x, drop, row, out, own + column, 64)
    if wide < at:
        half = load(zeros32(), gradient, start + wide, 32)
        _scatter_span(half, x, drop, row, out, own + wide, 32)
    if left:
        tail = load(zeros32(), gradient, start + at, left)
        _scatter_span(tail, x, drop, row, out, own + at, left)


@threaded
def project_back(part: int, parts: int, x: Csr, drop: Drop, gradient: Floats, out: Floats) -> None:
    """Add this part's share of dropout(x)ᵀ @ gradient to out[part]."""
    for first in range(part * BLOCK, len(gradient), parts * BLOCK):
        for row in range(first, min(first + BLOCK, len(gradient))):
            scatter_row(x, drop, row, gradient, row, out, part)


@kernel
def row_sums(starts: Starts, values: Floats, out: NDArray[np.float64]) -> None:
    """Add each row's values to `out`. SciPy would first copy them all as float64."""
    for row in range(len(out)):
        for entry in range(starts[row], starts[row + 1]):
            out[row] += values[entry]


@kernel
def scale_edges(
    adjacency: Csr, left: NDArray[np.float64], right: NDArray[np.float64], loops: bool, out: Csr
) -> None:
    """out = diag(left) (A + I if `loops` else A) diag(right), with indices still sorted."""
    starts, indices, weights = adjacency
    filled = 0
    for row in range(len(left)):
        out[0][row] = filled
        entry, loop_due = starts[row], loops
        while loop_due or entry < starts[row + 1]:
            if loop_due and (entry == starts[row + 1] or indices[entry] > row):
                column, weight, loop_due = row, 1.0, False
            else:
                column, weight = indices[entry], weights[entry]
                entry += 1
            out[1][filled], out[2][filled] = column, left[row] * weight * right[column]
            filled += 1
    out[0][-1] = filled
