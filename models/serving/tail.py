"""Nodes and edges laid over a stored graph. A what-if throws them away, and a stream keeps them.

A network runs again only on a region around them, whose boundary sends what it did before.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from steadygraph.config.params import required
from steadygraph.graphs.features.transform import Features
from steadygraph.models.anomaly.evidence import Evidence
from steadygraph.models.estimators.batch import Floats, Nodes
from steadygraph.models.estimators.estimator import Prediction
from steadygraph.models.features.edit import Edit
from steadygraph.models.review.fields import Row
from steadygraph.models.serving import earlier
from steadygraph.models.serving.change import NO_CHANGE, Change, apply_edges
from steadygraph.models.serving.classifier import weights_in
from steadygraph.models.serving.copies import Messages
from steadygraph.models.serving.region import Region
from steadygraph.models.serving.replay import ReplayBatch
from steadygraph.models.serving.rows import Positions, Reals, with_rows
from steadygraph.models.serving.state import TOLERANCE, ServingState
from steadygraph.models.serving.stored_model import evidence_of
from steadygraph.models.tasks.timeline import Timeline, pair_keys
from steadygraph.models.training.dataset import event_times

# With these, the worst error in random changes to Cora and to generated graphs is about 1e-4.
_FIRST_LEAK = 6e-3
_LEAK_FACTOR = 8
_NEGLIGIBLE_LEAK = 1e-5


@dataclass(frozen=True)
class Tail:
    """The first `sent` nodes of `change` are scored. Those of `edit` are its first, too."""

    state: ServingState
    change: Change = NO_CHANGE
    edit: Edit = field(default_factory=Edit)
    new_ids: list[str] = field(default_factory=list)
    sent: int = 0

    @classmethod
    def of(cls, state: ServingState, edit: Edit, new_ids: list[str], sent: int) -> Self:
        """For an edit without weights."""
        added = required(edit.added)
        pairs = np.c_[added.source, added.target].astype(np.int64)
        gone = edit.removed[~np.isin(pair_keys(*edit.removed.T), pair_keys(*pairs.T))]
        ends = np.concatenate([pairs, gone])
        nodes = np.concatenate([edit.nodes, np.setdiff1d(ends, edit.nodes)])
        places = (order := nodes.argsort())[nodes.searchsorted(ends, sorter=order)]
        weights = np.repeat([np.nan, 0], [len(pairs), len(gone)])
        change = apply_edges(state.links, nodes, sent, places, weights)
        return cls(state, replace(change, warnings=[]), edit, new_ids, sent)

    def names(self, nodes: Positions) -> list[str]:
        return self.state.names(nodes, self.new_ids)

    def links(self, node: int) -> tuple[Positions, Reals]:
        """A node's neighbours, and the weights of the edges to them."""
        place = np.flatnonzero(self.change.nodes == node)
        row = self.change.rows.take(place) if len(place) else self.state.links[np.array([node])]
        weights = weights_in(row.weights, self.state.model.classifier.weight_unit)
        return row.columns, weights.astype(np.float64)

    def heard_by(self, node: int) -> Messages:
        if self._timeline is None:
            neighbours, weights = self.links(node)
            return neighbours, neighbours, weights
        _, senders, through = self._timeline.heard(np.array([node]))
        return senders, through, np.ones(len(senders))

    def row(self, node: int) -> Row:
        state, nodes, table = self.state, np.array([node]), np.empty((1, 0), np.float32)
        if state.table is not None:
            table = state.table.rows(nodes, self.edit)
        if len(place := np.flatnonzero(self.edit.nodes == node)):
            return Row.of(required(self.edit.features), place, table)[0]
        return Row.of(state.features, nodes, table)[0]

    def is_guarded(self, node: int) -> bool:
        if len(place := np.flatnonzero(self.edit.nodes == node)):
            guarded, node = self.inputs.guarded, place[0]
        else:
            guarded = self.state.recording().batch.guarded if self.state.is_recorded else None
        return guarded is not None and bool(guarded[node])

    @property
    def estimate(self) -> Prediction:
        return self._pass[0]

    def evidence(self) -> Evidence:
        core, state = self._core[0], self.state
        features = _followed_by(
            required(self.edit.features), state.features, core.inner[len(self.edit.nodes) :]
        )
        edges, guarded = core.edges_of_first(self.sent), self._pass[1].guarded
        guarded = None if guarded is None else guarded[: len(core.inner)]
        ids = pl.Series(self.names(core.inner), dtype=pl.String)
        return evidence_of(state.model.classifier, self.estimate, features, edges, ids, guarded)

    def keep(self) -> None:
        """Makes it part of the state, for a model whose nodes hear all their neighbours."""
        batch, state = self._pass[1], self.state
        batch.keep(len(batch.region.inner))
        state.recording().spread.degrees = state.recording().batch.degrees
        state.links.replace(self.change.nodes, self.change.rows)
        state.index.add(self.new_ids)
        if state.table is not None:
            state.table.apply(self.edit)

    @cached_property
    def _timeline(self) -> Timeline | None:
        """None unless nodes hear only from earlier ones."""
        state, edit = self.state, self.edit
        if (stored := state.recording().timeline) is None or not len(self.change.nodes):
            return stored
        times = np.where(edit.nodes < state.graph.node_count, stored.times_of(edit.nodes), -np.inf)
        if edit.times is not None:
            times = event_times(edit.times, state.model.classifier.featurizer)
        return earlier.revised(stored, state.graph.adjacency, self.change, edit, times)

    @cached_property
    def _core(self) -> tuple[Region, int]:
        """The changed nodes with all that the sent ones hear, and how many have new inputs."""
        state, change = self.state, self.change
        spread = state.recording().spread
        if (timeline := self._timeline) is not None:
            core, changed = earlier.around(timeline, change.nodes, self.sent, spread)
        else:
            core, changed = spread.around(change, self.sent), len(change.nodes)
        return core, len(self.edit.nodes) if state.table is None else changed

    @cached_property
    def inputs(self) -> Nodes:
        """The nodes whose inputs are new."""
        state, edited = self.state, required(self.edit.features)
        nodes = self._core[0].inner[: self._core[1]]
        unedited, guarded = nodes[len(self.edit.nodes) :], state.model.guarded(edited)
        if guarded is not None:
            guarded = np.append(guarded, required(state.recording().batch.guarded)[unedited])
        ids = pl.Series(self.names(nodes), dtype=pl.String)
        x = with_rows(edited.x, state.features.x, unedited)
        return Nodes(ids, x, self._table_rows(nodes), guarded)

    def _table_rows(self, nodes: Positions) -> Floats | None:
        """Nodes that were not sent pass on only their local columns, which cost far less."""
        if (source := self.state.table) is None:
            return None
        sent, others = nodes[: self.sent], nodes[self.sent :]
        # A new node that was not sent is an entity, whose row nobody reads.
        stored = others.clip(max=self.state.graph.node_count - 1)
        table = with_rows(source.rows(sent, self.edit), self.state.stored_table, stored)
        if len(others):
            local = source.local_rows(others, self.edit)
            table[self.sent :, : local.shape[1]] = local
        return np.asarray(table)

    @cached_property
    def _pass(self) -> tuple[Prediction, ReplayBatch]:
        """Widens the region until the answer stops moving.

        The leak knows only the edges. Comparing answers also takes in how large the change is,
        and how sensitive the network. Each round cuts the leak, and so the error, several times,
        so what remains is a fraction of the last round's move.
        """
        state, change, region = self.state, self.change, self._core[0]
        recording = state.recording()
        # Beside a table, a walk of two hops cannot leave the core and return.
        if recording.timeline or (state.table and state.model.classifier.hops <= 2):
            return self._run(region)
        if state.table is not None:  # One more row changes the activity of both its ends.
            change = replace(change, sizes=np.ones(len(change.nodes)))
        # Growth serves the leakiest nodes first, so in a batch the others need a head start.
        most = _FIRST_LEAK / min(self.sent, _LEAK_FACTOR)
        region, leak = recording.spread.grown(region, change, most)
        estimate, batch = self._run(region)
        while leak > _NEGLIGIBLE_LEAK:
            region, leak = recording.spread.grown(region, change, leak / _LEAK_FACTOR)
            before, (estimate, batch) = estimate, self._run(region)
            if self._distance(before, estimate) < TOLERANCE / 2:
                break
        return estimate, batch

    def _run(self, region: Region) -> tuple[Prediction, ReplayBatch]:
        batch = ReplayBatch(self.inputs, region, self.state.recording().batch)
        return self.state.model.classifier.estimate(batch), batch

    def _distance(self, first: Prediction, second: Prediction) -> float:
        probabilities, sent = self.state.model.classifier.calibration.probabilities, self.sent
        gap = np.abs(probabilities(first.logits[:sent]) - probabilities(second.logits[:sent])).max()
        if first.beta is not None and second.beta is not None:
            gap = max(gap, np.abs(first.beta[:sent] - second.beta[:sent]).max())
        return float(gap)


def _followed_by(changed: Features, stored: Features, others: Positions) -> Features:
    x = with_rows(changed.x, stored.x, others)
    return replace(
        changed,
        x=x,
        raw=x if stored.raw is stored.x else with_rows(changed.raw, stored.raw, others),
        missing=np.concatenate([changed.missing, stored.missing[others]]),
        blank=np.concatenate([changed.blank, stored.blank[others]]),
        values=np.concatenate([changed.values, stored.values[others]]),
    )
