"""The backbones against PyG's layers, and their fast paths against the plain ones."""

import copy

import numpy as np
import pytest
import torch
from scipy import sparse
from torch_geometric.nn import APPNP, GATConv, GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import from_scipy_sparse_matrix

from steadygraph.models.kernels import jit
from steadygraph.models.nn.backbones.network import Sizes, build_network
from steadygraph.models.nn.ops.view import View, weighted_degrees
from steadygraph.models.training.forward import own_logits, run_network
from tests.support.equations import (
    assert_same,
    assert_same_with_gradients,
    config_of,
    noise,
    weighted_edges,
)

NODES, FEATURES, CLASSES = 400, 20, 3
EDGES = weighted_edges(NODES)
DENSE = noise(NODES, FEATURES).relu()
X = sparse.csr_array(DENSE.numpy())
TARGETS = np.array([9, NODES - 1, 2, 140])
VARIANTS = [
    ("gcn", {}),
    ("gcn", {"layers": 1}),
    ("gcn", {"layers": 4, "residual": True, "bias": False}),
    ("gat", {}),
    ("gat", {"layers": 1, "separate_attention": True}),
    ("gat", {"layers": 3, "residual": True, "heads": 9, "hidden": 3, "output_heads": 2}),
    ("gat", {"separate_attention": True, "output_heads": 3, "hidden": 11}),
    ("airgnn", {"amp_lambda": 0.1, "steps": 3}),
    ("appnp", {"steps": 3, "unit_rows": True}),
    ("mlp", {"layers": 3, "residual": True}),
]
each_variant = pytest.mark.parametrize(("model", "params"), VARIANTS)


def network_for(model, **params):
    torch.manual_seed(0)
    network = build_network(model, config_of(model, **params).params, Sizes(FEATURES, CLASSES))
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return network.eval()


def used(network):
    return [parameter for parameter in network.parameters() if parameter.numel()]


def test_gcn_equals_pyg_with_edge_weights():
    network, edges = network_for("gcn"), from_scipy_sparse_matrix(EDGES)
    first, last = GCNConv(FEATURES, 32), GCNConv(32, CLASSES)
    first.lin.weight.data, first.bias.data = network.first.weight.T, network.first_bias
    last.lin.weight.data, last.bias.data = network.last_weight().T, network.later[0].bias
    assert_same(network(View(X, EDGES)).logits, last(first(DENSE, *edges).relu(), *edges))


def test_pyg_layers_run_on_a_pruned_view():
    view, layer = View.around(X, EDGES, TARGETS, 2), GCNConv(FEATURES, FEATURES, normalize=False)
    h, expected = view.dense_x, DENSE
    for hops_left in (1, 0):
        h = layer(view.sources(h), *view.edges(hops_left))[: view.rows(hops_left)]
        expected = layer(expected, *gcn_norm(*from_scipy_sparse_matrix(EDGES), NODES))
    assert_same(h, expected[TARGETS])


def test_appnp_equals_pyg_with_edge_weights():
    network, view = network_for("appnp", steps=7, alpha=0.2), View(X, EDGES)
    expected = APPNP(7, 0.2)(network.own_logits(view), *from_scipy_sparse_matrix(EDGES))
    assert_same(network(view).logits, expected)


def test_gat_equals_pyg_where_a_weight_of_two_is_a_repeated_edge():
    network, counts = network_for("gat", output_heads=2), EDGES.ceil()
    edges, weights = from_scipy_sparse_matrix(counts)
    edges = edges.repeat_interleave(weights.long(), dim=1)
    first, last = GATConv(FEATURES, 8, 8), GATConv(64, CLASSES, 2, concat=False)
    for layer, ours in ((first, network.hidden[0]), (last, network.last)):
        layer.lin.weight.data = ours.linear.weight.T
        layer.att_src.data, layer.att_dst.data = ours.vectors[None].unbind(3)
    first.bias.data, last.bias.data = network.hidden_biases[0], network.bias
    expected = last(torch.nn.functional.elu(first(DENSE, edges)), edges)
    assert_same(network(View(X, counts)).logits, expected)


@each_variant
@pytest.mark.parametrize("x", [X, DENSE.numpy()], ids=["sparse", "dense"])
def test_pruned_kernels_equal_plain_torch_on_the_whole_graph(model, params, x):
    network = network_for(model, **params)
    plain = copy.deepcopy(network).double()
    actual = network(View.around(x, EDGES, TARGETS, network.hops)).logits
    expected = plain(View(X, EDGES)).logits[TARGETS]
    assert_same_with_gradients(actual, used(network), expected, used(plain))


@pytest.mark.parametrize("model", ["gat", "airgnn"])  # Between them they run every kernel.
def test_threads_change_nothing_but_rounding(model, monkeypatch):
    def one_pass(network):
        torch.manual_seed(1)
        return network.train()(View(X, EDGES)).logits

    alone, together = network_for(model), network_for(model)
    expected = one_pass(alone)
    gradients = torch.autograd.grad(expected.square().sum(), used(alone))
    monkeypatch.setattr(jit, "_WORK_FOR_A_THREAD", 1)
    monkeypatch.setattr(jit, "_share_torch_threads", lambda threads: threads)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    actual = one_pass(together)
    assert torch.equal(actual, expected)
    actual.square().sum().backward()
    for parameter, gradient in zip(used(together), gradients, strict=True):
        assert_same(parameter.grad, gradient)


@each_variant
def test_a_cut_out_part_with_the_whole_graphs_degrees_is_exact(model, params):
    network = network_for(model, **params)
    part = View.around(X, EDGES, TARGETS, network.hops).nodes
    degrees = weighted_degrees(EDGES)[part]
    local = View.around(X[part], EDGES[part][:, part], np.arange(4), network.hops, degrees=degrees)
    assert len(part) < NODES
    assert_same(
        run_network(network, local).logits, run_network(network, View(X, EDGES)).logits[TARGETS]
    )


@each_variant
@pytest.mark.parametrize("as_input", [sparse.csr_array, np.asarray])
def test_a_guarded_nodes_features_reach_only_its_own_logits(model, params, as_input):
    network, guarded = network_for(model, **params), np.arange(NODES) == 9
    wild = DENSE.numpy().copy()
    wild[9] = 50
    calm, loud = (View(as_input(x), EDGES, guarded=guarded) for x in (DENSE.numpy(), wild))
    assert np.array_equal(run_network(network, calm).logits, run_network(network, loud).logits)
    changed = (own_logits(network, calm) != own_logits(network, loud)).any(axis=1)
    assert np.array_equal(changed, guarded)


@each_variant
def test_embeddings_fit_the_last_weight(model, params):
    network = network_for(model, **params)
    view = View.around(X, EDGES, TARGETS, network.hops)
    product = network.embeddings(view, network(view)) @ network.last_weight()
    assert product.shape == (len(TARGETS), CLASSES)
    if model in ("gcn", "mlp") or (
        model == "gat" and "hidden" in params and "layers" not in params
    ):
        bias = network(view).logits - product
        assert_same(bias + 1, bias[:1].expand_as(bias) + 1)
