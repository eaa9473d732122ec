"""Planetoid's two kinds of context (Yang et al., ICML 2016): short walks, and a shared label."""

import torch
from scipy import sparse
from torch import Tensor

_WINDOW = 3
_NODES_A_DRAW = 4096


class Contexts:
    """`labels` are those of the first nodes of `adjacency`."""

    def __init__(self, adjacency: sparse.csr_array, labels: Tensor) -> None:
        self.first_edge = torch.from_numpy(adjacency.indptr).long()
        self.neighbours = torch.from_numpy(adjacency.indices).long()
        self.by_class = labels.argsort(stable=True)
        sizes = labels.bincount()
        self.class_start, self.class_size = (sizes.cumsum(0) - sizes)[labels], sizes[labels]

    def draw(self) -> tuple[Tensor, Tensor]:
        """Some nodes, and a true context for each over a random one."""
        counts = len(self.first_edge) - 1, len(self.by_class)
        walkers, labelled = drawn = [torch.randperm(count)[:_NODES_A_DRAW] for count in counts]
        true = torch.cat([self._walk(walkers), self._same_class(labelled)])
        false = torch.cat(list(map(torch.randint_like, drawn, counts)))
        return torch.cat(drawn), torch.stack([true, false])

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
