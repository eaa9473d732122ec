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

LONGEST_CYCLE = 10
_FAN = 48
"""Entries read of one node."""
_STEP_WORK = 768
"""Entries read in one step from all the nodes reached."""
_MOST_REACHED = 48
_ANY_WAY = -1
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
        # The kernels clear what they write to `walks` and `seen`, so all nodes can share them.
        if self._has_shapes:
            walks = np.zeros((len(edges.starts), 8), np.int32)
            reached = np.empty((6, 2 * _STEP_WORK + 1), np.int64)
            _shapes(edges, nodes, cutoffs, int(self._layout.directed), walks, reached, out)
        seen, queue = np.zeros(len(edges.starts), np.bool_), np.empty((_MOST_REACHED, 3), np.int64)
        for place, (ratio, window) in enumerate(self._trails.values(), -len(self._trails)):
            first = len(self.columns) + place * len(TRAILS)
            _trails(edges, nodes, cutoffs, ratio, window, seen, queue, out, first)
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
    """`walks[node, level]` counts the walks that end at a node, and `reached[level]` lists those.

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
    for place in range(sources):
        node = origin if first else reached[level - 1, place + 1]
        start, end = edges.starts[node], end_at(edges, node, cutoff)
        arriving = 1 if first else walks[node, level - 1]
        for entry in range(start, end, max(1, (end - start + fan - 1) // fan)):
            other = edges.other[entry]
            followed = way == _ANY_WAY or edges.relation[entry] & 1 == way
            if followed and edges.marks[entry] & mark and other != origin:
                if not walks[other, level]:
                    count += 1
                    reached[level, count] = other
                walks[other, level] += arriving
    reached[level, 0] = count


@inlined
def _overlaps(
    edges: EdgeLists, node: int, cutoff: float, walks: Any, reached: Any, row: Floats
) -> None:
    """Fills `SHAPES` from the walks of two steps."""
    closed = paths = most = several = meeting = 0
    for entry in range(edges.starts[node], end_at(edges, node, cutoff)):
        if edges.marks[entry] & NEW_PARTNER:
            closed += walks[edges.other[entry], 1]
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
            walks[other, level] = 0


@unlocked
def _trails(
    edges: EdgeLists,
    nodes: Positions,
    cutoffs: Times,
    ratio: float,
    window: float,
    seen: Any,
    queue: Any,
    out: Floats,
    first: int,
) -> None:
    """Fills `TRAILS` from column `first` on, by following a sample of the outgoing edges."""
    for at, node in enumerate(nodes):
        start, end = edges.starts[node], end_at(edges, node, cutoffs[at])
        cycles, shortest, longest, chain = 0, LONGEST_CYCLE, 0, 0
        for entry in range(start, end, max(1, (end - start + _FAN - 1) // _FAN)):
            if edges.relation[entry] & 1 == 0:
                steps, depth = _follow(edges, node, entry, cutoffs[at], ratio, window, seen, queue)
                chain = max(chain, depth)
                if steps:
                    cycles += 1
                    shortest, longest = min(shortest, steps), max(longest, steps)
        out[at, first], out[at, first + 3] = cycles, chain
        if cycles:
            out[at, first + 1], out[at, first + 2] = shortest, longest


@inlined
def _follow(
    edges: EdgeLists,
    origin: int,
    first: int,
    cutoff: float,
    ratio: float,
    window: float,
    seen: Any,
    queue: Any,
) -> tuple[int, int]:
    """The steps of the shortest cycle that starts with this entry, or 0, and of the longest chain.

    Seen from a node in its middle, a cycle goes back in time once, to its first and largest amount.
    The queue holds the entry that was followed, the steps so far, and whether time has gone back.
    """
    times, began = edges.times, edges.times[first]
    queue[0, 0], queue[0, 1], queue[0, 2] = first, 1, 0
    seen[edges.other[first]] = True
    head, size, cycle, chain = 0, 1, 0, 1
    while head < size and not cycle:
        came, steps, wrapped = queue[head, 0], queue[head, 1] + 1, queue[head, 2]
        node, head = edges.other[came], head + 1
        end = end_at(edges, node, cutoff)
        middle = end_at(edges, node, min(cutoff, edges.since[came]))
        start = max(edges.starts[node], middle - _FAN // 2)
        for entry in range(start, min(end, middle + _FAN // 2)):
            # The next edge goes out within the window, and time goes back once at most.
            back, near = times[entry] < times[came], not abs(times[entry] - began) > window
            open_ = (edges.relation[entry] & 1 == 0) & near & (not (back & (wrapped > 0)))
            open_ &= not ((back | (wrapped > 0)) & (times[entry] > began))
            if ratio < np.inf:
                allowed = ratio**3 if back else ratio
                open_ &= alike(edges, entry, came, allowed)
            if not open_:
                continue
            other = edges.other[entry]
            if other == origin:
                cycle = steps
            elif not seen[other] and size < _MOST_REACHED and steps < LONGEST_CYCLE:
                queue[size, 0], queue[size, 1], queue[size, 2] = entry, steps, wrapped or back
                seen[other], size = True, size + 1
                chain = chain if back or wrapped else steps
    for place in range(size):
        seen[edges.other[queue[place, 0]]] = False
    return cycle, chain
