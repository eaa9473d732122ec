"""PyG in the manner of its examples: dense features, an edge list and default layer options."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GATConv, GCNConv, SimpleConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from benchmarks.baselines.protocol import Task, adam, run_epochs
from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params, required
from steadygraph.graphs.graph import Graph


class Stock(nn.Module):
    first: nn.Module

    def __init__(self, task: Task, params: Params) -> None:
        super().__init__()
        self.x = torch.from_numpy(task.x.toarray())
        self.edge_index = torch.tensor(np.stack(task.adjacency.nonzero()), dtype=torch.int64)
        self.drop = nn.Dropout(required(params.dropout))


class Gcn(Stock):
    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        self.first = GCNConv(self.x.shape[1], params.hidden)
        self.last = GCNConv(params.hidden, task.classes)

    def forward(self) -> Tensor:
        h = self.first(self.drop(self.x), self.edge_index).relu()
        logits: Tensor = self.last(self.drop(h), self.edge_index)
        return logits


class Gat(Stock):
    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        width, rate = required(params.hidden) * required(params.heads), params.dropout
        self.first = GATConv(self.x.shape[1], params.hidden, params.heads, dropout=rate)
        self.last = GATConv(width, task.classes, params.output_heads, concat=False, dropout=rate)

    def forward(self) -> Tensor:
        h = functional.elu(self.first(self.drop(self.x), self.edge_index))
        logits: Tensor = self.last(self.drop(h), self.edge_index)
        return logits


class AirGnn(Stock):
    """PyG has no AMP, so this one is put together from the parts of its APPNP."""

    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        self.first = nn.Linear(self.x.shape[1], required(params.hidden))
        self.last = nn.Linear(required(params.hidden), task.classes)
        self.sum_neighbours = SimpleConv()
        self.steps, amp_lambda = required(params.steps), required(params.amp_lambda)
        self.threshold = amp_lambda / (2 * (1 - amp_lambda))

    def forward(self) -> Tensor:
        x: Tensor = self.last(self.drop(self.first(self.drop(self.x)).relu()))
        x_in, edges = x, gcn_norm(self.edge_index, num_nodes=len(x))
        for _ in range(self.steps):
            gap = self.sum_neighbours(x, *edges) - x_in
            norms = gap.norm(dim=1, keepdim=True).clamp(min=self.threshold)
            x = x_in + (1 - self.threshold / norms) * gap
        return x


def train(graph: Graph, config: ModelConfig) -> float:
    """The test accuracy of the plain backbone, without sample weights."""
    torch.manual_seed(config.seed)
    task = Task(graph)
    model = {"gcn": Gcn, "gat": Gat, "airgnn": AirGnn}[config.model](task, config.params)
    decayed = model.first if config.model == "gcn" else model
    optimiser = adam(model, decayed, config.params, fused=False)

    def step() -> None:
        optimiser.zero_grad()
        functional.cross_entropy(model()[task.train], task.labels[task.train]).backward()
        optimiser.step()

    return run_epochs(task, model, step, required(config.params.epochs))
