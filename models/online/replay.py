"""Runs any estimator on a region alone, with the rim's values taken from a pass over the graph."""

from collections.abc import Callable, Iterator
from typing import cast

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from steadygraph.graphs.graph import Matrix
from steadygraph.models.fitted.scene import Floats, Nodes, PerNode, Scene
from steadygraph.models.online.copies import Copies
from steadygraph.models.online.region import Region
from steadygraph.models.online.rows import with_rows
from steadygraph.models.ops.operators import Operator
from steadygraph.models.ops.view import Normalisation, View


class RecordingScene(Scene):
    """A whole graph that keeps what the nodes send to their neighbours at each hop."""

    def __init__(self, nodes: Nodes, adjacency: sparse.csr_array) -> None:
        super().__init__(nodes, adjacency)
        self.record: list[Floats] = []
        self.kinds: set[Normalisation] = set()

    def view(self, x: Matrix) -> View:
        return _RecordingView(x, self)


class ReplayScene(Scene):
    """A region's inner nodes, the `changed` ones first. Its rim sends what `recorded` saw."""

    def __init__(self, changed: Nodes, region: Region | Copies, recorded: RecordingScene) -> None:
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

    def __init__(self, x: Matrix, scene: RecordingScene) -> None:
        super().__init__(x, scene.adjacency, guarded=scene.guarded)
        self._scene = scene

    def operator(self, kind: Normalisation = "symmetric") -> Operator:
        self._scene.kinds.add(kind)
        return super().operator(kind)

    def sources(self, h: Tensor) -> Tensor:
        self._scene.record.append(h.contiguous().clone().numpy())
        return h


class ReplayView(View):
    stepwise = True

    def __init__(self, x: Matrix, scene: ReplayScene, record: Iterator[Floats]) -> None:
        super().__init__(x, scene.adjacency, degrees=scene.region.degrees, guarded=scene.guarded)
        self._rim, self._record = scene.region.rim, record

    def sources(self, h: Tensor) -> Tensor:
        if not len(self._rim):
            return h
        # In NumPy, whose calls cost a fraction of torch's.
        recorded = next(self._record).take(self._rim, axis=0)
        return torch.from_numpy(np.concatenate([h.numpy(), recorded]))
