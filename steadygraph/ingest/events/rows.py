"""Events that are sent as JSON, read as the same cells of an uploaded table would be."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.money import currency_of
from steadygraph.graphs.schema import EventColumns, Schema
from steadygraph.graphs.values import MISSING_WORDS, id_of, text_of
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest.columns.converter import Converter, spellings_of
from steadygraph.ingest.columns.labels import NO_LABEL
from steadygraph.schemas.common import Message

_WHOLE = re.compile(r"(-?\d+)[.,]0+")
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")
_LEADING_ZEROS = re.compile(r"^0+(?=.)")


@dataclass(frozen=True)
class EventRows:
    """Each field has an entry for each row."""

    ids: list[str] | None
    """None if the table has no column of ids, so that its rows are numbered."""
    times: NDArray[np.float64] | None
    """In the graph's unit. NaN in a row without one. None if the table has no time: then the
    row numbers stand in."""
    amounts: NDArray[np.float64] | None
    currencies: list[str | None] | None
    entities: dict[str, list[str | None]]
    """By column, the ids of the nodes, such as `card:17`. None for a blank."""
    attributes: list[dict[str, Any]]
    """The event's own columns, as an online request would send them, with plain numbers."""
    labels: list[str | None]
    """As they were spelt."""
    warnings: list[Message]


def convert(schema: Schema, rows: Sequence[Mapping[str, Any]]) -> EventRows:
    """A column that a row lacks is blank there. One that the table did not have is refused."""
    columns, read = schema.events, Converter(schema, "node", "row")
    if columns is None:
        raise InvalidInputError("This graph was not made from a table of events.")
    cells = _by_column(rows, tuple(columns.columns))
    blank = [None] * len(rows)

    def of(name: str | None) -> list[Any]:
        return cells.get(name or "", blank)

    ids = times = amounts = currencies = None
    if columns.id:
        ids = [_id(cell, columns.id, row) for row, cell in enumerate(of(columns.id))]
    if columns.time:
        times = read.times(columns.time, cells | {columns.time: of(columns.time)})
    own = _attributes({n: c for n, c in cells.items() if n != columns.amount}, schema, read)
    if columns.amount:
        money = read.numbers(columns.amount, of(columns.amount), "invalid_number")
        amounts, own[columns.amount] = money.values, _plain(money.values)
        currencies = None if money.currencies is None else money.currencies.to_list()
    if columns.currency:
        currencies = [text and currency_of(text) for text in map(text_of, of(columns.currency))]
        own[columns.currency] = currencies

    entities = {}
    for name, space in columns.entities.items():
        values = _values(of(name), name)
        if bank := columns.banks.get(name):
            values = [
                value and (f"{_LEADING_ZEROS.sub('', at)}/{value}" if at else value)
                for at, value in zip(_values(of(bank), bank), values, strict=True)
            ]
        entities[name] = [value and f"{space}:{value}" for value in values]
    labels = [
        _whole(text) if text and text.casefold() not in NO_LABEL else None
        for text in map(text_of, of(columns.label))
    ]
    attributes = [{name: values[row] for name, values in own.items()} for row in range(len(rows))]
    return EventRows(ids, times, amounts, currencies, entities, attributes, labels, read.warnings)


def plain_rows(
    schema: Schema, rows: Sequence[Mapping[str, Any]], read: EventRows
) -> list[dict[str, Any]]:
    """The rows that `convert` made `read` of, as JSON that means the same beside any others.

    Whether 01/02 is in January, or 1.500 over a thousand, depends on the rest of a column.
    """
    columns = schema.events or EventColumns()
    cells = _by_column(rows, tuple(columns.columns))
    for name in cells:
        if schema.nodes.kinds.get(name) in ("number", "date") and name in read.attributes[0]:
            cells[name] = [own[name] for own in read.attributes]
    if columns.amount and columns.amount in cells and schema.currencies and not columns.currency:
        units = read.currencies or [None] * len(rows)
        cells[columns.amount] = list(map(_with_currency, cells[columns.amount], units))
    if columns.time and read.times is not None:
        for name in schema.nodes.named("time_part"):
            cells.pop(name, None)
        cells[columns.time] = (_dates if schema.dated else _plain)(read.times)
    if columns.label in cells:
        cells[columns.label] = read.labels
    return [
        {name: cell for name, own in cells.items() if (cell := own[row]) is not None}
        for row in range(len(rows))
    ]


def _attributes(
    cells: dict[str, list[Any]], schema: Schema, read: Converter
) -> dict[str, list[Any]]:
    own: dict[str, list[Any]] = {}
    for name in cells:
        kind = schema.nodes.kinds.get(name, "ignored")
        if kind == "number":
            own[name] = _plain(read.numbers(name, cells[name]).values)
        elif kind == "date":
            own[name] = _dates(read.dates(name, cells[name]))
        elif kind == "category":
            read.words(name, kind, cells[name])
            own[name] = [_whole(text) if (text := text_of(cell)) else None for cell in cells[name]]
        elif kind != "ignored":
            own[name] = cells[name]
    return own


def _by_column(rows: Sequence[Mapping[str, Any]], names: tuple[str, ...]) -> dict[str, list[Any]]:
    cells: dict[str, list[Any]] = {}
    for field in dict.fromkeys(field for row in rows for field in row):
        if (name := _spellings(names)(field)) is None:
            at = next(at for at, row in enumerate(rows) if field in row)
            raise InvalidInputError(
                f"Row {at + 1} has {quote(field)}, which is not a column of the table. Its "
                f"columns are {listed(names, 20)}.",
                code="unknown_column",
            )
        before = cells.get(name) or [None] * len(rows)
        cells[name] = [row.get(field, cell) for row, cell in zip(rows, before, strict=True)]
    return cells


@lru_cache(64)
def _spellings(names: tuple[str, ...]) -> Callable[[str], str | None]:
    return spellings_of(names)


def _values(cells: list[Any], name: str) -> list[str | None]:
    return [
        _id(cell, name, row) if text and text.lower() not in MISSING_WORDS else None
        for row, (cell, text) in enumerate(zip(cells, map(text_of, cells), strict=True))
    ]


def _id(cell: Any, name: str, row: int) -> str:
    if not (isinstance(cell, str) and (text := text_of(cell))):
        return str(cell) if type(cell) is int else id_of(cell, f"{quote(name)} of row {row + 1}")
    if "E+" in text and _ROUNDED.fullmatch(text):
        raise InvalidInputError(
            f"{quote(name)} of row {row + 1} is {quote(text)}: a spreadsheet has rounded this id.",
            code="invalid_id",
        )
    return _whole(text)


def _whole(text: str) -> str:
    return match[1] if text[-1] == "0" and (match := _WHOLE.fullmatch(text)) else text


def _with_currency(amount: float | None, currency: str | None) -> str | None:
    """With four decimals, the point cannot be taken for one between thousands."""
    if amount is None:
        return None
    return f"{np.format_float_positional(amount, min_digits=4)} {currency or ''}".rstrip()


def _dates(times: NDArray[np.float64]) -> list[Any]:
    return [
        None if time is None else datetime.fromtimestamp(time, UTC).isoformat()[:-6] + "Z"
        for time in _plain(times)
    ]


def _plain(values: NDArray[np.float64]) -> list[float | None]:
    return [value if value == value else None for value in values.tolist()]
