"""Whom each node hears when it is scored as of its time.

A node hears its timed neighbours up to its own time. It never hears an untimed one, such as a card,
whose activity sums up the future too. It hears the card's latest earlier payments instead. A node
without a time listens as of the end. Every list is cut short, so a hub costs no more than others.
Edge weights are left out, since that of a pair adds up its later rows as well.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.chunks import chunks
from steadygraph.graphs.edges import EdgeRows
from steadygraph.models.kernels.jit import allocating

Positions = NDArray[np.int64]
Times = NDArray[np.float64]
"""Minus infinity stands for no time."""

MOST_NEIGHBOURS = 16
MOST_THROUGH_ONE = 2
_NODES_AT_ONCE = 2**16


def pair_keys(first: NDArray[np.integer], second: NDArray[np.integer]) -> Positions:
    """One number for each unordered pair of nodes."""
    keys: Positions = np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)
    return keys


@dataclass(frozen=True)
class Lookup:
    """Times by ascending keys."""

    keys: Positions
    times: Times

    def get(self, keys: Positions, otherwise: Times | float) -> Times:
        if not len(self.keys):
            return np.full(len(keys), otherwise)
        places = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.times[places], otherwise)


def first_edges(rows: EdgeRows) -> Lookup:
    """When each pair of nodes was first linked, by `pair_keys`."""
    kept = rows.source != rows.target
    if rows.weights is not None:
        kept &= rows.weights != 0
    keys, places = np.unique(pair_keys(rows.source[kept], rows.target[kept]), return_inverse=True)
    first = np.full(len(keys), np.inf)
    np.minimum.at(
        first, places, -np.inf if rows.times is None else np.fmax(rows.times[kept], -np.inf)
    )
    return Lookup(keys, first)


class Neighbours:
    """Node i's timed neighbours are list 2i and its untimed ones list 2i + 1, each in the order in
    which they joined it. NumPy sorts complex numbers by their real part first, so with the list as
    the real part and the time as the imaginary one, a single search finds a moment in any list."""

    def __init__(self, pairs: Lookup, times_of: Callable[[Positions], Times]) -> None:
        low, high = pairs.keys >> 32, pairs.keys & 0xFFFFFFFF
        # In this order, neighbours that joined at the same time ascend by position.
        owners, others = np.concatenate([high, low]), np.concatenate([low, high])
        theirs = times_of(others)
        lists, joined = 2 * owners + np.isinf(theirs), np.maximum(theirs, np.tile(pairs.times, 2))
        order = np.lexsort([joined, lists])
        self.moments, self.others = _moments(lists[order], joined[order]), others[order]

    def span(self, lists: Positions, until: Times) -> tuple[Positions, Positions]:
        starts = self.moments.searchsorted(_moments(lists, -np.inf))
        return starts, self.moments.searchsorted(_moments(lists, until), "right")

    def latest(
        self, lists: Positions, until: Times, most: int | Positions
    ) -> tuple[Positions, Positions, Times]:
        """The last entries up to these times: their places in `lists`, their nodes and times."""
        starts, ends = self.span(lists, until)
        lengths = np.minimum(ends - starts, most)
        asked = np.repeat(np.arange(len(lists)), lengths)
        entries = np.arange(len(asked)) + (ends - lengths.cumsum())[asked]
        return asked, self.others[entries], self.moments.imag[entries]


@dataclass(frozen=True)
class Revision:
    """Some nodes with new times, and some pairs as they were stored and as they are now."""

    times: Lookup
    keys: Positions
    """Of the stored pairs that no longer stand."""
    before: Neighbours
    after: Neighbours
    start: float
    """No earlier node hears anything else than it did."""


@dataclass(frozen=True)
class Timeline:
    """The nodes' times and their pairs, indexed to tell whom a node hears."""

    times: Times
    pairs: Lookup
    neighbours: Neighbours
    revision: Revision | None = None

    @classmethod
    def of(cls, rows: EdgeRows, times: Times) -> Self:
        pairs = first_edges(rows)
        return cls(times, pairs, Neighbours(pairs, times.take))

    @property
    def arrays(self) -> list[NDArray[np.generic]]:
        """All that is held, for telling its size."""
        return [self.times, *vars(self.pairs).values(), *vars(self.neighbours).values()]

    def revised(self, nodes: Positions, times: Times, keys: Positions, pairs: Lookup) -> Self:
        """With these `times` for `nodes`, and `pairs` in place of the stored ones with `keys`.

        Those must hold every pair of a node whose time changes. Nothing stored is copied.
        """
        changed = Lookup(np.sort(nodes), times[nodes.argsort()])

        def times_of(some: Positions) -> Times:
            return changed.get(some, self.times_of(some))

        before = Neighbours(Lookup(keys, self.pairs.get(keys, np.inf)), self.times_of)
        after = Neighbours(pairs, times_of)
        # A pair counts from when both its ends exist.
        joined = (
            np.maximum(when(each >> 32), when(each & 0xFFFFFFFF))
            for each, when in ((keys, self.times_of), (pairs.keys, times_of))
        )
        moments = np.concatenate([*joined, self.times_of(nodes[nodes < len(self.times)]), times])
        start = moments[moments > -np.inf].min(initial=np.inf)
        return replace(self, revision=Revision(changed, keys, before, after, start))

    def times_of(self, nodes: Positions) -> Times:
        times = self.times.take(nodes, mode="clip")
        return times if self.revision is None else self.revision.times.get(nodes, times)

    def heard(self, nodes: Positions) -> tuple[Positions, Positions, Positions]:
        """For each message to one of `nodes`: the place of that node, the sender, and the neighbour
        that it comes through, which may be the sender. One may be heard through several."""
        times = self.times_of(nodes)
        until = np.where(np.isinf(times), np.inf, times)
        direct, senders = self._latest(2 * nodes, until, MOST_NEIGHBOURS)
        places, untimed = self._latest(2 * nodes + 1, until, MOST_NEIGHBOURS)
        just_before = np.nextafter(until[places], -np.inf)
        asked, earlier = self._latest(2 * untimed, just_before, MOST_THROUGH_ONE)
        return (
            np.concatenate([direct, places[asked]]),
            np.concatenate([senders, earlier]),
            np.concatenate([senders, untimed[asked]]),
        )

    def adjacency(self) -> sparse.csr_array:
        """Row i counts the messages that node i hears from each node. It is not symmetric."""
        nodes, blocks = np.arange(len(self.times)), []
        for chunk in chunks(len(nodes), _NODES_AT_ONCE):
            cells = np.array(self.heard(nodes[chunk])[:2], np.int32)
            counts, shape = np.ones(cells.shape[1], np.float32), (len(nodes[chunk]), len(nodes))
            blocks.append(sparse.csr_array((counts, tuple(cells)), shape))
        return sparse.vstack(blocks, format="csr")

    def _latest(self, lists: Positions, until: Times, most: int) -> tuple[Positions, Positions]:
        if (revision := self.revision) is None:
            return self.neighbours.latest(lists, until, most)[:2]
        # Revised entries drop out of the stored list, so as many more are read from it.
        starts, ends = revision.before.span(lists, until)
        stored = self.neighbours.latest(lists, until, most + ends - starts)
        stands = ~np.isin(pair_keys(lists[stored[0]] >> 1, stored[1]), revision.keys)
        parts: Iterator[Any] = zip(stored, revision.after.latest(lists, until, most), strict=True)
        asked, others, joined = (np.concatenate([old[stands], new]) for old, new in parts)
        order = np.lexsort([others, joined, asked])
        asked, others = asked[order], others[order]
        is_late = asked.searchsorted(asked, "right") - np.arange(len(asked)) <= most
        return asked[is_late], others[is_late]


def heard_along(rows: EdgeRows, adjacency: sparse.csr_array, times: Times) -> sparse.csr_array:
    """`Timeline.adjacency`. Where edges only tie events to entities, it takes no index."""
    timed, degrees = times > -np.inf, np.diff(adjacency.indptr)
    is_plain = rows.weights is None and degrees[timed].max(initial=0) <= MOST_NEIGHBOURS
    for chunk in chunks(len(rows) * is_plain):
        ends = times[rows.source[chunk]], times[rows.target[chunk]]
        is_plain &= ((ends[0] > -np.inf) != (ends[1] > -np.inf)).all()
        is_plain &= rows.times is None or not (rows.times[chunk] > np.maximum(*ends)).any()
    if not is_plain:
        return Timeline.of(rows, times).adjacency()
    room = np.where(timed, MOST_THROUGH_ONE * degrees, np.minimum(degrees, MOST_NEIGHBOURS))
    starts = np.append(0, room.cumsum()).astype(np.int32 if room.sum() < 2**31 else np.int64)
    senders, counts = np.zeros(starts[-1], starts.dtype), np.zeros(starts[-1], np.float32)
    _hear(adjacency.indptr, adjacency.indices, times, starts[:-1].copy(), senders, counts)
    heard = sparse.csr_array((counts, senders, starts), adjacency.shape)
    heard.sum_duplicates()
    heard.eliminate_zeros()
    return heard


@allocating
def _hear(starts: Any, others: Any, times: Times, free: Any, senders: Any, counts: Any) -> None:
    for entity in np.flatnonzero(np.isinf(times)):
        events = others[starts[entity] : starts[entity + 1]]
        events, earlier = events[np.argsort(times[events], kind="mergesort")], 0
        for rank, event in enumerate(events):
            earlier = rank if times[event] > times[events[earlier]] else earlier
            for sender in events[max(earlier - MOST_THROUGH_ONE, 0) : earlier]:
                senders[free[event]], counts[free[event]] = sender, 1
                free[event] += 1
        for rank, event in enumerate(events[-MOST_NEIGHBOURS:]):
            senders[free[entity] + rank], counts[free[entity] + rank] = event, 1


def _moments(lists: Positions, times: Times | float) -> NDArray[np.complex128]:
    moments = lists.astype(np.complex128)
    moments.imag = times
    return moments
