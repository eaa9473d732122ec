"""Dropout, Adam and cross-entropy, each in one pass over memory."""

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.kernels.jit import Floats, kernel, threaded
from steadygraph.models.kernels.lanes import (
    kept_bits,
    load,
    multiply,
    only,
    positive_bits,
    store,
    zeros32,
)
from steadygraph.models.nn.ops.product_kernels import Drop

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8

# Decay drives unused weights towards denormal numbers, on which some processors crawl.
_NEGLIGIBLE = np.float32(1e-30)


@threaded
def mask(
    part: int, parts: int, x: Floats, gate: Floats, gated: int, drop: Drop, out: Floats
) -> None:
    """out = dropout(x), and if `gated`, zero where `gate` is not positive. All are flat."""
    seed, cut, scale = drop
    share = (len(x) // (32 * parts) + 1) * 32
    for first in range(part * share, min((part + 1) * share, len(x)), 32):
        count = min(len(x) - first, 32)
        bits = kept_bits(seed, first, cut) if cut else -1
        if gated:
            bits &= positive_bits(load(zeros32(), gate, first, count))
        store(only(multiply(load(zeros32(), x, first, count), scale), bits), out, first, count)


@kernel
def adam(
    weights: Floats,
    gradient: Floats,
    mean: Floats,
    square: Floats,
    step: int,
    rate: float,
    l2: float,
) -> None:
    """One step of Adam as torch takes it, in place on flat arrays."""
    real = np.float32
    size, correction = real(rate / (1 - BETA1**step)), real(1 / np.sqrt(1 - BETA2**step))
    for i in range(len(weights)):
        slope = gradient[i] + real(l2) * weights[i]
        first = real(BETA1) * mean[i] + real(1 - BETA1) * slope
        second = real(BETA2) * square[i] + real(1 - BETA2) * slope * slope
        weight = weights[i] - size * first / (np.sqrt(second) * correction + real(EPSILON))
        mean[i] = real(0) if abs(first) < _NEGLIGIBLE else first
        square[i] = real(0) if second < _NEGLIGIBLE else second
        weights[i] = real(0) if abs(weight) < _NEGLIGIBLE else weight


@kernel
def cross_entropy(
    logits: Floats, labels: NDArray[np.int64], weights: Floats, gradient: Floats
) -> tuple[float, float]:
    """The mean of weight x cross-entropy and the accuracy. Fills `gradient` for the first."""
    count, classes = logits.shape
    loss, right = 0.0, 0
    for row in range(count):
        label, best, highest = labels[row], 0, logits[row, 0]
        for column in range(1, classes):
            if logits[row, column] > highest:
                best, highest = column, logits[row, column]
        odds = np.float32(0)
        for column in range(classes):
            gradient[row, column] = np.exp(logits[row, column] - highest)
            odds += gradient[row, column]
        share = weights[row] / np.float32(count)
        for column in range(classes):
            gradient[row, column] *= share / odds
        gradient[row, label] -= share
        loss += share * (np.log(odds) + (highest - logits[row, label]))
        right += best == label
    return loss, right / count
