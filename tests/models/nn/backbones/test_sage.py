import numpy as np
import pytest
import torch

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.nn.backbones.network import Sizes, build_network
from steadygraph.models.nn.ops.view import View
from steadygraph.models.training.forward import own_logits, run_network

GRAPH = random_graph(60, 70, 5, 3)
X = GRAPH.attributes.numbers


def sage(**params):
    torch.manual_seed(0)
    config = ModelConfig(model="sage", params=Params(hidden=8, **params)).resolved()
    return build_network("sage", config.params, Sizes(5, 3))


def test_the_plain_form_equals_pygs_layers():
    from torch_geometric.nn import SAGEConv

    network, h = sage(), torch.tensor(X)
    edges = torch.tensor(np.stack(GRAPH.adjacency.nonzero()), dtype=torch.int64)
    for depth, layer in enumerate(network.layers):
        reference = SAGEConv(*layer.own.weight.shape)
        reference.lin_l.weight.data = layer.neighbours.weight.data.T
        reference.lin_l.bias.data = layer.own.bias.data
        reference.lin_r.weight.data = layer.own.weight.data.T
        h = reference(h.relu() if depth else h, edges)
    logits = run_network(network, View(X, GRAPH.adjacency)).logits
    np.testing.assert_allclose(logits, h.detach(), atol=1e-5)


@pytest.mark.parametrize("layers", [1, 3])
@pytest.mark.parametrize("normalise", [False, True])
@pytest.mark.parametrize("residual", [False, True])
def test_a_nodes_neighbourhood_is_enough(residual, normalise, layers):
    network, targets = sage(residual=residual, normalise=normalise, layers=layers), np.array([7, 3])
    whole = run_network(network, View(X, GRAPH.adjacency)).logits
    local = View.around(X, GRAPH.adjacency, targets, network.hops)
    np.testing.assert_allclose(run_network(network, local).logits, whole[targets], atol=1e-5)
    assert network.embeddings(local, network(local)).shape == (2, len(network.last_weight()))


def test_own_logits_are_those_of_a_node_among_its_like():
    network = sage(residual=True, normalise=True)
    linked = np.flatnonzero(GRAPH.degrees)[0]
    alike = run_network(network, View(np.tile(X[linked], (60, 1)), GRAPH.adjacency)).logits
    own = own_logits(network, View(X, GRAPH.adjacency))
    np.testing.assert_allclose(own[linked], alike[linked], atol=1e-5)
