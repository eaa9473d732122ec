"""A node to explain, in a stored graph or in one that a request has changed."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from steadygraph.models.estimators.batch import Floats, Nodes
from steadygraph.models.features.edit import Edit
from steadygraph.models.review.fields import Row, dense
from steadygraph.models.serving.change import Change
from steadygraph.models.serving.classifier import weights_in
from steadygraph.models.serving.copies import Messages, copies
from steadygraph.models.serving.replay import ReplayBatch
from steadygraph.models.serving.rows import Positions, Reals, SparseRows
from steadygraph.models.serving.state import ServingState
from steadygraph.models.tasks.timeline import Timeline

_MOST_ECHOES = 12
_ECHO_LINKS = 300
_MOST_CELLS = 4_000_000


@dataclass(frozen=True)
class Setting:
    """A graph, and what a request changes in it."""

    state: ServingState
    change: Change | None = None
    edit: Edit = field(default_factory=Edit)
    new_ids: list[str] = field(default_factory=list)

    def names(self, nodes: Positions) -> list[str]:
        return self.state.names(np.asarray(nodes), self.new_ids)

    def links(self, node: int) -> tuple[Positions, Reals]:
        """A node's neighbours, and the weights of the edges to them."""
        rows, place = SparseRows.of(self.state.graph.adjacency, np.array([node])), 0
        if self.change is not None and node in self.change.nodes:
            rows, place = self.change.rows, int(np.argmax(self.change.nodes == node))
        theirs = slice(*rows.starts[place : place + 2])
        weights = weights_in(rows.weights[theirs], self.state.model.classifier.weight_unit)
        return rows.columns[theirs], weights.astype(np.float64)

    def heard_by(self, node: int) -> Messages:
        if self._timeline is None:
            neighbours, weights = self.links(node)
            return neighbours, neighbours, weights
        _, senders, through = self._timeline.heard(np.array([node]))
        return senders, through, np.ones(len(senders))

    @cached_property
    def _timeline(self) -> Timeline | None:
        return self.state.timeline_after(self.change, self.edit)

    def row(self, node: int) -> Row:
        state, edit, table = self.state, self.edit, np.empty(0, np.float32)
        if state.table is not None:
            table = state.table.rows(np.array([node]), edit)[0]
        if edit.features is not None and node in edit.nodes:
            return Row.of(edit.features, np.flatnonzero(edit.nodes == node), table[None])[0]
        return Row.of(state.features, np.array([node]), table[None])[0]

    def is_guarded(self, node: int) -> bool:
        if self.edit.features is not None and node in self.edit.nodes:
            guarded = self.state.model.guarded(self.edit.features)
            return guarded is not None and bool(guarded[self.edit.nodes == node][0])
        guarded = self.state.recording().batch.guarded if self.state.is_recorded else None
        return guarded is not None and bool(guarded[node])


class Subject:
    def __init__(self, setting: Setting, node: int) -> None:
        self.setting, self.node = setting, node
        self.name, self.row = setting.names(np.array([node]))[0], setting.row(node)
        self.neighbours = setting.links(node)[0]

    def without(self, neighbour: int) -> Row:
        """The node's inputs, had it no edge to this neighbour."""
        state, edit, row = self.setting.state, self.setting.edit, self.row
        if (transform := state.model.classifier.transform).structural:
            others = self.setting.names(self.neighbours[self.neighbours != neighbour])
            row = replace(row, x=dense(transform.apply_neighbours([others]).x)[0])
        if state.table is None:
            return row
        pair, added = np.array([self.node, neighbour]), edit.added
        if added is not None:
            between = np.isin(added.source, pair) & np.isin(added.target, pair)
            added = added.take(np.flatnonzero(~between | (added.source == added.target)))
        edit = replace(edit, added=added, removed=np.vstack([edit.removed, pair]))
        return replace(row, table=state.table.rows(pair[:1], edit)[0])

    def batches(
        self, x: Floats, table: Floats, without: Positions
    ) -> list[tuple[ReplayBatch, int]]:
        """Batches whose first nodes are these variants of the node, and how many each has."""
        state, (echoes, sent) = self.setting.state, self._echoes
        recorded, degrees = state.recording().batch, state.recording().spread.degrees
        rows = [self.setting.row(each) for each in sent.tolist()]
        guarded = [self.setting.is_guarded(each) for each in (self.node, *sent.tolist())]
        own, batches = np.append(self.node, echoes), []
        size = max(_MOST_CELLS // ((x.shape[1] + table.shape[1]) * len(own)), 1)
        for start in range(0, len(without), size):
            some = slice(start, start + size)
            count = len(without[some])
            xs = np.vstack([x[some], *(np.tile(row.x, (count, 1)) for row in rows)])
            tables = np.vstack([table[some], *(np.tile(row.table, (count, 1)) for row in rows)])
            nodes = Nodes(
                pl.repeat(self.name, len(xs), eager=True),
                xs if isinstance(state.features.x, np.ndarray) else sparse.csr_array(xs),
                None if state.table is None else tables,
                np.repeat(guarded, count),
            )
            region = copies(own, without[some], self.setting.heard_by, degrees)
            batches.append((ReplayBatch(nodes, region, recorded), count))
        return batches

    @cached_property
    def _echoes(self) -> tuple[Positions, Positions]:
        """The senders to compute again for each variant, and those of them that the request sent.

        The sent ones have no valid record. Of the others, those with the fewest edges return the
        largest part of a change.
        """
        senders = np.unique(self.setting.heard_by(self.node)[0])
        was_sent = np.isin(senders, self.setting.edit.nodes)
        is_new = senders >= self.setting.state.graph.node_count
        sent = senders[was_sent][np.argsort(~is_new[was_sent], kind="stable")][:100]
        others, starts = senders[~was_sent], self.setting.state.graph.adjacency.indptr
        degrees = starts[others + 1] - starts[others]
        order = np.argsort(degrees, kind="stable")[:_MOST_ECHOES]
        return np.append(sent, others[order[np.cumsum(degrees[order]) <= _ECHO_LINKS]]), sent
