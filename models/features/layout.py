"""Which parts of edge rows are read, and how they become numbers without a unit."""

from typing import Annotated, Literal, NamedTuple, Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from steadygraph.graphs.chunks import chunks
from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.money import amount_of, as_currencies, size_of, unit_of
from steadygraph.graphs.times import unix_unit, usual_period
from steadygraph.graphs.wording import listed
from steadygraph.models.features.columns import Plain, duration
from steadygraph.schemas.common import Message

MOST_TYPES = 5
"""Rarer types share one relation, in which they count as a category."""
MOST_RELATIONS = 2 * (MOST_TYPES + 1)
MOST_NUMBERS = 8
MOST_CATEGORIES = 4
MOST_CURRENCIES = 3
"""So many of the commonest currencies have columns of their own."""
MOST_VALUES = 8
MOST_RARE_TYPES = 32
MOST_MARKS = 8
"""So many more values of a category are read if they mark a rare class."""
WINDOWS = (1 / 1000, 1 / 100, 1 / 12)
"""The short, middle and long window, as shares of the time that the edges cover."""
MINUTE, HOUR, DAY = 60, 3600, 86_400
_NAMED_SPANS = (1, 10, MINUTE, 600, HOUR, 6 * HOUR, *(DAY * n for n in (1, 3, 7, 14, 30, 90, 365)))

_MOST_WHOLE_TICKS = 100_000
_LARGEST = 1e28
_FEWEST_MARKED, _MARKING_LIFT = 5, 5

Family = Literal["shapes", "quick cycles", "peers"]
"""Columns that walk the lists of other nodes, the costliest first."""
Times = NDArray[np.float64]
Column = TypeVar("Column")
Positive = Annotated[float, Field(gt=0)]


class StoredPart(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Money(StoredPart):
    """A column of amounts whose rows say their currency."""

    column: str
    currency_column: str
    divisors: dict[str, Positive]
    """By currency, and "" for rows that name none. Rows in any other count as missing."""
    apart: bool = False
    """Whether two amounts are alike only in one currency. Earlier releases' models ignore it."""

    def places_of(self, rows: EdgeRows) -> NDArray[np.int32]:
        """For each row, its currency's place in `divisors`, or the place after them."""
        units = self.currencies_of(rows) or Categories.all("", len(rows))
        return _places((*units.names, ""), tuple(self.divisors))[units.codes]

    def divided(
        self, values: NDArray[np.float64], places: NDArray[np.integer]
    ) -> NDArray[np.float64]:
        return np.asarray(values / np.take([*self.divisors.values(), np.nan], places))

    def currencies_of(self, rows: EdgeRows) -> Categories | None:
        """Another export may have them under another name, or in the amount's cells."""
        own = _named(rows.categories, self.currency_column)
        own = own or rows.categories.get(unit_of(rows, self.column) or "")
        return own and as_currencies(own)


class Number(StoredPart):
    name: str
    unit: Positive
    low: float
    high: float
    """The first and the ninth decile, in `unit`."""
    money: Money | None = None

    @property
    def column(self) -> str:
        return self.money.column if self.money else self.name


class Category(StoredPart):
    name: str | None
    """None stands for the edge type."""
    values: tuple[str, ...] = Field(max_length=MOST_RARE_TYPES + MOST_MARKS)


class Clock(StoredPart):
    """Times become ticks on a grid, which hides the rounding that a change of unit brings."""

    origin: float
    tick: Positive
    span: Annotated[float, Field(ge=0)]
    """In ticks, without the earliest and the latest hundredth."""
    dated: bool
    before: float | None = None
    after: float | None = None
    """Times up to `before` and from `after` are placeholders, such as 1970-01-01."""
    second: Positive | None = None
    """In the unit of the times, if they are dates or Unix times."""
    named: bool = False
    """Whether windows are spans that a person would name. In earlier releases they were not."""

    @classmethod
    def fit(cls, columns: list[Times], dated: bool) -> Self | None:
        periods = np.array([usual_period(times, dated) for times in columns])
        times = np.concatenate(columns)
        distinct = np.unique(times[np.isfinite(times)])
        early, late = distinct[distinct < periods.min()], distinct[distinct > periods.max()]
        distinct = distinct[len(early) : len(distinct) - len(late)]
        if len(distinct) < 2:
            return None
        whole = distinct[-1] - distinct[0]
        steps = np.rint(whole / np.diff(distinct).min())
        tick = whole / (steps if steps <= _MOST_WHOLE_TICKS else 2**20)
        before, after = max(early, default=None), min(late, default=None)
        clock = cls(origin=distinct[0], tick=tick, span=0, dated=dated, before=before, after=after)
        first, last = np.quantile(clock.ticks(distinct), [0.01, 0.99], method="nearest")
        second = 1.0 if dated else unix_unit(distinct)
        return clock.model_copy(
            update={"span": float(last - first), "second": second, "named": True}
        )

    def ticks(self, times: Times) -> Times:
        """Minus infinity stands for no time: such a row has always been there."""
        ticks = np.rint((times - self.origin) * (1024 / self.tick)) / 1024
        if self.before is not None:
            ticks[times <= self.before] = np.nan
        if self.after is not None:
            ticks[times >= self.after] = np.nan
        return np.where(np.isfinite(ticks), ticks, -np.inf)

    @property
    def windows(self) -> Times:
        """In ticks."""
        ticks = self.span * np.array(WINDOWS)
        if not self.named:
            return np.asarray(np.floor(ticks))
        spans = self.spans((1, 2, 5), _NAMED_SPANS)
        named = np.rint(spans * (1024 / self.tick)) / 1024
        nearest = np.abs(np.log(spans / self.tick / ticks.clip(1e-9)[:, None])).argmin(axis=1)
        return np.asarray(np.where(ticks < 1, 0, named[nearest]))

    def spans(self, digits: tuple[int, ...], seconds: tuple[int, ...]) -> Times:
        """These `seconds` in the unit of the times, or else round numbers of that unit."""
        if self.second is not None:
            return np.array(seconds, np.float64) * self.second
        top = int(np.floor(np.log10(max(self.span, 1) * self.tick)))
        return np.array(
            [float(f"{n}e{power}") for power in range(top - 6, top + 1) for n in digits]
        )

    @property
    def plain(self) -> Plain:
        return duration(self.tick / (self.second or 1), dated=self.dated or bool(self.second))


class Coded(NamedTuple):
    """Edge rows, as `Layout` reads them."""

    source: NDArray[np.int32]
    target: NDArray[np.int32]
    kinds: NDArray[np.int8]
    times: Times
    currency: NDArray[np.int16]
    """A code for the amount's currency."""
    values: NDArray[np.float32]
    """Rows x the numbers and then the categories' codes."""


class Layout(StoredPart):
    """A relation is a kind of edge as one end sees it: `2 * kind + incoming` if directed."""

    detailed: bool
    """If not, only who is linked to whom is described."""
    directed: bool = False
    types: tuple[str, ...] = Field((), max_length=MOST_TYPES)
    has_rest: bool = True
    """Whether the kind after `types`, that of all other rows, is described."""
    numbers: tuple[Number, ...] = Field((), max_length=MOST_NUMBERS)
    has_amount: bool = True
    """Whether the first of `numbers` is the amount. In models of earlier releases it always is."""
    pays: bool | None = None
    """Whether the amount is money. Models of earlier releases go by its name."""
    categories: tuple[Category, ...] = Field((), max_length=MOST_CATEGORIES + 1)
    clock: Clock | None = None
    edge_times: bool = False

    @classmethod
    def fit(cls, graph: Graph, rows: EdgeRows, of_rare: EdgeRows, *, detailed: bool) -> Self:
        """`rows` are a sample of the graph's, and `of_rare` those of the nodes of rare classes."""
        times = [each for each in (rows.times, graph.node_times) if each is not None]
        clock = Clock.fit(times, graph.dated) if times else None
        if not detailed:
            return cls(detailed=False, clock=clock)
        types, categories = _by_frequency(rows.types), list[Category]()
        untyped = rows.types is None or bool((rows.types.codes < 0).any())
        if len(types) == 1 and not untyped:
            types = ()
        for name, column in rows.categories.items():
            values = _by_frequency(column)[:MOST_VALUES]
            values += _marks(column, of_rare.categories[name], values)
            if len(values) > 1 and len(categories) < MOST_CATEGORIES:
                categories.append(Category(name=name, values=values))
        rare = types[MOST_TYPES:][:MOST_RARE_TYPES]
        if rows.types and of_rare.types:
            rare += _marks(rows.types, of_rare.types, _by_frequency(rows.types)[:MOST_TYPES] + rare)
        if rare:
            categories.append(Category(name=None, values=rare))
        size = size_of(rows)
        sizes = _numbers(rows, size, MOST_CURRENCIES) if size else []
        others = sorted(rows.numbers, key=lambda name: name != rows.weight_column)
        numbers = [own for name in others if name != size for own in _numbers(rows, name)]
        return cls(
            detailed=True,
            directed=rows.directed,
            types=types[:MOST_TYPES],
            has_rest=untyped or bool(rare) or not types,
            numbers=(*sizes, *numbers)[:MOST_NUMBERS],
            has_amount=bool(sizes),
            pays=bool(sizes and amount_of(rows)),
            categories=tuple(categories),
            clock=clock,
            edge_times=rows.times is not None and bool(np.isfinite(rows.times).any()),
        )

    @property
    def amount(self) -> Number | None:
        return self.numbers[0] if self.numbers and self.has_amount else None

    @property
    def relations(self) -> int:
        return (len(self.types) + self.has_rest) * (1 + self.directed)

    @property
    def timed(self) -> bool:
        return self.detailed and self.clock is not None

    def edges(self, relation: int) -> str:
        """Such as "incoming paid edges". Relation -1 is all of them."""
        if relation < 0:
            return "edges"
        way = ("outgoing", "incoming")[relation % 2] if self.directed else ""
        return " ".join(filter(None, (way, self.kind(relation), "edges")))

    def partners(self, relation: int) -> str:
        if relation < 0:
            return "partners"
        who = ("receivers", "senders")[relation % 2] if self.directed else "partners"
        return f"{who} ({kind})" if (kind := self.kind(relation)) else who

    def kind(self, relation: int) -> str:
        return (*self.types, "other")[relation >> self.directed] if self.types else ""

    def code(self, rows: EdgeRows) -> Coded:
        """Columns, types and values are matched by name. What the rows lack counts as missing."""
        count, weights = len(rows), rows.numbers.get(rows.weight_column or "")
        values = np.full((count, len(self.numbers) + len(self.categories)), np.nan, np.float32)
        kinds, times = np.full(count, len(self.types), np.int8), np.full(count, -np.inf)
        currency = np.zeros(count, np.int16)
        if rows.types and self.types:
            kinds[:] = _places((*rows.types.names, None), self.types)[rows.types.codes]
        for chunk in chunks(count):
            if self.clock and rows.times is not None:
                times[chunk] = self.clock.ticks(rows.times[chunk])
        for at, number in enumerate(self.numbers):
            if (column := _named(rows.numbers, number.column)) is None:
                continue
            places = number.money.places_of(rows) if number.money else currency
            if number is self.amount and number.money and number.money.apart:
                currency = places.astype(np.int16)
            for chunk in chunks(count):
                given = column[chunk]
                if column is weights:  # A missing weight is 1, as in the adjacency.
                    given = np.where(np.isnan(given), 1.0, given)
                if number.money:
                    given = number.money.divided(given, places[chunk])
                values[chunk, at] = _in_units(given, number.unit)
        for at, category in enumerate(self.categories, len(self.numbers)):
            name = category.name
            if coded := rows.types if name is None else _named(rows.categories, name):
                codes = np.array([*_places(coded.names, category.values), np.nan], np.float32)
                values[:, at] = codes[coded.codes]
        return Coded(rows.source, rows.target, kinds, times, currency, values)

    def ticks(self, times: Times | None, count: int) -> Times:
        if self.clock is None or times is None:
            return np.full(count, -np.inf)
        return self.clock.ticks(times)

    def warnings(self, graph: Graph) -> list[Message]:
        rows = graph.edges
        read = dict.fromkeys(each.column for each in self.numbers)
        lacking = [name for name in read if _named(rows.numbers, name) is None]
        names = filter(None, (each.name for each in self.categories))
        lacking += [name for name in names if _named(rows.categories, name) is None]
        if self.edge_times and rows.times is None:
            lacking.append("time")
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
        found = [Message(code=code, message=text + ending) for code, text in texts.items()]
        if self.amount and (money := self.amount.money):
            units = money.currencies_of(rows)
            sent = _by_frequency(units) if units else ("",)
            if unknown := [name or "no currency" for name in sent if name not in money.divisors]:
                message = f"Amounts in {listed(unknown)} count as missing: the model saw none."
                found.append(Message(code="unseen_category", message=message))
        return found


def _named(columns: dict[str, Column], name: str) -> Column | None:
    """Another export may spell its header in another letter case."""
    folded = {own.casefold(): column for own, column in columns.items()}
    return columns.get(name, folded.get(name.casefold()))


def _by_frequency(column: Categories | None) -> tuple[str, ...]:
    counts = {} if column is None else column.counts()
    return tuple(sorted(filter(counts.get, counts), key=lambda name: (-counts[name], name)))


def marking(counts: NDArray[np.integer], expected: NDArray[np.floating]) -> list[int]:
    """The values that rare classes have far more often than expected, the most frequent first."""
    marks = np.flatnonzero(counts >= np.maximum(_FEWEST_MARKED, _MARKING_LIFT * expected))
    return [int(at) for at in marks[np.argsort(-counts[marks], kind="stable")]]


def _marks(column: Categories, of_rare: Categories, read: tuple[str, ...]) -> tuple[str, ...]:
    """The values that mark the rows of rare classes, but for those that are `read` anyway."""
    counts, theirs = (np.array(list(each.counts().values())) for each in (column, of_rare))
    marks = marking(theirs, counts * len(of_rare.codes) / max(len(column.codes), 1))
    return tuple(column.names[at] for at in marks if column.names[at] not in read)[:MOST_MARKS]


def _places(names: tuple[str | None, ...], known: tuple[str, ...]) -> NDArray[np.int32]:
    """For each name, its place in `known`, or the place after them."""
    places: dict[str | None, int] = {name: place for place, name in enumerate(known)}
    return np.array([places.get(name, len(known)) for name in names], np.int32)


def _numbers(rows: EdgeRows, name: str, most_currencies: int = 0) -> list[Number]:
    """Money in several currencies is read as multiples of its own currency's median, which have
    no unit; and then as it is, in each of the commonest currencies alone."""
    values, column = rows.numbers[name], unit_of(rows, name)
    units = as_currencies(rows.categories[column]) if column else None
    currencies = _by_frequency(units)
    if not (column and units and currencies):
        return _number(name, values)

    def divided(title: str, divisors: dict[str, float]) -> list[Number]:
        money = Money(
            column=name, currency_column=column, divisors=divisors, apart=len(currencies) > 1
        )
        return _number(title, money.divided(values, money.places_of(rows)), money)

    if len(currencies) == 1:
        return divided(name, {currencies[0]: 1, "": 1})
    sizes = pl.DataFrame({"code": units.codes, "size": np.abs(values)}, nan_to_null=True)
    medians = sizes.filter(pl.col("size") > 0).group_by("code").quantile(0.5, "lower").sort("code")
    names = (*units.names, "")
    numbers = divided(f"relative {name}", {names[code]: size for code, size in medians.rows()})
    for currency in currencies[:most_currencies]:
        numbers += divided(f"{currency} {name}", {currency: 1})
    return numbers


def _number(name: str, values: NDArray[np.float64], money: Money | None = None) -> list[Number]:
    """The number with its unit and deciles, or none if the values do not vary."""
    values = values[np.isfinite(values)]
    if not len(values) or values.min() == values.max():
        return []
    unit = float(np.quantile(np.abs(values[values != 0]), 0.5, method="lower"))
    low, high = np.quantile(_in_units(values, unit), [0.1, 0.9], method="lower").tolist()
    return [Number(name=name, unit=unit, low=low, high=high, money=money)]


def _in_units(values: NDArray[np.float64], unit: float) -> NDArray[np.float32]:
    """Single precision hides the rounding that a change of unit brings."""
    with np.errstate(over="ignore"):
        return np.clip(values / unit, -_LARGEST, _LARGEST).astype(np.float32)
