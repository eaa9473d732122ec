"""Runs any estimator on a region alone, with its boundary's values from a whole pass."""

from collections.abc import Callable, Iterator
from typing import cast

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from steadygraph.graphs.graph import Matrix
from steadygraph.models.estimators.batch import Batch, Floats, Nodes, PerNode
from steadygraph.models.nn.ops.operators import Operator
from steadygraph.models.nn.ops.view import Normalisation, View
from steadygraph.models.serving.region import Region
from steadygraph.models.serving.rows import with_rows


class RecordingBatch(Batch):
    """A whole graph that keeps what the nodes send to their neighbours at each hop."""

    def __init__(self, nodes: Nodes, adjacency: sparse.csr_array) -> None:
        super().__init__(nodes, adjacency)
        self.record: list[Floats] = []
        self.kinds: set[Normalisation] = set()

    def view(self, x: Matrix) -> View:
        return _RecordingView(x, self)


class ReplayBatch(Batch):
    """A region's inner nodes, the `changed` ones first. Its boundary sends what `recorded` saw."""

    def __init__(self, changed: Nodes, region: Region, recorded: RecordingBatch) -> None:
        super().__init__(changed, region.adjacency())
        self.region, self._stored = region, recorded.nodes
        self._others = region.inner[len(changed.ids) :]
        self._record = iter(recorded.record)
        if changed.guarded is not None and recorded.guarded is not None:
            self.guarded = np.concatenate([changed.guarded, recorded.guarded[self._others]])

    def each(self, compute: Callable[[Nodes], PerNode]) -> PerNode:
        rows = with_rows(self.nodes.each(compute), self._stored.each(compute), self._others)
        return cast(PerNode, rows)

    def view(self, x: Matrix) -> View:
        return ReplayView(x, self, self._record)


class _RecordingView(View):
    stepwise = True

    def __init__(self, x: Matrix, batch: RecordingBatch) -> None:
        super().__init__(x, batch.adjacency, guarded=batch.guarded)
        self._batch = batch

    def operator(self, kind: Normalisation = "symmetric") -> Operator:
        self._batch.kinds.add(kind)
        return super().operator(kind)

    def sources(self, h: Tensor) -> Tensor:
        self._batch.record.append(h.contiguous().clone().numpy())
        return h


class ReplayView(View):
    stepwise = True

    def __init__(self, x: Matrix, batch: ReplayBatch, record: Iterator[Floats]) -> None:
        super().__init__(x, batch.adjacency, degrees=batch.region.degrees, guarded=batch.guarded)
        self._boundary, self._record = batch.region.boundary, record

    def sources(self, h: Tensor) -> Tensor:
        if not len(self._boundary):
            return h
        # In NumPy, whose calls cost a fraction of torch's.
        recorded = next(self._record).take(self._boundary, axis=0)
        return torch.from_numpy(np.concatenate([h.numpy(), recorded]))
