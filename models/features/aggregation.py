"""Statistics over each node's edges, from which nearly every column is made."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.features.columns import Column
from steadygraph.models.features.edge_lists import NEW_IN_RELATION, NEW_PARTNER, Positions
from steadygraph.models.kernels.jit import Floats, inlined, unlocked
from steadygraph.models.kernels.lanes import prefetch

Statistic = Literal["count", "total", "mean", "lowest", "highest", "spread", "last"]
_STATISTICS = get_args(Statistic)
_COUNT, _TOTAL, _MEAN, _LOWEST, _HIGHEST, _SPREAD, _LAST, _FIRST, _SQUARES, _NEW = range(10)
"""What is tallied of a series: the statistics, two helpers of the spread, and the new value."""
_AHEAD = 8


class Aggregate(NamedTuple):
    """A column of the table: one statistic of one series, over the entries of one relation."""

    column: Column
    series: int
    statistic: Statistic
    relation: int
    """-1 stands for all."""
    logged: bool = False
    """Whether to keep the signed logarithm, under which one giant does not decide a mean."""
    empty: float = np.nan


class Aggregator:
    """Values that are NaN are passed over. Columns over all relations come first.

    Each list is added up in its own order, so a row does not depend on what is asked with it.
    """

    def __init__(self, aggregates: Iterable[Aggregate]) -> None:
        self.aggregates = sorted(aggregates, key=lambda each: each.relation >= 0)
        self.columns = [each.column for each in self.aggregates]
        # There is a tally for each relation, and a last one over all.
        self._series = tuple(
            _series_of([each for each in self.aggregates if (each.relation < 0) == overall])
            for overall in (False, True)
        )
        places = [series.tolist() for series, _, _ in self._series]
        wanted = [
            (relation, _STATISTICS.index(statistic), places[relation < 0].index(series), logged)
            for _, series, statistic, relation, logged, _ in self.aggregates
        ]
        self._wanted = np.array(wanted, np.int64).reshape(-1, 4)
        self._empty = np.array([each.empty for each in self.aggregates], np.float32)

    def __call__(
        self,
        starts: Positions,
        ends: Positions,
        relations: NDArray[np.int8],
        values: Floats,
        marks: NDArray[np.int8] | None = None,
        rows: NDArray[Any] | None = None,
    ) -> Floats:
        """Entry e has `values[e]`, or `values[rows[e]]`. With `marks`, a partner counts once.

        A list that extends the one before it costs only its further entries.
        """
        out = np.tile(self._empty, (len(starts), 1))
        if out.size:
            if marks is None:
                marks = np.full_like(relations, NEW_PARTNER | NEW_IN_RELATION)
            rows = np.arange(len(values)) if rows is None else rows
            lists = starts, ends, relations, marks, rows.astype(np.int32, copy=False)
            width = max(len(series) for series, _, _ in self._series)
            tallies = np.empty((self._wanted[:, 0].max() + 2, _NEW + 1, width))
            _aggregate(
                lists, np.ascontiguousarray(values), self._series, self._wanted, tallies, out
            )
        return out


def _series_of(aggregates: list[Aggregate]) -> tuple[NDArray[np.uint32], int, int]:
    """The series to tally, and how many of the first need extremes, and a spread or last value."""
    costly = sorted(aggregates, key=lambda each: -_STATISTICS.index(each.statistic))
    series = np.array(list(dict.fromkeys(each.series for each in costly)), np.uint32)
    extremes, spreads = (
        len({each.series for each in costly if each.statistic in _STATISTICS[least:]})
        for least in (_LOWEST, _SPREAD)
    )
    return series, extremes, spreads


@unlocked
def _aggregate(
    lists: Any, values: Floats, series: Any, wanted: Any, tallies: Any, out: Floats
) -> None:
    starts, ends, relations, marks, rows = lists
    for at in range(len(starts)):
        begin = starts[at]
        if at and begin == starts[at - 1] and ends[at] >= ends[at - 1]:
            begin = ends[at - 1]
        else:
            for relation in range(len(tallies)):
                _clear(tallies[relation])
        for entry in range(begin, ends[at]):
            ahead = rows[min(entry + _AHEAD, len(rows) - 1)] * values.shape[1]
            prefetch(values, ahead)
            prefetch(values, ahead + values.shape[1] - 1)
            if marks[entry] & NEW_IN_RELATION and relations[entry] < len(tallies) - 1:
                _add(tallies[relations[entry]], values[rows[entry]], series[0])
            if marks[entry] & NEW_PARTNER:
                _add(tallies[-1], values[rows[entry]], series[1])
        for column in range(len(wanted)):
            tally = tallies[wanted[column, 0], :, wanted[column, 2]]
            if tally[_COUNT]:
                value = _statistic(tally, wanted[column, 1])
                out[at, column] = (
                    np.copysign(np.log1p(abs(value)), value) if wanted[column, 3] else value
                )


@inlined
def _clear(tally: Any) -> None:
    for at in range(tally.shape[1]):
        tally[_COUNT, at] = tally[_TOTAL, at] = tally[_SQUARES, at] = 0
    for at in range(tally.shape[1]):
        tally[_LOWEST, at], tally[_HIGHEST, at] = np.inf, -np.inf


@inlined
def _add(tally: Any, row: Floats, tallied: Any) -> None:
    """In short loops without branches, which the compiler turns into vector code."""
    series, extremes, spreads = tallied
    new, count, total = tally[_NEW], tally[_COUNT], tally[_TOTAL]
    lowest, highest = tally[_LOWEST], tally[_HIGHEST]
    first, last, squares = tally[_FIRST], tally[_LAST], tally[_SQUARES]
    for at in range(len(series)):
        new[at] = row[series[at]]
    for at in range(extremes):
        value, low, high = new[at], lowest[at], highest[at]
        lowest[at], highest[at] = value if value < low else low, value if value > high else high
    for at in range(spreads):
        # Squares around the first value keep their digits where all values are large and close.
        value, origin, before = new[at], first[at], last[at]
        origin = origin if count[at] else value
        first[at], last[at] = origin, value if value == value else before
        squares[at] += (value - origin) ** 2 if value == value else 0.0
    for at in range(len(series)):
        value = new[at]
        count[at] += value == value
        total[at] += value if value == value else 0.0


@inlined
def _statistic(tally: Any, statistic: int) -> Any:
    if statistic != _MEAN and statistic != _SPREAD:
        return tally[statistic]
    mean = tally[_TOTAL] / tally[_COUNT]
    if statistic == _MEAN:
        return mean
    variance = tally[_SQUARES] / tally[_COUNT] - (mean - tally[_FIRST]) ** 2
    return np.sqrt(max(variance, 0.0)) if tally[_COUNT] > 1 else np.nan
