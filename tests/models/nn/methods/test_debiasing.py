"""VD and DVD against the paper's equations, written out column by column."""

import numpy as np
import pytest
import torch

from steadygraph.models.nn.backbones.network import build_network
from steadygraph.models.nn.methods.debiasing import decorrelation_gradient
from steadygraph.models.training.batches import FullBatch
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.loop import fit
from steadygraph.models.training.weighting import learn_weights, training_embeddings
from tests.support.equations import assert_same, config_of, dense_operator, leaves, noise
from tests.support.topics import topic_graph

PROBLEM = prepare(topic_graph(nodes=150))


def literal_loss(h, omega, last_weight, normalise, lambda1, lambda2, start=1):
    n, p = h.shape
    w = start * omega * omega
    loss = lambda1 * ((w / start) ** 2).mean() + lambda2 * ((w / start).mean() - 1) ** 2
    for j in range(p):
        others = [k for k in range(p) if k != j]
        joint = h[:, j] @ torch.diag(w) @ h[:, others] / n
        gaps = joint - (h[:, j] @ w / n) * (h[:, others].T @ w / n)
        if last_weight is None:
            loss = loss + (gaps**2).sum()
        else:
            alpha = torch.tensor(np.var(last_weight.detach().numpy(), axis=1))
            loss = loss + ((alpha / alpha.sum() if normalise else alpha)[others] @ gaps.abs()) ** 2
    return loss


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("method", ["vd", "dvd", "dvd with normalised alpha"])
@pytest.mark.parametrize(("nodes", "width"), [(2, 1), (30, 7), (50, 32), (20, 45), (300, 30)])
def test_the_gradient_matches_the_equations(nodes, width, method, dtype):
    h, omega = noise(nodes, width).relu().double(), 1 + 0.3 * noise(nodes, seed=1).double()
    h[0] = h[:, 0] = 0  # A node and a unit that are never active.
    w, normalise = None if method == "vd" else noise(width, 4, seed=2).double(), "norm" in method
    (free,) = leaves(omega, dtype=torch.float64)
    start = noise(nodes, seed=3).double().sigmoid() + 0.5
    expected = literal_loss(h, free, w, normalise, 0.02, 0.05, start)

    h, omega, w = (None if each is None else each.to(dtype) for each in (h, omega, w))
    gradient = decorrelation_gradient(h, omega, start.to(dtype), w, normalise, (0.02, 0.05))
    assert_same(gradient, torch.autograd.grad(expected, free)[0])


def test_training_alternates_the_two_steps_as_published():
    config = config_of(
        "dgnn", epochs=8, dropout=0.0, hidden=6, bias=False, select_by="last", lambda1=1e-3
    )
    torch.manual_seed(0)
    start = build_network("gcn", config.params, PROBLEM.sizes)
    first, last = leaves(start.first.weight, start.last_weight(), dtype=torch.float64)
    (omega,) = leaves(torch.ones(len(PROBLEM.train)), dtype=torch.float64)
    network_step = torch.optim.Adam(
        [{"params": [first], "weight_decay": 5e-4}, {"params": [last]}], 0.01
    )
    weight_step = torch.optim.Adam([omega], 0.01)
    a, x = (
        dense_operator(PROBLEM.graph.adjacency),
        torch.tensor(PROBLEM.features.x.toarray()).double(),
    )
    labels = torch.tensor(PROBLEM.labels[PROBLEM.train]).long()
    for _ in range(8):
        h = (a @ (a @ x @ first).relu())[PROBLEM.train]
        losses = torch.nn.functional.cross_entropy(h @ last, labels, reduction="none")
        network_step.zero_grad()
        (omega.detach() ** 2 * losses).mean().backward()
        network_step.step()
        weight_step.zero_grad()
        literal_loss(h.detach(), omega, last, False, 1e-3, 0.1).backward()
        weight_step.step()

    result = fit(PROBLEM, config)
    assert_same(result.network.first.weight, first, 1e-3)
    assert_same(result.network.last_weight(), last, 1e-3)
    assert_same(result.sample_weights * result.debias.raw_mean_weight, omega**2)


def test_the_summary_describes_the_served_weights():
    result = fit(PROBLEM, config_of("gcn", "vd", epochs=60, lambda1=1e-3, lambda2=100.0))
    w, summary = result.sample_weights.astype(float), result.debias
    h = training_embeddings(result.network, FullBatch(PROBLEM, result.config, 2, "cpu")).numpy()

    def correlation(weights):
        c = np.cov(h.T, aweights=weights, bias=True)
        return np.square(c - np.diag(np.diag(c))).sum()

    assert (summary.method, summary.applied) == ("vd", True)
    assert w.mean() == pytest.approx(1)
    assert summary.effective_sample_size == pytest.approx(w.sum() ** 2 / (w @ w))
    assert summary.correlation_before == pytest.approx(correlation(None), rel=1e-3)
    assert summary.correlation_after == pytest.approx(correlation(w), rel=1e-3)
    assert summary.correlation_after < summary.correlation_before


def test_weighting_decides_what_enters_the_loss():
    def last_loss(debias, **params):
        config = config_of("gcn", debias, epochs=30, learning_rate=1e-9, dropout=0.0, **params)
        return fit(PROBLEM, config).history[-1].train_loss

    assert last_loss("dvd", weighting="rescaled") == pytest.approx(last_loss("none"), rel=1e-3)
    assert last_loss("dvd", weighting="uniform") == pytest.approx(last_loss("dvd"), rel=1e-3)
    assert last_loss("dvd") < 0.7 * last_loss("none")


def test_weights_for_a_finished_network_leave_it_as_it_is():
    result = fit(PROBLEM, config_of("airgnn", epochs=80))
    before = result.network.last_weight().clone()
    weights, summary = learn_weights(result.network, PROBLEM, result.config)
    assert not summary.applied
    assert weights.std() > 0
    assert torch.equal(result.network.last_weight(), before)
