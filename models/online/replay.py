"""Runs any network on a region alone, with the rim's values taken from a pass over the graph."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from steadygraph.graphs.graph import Matrix
from steadygraph.models.online.region import Region
from steadygraph.models.ops.operators import Operator
from steadygraph.models.ops.view import Normalisation, View


class RecordingView(View):
    """A whole graph that keeps what the nodes send to their neighbours at each hop."""

    stepwise = True

    def __init__(
        self, x: Matrix, adjacency: sparse.csr_array, guarded: NDArray[np.bool_] | None
    ) -> None:
        super().__init__(x, adjacency, guarded=guarded)
        self.record: list[NDArray[np.float32]] = []
        self.kinds: set[Normalisation] = set()

    def operator(self, kind: Normalisation = "symmetric") -> Operator:
        self.kinds.add(kind)
        return super().operator(kind)

    def sources(self, h: Tensor) -> Tensor:
        self.record.append(h.contiguous().clone().numpy())
        return h


class ReplayView(View):
    """A region's inner nodes. Its rim sends what it sent when `record` was made."""

    stepwise = True

    def __init__(
        self,
        x: Matrix,
        region: Region,
        guarded: NDArray[np.bool_] | None,
        record: list[NDArray[np.float32]],
    ) -> None:
        super().__init__(x, region.adjacency(), degrees=region.degrees, guarded=guarded)
        self._rim = region.rim
        self._record = iter(record)

    def sources(self, h: Tensor) -> Tensor:
        if not len(self._rim):
            return h
        # In NumPy, whose calls cost a fraction of torch's.
        recorded = next(self._record).take(self._rim, axis=0)
        return torch.from_numpy(np.concatenate([h.numpy(), recorded]))
