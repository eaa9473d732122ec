"""The labels around a node, never its own.

One step away there is only the partners' labels. Two steps lead back, so a labelled node is shown
only the other folds there: were just its own label left out, a hub's share would tell it.
"""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.chunks import chunks
from steadygraph.models.features import peers
from steadygraph.models.features.columns import Column, stretched
from steadygraph.models.features.layout import Layout, Times
from steadygraph.models.features.links import (
    NEW_IN_RELATION,
    NEW_PARTNER,
    Links,
    Lists,
    Positions,
    lengths_at,
    lists_of,
    moments,
)
from steadygraph.models.features.phrases import of_labels, within
from steadygraph.models.features.summary import Pick, Statistic, Summary
from steadygraph.models.features.threads import chunks_by_cost, in_threads
from steadygraph.models.kernels.jit import Floats, unlocked

FOLDS = 10
MOST_CLASSES = 256
FEW_CLASSES = 4
"""With more, labels are not told apart by relation."""
STALEST = 0.3
"""As of a time, labelled nodes see labels up to this share of the span late, as new nodes will."""
_CHUNK_CELLS = 2**22
_CHUNK = 2**20
_SERIES = ("partner", "count", "share", "smoothed", "peer")


class Seen(NamedTuple):
    """For each node. Both are -1 where the label may not be seen."""

    classes: NDArray[np.int32]
    folds: NDArray[np.int8]


def seen_of(ids: pl.Series, known: NDArray[np.integer], classes: int) -> Seen:
    """A node's fold follows from its id, so it stays when the graph or the labels change."""
    nodes = np.flatnonzero((known >= 0) & (known < classes))
    digests = np.array([zlib.crc32(str(name).encode()) for name in ids.gather(nodes)], np.uint32)
    seen = Seen(np.full(len(known), -1, np.int32), np.full(len(known), -1, np.int8))
    seen.classes[nodes] = known[nodes]
    seen.folds[nodes] = (digests * np.uint32(2654435761) >> 16) % FOLDS
    return seen


def to_labelled(links: Links, seen: Seen) -> Links:
    """Just the entries that lead to a label, so that no chunk reads a hub's whole list."""
    labelled = seen.classes >= 0
    if labelled.mean() > 1 / 4:
        return links
    parts = chunks(len(links.other), _CHUNK)
    kept = np.concatenate([np.flatnonzero(labelled[links.other[at]]) + at.start for at in parts])
    starts, ends = np.searchsorted(kept, links.starts), np.searchsorted(kept, links.ends)
    return Links(starts, ends, *(each[kept] for each in links[2:]))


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
        self._overall = Summary(list(self._picks(-1, bool(direct))))
        self._by_relation = Summary(
            [pick for at in described if self._relations for pick in self._picks(at, at in direct)]
        )
        self.columns = self._overall.columns + self._by_relation.columns

    def _picks(self, relation: int, direct: bool) -> Iterator[Pick]:
        who, count = self._layout.partners(relation), len(self._classes)
        theirs = "their partners" if relation < 0 else "the others who do the same"
        for place, name in enumerate(self._classes):
            specs: list[tuple[str, Statistic, str]] = []
            if count > 2 or not place:  # Of two shares, one tells the other.
                specs += [("partner", "mean", f"share of {name} among labelled {who}")] * direct
                specs.append(("share", "mean", f"{who}: share of {name} among {theirs}"))
            if count <= FEW_CLASSES:
                specs += [("partner", "total", f"{who} labelled {name}")] * direct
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
                phrase = of_labels(self._layout, relation, series, statistic, name)
                column = Column(title, "labels", stretched() if total else float, phrase)
                at = _SERIES.index(series) * count + place
                yield Pick(column, at, statistic, max(relation, 0), total, 0 if total else np.nan)

    def table(
        self,
        links: Links,
        nodes: Positions,
        cutoffs: Times,
        node_times: Times,
        seen: Seen,
        *,
        earlier: bool,
        labelled: Links,
    ) -> Floats:
        """`labelled` is `links`, or what `to_labelled` makes of them."""
        table = np.empty((len(nodes), len(self.columns)), np.float32)
        if not self.columns:
            return table
        folds, lengths = seen.folds[nodes], lengths_at(links, nodes, cutoffs)
        # A node that is described as of its time sees only earlier labels, so not its own.
        hidden, horizons = np.where(cutoffs < np.inf, -1, folds), np.full(len(nodes), np.inf)
        if earlier and self._layout.clock is not None:
            delays = folds.clip(0) * (STALEST * self._layout.clock.span / FOLDS)
            timed = node_times[nodes] > -np.inf
            horizons[timed] = np.nextafter(node_times[nodes] - delays, -np.inf)[timed]
        budget = _CHUNK_CELLS // (len(self._classes) * (len(_SERIES) + self._relations))
        parts = []
        for fold in np.unique(hidden).tolist():
            members = np.flatnonzero(hidden == fold)
            parts += [members[chunk] for chunk in chunks_by_cost(lengths[members] + 1, budget)]

        def fill(some: Positions) -> None:
            lists, fold = lists_of(links, nodes[some], lengths[some]), int(hidden[some[0]])
            table[some] = self._rows(links, labelled, lists, horizons[some], node_times, seen, fold)

        # A few rows, as online, are not worth a thread for each fold.
        in_threads(fill, parts, worth_it=lengths.sum() > budget // 8)
        return table

    def _rows(
        self,
        links: Links,
        labelled: Links,
        lists: Lists,
        horizons: Times,
        node_times: Times,
        seen: Seen,
        fold: int,
    ) -> Floats:
        layout, classes = self._layout, len(self._classes)
        others, limits = links.other[lists.entries].astype(np.int64), horizons[lists.owner]
        lengths = lengths_at(labelled, others, limits)
        # Partners that have nothing to tally are all one.
        some, places = np.flatnonzero(lengths), np.full(len(others), -1)
        partners, lengths, places[some] = moments(others[some], lengths[some])
        counts = np.zeros((len(partners) + 1, self._relations + 1, classes), np.float32)
        _tally(labelled, partners, lengths, seen, fold, counts)
        direct = seen.classes[others]
        some = np.flatnonzero(direct >= 0)
        direct[some[node_times[others[some]] > limits[some]]] = -1
        series = np.zeros((len(others), len(_SERIES) * classes), np.float32)
        if self._timed and layout.clock is not None:
            found = peers.nearest(links, lists, horizons, layout.directed)
            _among_peers(links, lists, found, layout.clock.windows[2], seen, fold, series)
        marks, relations = links.marks[lists.entries], links.relation[lists.entries]
        _fill(direct, counts, places, np.full_like(relations, self._relations), series)
        groups = (marks & NEW_PARTNER > 0).astype(np.int8) - 1
        rows = [self._overall(lists.starts, lists.ends, groups, series)]
        if self._relations:
            twins = np.minimum(relations ^ layout.directed, self._relations)
            _fill(direct, counts, places, twins, series)
            groups = np.where(marks & NEW_IN_RELATION, relations, np.int8(-1))
            rows.append(self._by_relation(lists.starts, lists.ends, groups, series))
        return np.hstack(rows)


@unlocked
def _tally(
    links: Links, nodes: Positions, lengths: Positions, seen: Seen, hidden: int, counts: Floats
) -> None:
    """Labelled partners by relation, and last over all. A node's run of lengths is read once."""
    relations = counts.shape[1] - 1
    for at in range(len(nodes)):
        start, done = links.starts[nodes[at]], 0
        if at and nodes[at] == nodes[at - 1]:
            done = lengths[at - 1]
            for relation in range(relations + 1):
                for label in range(counts.shape[2]):
                    counts[at, relation, label] = counts[at - 1, relation, label]
        for entry in range(start + done, start + lengths[at]):
            other, relation = links.other[entry], links.relation[entry]
            if seen.classes[other] >= 0 and seen.folds[other] != hidden:
                label, marks = seen.classes[other], links.marks[entry]
                counts[at, relations, label] += marks & NEW_PARTNER > 0
                if relation < relations:
                    counts[at, relation, label] += marks & NEW_IN_RELATION


@unlocked
def _fill(direct: Any, counts: Floats, places: Positions, groups: Any, series: Floats) -> None:
    """The first four of `_SERIES`. No prior smooths them: it would hold the node's own label."""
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
    links: Links, lists: Lists, found: Any, window: float, seen: Seen, hidden: int, series: Floats
) -> None:
    first = series.shape[1] // len(_SERIES) * (len(_SERIES) - 1)
    for place in range(len(found)):
        entry = lists.entries[place]
        start = links.starts[links.other[entry]]
        for side in range(2):
            for peer in found[place, side]:
                if peer < 0 or abs(links.times[start + peer] - links.times[entry]) > window:
                    break
                other = links.other[start + peer]
                if seen.classes[other] >= 0 and seen.folds[other] != hidden:
                    series[place, first + seen.classes[other]] += 1
