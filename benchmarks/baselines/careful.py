"""The fastest plain torch that we found: CSR features and edges, with their transposes and
normalisation cached, dropout on stored values only, and fused Adam.

On the CPU `embedding_bag` beat `torch.sparse.mm` by up to three times as a CSR product, and a mask
from `rand` beat `functional.dropout`, so those are used.
"""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.baselines.protocol import Task, adam, run_epochs
from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params, required
from steadygraph.graphs.graph import Graph


class Csr:
    def __init__(self, matrix: sparse.csr_array, symmetric: bool) -> None:
        numbered = sparse.csr_array(
            (np.arange(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape
        )
        columns = numbered.tocsc()
        self.values = torch.tensor(matrix.data, dtype=torch.float32)
        self.by_row = torch.tensor(matrix.indices).long(), torch.tensor(matrix.indptr).long()
        self.by_column = torch.tensor(columns.indices).long(), torch.tensor(columns.indptr).long()
        self.column_order = None if symmetric else torch.tensor(columns.data)

    def times(self, dense: Tensor, values: Tensor | None = None) -> Tensor:
        values = self.values if values is None else values
        result: Tensor = _Product.apply(dense, self, values)  # type: ignore[no-untyped-call]
        return result


def _bags(pattern: tuple[Tensor, Tensor], values: Tensor, dense: Tensor) -> Tensor:
    indices, starts = pattern
    dense = dense.detach().contiguous()  # Only then does torch take its fastest path.
    return functional.embedding_bag(
        indices, dense, starts, mode="sum", per_sample_weights=values, include_last_offset=True
    )


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: Csr, values: Tensor) -> Tensor:
        ctx.matrix, ctx.values = matrix, values
        return _bags(matrix.by_row, values, dense)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        order = ctx.matrix.column_order
        values = ctx.values if order is None else ctx.values.index_select(0, order)
        return _bags(ctx.matrix.by_column, values, gradient), None, None


class Careful(nn.Module):
    def __init__(self, task: Task, params: Params, glorot: bool) -> None:
        super().__init__()
        looped = task.adjacency + sparse.eye_array(task.adjacency.shape[0])
        scale = sparse.diags_array(looped.sum(axis=1) ** -0.5)
        self.edges = Csr(sparse.csr_array(scale @ looped @ scale), symmetric=True)
        self.x = Csr(task.x, symmetric=False)
        self.rate = required(params.dropout)
        first = nn.Linear(task.x.shape[1], required(params.hidden))
        self.last = nn.Linear(required(params.hidden), task.classes)
        for layer in (first, self.last) if glorot else ():
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
        self.first = nn.ParameterList([first.weight.detach().T.contiguous(), first.bias])

    def drop(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        return values * torch.rand_like(values).ge_(self.rate).div_(1 - self.rate)

    def projected(self) -> Tensor:
        return self.x.times(self.first[0], self.drop(self.x.values))


class Gcn(Careful):
    def forward(self) -> Tensor:
        self.hidden = self.drop(self.edges.times(self.projected()).add_(self.first[1]).relu_())
        return self.edges.times(self.hidden @ self.last.weight.T) + self.last.bias


class AirGnn(Careful):
    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params, glorot=False)
        self.steps, amp_lambda = required(params.steps), required(params.amp_lambda)
        self.threshold = amp_lambda / (2 * (1 - amp_lambda))

    def forward(self) -> Tensor:
        x: Tensor = self.last(self.drop((self.projected() + self.first[1]).relu_()))
        x_in = x
        for _ in range(self.steps):
            smooth = self.edges.times(x)
            norms = torch.linalg.vector_norm(smooth - x_in, dim=1, keepdim=True)
            x = torch.lerp(smooth, x_in, self.threshold / norms.clamp(min=self.threshold))
        return x


class Dvd:
    """DVD's sample weights, by autograd."""

    def __init__(self, task: Task, model: Gcn, params: Params) -> None:
        edges = sparse.csr_array(
            tuple(part.numpy() for part in (model.edges.values, *model.edges.by_row))
        )
        self.training_rows = Csr(edges[task.train.numpy()], symmetric=False)
        self.omega = torch.ones(len(task.train), requires_grad=True)
        self.optimiser = torch.optim.Adam([self.omega], lr=0.01, fused=True)
        self.model, self.penalties = model, (required(params.lambda1), required(params.lambda2))

    def step(self) -> None:
        h = self.training_rows.times(self.model.hidden.detach())
        alpha = self.model.last.weight.detach().var(0, correction=0)
        w = self.omega.square()
        mean = w @ h / len(h)
        c = ((h.T * w) @ h / len(h) - torch.outer(mean, mean)).fill_diagonal_(0)
        loss = (alpha @ c.abs()).square().sum() + self.penalties[0] * w.square().mean()
        self.optimiser.zero_grad()
        (loss + self.penalties[1] * (w.mean() - 1).square()).backward()
        self.optimiser.step()


def train(graph: Graph, config: ModelConfig) -> float:
    """The test accuracy of GCN-DVD or AirGNN."""
    torch.manual_seed(config.seed)
    task, params = Task(graph), config.params
    model = Gcn(task, params, glorot=True) if config.model == "gcn" else AirGnn(task, params)
    dvd = Dvd(task, model, params) if isinstance(model, Gcn) else None
    optimiser = adam(model, model if dvd is None else model.first, params, fused=True)
    labels = task.labels[task.train]

    def step() -> None:
        optimiser.zero_grad()
        losses = functional.cross_entropy(model()[task.train], labels, reduction="none")
        (losses if dvd is None else losses * dvd.omega.detach().square()).mean().backward()
        optimiser.step()
        if dvd is not None:
            dvd.step()

    return run_epochs(task, model, step, required(params.epochs))
