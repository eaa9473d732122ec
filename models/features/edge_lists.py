"""Each node's edge rows in order of time, so that "as of" a time is the start of its list."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.edges import Incidence
from steadygraph.models.features.layout import Coded, Times
from steadygraph.models.features.threads import chunks_by_cost, in_threads
from steadygraph.models.kernels.jit import Floats, inlined, unlocked

Positions = NDArray[np.int64]

NEW_IN_RELATION, NEW_PARTNER, MAKES_MUTUAL = 1, 2, 4
"""An entry's marks: it is the first with its partner in its relation, or the first at all, or the
first that goes the other way."""
LIKE = 1.15
"""Amounts are alike within this ratio, which leaves room for a launderer's cut."""

_CHUNK = 2**16
_LOW_BITS = (1 << 31) - 1
_OUTGOING_RELATIONS = 0x555
"""A bit for each even relation."""


class EdgeLists(NamedTuple):
    """A row is an entry at each of its ends, and node i has entries `starts[i] : ends[i]`.

    They are ordered by `since`, by time, incoming before outgoing, and then by partner, so the
    order of the file does not matter. Self-loops are left out.
    """

    starts: Positions
    ends: Positions
    other: NDArray[np.int32]
    relation: NDArray[np.int8]
    marks: NDArray[np.int8]
    times: Times
    since: Times
    """From when the row and both its ends exist. It is `times` unless the table is as-of."""
    currency: NDArray[np.int16]
    values: Floats

    def take(self, entries: Positions, starts: Positions, ends: Positions) -> Self:
        """New lists of these entries."""
        columns: list[Any] = [np.take(each, entries, axis=0) for each in self[2:]]
        return type(self)(starts, ends, *columns)


class Excerpt(NamedTuple):
    """Some nodes' entries side by side: those of the i-th are `starts[i] : ends[i]` of these."""

    nodes: Positions
    starts: Positions
    ends: Positions
    entries: Positions
    """Places in `EdgeLists`."""
    owner: Positions
    """Places in `nodes`."""


def excerpt_of(edges: EdgeLists | Incidence, nodes: Positions, lengths: Positions) -> Excerpt:
    """The first `lengths` entries of each node."""
    ends = np.cumsum(lengths)
    starts, owner = ends - lengths, np.repeat(np.arange(len(nodes)), lengths)
    entries = np.arange(len(owner)) + (edges.starts[nodes] - starts)[owner]
    return Excerpt(nodes, starts, ends, entries, owner)


def rows_at(index: Incidence, nodes: Positions, most: int | None = None) -> NDArray[np.int32]:
    """The edge rows that the index has for these nodes, up to `most` for each."""
    lengths = (index.starts[nodes + 1] - index.starts[nodes]).clip(0, most)
    return np.asarray(index.rows[excerpt_of(index, nodes, lengths).entries])


def lengths_at(edges: EdgeLists, nodes: Positions, cutoffs: Times) -> Positions:
    """How many entries each node has up to its cutoff."""
    lengths = np.empty(len(nodes), np.int64)
    _lengths_at(edges, nodes, cutoffs, lengths)
    return lengths


def distinct(values: NDArray[np.integer]) -> Positions:
    """`np.unique` of nodes or rows. That hashes, which takes many times as long as sorting."""
    ordered = np.sort(values).astype(np.int64)
    return ordered[np.diff(ordered, prepend=-1) > 0]


def distinct_prefixes(
    nodes: Positions, lengths: Positions
) -> tuple[Positions, Positions, Positions]:
    """The distinct pairs of a node and a length, ascending, and the place of each pair given."""
    keys, places = np.unique(nodes << 32 | lengths, return_inverse=True)
    return keys >> 32, keys & 0xFFFFFFFF, places


@inlined
def end_at(edges: EdgeLists, node: int, cutoff: float) -> int:
    """Where the node's list ends as of the cutoff."""
    start, end = edges.starts[node], edges.ends[node]
    if cutoff == np.inf:
        return int(end)
    return int(start + np.searchsorted(edges.since[start:end], cutoff, side="right"))


@inlined
def alike(edges: EdgeLists, first: int, second: int, ratio: float) -> bool:
    """Whether two entries have amounts in one currency and within `ratio` of each other."""
    one, other = abs(edges.values[first, 0]), abs(edges.values[second, 0])
    same_currency = edges.currency[first] == edges.currency[second]
    return bool(same_currency & (one <= ratio * other) & (other <= ratio * one))


@unlocked
def _lengths_at(edges: EdgeLists, nodes: Positions, cutoffs: Times, lengths: Positions) -> None:
    for at in range(len(nodes)):
        lengths[at] = end_at(edges, nodes[at], cutoffs[at]) - edges.starts[nodes[at]]


def build_edge_lists(
    rows: Coded,
    by_end: tuple[Incidence, Incidence],
    node_times: Times,
    *,
    directed: bool,
    as_of: bool,
) -> EdgeLists:
    """`by_end` has the rows that leave and that arrive. A missing time is the later end's."""
    bounds = by_end[0].starts + by_end[1].starts
    size, nodes_have_times = int(bounds[-1]), (node_times > -np.inf).any()
    times, values = np.empty(size), np.empty((size, rows.values.shape[1]), np.float32)
    other, currency = np.empty(size, np.int32), np.empty(size, np.int16)
    relation, marks = np.empty((2, size), np.int8)
    since, ends = np.empty(size) if as_of else times, bounds[1:].copy()
    edges = EdgeLists(bounds[:-1], ends, other, relation, marks, times, since, currency, values)

    def build(chunk: slice) -> None:
        nodes, span = (
            np.arange(chunk.start, chunk.stop),
            slice(bounds[chunk.start], bounds[chunk.stop]),
        )
        # A key packs the direction, the partner and the row, in their order of precedence.
        keys, free = np.empty(span.stop - span.start, np.int64), bounds[chunk] - span.start
        for index, far, outgoing in zip(
            by_end, (rows.target, rows.source), (directed, 0), strict=True
        ):
            lengths = index.starts[nodes + 1] - index.starts[nodes]
            excerpt = excerpt_of(index, nodes, lengths)
            own, owner = index.rows[excerpt.entries], nodes[excerpt.owner]
            places = np.arange(len(own)) + (free - excerpt.starts)[excerpt.owner]
            partner, time = far[own].astype(np.int64), rows.times[own]
            exists = time
            if nodes_have_times:
                later_end = np.maximum(node_times[owner], node_times[partner])
                time = np.where(time > -np.inf, time, later_end)
                exists = np.maximum(time, later_end) if as_of else time
            keys[places], times[span][places] = int(outgoing) << 62 | partner << 31 | own, time
            # Self-loops sort to the end of the list, and are cut off there.
            since[span][places] = np.where(partner == owner, np.inf, exists)
            ends[chunk] -= np.bincount(excerpt.owner[partner == owner], minlength=len(nodes))
            free += lengths
        _sort(bounds[chunk.start : chunk.stop + 1] - span.start, since[span], times[span], keys)
        own = keys & _LOW_BITS
        other[span], currency[span] = keys >> 31 & _LOW_BITS, rows.currency[own]
        relation[span] = 2 * rows.kinds[own] + 1 - (keys >> 62) if directed else rows.kinds[own]
        values[span], marks[span] = np.take(rows.values, own, axis=0), 0
        slots = np.empty(4 * int((ends[chunk] - bounds[chunk]).max()), np.int64)
        _mark(edges, chunk.start, chunk.stop, int(directed), slots)

    in_threads(build, chunks_by_cost(np.diff(bounds) + 1, _CHUNK))
    return edges


@unlocked
def _sort(bounds: Positions, since: Times, times: Times, keys: Positions) -> None:
    """Shell's sort of each list, which needs no memory and is quick on short ones."""
    for node in range(len(bounds) - 1):
        start, end, step = bounds[node], bounds[node + 1], 1
        while step * 9 < end - start:
            step = step * 3 + 1
        while step:
            for entry in range(start + step, end):
                held, at = (since[entry], times[entry], keys[entry]), entry
                while at - step >= start and held < (
                    since[at - step],
                    times[at - step],
                    keys[at - step],
                ):
                    since[at], times[at], keys[at] = (
                        since[at - step],
                        times[at - step],
                        keys[at - step],
                    )
                    at -= step
                since[at], times[at], keys[at] = held
            step //= 3


@unlocked
def _mark(edges: EdgeLists, first: int, last: int, directed: int, slots: Positions) -> None:
    """`slots` is a hash table of a node's partners, each with a bit for every relation so far."""
    for node in range(first, last):
        size = 1
        while size < 2 * (edges.ends[node] - edges.starts[node]):
            size *= 2
        slots[:size] = 0
        for entry in range(edges.starts[node], edges.ends[node]):
            other, relation = np.int64(edges.other[entry]), edges.relation[entry]
            slot = other * 0x9E3779B1 >> 20 & size - 1
            while slots[slot] and slots[slot] >> 16 != other:
                slot = slot + 1 & size - 1
            before = slots[slot] & 0xFFFF
            slots[slot] = other << 16 | before | 1 << relation
            if not before >> relation & 1:
                edges.marks[entry] |= NEW_IN_RELATION
            if not before:
                edges.marks[entry] |= NEW_PARTNER
            elif directed and not before & _OUTGOING_RELATIONS << (relation & 1):
                edges.marks[entry] |= MAKES_MUTUAL
