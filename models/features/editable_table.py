"""Rows of the table on a graph that a request has changed, without going through all of it."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.edges import Incidence
from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import Graph
from steadygraph.models.features.edge_lists import (
    EdgeLists,
    Positions,
    build_edge_lists,
    distinct,
    excerpt_of,
    rows_at,
)
from steadygraph.models.features.edit import Edit, put
from steadygraph.models.features.featurizer import Featurizer, Known
from steadygraph.models.features.labels import VisibleLabels, visible_labels
from steadygraph.models.features.layout import Coded, Times
from steadygraph.models.features.lazy_table import Table, table_of
from steadygraph.models.kernels.jit import Floats
from steadygraph.models.tasks.timeline import pair_keys

_SPARE = 1024


class EditableTable:
    """Keeps a graph's index with spare room at the end of its arrays.

    An edit writes new edge lists into that room. Its nodes point there until the rows are made, or
    for good if it is applied.
    """

    def __init__(
        self, featurizer: Featurizer, graph: Graph, features: Features, known: Known
    ) -> None:
        self._featurizer, self._stored = featurizer, graph.edges
        self._index = featurizer.index(graph, features, known)
        self._nodes, self._entries = graph.node_count, len(self._index.edges.other)
        self._by_end = self._stored.leaving, self._stored.arriving
        self._added = featurizer.plan.layout.code(self._stored.take(np.empty(0, np.int64)))
        self._added_count, self._added_at = 0, defaultdict[int, list[int]](list)
        self._lock = threading.Lock()
        self._make_room(self._nodes + 1, self._entries + 1)

    @property
    def size_bytes(self) -> int:
        return sum(each.nbytes for each in (*self._by_node, *self._index.edges[2:]))

    def table(self) -> Table:
        """Of all stored nodes. A large one makes its rows when they are asked for."""
        with self._lock:
            whole = self._featurizer.for_all_nodes(self._index)
        means, labelled = whole.means, whole.labelled

        def make(nodes: Positions) -> Floats:
            with self._lock:  # The arrays may have grown since, and the old ones are let go.
                index = self._index._replace(means=means, labelled=labelled)
                return self._featurizer.transform(index, nodes)

        return table_of(make, self._nodes, len(self._featurizer.columns))

    def rows(self, nodes: NDArray[np.integer], edit: Edit | None = None) -> Floats:
        """The rows that `Featurizer.table` would give these nodes on the edited graph."""
        with self._lock, self._edited(edit or Edit()) as count:
            return self._featurizer.transform(self._index, _inside(nodes, count))

    def local_rows(self, nodes: NDArray[np.integer], edit: Edit | None = None) -> Floats:
        """`rows(...)[:, :local_width]`, at a small part of its cost."""
        local = slice(self._featurizer.local_width)
        with self._lock, self._edited(edit or Edit()) as count:
            return self._featurizer.transform(self._index, _inside(nodes, count), columns=local)

    def apply(self, edit: Edit) -> None:
        """Keeps an edit that removes no pair. `table` no longer holds after that."""
        with self._lock, self._edited(edit, keep=True):
            pass
        edges = self._index.edges
        # The lists that were replaced are swept out once they fill half of the arrays.
        if self._entries > 4 * (len(self._stored) + self._added_count) + _SPARE:
            lists = excerpt_of(edges, np.arange(len(edges.starts)), edges.ends - edges.starts)
            edges = edges.take(lists.entries, lists.starts, lists.ends)
            self._index, self._entries = self._index._replace(edges=edges), len(lists.entries)

    def label(self, ids: pl.Series, nodes: Positions, classes: Known, since: Times) -> None:
        """A class of -1 takes a label back. `since` is NaN for one that has no time."""
        plan = self._featurizer.plan
        ticks = plan.layout.ticks(since if plan.earlier_labels else None, len(nodes))
        news = visible_labels(ids, classes, len(plan.classes), ticks)
        pairs: Iterator[Any] = zip(self._index.seen, news, strict=True)
        for array, values in pairs:
            array[nodes] = values
        if np.isfinite(ticks).any():
            self._index = self._index._replace(timed_labels=True)

    @contextmanager
    def _edited(self, edit: Edit, keep: bool = False) -> Iterator[int]:
        """Applies the edit to the index until the block ends, and gives the number of nodes."""
        layout, sent = self._featurizer.plan.layout, np.asarray(edit.nodes, np.int64)
        count = self._nodes + int((sent >= self._nodes).sum())
        added = layout.code(edit.added if edit.added is not None else self._stored.take(sent[:0]))
        removed = np.asarray(edit.removed, np.int64).reshape(-1, 2)
        changed = _inside(
            np.concatenate([sent, added.source, added.target, removed.ravel()]), count
        )
        if not len(changed):
            yield count
            return
        self._make_room(count, 0)
        then = self._index.times[sent]
        times = then if edit.times is None else layout.ticks(edit.times, len(sent))
        # Rows take times from their ends, so a node's new time reorders its partners' lists.
        edges, moved = self._index.edges, sent[times != then]
        entries = excerpt_of(edges, moved, edges.ends[moved] - edges.starts[moved]).entries
        changed = distinct(np.concatenate([changed, edges.other[entries]]))
        before = [each[changed] for each in self._by_node]
        try:
            self._index.times[sent] = times
            end = self._rebuild_lists(changed, self._rows_at(changed, removed, added))
            edges, times, shared, *_ = self._index
            width = len(self._featurizer.own.columns)
            if edit.features is not None:
                shared[sent, :width] = self._featurizer.own.table(edit.features)
            own = shared[changed, :width]
            shared[changed] = self._featurizer.shared(edges, changed, times[changed], own)
            yield count
            if keep:
                self._nodes, self._entries, before = count, end, []
                self._remember(added)
        finally:
            for array, values in zip(self._by_node, before, strict=False):
                array[changed] = values

    def _remember(self, added: Coded) -> None:
        rows = np.arange(len(added.source)) + self._added_count
        columns: Iterator[Any] = zip(self._added, added, strict=True)
        self._added = Coded._make(put(old, rows, new) for old, new in columns)
        self._added_count += len(rows)
        for end in (added.source, added.target):
            for node, row in zip(end.tolist(), rows.tolist(), strict=True):
                self._added_at[node].append(row)

    @property
    def _by_node(self) -> tuple[NDArray[Any], ...]:
        edges, times, shared, seen, *_ = self._index
        return edges.starts, edges.ends, times, shared, *seen

    def _rows_at(self, nodes: Positions, removed: Positions, added: Coded) -> Coded:
        """All edge rows of these nodes after the edit."""
        stored = nodes[nodes < self._stored.node_count]
        rows = distinct(np.concatenate([rows_at(each, stored) for each in self._by_end]))
        later = sorted({row for node in nodes.tolist() for row in self._added_at.get(node, ())})
        first = self._featurizer.plan.layout.code(self._stored.take(rows))
        parts: list[Any] = [first, [column[later] for column in self._added], added]
        found = Coded._make(map(np.concatenate, zip(*parts, strict=True)))
        if not len(removed):
            return found
        gone = np.isin(pair_keys(found.source, found.target), pair_keys(*removed.T))
        gone[len(rows) + len(later) :] = False
        return Coded._make(column[~gone] for column in cast(Any, found))

    def _rebuild_lists(self, nodes: Positions, rows: Coded) -> int:
        """Builds the nodes' lists from all their `rows`, as a small graph that is renumbered.

        Gives the end of the room that they take."""
        names, places = np.unique(np.r_[rows.source, rows.target, nodes], return_inverse=True)
        source, target, mine = np.split(places.astype(np.int32), np.arange(1, 3) * len(rows.source))
        small = build_edge_lists(
            rows._replace(source=source, target=target),
            (Incidence.of(source, len(names)), Incidence.of(target, len(names))),
            self._index.times[names],
            directed=self._featurizer.plan.layout.directed,
            as_of=self._featurizer.plan.as_of,
        )
        small = small._replace(other=names[small.other])
        end = self._entries + len(small.other)
        self._make_room(0, end)
        edges = self._index.edges
        pairs: Iterator[Any] = zip(edges[2:], small[2:], strict=True)
        for array, values in pairs:
            array[self._entries : end] = values
        edges.starts[nodes] = small.starts[mine] + self._entries
        edges.ends[nodes] = small.ends[mine] + self._entries
        return end

    def _make_room(self, nodes: int, entries: int) -> None:
        edges, times, shared, seen, *_ = self._index
        if nodes > len(times):
            size = 2 * nodes - self._nodes + self._nodes // 16 + _SPARE
            starts, ends = _grown(edges.starts, size, 0), _grown(edges.ends, size, 0)
            edges = edges._replace(starts=starts, ends=ends)
            times, shared = _grown(times, size, -np.inf), _grown(shared, size, np.nan)
            seen = VisibleLabels(*(_grown(each, size, -1) for each in seen))
        if entries > len(edges.other):
            size = 2 * entries - self._entries + self._entries // 16 + _SPARE
            # `since` may be the very array `times`, and should stay so.
            grown = {id(each): _grown(each, size, 0) for each in edges[2:]}
            edges = EdgeLists(edges.starts, edges.ends, *(grown[id(each)] for each in edges[2:]))
        self._index = self._index._replace(edges=edges, times=times, shared=shared, seen=seen)


def _inside(nodes: NDArray[np.integer], count: int) -> Positions:
    """Kernels do not check their indexes."""
    nodes = np.array(nodes, np.int64)
    if len(nodes) and not 0 <= nodes.min() <= nodes.max() < count:
        raise IndexError(f"a node is not among the {count} of the edited graph")
    return nodes


def _grown(array: NDArray[Any], size: int, fill: float) -> NDArray[Any]:
    spare = np.full((size - len(array), *array.shape[1:]), fill, array.dtype)
    return np.concatenate([array, spare])
