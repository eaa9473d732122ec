"""What the earlier events and labels of its entities say of one event."""

from typing import Any, NamedTuple

import numpy as np

from steadygraph.models.features.edge_lists import Positions
from steadygraph.models.features.history_lists import (
    Events,
    Ints,
    Lists,
    Reals,
    entries_before,
    key_of,
    place_in,
)
from steadygraph.models.kernels.jit import Floats, inlined, unlocked

LATEST = 16
"""An event is compared one by one with so many earlier ones of an entity."""
BEYOND = 4
"""Labels two steps away are read through so many."""
SCRATCH = 160
_LIKE = 0.15
_PAIRED = 64
_PRIOR_WEIGHT = 5.0
_SEARCHED, _BRANCHES, _LONGEST_CHAIN = 32, 6, 10


class Reading(NamedTuple):
    """Which columns `describe` makes. `history_columns` names them in the same order."""

    sides: Positions
    """For each entity column, which of its entities' lists it fills."""
    views: Positions
    """Pairs of entity columns: the entity in the first, with the events that had it in the second.
    They differ for a sender's earlier receipts, and for what a receiver sent."""
    partners: int
    """So many of the first entity columns are read as partners of the others."""
    windows: Reals
    """Ascending. Spans are given in the first."""
    compared: Positions
    priors: Reals
    sender: int
    receiver: int
    kept: Positions


@inlined
def _root(value: Any) -> Any:
    """The form of counts, amounts, spans and ratios: as even as a logarithm, and far cheaper."""
    return np.sqrt(np.sqrt(np.float32(value)))


@inlined
def _put(row: Floats, at: int, value: Any) -> int:
    row[at] = value
    return at + 1


@inlined
def _are_alike(events: Events, first: int, second: int) -> Any:
    gap = abs(events.amounts[first] - events.amounts[second])
    is_close = gap <= _LIKE * abs(events.amounts[first])
    return is_close & (events.currencies[first] == events.currencies[second])


@inlined
def _activity(
    lists: Lists, reading: Reading, time: float, start: Any, end: Any, row: Floats, at: int
) -> int:
    unit = reading.windows[0]
    at = _put(row, at, _root(end - start))
    for back in (1, 4, end - start):
        has = 0 < back <= end - start
        at = _put(row, at, _root((time - lists.times[end - back]) / unit) if has else np.nan)
    longest = np.nan
    for entry in range(max(end - LATEST, start), end):
        gap = (lists.times[entry + 1] if entry + 1 < end else time) - lists.times[entry]
        longest = longest if longest > gap else gap
    at = _put(row, at, _root(longest / unit))
    usual = (time - lists.times[start]) / (end - start) if end > start else np.nan
    at, first = _put(row, at, _root(usual / unit)), end
    for window in reading.windows:
        first = place_in(lists, start, first, time - window, 2**31)
        total = lists.totals[end - 1] if end > start else 0.0
        at = _put(row, at, _root(end - first))
        at = _put(row, at, _root(total - (lists.totals[first - 1] if first > start else 0.0)))
    return at


@inlined
def _amounts(
    lists: Lists, events: Events, event: int, start: Any, end: Any, row: Floats, at: int
) -> int:
    mine, seen, total, squares, lower, like, same = abs(events.amounts[event]), 0, 0.0, 0.0, 0, 0, 0
    previous = np.float32(np.nan)
    for entry in range(max(end - LATEST, start), end):
        other = lists.events[entry]
        theirs = abs(events.amounts[other])
        if not np.isnan(theirs):
            previous, seen, lower, same = (
                theirs,
                seen + 1,
                lower + (theirs < mine),
                same + (theirs == mine),
            )
            total, squares = total + theirs, squares + np.float64(theirs) * theirs
            like += _are_alike(events, event, other)
    some = np.float64(seen) if seen else np.nan
    usual, lately = lists.totals[end - 1] / (end - start) if seen else np.nan, total / some
    for value in (np.float64(previous), lately, usual):
        at = _put(row, at, _root((mine + 1e-3) / (value + 1e-3)))
    at = _put(row, at, _root(lately))
    at = _put(row, at, _root(np.sqrt(max(squares / some - lately**2, 0.0)) / (lately + 1e-3)))
    for number in (lower, like, same):
        at = _put(row, at, np.nan if np.isnan(mine) else number / some)
    return at


@inlined
def _partners(
    lists: Lists,
    events: Events,
    mine: int,
    column: int,
    start: Any,
    end: Any,
    recent: Any,
    seen: Ints,
    row: Floats,
    at: int,
) -> int:
    """Of the entities in `column` among the latest events: how often it was `mine`, how many
    events ago, and how many there were, also since the entry `recent`."""
    same, ago, distinct, lately = 0, np.nan, 0, 0
    for entry in range(end - 1, max(end - LATEST, start) - 1, -1):
        theirs = events.cells[lists.events[entry], column]
        if theirs == mine:
            same, ago = same + 1, ago if same else end - entry
        is_new = theirs >= 0
        for earlier in range(distinct):
            is_new &= seen[earlier] != theirs
        seen[distinct] = theirs
        distinct += is_new
        lately += is_new & (entry >= recent)
    some = min(end - start, LATEST)
    at = _put(row, at, same / some if mine >= 0 and some else np.nan)
    at = _put(row, at, _root(ago) if mine >= 0 else np.nan)
    at = _put(row, at, distinct / some if some else np.nan)
    return _put(row, at, _root(lately))


@inlined
def _compared(
    lists: Lists,
    events: Events,
    event: int,
    column: int,
    start: Any,
    end: Any,
    row: Floats,
    at: int,
) -> int:
    mine, same, seen, total = events.own[event, column], 0, 0, 0.0
    for entry in range(max(end - LATEST, start), end):
        theirs = events.own[lists.events[entry], column]
        if not np.isnan(theirs):
            same, seen, total = same + (theirs == mine), seen + 1, total + theirs
    some = np.float64(seen) if seen and not np.isnan(mine) else np.nan
    return _put(row, _put(row, at, same / some), mine - total / some)


@inlined
def _labels(
    lists: Lists, reading: Reading, key: int, until: float, event: int, row: Floats, at: int
) -> int:
    """For each class: its count, its smoothed share, that among the latest labels, and the time
    since the last. A share is smoothed toward a constant, so it tells nothing of its own label."""
    unit, total, latest = reading.windows[0], 0, -np.inf
    for label in range(lists.kinds - 1):
        start, end = entries_before(lists, key + 1 + label, until, event)
        total += end - start
        latest = max(latest, lists.times[end - LATEST] if end - start >= LATEST else -np.inf)
        row[at + 4 * label] = end - start
        row[at + 4 * label + 3] = (
            _root((until - lists.times[end - 1]) / unit) if end > start else np.nan
        )
    lately = 0
    for label in range(lists.kinds - 1):
        start = np.int64(lists.spans[key + 1 + label, 0])
        end = start + np.int64(row[at + 4 * label])
        row[at + 4 * label + 2] = found = end - place_in(lists, start, end, latest, -1)
        lately += found
    for prior in reading.priors:
        number = row[at]
        row[at], row[at + 1] = (
            _root(number),
            _root((number + _PRIOR_WEIGHT * prior) / (total + _PRIOR_WEIGHT)),
        )
        row[at + 2] = row[at + 2] / lately if lately else np.nan
        at += 4
    return at


@inlined
def _labels_of_amount(
    lists: Lists,
    reading: Reading,
    key: int,
    until: float,
    event: int,
    amount: Any,
    row: Floats,
    at: int,
) -> int:
    """For each class: its count and smoothed share among the labels of this very amount."""
    total = 0
    for label in range(lists.kinds - 1):
        start, end = entries_before(lists, key + 1 + label, until, event)
        same = 0
        for entry in range(max(end - _PAIRED, start), end):
            same += lists.totals[entry] == amount
        row[at + 2 * label], total = same, total + same
    for prior in reading.priors:
        same = row[at]
        at = _put(row, _put(row, at, _root(same)), _root((same + prior) / (total + 1)))
    return at


@inlined
def _labels_beyond(
    lists: Lists,
    events: Events,
    reading: Reading,
    column: int,
    start: Any,
    end: Any,
    until: float,
    event: int,
    row: Floats,
    at: int,
) -> int:
    """Each class's mean share at the entities that the latest events had in `column`."""
    classes, seen = lists.kinds - 1, 0
    for label in range(classes):
        row[at + label] = 0
    for entry in range(max(end - BEYOND, start), end):
        entity = events.cells[lists.events[entry], column]
        if entity < 0:
            continue
        key, total, seen = key_of(lists, entity, reading.sides[column]), _PRIOR_WEIGHT, seen + 1
        for label in range(classes):
            first, last = entries_before(lists, key + 1 + label, until, event)
            row[at + classes + label], total = last - first, total + last - first
        for label in range(classes):
            row[at + label] += (
                row[at + classes + label] + _PRIOR_WEIGHT * reading.priors[label]
            ) / total
    for _ in range(classes):
        at = _put(row, at, _root(row[at] / seen) if seen else np.nan)
    return at


@inlined
def _pair(
    lists: Lists,
    events: Events,
    reading: Reading,
    event: int,
    one: int,
    other: int,
    row: Floats,
    at: int,
) -> int:
    """How often two entities met before, and when last, by the one that has fewer events."""
    time, met, gap = events.times[event], np.nan, np.nan
    if events.cells[event, one] >= 0 and events.cells[event, other] >= 0:
        start, end = entries_before(
            lists, key_of(lists, events.cells[event, one], reading.sides[one]), time, event
        )
        first, last = entries_before(
            lists, key_of(lists, events.cells[event, other], reading.sides[other]), time, event
        )
        if last - first < end - start:
            start, end, other = first, last, one
        met = 0
        for entry in range(max(end - _PAIRED, start), end):
            if events.cells[lists.events[entry], other] == events.cells[event, other]:
                met, gap = met + 1, time - lists.times[entry]
    unit = reading.windows[0]
    return _put(row, _put(row, at, _root(met)), _root(gap / unit))


@inlined
def _flow(
    lists: Lists, events: Events, reading: Reading, event: int, queue: Ints, row: Floats, at: int
) -> int:
    """Follows the money back in time from the sender, to see if it came from the receiver."""
    sender, side = reading.sender, reading.sides[reading.receiver]
    goal, unit = events.cells[event, reading.receiver], reading.windows[0]
    # Along like amounts, the latest each time.
    last, steps, waited, closed = event, 0, np.nan, 0
    while steps < _LONGEST_CHAIN and not closed and events.cells[last, sender] >= 0:
        start, end = entries_before(
            lists, key_of(lists, events.cells[last, sender], side), events.times[last], last
        )
        found = -1
        for entry in range(max(end - LATEST, start), end):
            found = lists.events[entry] if _are_alike(events, last, lists.events[entry]) else found
        if found < 0:
            break
        waited = waited if steps else events.times[event] - events.times[found]
        last, steps = found, steps + 1
        closed = steps + 1 if goal >= 0 and events.cells[last, sender] == goal else 0
    at = _put(row, _put(row, _put(row, at, _root(steps)), _root(waited / unit)), _root(closed))
    # Along any amounts, breadth first. The queue holds pairs of an event and its steps.
    queue[0], queue[1], taken, size, shortest, lasted, loops = event, 1, 0, 1, np.nan, np.nan, 0
    while taken < size and goal >= 0:
        last, steps, taken = queue[2 * taken], queue[2 * taken + 1], taken + 1
        if events.cells[last, sender] < 0:
            continue
        start, end = entries_before(
            lists, key_of(lists, events.cells[last, sender], side), events.times[last], last
        )
        for entry in range(end - 1, max(end - _BRANCHES, start) - 1, -1):
            if events.cells[lists.events[entry], sender] == goal:
                if not loops:
                    shortest, lasted = steps + 1, events.times[event] - lists.times[entry]
                loops += 1
            elif size < _SEARCHED:
                queue[2 * size], queue[2 * size + 1], size = (
                    lists.events[entry],
                    steps + 1,
                    size + 1,
                )
    at = _put(row, _put(row, _put(row, at, _root(loops)), _root(shortest)), _root(lasted / unit))
    # In against out, for each end.
    for column in (sender, reading.receiver):
        sent = received = 0.0
        entity = events.cells[event, column]
        if entity >= 0:
            start, end = entries_before(
                lists, key_of(lists, entity, reading.sides[sender]), events.times[event], event
            )
            sent = lists.totals[end - 1] if end > start else 0.0
            start, end = entries_before(
                lists, key_of(lists, entity, side), events.times[event], event
            )
            received = lists.totals[end - 1] if end > start else 0.0
        at = _put(row, at, sent / (sent + received))
    return at


@unlocked
def describe(
    lists: Lists,
    events: Events,
    reading: Reading,
    nodes: Positions,
    horizons: Reals,
    row: Floats,
    scratch: Ints,
    table: Floats,
    first: int,
) -> None:
    """Fills `table` from its column `first` on. Labels count if they were known by `horizons`."""
    middle = reading.windows[len(reading.windows) // 2]
    for place, event in enumerate(nodes):
        time, until, at = events.times[event], horizons[place], 0
        for view in range(len(reading.views)):
            column, among = reading.views[view, 0], reading.views[view, 1]
            entity, began = events.cells[event, column], at
            key = key_of(lists, max(entity, 0), reading.sides[among])
            start, end = entries_before(lists, key, time if entity >= 0 else -np.inf, event)
            at = _activity(lists, reading, time, start, end, row, at)
            at = _amounts(lists, events, event, start, end, row, at)
            recent = place_in(lists, start, end, time - middle, 2**31)
            for other in range(reading.partners):
                if other != column:
                    mine, theirs = events.cells[event, other], column if other == among else other
                    at = _partners(
                        lists, events, mine, theirs, start, end, recent, scratch, row, at
                    )
            for own in reading.compared:
                at = _compared(lists, events, event, own, start, end, row, at)
            at = _labels(lists, reading, key, until, event, row, at)
            at = _labels_of_amount(
                lists, reading, key, until, event, events.amounts[event], row, at
            )
            if column < 2:
                theirs = column if among == 1 - column else 1 - column
                theirs = min(theirs, len(reading.sides) - 1)
                at = _labels_beyond(
                    lists, events, reading, theirs, start, end, until, event, row, at
                )
            for blank in range(began, at if entity < 0 else began):
                row[blank] = np.nan
        for one in range(reading.partners):
            for other in range(one):
                at = _pair(lists, events, reading, event, other, one, row, at)
        if reading.sender >= 0:
            at = _flow(lists, events, reading, event, scratch, row, at)
        for column, kept in enumerate(reading.kept):
            table[place, first + column] = row[kept]
