"""A model's training graph, prepared once so that no request has to go through all of it."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import Graph, Matrix
from steadygraph.models.anomaly.evidence import Evidence, take
from steadygraph.models.classifier import Classifier, Reading, evidence_of
from steadygraph.models.online.change import Change
from steadygraph.models.online.region import Region, Terrain
from steadygraph.models.online.replay import RecordingView, ReplayView
from steadygraph.models.online.rows import Positions

TOLERANCE = 1e-3
"""How far probabilities and β may be from those of a pass over the whole changed graph."""

_FIRST_LEAK = 2e-2
_LEAK_FACTOR = 8
_NEGLIGIBLE_LEAK = 1e-6


class Anchor:
    def __init__(self, classifier: Classifier, graph: Graph) -> None:
        self.graph = graph
        self._classifier = classifier
        self._features = classifier.transform.apply(graph)
        self._guarded = classifier.guarded(self._features)
        view = RecordingView(self._features.x, graph.adjacency, self._guarded)
        classifier.read(view)
        self._record = view.record
        # An anomaly score reads the neighbours' outputs, which is one hop more.
        hops, loop_weight = classifier.hops + 1, float(view.kinds == {"symmetric"})
        self._terrain = Terrain(graph.adjacency, view.degrees.astype(np.float64), hops, loop_weight)
        self._order = graph.ids.arg_sort().to_numpy().astype(np.int64)
        self._sorted_ids = graph.ids.gather(self._order)

    @property
    def size_bytes(self) -> int:
        features = self._features
        matrices = {id(part): part for part in (features.x, features.raw, self.graph.adjacency)}
        ids = 2 * int(self._sorted_ids.estimated_size()) + 64 * self.graph.node_count
        return ids + sum(map(_bytes_of, matrices.values())) + sum(h.nbytes for h in self._record)

    def find(self, ids: list[str]) -> Positions:
        """The position of each id, or -1."""
        places = self._sorted_ids.search_sorted(pl.Series(ids, dtype=pl.String)).to_numpy()
        places = np.minimum(places, len(self._order) - 1)
        found = self._sorted_ids.gather(places).to_list()
        return np.where([a == b for a, b in zip(found, ids, strict=True)], self._order[places], -1)

    def names(self, nodes: Positions, new_ids: list[str]) -> list[str]:
        count = self.graph.node_count
        stored = self.graph.ids.gather(np.minimum(nodes, count - 1)).to_list()
        return [
            name if node < count else new_ids[node - count]
            for node, name in zip(nodes.tolist(), stored, strict=True)
        ]

    def read(
        self, change: Change, sent: int, changed: Features, new_ids: list[str]
    ) -> tuple[Reading, Evidence]:
        """The first `sent` nodes of `change`. The first rows' features are now `changed`."""
        core = Region.around(self._terrain, change, sent)
        unchanged = core.inner[len(changed.missing) :]
        features = _stacked(changed, take(self._features, unchanged))
        guarded = self._classifier.guarded(changed)
        if guarded is not None and self._guarded is not None:
            guarded = np.concatenate([guarded, self._guarded[unchanged]])
        reading = self._settle(core, sent, features.x, guarded)
        ids = pl.Series(self.names(core.inner, new_ids), dtype=pl.String)
        return reading, evidence_of(reading, features, core.edges_of_first(sent), ids, guarded)

    def _settle(
        self, core: Region, sent: int, x: Matrix, guarded: NDArray[np.bool_] | None
    ) -> Reading:
        """Widen the region until the answer stops moving.

        The leak knows only the edges. Comparing answers also takes in how large the change is,
        and how sensitive the network. Each round cuts the leak, and so the error, several times,
        so what remains is a fraction of the last round's move.
        """
        region = core.grown_until(_FIRST_LEAK)
        reading = self._replay(region, x, guarded)
        while region.leak > _NEGLIGIBLE_LEAK:
            region = region.grown_until(region.leak / _LEAK_FACTOR)
            earlier, reading = reading, self._replay(region, x, guarded)
            if _distance(earlier, reading, sent) < TOLERANCE / 2:
                break
        return reading

    def _replay(self, region: Region, x: Matrix, guarded: NDArray[np.bool_] | None) -> Reading:
        further = region.inner[x.shape[0] :]
        if len(further):
            x = _rows_of_both(x, self._features.x[further])
            if guarded is not None and self._guarded is not None:
                guarded = np.concatenate([guarded, self._guarded[further]])
        return self._classifier.read(ReplayView(x, region, guarded, self._record))


def _distance(first: Reading, second: Reading, count: int) -> float:
    gap = np.abs(first.probabilities[:count] - second.probabilities[:count]).max()
    if first.beta is not None and second.beta is not None:
        gap = max(gap, np.abs(first.beta[:count] - second.beta[:count]).max())
    return float(gap)


def _stacked(top: Features, bottom: Features) -> Features:
    raw = _rows_of_both(top.raw, bottom.raw)
    return replace(
        top,
        x=raw if top.x is top.raw else _rows_of_both(top.x, bottom.x),
        raw=raw,
        missing=np.concatenate([top.missing, bottom.missing]),
        blank=np.concatenate([top.blank, bottom.blank]),
    )


def _rows_of_both(top: Matrix, bottom: Matrix) -> Matrix:
    if isinstance(top, np.ndarray):
        return np.concatenate([top, bottom])
    return sparse.vstack([top, bottom], format="csr")


def _bytes_of(matrix: Matrix) -> int:
    if isinstance(matrix, np.ndarray):
        return matrix.nbytes
    return int(matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes)
