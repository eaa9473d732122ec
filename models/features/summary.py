"""Statistics over lists of rows, from which nearly every column is made."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.features import running
from steadygraph.models.features.columns import Column
from steadygraph.models.features.links import Positions
from steadygraph.models.features.logarithm import squashed
from steadygraph.models.features.running import LANES, SIZE, SLOTS
from steadygraph.models.kernels.jit import Floats, inlined, unlocked
from steadygraph.models.kernels.lanes import prefetch

Statistic = Literal["mean", "total", "lowest", "highest", "spread", "count", "last"]
ONE_GROUP = np.zeros(128, np.int8)
_SAME = np.array([*range(127), -1], np.int8)
_AHEAD = 8


class Pick(NamedTuple):
    """A column of the table: one statistic of one column of values, over one group of entries."""

    column: Column
    series: int
    statistic: Statistic
    group: int = 0
    squashed: bool = False
    """Whether to keep the signed logarithm, under which one giant does not decide a mean."""
    empty: float = np.nan


class Summary:
    """Works out `picks` for lists of entries. Values that are NaN are passed over.

    Each list is added up in its own order, so a row does not depend on what is asked with it.
    """

    def __init__(self, picks: Sequence[Pick]) -> None:
        self.picks = list(picks)
        self.columns = [pick.column for pick in picks]
        series = sorted({pick.series for pick in picks})
        places = {each: divmod(place, LANES) for place, each in enumerate(series)}
        tallies = -(-len(series) // LANES)
        most, counts, slots = np.zeros(tallies, np.int64), [], []
        for pick in picks:
            (tally, lane), slot = places[pick.series], SLOTS.index(pick.statistic)
            most[tally] = max(most[tally], slot)
            counts.append((pick.group * tallies + tally) * SIZE + lane)
            slots.append(counts[-1] + slot * LANES)
        self._groups = 1 + max((pick.group for pick in picks), default=0)
        self._series = np.resize(np.array(series, np.int64), tallies * LANES), most
        self._reading = (
            np.array(counts, np.uint32),
            np.array(slots, np.uint32),
            np.array([pick.empty for pick in picks], np.float64),
            np.array([pick.squashed for pick in picks], np.bool_),
        )

    def __call__(
        self,
        starts: Positions,
        ends: Positions,
        groups: NDArray[np.int8],
        values: Floats,
        rows: NDArray[Any] | None = None,
        regrouped: NDArray[np.int8] = _SAME,
    ) -> Floats:
        """Entry e has `values[rows[e]]` and belongs to `regrouped[groups[e]]`, if not -1.

        A list that extends the one before it costs only its further entries.
        """
        out = np.empty((len(starts), len(self.picks)), np.float32)
        if out.size:
            index = np.arange(len(values), dtype=np.int32) if rows is None else rows
            lists = starts, ends, groups, regrouped, index.astype(np.int32, copy=False)
            state, row = (
                np.zeros((self._groups, len(self._series[1]) * SIZE)),
                np.empty(out.shape[1]),
            )
            values = np.ascontiguousarray(values)
            _summarise(lists, values, self._series, self._reading, state, row, out)
        return out


@unlocked
def _summarise(
    lists: Any, values: Floats, wanted: Any, reading: Any, state: Any, row: Any, out: Floats
) -> None:
    starts, ends, groups, regrouped, index = lists
    (series, most), logged = wanted, reading[3]
    width, group_size = values.shape[1], state.shape[1]
    any_logged = False
    for pick in range(len(logged)):
        any_logged |= logged[pick]
    for at in range(len(starts)):
        begin = starts[at]
        if at and begin == starts[at - 1] and ends[at] >= ends[at - 1]:
            begin = ends[at - 1]
        else:
            for place in range(0, state.size, SIZE):
                running.clear(state, place)
        for entry in range(np.uint64(begin), np.uint64(ends[at])):
            later = index[min(entry + np.uint64(_AHEAD), np.uint64(len(index) - 1))] * width
            prefetch(values, later + series[0])
            prefetch(values, later + width - 1)
            group, source = regrouped[groups[entry]], index[entry] * width
            if 0 <= group < len(state):
                for tally in range(len(most)):
                    place = group * group_size + tally * SIZE
                    running.add(state, place, most[tally], values, source, series, tally * LANES)
        for first in range(0, state.size, group_size):
            for tally in range(len(most)):
                running.settle(state, first + tally * SIZE, most[tally])
        _read(state.flat, reading, any_logged, row, out[at])


@inlined
def _read(state: Any, reading: Any, any_logged: bool, row: Any, cells: Floats) -> None:
    counts, slots, empty, logged = reading
    for pick in range(len(row)):
        value, blank = state[slots[pick]], empty[pick]
        row[pick] = value if state[counts[pick]] else blank
    if any_logged:
        for pick in range(len(row)):
            value, logarithm = row[pick], squashed(row[pick])
            cells[pick] = logarithm if logged[pick] else value
    else:
        for pick in range(len(row)):
            cells[pick] = row[pick]
