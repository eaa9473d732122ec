"""What each entry says beside the entries before it. Nothing here looks ahead.

Each kernel fills the columns of a few series, from `first` on, in the rows of its `Runs`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.features.links import (
    MAKES_MUTUAL,
    NEW_IN_RELATION,
    NEW_PARTNER,
    Links,
    Positions,
)
from steadygraph.models.features.logarithm import squashed
from steadygraph.models.kernels.jit import Floats, inlined, unlocked

MARKS = ("new partner", "new in relation")
AMOUNTS = ("size", "low", "high", "repeat")
GAPS = ("elapsed", "span", "gap")
BURSTS = ("burst 0", "burst 1", "burst 2", "fan", "volume")
FLOW = ("outgoing", "mutual", "reciprocity", "turn", "dwell", "sent", "held", "passed", "swift")

LIKE = 1.15
"""Amounts are alike within this ratio, which leaves room for a launderer's cut."""
FINE = 64
"""A size is logarithmic down to the usual amount over this."""
_MOST_LOOKED_BACK = 16
_Unsigned = np.uint64
"""Numba tests every signed index for being negative."""


class Runs(NamedTuple):
    """The i-th list has `lengths[i]` entries, from `entries[i]` in `Links`, `rows[i]` in `out`."""

    entries: Positions
    rows: Positions
    lengths: Positions


@inlined
def alike(first: float, second: float, ratio: float) -> bool:
    return (abs(first) <= ratio * abs(second)) & (abs(second) <= ratio * abs(first))


@inlined
def _step(runs: Runs, at: int, step: int) -> tuple[Any, Any]:
    return _Unsigned(runs.entries[at] + step), _Unsigned(runs.rows[at] + step)


@unlocked
def given(links: Links, runs: Runs, numbers: int, out: Floats, relations: NDArray[np.int8]) -> None:
    """Fills `MARKS` and the numbers, which come first."""
    for at in range(len(runs.rows)):
        for step in range(runs.lengths[at]):
            entry, row = _step(runs, at, step)
            relations[row], marks = links.relation[entry], links.marks[entry]
            out[row, 0], out[row, 1] = marks & NEW_PARTNER > 0, marks & NEW_IN_RELATION
            for number in range(numbers):
                out[row, _Unsigned(2 + number)] = links.values[entry, number]


@unlocked
def shares(links: Links, runs: Runs, column: int, values: int, out: Floats, first: int) -> None:
    """Fills a series for each value of a category."""
    for at in range(len(runs.rows)):
        for step in range(runs.lengths[at]):
            entry, row = _step(runs, at, step)
            code, cells = links.values[entry, column], out[row, first:]
            for value in range(values):
                cells[value] = 1.0 * (code == value) if code == code else np.nan


@unlocked
def amounts(
    links: Links, runs: Runs, low: float, high: float, last: Any, out: Floats, first: int
) -> None:
    """Fills `AMOUNTS`, the size not yet as a logarithm. `last` has each relation's last amount."""
    for at in range(len(runs.rows)):
        for relation in range(len(last)):
            last[relation] = np.nan
        for step in range(runs.lengths[at]):
            entry, row = _step(runs, at, step)
            amount, mine = links.values[entry, 0], _Unsigned(links.relation[entry])
            cells, before = out[row, first:], last[mine]
            # Adding a product with 0 carries NaN over, without a branch.
            cells[0], cells[3] = amount * FINE, (amount == before) + (amount + before) * 0.0
            cells[1], cells[2] = (amount < low) + amount * 0.0, (amount > high) + amount * 0.0
            last[mine] = amount


@unlocked
def gaps(links: Links, runs: Runs, state: Any, lengths: Any, out: Floats, first: int) -> None:
    """Fills `GAPS`. `state` has each relation's first and last time, and `lengths` is room."""
    for at in range(len(runs.rows)):
        for relation in range(len(state)):
            state[relation, 0] = state[relation, 1] = np.nan
        origin = np.nan
        for step in range(runs.lengths[at]):
            entry, row = _step(runs, at, step)
            time, mine = links.times[entry], state[_Unsigned(links.relation[entry])]
            cells = out[row, first:]
            if time == -np.inf:
                cells[0] = cells[1] = lengths[row] = np.nan
                continue
            origin = origin if origin == origin else time
            began = mine[0] if mine[0] == mine[0] else time
            cells[0], cells[1] = abs(time - origin), abs(time - began)
            lengths[row] = abs(time - mine[1])
            mine[0], mine[1] = began, time
    _put_squashed(lengths, out, first + 2)


@unlocked
def squash_series(values: Any, out: Floats, column: int) -> None:
    for row in range(len(values)):
        values[row] = out[row, column]
    _put_squashed(values, out, column)


@inlined
def _put_squashed(values: Any, out: Floats, column: int) -> None:
    """In a loop of their own, the logarithms become vector code."""
    for row in range(len(values)):
        values[row] = squashed(values[row])
    for row in range(len(values)):
        out[row, _Unsigned(column)] = values[row]


@unlocked
def bursts(
    links: Links, runs: Runs, windows: Any, amounts: int, state: Any, out: Floats, first: int
) -> None:
    """Fills `BURSTS`. `state` has their running totals by relation, and each window's start."""
    times, tails = links.times, state[:, len(BURSTS)]
    for at in range(len(runs.rows)):
        for relation in range(len(state)):
            for place in range(len(BURSTS)):
                state[relation, place] = 0.0
        for window in range(3):
            tails[window] = runs.entries[at]
        for step in range(runs.lengths[at]):
            entry, row = _step(runs, at, step)
            time, mine = times[entry], state[_Unsigned(links.relation[entry])]
            cells = out[row, first:]
            if time == -np.inf:
                for place in range(len(BURSTS)):
                    cells[place] = np.nan
                continue
            for window in range(3):
                _slide(links, entry, window, 1.0, amounts, state)
                tail = _Unsigned(np.int64(tails[window]))
                while times[tail] < time - windows[window]:
                    if times[tail] > -np.inf:
                        _slide(links, tail, window, -1.0, amounts, state)
                    tail += _Unsigned(1)
                tails[window] = np.int64(tail)
            for place in range(len(BURSTS)):
                cells[place] = mine[place]


@inlined
def _slide(links: Links, entry: Any, window: int, sign: float, amounts: int, state: Any) -> None:
    totals = state[_Unsigned(links.relation[entry])]
    totals[window] += sign
    if window == 1:
        totals[3] += sign * (links.marks[entry] & NEW_IN_RELATION)
        if amounts and links.values[entry, 0] == links.values[entry, 0]:
            totals[4] = totals[4] + sign * abs(links.values[entry, 0]) if totals[1] else 0.0


@unlocked
def flow(
    links: Links, runs: Runs, window: float, amounts: int, waits: Any, out: Floats, first: int
) -> None:
    """Fills `FLOW`, for directed edges. `waits` is room."""
    for at in range(len(runs.rows)):
        start = runs.entries[at]
        partners = mutual = received = sent = 0.0
        last_in = -np.inf
        for step in range(runs.lengths[at]):
            entry, row = _step(runs, at, step)
            cells, time = out[row, first:], links.times[entry]
            outgoing = links.relation[entry] & 1 == 0
            partners += links.marks[entry] & NEW_PARTNER > 0
            mutual += links.marks[entry] & MAKES_MUTUAL > 0
            cells[0], cells[1], cells[2] = outgoing, mutual, mutual / partners
            cells[3] = cells[5] = cells[6] = cells[7] = cells[8] = np.nan
            if step and time > -np.inf:
                cells[3] = (links.relation[entry] ^ links.relation[start + step - 1]) & 1
            last_in = last_in if outgoing else time
            waited = outgoing & (last_in > -np.inf) & (time > -np.inf)
            waits[row] = abs(time - last_in) if waited else np.nan
            amount = abs(links.values[entry, 0]) if amounts else np.nan
            if amount == amount:
                sent, received = sent + amount * outgoing, received + amount * (not outgoing)
                cells[5], cells[6] = sent / (sent + received), received - sent
                if outgoing and time > -np.inf:
                    wait = _since_like_amount(links, start, start + step)
                    cells[7], cells[8] = wait < np.inf, wait <= window
    _put_squashed(waits, out, first + 4)


@inlined
def _since_like_amount(links: Links, start: int, entry: int) -> Any:
    amount = links.values[entry, 0]
    for place in range(entry - 1, max(start, entry - _MOST_LOOKED_BACK) - 1, -1):
        earlier = _Unsigned(place)
        if links.relation[earlier] & alike(links.values[earlier, 0], amount, LIKE):
            return abs(links.times[entry] - links.times[earlier])
    return np.inf
