"""A model's training graph, prepared once so that no request has to go through all of it."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import Graph, Matrix
from steadygraph.models.anomaly.evidence import Evidence
from steadygraph.models.fitted.classifier import Classifier, Estimate, Floats, evidence_of
from steadygraph.models.online.change import Change
from steadygraph.models.online.ids import IdIndex
from steadygraph.models.online.region import Region, Terrain
from steadygraph.models.online.replay import RecordingView, ReplayView
from steadygraph.models.online.rows import Positions, Rows, with_rows
from steadygraph.models.ops.view import View
from steadygraph.models.training.forward import own_logits

TOLERANCE = 1e-3
"""How far probabilities and β may be from those of a pass over the whole changed graph."""

# With these, the worst error in random changes to Cora and to generated graphs is about 1e-4.
_FIRST_LEAK = 6e-3
_LEAK_FACTOR = 8
_NEGLIGIBLE_LEAK = 1e-5
_INDEX_BYTES_FOR_A_NODE = 64


@dataclass(frozen=True)
class _Inputs:
    """What the classifier needs to know of some nodes, apart from their edges."""

    x: Matrix
    guarded: NDArray[np.bool_] | None
    own_logits: Floats

    def followed_by(self, stored: "_Inputs", nodes: Positions) -> "_Inputs":
        guarded = self.guarded
        if guarded is not None and stored.guarded is not None:
            guarded = np.concatenate([guarded, stored.guarded[nodes]])
        own = np.concatenate([self.own_logits, stored.own_logits[nodes]])
        return _Inputs(with_rows(self.x, stored.x, nodes), guarded, own)


class Anchor:
    def __init__(self, classifier: Classifier, graph: Graph) -> None:
        self.graph, self.index = graph, IdIndex(graph.ids)
        self._classifier = classifier
        self._features = features = classifier.transform.apply(graph)
        guarded = classifier.guarded(features)
        view = RecordingView(features.x, graph.adjacency, guarded)
        self._stored = _Inputs(features.x, guarded, classifier.read(view).own_logits)
        self._record = view.record
        # An anomaly score reads the neighbours' outputs, which is one hop more.
        hops, loop_weight = classifier.hops + 1, float(view.kinds == {"symmetric"})
        self._terrain = Terrain(graph.adjacency, view.degrees.astype(np.float64), hops, loop_weight)

    @property
    def size_bytes(self) -> int:
        matrices = (
            self._features.x,
            self._features.raw,
            self._stored.own_logits,
            self.graph.adjacency,
        )
        distinct = {id(matrix): matrix for matrix in matrices}.values()
        record = sum(sent.nbytes for sent in self._record)
        return (
            record + sum(map(_bytes_of, distinct)) + _INDEX_BYTES_FOR_A_NODE * self.graph.node_count
        )

    def names(self, nodes: Positions, new_ids: list[str]) -> list[str]:
        ids, count = self.graph.ids, self.graph.node_count
        return [ids[node] if node < count else new_ids[node - count] for node in nodes.tolist()]

    def read(
        self, change: Change, sent: int, changed: Features, new_ids: list[str]
    ) -> tuple[Estimate, Evidence]:
        """About the first `sent` nodes of `change`, whose first features are now `changed`."""
        count = len(changed.missing)
        alone = View(changed.x, Rows.empty(count).as_matrix(count), degrees=np.zeros(count))
        own = own_logits(self._classifier.network, alone)
        core = Region.around(self._terrain, change, sent)
        others, stored = core.inner[count:], self._features
        inputs = _Inputs(changed.x, self._classifier.guarded(changed), own)
        inputs = inputs.followed_by(self._stored, others)
        estimate = self._settle(core, sent, inputs)

        features = replace(
            changed,
            x=inputs.x,
            raw=inputs.x if stored.raw is stored.x else with_rows(changed.raw, stored.raw, others),
            missing=np.concatenate([changed.missing, stored.missing[others]]),
            blank=np.concatenate([changed.blank, stored.blank[others]]),
        )
        ids = pl.Series(self.names(core.inner, new_ids), dtype=pl.String)
        edges = core.edges_of_first(sent)
        return estimate, evidence_of(estimate, features, edges, ids, inputs.guarded)

    def _settle(self, core: Region, sent: int, inputs: _Inputs) -> Estimate:
        """Widen the region until the answer stops moving.

        The leak knows only the edges. Comparing answers also takes in how large the change is,
        and how sensitive the network. Each round cuts the leak, and so the error, several times,
        so what remains is a fraction of the last round's move.
        """
        # Growth serves the leakiest nodes first, so in a batch the others need a head start.
        region = core.grown_until(_FIRST_LEAK / min(sent, _LEAK_FACTOR))
        estimate = self._replay(region, inputs)
        while region.leak > _NEGLIGIBLE_LEAK:
            region = region.grown_until(region.leak / _LEAK_FACTOR)
            earlier, estimate = estimate, self._replay(region, inputs)
            if _distance(earlier, estimate, sent) < TOLERANCE / 2:
                break
        return estimate

    def _replay(self, region: Region, first: _Inputs) -> Estimate:
        inputs = first.followed_by(self._stored, region.inner[len(first.own_logits) :])
        view = ReplayView(inputs.x, region, inputs.guarded, self._record)
        return self._classifier.read(view, inputs.own_logits)


def _distance(first: Estimate, second: Estimate, count: int) -> float:
    gap = np.abs(first.probabilities[:count] - second.probabilities[:count]).max()
    if first.beta is not None and second.beta is not None:
        gap = max(gap, np.abs(first.beta[:count] - second.beta[:count]).max())
    return float(gap)


def _bytes_of(matrix: Matrix) -> int:
    if isinstance(matrix, np.ndarray):
        return matrix.nbytes
    return int(matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes)
