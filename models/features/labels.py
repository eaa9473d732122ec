"""The labels around a node, never its own.

A walk of two steps can lead back to the node, so labelled nodes are dealt into folds, and two steps
away a node sees only the other folds. Were just its own label left out, a hub's share of a class
would differ slightly between the classes of its partners, and trees would learn that.
"""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.chunks import chunks
from steadygraph.models.features import peers
from steadygraph.models.features.aggregation import Aggregate, Aggregator, Statistic
from steadygraph.models.features.columns import Column, stretched
from steadygraph.models.features.edge_lists import (
    NEW_IN_RELATION,
    NEW_PARTNER,
    EdgeLists,
    Excerpt,
    Positions,
    distinct_prefixes,
    excerpt_of,
    lengths_at,
)
from steadygraph.models.features.layout import Layout, Times
from steadygraph.models.features.threads import chunks_by_cost, in_threads
from steadygraph.models.features.topics import of_relation, within
from steadygraph.models.kernels.jit import Floats, unlocked

FOLDS = 10
MOST_CLASSES = 256
FEW_CLASSES = 4
"""With more, labels are not told apart by relation."""
STALEST = 0.3
"""New nodes are scored long after the last label. So that training resembles this, labelled nodes
see labels with a delay that grows with their fold, up to this share of the graph's time span."""
_CHUNK_CELLS = 2**22
_CHUNK = 2**20
_SERIES = ("partner", "count", "share", "smoothed", "peer")


class VisibleLabels(NamedTuple):
    """Each node's class and fold, which are -1 where the label may not be seen, and the time at
    which it became known, which is minus infinity unless that is recorded."""

    classes: NDArray[np.int32]
    folds: NDArray[np.int8]
    since: Times


def visible_labels(
    ids: pl.Series, known: NDArray[np.integer], classes: int, since: Times
) -> VisibleLabels:
    """A node's fold follows from its id, so it stays when the graph or the labels change."""
    nodes = np.flatnonzero((known >= 0) & (known < classes))
    digests = np.array([zlib.crc32(str(name).encode()) for name in ids.gather(nodes)], np.uint32)
    seen = VisibleLabels(np.full(len(known), -1, np.int32), np.full(len(known), -1, np.int8), since)
    seen.classes[nodes] = known[nodes]
    seen.folds[nodes] = (digests * np.uint32(2654435761) >> 16) % FOLDS
    return seen


def to_labelled(edges: EdgeLists, seen: VisibleLabels) -> EdgeLists:
    """Just the entries that lead to a label, so that no chunk reads a hub's whole list."""
    labelled = seen.classes >= 0
    if labelled.mean() > 1 / 4:
        return edges
    parts = chunks(len(edges.other), _CHUNK)
    kept = np.concatenate([np.flatnonzero(labelled[edges.other[at]]) + at.start for at in parts])
    starts, ends = np.searchsorted(kept, edges.starts), np.searchsorted(kept, edges.ends)
    return edges.take(kept, starts, ends)


class Labels:
    """`direct` are the relations that can lead to a labelled node, among those `described`."""

    def __init__(
        self,
        layout: Layout,
        classes: Sequence[str],
        described: Sequence[int],
        direct: Sequence[int],
        *,
        with_peers: bool,
    ) -> None:
        self._layout, self._classes = layout, classes
        few = len(classes) <= FEW_CLASSES
        self._timed = few and layout.timed and with_peers
        self._relations = layout.relations if few and layout.relations > 1 else 0
        self._overall = Aggregator(self._aggregates(-1, bool(direct)))
        self._by_relation = Aggregator(
            [
                each
                for at in described
                if self._relations
                for each in self._aggregates(at, at in direct)
            ]
        )
        self.columns = self._overall.columns + self._by_relation.columns

    def _aggregates(self, relation: int, direct: bool) -> Iterator[Aggregate]:
        who, count = self._layout.partners(relation), len(self._classes)
        theirs = "their partners" if relation < 0 else "the others who do the same"
        for place, name in enumerate(self._classes):
            specs: list[tuple[str, Statistic, str]] = []
            if count > 2 or not place:  # Of two shares, one tells the other.
                if direct:
                    specs.append(("partner", "mean", f"share of {name} among labelled {who}"))
                specs.append(("share", "mean", f"{who}: share of {name} among {theirs}"))
            if count <= FEW_CLASSES:
                if direct:
                    specs.append(("partner", "total", f"{who} labelled {name}"))
                specs += [
                    ("count", "total", f"{who}: number labelled {name} among {theirs}"),
                    ("smoothed", "mean", f"{who}: evidence of {name} among {theirs}, mean"),
                    ("smoothed", "highest", f"{who}: evidence of {name} among {theirs}, highest"),
                    ("smoothed", "total", f"{who}: evidence of {name} among {theirs}, total"),
                ]
            if self._timed and (relation >= 0 or not self._relations):
                title = f"{who}: others labelled {name} who did the same {within(self._layout, 2)}"
                specs += [("peer", "highest", f"{title}, most"), ("peer", "total", title)]
            for series, statistic, title in specs:
                total = statistic == "total"
                topic = of_relation(self._layout, relation, "known")
                column = Column(title, "labels", stretched() if total else float, topic)
                at = _SERIES.index(series) * count + place
                yield Aggregate(column, at, statistic, relation, total, 0 if total else np.nan)

    def table(
        self,
        edges: EdgeLists,
        nodes: Positions,
        times: Times,
        cutoffs: Times,
        node_times: Times,
        seen: VisibleLabels,
        *,
        earlier: bool,
        timed: bool,
        labelled: EdgeLists,
    ) -> Floats:
        """The nodes are seen at `times`. `labelled` is `edges`, or `to_labelled` of them.
        `timed` tells whether any label has a time of its own."""
        table = np.empty((len(nodes), len(self.columns)), np.float32)
        if not self.columns:
            return table
        folds, lengths = seen.folds[nodes], lengths_at(edges, nodes, cutoffs)
        # As of its own time a node sees only earlier labels, so its fold need not be hidden.
        is_its_time = (times > -np.inf) & (times == cutoffs) & (times <= node_times[nodes])
        hidden = np.where(is_its_time & earlier, -1, folds)
        horizons = np.full(len(nodes), np.inf)
        if earlier and self._layout.clock is not None:
            delays = folds.clip(0) * (STALEST * self._layout.clock.span / FOLDS)
            horizons = np.where(times > -np.inf, np.nextafter(times - delays, -np.inf), np.inf)
        budget = _CHUNK_CELLS // (len(self._classes) * (len(_SERIES) + self._relations))
        parts = []
        for fold in np.unique(hidden).tolist():
            members = np.flatnonzero(hidden == fold)
            parts += [members[chunk] for chunk in chunks_by_cost(lengths[members] + 1, budget)]

        def fill(some: Positions) -> None:
            excerpt, fold = excerpt_of(edges, nodes[some], lengths[some]), int(hidden[some[0]])
            table[some] = self._rows(
                edges, labelled, excerpt, horizons[some], node_times, seen, fold, timed
            )

        # A few rows, as online, are not worth a thread for each fold.
        in_threads(fill, parts, worth_it=lengths.sum() > budget // 8)
        return table

    def _rows(
        self,
        edges: EdgeLists,
        labelled: EdgeLists,
        excerpt: Excerpt,
        horizons: Times,
        node_times: Times,
        seen: VisibleLabels,
        fold: int,
        timed: bool,
    ) -> Floats:
        layout, classes = self._layout, len(self._classes)
        others, limits = edges.other[excerpt.entries].astype(np.int64), horizons[excerpt.owner]
        lists = others
        if timed:
            labelled, lists = _in_order_of_news(labelled, others, seen)
        lengths = lengths_at(labelled, lists, limits)
        # Partners without a labelled partner share the last row of `counts`, which stays zero.
        some, places = np.flatnonzero(lengths), np.full(len(others), -1)
        partners, lengths, places[some] = distinct_prefixes(lists[some], lengths[some])
        counts = np.zeros((len(partners) + 1, self._relations + 1, classes), np.float32)
        _tally(labelled, partners, lengths, seen, fold, counts)
        direct = seen.classes[others]
        some = np.flatnonzero(direct >= 0)
        since = np.maximum(node_times[others[some]], seen.since[others[some]])
        direct[some[since > limits[some]]] = -1
        series = np.zeros((len(others), len(_SERIES) * classes), np.float32)
        if self._timed and layout.clock is not None:
            found = peers.nearest(edges, excerpt, horizons, layout.directed)
            _among_peers(edges, excerpt, found, layout.clock.windows[2], seen, fold, limits, series)
        marks, relations = edges.marks[excerpt.entries], edges.relation[excerpt.entries]
        _fill(direct, counts, places, np.full_like(relations, self._relations), series)
        rows = [self._overall(excerpt.starts, excerpt.ends, relations, series, marks)]
        if self._relations:
            # "Others who do the same" are those in the relation that the partner sees this edge in.
            twins = np.minimum(relations ^ layout.directed, self._relations)
            _fill(direct, counts, places, twins, series)
            rows.append(self._by_relation(excerpt.starts, excerpt.ends, relations, series, marks))
        return np.hstack(rows)


def _in_order_of_news(
    edges: EdgeLists, nodes: Positions, seen: VisibleLabels
) -> tuple[EdgeLists, Positions]:
    """Lists in which an entry counts from when its label became known, and each node's list."""
    nodes, lists = np.unique(nodes, return_inverse=True)
    excerpt = excerpt_of(edges, nodes, edges.ends[nodes] - edges.starts[nodes])
    since = np.maximum(edges.since[excerpt.entries], seen.since[edges.other[excerpt.entries]])
    order = np.lexsort([since, excerpt.owner])
    ordered = edges.take(excerpt.entries[order], excerpt.starts, excerpt.ends)
    return ordered._replace(since=since[order]), lists


@unlocked
def _tally(
    edges: EdgeLists,
    nodes: Positions,
    lengths: Positions,
    seen: VisibleLabels,
    hidden: int,
    counts: Floats,
) -> None:
    """Counts each node's labelled partners by relation and class, and in a last row over all.

    Where a node recurs with a longer list, its count goes on from the one before.
    """
    relations = counts.shape[1] - 1
    for at in range(len(nodes)):
        start, done = edges.starts[nodes[at]], 0
        if at and nodes[at] == nodes[at - 1]:
            done = lengths[at - 1]
            for relation in range(relations + 1):
                for label in range(counts.shape[2]):
                    counts[at, relation, label] = counts[at - 1, relation, label]
        for entry in range(start + done, start + lengths[at]):
            other, relation = edges.other[entry], edges.relation[entry]
            if seen.classes[other] >= 0 and seen.folds[other] != hidden:
                label, marks = seen.classes[other], edges.marks[entry]
                counts[at, relations, label] += marks & NEW_PARTNER > 0
                if relation < relations:
                    counts[at, relation, label] += marks & NEW_IN_RELATION


@unlocked
def _fill(direct: Any, counts: Floats, places: Positions, groups: Any, series: Floats) -> None:
    """The first four of `_SERIES`. Shares are not smoothed toward the base rate, because that
    is computed from the node's own label too."""
    classes = counts.shape[2]
    for entry in range(len(direct)):
        theirs, row, total = counts[places[entry], groups[entry]], series[entry], 0.0
        for label in range(classes):
            total += theirs[label]
        for label in range(classes):
            row[label] = np.nan if direct[entry] < 0 else 1.0 * (direct[entry] == label)
            row[classes + label] = theirs[label]
            row[2 * classes + label] = theirs[label] / total
            row[3 * classes + label] = theirs[label] / (total + 2)


@unlocked
def _among_peers(
    edges: EdgeLists,
    excerpt: Excerpt,
    found: Any,
    window: float,
    seen: VisibleLabels,
    hidden: int,
    limits: Times,
    series: Floats,
) -> None:
    """The last of `_SERIES`: how many peers within the window have each class."""
    first = series.shape[1] // len(_SERIES) * (len(_SERIES) - 1)
    for place in range(len(found)):
        entry = excerpt.entries[place]
        start = edges.starts[edges.other[entry]]
        for side in range(2):
            for peer in found[place, side]:
                if peer < 0 or abs(edges.times[start + peer] - edges.times[entry]) > window:
                    break
                other = edges.other[start + peer]
                is_seen = seen.folds[other] != hidden and seen.since[other] <= limits[place]
                if seen.classes[other] >= 0 and is_seen:
                    series[place, first + seen.classes[other]] += 1
