"""A model's training graph, prepared once so that no request has to go through all of it."""

from dataclasses import dataclass

import numpy as np

from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import Graph, Matrix
from steadygraph.models.estimators.batch import Floats
from steadygraph.models.features.editable_table import EditableTable
from steadygraph.models.features.events import editable_table
from steadygraph.models.features.history import History
from steadygraph.models.features.lazy_table import Table
from steadygraph.models.serving.ids import IdIndex
from steadygraph.models.serving.region import Spread
from steadygraph.models.serving.replay import RecordingBatch
from steadygraph.models.serving.rows import PatchedRows, Positions
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.models.tasks.timeline import Timeline

TOLERANCE = 1e-3
"""How far probabilities and β may be from those of a pass over the whole changed graph."""

_INDEX_BYTES_FOR_A_NODE = 64


@dataclass(frozen=True)
class Recording:
    """What one pass of the model over the whole graph leaves."""

    batch: RecordingBatch
    logits: Floats
    spread: Spread
    timeline: Timeline | None


class ServingState:
    def __init__(self, model: StoredModel, graph: Graph, features: Features | None = None) -> None:
        """`features` are those of a graph that has no attributes of its own."""
        self.graph, self.index, self.model = graph, IdIndex(graph.ids), model
        self.links, classifier = PatchedRows(graph.adjacency), model.classifier
        self.features = features = features or classifier.transform.apply(graph)
        self.table: EditableTable | History | None = None
        """Gives the featurizer's rows after a change."""
        self.stored_table: Table | None = None
        self._recording: Recording | None = None
        if classifier.featurizer is not None:
            known = classifier.known_on(graph)[0]
            self.table = editable_table(
                classifier.featurizer, classifier.dated(graph, known), features, known
            )
            self.stored_table = self.table.table()

    @property
    def is_recorded(self) -> bool:
        return self._recording is not None

    def recording(self) -> Recording:
        """Made at the first call, which on a large graph takes as long as a predict job."""
        if self._recording is None:
            classifier, guarded = self.model.classifier, self.model.guarded(self.features)
            whole = classifier.batch(self.graph, self.features, guarded, table=self.stored_table)
            batch = RecordingBatch(whole.nodes, whole.adjacency)
            logits = classifier.estimate(batch).logits
            # An anomaly score reads the neighbours' outputs, which is one hop more.
            hops, loop_weight = classifier.hops + 1, float(batch.kinds == {"symmetric"})
            spread = Spread(self.links, classifier.weight_unit, batch.degrees, hops, loop_weight)
            self._recording = Recording(batch, logits, spread, classifier.timeline(self.graph))
        return self._recording

    @property
    def size_bytes(self) -> int:
        matrices = [self.features.x, self.features.raw, self.graph.adjacency]
        if isinstance(self.stored_table, np.ndarray):
            matrices.append(self.stored_table)
        if self._recording is not None:
            batch, timeline = self._recording.batch, self._recording.timeline
            matrices += [*batch.nodes.arrays, *batch.record, batch.adjacency]
            matrices += timeline.arrays if timeline else []
        distinct = {id(matrix): matrix for matrix in matrices}.values()
        index = _INDEX_BYTES_FOR_A_NODE * self.graph.node_count
        return sum(map(_bytes_of, distinct)) + index + (self.table.size_bytes if self.table else 0)

    def names(self, nodes: Positions, new_ids: list[str]) -> list[str]:
        index, count = self.index, len(self.index)
        return [index[node] if node < count else new_ids[node - count] for node in nodes.tolist()]


def _bytes_of(matrix: Matrix) -> int:
    if isinstance(matrix, np.ndarray):
        return matrix.nbytes
    return int(matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes)
