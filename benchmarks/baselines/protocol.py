"""The training schedule that both baselines follow, which is steadygraph's own."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from steadygraph.config.params import Params, required
from steadygraph.graphs.graph import TEST, TRAIN, VAL, Graph


class Task:
    """Row-normalised features, labels and the three sets of nodes."""

    def __init__(self, graph: Graph) -> None:
        x = sparse.csr_array(graph.attributes.numbers)
        lengths = np.maximum(abs(x).sum(axis=1), 1e-12)
        self.x = sparse.csr_array(x / lengths[:, None], dtype=np.float32)
        self.adjacency = graph.adjacency
        self.classes = len(graph.classes)
        self.labels = torch.tensor(graph.labels, dtype=torch.int64)
        self.train, self.val, self.test = (
            torch.tensor(np.flatnonzero((graph.split == part) & (graph.labels >= 0)))
            for part in (TRAIN, VAL, TEST)
        )


def adam(model: nn.Module, decayed: nn.Module, params: Params, fused: bool) -> torch.optim.Adam:
    penalised = set(decayed.parameters())
    groups: list[dict[str, Any]] = [
        {"params": list(decayed.parameters()), "weight_decay": params.weight_decay},
        {"params": [weight for weight in model.parameters() if weight not in penalised]},
    ]
    return torch.optim.Adam(groups, lr=required(params.learning_rate), fused=fused)


def run_epochs(task: Task, model: nn.Module, step: Callable[[], None], epochs: int) -> float:
    """Validate after every step; return the test accuracy at the lowest validation loss."""
    lowest, kept = torch.inf, None
    for _ in range(epochs):
        model.train()
        step()
        model.eval()
        with torch.no_grad():
            logits: Tensor = model()
        loss = float(functional.cross_entropy(logits[task.val], task.labels[task.val]))
        if loss < lowest:
            lowest, kept = loss, logits
    return float((required(kept)[task.test].argmax(1) == task.labels[task.test]).float().mean())
