"""Planetoid-I (Yang, Cohen and Salakhutdinov, ICML 2016).

A node's embedding is a function of its features, trained to tell the node's context from random
nodes. The class is read from features and embedding together, so prediction needs no edges.
"""

import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from steadygraph.config.params import Params, required
from steadygraph.models.backbones.layers import Linear
from steadygraph.models.backbones.network import Network, Output, Sizes
from steadygraph.models.ops.dropout import dropout
from steadygraph.models.ops.view import View
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.hooks import Hook, Pass

_WINDOW = 3
_NODES_AN_EPOCH = 4096
# The authors pretrain on contexts alone. A heavy weight does the same job in a single phase: it
# keeps the few labels from shaping the embedding.
_CONTEXT_WEIGHT = 30


class Planetoid(Network):
    """The embeddings are a hidden layer of the features, then the context embedding."""

    hops = 0

    def __init__(self, params: Params, sizes: Sizes) -> None:
        super().__init__()
        self.dropout = required(params.dropout)
        hidden = required(params.hidden)
        self.direct = Linear(sizes.features, hidden, dropout=self.dropout)
        self.encoder = Linear(sizes.features, hidden, dropout=self.dropout)
        self.last = Linear(2 * hidden, sizes.classes)

    def forward(self, view: View) -> Output:
        both = torch.cat([self.direct(view.x), self.encoder(view.x)], dim=1)[: view.rows(0)].relu()
        return Output(self.last(dropout(both, self.dropout if self.training else 0.0)), both)

    def last_weight(self) -> Tensor:
        return self.last.weight


class ContextPrediction(Hook):
    """Negative sampling on two kinds of context: short random walks, and a shared label."""

    def __init__(self, dataset: Dataset, params: Params, network: Network) -> None:
        super().__init__()
        # The training nodes are this view's first rows.
        self.visible = dataset.view("visible", 0)
        adjacency = self.visible.adjacency
        self.first_edge = torch.from_numpy(adjacency.indptr).long()
        self.neighbours = torch.from_numpy(adjacency.indices).long()
        labels = torch.from_numpy(dataset.labels[dataset.train]).long()
        self.by_class = labels.argsort(stable=True)
        sizes = labels.bincount()
        self.class_start, self.class_size = (sizes.cumsum(0) - sizes)[labels], sizes[labels]
        self.contexts = nn.Parameter(torch.zeros(adjacency.shape[0], required(params.hidden)))

    def loss(self, current: Pass) -> Tensor:
        assert isinstance(current.network, Planetoid)
        device = current.view.device
        walkers = torch.randperm(len(self.contexts))[:_NODES_AN_EPOCH]
        labelled = torch.randperm(len(self.by_class))[:_NODES_AN_EPOCH]
        nodes = torch.cat([walkers, labelled])
        true = torch.cat([self._walk(walkers), self._same_class(labelled)])
        false = torch.cat(
            [
                torch.randint_like(walkers, len(self.contexts)),
                torch.randint_like(labelled, len(self.by_class)),
            ]
        )
        no_edges = sparse.csr_array((len(nodes), len(nodes)), dtype="float32")
        batch = View(self.visible.features[nodes.numpy()], no_edges, device=device)
        embedded = current.network.encoder(batch.x).relu()
        contexts = functional.embedding(torch.stack([true, false]).to(device), self.contexts)
        scores = (contexts * embedded).sum(dim=2)
        losses = functional.softplus(-scores[0]) + functional.softplus(scores[1])
        return _CONTEXT_WEIGHT * losses.mean()

    def _walk(self, nodes: Tensor) -> Tensor:
        """Where walks of 1 to `_WINDOW` steps end. An isolated node is its own context."""
        lengths = torch.randint_like(nodes, 1, _WINDOW + 1)
        ends = nodes.clone()
        for step in range(_WINDOW):
            degrees = self.first_edge[ends + 1] - self.first_edge[ends]
            moving = (degrees > 0) & (lengths > step)
            edges = self.first_edge[ends[moving]] + _below(degrees[moving])
            ends[moving] = self.neighbours[edges]
        return ends

    def _same_class(self, labelled: Tensor) -> Tensor:
        return self.by_class[self.class_start[labelled] + _below(self.class_size[labelled])]


def _below(limits: Tensor) -> Tensor:
    return torch.randint_like(limits, 2**62) % limits


NETWORK = Planetoid
HOOK = ContextPrediction
