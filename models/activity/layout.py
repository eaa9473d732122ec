"""Which parts of edge rows are read, and how they become numbers without a unit."""

from typing import Annotated, Literal, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from steadygraph.config.params import required
from steadygraph.graphs.bands import bands
from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.wording import listed
from steadygraph.models.activity.columns import Plain, duration
from steadygraph.models.activity.threads import in_threads
from steadygraph.schemas.common import Message

MOST_TYPES = 5
"""Rarer types share one relation, in which they count as a category."""
MOST_NUMBERS = 8
MOST_CATEGORIES = 4
MOST_VALUES = 8
MOST_RARE_TYPES = 32
WINDOWS = (1 / 1000, 1 / 100, 1 / 12)
"""Short, middle and long, as shares of the time that the edges cover."""

_MOST_WHOLE_TICKS = 100_000
_LARGEST = 1e28
_BAND = 2**16

Family = Literal["shapes", "quick cycles", "peers"]
"""Columns that walk the lists of other nodes, and so cost the most."""
Times = NDArray[np.float64]
Column = TypeVar("Column")
Positive = Annotated[float, Field(gt=0)]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Number(Stored):
    name: str
    unit: Positive
    low: float
    high: float
    """The first and the ninth decile, in `unit`."""


class Category(Stored):
    name: str | None
    """None stands for the edge type."""
    values: tuple[str, ...] = Field(max_length=MOST_RARE_TYPES)


class Clock(Stored):
    """Times become ticks on a grid, which hides the rounding that a change of unit brings."""

    origin: float
    tick: Positive
    span: Annotated[float, Field(ge=0)]
    """In ticks, without the earliest and the latest hundredth."""
    dated: bool

    @classmethod
    def fit(cls, times: Times, dated: bool) -> Self | None:
        distinct = np.unique(times[np.isfinite(times)])
        if len(distinct) < 2:
            return None
        whole = distinct[-1] - distinct[0]
        steps = np.rint(whole / np.diff(distinct).min())
        tick = whole / (steps if steps <= _MOST_WHOLE_TICKS else 2**20)
        clock = cls(origin=distinct[0], tick=tick, span=0, dated=dated)
        first, last = np.quantile(clock.ticks(distinct), [0.01, 0.99], method="nearest")
        return clock.model_copy(update={"span": float(last - first)})

    def ticks(self, times: Times) -> Times:
        """Minus infinity stands for no time: such a row has always been there."""
        ticks = np.rint((times - self.origin) * (1024 / self.tick)) / 1024
        return np.where(np.isfinite(ticks), ticks, -np.inf)

    @property
    def windows(self) -> Times:
        return np.floor([self.span * share for share in WINDOWS])

    @property
    def plain(self) -> Plain:
        return duration(self.tick, dated=self.dated)


class Coded(NamedTuple):
    """Edge rows, as `Layout` reads them."""

    source: NDArray[np.int32]
    target: NDArray[np.int32]
    kinds: NDArray[np.int8]
    times: Times
    values: NDArray[np.float32]
    """Rows x the numbers and then the categories' codes."""


class Layout(Stored):
    """A relation is a kind of edge as one end sees it: `2 * kind + incoming` if directed."""

    detailed: bool
    """If not, only who is linked to whom is described."""
    directed: bool = False
    types: tuple[str, ...] = Field((), max_length=MOST_TYPES)
    has_rest: bool = True
    """Whether the kind after `types`, that of all other rows, is described."""
    numbers: tuple[Number, ...] = Field((), max_length=MOST_NUMBERS)
    """The first is taken for the amount."""
    categories: tuple[Category, ...] = Field((), max_length=MOST_CATEGORIES + 1)
    clock: Clock | None = None
    edge_times: bool = False

    @classmethod
    def fit(cls, graph: Graph, rows: EdgeRows, *, detailed: bool) -> Self:
        times = [each for each in (rows.times, graph.node_times) if each is not None]
        clock = Clock.fit(np.concatenate(times), graph.dated) if times else None
        if not detailed:
            return cls(detailed=False, clock=clock)
        types, categories = _by_frequency(rows.types), list[Category]()
        untyped = rows.types is None or bool((rows.types.codes < 0).any())
        if len(types) == 1 and not untyped:
            types = ()
        for name, column in rows.categories.items():
            if len(values := _by_frequency(column)) > 1 and len(categories) < MOST_CATEGORIES:
                categories.append(Category(name=name, values=values[:MOST_VALUES]))
        if rare := types[MOST_TYPES:]:
            categories.append(Category(name=None, values=rare[:MOST_RARE_TYPES]))
        names = sorted(rows.numbers, key=lambda name: name != rows.weight_column)
        numbers = [_number(name, rows.numbers[name]) for name in names]
        return cls(
            detailed=True,
            directed=rows.directed,
            types=types[:MOST_TYPES],
            has_rest=untyped or bool(rare) or not types,
            numbers=tuple(filter(None, numbers))[:MOST_NUMBERS],
            categories=tuple(categories),
            clock=clock,
            edge_times=rows.times is not None and bool(np.isfinite(rows.times).any()),
        )

    @property
    def relations(self) -> int:
        return (len(self.types) + self.has_rest) * (1 + self.directed)

    @property
    def timed(self) -> bool:
        return self.detailed and self.clock is not None

    def edges(self, relation: int) -> str:
        """Such as "incoming paid edges". Relation -1 is all of them."""
        way = ("outgoing", "incoming")[relation % 2] if self.directed else ""
        return (
            " ".join(filter(None, (way, self.kind(relation), "edges")))
            if relation >= 0
            else "edges"
        )

    def partners(self, relation: int) -> str:
        if relation < 0:
            return "partners"
        who = ("receivers", "senders")[relation % 2] if self.directed else "partners"
        return f"{who} ({kind})" if (kind := self.kind(relation)) else who

    def kind(self, relation: int) -> str:
        return (*self.types, "other")[relation >> self.directed] if self.types else ""

    def code(self, rows: EdgeRows) -> Coded:
        count = len(rows)
        values = np.empty((count, len(self.numbers) + len(self.categories)), np.float32)
        kinds, times = np.empty(count, np.int8), np.empty(count)
        types = rows.types if self.types else None
        columns = [
            rows.types if c.name is None else _named(rows.categories, c.name)
            for c in self.categories
        ]
        kind_of = None if types is None else _places(types, self.types)
        places = [
            None if column is None else _places(column, category.values)
            for column, category in zip(columns, self.categories, strict=True)
        ]

        def code_band(band: slice) -> None:
            values[band] = np.nan
            for at, number in enumerate(self.numbers):
                if (whole := _named(rows.numbers, number.name)) is not None:
                    given = whole[band]
                    # A missing weight is 1, as in the adjacency.
                    if rows.weight_column and whole is rows.numbers[rows.weight_column]:
                        given = np.where(np.isnan(given), 1.0, given)
                    values[band, at] = _in_units(given, number.unit)
            for at, (column, place) in enumerate(zip(columns, places, strict=True)):
                if column is not None and place is not None:
                    codes = column.codes[band]
                    values[band, len(self.numbers) + at] = np.where(codes < 0, np.nan, place[codes])
            if types is not None and kind_of is not None:
                kinds[band] = kind_of.take(types.codes[band])
            else:
                kinds[band] = len(self.types)
            timed = self.clock and rows.times is not None
            times[band] = (
                required(self.clock).ticks(required(rows.times)[band]) if timed else -np.inf
            )

        in_threads(code_band, bands(count, _BAND))
        source, target = (
            np.require(ends, np.int32, ["C", "W"]) for ends in (rows.source, rows.target)
        )
        return Coded(source, target, kinds, times, values)

    def ticks(self, times: Times | None, count: int) -> Times:
        if self.clock is None or times is None:
            return np.full(count, -np.inf)
        return self.clock.ticks(times)

    def warnings(self, graph: Graph) -> list[Message]:
        rows = graph.edges
        lacking = [each.name for each in self.numbers if _named(rows.numbers, each.name) is None]
        names = filter(None, (each.name for each in self.categories))
        lacking += [name for name in names if _named(rows.categories, name) is None]
        lacking += ["time"] * (self.edge_times and rows.times is None)
        there = _by_frequency(rows.types) if self.types else ()
        texts = {}
        if lacking:
            texts["missing_edge_columns"] = f"The edges lack {listed(lacking)}, which"
        if absent := [name for name in self.types if name not in there]:
            texts["missing_edge_types"] = f"No edge has the type {listed(absent)}, which"
        if self.directed and not rows.directed:
            texts["undirected_edges"] = "The edges have no direction, which"
        if self.clock and self.clock.dated != graph.dated and rows.times is not None:
            kind = "dates" if self.clock.dated else "plain numbers"
            texts["other_time_unit"] = f"The times are not {kind}, which"
        ending = " the model learned from. Its predictions may be worse for it."
        return [Message(code=code, message=text + ending) for code, text in texts.items()]


def _named(columns: dict[str, Column], name: str) -> Column | None:
    """Another export may spell its header in another letter case."""
    folded = {own.casefold(): column for own, column in columns.items()}
    return columns.get(name, folded.get(name.casefold()))


def _by_frequency(column: Categories | None) -> tuple[str, ...]:
    counts = {} if column is None else column.counts()
    return tuple(sorted(filter(counts.get, counts), key=lambda name: (-counts[name], name)))


def _places(column: Categories, names: tuple[str, ...]) -> NDArray[np.int8]:
    """For each code, its place in `names`, or the place after them."""
    places = {name: place for place, name in enumerate(names)}
    lookup = [places.get(name, len(names)) for name in column.names]
    return np.array([*lookup, len(names)], np.int8)


def _number(name: str, values: NDArray[np.float64]) -> Number | None:
    values = values[np.isfinite(values)]
    if not len(values) or values.min() == values.max():
        return None
    unit = float(np.quantile(np.abs(values[values != 0]), 0.5, method="lower"))
    low, high = np.quantile(_in_units(values, unit), [0.1, 0.9], method="lower").tolist()
    return Number(name=name, unit=unit, low=low, high=high)


def _in_units(values: NDArray[np.float64], unit: float) -> NDArray[np.float32]:
    """Single precision hides the rounding that a change of unit brings."""
    with np.errstate(over="ignore"):
        return np.clip(values / unit, -_LARGEST, _LARGEST).astype(np.float32)
