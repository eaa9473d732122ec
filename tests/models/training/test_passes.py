"""A network's program against its layers under autograd."""

import numpy as np
import pytest
import torch
from scipy import sparse

from steadygraph.models.kernels import jit
from steadygraph.models.nn.backbones.network import Network, Sizes, build_network
from steadygraph.models.nn.ops.view import View
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.loop import fit
from steadygraph.models.training.passes import Passes
from tests.support.equations import assert_same, config_of, directed_edges, noise
from tests.support.topics import topic_graph

X = sparse.csr_array(noise(400, 90).relu().numpy())
EDGES = directed_edges(400)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("classes", "params"),
    [
        (3, {}),
        (16, {"hidden": 96, "bias": False}),
        (5, {"hidden": 20}),
    ],
)
def test_a_program_gives_the_values_and_gradients_of_the_layers(
    classes, params, threads, monkeypatch
):
    monkeypatch.setattr(jit, "_WORK_FOR_A_THREAD", 1)
    monkeypatch.setattr(jit, "_share_torch_threads", lambda threads: threads)
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(0)
    network = build_network("gcn", config_of("gcn", **params).params, Sizes(90, classes))
    view, weights = (
        View.around(X, EDGES, np.arange(0, 400, 9), network.hops),
        [*network.parameters()],
    )
    passes, pull = {mode: Passes(network) for mode in (True, False)}, noise(45, classes)
    for seed, training in enumerate([True, False] * 2):
        assert network.train(training).program(view)
        for weight in weights:
            weight.data += 0.05 * torch.randn_like(weight)
        torch.manual_seed(seed)
        expected = network(view)
        torch.manual_seed(seed)
        actual = passes[training].forward(view)
        assert_same(actual.logits, expected.logits, 1e-5)
        assert_same(actual.embeddings, expected.embeddings, 1e-5)
        if training:
            passes[True].backward(actual.logits, pull.clone(), [actual.logits.sin().sum()])
            loss = (expected.logits * pull).sum() + expected.logits.sin().sum()
            for weight, gradient in zip(weights, torch.autograd.grad(loss, weights), strict=True):
                assert_same(weight.grad, gradient)


@pytest.mark.parametrize("batch_size", [None, 60])
def test_programs_change_no_fit(batch_size, monkeypatch):
    dataset, settings = prepare(topic_graph()), {"consistency": 0.5, "weight_averaging": 0.5}
    config = config_of("gcn", "dvd", epochs=4, batch_size=batch_size, **settings)
    fast = fit(dataset, config)
    assert fast.network.program(dataset.view("train", fast.network.hops))
    monkeypatch.setattr(type(fast.network), "program", Network.program)
    plain = fit(dataset, config)
    assert_same(fast.val_logits, plain.val_logits, 1e-3)
    assert_same(fast.sample_weights, plain.sample_weights, 1e-3)
    assert fast.history[-1].val_loss == pytest.approx(plain.history[-1].val_loss, rel=1e-4)
