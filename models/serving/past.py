"""Scores a stream of events from what the earlier ones sent.

An event hears only earlier ones, so what it sends at each hop is computed once and then kept. Only
a late event changes whom others hear. Those after it are marked stale, and are computed again when
a new event comes to hear them.
"""

import numpy as np
import polars as pl

from steadygraph.config.params import required
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.graph import UNLABELLED
from steadygraph.models.estimators.batch import Batch, Floats, Nodes
from steadygraph.models.features.edit import Edit, put
from steadygraph.models.features.events import EventFeaturizer
from steadygraph.models.features.history import History
from steadygraph.models.serving.region import Region
from steadygraph.models.serving.replay import ReplayBatch
from steadygraph.models.serving.rows import (
    PatchedRows,
    Positions,
    SparseRows,
    with_rows,
    written,
)
from steadygraph.models.serving.state import ServingState
from steadygraph.models.training.dataset import event_times

_MOST_REFRESHED = 4096
"""Beyond its second hop, a deep network computes no more stale events than this at once."""


class Past:
    def __init__(self, state: ServingState) -> None:
        self._state, classifier, graph = state, state.model.classifier, state.graph
        self._classifier, self._hops = classifier, classifier.hops
        if not self._hops:
            return
        self._recorded = state.recording().batch
        self._recorded.computed.clear()  # A stale event's inputs are made again, to save memory.
        self._history = state.table if isinstance(state.table, History) else _history_of(state)
        x = state.features.x
        self._x = x if isinstance(x, np.ndarray) else PatchedRows(x)
        self._times = event_times(required(graph.node_times), classifier.featurizer)
        self._latest = np.maximum.accumulate(self._times)
        """For each node, the latest time up to its position."""
        self._stale = np.zeros(graph.node_count, bool)

    def add(self, edit: Edit) -> None:
        """The nodes of the edit are all new."""
        if (table := self._state.table) is not None:
            table.apply(edit)
        if not self._hops:
            return
        if self._history is not table:
            self._history.apply(edit)
        nodes, times, count = edit.nodes, required(edit.times), int(edit.nodes[0])
        if (earliest := np.fmin.reduce(times)) < self._latest[count - 1]:
            later = slice(self._latest[:count].searchsorted(earliest, "right"), count)
            self._stale[later] |= self._times[later] > earliest
        latest = np.fmax(np.fmax.accumulate(times), self._latest[count - 1])
        self._times, self._latest = put(self._times, nodes, times), put(self._latest, nodes, latest)
        self._stale = put(self._stale, nodes, False)
        if self._classifier.estimator.reads_features:
            self._x = written(self._x, nodes, required(edit.features).x)

    def score(self, edit: Edit, ids: list[str]) -> tuple[Floats, Floats | None]:
        """The logits and the table's rows of the first nodes of the edit that was added last."""
        state, features, count = self._state, required(edit.features), len(ids)
        events, guarded = edit.nodes[:count], state.model.guarded(features)
        rows = None if state.table is None else state.table.rows(events)
        x = features.x if count == len(edit.nodes) else features.x[:count]
        nodes = Nodes(pl.Series(ids), x, rows, None if guarded is None else guarded[:count])
        if not self._hops:
            alone = Batch(nodes, SparseRows.empty(count).as_matrix(count))
            return self._logits(alone, count), rows
        region, is_whole = self._around(events)
        if len(stale := region.inner[count:]):
            nodes = self._followed_by(nodes, stale)
        batch = ReplayBatch(nodes, region, self._recorded)
        logits = self._logits(batch, count)
        batch.keep(len(region.inner) if is_whole else count)
        self._stale[stale] = not is_whole
        return logits, rows

    def _logits(self, batch: Batch, count: int) -> Floats:
        batch.with_own_logits, table = False, batch.nodes.table
        logits = self._classifier.estimator.estimate(batch).logits[:count]
        return logits if table is None else self._classifier.leaning(logits, table[:count])

    def _around(self, events: Positions) -> tuple[Region, bool]:
        """The events and the stale ones that they depend on; and whether those hear no others."""
        inner, ring, places, senders = events, events, [], []
        for hop in range(self._hops + 1):
            place, heard, _ = self._history.heard(ring)
            places.append(place + len(inner) - len(ring))
            senders.append(heard)
            if len(ring := heard[self._stale[heard]]):
                ring = np.setdiff1d(ring, inner)
            is_large = hop >= 2 and len(inner) + len(ring) > len(events) + _MOST_REFRESHED
            if not len(ring) or hop == self._hops or is_large:
                break
            inner = np.concatenate([inner, ring])
        rows = SparseRows.counting(np.concatenate(places), np.concatenate(senders), len(inner))
        return Region.of(inner, rows, self._recorded.degrees), not len(ring)

    def _followed_by(self, new: Nodes, stale: Positions) -> Nodes:
        """Messages are made from the table's local columns, so the others stay zero."""
        state, x, table, guarded = self._state, new.x, new.table, new.guarded
        if self._classifier.estimator.reads_features:
            x = with_rows(x, self._x, stale)
        if state.table is not None:
            local = state.table.local_rows(stale)
            table = np.pad(required(table)[:], ((0, len(stale)), (0, 0)))
            table[-len(stale) :, : local.shape[1]] = local
        if guarded is not None:
            guarded = np.append(guarded, required(self._recorded.guarded)[stale])
        return Nodes(new.ids.extend_constant("", len(stale)), x, table, guarded)


def _history_of(state: ServingState) -> History:
    """For a model that reads none, only to tell whom an event hears."""
    graph, transform = state.graph, state.model.classifier.transform
    unlabelled = np.full(graph.node_count, UNLABELLED, np.int32)
    if (fitted := EventFeaturizer.fit(graph, transform, state.features, (), unlabelled)) is None:
        raise InvalidInputError(
            "A network cannot follow this table's events as they arrive. Train the model 'trees'.",
            code="unsupported_model",
        )
    return fitted[1]
