"""Absolute time is no feature: a node's own time is left out, and its other dates become ages."""

from dataclasses import dataclass
from datetime import UTC
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.features.matching import DAY_ZERO
from steadygraph.graphs.graph import Graph

Days = NDArray[np.float64]

_WILD = 25 * 365
"""An age this many days beyond the usual ones is a fault in the data, not the passing of time."""
_SAMPLED = 20_000
_FEWEST_FOR_A_CLOCK = 50


@dataclass(frozen=True)
class Ages:
    """Days from a date to the node's own time or, if it has none, to the last day of its graph."""

    timed: bool
    """Whether the training graph's nodes had dates for their times."""
    today: float
    """The training graph's last day."""
    ends: Days
    """The least and the greatest age in training, 2 x columns."""

    @classmethod
    def fit(cls, graph: Graph, days: Days) -> Self:
        today, own = _last_day(graph, days), own_days(graph)
        ends = []
        for ages in _ages(days, own, today).T:
            ages = ages[~np.isnan(ages)]
            low, high = _deciles(ages)
            sound = ages[(ages > low - _WILD) & (ages < high + _WILD)]
            ends.append((sound.min(), sound.max()))
        return cls(own is not None, today, np.array(ends).T)

    def today_of(self, graph: Graph, days: NDArray[np.floating]) -> float:
        """A few old accounts do not tell which day it is, so they are read as in training."""
        ages = _ages(days, None, self.today)
        is_new = (ages < self.ends[0]) | (ages > self.ends[1])
        return _last_day(graph, days) if graph.dated or is_new.any() else self.today

    def of(self, days: NDArray[np.floating], own: Days | None, today: float) -> Days:
        """Held within the ages seen in training, or a year's wait would make everybody abnormal."""
        ages = _ages(days, own, today)
        held = ages.clip(self.ends[0], self.ends[1])
        return np.where(np.abs(ages - held) > _WILD, ages, held)

    def to_json(self) -> dict[str, Any]:
        return {"timed": self.timed, "today": self.today, "ends": self.ends.tolist()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        ages = cls(bool(stored["timed"]), float(stored["today"]), np.array(stored["ends"], float))
        if not (np.abs(np.append(ages.ends, ages.today)) < 1e9).all():
            raise ValueError("a day is out of range")
        return ages


def clock_columns(graph: Graph) -> tuple[str, ...]:
    """The column of the nodes' times, and numbers that only rise with it, such as a day's count."""
    names, numbers = [graph.time_column] if graph.time_column else [], graph.attributes.numbers
    if graph.node_times is None or not isinstance(numbers, np.ndarray):
        return tuple(names)
    nodes = _evenly(np.flatnonzero(~np.isnan(graph.node_times)))
    times = graph.node_times[nodes]
    if len(nodes) < _FEWEST_FOR_A_CLOCK or len(np.unique(times)) < 3:
        return tuple(names)
    for place, name in enumerate(graph.attributes.number_names):
        if name not in names and not name.endswith("]"):  # A vector must keep its length.
            values = numbers[nodes, place]
            steps = np.diff(values[np.lexsort((values, times))])
            if (steps >= 0).all() and np.count_nonzero(steps) > 1:
                names.append(name)
    return tuple(names)


def own_days(graph: Graph) -> Days | None:
    return in_days(graph.node_times) if graph.dated and graph.node_times is not None else None


def in_days(times: NDArray[np.float64]) -> Days:
    return (times - DAY_ZERO.replace(tzinfo=UTC).timestamp()) / 86_400


def _ages(days: NDArray[np.floating], own: Days | None, today: float) -> Days:
    """In whole seconds, so that no rounding tells how large the dates were."""
    now = today if own is None else np.where(np.isnan(own), today, own)[:, None]
    return np.asarray(np.rint((now - days.astype(np.float64)) * 86_400) / 86_400)


def _last_day(graph: Graph, days: NDArray[np.floating]) -> float:
    """The end of that of the latest node or edge or, in a graph without such dates, the latest
    cell. Whole days, so that a stream need not age all its nodes at each edge."""
    times = (graph.node_times, graph.edge_rows.times if graph.edge_rows else None)
    lasts = [_latest(each) for each in times if each is not None and graph.dated]
    if (found := in_days(np.array(lasts))).max(initial=-np.inf) > -np.inf:
        return float(np.ceil(found.max()))
    return max(map(_latest, days.T))


def _latest(values: NDArray[np.floating]) -> float:
    """But for strays far beyond the rest, such as a mistyped year."""
    if not len(known := values[~np.isnan(values)]):
        return -np.inf
    low, high = _deciles(known)
    return float(known.max(where=known <= high + 2 * (high - low), initial=high))


def _deciles(values: NDArray[np.floating]) -> Days:
    return np.asarray(np.quantile(_evenly(values), [0.1, 0.9], method="nearest"))


def _evenly(values: NDArray[Any]) -> NDArray[Any]:
    return values[:: 1 + len(values) // _SAMPLED]
