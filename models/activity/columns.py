"""A column of the table, and its values in the user's own words and units."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

Group = Literal["own", "activity", "neighbours", "labels"]
Plain = Callable[[float], float | str]

_SPANS = ((86_400, "day"), (3_600, "hour"), (60, "minute"), (1, "second"))


@dataclass(frozen=True)
class Column:
    name: str
    group: Group
    plain: Plain = field(default=float, compare=False, repr=False)
    """From a value of the table to the user's own unit."""
    phrase: str = ""
    """A sentence with `{}` for the value, where one reads better than the name and the value."""
    source: str | None = None
    """The uploaded node column that it comes from, if it comes from one."""
    local: bool = False
    """Whether it reads only the node and its own edge rows. These columns come first."""

    def value(self, cell: float) -> float | str | None:
        """In the user's own unit, or None where it is undefined."""
        if math.isnan(cell):
            return None
        plain = self.plain(float(cell))
        return plain if isinstance(plain, str) else float(f"{plain:.5g}")

    def words(self, cell: float) -> str:
        """Such as "received from 41 partners"."""
        value = self.value(cell)
        if value is None:
            return f"{self.name}: none"
        text = value if isinstance(value, str) else _number(value)
        # Not `format`, and from the left: the user's names may hold braces.
        return self.phrase.replace("{}", text, 1) if self.phrase else f"{self.name}: {text}"


def stretched(unit: float = 1.0) -> Callable[[float], float]:
    """Undoes the signed logarithm in which the table keeps counts, amounts and spans."""
    return lambda cell: math.copysign(math.expm1(min(abs(cell), 700)), cell) * unit


def duration(unit: float, *, dated: bool) -> Plain:
    length = stretched(unit)
    return (lambda cell: _span(length(cell))) if dated else length


def _span(seconds: float) -> str:
    size, name = next((span for span in _SPANS if abs(seconds) >= span[0] * 0.999), _SPANS[-1])
    count = _number(round(seconds / size, 1))
    return f"{count} {name}{'' if count == '1' else 's'}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"
