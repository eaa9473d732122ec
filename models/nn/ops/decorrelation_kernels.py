"""The gradient of VD and DVD in one call, for the few labels with which call overhead dominates."""

import numpy as np

from steadygraph.models.kernels.jit import Floats, inlined, kernel
from steadygraph.models.kernels.lanes import add, load, multiply, store, subtract, total, zeros32

TINY = 1e-30


@inlined
def _covariance(h: Floats, omega: Floats, c: Floats, mean: Floats) -> None:
    count, width = h.shape
    share = np.float32(1 / count)
    for at in range(0, width, 32):
        sums = zeros32()
        for i in range(count):
            sums = add(sums, multiply(load(sums, h, i * width + at, width - at), omega[i] ** 2))
        means = multiply(sums, share)
        store(means, mean, at, width - at)
    for j in range(width):
        for at in range(0, width, 32):
            sums = zeros32()
            for i in range(count):
                row = load(sums, h, i * width + at, width - at)
                sums = add(sums, multiply(row, omega[i] * omega[i] * h[i, j]))
            outer = multiply(load(sums, mean, at, width - at), mean[j])
            store(subtract(multiply(sums, share), outer), c, j * width + at, width - at)
        c[j, j] = 0


@inlined
def _differentiate(c: Floats, last_weight: Floats, normalise: bool, alpha: Floats) -> None:
    """Turn C into half of L_DVD's gradient by C."""
    width, classes = last_weight.shape
    alpha_sum = TINY
    for j in range(width):
        centre, spread = 0.0, 0.0
        for k in range(classes):
            centre += last_weight[j, k]
        for k in range(classes):
            spread += (last_weight[j, k] - centre / classes) ** 2
        alpha[j] = spread / classes
        alpha_sum += alpha[j]
    scale = np.float32(1 / alpha_sum if normalise else 1)
    for j in range(width):
        term = np.float32(0)
        for k in range(width):
            term += alpha[k] * scale * abs(c[j, k])
        for k in range(width):
            c[j, k] = term * alpha[k] * scale * np.sign(c[j, k])


@kernel
def by_omega(
    h: Floats,
    omega: Floats,
    last_weight: Floats,
    normalise: bool,
    penalties: tuple[float, float],
    scratch: Floats,
    out: Floats,
) -> None:
    """L_DVD's gradient, or L_VD's if `last_weight` has no rows. `scratch` is (p + 2) x p."""
    count, width = h.shape
    by_c, mean, pull = scratch[:width], scratch[width], scratch[width + 1]
    _covariance(h, omega, by_c, mean)
    if len(last_weight):
        _differentiate(by_c, last_weight, normalise, pull)
    for j in range(width):
        term = np.float32(0)
        for k in range(width):
            term += (by_c[j, k] + by_c[k, j]) * mean[k]
        pull[j] = term
    drift = -1.0
    for i in range(count):
        drift += np.float64(omega[i]) ** 2 / count
    for i in range(count):
        by_w = penalties[0] * omega[i] ** 2 + penalties[1] * drift
        for at in range(0, width, 32):
            sums = multiply(load(zeros32(), pull, at, width - at), -1)
            for j in range(width):
                sums = add(sums, multiply(load(sums, by_c, j * width + at, width - at), h[i, j]))
            by_w += total(multiply(sums, load(sums, h, i * width + at, width - at)))
        out[i] = by_w * omega[i] * 4 / count
