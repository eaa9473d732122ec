"""AMP against the paper's equations, written out with a dense matrix."""

import numpy as np
import pytest
import torch

from steadygraph.models.nn.methods.amp import AdaptiveMessagePassing
from steadygraph.models.nn.ops.view import View
from tests.support.equations import (
    assert_same,
    assert_same_with_gradients,
    dense_operator,
    directed_edges,
    leaves,
    noise,
)

NODES = 40
EDGES = directed_edges(NODES)  # The harder case for gradients; test_pyg.py has a symmetric one.
NO_FEATURES = np.zeros((NODES, 1), np.float32)


def literal_amp(x_in, steps, lam):
    a, gamma = dense_operator(EDGES), 1 / (2 * (1 - lam))
    x = x_in
    for _ in range(steps):
        y = (1 - 2 * gamma * (1 - lam)) * x + 2 * gamma * (1 - lam) * (a @ x)
        norm = (y - x_in).norm(dim=1, keepdim=True)
        beta = torch.where(norm > gamma * lam, 1 - gamma * lam / norm.clamp(min=1e-9), 0)
        x = (1 - beta) * x_in + beta * y
    return x, beta[:, 0], norm[:, 0]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("targets", [None, np.array([NODES - 1, 3, 11])])
@pytest.mark.parametrize(
    ("width", "steps", "lam"), [(1, 1, 0.5), (3, 10, 0.6), (8, 2, 0.1), (10, 4, 0.8), (35, 3, 0.9)]
)
def test_values_and_gradients_match_the_equations(width, steps, lam, targets, dtype):
    view = (
        View(NO_FEATURES, EDGES)
        if targets is None
        else View.around(NO_FEATURES, EDGES, targets, steps)
    )
    chosen = view.nodes[: view.rows(0)]
    (x,) = leaves(noise(NODES, width), dtype=dtype)
    (twin,) = leaves(x, dtype=torch.float64)
    smoothed, beta, residual = AdaptiveMessagePassing(steps, lam)(x[view.nodes], view)
    expected, expected_beta, expected_residual = literal_amp(twin, steps, lam)
    assert 0 < (expected_beta > 0).sum() < NODES
    assert_same(beta, expected_beta[chosen])
    assert_same(residual, expected_residual[chosen])
    assert_same_with_gradients(smoothed, [x], expected[chosen], [twin])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("lam", [1e-300, 0.5])
def test_a_zero_residual_gives_zero_beta_and_the_identity_as_gradient(lam, dtype):
    (x,) = leaves(torch.zeros(NODES, 3), dtype=dtype)
    smoothed, beta, _ = AdaptiveMessagePassing(5, lam)(x, View(NO_FEATURES, EDGES))
    smoothed.sum().backward()
    assert not beta.any()
    assert (x.grad == 1).all()


def test_two_passes_before_one_backward_keep_their_own_state():
    amp, view = AdaptiveMessagePassing(3, 0.4), View(NO_FEATURES, EDGES)
    (x,) = leaves(noise(NODES, 4))
    (twin,) = leaves(x, dtype=torch.float64)
    expected = literal_amp(literal_amp(twin, 3, 0.4)[0], 3, 0.4)[0]
    assert_same_with_gradients(amp(amp(x, view)[0], view)[0], [x], expected, [twin])


def test_the_stepwise_path_equals_the_fused_one():
    amp, view, x = AdaptiveMessagePassing(4, 0.4), View(NO_FEATURES, EDGES), noise(NODES, 5)
    fused = amp(x, view)
    view.stepwise = True
    for one, other in zip(amp(x, view), fused, strict=True):
        assert_same(one, other)


@pytest.mark.parametrize(("steps", "lam"), [(0, 0.5), (3, 0.0), (3, 1.0)])
def test_settings_outside_the_method_are_refused(steps, lam):
    with pytest.raises(ValueError, match="AMP needs"):
        AdaptiveMessagePassing(steps, lam)
