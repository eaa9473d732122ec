"""Runs any estimator on a region alone, with its boundary's values from a whole pass."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from steadygraph.graphs.graph import Matrix
from steadygraph.models.estimators.batch import Batch, Floats, Nodes, PerNode
from steadygraph.models.nn.ops.operators import Operator
from steadygraph.models.nn.ops.view import Normalisation, View, weighted_degrees
from steadygraph.models.serving.region import Region
from steadygraph.models.serving.rows import PatchedRows, with_rows, written


class RecordingBatch(Batch):
    """A whole graph that keeps what the nodes send to their neighbours at each hop."""

    def __init__(self, nodes: Nodes, adjacency: sparse.csr_array) -> None:
        super().__init__(nodes, adjacency)
        self.degrees = weighted_degrees(adjacency)
        self.record: list[Floats] = []
        self.kinds: set[Normalisation] = set()
        self.computed: dict[Callable[[Nodes], Any], Any] = {}
        """What `each` gave, as an array or as `PatchedRows`."""

    def each(self, compute: Callable[[Nodes], PerNode]) -> PerNode:
        rows = self.nodes.each(compute)
        self.computed[compute] = rows if isinstance(rows, np.ndarray) else PatchedRows(rows)
        return rows

    def view(self, x: Matrix) -> View:
        return _RecordingView(x, self)


class ReplayBatch(Batch):
    """A region's inner nodes, the `changed` ones first. Its boundary sends what `recorded` saw."""

    def __init__(self, changed: Nodes, region: Region, recorded: RecordingBatch) -> None:
        super().__init__(changed, region.adjacency())
        self.region, self._recorded = region, recorded
        self._others = region.inner[len(changed.ids) :]
        self._sent: list[Floats] = []
        if changed.guarded is not None and recorded.guarded is not None:
            self.guarded = np.concatenate([changed.guarded, recorded.guarded[self._others]])

    def each(self, compute: Callable[[Nodes], PerNode]) -> PerNode:
        stored = self._recorded.computed.get(compute)
        return cast(PerNode, with_rows(self.nodes.each(compute), stored, self._others))

    def view(self, x: Matrix) -> View:
        return ReplayView(x, self)

    def with_boundary(self, sent: Floats) -> Floats:
        """What the inner nodes send in the next hop, and below it what the boundary does."""
        record, hop = self._recorded.record, len(self._sent)
        if hop == len(record):  # The first events of all hear nobody else.
            record.append(sent[:0].copy())
        self._sent.append(np.concatenate([sent, record[hop].take(self.region.boundary, axis=0)]))
        return self._sent[-1]

    def keep(self, count: int) -> None:
        """Records this pass for its first nodes, in place of the earlier one."""
        recorded, nodes = self._recorded, self.region.inner[:count]
        for hop, sent in enumerate(self._sent):
            recorded.record[hop] = written(recorded.record[hop], nodes, sent)
        recorded.degrees = written(recorded.degrees, nodes, self.region.degrees)
        if recorded.guarded is not None:
            recorded.guarded = written(recorded.guarded, nodes, self.guarded)
        changed = nodes[: len(self.nodes.ids)]
        for compute, stored in recorded.computed.items():
            recorded.computed[compute] = written(stored, changed, self.nodes.each(compute))


class _RecordingView(View):
    stepwise = True

    def __init__(self, x: Matrix, batch: RecordingBatch) -> None:
        super().__init__(x, batch.adjacency, degrees=batch.degrees, guarded=batch.guarded)
        self._batch = batch

    def operator(self, kind: Normalisation = "symmetric") -> Operator:
        self._batch.kinds.add(kind)
        return super().operator(kind)

    def sources(self, h: Tensor) -> Tensor:
        self._batch.record.append(h.contiguous().clone().numpy())
        return h


class ReplayView(View):
    stepwise = True

    def __init__(self, x: Matrix, batch: ReplayBatch) -> None:
        super().__init__(x, batch.adjacency, degrees=batch.region.degrees, guarded=batch.guarded)
        self._batch = batch

    def sources(self, h: Tensor) -> Tensor:
        # In NumPy, whose calls cost a fraction of torch's.
        return torch.from_numpy(self._batch.with_boundary(h.numpy()))
