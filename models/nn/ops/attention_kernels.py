"""Softmax over each node's edges, and sums of neighbours weighted for each head.

Edge arrays are entries x heads, in the order of the matrix. In backward passes a source receives
from many rows, so there each thread takes its own heads.
"""

import numpy as np

from steadygraph.models.kernels.jit import BLOCK, Floats, kernel, threaded
from steadygraph.models.kernels.lanes import (
    add,
    divide,
    larger,
    load,
    multiply,
    store,
    subtract,
    total,
    zeros8,
)
from steadygraph.models.nn.ops.product_kernels import Csr

SLOPE = 0.2

# Powers below this would be denormal numbers, which are slow and count for nothing.
_LOWEST_EXPONENT = -60.0


@threaded
def exponents(
    part: int, parts: int, edges: Csr, source: Floats, target: Floats, out: Floats
) -> None:
    """leaky_relu(source_j + target_i) + the edge's value, less the largest in row i."""
    starts, indices, values = edges
    rows, heads = target.shape
    zero = zeros8()
    for first in range(part * BLOCK, rows, parts * BLOCK):
        for row in range(first, min(first + BLOCK, rows)):
            for head in range(0, heads, 8):
                count = heads - head
                own, highest = load(zero, target, row * heads + head, count), add(zero, -np.inf)
                for entry in range(starts[row], starts[row + 1]):
                    score = add(own, load(zero, source, indices[entry] * heads + head, count))
                    score = add(larger(score, multiply(score, SLOPE)), values[entry])
                    highest = larger(score, highest)
                    store(score, out, entry * heads + head, count)
                for at in range(starts[row] * heads + head, starts[row + 1] * heads, heads):
                    score = subtract(load(zero, out, at, count), highest)
                    store(larger(score, _LOWEST_EXPONENT), out, at, count)


@threaded
def normalise(part: int, parts: int, edges: Csr, rows: int, powers: Floats) -> None:
    """Divide by each row's sum, in place."""
    starts, heads = edges[0], powers.shape[1]
    for first in range(part * BLOCK, rows, parts * BLOCK):
        for row in range(first, min(first + BLOCK, rows)):
            for head in range(0, heads, 8):
                count, sums = heads - head, zeros8()
                for at in range(starts[row] * heads + head, starts[row + 1] * heads, heads):
                    sums = add(sums, load(sums, powers, at, count))
                for at in range(starts[row] * heads + head, starts[row + 1] * heads, heads):
                    store(divide(load(sums, powers, at, count), sums), powers, at, count)


@kernel
def softmax_back(
    edges: Csr,
    scores: tuple[Floats, Floats],
    shares: Floats,
    by_share: Floats,
    by_source: Floats,
    by_target: Floats,
) -> None:
    """Add the gradients by the source and target scores."""
    starts, indices, _ = edges
    source, target = scores
    for row in range(len(target)):
        for head in range(target.shape[1]):
            mean = np.float32(0)
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                mean += shares[entry, head] * by_share[entry, head]
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                rising = source[indices[entry], head] + target[row, head] > 0
                slope = np.float32(1) if rising else np.float32(SLOPE)
                by_score = slope * shares[entry, head] * (by_share[entry, head] - mean)
                by_source[indices[entry], head] += by_score
                by_target[row, head] += by_score


@threaded
def mix(part: int, parts: int, edges: Csr, shares: Floats, values: Floats, out: Floats) -> None:
    """out_i = Σ_j share_ij values_j, where each head has its own span of the columns."""
    starts, indices, _ = edges
    (rows, columns), heads = out.shape, shares.shape[1]
    width = columns // heads
    for first in range(part * BLOCK, rows, parts * BLOCK):
        for row in range(first, min(first + BLOCK, rows)):
            for head in range(heads):
                for column in range(head * width, (head + 1) * width, 8):
                    count, sums = (head + 1) * width - column, zeros8()
                    for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                        sent = load(sums, values, indices[entry] * columns + column, count)
                        sums = add(sums, multiply(sent, shares[entry, head]))
                    store(sums, out, row * columns + column, count)


@threaded
def mix_back(
    part: int,
    parts: int,
    edges: Csr,
    inputs: tuple[Floats, Floats],
    gradient: Floats,
    by_share: Floats,
    by_value: Floats,
) -> None:
    """Add the gradients by the shares and the values."""
    starts, indices, _ = edges
    shares, values = inputs
    (rows, columns), heads = gradient.shape, shares.shape[1]
    width = columns // heads
    for row in range(rows):
        for head in range(part * heads // parts, (part + 1) * heads // parts):
            for column in range(head * width, (head + 1) * width, 8):
                count = (head + 1) * width - column
                own = load(zeros8(), gradient, row * columns + column, count)
                for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                    at = indices[entry] * columns + column
                    by_share[entry, head] += total(multiply(own, load(own, values, at, count)))
                    sums = add(load(own, by_value, at, count), multiply(own, shares[entry, head]))
                    store(sums, by_value, at, count)
