"""Runs any network on a region alone, with the rim's values taken from a pass over the graph."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from steadygraph.graphs.graph import Matrix
from steadygraph.models.online.region import Region
from steadygraph.models.operators import Operator
from steadygraph.models.view import Normalisation, View


class RecordingView(View):
    """A whole graph that keeps what the nodes send to their neighbours at each hop."""

    stepwise = True

    def __init__(
        self, x: Matrix, adjacency: sparse.csr_array, guarded: NDArray[np.bool_] | None
    ) -> None:
        super().__init__(x, adjacency, guarded=guarded)
        self.record: list[Tensor] = []
        self.kinds: set[Normalisation] = set()

    def operator(self, kind: Normalisation = "symmetric") -> Operator:
        self.kinds.add(kind)
        return super().operator(kind)

    def sources(self, h: Tensor) -> Tensor:
        self.record.append(h.clone())
        return h


class ReplayView(View):
    """A region's inner nodes. Its rim sends what it sent when `record` was made."""

    stepwise = True

    def __init__(
        self, x: Matrix, region: Region, guarded: NDArray[np.bool_] | None, record: list[Tensor]
    ) -> None:
        super().__init__(x, region.adjacency(), degrees=region.degrees, guarded=guarded)
        self._rim = torch.tensor(region.rim)
        self._record = iter(record)

    def sources(self, h: Tensor) -> Tensor:
        if not len(self._rim):
            return h
        return torch.cat([h, next(self._record).index_select(0, self._rim)])
