"""Each entity's events and labels in order.

Nothing that depends on another event is kept but a running total. So an event can be put in or
taken out anywhere, and a row is the same however the lists came about.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.features.edge_lists import Positions
from steadygraph.models.kernels.jit import Floats, inlined, unlocked

Ints = NDArray[np.int32]
Reals = NDArray[np.float64]


class Lists(NamedTuple):
    """List `key` has the entries from `spans[key, 0]` to `spans[key, 1]`, by time and then by
    event, and room up to `spans[key, 2]`. An entity has, for each of its `sides`, a list of its
    events, and then for each class one of its labels, by the time they became known."""

    spans: Ints
    times: Reals
    events: Ints
    totals: Reals
    """Of the amounts up to and with each entry. A label has that of its own event."""
    sides: int
    kinds: int


class Events(NamedTuple):
    """A row for each node. An entity's has no cells."""

    times: Reals
    amounts: Floats
    currencies: NDArray[np.int16]
    cells: Ints
    """The entity in each column, or -1."""
    own: Floats
    classes: Ints
    since: Reals
    timed: NDArray[np.bool_]


@inlined
def key_of(lists: Lists, entity: int, side: int) -> int:
    return (np.int64(entity) * lists.sides + side) * lists.kinds  # type: ignore[return-value]


@inlined
def place_in(lists: Lists, low: Any, high: Any, time: float, event: int) -> Any:
    """Of the first entry that is not before this event. It is mostly near the end."""
    low, high, step = np.int64(low), np.int64(high), 1
    while low < high:
        at = max(high - step, (low + high) >> 1)
        if lists.times[at] < time or (lists.times[at] == time and lists.events[at] < event):
            low = at + 1
        else:
            high, step = at, min(step * 8, 2**31)
    return low


@inlined
def entries_before(lists: Lists, key: int, time: float, event: int) -> tuple[Any, Any]:
    start = np.int64(lists.spans[key, 0])
    return start, place_in(lists, start, lists.spans[key, 1], time, event)


@inlined
def _entry(lists: Lists, events: Events, event: int, labels: bool) -> tuple[int, float]:
    """The kind of list in which an event or its label stands, and its time there."""
    if not labels:
        return 0, events.times[event]
    kind = events.classes[event] + 1
    return kind if 0 < kind < lists.kinds else -1, max(events.since[event], events.times[event])


@inlined
def _is_listed(events: Events, sides: Positions, event: int, column: int) -> Any:
    """Not if the cell is blank, or an earlier one leads to the same list."""
    entity = events.cells[event, column]
    is_listed = entity >= 0
    for other in range(column):
        is_listed &= events.cells[event, other] != entity or sides[other] != sides[column]
    return is_listed


@unlocked
def count(lists: Lists, events: Events, sides: Positions, nodes: Positions, labels: bool) -> None:
    """Adds to the room of each list what `enter` will need."""
    for event in nodes:
        kind = _entry(lists, events, event, labels)[0]
        for column in range(len(sides) if kind >= 0 else 0):
            if _is_listed(events, sides, event, column):
                lists.spans[
                    key_of(lists, events.cells[event, column], sides[column]) + kind, 2
                ] += 1


def allot(spans: Ints) -> int:
    """Turns the counts into empty lists with that much room, and gives their total."""
    keys = np.flatnonzero(spans[:, 2])  # The pages of the events' own keys are never written.
    ends = np.append(0, spans[keys, 2].cumsum())
    spans[keys] = np.column_stack([ends[:-1], ends[:-1], ends[1:]])
    return int(ends[-1])


@unlocked
def enter(
    lists: Lists,
    events: Events,
    sides: Positions,
    nodes: Positions,
    labels: bool,
    leave: bool,
    used: int,
) -> tuple[int, int]:
    """Puts these events or their labels into their lists, or takes them out.

    A full list moves to the end of what is `used`. Gives that anew, and how many of the nodes are
    done, which is not all if the arrays must grow first.
    """
    for done, event in enumerate(nodes):
        kind, time = _entry(lists, events, event, labels)
        for writing in range(2 if kind >= 0 else 0):
            for column in range(len(sides)):
                if not _is_listed(events, sides, event, column):
                    continue
                key = key_of(lists, events.cells[event, column], sides[column]) + kind
                if writing:
                    _write(lists, events, key, time, event, labels, leave)
                elif lists.spans[key, 1] == lists.spans[key, 2] and not leave:
                    room = 2 * (lists.spans[key, 1] - lists.spans[key, 0]) + 2
                    if used + room > len(lists.times):
                        return used, done
                    _move(lists, key, used, room)
                    used += room
    return used, len(nodes)


@inlined
def _move(lists: Lists, key: int, to: int, room: int) -> None:
    start, length = lists.spans[key, 0], lists.spans[key, 1] - lists.spans[key, 0]
    for at in range(length):
        lists.times[to + at], lists.events[to + at] = (
            lists.times[start + at],
            lists.events[start + at],
        )
        lists.totals[to + at] = lists.totals[start + at]
    lists.spans[key, 0], lists.spans[key, 1], lists.spans[key, 2] = to, to + length, to + room


@inlined
def _write(
    lists: Lists, events: Events, key: int, time: float, event: int, labels: bool, leave: bool
) -> None:
    times, members, totals = lists.times, lists.events, lists.totals
    start, end = np.int64(lists.spans[key, 0]), np.int64(lists.spans[key, 1])
    place = place_in(lists, start, end, time, event)
    if leave:
        end -= 1
        for at in range(place, end):
            times[at], members[at] = times[at + 1], members[at + 1]
    else:
        for at in range(end, place, -1):
            times[at], members[at] = times[at - 1], members[at - 1]
        times[place], members[place], end = time, event, end + 1
    lists.spans[key, 1] = end
    for at in range(place, end):
        amount, before = events.amounts[members[at]], totals[at - 1] if at > start else 0.0
        totals[at] = amount if labels else before if np.isnan(amount) else before + abs(amount)


@unlocked
def hear(lists: Lists, events: Events, sides: Positions, nodes: Positions, heard: Ints) -> None:
    """Fills nodes x columns x most with the latest events of an earlier time, else -1."""
    for row, event in enumerate(nodes):
        for column in range(len(sides)):
            entity, found = events.cells[event, column], heard[row, column]
            for other in range(column):
                entity = -1 if events.cells[event, other] == entity else entity
            for side in range(lists.sides if entity >= 0 else 0):
                start, end = entries_before(
                    lists, key_of(lists, entity, side), events.times[event], -1
                )
                for at in range(max(end - len(found), start), end):
                    sender = lists.events[at]
                    for rank in range(len(found)):  # An insertion sort, the latest first.
                        there = found[rank]
                        if sender < 0 or sender == there:
                            break
                        if there < 0 or (events.times[sender], sender) > (
                            events.times[there],
                            there,
                        ):
                            found[rank], sender = sender, there
