"""Series with a value for each entry of a node's list. None depends on a later entry."""

from collections.abc import Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.features.columns import signed_log
from steadygraph.models.features.edge_lists import (
    LIKE,
    MAKES_MUTUAL,
    NEW_IN_RELATION,
    NEW_PARTNER,
    EdgeLists,
    alike,
    end_at,
)
from steadygraph.models.features.layout import MOST_RELATIONS, Layout, Times
from steadygraph.models.kernels.jit import Floats, inlined, unlocked

FINE = 64
"""A size is logarithmic down to the usual amount divided by this."""
_MOST_LOOKED_BACK = 16
_GAPS = ("elapsed", "span", "gap", "repeat")
_BURSTS = ("burst 0", "burst 1", "burst 2", "fan", "volume")
_FLOW = ("outgoing", "mutual", "reciprocity", "turn", "dwell", "sent", "held", "passed", "swift")


def sizes(amounts: Floats) -> Floats:
    return signed_log(amounts * np.float32(FINE))


def series_of(edges: EdgeLists, layout: Layout, wanted: Set[str]) -> dict[str, NDArray[Any]]:
    """By name, at least those `wanted`. NaN marks an entry that a series does not apply to."""
    count, numbers = len(edges.other), len(layout.numbers)
    series: dict[str, NDArray[Any]] = {f"number {at}": edges.values[:, at] for at in range(numbers)}
    series["new partner"] = edges.marks & NEW_PARTNER > 0
    series["new in relation"] = edges.marks & NEW_IN_RELATION > 0
    amounts = np.full(count, np.nan, np.float32)
    if layout.amount:
        amounts[:] = edges.values[:, 0]
        series["size"] = sizes(amounts)
        series["low"] = np.where(np.isnan(amounts), np.nan, amounts < layout.amount.low)
        series["high"] = np.where(np.isnan(amounts), np.nan, amounts > layout.amount.high)
    for place, category in enumerate(layout.categories):
        codes = edges.values[:, numbers + place]
        for code in range(len(category.values)):
            if (name := f"category {place} {code}") in wanted:
                series[name] = np.where(np.isnan(codes), np.nan, codes == code)
    windows = np.zeros(3) if layout.clock is None else layout.clock.windows
    for names, kernel in ((_GAPS, _gaps), (_BURSTS, _bursts), (_FLOW, _flow)):
        if not wanted.isdisjoint(names):
            out = np.full((len(names), count), np.nan)
            kernel(edges, amounts, windows, np.empty((MOST_RELATIONS, len(_BURSTS))), out)
            series.update(zip(names, out, strict=True))
    return series | {name: signed_log(series[name]) for name in wanted & {"gap", "dwell"}}


@unlocked
def _gaps(edges: EdgeLists, amounts: Floats, windows: Times, state: Any, out: Any) -> None:
    """Fills `_GAPS`. `state` has each relation's first time, last time and last entry."""
    elapsed, span, gap, repeat = out[0], out[1], out[2], out[3]
    for node in range(len(edges.starts)):
        state[:], origin = np.nan, np.nan
        for entry in range(edges.starts[node], edges.ends[node]):
            time, mine = edges.times[entry], state[edges.relation[entry]]
            if mine[2] >= 0 and not np.isnan(amounts[entry] + amounts[int(mine[2])]):
                same_currency = edges.currency[entry] == edges.currency[int(mine[2])]
                repeat[entry] = same_currency and amounts[entry] == amounts[int(mine[2])]
            mine[2] = entry
            if time > -np.inf:
                origin = time if np.isnan(origin) else origin
                mine[0] = time if np.isnan(mine[0]) else mine[0]
                elapsed[entry], span[entry] = abs(time - origin), abs(time - mine[0])
                gap[entry], mine[1] = abs(time - mine[1]), time


@unlocked
def _bursts(edges: EdgeLists, amounts: Floats, windows: Times, totals: Any, out: Any) -> None:
    """Fills `_BURSTS`: the totals of the entry's relation within a window that ends at it."""
    times = edges.times
    for node in range(len(edges.starts)):
        totals[:], start = 0, end_at(edges, node, -np.inf)  # Entries without a time come first.
        for window in range(3):
            tail = start
            for entry in range(start, edges.ends[node]):
                _slide(edges, amounts, entry, window, 1.0, totals)
                while times[tail] < times[entry] - windows[window]:
                    _slide(edges, amounts, tail, window, -1.0, totals)
                    tail += 1
                mine = totals[edges.relation[entry]]
                out[window, entry] = mine[window]
                if window == 1:
                    out[3, entry], out[4, entry] = mine[3], mine[4]


@inlined
def _slide(
    edges: EdgeLists, amounts: Floats, entry: int, window: int, sign: float, totals: Any
) -> None:
    """An entry enters or leaves a window. New partners and amounts count in the middle one."""
    mine = totals[edges.relation[entry]]
    mine[window] += sign
    if window == 1:
        mine[3] += sign * (edges.marks[entry] & NEW_IN_RELATION)
        if not np.isnan(amounts[entry]):
            mine[4] = mine[4] + sign * abs(amounts[entry]) if mine[1] else 0.0


@unlocked
def _flow(edges: EdgeLists, amounts: Floats, windows: Times, state: Any, out: Any) -> None:
    """Fills `_FLOW`, for directed edges."""
    for node in range(len(edges.starts)):
        start, last_in = edges.starts[node], -np.inf
        partners = mutual = received = sent = 0.0
        for entry in range(start, edges.ends[node]):
            cells, time, amount = out[:, entry], edges.times[entry], abs(amounts[entry])
            outgoing = edges.relation[entry] & 1 == 0
            partners += edges.marks[entry] & NEW_PARTNER > 0
            mutual += edges.marks[entry] & MAKES_MUTUAL > 0
            cells[0], cells[1], cells[2] = outgoing, mutual, mutual / partners
            if entry > start and time > -np.inf:
                cells[3] = (edges.relation[entry] ^ edges.relation[entry - 1]) & 1
            if not outgoing:
                last_in = time
            elif last_in > -np.inf and time > -np.inf:
                cells[4] = abs(time - last_in)
            if not np.isnan(amount):
                sent, received = sent + amount * outgoing, received + amount * (not outgoing)
                cells[5], cells[6] = sent / (sent + received), received - sent
                if outgoing and time > -np.inf:
                    wait = _since_like_amount(edges, start, entry)
                    cells[7], cells[8] = wait < np.inf, wait <= windows[1]


@inlined
def _since_like_amount(edges: EdgeLists, start: int, entry: int) -> Any:
    """How long before this entry the node received about its amount."""
    for earlier in range(entry - 1, max(start, entry - _MOST_LOOKED_BACK) - 1, -1):
        if edges.relation[earlier] & 1 and alike(edges, earlier, entry, LIKE):
            return abs(edges.times[entry] - edges.times[earlier])
    return np.inf
