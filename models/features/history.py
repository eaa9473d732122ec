"""The past of every entity in a table of events, to which events and labels can be added."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.config.params import required
from steadygraph.graphs.chunks import chunks
from steadygraph.graphs.edges import EdgeRows
from steadygraph.graphs.scratch import scratch_array
from steadygraph.models.features import history_lists
from steadygraph.models.features.edge_lists import Positions
from steadygraph.models.features.edit import Edit
from steadygraph.models.features.history_columns import HistoryColumns
from steadygraph.models.features.history_kernels import SCRATCH, Reading, describe
from steadygraph.models.features.history_lists import Events, Lists, Reals
from steadygraph.models.features.history_plan import HistoryPlan
from steadygraph.models.features.hubs import NOWHERE, positions_of
from steadygraph.models.features.labels import STALEST
from steadygraph.models.features.layout import DAY, HOUR
from steadygraph.models.features.lazy_table import LazyTable, Table, table_of
from steadygraph.models.features.own import Own
from steadygraph.models.features.threads import in_threads
from steadygraph.models.kernels.jit import Floats
from steadygraph.models.tasks.timeline import MOST_THROUGH_ONE

_BLANK = Events(-np.inf, np.nan, 0, -1, np.nan, -1, -np.inf, False)  # type: ignore[arg-type]
_ROWS_AT_ONCE = 2**12
_EDGES_AT_ONCE = 2**20
_LARGEST = 1e9
"""In medians. A larger amount would drown all later ones in a running total."""


class History:
    """Nodes are positions, and an event reads those before it by time and then by position."""

    def __init__(self, own: Own, plan: HistoryPlan, count: int) -> None:
        """`count` nodes without values. `EventFeaturizer.editable` gives those of a graph."""
        self.count, self._own, self._lock = count, own, threading.RLock()
        self.read_as(plan)
        sides = self._reading.sides
        self._money = plan.layout.model_copy(update={"clock": None, "types": ()})
        widths = {"cells": (len(sides),), "own": (len(own.columns),)}
        kinds = (np.float64, np.float32, np.int16, np.int32, np.float32, np.int32, np.float64, bool)
        self._events = Events._make(
            np.full((count, *widths.get(name, ())), fill, kind)
            for name, fill, kind in zip(Events._fields, _BLANK, kinds, strict=True)
        )
        self._lists = _lists(count, 0, int(sides.max()) + 1, len(plan.classes) + 1)
        self._used, self._latest = 0, -np.inf

    def read_as(self, plan: HistoryPlan) -> None:
        """Rows get the columns of this plan, which differs from the first in those alone."""
        own, sides = self._own, np.array([each.side for each in plan.entities], np.int64)
        self._plan = plan
        self._reading = Reading(
            sides,
            np.array(plan.views, np.int64),
            plan.partners,
            np.array(plan.windows, np.float64),
            np.array(plan.compared, np.int64),
            np.array(plan.priors, np.float64),
            *((0, 1) if plan.flows else (-1, -1)),
            np.array(plan.kept, np.int64),
        )
        self._made = sum(1 for _ in HistoryColumns(plan, own.columns))
        self._joined = np.array(plan.joined, np.int64).reshape(-1, 2).T
        self._hub_columns = np.array([column for column, _ in plan.hubs], np.int64)
        self._hubs = np.full(len(plan.hubs), NOWHERE)
        self._cycles = cycles_of(plan)
        self._local_width = len(own.columns) + len(self._cycles)
        self._width = self._local_width + len(plan.joined) + len(plan.hubs) + len(plan.kept)

    @property
    def size_bytes(self) -> int:
        return sum(each.nbytes for each in (*self._events, *self._lists[:4]))

    def load(self, everything: Edit, known: NDArray[np.integer], since: Reals | None) -> None:
        """Fills an empty history, as `apply` and `label` would, but with no list out of room."""
        self._write(everything)
        events, sides = self._events, self._reading.sides
        events.classes[:] = known
        if since is not None:
            events.since[:] = np.fmax(since, -np.inf)
        in_order = np.argsort(events.times, kind="stable")
        labelled = np.flatnonzero(events.classes >= 0)
        labelled = labelled[
            np.argsort(np.maximum(events.times, events.since)[labelled], kind="stable")
        ]
        for nodes, labels in ((in_order, False), (labelled, True)):
            history_lists.count(self._lists, events, sides, nodes, labels)
        self._used = history_lists.allot(self._lists.spans)
        self._lists = _lists(0, self._used, *self._lists[4:])._replace(spans=self._lists.spans)
        for nodes, labels in ((in_order, False), (labelled, True)):
            self._enter(nodes, labels)

    def apply(self, edit: Edit) -> None:
        """Adds events and entities, or changes stored ones, for good."""
        with self._lock:
            nodes = self._touched(edit)
            with self._out_of_lists(nodes):
                self._write(edit)

    def label(self, nodes: Positions, classes: NDArray[np.integer], since: Reals) -> None:
        """Class -1 takes a label back. Where `since` is NaN, it counts from the event's time."""
        with self._lock:
            distinct = np.unique(_require_inside(nodes, self.count))
            self._enter(distinct, labels=True, leave=True)
            self._events.classes[nodes], self._events.since[nodes] = (
                classes,
                np.fmax(since, -np.inf),
            )
            self._enter(distinct, labels=True)

    def name(self, ids: pl.Series, first: int = 0) -> None:
        """Tells the ids of the nodes from `first` on, some of which may be hubs of the model."""
        if (self._hubs < 0).any():
            found = positions_of([name for _, name in self._plan.hubs], ids)
            self._hubs = np.where(found < 0, self._hubs, found + first)

    def table(self) -> Table:
        """Of all nodes. A large one makes its rows when they are asked for."""
        return table_of(self.rows, self.count, self._width)

    def lazy(self, stale: bool = False) -> LazyTable:
        """For a reader of some nodes only."""
        return LazyTable(lambda nodes: self.rows(nodes, stale=stale), (self.count, self._width))

    def rows(
        self, nodes: NDArray[np.integer], edit: Edit | None = None, stale: bool = False
    ) -> Floats:
        """As they would be after `edit`. With `stale`, labelled events see labels late: those
        that a model will score come long after its last label, and training should resemble that.
        Short delays are the commonest, so that a fresh verdict counts too.
        """
        with self._lock, self._edited(edit):
            nodes, events = _require_inside(nodes, self.count), self._events
            table, horizons = np.empty((len(nodes), self._width), np.float32), events.times[nodes]
            if stale:
                clock = required(self._plan.layout.clock)
                delays = _spread(horizons) ** 2 * (STALEST * clock.span * clock.tick)
                horizons = horizons - delays * (events.classes[nodes] >= 0)
            named = self._local_width + self._joined.shape[1]
            first = named + len(self._hubs)

            def fill(chunk: slice) -> None:
                some, rows = nodes[chunk], table[chunk]
                rows[:, : self._local_width] = self._local(some)
                if named > self._local_width:
                    entities = events.cells[some][:, self._joined[0]]
                    theirs = events.own[entities, self._joined[1]]
                    rows[:, self._local_width : named] = np.where(entities < 0, np.nan, theirs)
                rows[:, named:first] = events.cells[some][:, self._hub_columns] == self._hubs
                row = np.empty(self._made + len(self._plan.classes), np.float32)
                scratch = np.empty(SCRATCH, np.int32)
                reading = self._lists, events, self._reading
                describe(*reading, some, horizons[chunk], row, scratch, rows, first)

            in_threads(fill, chunks(len(nodes), _ROWS_AT_ONCE))
            return table

    def local_rows(self, nodes: NDArray[np.integer], edit: Edit | None = None) -> Floats:
        """The first columns of `rows`, which read the node alone."""
        with self._lock, self._edited(edit):
            return self._local(_require_inside(nodes, self.count))

    def entities(self, nodes: Positions) -> NDArray[np.int32]:
        """Events x entity columns, with -1 for a blank."""
        return self._events.cells[nodes]

    def heard(self, nodes: NDArray[np.integer]) -> tuple[Positions, Positions, Positions]:
        """What `Timeline.heard` gives for these events."""
        with self._lock:
            nodes, cells = _require_inside(nodes, self.count), self._events.cells
            found = np.full((len(nodes), cells.shape[1], MOST_THROUGH_ONE), -1, np.int32)
            history_lists.hear(self._lists, self._events, self._reading.sides, nodes, found)
            places, columns, _ = np.nonzero(found >= 0)
            through = cells[nodes[places], columns]
            return places, found[found >= 0].astype(np.int64), through.astype(np.int64)

    def _local(self, nodes: Positions) -> Floats:
        events, second = self._events, required(self._plan.layout.clock).second
        if second is None or not self._cycles:
            return events.own[nodes]
        seconds = np.where(events.timed[nodes], events.times[nodes] / second, np.nan)
        # 1970 began on a Thursday.
        phases = [(seconds + 3 * DAY) % whole // step for whole, step in self._cycles.values()]
        return np.column_stack([events.own[nodes], *phases]).astype(np.float32)

    @contextmanager
    def _edited(self, edit: Edit | None) -> Iterator[None]:
        if edit is None:
            yield
            return
        count, latest = self.count, self._latest
        try:
            nodes = self._touched(edit)
            before = [each[nodes] for each in self._events]
            try:
                self.apply(edit)
                yield
            finally:
                with self._out_of_lists(nodes):
                    pairs: Iterator[Any] = zip(self._events, before, strict=True)
                    for array, values in pairs:
                        array[nodes] = values
        finally:
            self.count, self._latest = count, latest

    def _touched(self, edit: Edit) -> Positions:
        """The nodes whose row an edit may write, with room made for the new ones."""
        self._make_room(edit.nodes)
        ends = () if edit.added is None else (edit.added.source, edit.added.target)
        nodes = np.concatenate([edit.nodes, np.ravel(edit.removed), *ends])
        return np.unique(_require_inside(nodes, self.count))

    @contextmanager
    def _out_of_lists(self, nodes: Positions) -> Iterator[None]:
        """While their rows are written. The latest leave first, which moves the fewest entries."""
        for labels in (False, True):
            self._enter(nodes[::-1].copy(), labels, leave=True)
        try:
            yield
        finally:
            in_order = nodes[np.argsort(self._events.times[nodes], kind="stable")]
            for labels in (False, True):
                self._enter(in_order, labels)

    def _enter(self, nodes: Positions, labels: bool, leave: bool = False) -> None:
        while len(nodes):
            lists, sides = self._lists, self._reading.sides
            self._used, done = history_lists.enter(
                lists, self._events, sides, nodes, labels, leave, self._used
            )
            if len(nodes := nodes[done:]):
                size = len(lists.times) * 5 // 4 + 4096
                times, events, totals = (_grown(each, size, 0) for each in lists[1:4])
                self._lists = lists._replace(times=times, events=events, totals=totals)

    def _make_room(self, nodes: Positions) -> None:
        self.count += int((nodes >= self.count).sum())
        _require_inside(nodes, self.count)
        if self.count > len(self._events.times):
            size, lists = self.count * 9 // 8 + 1024, self._lists
            pairs: Iterator[Any] = zip(self._events, _BLANK, strict=True)
            self._events = Events._make(_grown(array, size, fill) for array, fill in pairs)
            self._lists = lists._replace(
                spans=_grown(lists.spans, size * lists.sides * lists.kinds, 0)
            )

    def _write(self, edit: Edit) -> None:
        events, nodes = self._events, edit.nodes
        if edit.times is not None:
            self._set_times(nodes, edit.times)
        if edit.features is not None:
            events.own[nodes] = self._own.table(edit.features)
            if amount := self._plan.amount:
                sizes = edit.features.values[:, amount.place].astype(np.float64) / amount.unit
                events.amounts[nodes] = sizes.clip(-_LARGEST, _LARGEST)
        for pair in np.reshape(edit.removed, (-1, 2)):
            for event, entity in (pair, pair[::-1]):
                events.cells[event, events.cells[event] == entity] = -1
        if (rows := edit.added) is not None and rows.types is not None:
            for chunk in chunks(len(rows), _EDGES_AT_ONCE):
                self._link(
                    rows
                    if len(rows) <= _EDGES_AT_ONCE
                    else rows.take(np.arange(chunk.start, chunk.stop))
                )

    def _set_times(self, nodes: Positions, times: Reals) -> None:
        """A node without a time comes right after the latest of those that arrived before it."""
        events = self._events
        timed = self._plan.layout.ticks(times, len(times)) > -np.inf
        order = np.argsort(nodes, kind="stable")
        latest = np.empty(len(nodes))
        latest[order] = np.maximum.accumulate(np.where(timed, times, -np.inf)[order])
        events.timed[nodes] = timed
        events.times[nodes] = np.where(timed, times, np.maximum(latest, self._latest))
        self._latest = latest.max(initial=self._latest)

    def _link(self, rows: EdgeRows) -> None:
        """An edge's event is its end that has a time, or else the one that its type suggests."""
        events, entities = self._events, self._plan.entities
        columns = required(rows.types).recoded(tuple(each.name for each in entities))
        first, second = events.timed[rows.source], events.timed[rows.target]
        usual = np.array([each.receives for each in entities])[columns.clip(max=len(entities) - 1)]
        leaves = np.where(first != second, first, usual)
        kept = (columns >= 0) & ~(first & second) & (rows.source != rows.target)
        event = np.where(leaves, rows.source, rows.target)
        events.cells[event[kept], columns[kept]] = np.where(leaves, rows.target, rows.source)[kept]
        if self._money.amount:
            coded = self._money.code(rows)
            kept &= ~np.isnan(coded.values[:, 0])
            events.amounts[event[kept]] = coded.values[kept, 0].clip(-_LARGEST, _LARGEST)
            events.currencies[event[kept]] = coded.currency[kept]


def cycles_of(plan: HistoryPlan) -> dict[str, tuple[int, int]]:
    """The length and the step, in seconds, of those that the table's times go through often."""
    clock = required(plan.layout.clock)
    if clock.second is None:
        return {}
    step = clock.tick / clock.second
    cycles = {"hour of the day": (DAY, HOUR), "day of the week": (7 * DAY, DAY)}
    return {name: each for name, each in cycles.items() if step < each[0] <= clock.span * step / 4}


def _lists(nodes: int, entries: int, sides: int, kinds: int) -> Lists:
    spans = np.zeros((nodes * sides * kinds, 3), np.int32)
    times, totals = (scratch_array(entries, np.float64) for _ in range(2))
    return Lists(spans, times, scratch_array(entries, np.int32), totals, sides, kinds)


def _spread(times: Reals) -> Reals:
    """A number from 0 to 1 for each time, in no order."""
    bits = times.view(np.uint64)
    mixed = (bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray((mixed >> np.uint64(40)) / 2.0**24)


def _require_inside(nodes: NDArray[np.integer], count: int) -> Positions:
    """Kernels do not check their indexes."""
    nodes = np.array(nodes, np.int64)
    if len(nodes) and not 0 <= nodes.min() <= nodes.max() < count:
        raise IndexError(f"a node is not among the {count} of the history")
    return nodes


def _grown(array: NDArray[Any], size: int, fill: Any) -> NDArray[Any]:
    spare = np.full((size - len(array), *array.shape[1:]), fill, array.dtype)
    return np.concatenate([array, spare])
