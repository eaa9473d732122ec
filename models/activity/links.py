"""Each node's edge rows in order of time, so that "as of" a time is the start of its list."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.activity.layout import Coded, Times
from steadygraph.models.ops.jit import Floats, inlined, kernel

Positions = NDArray[np.int64]

NEW_IN_RELATION, NEW_PARTNER, MAKES_MUTUAL = 1, 2, 4
"""The marks of an entry: the first with its partner in its relation, or at all, or both ways."""

_OUTGOING = 1 << 62
_LOW = (1 << 31) - 1


class Links(NamedTuple):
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
    values: Floats


class Lists(NamedTuple):
    """Some nodes' entries side by side: those of the i-th are `starts[i] : ends[i]` of these."""

    nodes: Positions
    starts: Positions
    ends: Positions
    entries: Positions
    """Places in `Links`."""
    owner: Positions
    """Places in `nodes`."""


def link(rows: Coded, node_times: Times, *, directed: bool, as_of: bool) -> Links:
    """A row without a time takes that of its later end."""
    count, times, since = len(node_times), rows.times, rows.times
    if as_of or (node_times > -np.inf).any():
        later_end = np.maximum(node_times[rows.source], node_times[rows.target])
        times = np.where(times > -np.inf, times, later_end)
        since = np.maximum(times, later_end) if as_of else times
    bounds = np.zeros(count + 1, np.int64)
    _count(rows.source, rows.target, bounds)
    size, ends = int(bounds[-1]), bounds[:-1].copy()
    keys, entry_times = np.empty(size, np.int64), np.empty(size)
    _scatter(rows.source, rows.target, _OUTGOING * directed, ends, keys)
    entry_rows = keys & _LOW
    np.take(times, entry_rows, out=entry_times, mode="clip")
    entry_since = entry_times if since is times else since[entry_rows]
    _sort(bounds, entry_since, entry_times, keys)
    np.bitwise_and(keys, _LOW, out=entry_rows)
    links = Links(
        bounds[:-1],
        ends,
        np.empty(size, np.int32),
        rows.kinds[entry_rows],
        np.empty(size, np.int8),
        entry_times,
        entry_since,
        rows.values.take(entry_rows, axis=0),
    )
    _finish(links, keys, int(directed), np.zeros(count, np.int16))
    return links


def lists_of(links: Links, nodes: Positions, lengths: Positions) -> Lists:
    """The first `lengths` entries of each node."""
    ends = np.cumsum(lengths)
    starts, owner = ends - lengths, np.repeat(np.arange(len(nodes)), lengths)
    entries = np.arange(len(owner)) + (links.starts[nodes] - starts)[owner]
    return Lists(nodes, starts, ends, entries, owner)


def lengths_at(links: Links, nodes: Positions, cutoffs: Times) -> Positions:
    """How many entries each node has up to its cutoff."""
    lengths = np.empty(len(nodes), np.int64)
    _lengths_at(links, nodes, cutoffs, lengths)
    return lengths


def moments(nodes: Positions, lengths: Positions) -> tuple[Positions, Positions, Positions]:
    """The distinct pairs of a node and a length, ascending, and the place of each pair given."""
    keys, places = np.unique(nodes << 32 | lengths, return_inverse=True)
    return keys >> 32, keys & 0xFFFFFFFF, places


def bands(costs: Positions, budget: int) -> Iterator[slice]:
    """Runs that each cost about `budget`, which bounds the memory of what is worked out on them."""
    totals = np.cumsum(costs)
    cuts = np.searchsorted(totals, np.arange(budget, totals[-1] if len(totals) else 0, budget))
    return (slice(*pair) for pair in pairwise(sorted({0, *cuts.tolist(), len(costs)})))


@inlined
def end_at(links: Links, node: int, cutoff: float) -> int:
    low, high = links.starts[node], links.ends[node]
    if cutoff == np.inf:
        return int(high)
    while low < high:
        middle = (low + high) >> 1
        if links.since[middle] <= cutoff:
            low = middle + 1
        else:
            high = middle
    return int(low)


@kernel
def _lengths_at(links: Links, nodes: Positions, cutoffs: Times, lengths: Positions) -> None:
    for at in range(len(nodes)):
        lengths[at] = end_at(links, nodes[at], cutoffs[at]) - links.starts[nodes[at]]


@kernel
def _count(source: NDArray[np.int32], target: NDArray[np.int32], bounds: Positions) -> None:
    for row in range(len(source)):
        if source[row] != target[row]:
            bounds[source[row] + 1] += 1
            bounds[target[row] + 1] += 1
    for node in range(1, len(bounds)):
        bounds[node] += bounds[node - 1]


@kernel
def _scatter(
    source: NDArray[np.int32], target: NDArray[np.int32], way: int, ends: Positions, keys: Positions
) -> None:
    """A key packs the direction, the partner and the row, in their order of precedence."""
    for row in range(len(source)):
        first, second = np.int64(source[row]), np.int64(target[row])
        if first != second:
            keys[ends[first]] = way | second << 31 | row
            keys[ends[second]] = first << 31 | row
            ends[first] += 1
            ends[second] += 1


@kernel
def _sort(bounds: Positions, since: Times, times: Times, keys: Positions) -> None:
    """Shell's sort: quick on short or nearly ordered lists, and sound at hubs."""
    for node in range(len(bounds) - 1):
        start, end = bounds[node], bounds[node + 1]
        step = 1
        while step * 16 < end - start:
            step = step * 3 + 1
        while step:
            for entry in range(start + step, end):
                held, at = (since[entry], times[entry], keys[entry]), entry
                while at - step >= start:
                    lower = at - step
                    if (since[lower], times[lower], keys[lower]) < held:
                        break
                    since[at], times[at], keys[at] = since[lower], times[lower], keys[lower]
                    at = lower
                since[at], times[at], keys[at] = held
            step //= 3


@kernel
def _finish(links: Links, keys: Positions, directed: int, met: NDArray[np.int16]) -> None:
    """`met` has a bit for each relation in which the present node has met a partner."""
    for node in range(len(links.starts)):
        for entry in range(links.starts[node], links.ends[node]):
            other, relation = keys[entry] >> 31 & _LOW, np.int64(links.relation[entry])
            before, marks = met[other], 0
            if directed:
                incoming = int(keys[entry] < _OUTGOING)
                relation = 2 * relation + incoming
                if before and not before & 0x555 << incoming:
                    marks = MAKES_MUTUAL
            marks |= NEW_PARTNER * (before == 0) | NEW_IN_RELATION * (before >> relation & 1 == 0)
            met[other] = before | 1 << relation
            links.other[entry], links.relation[entry], links.marks[entry] = other, relation, marks
        for entry in range(links.starts[node], links.ends[node]):
            met[links.other[entry]] = 0
