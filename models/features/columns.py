"""A column of the table, and its values in the user's own words and units."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Group = Literal["own", "activity", "neighbours", "labels"]
Plain = Callable[[float], float | str]

_SPANS = ((86_400, "day"), (3_600, "hour"), (60, "minute"), (1, "second"))


@dataclass(frozen=True)
class Phrase:
    """A sentence about a value. Users' names go in `words`, since they may hold braces."""

    template: str
    """The value is `{n}`; or `{share}` in per cent, `{factor}` if it is a logarithm, `{gap}` if
    it is a difference, or `{span}` if it is a time. `{s}` is a plural's ending."""
    words: Mapping[str, str] = field(default_factory=dict)
    absent: str = ""
    """The sentence where the value is undefined."""
    subject: str = ""
    """What is measured, as a noun."""


@dataclass(frozen=True)
class Column:
    name: str
    group: Group
    plain: Plain = field(default=float, compare=False, repr=False)
    """From a value of the table to the user's own unit."""
    phrase: Phrase | None = field(default=None, compare=False, repr=False)
    """Without one, the name and the value are given."""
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
        """The value as its sentence gives it."""
        value = self.value(cell)
        if value is None or isinstance(value, str):
            return "none" if value is None else value
        template = self.phrase.template if self.phrase else ""
        if "{share}" in template:
            return f"{100 * value:.{2 if abs(value) < 0.1 else 3}g}%"
        if "{span}" in template:
            return f"{_number(value)} time units"
        if "{gap}" in template:
            return f"{abs(value):.2g} {'below' if value < 0 else 'above'}"
        return _number(math.exp(min(value, 700)) if "{factor}" in template else value)

    def words(self, cell: float) -> str:
        """Such as "received from 41 accounts"."""
        phrase, figure = self.phrase, self.figure(cell)
        if phrase is None:
            return f"{self.name}: {figure}"
        if math.isnan(cell):
            return phrase.absent
        value = dict.fromkeys(("n", "share", "factor", "gap", "span"), figure)
        return phrase.template.format(**phrase.words, **value, s="s" * (figure != "1"))


def signed_log(values: NDArray[np.floating]) -> NDArray[np.float32]:
    """The form in which the table keeps counts, amounts and spans."""
    return np.asarray(np.copysign(np.log1p(np.abs(values), dtype=np.float64), values), np.float32)


def stretched(unit: float = 1.0) -> Callable[[float], float]:
    """Undoes `signed_log`, and multiplies by the unit."""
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
