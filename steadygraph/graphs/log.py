"""A version of a graph as a list of segments: its upload, and what appends added since.

A node keeps its position for ever, so segments stay valid as they are and versions share them.
Extending a log takes work for each node and each new row, and none for the earlier edge rows.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.adjacency import adjacency_of
from steadygraph.graphs.components import with_links
from steadygraph.graphs.edges import NO_CATEGORY, Categories, EdgeRows
from steadygraph.graphs.graph import NO_SPLIT, UNLABELLED, Changes, Graph
from steadygraph.graphs.history import blank_rows, merged_changes, with_changes
from steadygraph.graphs.joining import joined_rows, padded
from steadygraph.graphs.lookup import Lookup
from steadygraph.graphs.segment import Segment, Totals, agreement_of, drift_of

_MERGED_AT_ONCE = 4
"""So many segments of one size become one, so n appends leave about 1.5 log4(n) segments, and
each row is written log4(n) times. The upload is never written again."""
_NO_ROWS = np.empty(0, np.intp)
_BLANKS = {
    "labels": np.int32(UNLABELLED),
    "first_labels": np.int32(UNLABELLED),
    "label_times": np.float64("nan"),
    "label_chances": np.float64("nan"),
    "split": np.int8(NO_SPLIT),
    "node_types": np.int32(NO_CATEGORY),
    "node_times": np.float64("nan"),
}
"""The arrays of a `Graph` with an entry for each node, and that entry where there is no value."""


@dataclass(frozen=True)
class Log:
    segments: tuple[Segment, ...]

    @classmethod
    def of(cls, graph: Graph) -> Self:
        return cls((Segment.of(graph),))

    @property
    def totals(self) -> Totals:
        return self.segments[-1].totals

    @property
    def row_count(self) -> int:
        return sum(len(segment.graph.edges) for segment in self.segments)

    @cached_property
    def rows(self) -> list[EdgeRows]:
        """Those of each segment."""
        return _typed(self.segments, self.totals.first_type)

    @cached_property
    def graph(self) -> Graph:
        """The whole graph, as one upload of its nodes and rows would be."""
        if len(self.segments) == 1:
            return self.segments[0].graph
        rows = joined_rows(self.rows)
        return replace(self.nodes, edge_rows=rows, adjacency=adjacency_of(rows))

    @cached_property
    def nodes(self) -> Graph:
        """All that `graph` says of the nodes. Its edges may be left out."""
        (first, *later), last = self.segments, self.segments[-1].graph
        if not later:
            return first.graph
        count, ids = last.edges.node_count, [first.graph.ids]
        for segment in later:
            new = segment.graph.edges.node_count - sum(map(len, ids))
            ids.append(segment.graph.ids.tail(new))
        arrays = [_node_arrays(segment.graph, last) for segment in self.segments]
        fields: dict[str, Any] = {
            name: self._patched([own[name] for own in arrays], blank)
            for name, blank in _BLANKS.items()
            if getattr(last, name) is not None
        }
        if last.node_types is not None:
            fields["node_types"] = Categories(fields["node_types"], last.node_types.names)
        if last.label_remarks is not None:
            remarks = _remarks(first.graph, count)
            for segment in later:
                own = _remarks(segment.graph, segment.graph.node_count)
                remarks.scatter(np.asarray(segment.nodes), own)
            fields["label_remarks"] = remarks
        fields["cells"] = {at: own for s in self.segments for at, own in s.graph.cells.items()}
        nodes = replace(last, ids=pl.concat(ids).rechunk(), adjacency=_no_pairs(count), **fields)
        return _with_values(nodes, self.segments)

    @cached_property
    def degrees(self) -> NDArray[np.int32]:
        degrees = np.zeros(self.segments[-1].graph.edges.node_count, np.int32)
        for segment in self.segments:
            own = segment.neighbours
            degrees[slice(len(own.starts) - 1) if own.nodes is None else own.nodes] += np.diff(
                own.starts
            )
        return degrees

    @cached_property
    def components(self) -> NDArray[np.int32]:
        return self._patched([segment.components for segment in self.segments], np.int32(0))

    def with_all_columns(self, rows: EdgeRows) -> EdgeRows:
        """These rows, with the columns and category names of all the graph's."""
        return joined_rows([*(own.take(_NO_ROWS) for own in self.rows), rows])

    def rows_like(self, new: EdgeRows) -> list[EdgeRows]:
        """Of each segment, a few rows, among them all with the ends and time of a new one."""
        times = np.full(len(new), np.nan) if new.times is None else new.times
        # Such rows make no pair of neighbours, so only their senders' rows can tell.
        unpaired = new.source == new.target
        if (weights := new.weights) is not None:
            unpaired |= weights == 0
        periods = [segment.period or (np.inf, -np.inf) for segment in self.segments]
        during = [~((times < first) | (times > last)) for first, last in periods]
        doubtful = np.flatnonzero(np.any(during, axis=0))
        doubtful = doubtful[np.argsort(new.source[doubtful])]  # In order, they are found sooner.
        doubtful = doubtful[
            self._links(new.source[doubtful], new.target[doubtful]) | unpaired[doubtful]
        ]
        found = []
        for segment, rows, within in zip(self.segments, self.rows, during, strict=True):
            own = doubtful[within[doubtful]]
            sent = segment.sent.at(np.unique(new.source[own]))[1]
            found.append(rows.take(sent[np.isin(rows.target[sent], new.target[own])]))
        return found

    def extended(
        self,
        nodes: Graph,
        changes: Changes,
        rows: EdgeRows,
        pairs: sparse.csr_array,
        directed: bool | None = None,
        first_type: str | None = None,
    ) -> "Log":
        """The next version, whose last segment alone is new.

        `nodes` has the ids, labels, types and times of all its nodes, and `changes` their new
        values. `pairs` is the adjacency of the new `rows`. Unless `directed` is given, rows decide.
        """
        ends = pairs.tocoo()
        lower, higher = (end[ends.row < ends.col] for end in ends.coords)
        fresh = ~self._links(lower, higher)
        lower, higher = lower[fresh], higher[fresh]
        source, target = np.r_[lower, higher], np.r_[higher, lower]
        count, known = nodes.node_count, self.nodes.node_count
        before = np.r_[self.components, np.arange(known, count, dtype=np.int32)]
        components = with_links(before, lower, higher)
        changed = _differences(self.nodes, nodes) | (components != before)
        totals = self._totals_with(nodes, rows, source, target, first_type)
        rows = replace(rows, directed=self._is_directed(rows) if directed is None else directed)

        kept, appends = len(self.segments), 1
        while all(own.appends == appends for own in self.segments[:kept][1 - _MERGED_AT_ONCE :]):
            kept, appends = kept + 1 - _MERGED_AT_ONCE, appends * _MERGED_AT_ONCE
        if merged := self.segments[kept:]:
            for segment in merged:
                changed[segment.nodes] = True
            linked = [own.neighbours.at(np.arange(known)) for own in merged]
            source, target = map(np.concatenate, zip(*linked, (source, target), strict=True))
            rows = joined_rows([*_typed(merged, totals.first_type), rows])
            changes = merged_changes([*_changes_of(merged), changes])

        positions = np.flatnonzero(changed).astype(np.int32)
        bare = replace(nodes, attributes=blank_rows(count), edge_rows=None, history=None)
        own = replace(bare, adjacency=_no_pairs(count)).subgraph(positions)
        shared = self.segments[kept - 1].graph.edges.node_count
        cells = {first: table for first, table in nodes.cells.items() if first >= shared}
        segment = Segment(
            graph=replace(own, edge_rows=rows, history=changes, cells=cells),
            nodes=positions,
            components=components[positions],
            neighbours=Lookup.of(source, target),
            sent=Lookup.of(rows.source, np.arange(len(rows))),
            period=rows.period,
            totals=totals,
            appends=appends,
        )
        log = Log((*self.segments[:kept], segment))
        nodes = replace(nodes, edge_rows=rows, adjacency=_no_pairs(count))
        vars(log).update(nodes=_with_values(nodes, log.segments), components=components)
        if not totals.weighted and any(own.weight_column for own in log.rows):
            totals.weighted = bool((pairs.data != 1).any()) or log.graph.weighted
        # The upload of an earlier format has no segment to share, so this version is stored whole.
        return log if self.segments[0].name else Log.of(log.graph)

    def _links(self, first: NDArray[np.int32], second: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Whether each pair of nodes are neighbours."""
        return reduce(np.logical_or, (own.neighbours.has(first, second) for own in self.segments))

    def _patched(self, parts: Sequence[NDArray[Any] | None], blank: Any) -> NDArray[Any]:
        """Each node's entry in the last segment that has the node."""
        values = padded(parts[0], self.segments[-1].graph.edges.node_count, blank)
        for segment, part in zip(self.segments[1:], parts[1:], strict=True):
            values[segment.nodes] = blank if part is None else part
        return values

    def _is_directed(self, new: EdgeRows) -> bool:
        if self.totals.drift + drift_of(new):
            return True
        if not self.rows[-1].directed or not len(new):
            return not new.are_mirrored() or self.rows[-1].directed
        # The new rows may be the twins that the earlier ones lacked.
        return not joined_rows([*self.rows, new]).are_mirrored()

    def _totals_with(
        self,
        nodes: Graph,
        rows: EdgeRows,
        source: NDArray[np.int32],
        target: NDArray[np.int32],
        first_type: str | None,
    ) -> Totals:
        """`source` and `target` are the new pairs, both ways."""
        totals, old, new = self.totals, self.nodes.labels, nodes.labels
        types = Counter(totals.edge_types or ({first_type: self.row_count} if first_type else {}))
        types.update(rows.types.counts() if rows.types else {})
        agreement = totals.agreement + agreement_of(new[source], new[target])
        # A class that has gone is recoded as no label, and the new one is never that.
        relabelled = Categories(old, self.nodes.classes).recoded(nodes.classes) != new[: len(old)]
        for segment in self.segments:
            own, other = segment.neighbours.at(np.flatnonzero(relabelled))
            once = ~relabelled[other]  # These were not found from their other end too.
            own, other = np.r_[own, other[once]], np.r_[other, own[once]]
            agreement += agreement_of(new[own], new[other]) - agreement_of(old[own], old[other])
        return Totals(
            edge_types=dict(sorted(types.items())),
            first_type=totals.first_type if totals.edge_types else first_type,
            weighted=totals.weighted,
            drift=totals.drift + drift_of(rows),
            agreement=tuple(agreement.tolist()),
        )


def _typed(segments: Sequence[Segment], first_type: str | None) -> list[EdgeRows]:
    return [
        replace(rows, types=Categories.all(first_type, len(rows)))
        if first_type and rows.types is None
        else rows
        for rows in (segment.graph.edges for segment in segments)
    ]


def _changes_of(segments: Sequence[Segment]) -> list[Changes]:
    return [own.graph.history for own in segments if own.graph.history is not None]


def _with_values(nodes: Graph, segments: Sequence[Segment]) -> Graph:
    first = segments[0].graph.as_of(-np.inf).attributes
    attributes, history = with_changes(first, nodes.node_count, _changes_of(segments))
    return replace(nodes, attributes=attributes, history=history)


def _node_arrays(graph: Graph, like: Graph) -> dict[str, Any]:
    """With classes and types numbered as in `like`."""
    first, types = (
        graph.labels if graph.first_labels is None else graph.first_labels,
        graph.node_types,
    )
    return {name: getattr(graph, name) for name in _BLANKS} | {
        "labels": Categories(graph.labels, graph.classes).recoded(like.classes),
        "first_labels": Categories(first, graph.classes).recoded(like.classes),
        "node_types": types and like.node_types and types.recoded(like.node_types.names),
    }


def _differences(before: Graph, after: Graph) -> NDArray[np.bool_]:
    """The nodes that are new, or differ in anything but their attributes."""
    count, old, new = after.node_count, _node_arrays(before, after), _node_arrays(after, after)
    differ = padded(np.zeros(before.node_count, bool), count, True)
    for name, blank in _BLANKS.items():
        if (now := new[name]) is not None:
            then = padded(old[name], count, blank)
            differ |= (then != now) & ((then == then) | (now == now))
    if after.label_remarks is not None:
        differ |= after.label_remarks.ne_missing(_remarks(before, count)).to_numpy()
    return differ


def _remarks(graph: Graph, count: int) -> pl.Series:
    own = pl.Series("remark", [], pl.String) if graph.label_remarks is None else graph.label_remarks
    return own.extend_constant(None, count - len(own))


def _no_pairs(count: int) -> sparse.csr_array:
    return sparse.csr_array((count, count), dtype=np.float32)
