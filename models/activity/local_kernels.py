"""What each entry says beside the entries before it. Nothing here looks ahead."""

from typing import Any

import numpy as np

from steadygraph.models.activity.links import (
    MAKES_MUTUAL,
    NEW_IN_RELATION,
    NEW_PARTNER,
    Links,
    Lists,
)
from steadygraph.models.ops.jit import Floats, inlined, kernel

RHYTHM = ("elapsed", "span", "gap", "burst 0", "burst 1", "burst 2", "fan", "volume")
FLOW = ("outgoing", "mutual", "reciprocity", "turn", "dwell", "sent", "held", "passed", "swift")

LIKE = 1.15
"""Amounts are alike within this ratio, which leaves room for a launderer's cut."""
_MOST_LOOKED_BACK = 16


@inlined
def alike(first: float, second: float, ratio: float) -> bool:
    return abs(first) <= ratio * abs(second) and abs(second) <= ratio * abs(first)


@kernel
def rhythm(
    links: Links, lists: Lists, windows: Any, amounts: int, state: Any, out: Floats, first: int
) -> None:
    """Fills `RHYTHM`. `state` has, by relation, the first and last time and five running totals."""
    times, relations = links.times, links.relation
    for at in range(len(lists.nodes)):
        start = links.starts[lists.nodes[at]]
        for relation in range(len(state)):
            for place in range(7):
                state[relation, place] = np.nan if place < 2 else 0.0
        origin, tails = np.nan, state[:, 7]
        for window in range(3):
            tails[window] = start
        for entry in range(start, start + lists.ends[at] - lists.starts[at]):
            time, mine, row = (
                times[entry],
                state[relations[entry]],
                out[lists.starts[at] + entry - start, first:],
            )
            if time == -np.inf:
                continue
            origin = origin if origin == origin else time
            mine[0] = mine[0] if mine[0] == mine[0] else time
            row[0], row[1] = abs(time - origin), abs(time - mine[0])
            row[2] = np.log1p(abs(time - mine[1]))
            mine[1] = time
            for window in range(3):
                _slide(links, entry, window, 1.0, amounts, state)
                tail = int(tails[window])
                while times[tail] < time - windows[window]:
                    if times[tail] > -np.inf:
                        _slide(links, tail, window, -1.0, amounts, state)
                    tail += 1
                tails[window] = tail
            for place in range(2, 7):
                row[place + 1] = mine[place]


@inlined
def _slide(links: Links, entry: int, window: int, sign: float, amounts: int, state: Any) -> None:
    totals = state[links.relation[entry]]
    totals[2 + window] += sign
    if window == 1:
        totals[5] += sign * (links.marks[entry] & NEW_IN_RELATION)
        if amounts and links.values[entry, 0] == links.values[entry, 0]:
            totals[6] = totals[6] + sign * abs(links.values[entry, 0]) if totals[3] else 0.0


@kernel
def flow(links: Links, lists: Lists, window: float, amounts: int, out: Floats, first: int) -> None:
    """Fills `FLOW`, for directed edges."""
    for at in range(len(lists.nodes)):
        start = links.starts[lists.nodes[at]]
        partners = mutual = received = sent = 0.0
        last_in = -np.inf
        for entry in range(start, start + lists.ends[at] - lists.starts[at]):
            row, time = out[lists.starts[at] + entry - start, first:], links.times[entry]
            outgoing = links.relation[entry] & 1 == 0
            partners += links.marks[entry] & NEW_PARTNER > 0
            mutual += links.marks[entry] & MAKES_MUTUAL > 0
            row[0], row[1], row[2] = outgoing, mutual, mutual / partners
            if entry > start and time > -np.inf:
                row[3] = (links.relation[entry] ^ links.relation[entry - 1]) & 1
            if not outgoing:
                last_in = time
            elif last_in > -np.inf and time > -np.inf:
                row[4] = np.log1p(abs(time - last_in))
            amount = abs(links.values[entry, 0]) if amounts else np.nan
            if amount == amount:
                sent, received = sent + amount * outgoing, received + amount * (not outgoing)
                row[5], row[6] = sent / (sent + received), received - sent
                if outgoing and time > -np.inf:
                    wait = _since_like_amount(links, start, entry)
                    row[7], row[8] = wait < np.inf, wait <= window


@inlined
def _since_like_amount(links: Links, start: int, entry: int) -> Any:
    for earlier in range(entry - 1, max(start, entry - _MOST_LOOKED_BACK) - 1, -1):
        if links.relation[earlier] & 1 and alike(
            links.values[earlier, 0], links.values[entry, 0], LIKE
        ):
            return abs(links.times[entry] - links.times[earlier])
    return np.inf


@kernel
def repeats(links: Links, lists: Lists, last: Floats, out: Floats, first: int) -> None:
    """Whether each amount is that of the relation's entry before it."""
    for at in range(len(lists.nodes)):
        for relation in range(len(last)):
            last[relation] = np.nan
        for place in range(lists.starts[at], lists.ends[at]):
            entry = lists.entries[place]
            amount, relation = links.values[entry, 0], links.relation[entry]
            if amount == amount and last[relation] == last[relation]:
                out[place, first] = amount == last[relation]
            last[relation] = amount
