"""A node to explain, in a stored graph or in one that a request has changed."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from steadygraph.models.estimators.batch import Floats, Nodes
from steadygraph.models.review.fields import Row, dense
from steadygraph.models.serving.copies import copies
from steadygraph.models.serving.replay import ReplayBatch
from steadygraph.models.serving.rows import Positions
from steadygraph.models.serving.tail import Tail

_MOST_ECHOES = 12
_ECHO_LINKS = 300
_MOST_CELLS = 4_000_000


class Subject:
    def __init__(self, tail: Tail, node: int) -> None:
        self.tail, self.node = tail, node
        self.name, self.row = tail.names(np.array([node]))[0], tail.row(node)
        self.neighbours = tail.links(node)[0]

    def without(self, neighbour: int) -> Row:
        """The node's inputs, had it no edge to this neighbour."""
        state, edit, row = self.tail.state, self.tail.edit, self.row
        if (transform := state.model.classifier.transform).structural:
            others = self.tail.names(self.neighbours[self.neighbours != neighbour])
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
        state, (echoes, sent) = self.tail.state, self._echoes
        recorded, degrees = state.recording().batch, state.recording().batch.degrees
        rows = [self.tail.row(each) for each in sent.tolist()]
        guarded = [self.tail.is_guarded(each) for each in (self.node, *sent.tolist())]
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
            region = copies(own, without[some], self.tail.heard_by, degrees)
            batches.append((ReplayBatch(nodes, region, recorded), count))
        return batches

    @cached_property
    def _echoes(self) -> tuple[Positions, Positions]:
        """The senders to compute again for each variant, and those of them that the request sent.

        The sent ones have no valid record. Of the others, those with the fewest edges return the
        largest part of a change.
        """
        senders = np.unique(self.tail.heard_by(self.node)[0])
        was_sent = np.isin(senders, self.tail.edit.nodes)
        is_new = senders >= self.tail.state.graph.node_count
        sent = senders[was_sent][np.argsort(~is_new[was_sent], kind="stable")][:100]
        others, starts = senders[~was_sent], self.tail.state.graph.adjacency.indptr
        degrees = starts[others + 1] - starts[others]
        order = np.argsort(degrees, kind="stable")[:_MOST_ECHOES]
        return np.append(sent, others[order[np.cumsum(degrees[order]) <= _ECHO_LINKS]]), sent
