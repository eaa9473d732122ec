"""Statistics over lists of rows, from which nearly every column is made."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.activity.columns import Column
from steadygraph.models.activity.links import Positions
from steadygraph.models.ops.jit import Floats, inlined, kernel

Statistic = Literal["mean", "total", "lowest", "highest", "spread", "count", "last"]
STATISTICS: tuple[Statistic, ...] = get_args(Statistic)
_SAME = np.array([*range(127), -1], np.int8)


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
        self._series = np.unique([pick.series for pick in picks]).astype(np.int64)
        places = [
            (pick.group, STATISTICS.index(pick.statistic), self._series.searchsorted(pick.series))
            for pick in picks
        ]
        self._places = np.array(places, np.int64).reshape(-1, 3)
        self._empty = np.array([pick.empty for pick in picks], np.float32)
        self._squashed = np.array([pick.squashed for pick in picks], np.bool_)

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
            picks = self._series, self._places, self._empty, self._squashed
            most_group, most_statistic, _ = self._places.max(axis=0)
            state = np.empty((most_group + 1, len(STATISTICS), len(self._series)))
            row = np.empty(len(self._series))
            _summarise(lists, np.ascontiguousarray(values), picks, most_statistic, state, row, out)
        return out


def squash(values: NDArray[np.floating]) -> Floats:
    # In double precision, as NumPy's vector and scalar loops may differ in the last digit.
    return np.asarray(np.copysign(np.log1p(np.abs(values), dtype=np.float64), values), np.float32)


# The state has the layout of `STATISTICS`, with the first value in the place of the mean.
_FIRST, _TOTAL, _LOWEST, _HIGHEST, _SQUARES, _COUNT, _LAST = range(7)


@kernel
def _summarise(
    lists: Any, values: Floats, picks: Any, most: int, state: Any, row: Any, out: Floats
) -> None:
    starts, ends, groups, regrouped, index = lists
    series, places, empty, squashed = picks
    for at in range(len(starts)):
        begin = starts[at]
        if at and begin == starts[at - 1] and ends[at] >= ends[at - 1]:
            begin = ends[at - 1]
        else:
            _clear(state)
        for entry in range(begin, ends[at]):
            group = regrouped[groups[entry]]
            if 0 <= group < len(state):
                source = values[index[entry]]
                for column in range(len(series)):
                    row[column] = source[np.uint64(series[column])]
                _add(state[group], row, most)
        for pick in range(len(places)):
            group, statistic, column = places[pick, 0], places[pick, 1], places[pick, 2]
            if state[group, _COUNT, column] == 0:
                out[at, pick] = empty[pick]
                continue
            value = _read(state[group], statistic, column)
            out[at, pick] = np.copysign(np.log1p(abs(value)), value) if squashed[pick] else value


@inlined
def _clear(state: Any) -> None:
    for group in range(len(state)):
        for column in range(state.shape[2]):
            state[group, _COUNT, column] = state[group, _TOTAL, column] = 0
            state[group, _SQUARES, column] = 0
            state[group, _LOWEST, column], state[group, _HIGHEST, column] = np.inf, -np.inf


@inlined
def _add(state: Any, row: Any, most: int) -> None:
    """In several short loops without branches, each of which becomes vector code."""
    count, total, first, squares = state[_COUNT], state[_TOTAL], state[_FIRST], state[_SQUARES]
    lowest, highest, last = state[_LOWEST], state[_HIGHEST], state[_LAST]
    if most > _TOTAL:
        for column in range(len(row)):
            value = row[column]
            lowest[column] = value if value < lowest[column] else lowest[column]
            highest[column] = value if value > highest[column] else highest[column]
    if most > _HIGHEST:
        for column in range(len(row)):
            value = row[column]
            first[column] = first[column] if count[column] else value
            squares[column] += (value - first[column]) ** 2 if value == value else 0.0
            last[column] = value if value == value else last[column]
    for column in range(len(row)):
        value = row[column]
        total[column] += value if value == value else 0.0
        count[column] += 1.0 if value == value else 0.0


@inlined
def _read(state: Any, statistic: int, column: int) -> Any:
    count = state[_COUNT, column]
    if statistic == _FIRST:
        return state[_TOTAL, column] / count
    if statistic != _SQUARES:
        return state[statistic, column]
    if count < 2:
        return np.nan
    shift = state[_TOTAL, column] / count - state[_FIRST, column]
    return np.sqrt(max(state[_SQUARES, column] / count - shift * shift, 0.0))
