"""The models and the AMP layer, used straight from PyG."""

import re
from pathlib import Path

import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_dense_adj

from steadygraph.errors import InvalidInputError
from steadygraph.models import AMP, Model
from tests.support.changes import awkward_graph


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
    model = Model.fit(data, model="airgnn", debias="dvd", params={"epochs": 60})
    assert model.result.metrics.test.accuracy > 0.55
    assert model.nodes.sample_weight.isfinite().sum() == model.result.metrics.train.nodes
    model.save(tmp_path)
    loaded = Model.load(tmp_path)
    torch.testing.assert_close(loaded.predict(data).beta, model.nodes.beta)
    other = data_of(seed=1)
    assert (loaded.predict(other).prediction == other.y).float().mean() > 0.55


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_example_in_the_docs_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "inference.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {})
    assert (names["rows"].prediction == names["data"].y).float().mean() > 0.5
    assert names["beta"].shape == (34,)


def test_a_wrong_setting_is_named():
    with pytest.raises(InvalidInputError, match=r"params\.epoch"):
        Model.fit(data_of(), model="gcn", params={"epoch": 3})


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
