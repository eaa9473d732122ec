"""A model's training graph, prepared once so that no request has to go through all of it."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from steadygraph.config.params import required
from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import Graph, Matrix
from steadygraph.models.anomaly.evidence import Evidence
from steadygraph.models.estimators.batch import Floats, Nodes
from steadygraph.models.estimators.estimator import Prediction
from steadygraph.models.features.edit import Edit
from steadygraph.models.features.editable_table import EditableTable
from steadygraph.models.features.events import editable_table
from steadygraph.models.features.history import History
from steadygraph.models.features.lazy_table import Table
from steadygraph.models.nn.ops.view import weighted_degrees
from steadygraph.models.serving import earlier
from steadygraph.models.serving.change import Change
from steadygraph.models.serving.classifier import weights_in
from steadygraph.models.serving.ids import IdIndex
from steadygraph.models.serving.region import Region, Spread
from steadygraph.models.serving.replay import RecordingBatch, ReplayBatch
from steadygraph.models.serving.rows import Positions, with_rows
from steadygraph.models.serving.stored_model import StoredModel, evidence_of
from steadygraph.models.tasks.timeline import Timeline
from steadygraph.models.training.dataset import event_times

TOLERANCE = 1e-3
"""How far probabilities and β may be from those of a pass over the whole changed graph."""

# With these, the worst error in random changes to Cora and to generated graphs is about 1e-4.
_FIRST_LEAK = 6e-3
_LEAK_FACTOR = 8
_NEGLIGIBLE_LEAK = 1e-5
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
        classifier = model.classifier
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
            spread = Spread(batch.adjacency, weighted_degrees(batch.adjacency), hops, loop_weight)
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
        ids, count = self.graph.ids, self.graph.node_count
        return [ids[node] if node < count else new_ids[node - count] for node in nodes.tolist()]

    def timeline_after(self, change: Change | None, edit: Edit) -> Timeline | None:
        """None unless nodes hear only from earlier ones."""
        if (stored := self.recording().timeline) is None or change is None:
            return stored
        times = np.where(edit.nodes < self.graph.node_count, stored.times_of(edit.nodes), -np.inf)
        if edit.times is not None:
            times = event_times(edit.times, self.model.classifier.featurizer)
        return earlier.revised(stored, self.graph.adjacency, change, edit, times)

    def read(
        self, change: Change, sent: int, edit: Edit, new_ids: list[str]
    ) -> tuple[Prediction, Evidence]:
        """About the first `sent` nodes of `change`. Those of `edit` are its first, too."""
        classifier, recording = self.model.classifier, self.recording()
        if (timeline := self.timeline_after(change, edit)) is not None:
            core, changed = earlier.around(timeline, change.nodes, sent, recording.spread)
        else:
            weights = weights_in(change.rows.weights, classifier.weight_unit)
            change = replace(change, rows=replace(change.rows, weights=weights))
            if self.table is not None:  # One more row changes the activity of both its ends.
                change = replace(change, sizes=np.ones(len(change.nodes)))
            core, changed = recording.spread.around(change, sent), len(change.nodes)

        ids = pl.Series(self.names(core.inner, new_ids), dtype=pl.String)
        edited, unedited = required(edit.features), core.inner[len(edit.nodes) :]
        guarded, table = self.model.guarded(edited), None
        if self.table is None:
            changed = len(edit.nodes)
        else:
            table = self._table_rows(self.table, core.inner[:changed], sent, edit)
        if guarded is not None:
            guarded = np.concatenate([guarded, required(recording.batch.guarded)[unedited]])
        x = with_rows(edited.x, self.features.x, core.inner[len(edit.nodes) : changed])
        nodes = Nodes(ids[:changed], x, table, None if guarded is None else guarded[:changed])

        # Beside a table, a walk of two hops cannot leave the core and return.
        if timeline is not None or (self.table is not None and classifier.hops <= 2):
            estimate = classifier.estimate(ReplayBatch(nodes, core, recording.batch))
        else:
            estimate = self._settle(core, change, sent, nodes)
        features, edges = self._followed_by(edited, unedited), core.edges_of_first(sent)
        return estimate, evidence_of(classifier, estimate, features, edges, ids, guarded)

    def _table_rows(
        self, source: EditableTable | History, nodes: Positions, sent: int, edit: Edit
    ) -> Floats:
        """Nodes that were not sent pass on only their local columns, which cost far less."""
        table = with_rows(source.rows(nodes[:sent], edit), self.stored_table, nodes[sent:])
        if len(nodes) > sent:
            local = source.local_rows(nodes[sent:], edit)
            table[sent:, : local.shape[1]] = local
        return np.asarray(table)

    def _followed_by(self, changed: Features, others: Positions) -> Features:
        stored = self.features
        x = with_rows(changed.x, stored.x, others)
        return replace(
            changed,
            x=x,
            raw=x if stored.raw is stored.x else with_rows(changed.raw, stored.raw, others),
            missing=np.concatenate([changed.missing, stored.missing[others]]),
            blank=np.concatenate([changed.blank, stored.blank[others]]),
            values=np.concatenate([changed.values, stored.values[others]]),
        )

    def _settle(self, core: Region, change: Change, sent: int, changed: Nodes) -> Prediction:
        """Widen the region until the answer stops moving.

        The leak knows only the edges. Comparing answers also takes in how large the change is,
        and how sensitive the network. Each round cuts the leak, and so the error, several times,
        so what remains is a fraction of the last round's move.
        """
        classifier, recording = self.model.classifier, self.recording()
        # Growth serves the leakiest nodes first, so in a batch the others need a head start.
        region, leak = recording.spread.grown(core, change, _FIRST_LEAK / min(sent, _LEAK_FACTOR))
        estimate = classifier.estimate(ReplayBatch(changed, region, recording.batch))
        while leak > _NEGLIGIBLE_LEAK:
            region, leak = recording.spread.grown(region, change, leak / _LEAK_FACTOR)
            batch = ReplayBatch(changed, region, recording.batch)
            before, estimate = estimate, classifier.estimate(batch)
            if self._distance(before, estimate, sent) < TOLERANCE / 2:
                break
        return estimate

    def _distance(self, first: Prediction, second: Prediction, count: int) -> float:
        probabilities = self.model.classifier.calibration.probabilities
        gap = np.abs(
            probabilities(first.logits[:count]) - probabilities(second.logits[:count])
        ).max()
        if first.beta is not None and second.beta is not None:
            gap = max(gap, np.abs(first.beta[:count] - second.beta[:count]).max())
        return float(gap)


def _bytes_of(matrix: Matrix) -> int:
    if isinstance(matrix, np.ndarray):
        return matrix.nbytes
    return int(matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes)
