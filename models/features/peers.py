"""A node's edges among its partners' other edges of about the same time.

A peer is a node that does the same with the same partner: another payer of a shop, another
payment on a card.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.features.aggregation import Aggregate, Aggregator, Statistic
from steadygraph.models.features.columns import Column, Plain, stretched
from steadygraph.models.features.edge_lists import LIKE, EdgeLists, Excerpt, alike, end_at
from steadygraph.models.features.layout import Layout, Times
from steadygraph.models.features.topics import of_edges, of_relation, within
from steadygraph.models.kernels.jit import Floats, inlined, unlocked

SIDE = 12
"""Peers looked for on each side in time."""
_MOST_SCANNED = 32
_CROWDS = ("crowd 0", "crowd 1", "crowd 2")
_SERIES = ("before", "after", "pace", *_CROWDS, "like", "like near", "nearest like")
_DEPTHS = (1, 4, SIDE)


def nearest(
    edges: EdgeLists, excerpt: Excerpt, cutoffs: Times, directed: bool
) -> NDArray[np.int32]:
    """Entries x (earlier, later) x `SIDE`: the partner's entries with peers, nearest first, or -1.

    Each is given by its place in the partner's list.
    """
    found = np.full((len(excerpt.entries), 2, SIDE), -1, np.int32)
    _nearest(edges, excerpt, cutoffs, int(directed), found)
    return found


class Peers:
    """`compared` are own columns, with their places, for graphs whose nodes are events in time."""

    def __init__(
        self, layout: Layout, relations: Sequence[int], compared: Sequence[tuple[int, Column]]
    ) -> None:
        self._layout = layout
        self._compared = np.array([place for place, _ in compared], np.int64)
        aggregates = []
        for relation in relations if layout.timed else ():
            edges = layout.edges(relation)
            for series, statistic, name, plain in _specs(layout):
                topic = of_edges(layout, relation, series, statistic)
                column = Column(f"{edges}: {name}, {statistic}", "activity", plain, topic)
                aggregates.append(Aggregate(column, _SERIES.index(series), statistic, relation))
            for at, column in enumerate(_comparisons(layout, relation, compared), len(_SERIES)):
                aggregates.append(Aggregate(column, at, "mean", relation))
        self._aggregator = Aggregator(aggregates)
        self.columns = self._aggregator.columns

    def table(self, edges: EdgeLists, excerpt: Excerpt, cutoffs: Times, own: Floats) -> Floats:
        layout = self._layout
        if not self.columns or layout.clock is None:
            return np.empty((len(excerpt.nodes), 0), np.float32)
        found = nearest(edges, excerpt, cutoffs, layout.directed)
        width = len(_SERIES) + len(self._compared) * 3 * (len(_DEPTHS) + 1)
        series = np.full((len(found), width), np.nan, np.float32)
        _in_time(
            edges, excerpt, found, layout.clock.windows, int(layout.amount is not None), series
        )
        if len(self._compared):
            _in_columns(edges, excerpt, found, own, self._compared, series)
        return self._aggregator(
            excerpt.starts, excerpt.ends, edges.relation[excerpt.entries], series
        )


def _specs(layout: Layout) -> Iterator[tuple[str, Statistic, str, Plain]]:
    assert layout.clock is not None
    span, count = layout.clock.plain, stretched()
    low: tuple[Statistic, ...] = ("mean", "lowest")
    high: tuple[Statistic, ...] = ("mean", "highest")
    for statistic in low:
        yield "before", statistic, "time since the partner's previous one", span
        yield "after", statistic, "time to the partner's next one", span
        yield "pace", statistic, "gap between the partner's recent ones", span
    for statistic in high:
        for window, series in enumerate(_CROWDS):
            yield series, statistic, f"others at the partner {within(layout, window)}", count
        if layout.amount:
            like = f"others of like {layout.amount.name} at the partner"
            yield "like", statistic, like, count
            yield "like near", statistic, f"{like} {within(layout, 2)}", count
    if layout.amount:
        name = f"time to the partner's nearest of like {layout.amount.name}"
        yield "nearest like", "lowest", name, span


def _comparisons(
    layout: Layout, relation: int, compared: Sequence[tuple[int, Column]]
) -> Iterator[Column]:
    sets = ["previous one", *(f"previous {depth}" for depth in _DEPTHS[1:]), f"next {SIDE}"]
    for _, own in compared:
        name = own.name.removeprefix("how common its ").removesuffix(" is")
        topic = of_relation(layout, relation, "profile")._replace(other=own.source)
        for peers in sets:
            where = f"the partner's {peers}"
            for title in (
                f"share of {where} with the same {name}",
                f"{own.name} against {where}",
                f"changes of {name} in {where}",
            ):
                title = f"{layout.edges(relation)}: {title}"
                yield Column(title, "neighbours", float, topic, own.source)


@unlocked
def _nearest(edges: EdgeLists, excerpt: Excerpt, cutoffs: Times, directed: int, found: Any) -> None:
    for place in range(len(excerpt.entries)):
        entry, node = excerpt.entries[place], excerpt.nodes[excerpt.owner[place]]
        if edges.times[entry] == -np.inf:
            continue
        partner, relation = edges.other[entry], edges.relation[entry] ^ directed
        start, end = edges.starts[partner], end_at(edges, partner, cutoffs[excerpt.owner[place]])
        twin = _twin(edges, start, end, entry, node, directed)
        for side in range(2):
            step, count, at = 2 * side - 1, 0, twin
            while count < SIDE and start <= at + step < end and abs(at - twin) < _MOST_SCANNED:
                at += step
                is_peer = edges.relation[at] == relation and edges.other[at] != node
                if is_peer and edges.times[at] > -np.inf:
                    found[place, side, count] = at - start
                    count += 1


@inlined
def _twin(edges: EdgeLists, low: int, high: int, entry: int, node: int, directed: int) -> int:
    """Where the partner's list has the same row, by a binary search in the lists' order."""
    wanted = edges.since[entry], edges.times[entry], edges.relation[entry] & directed, node
    while low < high:
        at = (low + high) >> 1
        outgoing = ~edges.relation[at] & directed
        if (edges.since[at], edges.times[at], outgoing, np.int64(edges.other[at])) < wanted:
            low = at + 1
        else:
            high = at
    return low


@unlocked
def _in_time(
    edges: EdgeLists, excerpt: Excerpt, found: Any, windows: Times, amounts: int, out: Floats
) -> None:
    """Fills `_SERIES`, as signed logarithms."""
    for place in range(len(found)):
        entry, row = excerpt.entries[place], out[place]
        if edges.times[entry] == -np.inf:
            continue
        start, closest = edges.starts[edges.other[entry]], np.inf
        short = middle = long = like = like_near = 0
        for side in range(2):
            gap, count = 0.0, 0
            while count < SIDE and found[place, side, count] >= 0:
                peer = start + found[place, side, count]
                gap, count = abs(edges.times[peer] - edges.times[entry]), count + 1
                if count == 1:
                    row[side] = np.log1p(gap)
                short, middle = short + (gap <= windows[0]), middle + (gap <= windows[1])
                long += gap <= windows[2]
                if amounts and alike(edges, peer, entry, LIKE):
                    like, like_near = like + 1, like_near + (gap <= windows[2])
                    closest = min(closest, gap)
            if count and not side:
                row[2] = np.log1p(gap / count)
        row[3], row[4], row[5] = _LOGS[short], _LOGS[middle], _LOGS[long]
        row[6], row[7] = _LOGS[like], _LOGS[like_near]
        row[8] = np.log1p(closest) if like else np.nan


_LOGS = np.log1p(np.arange(2 * SIDE + 1))


@unlocked
def _in_columns(
    edges: EdgeLists, excerpt: Excerpt, found: Any, own: Floats, compared: Any, out: Floats
) -> None:
    """Fills the series of `_comparisons`: the node's own columns beside those of its peers."""
    for place in range(len(found)):
        start, at = edges.starts[edges.other[excerpt.entries[place]]], len(_SERIES)
        for column in compared:
            mine = own[excerpt.nodes[excerpt.owner[place]], column]
            for side, depth in ((0, _DEPTHS[0]), (0, _DEPTHS[1]), (0, SIDE), (1, SIDE)):
                count = same = changes = 0
                total, last = 0.0, mine
                for rank in range(depth if mine == mine else 0):
                    if found[place, side, rank] < 0:
                        break
                    value = own[edges.other[start + found[place, side, rank]], column]
                    if value == value:
                        count, same, total = count + 1, same + (value == mine), total + value
                        changes, last = changes + (value != last), value
                if count:
                    out[place, at], out[place, at + 1] = same / count, mine - total / count
                    out[place, at + 2] = changes / count
                at += 3
