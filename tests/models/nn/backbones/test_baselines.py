"""SGC, Chebyshev and GCNII against PyG's layers, and what Planetoid and GNM learn."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch_geometric.nn import ChebConv, GCN2Conv, SGConv
from torch_geometric.utils import from_scipy_sparse_matrix

from steadygraph.config.model import ModelConfig
from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN
from steadygraph.models.nn.backbones.network import Sizes, build_network
from steadygraph.models.nn.ops.view import View
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.forward import run_network
from steadygraph.models.training.loop import fit
from tests.support.topics import topic_graph

GRAPH = topic_graph(nodes=150)
X = torch.from_numpy(GRAPH.attributes.numbers.toarray())
EDGES, _ = from_scipy_sparse_matrix(GRAPH.adjacency)
TARGETS = np.array([7, 3])


def network_for(model, **params):
    torch.manual_seed(0)
    config = ModelConfig.model_validate({"model": model, "params": params}).resolved()
    network = build_network(model, config.params, Sizes(X.shape[1], 3)).eval()
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return network


def assert_computes(network, expected):
    numbers = GRAPH.attributes.numbers
    close = {"atol": 1e-4, "rtol": 1e-4}
    for x in (numbers, numbers.toarray()):
        torch.testing.assert_close(network(View(x, GRAPH.adjacency)).logits, expected, **close)
        local = View.around(x, GRAPH.adjacency, TARGETS, network.hops)
        torch.testing.assert_close(network(local).logits, expected[TARGETS], **close)


@pytest.mark.parametrize("steps", [1, 3])
def test_sgc_equals_pyg(steps):
    network = network_for("sgc", steps=steps)
    layer = SGConv(X.shape[1], 3, K=steps)
    layer.lin.weight.data, layer.lin.bias.data = network.linear.weight.T, network.bias
    assert_computes(network, layer(X, EDGES))


def chebyshev_layer(h, weights, bias):
    layer = ChebConv(*weights[0].shape, K=len(weights))
    for linear, weight in zip(layer.lins, weights, strict=True):
        linear.weight.data = weight.T
    layer.bias.data = bias
    return layer(h, EDGES, lambda_max=2.0)


@pytest.mark.parametrize(("layers", "steps"), [(2, 1), (2, 2), (1, 4), (2, 3)])
def test_chebyshev_equals_pyg(layers, steps):
    network = network_for("chebyshev", layers=layers, steps=steps)
    h = chebyshev_layer(X, network.first.weight.chunk(steps + 1, dim=1), network.first_bias)
    for layer in network.later:
        h = chebyshev_layer(h.relu(), layer.weight.chunk(steps + 1), layer.bias)
    assert_computes(network, h)


@pytest.mark.parametrize("alpha", [0.0, 0.2])
def test_gcnii_equals_pyg(alpha):
    network = network_for("gcnii", layers=3, hidden=8, alpha=alpha, theta=0.7)
    h = initial = network.first(X).relu()
    for depth, weight in enumerate(network.mixing, start=1):
        layer = GCN2Conv(8, alpha, theta=0.7, layer=depth)
        layer.weight1.data = weight
        h = layer(h, initial, EDGES).relu()
    assert_computes(network, network.last(h))


def fitted(graph, model, debias=None, **params):
    dataset = prepare(graph)
    config = ModelConfig.model_validate({"model": model, "debias": debias, "params": params})
    return dataset, fit(dataset, config.resolved())


@pytest.mark.parametrize(
    ("model", "params"),
    [("sgc", {}), ("chebyshev", {"layers": 1}), ("chebyshev", {}), ("gcnii", {"layers": 3})],
)
def test_the_embeddings_are_what_the_last_weight_multiplies(model, params):
    dataset, trained = fitted(GRAPH, model, "dvd", epochs=10, **params)
    network, view = trained.network, View(dataset.features.x, GRAPH.adjacency)
    output = network(view)
    bias = output.logits - network.embeddings(view, output) @ network.last_weight()
    assert bias.std(dim=0).max() < 1e-5


def test_planetoid_learns_from_edges_that_it_does_not_need_to_predict():
    graph = topic_graph(nodes=600)
    few = np.where(np.arange(600) < 9, TRAIN, TEST).astype(np.int8)
    alone = graph.adjacency * 0
    alone.eliminate_zeros()

    def accuracy(adjacency):
        dataset, trained = fitted(replace(graph, split=few, adjacency=adjacency), "planetoid")
        logits = run_network(trained.network, View(dataset.features.x, alone)).logits
        return (logits.argmax(axis=1) == graph.labels).mean()

    assert accuracy(graph.adjacency) > accuracy(alone) + 0.05


def test_gnm_weights_up_the_class_that_is_seldom_labelled():
    graph = topic_graph(nodes=600)
    chance = np.where(graph.labels == 0, 0.1, 0.5)
    split = np.where(np.random.default_rng(0).random(600) < chance, TRAIN, NO_SPLIT)
    dataset, trained = fitted(replace(graph, split=split.astype(np.int8)), "gcn", "gnm")
    seldom = dataset.labels[dataset.train] == 0
    ratio = trained.sample_weights[seldom].mean() / trained.sample_weights[~seldom].mean()
    assert 2.5 < ratio < 10  # The true ratio is 5.
