"""A column of the table, and its values in the user's own words and units."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadygraph.schemas.reasons import FindingKind

Group = Literal["own", "activity", "neighbours", "labels"]
Plain = Callable[[float], float | str]

_SPANS = ((86_400, "day"), (3_600, "hour"), (60, "minute"), (1, "second"))


class Topic(NamedTuple):
    """What a column is about, which decides the finding that its effect counts toward."""

    kind: FindingKind
    edge_type: str | None = None
    """Of the rows that it reads, or None for all. For an event, this is the entity's column."""
    outgoing: bool | None = None
    window: float | None = None
    """In the unit of the graph's times."""
    other: str | None = None
    """A second column that it reads: of the node, of its rows, or another entity of an event."""
    value: str | None = None
    """A category in that column."""
    inner: "Topic | None" = None
    """That of the column which it sums up over other nodes."""


@dataclass(frozen=True)
class Column:
    name: str
    group: Group
    plain: Plain = field(default=float, compare=False, repr=False)
    """From a value of the table to the user's own unit."""
    topic: Topic = field(default=Topic("own"), compare=False, repr=False)
    source: str | None = None
    """The uploaded node column that it comes from, if it comes from one."""
    local: bool = False
    """Whether it reads only the node and its own edge rows. These columns come first."""
    mean_of_partners: bool = False
    """Such a column never reads the node's own row, as one that looks two steps away does."""

    def value(self, cell: float) -> float | str | None:
        """In the user's own unit, or None where it is undefined."""
        if math.isnan(cell):
            return None
        plain = self.plain(float(cell))
        return plain if isinstance(plain, str) else float(f"{plain:.5g}")

    def figure(self, cell: float) -> str:
        value = self.value(cell)
        return "none" if value is None else value if isinstance(value, str) else number(value)


def distinct_names(columns: list[Column]) -> tuple[Column, ...]:
    """Numbers the names that recur: a user's may equal ours, and two windows may be as long."""
    uses: Counter[str] = Counter()
    distinct = []
    for column in columns:
        name = column.name
        while uses[name]:
            uses[column.name] += 1
            name = f"{column.name} ({uses[column.name]})"
        uses[name] += 1
        distinct.append(replace(column, name=name))
    return tuple(distinct)


def signed_log(values: NDArray[np.floating]) -> NDArray[np.float32]:
    """The form in which the table keeps counts, amounts and spans."""
    return np.asarray(np.copysign(np.log1p(np.abs(values), dtype=np.float64), values), np.float32)


def stretched(unit: float = 1.0) -> Callable[[float], float]:
    """Undoes `signed_log`, and multiplies by the unit."""
    return lambda cell: math.copysign(math.expm1(min(abs(cell), 700)), cell) * unit


def duration(unit: float, *, dated: bool) -> Plain:
    length = stretched(unit)
    return (lambda cell: span(length(cell))) if dated else length


def span(seconds: float) -> str:
    size, name = next((unit for unit in _SPANS if abs(seconds) >= unit[0] * 0.999), _SPANS[-1])
    count = number(round(seconds / size, 1))
    return f"{count} {name}{'' if count == '1' else 's'}"


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"
