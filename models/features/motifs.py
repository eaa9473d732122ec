"""Shapes around a node: triangles, shared partners, scatter-gather, and cycles of like amounts.

A hub is sampled at even steps, so each node's work is bounded, and the same in every call.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from steadygraph.models.features.columns import Column, Topic, signed_log, stretched
from steadygraph.models.features.edge_lists import (
    LIKE,
    NEW_IN_RELATION,
    NEW_PARTNER,
    EdgeLists,
    Positions,
    alike,
    end_at,
)
from steadygraph.models.features.layout import Family, Layout, Times
from steadygraph.models.kernels.jit import Floats, inlined, unlocked
from steadygraph.models.kernels.lanes import lowest_bit, prefetch

LONGEST_CYCLE = 10
_FAN = 48
"""Entries read of one node."""
_STEP_WORK = 768
"""Entries read in one step from all the nodes reached."""
_MOST_REACHED = 48
_ANY_WAY = -1
_SLOT_BITS, _OWNER = 14, 6
"""Walks are counted in a hash table that stays in the cache. A slot has its node, plus 1, there."""
# In the order in which the kernels fill them.
SHAPES = (
    "triangles",
    "share of partners' partners that are its own",
    "most partners shared with one node",
    "nodes that share several partners with it",
    "largest share of partners shared with one node",
    "share of two-step paths that meet another",
)
_ROUND_TRIPS = tuple(f"round trips of {steps} steps" for steps in (3, 4, 5, 6))
DIRECTED_SHAPES = (
    *_ROUND_TRIPS,
    "most receivers that pass on to one node",
    "most senders that are fed by one node",
)
TRAILS = (
    "cycles {}",
    "steps of the shortest cycle {}",
    "steps of the longest cycle {}",
    "steps of the longest chain {}",
)


class Motifs:
    def __init__(self, layout: Layout, left_out: Collection[Family]) -> None:
        self._layout, self._has_shapes = layout, "shapes" not in left_out
        self._trails: dict[str, tuple[float, float]] = {}
        """The ratio within which amounts must stay, and the time within which a trail must."""
        span = layout.clock.span if layout.clock else np.inf
        if layout.directed and layout.amount:
            name = f"of like {layout.amount.name}{', in order of time' * layout.timed}"
            self._trails[name] = LIKE, span / 4
        if layout.directed and layout.timed and "quick cycles" not in left_out:
            self._trails["in quick succession"] = np.inf, span / 16
        shapes = SHAPES + DIRECTED_SHAPES if layout.directed else SHAPES
        names = [(name, "") for name in shapes if self._has_shapes]
        names += [(name, kind) for kind in self._trails for name in TRAILS]
        topics = dict.fromkeys((*_ROUND_TRIPS, *TRAILS), Topic("loops")) | {
            TRAILS[-1]: Topic("passes")
        }
        self.columns = [
            Column(name.format(kind), "activity", stretched(), topics.get(name, Topic("shared")))
            for name, kind in (names if layout.detailed else ())
        ]

    def table(self, edges: EdgeLists, nodes: Positions, cutoffs: Times) -> Floats:
        out = np.full((len(nodes), len(self.columns)), np.nan, np.float32)
        if not self.columns:
            return out
        if self._has_shapes:
            # The kernel clears what it writes to `walks`, so all nodes can share it.
            walks = np.zeros((2**_SLOT_BITS, 8), np.int32)
            reached = np.empty((6, 2 * _STEP_WORK + 1), np.int64)
            _shapes(edges, nodes, cutoffs, int(self._layout.directed), walks, reached, out)
        if self._trails:
            limits, queue = np.array([*self._trails.values()]), np.empty((4, _MOST_REACHED), int)
            _trails(edges, nodes, cutoffs, limits, queue, out)
        return signed_log(out)


@unlocked
def _shapes(
    edges: EdgeLists,
    nodes: Positions,
    cutoffs: Times,
    directed: int,
    walks: Any,
    reached: Any,
    out: Floats,
) -> None:
    """`walks[slot, level]` counts the walks that end at a node, and `reached[level]` lists those.

    Levels 0 to 2 are the steps forward, and 3 to 5 the steps back.
    """
    for at in range(len(nodes)):
        node, cutoff, row = nodes[at], cutoffs[at], out[at]
        for level in range(2):
            _step(edges, node, cutoff, np.int64(_ANY_WAY), level, walks, reached)
        _overlaps(edges, node, cutoff, walks, reached, row)
        _forget(walks, reached, 2)
        if not directed:
            continue
        reached[:, 0] = 0
        for level in (0, 3, 1, 4, 2, 5):
            if level % 3 < 2 or (reached[1, 0] and reached[4, 0]):
                _step(edges, node, cutoff, level // 3, level, walks, reached)
        # A round trip is a walk forward and a walk back that end at one node.
        for place, (forward, back) in enumerate(((1, 3), (1, 4), (2, 4), (2, 5))):
            total = 0.0
            for other in reached[forward, 1 : reached[forward, 0] + 1]:
                total += float(walks[other, forward]) * walks[other, back]
            row[6 + place] = total
        for place, level in enumerate((1, 4)):
            row[10 + place] = 0
            for other in reached[level, 1 : reached[level, 0] + 1]:
                row[10 + place] = max(row[10 + place], walks[other, level])
        _forget(walks, reached, 6)


@unlocked
def _step(
    edges: EdgeLists, origin: int, cutoff: float, way: Any, level: int, walks: Any, reached: Any
) -> None:
    """Extends the walks by a step, never to the origin. `reached[level, 0]` counts their ends."""
    first = level % 3 == 0
    sources = 1 if first else min(reached[level - 1, 0], _FAN)
    work = _STEP_WORK // 2 if level % 3 == 2 else _STEP_WORK
    fan = _FAN if first else work // max(sources, 1)
    mark, count = NEW_PARTNER if way == _ANY_WAY else NEW_IN_RELATION, 0
    for place in range(0 if first else sources):
        _fetch(edges, walks[reached[level - 1, place + 1], _OWNER] - 1)
    for place in range(sources):
        source = 0 if first else reached[level - 1, place + 1]
        node = origin if first else walks[source, _OWNER] - 1
        start, end = edges.starts[node], end_at(edges, node, cutoff)
        arriving = 1 if first else walks[source, level - 1]
        for entry in range(start, end, max(1, (end - start + fan - 1) // fan)):
            other = edges.other[entry]
            followed = (way == _ANY_WAY) | (edges.relation[entry] & 1 == way)
            if followed & (edges.marks[entry] & mark > 0) & (other != origin):
                slot = reached[level, count + 1] = _slot(walks, other)
                count += walks[slot, level] == 0
                walks[slot, _OWNER], walks[slot, level] = other + 1, walks[slot, level] + arriving
    reached[level, 0] = count


@inlined
def _slot(walks: Any, node: Any) -> Any:
    slot = node * 0x9E3779B1 >> 32 - _SLOT_BITS & len(walks) - 1
    while (walks[slot, _OWNER] != 0) & (walks[slot, _OWNER] != node + 1):
        slot = slot + 1 & len(walks) - 1
    return slot


@inlined
def _overlaps(
    edges: EdgeLists, node: int, cutoff: float, walks: Any, reached: Any, row: Floats
) -> None:
    """Fills `SHAPES` from the walks of two steps."""
    closed = paths = most = several = meeting = 0
    for entry in range(edges.starts[node], end_at(edges, node, cutoff)):
        if edges.marks[entry] & NEW_PARTNER:
            closed += walks[_slot(walks, edges.other[entry]), 1]
    for other in reached[1, 1 : reached[1, 0] + 1]:
        count = walks[other, 1]
        paths, most = paths + count, max(most, count)
        several, meeting = several + (count > 1), meeting + count * (count > 1)
    row[0], row[1], row[2], row[3] = closed / 2, closed / paths, most, several
    row[4], row[5] = most / reached[0, 0], meeting / paths


@inlined
def _forget(walks: Any, reached: Any, levels: int) -> None:
    for level in range(levels):
        for other in reached[level, 1 : reached[level, 0] + 1]:
            walks[other, level] = walks[other, _OWNER] = 0


@unlocked
def _trails(
    edges: EdgeLists, nodes: Positions, cutoffs: Times, limits: Any, queue: Any, out: Floats
) -> None:
    """Fills the last columns with `TRAILS` for each pair of `limits`, by following a sample of
    the outgoing edges."""
    for at, node in enumerate(nodes):
        start, end = edges.starts[node], end_at(edges, node, cutoffs[at])
        stride = max(1, (end - start + _FAN - 1) // _FAN)
        for entry in range(start, end, stride):
            _fetch(edges, edges.other[entry] * (edges.relation[entry] & 1 == 0))
        for kind in range(len(limits)):
            ratio, window = limits[kind, 0], limits[kind, 1]
            first = (kind - len(limits)) * len(TRAILS)
            cycles, shortest, longest, chain = 0, LONGEST_CYCLE, 0, 0
            for entry in range(start, end, stride):
                if edges.relation[entry] & 1 == 0:
                    steps, depth = _follow(edges, node, entry, cutoffs[at], ratio, window, queue)
                    chain = max(chain, depth)
                    if steps:
                        cycles += 1
                        shortest, longest = min(shortest, steps), max(longest, steps)
            out[at, first], out[at, first + 3] = cycles, chain
            if cycles:
                out[at, first + 1], out[at, first + 2] = shortest, longest


@inlined
def _fetch(edges: EdgeLists, node: int) -> None:
    """On a large graph most of the time goes into waiting for a node's list."""
    start, end = edges.starts[node], edges.ends[node]
    for entry in (start, start + 8, (start + end) >> 1, end - 1):
        prefetch(edges.times, entry)
    for entry in (start, end - 1):
        prefetch(edges.relation, entry)
        prefetch(edges.other, entry)
        prefetch(edges.marks, entry)


@inlined
def _follow(
    edges: EdgeLists,
    origin: int,
    first: int,
    cutoff: float,
    ratio: float,
    window: float,
    queue: Any,
) -> tuple[int, int]:
    """The steps of the shortest cycle that starts with this entry, or 0, and of the longest chain.

    Seen from a node in its middle, a cycle goes back in time once, to its first and largest amount.
    The queue holds the entry that was followed, its end, the steps so far, and whether time has
    gone back.
    """
    times, began = edges.times, edges.times[first]
    queue[0, 0], queue[1, 0], queue[2, 0], queue[3, 0] = first, edges.other[first], 1, 0
    head, size, chain = 0, 1, 1
    while head < size:
        came, node = queue[0, head], queue[1, head]
        steps, wrapped, head = queue[2, head] + 1, queue[3, head] > 0, head + 1
        start, end, cycle = edges.starts[node], end_at(edges, node, cutoff), 0
        if end - start > _FAN // 2:
            middle = end_at(edges, node, min(cutoff, edges.since[came]))
            start, end = max(start, middle - _FAN // 2), min(end, middle + _FAN // 2)
        # A bit for each edge that goes out within the window, with time going back once at most.
        open_, arrived = 0, times[came]
        for place in range(end - start):
            entry = np.uint64(start + place)
            time = times[entry]
            back, near = time < arrived, not abs(time - began) > window
            fits = near & (not (back & wrapped)) & (not ((back | wrapped) & (time > began)))
            open_ |= (fits & ~edges.relation[entry] & 1) << place
        while open_:
            entry, open_ = start + lowest_bit(open_), open_ & (open_ - 1)
            back, other = times[entry] < arrived, edges.other[entry]
            if ratio < np.inf and not alike(edges, entry, came, ratio**3 if back else ratio):
                continue
            is_new = size < _MOST_REACHED and steps < LONGEST_CYCLE
            for place in range(size):
                is_new &= queue[1, place] != other
            if other == origin:
                cycle = steps
            elif is_new:
                _fetch(edges, other)
                queue[0, size], queue[1, size], queue[2, size] = entry, other, steps
                queue[3, size], size = wrapped or back, size + 1
                chain = chain if back or wrapped else steps
        if cycle:
            return cycle, chain
    return 0, chain
