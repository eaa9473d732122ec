"""The models and the AMP layer, used straight from PyG."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GAT, GCN, GIN, GINConv, GraphSAGE
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import from_scipy_sparse_matrix, to_dense_adj

from steadygraph.config.params import Params
from steadygraph.errors import InvalidInputError
from steadygraph.models import AMP, JobResult, Model
from steadygraph.models.nn.backbones.adapter import PygNetwork
from steadygraph.models.nn.backbones.network import Sizes
from steadygraph.models.nn.ops.view import View
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.forward import run_network
from steadygraph.models.training.loop import fit
from steadygraph.models.training.runtime import Runtime
from tests.support.changes import awkward_graph
from tests.support.equations import assert_same, config_of, directed_edges, noise
from tests.support.topics import topic_graph

CPU = torch.device("cpu")


def data_of(seed=0):
    graph = awkward_graph(weight_scale=1.0, nodes=150, seed=seed)
    edges = graph.adjacency.tocoo()
    return Data(
        x=torch.tensor(graph.attributes.numbers),
        edge_index=torch.stack([torch.tensor(edges.row), torch.tensor(edges.col)]).long(),
        edge_weight=torch.tensor(edges.data),
        y=torch.tensor([2, 10, 5])[graph.labels],
    )


def literal_amp(x_in, data, steps, amp_lambda):
    edge_index, weights = gcn_norm(data.edge_index, data.edge_weight, len(x_in))
    matrix, x = to_dense_adj(edge_index, edge_attr=weights)[0], x_in
    for _ in range(steps):
        y = matrix @ x
        norms = (y - x_in).norm(dim=1, keepdim=True).clamp(min=1e-9)
        beta = (1 - amp_lambda / (2 * (1 - amp_lambda)) / norms).clamp(min=0)
        x = (1 - beta) * x_in + beta * y
    return x, beta[:, 0]


def test_a_model_is_trained_stored_and_used(tmp_path):
    data = data_of()
    model = Model.fit(data, model="airgnn", debias="dvd", params={"epochs": 60}, device=CPU)
    assert isinstance(model.result, JobResult)
    assert model.result.metrics.test.accuracy > 0.55
    assert model.nodes.sample_weight.isfinite().sum() == model.result.metrics.train.nodes
    model.save(tmp_path)
    loaded = Model.load(tmp_path)
    torch.testing.assert_close(loaded.predict(data, device=CPU).beta, model.nodes.beta)
    other = data_of(seed=1)
    assert (loaded.predict(other).prediction == other.y).float().mean() > 0.55


def test_two_classes_give_risks_and_alerts():
    data = data_of()
    data.y = (data.y == 2).long()
    model = Model.fit(data, model="gcn", params={"epochs": 10})
    rows = model.predict(data)
    assert torch.equal(rows.alert, rows.risk >= model.result.operating_point.threshold)
    torch.testing.assert_close(rows.risk, model.nodes.risk)


def sage(features, classes):
    return GraphSAGE(features, 16, 2, classes, dropout=0.2)


@pytest.mark.parametrize(
    ("make_backbone", "config"),
    [
        (lambda: sage, {"model": "dgnn"}),
        (lambda: GIN(-1, 16, 2, 3, norm="batch_norm"), {"model": "airgnn", "debias": "dvd"}),
    ],
    ids=["SAGEConv", "GINConv with BatchNorm"],
)
def test_a_pyg_module_is_debiased_stored_and_used(make_backbone, config, tmp_path):
    backbone = make_backbone()
    graph, params = topic_graph(), {"epochs": 40, "weight_averaging": 0.9}
    data = Data(
        x=torch.tensor(graph.attributes.numbers.toarray()),
        edge_index=from_scipy_sparse_matrix(graph.adjacency)[0],
        y=torch.tensor(graph.labels).long(),
    )
    model = Model.fit(data, backbone=backbone, params=params, **config)
    assert model.result.metrics.test.accuracy > 0.7
    assert model.nodes.sample_weight.nan_to_num(1).std() > 0
    assert ("beta" in model.nodes) == (config["model"] == "airgnn")
    model.save(tmp_path)
    rows = Model.load(tmp_path, backbone=backbone).predict(data)
    torch.testing.assert_close(rows.probabilities, model.nodes.probabilities)
    with pytest.raises(InvalidInputError, match="backbone="):
        Model.load(tmp_path)


@pytest.mark.parametrize(
    ("module", "hops"),
    [(GCN(5, 8, 3, 3, cached=True), 4), (GAT(5, 8, 2, 3, heads=2), 3), (GIN(5, 8, 1, 3), 2)],
)
def test_a_module_on_its_neighbourhood_equals_itself_on_the_whole_graph(module, hops):
    edges, x, targets = directed_edges(300), noise(300, 5), np.array([7, 3])
    network = PygNetwork(module, Params(), Sizes(5, 3))
    view = View.around(x.numpy(), edges, targets, network.hops)
    edge_index, weights = from_scipy_sparse_matrix(edges.T)
    assert (network.hops, len(view.nodes) < 300) == (hops, True)
    assert_same(network(view).logits, module(x, edge_index, weights)[targets])
    assert network(view).embeddings.shape == (2, len(network.last_weight()))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"backbone": sage(2, 3)}, r"must take x with \d+ features.*It raised"),
        ({"backbone": lambda features, _: sage(features, 7)}, "return 3 logits"),
        ({"backbone": sage, "model": "auto"}, "model is one of"),
        ({"backbone": sage, "params": {"hidden": 8}}, "cannot set .*hidden"),
        ({"model": "gcn", "params": {"epoch": 3}}, r"params\.epoch"),
    ],
)
def test_a_wrong_setting_is_named(config, message):
    with pytest.raises(InvalidInputError, match=message):
        Model.fit(data_of(), **config)


def blocks_of(name):
    page = (Path(__file__).parents[2] / "docs" / name).read_text()
    return re.findall(r"```python\n(.*?)```", page, re.DOTALL)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_example_in_the_docs_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks_of("models.md")[0], names := {})
    assert (names["rows"].prediction == names["data"].y).float().mean() > 0.5
    assert names["beta"].shape == (34,)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_recipe_for_a_pyg_module_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks_of("models.md")[1], names := {})
    assert (names["rows"].prediction == names["data"].y).float().mean() > 0.5


@pytest.mark.parametrize("layer", ["SAGEConv(hidden, hidden)", "GINConv(Linear(hidden, hidden))"])
def test_the_recipe_for_a_new_backbone_trains_and_reads_only_its_hops(layer):
    recipe = blocks_of("development.md")[0].replace("SAGEConv(hidden, hidden)", layer)
    exec(recipe, names := {"GINConv": GINConv})
    dataset, config = prepare(topic_graph()), config_of("gcn", "dvd", epochs=30)
    trained = fit(dataset, config, Runtime(backbone=names["NETWORK"]))
    whole = run_network(trained.network, View(dataset.features.x, dataset.graph.adjacency))
    assert trained.val_accuracy > 0.6
    assert_same(trained.val_logits, whole.logits[dataset.val])


def test_the_layer_follows_the_equations_on_each_graph_it_is_given():
    layer, data = AMP(steps=4, amp_lambda=0.3), data_of()
    for change in (lambda: None, lambda: data.edge_weight.sqrt_(), lambda: data.update(data_of(1))):
        change()
        x = data.x.clone().requires_grad_()
        ours = layer(x, data.edge_index, data.edge_weight, return_beta=True)
        theirs = literal_amp(x, data, 4, 0.3)
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
        gradients = [torch.autograd.grad(out.square().sum(), x) for out, _ in (ours, theirs)]
        torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("edges", "weights"),
    [([[0], [3]], None), ([[-1], [0]], None), ([[0], [1]], torch.tensor([-1.0]))],
)
def test_the_layer_refuses_edges_that_do_not_fit(edges, weights):
    with pytest.raises(InvalidInputError):
        AMP()(torch.ones(3, 2), torch.tensor(edges), weights)
