"""From edge rows to `Links`, in one pass over the rows' indexes by end."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.chunks import chunks
from steadygraph.graphs.edges import Incidence
from steadygraph.models.features.layout import Coded, Times
from steadygraph.models.features.links import (
    MAKES_MUTUAL,
    NEW_IN_RELATION,
    NEW_PARTNER,
    Links,
    Positions,
)
from steadygraph.models.features.threads import chunks_by_cost, in_threads
from steadygraph.models.kernels.jit import inlined, unlocked
from steadygraph.models.kernels.lanes import prefetch

_OUTGOING = 1 << 62
_LOW = (1 << 31) - 1
_CHUNK = 2**17
_AHEAD = 24
_ENDS, _KIND, _TIME, _VALUES = 0, 1, 2, 4
_Unsigned = np.uint64
"""Numba tests every signed index for being negative."""


def link(
    rows: Coded,
    by_end: tuple[Incidence, Incidence],
    node_times: Times,
    *,
    directed: bool,
    as_of: bool,
) -> Links:
    """`by_end` has the rows that leave and that arrive. A missing time is the later end's."""
    cells, values = _packed(rows), rows.values.shape[1]
    del rows  # On a large graph, gigabytes that the caller does not hold either.
    bounds = by_end[0].starts + by_end[1].starts
    size, lengths = int(bounds[-1]), np.diff(bounds)
    times = np.empty(size)
    links = Links(
        bounds[:-1],
        np.empty(len(node_times), np.int64),
        np.empty(size, np.int32),
        np.empty(size, np.int8),
        np.empty(size, np.int8),
        times,
        np.empty(size) if as_of else times,
        np.empty((size, values), np.float32),
    )
    indexes = tuple(
        (np.require(each.starts, np.int64, ["C", "W"]), np.require(each.rows, np.int32, ["C", "W"]))
        for each in by_end
    )
    flags = int(directed), int(as_of), int((node_times > -np.inf).any())

    def link_chunk(chunk: slice) -> None:
        # A self-loop leaves two entries unused. Zeroed here, they are in the cache for the kernel.
        for each in links[2:]:
            each[bounds[chunk.start] : bounds[chunk.stop]] = 0
        longest = int(lengths[chunk].max()) + 1
        found = np.empty(longest), np.empty(longest), np.empty(longest, np.int64)
        room = np.empty(longest, np.int64), np.empty(8 * longest + 64, np.int64)
        _link(links, chunk.start, chunk.stop, cells, indexes, node_times, flags, found, room)

    in_threads(link_chunk, chunks_by_cost(lengths + 1, _CHUNK))
    return links


def _packed(rows: Coded) -> NDArray[np.int32]:
    """Side by side, a row's parts cost one cache miss. Its ends are kept as their XOR."""
    cells = np.empty((len(rows.source), _VALUES + rows.values.shape[1]), np.int32)
    in_threads(
        lambda chunk: _pack(rows, chunk.start, chunk.stop, cells), chunks(len(cells), _CHUNK)
    )
    return cells


@unlocked
def _pack(rows: Coded, first: int, last: int, cells: Any) -> None:
    for row in range(_Unsigned(first), _Unsigned(last)):
        time = np.float64(rows.times[row]).view(np.int64)
        cells[row, _ENDS], cells[row, _KIND] = rows.source[row] ^ rows.target[row], rows.kinds[row]
        cells[row, _TIME], cells[row, _TIME + 1] = np.int32(time), np.int32(time >> 32)
        for column in range(rows.values.shape[1]):
            cells[row, _VALUES + column] = np.float32(rows.values[row, column]).view(np.int32)


@unlocked
def _link(
    links: Links,
    first: int,
    last: int,
    cells: Any,
    indexes: Any,
    node_times: Times,
    flags: Any,
    found: Any,
    room: Any,
) -> None:
    (keys, slots), directed = room, flags[0]
    for node in range(first, last):
        way = _OUTGOING * directed
        count = _gather(node, cells, indexes[0], way, node_times, flags, found, 0)
        count = _gather(node, cells, indexes[1], 0, node_times, flags, found, count)
        start = links.starts[node]
        end = links.ends[node] = start + count
        since, times = links.since[start:end], links.times[start:end]
        _spread(found, count, slots, since, times, keys)
        _sort(since, times, keys)
        _finish(links, start, count, cells, keys, directed, slots)


@inlined
def _gather(
    node: int,
    cells: Any,
    index: Any,
    way: int,
    node_times: Times,
    flags: Any,
    found: Any,
    filled: int,
) -> int:
    """A key packs the direction, the partner and the row, in their order of precedence."""
    (starts, places), (_, as_of, nodes_have_times), (since, times, keys) = index, flags, found
    count = filled
    for at in range(starts[node], starts[node + 1]):
        ahead = np.int64(places[_Unsigned(min(at + _AHEAD, len(places) - 1))])
        prefetch(cells, ahead * cells.shape[1])
        prefetch(cells, (ahead + 1) * cells.shape[1] - 1)
        row, place = np.int64(places[_Unsigned(at)]), _Unsigned(count)
        mine = cells[_Unsigned(row)]
        other, high, low = mine[_ENDS] ^ node, np.int64(mine[_TIME + 1]), np.int64(mine[_TIME])
        time = exists = np.int64(high << 32 | low & 0xFFFFFFFF).view(np.float64)
        if nodes_have_times:
            later_end = max(node_times[node], node_times[other])
            time = time if time > -np.inf else later_end
            exists = max(time, later_end) if as_of else time
        since[place], times[place], keys[place] = exists, time, way | other << 31 | row
        count += other != node
    return count


@inlined
def _spread(
    found: Any, count: int, slots: Positions, since: Times, times: Times, keys: Any
) -> None:
    """A counting sort by time, which has no branch to mispredict and leaves `_sort` little."""
    low, high, buckets = np.inf, -np.inf, 3 * count
    for at in range(count):
        low, high = min(low, found[0][at]), max(high, found[0][at])
    scale = (buckets - 1) / (high - low)
    if not 0 < scale < np.inf:
        for at in range(count):
            since[at], times[at], keys[at] = found[0][at], found[1][at], found[2][at]
        return
    for bucket in range(buckets + 1):
        slots[bucket] = 0
    for at in range(count):
        slots[_Unsigned(np.int64((found[0][at] - low) * scale) + 1)] += 1
    total = 0
    for bucket in range(buckets):
        total += slots[bucket]
        slots[bucket] = total
    for at in range(count):
        chosen = _Unsigned(np.int64((found[0][at] - low) * scale))
        place = _Unsigned(slots[chosen])
        slots[chosen] += 1
        since[place], times[place], keys[place] = found[0][at], found[1][at], found[2][at]


@inlined
def _sort(since: Times, times: Times, keys: Positions) -> None:
    """Shell's sort: quick on short or nearly ordered lists, and sound at hubs."""
    step = 1
    while step * 32 < len(since):
        step = step * 3 + 1
    while step:
        for entry in range(step, len(since)):
            if since[_Unsigned(entry - step)] < since[_Unsigned(entry)]:
                continue
            held, at = (since[entry], times[entry], keys[entry]), entry
            while at >= step:
                lower, here = _Unsigned(at - step), _Unsigned(at)
                if (since[lower], times[lower], keys[lower]) < held:
                    break
                since[here], times[here], keys[here] = since[lower], times[lower], keys[lower]
                at -= step
            since[at], times[at], keys[at] = held
        step //= 3


@inlined
def _finish(
    links: Links, start: int, count: int, cells: Any, keys: Any, directed: int, met: Positions
) -> None:
    """`met` is a hash table of partners, each with a bit for the relations that it was met in."""
    size = 32
    while size < 4 * count:
        size *= 2
    for at in range(size):
        met[at] = 0
    for at in range(count):
        key, entry = keys[at], _Unsigned(start + at)
        other, row = key >> 31 & _LOW, _Unsigned(key & _LOW)
        slot = _Unsigned(other * 0x9E3779B1 >> 20 & size - 1)
        while met[slot] and met[slot] >> 16 != other:
            slot = _Unsigned(np.int64(slot) + 1 & size - 1)
        relation, before, marks = np.int64(cells[row, _KIND]), met[slot] & 0xFFFF, 0
        if directed:
            incoming = int(key < _OUTGOING)
            relation = 2 * relation + incoming
            if before and not before & 0x555 << incoming:
                marks = MAKES_MUTUAL
        marks |= NEW_PARTNER * (before == 0) | NEW_IN_RELATION * (before >> relation & 1 == 0)
        met[slot] = other << 16 | before | 1 << relation
        links.other[entry], links.relation[entry], links.marks[entry] = other, relation, marks
        for column in range(links.values.shape[1]):
            links.values[entry, column] = np.int32(cells[row, _VALUES + column]).view(np.float32)
