"""Rows of the table on a graph that a request has changed, without going through all of it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.edges import EdgeRows, Incidence
from steadygraph.models.features.edit import Edit
from steadygraph.models.features.labels import Seen
from steadygraph.models.features.layout import Coded
from steadygraph.models.features.linking import link
from steadygraph.models.features.links import Links, Positions, lists_of
from steadygraph.models.features.own import Own
from steadygraph.models.features.plan import Plan
from steadygraph.models.features.rows import Table, table_of
from steadygraph.models.features.survey import GraphIndex, Survey
from steadygraph.models.kernels.jit import Floats

_SPARE = 1024


class Anchored:
    """Keeps each node's list of entries and its shared columns, with room to spare behind them.

    An edit's lists are written into that room, and its nodes point there until the rows are made.
    """

    def __init__(
        self, plan: Plan, survey: Survey, own: Own, edges: EdgeRows, ground: GraphIndex, seen: Seen
    ) -> None:
        self._plan, self._survey, self._own, self._edges = plan, survey, own, edges
        self._ground, self._seen = ground, seen
        self._nodes, self._entries = len(ground.times), len(ground.links.other)
        self._lock = threading.Lock()
        self._make_room(self._nodes + 1, self._entries + 1)
        self._incidences = edges.leaving, edges.arriving

    @property
    def size_bytes(self) -> int:
        links, times, shared = self._ground
        return sum(each.nbytes for each in (*links, times, shared, *self._seen))

    def table(self) -> Table:
        """Of all stored nodes. A large one makes its rows when they are asked for."""
        with self._lock:
            overview = self._survey.overview(self._ground, self._seen)

        def make(nodes: Positions) -> Floats:
            with self._lock:
                return self._survey.rows(self._ground, self._seen, overview, nodes)

        return table_of(make, self._nodes, len(self._survey.columns))

    def rows(self, nodes: NDArray[np.integer], edit: Edit | None = None) -> Floats:
        """The rows that `Featurizer.table` would give these nodes on the edited graph."""
        with self._lock, self._edited(edit or Edit()) as count:
            return self._survey.rows(self._ground, self._seen, None, _inside(nodes, count))

    def local_rows(self, nodes: NDArray[np.integer], edit: Edit | None = None) -> Floats:
        """`rows(...)[:, :local_width]`, at a small part of its cost."""
        with self._lock, self._edited(edit or Edit()) as count:
            return self._survey.local(self._ground, _inside(nodes, count))

    @contextmanager
    def _edited(self, edit: Edit) -> Iterator[int]:
        """Gives the number of nodes."""
        layout, sent = self._plan.layout, np.asarray(edit.nodes, np.int64)
        count = self._nodes + int((sent >= self._nodes).sum())
        added = layout.code(edit.added if edit.added is not None else self._edges.take(sent[:0]))
        removed = np.asarray(edit.removed, np.int64).reshape(-1, 2)
        changed = _inside(
            np.concatenate([sent, added.source, added.target, removed.ravel()]), count
        )
        if not len(changed):
            yield count
            return
        self._make_room(count, 0)
        times = (
            self._ground.times[sent] if edit.times is None else layout.ticks(edit.times, len(sent))
        )
        # Rows take times from their ends, so a node's new time reorders its partners' lists.
        links, moved = self._ground.links, sent[times != self._ground.times[sent]]
        entries = lists_of(links, moved, links.ends[moved] - links.starts[moved]).entries
        changed = _distinct(np.concatenate([changed, links.other[entries]]))
        before = [each[changed] for each in self._by_node]
        try:
            self._ground.times[sent] = times
            self._relink(changed, self._rows_at(changed, removed, added))
            links, times, shared = self._ground
            width = len(self._own.columns)
            if edit.features is not None:
                shared[sent, :width] = self._own.table(edit.features)
            shared[changed] = self._survey.shared(
                links, changed, times[changed], shared[changed, :width]
            )
            yield count
        finally:
            for array, values in zip(self._by_node, before, strict=True):
                array[changed] = values

    @property
    def _by_node(self) -> tuple[NDArray[Any], ...]:
        links, times, shared = self._ground
        return links.starts, links.ends, times, shared

    def _rows_at(self, nodes: Positions, removed: Positions, added: Coded) -> Coded:
        stored = nodes[nodes < self._nodes]
        rows = _distinct(np.concatenate([_rows_of(each, stored) for each in self._incidences]))
        if len(removed):
            keys = self._edges.source[rows].astype(np.int64) << 32 | self._edges.target[rows]
            first, second = removed.T
            rows = rows[~np.isin(keys, np.r_[first << 32 | second, second << 32 | first])]
        kept = self._plan.layout.code(self._edges.take(rows))
        pairs: Iterator[Any] = zip(kept, added, strict=True)
        return Coded._make(np.concatenate(pair) for pair in pairs)

    def _relink(self, nodes: Positions, rows: Coded) -> None:
        """`rows` are all those of `nodes`. They are linked in a numbering of their own."""
        names, places = np.unique(np.r_[rows.source, rows.target, nodes], return_inverse=True)
        source, target, mine = np.split(places.astype(np.int32), np.arange(1, 3) * len(rows.source))
        small = link(
            rows._replace(source=source, target=target),
            (Incidence.of(source, len(names)), Incidence.of(target, len(names))),
            self._ground.times[names],
            directed=self._plan.layout.directed,
            as_of=self._plan.as_of,
        )
        small = small._replace(other=names[small.other])
        end = self._entries + len(small.other)
        self._make_room(0, end)
        links = self._ground.links
        pairs: Iterator[Any] = zip(links[2:], small[2:], strict=True)
        for array, values in pairs:
            array[self._entries : end] = values
        links.starts[nodes] = small.starts[mine] + self._entries
        links.ends[nodes] = small.ends[mine] + self._entries

    def _make_room(self, nodes: int, entries: int) -> None:
        links, times, shared = self._ground
        if nodes > len(times):
            size = 2 * nodes - self._nodes + _SPARE
            starts, ends = _grown(links.starts, size, 0), _grown(links.ends, size, 0)
            links = links._replace(starts=starts, ends=ends)
            times, shared = _grown(times, size, -np.inf), _grown(shared, size, np.nan)
            self._seen = Seen(*(_grown(each, size, -1) for each in self._seen))
        if entries > len(links.other):
            size = 2 * entries - self._entries + self._entries // 16 + _SPARE
            grown = {id(each): _grown(each, size, 0) for each in links[2:]}  # Two may be one.
            links = Links(links.starts, links.ends, *(grown[id(each)] for each in links[2:]))
        self._ground = GraphIndex(links, times, shared)


def _inside(nodes: NDArray[np.integer], count: int) -> Positions:
    """Kernels do not check their indexes."""
    nodes = np.array(nodes, np.int64)
    if len(nodes) and not 0 <= nodes.min() <= nodes.max() < count:
        raise IndexError(f"a node is not among the {count} of the edited graph")
    return nodes


def _distinct(values: NDArray[Any]) -> NDArray[Any]:
    """`np.unique` hashes, which takes many times as long as sorting."""
    values = np.sort(values)
    return values[np.diff(values, prepend=-1) > 0]


def _rows_of(incidence: Incidence, nodes: Positions) -> NDArray[np.int32]:
    starts, lengths = incidence.starts[nodes], incidence.starts[nodes + 1] - incidence.starts[nodes]
    offsets = np.repeat(starts + lengths - np.cumsum(lengths), lengths)
    return np.asarray(incidence.rows[np.arange(len(offsets)) + offsets])


def _grown(array: NDArray[Any], size: int, fill: float) -> NDArray[Any]:
    spare = np.full((size - len(array), *array.shape[1:]), fill, array.dtype)
    return np.concatenate([array, spare])
