"""The fused perceptron against separate layers."""

import numpy as np
import pytest
import torch
from scipy import sparse

from steadygraph.models.kernels import jit
from steadygraph.models.nn.backbones import mlp
from steadygraph.models.nn.backbones.network import Sizes, build_network
from steadygraph.models.nn.ops.view import View
from tests.support.equations import (
    assert_same,
    assert_same_with_gradients,
    config_of,
    directed_edges,
    noise,
)

X = sparse.csr_array(noise(400, 90).relu().numpy())
EDGES = directed_edges(400)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    ("model", "classes", "params"),
    [
        ("mlp", 16, {}),
        ("airgnn", 3, {"amp_lambda": 0.3, "steps": 3}),
        ("airgnn", 7, {"hidden": 32, "amp_lambda": 0.8, "steps": 1}),
        ("appnp", 10, {"hidden": 96, "steps": 4, "unit_rows": True}),
    ],
)
def test_it_gives_the_values_and_gradients_of_the_layers(
    model, classes, params, training, threads, monkeypatch
):
    monkeypatch.setattr(jit, "_WORK_FOR_A_THREAD", 1)
    monkeypatch.setattr(jit, "_share_torch_threads", lambda threads: threads)
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(0)
    network = build_network(model, config_of(model, **params).params, Sizes(90, classes))
    view = View.around(X, EDGES, np.arange(0, 400, 9), network.hops)
    assert mlp.has_perceptron(network.last_weight())

    def run():
        torch.manual_seed(1)
        with torch.set_grad_enabled(training):
            return network.train(training)(view)

    fused = run()
    monkeypatch.setattr(mlp, "has_perceptron", lambda weight: False)
    plain, weights = run(), list(network.parameters())
    assert_same(fused.embeddings, plain.embeddings, 1e-5)
    assert_same(fused.logits, plain.logits, 1e-5)
    if training:
        assert_same_with_gradients(fused.logits, weights, plain.logits, weights)
