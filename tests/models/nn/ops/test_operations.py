"""Each kernel and its plain twin (float64) against dense arithmetic, in values and gradients."""

import numpy as np
import pytest
import torch
from scipy import sparse

from steadygraph.models.nn.ops.affine import affine
from steadygraph.models.nn.ops.attention import attend, attention_shares
from steadygraph.models.nn.ops.dropout import dropout, relu_dropout
from steadygraph.models.nn.ops.operators import SparseRows
from steadygraph.models.nn.ops.view import View
from steadygraph.models.training.loss import cross_entropy
from steadygraph.models.training.optimiser import Adam
from tests.support.equations import (
    assert_same,
    assert_same_with_gradients,
    dense_operator,
    directed_edges,
    leaves,
    noise,
    weighted_edges,
)

WIDTHS = [1, 7, 8, 33, 64, 105]
both_paths = pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
EDGES = weighted_edges(300)


def words(rows=300, columns=90):
    """Rows from empty to full, so that some are longer than one 32-bit mask."""
    rng = np.random.default_rng(0)
    present = rng.random((rows, columns)) < np.linspace(0, 1, rows)[:, None]
    return sparse.csr_array(present * rng.uniform(0.5, 2, present.shape), dtype=np.float32)


@both_paths
@pytest.mark.parametrize("edges", [EDGES, directed_edges(300)], ids=["symmetric", "directed"])
@pytest.mark.parametrize("kind", ["symmetric", "symmetric_without_loops", "mean"])
def test_a_pruned_step_equals_the_dense_product(kind, edges, dtype):
    view = View.around(np.zeros((300, 1), np.float32), edges, np.array([5, 299, 17]), 3)
    for width in WIDTHS:
        (h,) = leaves(noise(300, width), dtype=dtype)
        (twin,) = leaves(h, dtype=torch.float64)
        actual = view.propagate(h[view.nodes[: view.rows(2)]], 1, kind)
        expected = (dense_operator(edges, kind) @ twin)[view.nodes[: view.rows(1)]]
        assert_same_with_gradients(actual, [h], expected, [twin])


def test_a_symmetric_operator_is_its_own_transpose():
    operator = View(np.zeros((300, 1), np.float32), EDGES).operator()
    assert all(map(np.shares_memory, operator.arrays, operator.transposed))


@both_paths
def test_attention_over_directed_edges_equals_a_dense_softmax(dtype):
    edges = directed_edges(40)
    operator = View(np.zeros((40, 1), np.float32), edges).operator("log_weights")
    inputs = leaves(noise(40, 1), noise(40, 1, seed=1), noise(40, 5, seed=2), dtype=dtype)
    source, target, values = twins = leaves(*inputs, dtype=torch.float64)
    actual = attend(operator, attention_shares(operator, *inputs[:2]), inputs[2], 40)
    scores = torch.nn.functional.leaky_relu(source.T + target, 0.2)
    shares = (scores + (torch.tensor(edges.toarray()) + torch.eye(40)).log()).softmax(1)
    assert_same_with_gradients(actual, inputs, shares @ values, twins)


@both_paths
@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("rate", [0.0, 0.6])
def test_sparse_projection_uses_one_mask_both_ways(rate, width, dtype):
    rows = SparseRows(words())
    torch.manual_seed(1)
    dropped = rows.multiply(torch.eye(90, dtype=dtype), None, rate).double()
    kept = dropped != 0
    assert_same(dropped, rows.dense() * kept / (1 - rate))
    assert kept.sum() / rows.matrix.nnz == pytest.approx(1 - rate, abs=0.02)

    inputs = leaves(noise(90, width), noise(width), dtype=dtype)
    twins = leaves(*inputs, dtype=torch.float64)
    torch.manual_seed(1)
    actual = rows.multiply(*inputs, rate)
    assert_same_with_gradients(actual, inputs, dropped @ twins[0] + twins[1], twins)


@pytest.mark.parametrize("inputs", [17, 32, 70])
@pytest.mark.parametrize("outputs", [1, 3, 16, 17])
def test_narrow_layer_equals_torch(inputs, outputs):
    tensors = leaves(noise(200, inputs), noise(inputs, outputs), noise(outputs))
    x, weight, bias = twins = leaves(*tensors, dtype=torch.float64)
    assert_same_with_gradients(affine(*tensors), tensors, x @ weight + bias, twins)


@both_paths
@pytest.mark.parametrize("relu", [False, True])
def test_dropout_scales_what_it_keeps_and_its_gradient(relu, dtype):
    (x,) = leaves(noise(41, 13), dtype=dtype)
    (twin,) = leaves(x, dtype=torch.float64)
    torch.manual_seed(0)
    actual = (relu_dropout if relu else dropout)(x, 0.25)
    source = twin.relu() if relu else twin
    assert (actual != 0).sum() / (source != 0).sum() == pytest.approx(0.75, abs=0.08)
    assert_same_with_gradients(actual, [x], source * (actual != 0) / 0.75, [twin])


def test_dropout_masks_are_independent_across_cells_and_calls():
    torch.manual_seed(0)
    first, second = (dropout(torch.ones(4000, 64), 0.8).numpy() != 0 for _ in range(2))
    assert np.abs(first.mean(axis=0) - 0.2).max() < 0.03
    cells = np.hstack([first[1:], first[:-1], second[1:]])
    assert np.abs(np.corrcoef(cells.T) - np.eye(192)).max() < 0.08


def test_relu_does_not_hide_a_nan():
    assert relu_dropout(torch.full((8, 8), torch.nan), 0.1).isnan().any()


@both_paths
def test_cross_entropy_equals_torch(dtype):
    logits = (30 * noise(50, 5)).to(dtype)
    labels, weights = torch.arange(40) % 5, noise(40).abs()
    (twin,) = leaves(logits, dtype=torch.float64)
    losses = torch.nn.functional.cross_entropy(twin[:40], labels, reduction="none")
    expected = (losses * weights).mean()
    loss, accuracy, gradient = cross_entropy(logits, labels, weights)
    assert_same(loss, expected)
    assert_same(accuracy, (logits[:40].argmax(1) == labels).double().mean())
    assert_same(gradient, torch.autograd.grad(expected, twin)[0])


@both_paths
def test_adam_equals_torch(dtype):
    ours = leaves(noise(9, 5), noise(3), noise(), dtype=dtype)
    theirs = leaves(*ours, dtype=dtype)
    optimiser = Adam(ours, ours[:1], rate=0.05, l2=0.3)
    groups = [{"params": theirs[:1], "weight_decay": 0.3}, {"params": theirs[1:]}]
    reference = torch.optim.Adam(groups, lr=0.05)
    for step in range(1, 20):
        reference.zero_grad()
        sum(weights.sin().sum() for weights in ours + theirs).backward()
        optimiser.step(step)
        reference.step()
    for one, other in zip(ours, theirs, strict=True):
        assert_same(one, other)


def test_weights_that_only_decay_reach_zero_without_turning_denormal():
    (weights,) = leaves(noise(50) / 10)
    optimiser, smallest = Adam([weights], [weights], 0.01, 5e-4), torch.finfo().tiny
    for step in range(1, 2000):
        weights.grad = torch.zeros(50)
        optimiser.step(step)
        assert not ((weights != 0) & (weights.abs() < smallest)).any()
    assert not weights.any()


def test_shapes_that_would_read_out_of_bounds_are_refused():
    with pytest.raises(ValueError, match="90 features"):
        SparseRows(words()).multiply(noise(89, 4))
    with pytest.raises(ValueError, match="size 300"):
        View(np.zeros((300, 1), np.float32), EDGES).propagate(noise(301, 4), 0)
