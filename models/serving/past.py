"""Scores a stream of events from what the earlier ones sent.

An event hears only earlier ones, so what it sends at each hop is computed once and then kept. Only
a late event changes whom others hear. Those after it are marked stale, and are computed again when
a new event comes to hear them.
"""

from dataclasses import replace

import numpy as np
import polars as pl
import torch

from steadygraph.config.params import required
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.chunks import chunks
from steadygraph.graphs.graph import UNLABELLED, Matrix
from steadygraph.models.estimators.batch import Batch, Floats, Nodes
from steadygraph.models.estimators.ensemble import weighted_sum
from steadygraph.models.estimators.trees import Trees
from steadygraph.models.features.edit import Edit, put
from steadygraph.models.features.events import EventFeaturizer
from steadygraph.models.features.history import History
from steadygraph.models.serving.region import Region
from steadygraph.models.serving.replay import RecordingBatch, ReplayBatch
from steadygraph.models.serving.rows import PatchedRows, Positions, SparseRows, with_rows, written
from steadygraph.models.serving.state import ServingState
from steadygraph.models.training.dataset import times_of

_EVENTS_AT_ONCE = 8192
_MOST_REFRESHED = 4096
"""Beyond its second hop, a deep network computes no more stale events than this at once."""
_NO_EDGES = SparseRows.empty(0).as_matrix(0)


class Past:
    def __init__(self, state: ServingState) -> None:
        self._state, classifier, count = state, state.model.classifier, state.graph.node_count
        self._estimator, self._hops = classifier.estimator, classifier.estimator.hops
        self._networks = [each for each in self._estimator.members if not isinstance(each, Trees)]
        if not self._networks:
            return
        self._history = state.table if isinstance(state.table, History) else _history_of(state)
        x = state.features.x
        self._x, self._no_x = x if isinstance(x, np.ndarray) else PatchedRows(x), x[:0]
        self._recorded = RecordingBatch(Nodes(pl.Series(), self._no_x), _NO_EDGES)
        self._recorded.guarded = state.model.guarded(state.features)
        self._times = times_of(state.graph, classifier.featurizer)
        self._latest = np.maximum.accumulate(self._times)
        """For each node, the latest time up to its position."""
        self._stale = np.zeros(count, bool)
        events = np.flatnonzero(self._times > -np.inf)
        events = events[np.argsort(self._times[events], kind="stable")]
        for chunk in chunks(len(events), _EVENTS_AT_ONCE):
            self.pass_messages(events[chunk])

    def add(self, edit: Edit, entities: list[str]) -> None:
        """New events, and then new entities with these ids. The events must pass messages next."""
        if (table := self._state.table) is not None:
            table.apply(edit)
        if entities and isinstance(table, History):
            table.name(pl.Series(entities), int(edit.nodes[-len(entities)]))
        if not self._networks:
            return
        if self._history is not table:
            self._history.apply(edit)
        nodes, times, count = edit.nodes, required(edit.times), int(edit.nodes[0])
        if (earliest := np.fmin.reduce(times)) < self._latest[count - 1]:
            later = slice(self._latest[:count].searchsorted(earliest, "right"), count)
            self._stale[later] |= self._times[later] > earliest
        latest = np.fmax(np.fmax.accumulate(times), self._latest[count - 1])
        self._times, self._latest = put(self._times, nodes, times), put(self._latest, nodes, latest)
        self._stale, features = put(self._stale, nodes, False), required(edit.features)
        if (guarded := self._state.model.guarded(features)) is not None:
            self._recorded.guarded = put(required(self._recorded.guarded), nodes, guarded)
        if self._estimator.reads_features:
            self._x = written(self._x, nodes, features.x)

    def score(self, events: Positions, ids: list[str], x: Matrix) -> tuple[Floats, Floats | None]:
        """Their logits, and their rows of the table."""
        state, estimator = self._state, self._estimator
        rows = None if state.table is None else state.table.rows(events)
        alone = Batch(Nodes(pl.Series(ids, dtype=pl.String), x, rows), _NO_EDGES)
        alone.with_own_logits = False
        of_networks = iter(self.pass_messages(events, alone.nodes))
        logits = [
            next(of_networks) if each in self._networks else each.estimate(alone).logits
            for each in estimator.members
        ]
        blend = weighted_sum(estimator.weights, logits)
        return blend if rows is None else state.model.classifier.leaning(blend, rows), rows

    def pass_messages(self, events: Positions, given: Nodes | None = None) -> list[Floats]:
        """The logits of each network. Without the `given` inputs, only the messages are right."""
        if not self._networks:
            return []
        (region, is_whole), count = self._around(events), len(events)
        batch = ReplayBatch(self._inputs(region.inner, given), region, self._recorded)
        batch.with_own_logits = False
        with torch.inference_mode():
            logits = [network.estimate(batch).logits[:count] for network in self._networks]
        batch.keep(len(region.inner) if is_whole else count)
        self._stale[region.inner[count:]] = not is_whole
        return logits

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

    def _inputs(self, nodes: Positions, first: Nodes | None) -> Nodes:
        """Messages are made from the table's local columns, so the others may stay zero."""
        state, guarded = self._state, self._recorded.guarded
        guarded = None if guarded is None else guarded[nodes]
        if first is not None and len(first.ids) == len(nodes):
            return replace(first, guarded=guarded)
        x, table = self._no_x, None
        if self._estimator.reads_features:
            x = with_rows(x, self._x, nodes)
        if state.table is not None:
            local, width = state.table.local_rows(nodes), required(state.stored_table).shape[1]
            table = np.pad(local, ((0, 0), (0, width - local.shape[1])))
            if first is not None:
                table[: len(first.ids)] = required(first.table)[:]
        return Nodes(pl.Series().clear(len(nodes)), x, table, guarded)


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
