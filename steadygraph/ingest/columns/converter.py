"""The cells of an online request, read by a schema as an append reads the same cells.

A JSON number, a plain decimal or an ISO date means the same in any column, and is read on the spot.
Other text goes through the readers of uploads, which cost a millisecond or more for a column.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.config.upload import Limits, UploadOptions
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.schema import Schema
from steadygraph.graphs.times import unix_units
from steadygraph.graphs.values import date_of, number_of, text_of
from steadygraph.graphs.wording import quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.kinds import read_as
from steadygraph.ingest.columns.measures import Measured, measured
from steadygraph.ingest.columns.type_and_time import read_times
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table, numbered, safe_name
from steadygraph.schemas.common import Message

Cells = Sequence[Any]
"""A JSON value for each row, with None where a row has none."""

_MAYBE_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*")
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799
_WITH_ZONE = re.compile(r":\d\d(\.\d+)?(Z|[-+]\d\d:?\d\d)$")


@dataclass(frozen=True)
class _SentTable(Table):
    """Its refusals give no advice on an upload's options, which a request does not have."""

    refusal: Callable[[int], Exception] = ValueError

    def refuse(self, column: pl.Series, bad: pl.Series, problem: str, code: str) -> Exception:
        return self.refusal(bad.arg_true()[0])


class Converter:
    """For the nodes or the edges of one request. It gathers `warnings` as it reads."""

    def __init__(self, schema: Schema, noun: str, called: str = "") -> None:
        self._schema, self._noun, self._side = schema, called or noun, schema.side(f"{noun}s")
        self.warnings: list[Message] = []

    def numbers(self, name: str, cells: Cells, code: str = "feature_mismatch") -> Measured:
        """An edge's amount may be in any currency, and a node's only in that of its column."""
        with suppress(ValueError):
            return Measured(np.array([_plain_number(cell) for cell in cells]), None)
        refusal = self.refusal(name, cells, "a finite number", code)
        table, intake = self._table({name: cells}, name, refusal)
        read = measured(table.frame.to_series(), "number", table, intake)
        currency = intake.habit(table, name, "currency")
        if currency and read.currencies is not None:
            others = (read.currencies.replace("$", "USD") != currency).arg_true()
            if len(others):
                raise self.refusal(name, cells, f"an amount in {currency}", code)(others[0])
        texts = (cell for cell in cells if isinstance(cell, str))
        example = next(filter(_MAYBE_THOUSANDS.fullmatch, texts), None)
        if example and not intake.habit(table, name, "decimal") and not intake.habits:
            intake.warn("ambiguous_number", f"In {quote(name)}, {example} was read as a fraction")
        return Measured(
            self._finish(read, cells, number_of, refusal, intake), None, read.currencies
        )

    def dates(self, name: str, cells: Cells) -> NDArray[np.float64]:
        """As seconds since 1970."""
        with suppress(ValueError, OverflowError):
            return np.array([_iso_seconds(cell) for cell in cells])
        refusal = self.refusal(name, cells, "a date such as 2026-01-31")
        table, intake = self._table({name: cells}, name, refusal)
        read = measured(table.frame.to_series(), "date", table, intake)
        return self._finish(read, cells, _iso_seconds, refusal, intake)

    def times(self, name: str, columns: Mapping[str, Cells]) -> NDArray[np.float64]:
        """Column `name` in the graph's unit. The others may hold its time of day or its zone."""
        cells, dated = columns[name], self._schema.dated
        parts = [part for part in self._side.named("time_part") if part in columns and part != name]
        times = None
        with suppress(ValueError, OverflowError):
            times = np.array([_plain_time(cell) for cell in cells])
        if times is None and not parts and any(plain := list(map(_is_plain_time, cells))):
            # Each is read as it would be alone, however the others are written.
            own, rest = (
                [
                    cell if is_plain == wanted else None
                    for cell, is_plain in zip(cells, plain, strict=True)
                ]
                for wanted in (True, False)
            )
            return np.fmax(self.times(name, {name: own}), self.times(name, {name: rest}))
        # Beside dates, a number that is no Unix time may be one, such as 20260301.
        digits = dated and times is not None and np.isnan(unix_units(times[times > 0])).any()
        local = (isinstance(cell, str) and not _WITH_ZONE.search(cell) for cell in cells)
        if times is None or digits or (parts and any(local)):
            try:
                times = self._spelt_times(name, {part: columns[part] for part in (name, *parts)})
            except InvalidInputError:
                if times is None or parts:
                    raise
        if (unit := 1 if dated else self._schema.time_unit) is None:
            return times
        units = np.nan_to_num(unix_units(times), nan=unit)
        times = np.where(units > unit, times / (units / unit), times * (unit / units))
        if dated and (beyond := (times < _FIRST_SECOND) | (times > _LAST_SECOND)).any():
            refusal = self.refusal(name, cells, "a date in the years 1 to 9999", "invalid_time")
            raise refusal(int(beyond.argmax()))
        return times

    def words(self, name: str, kind: str, cells: Cells) -> list[list[str] | None]:
        """Each row's one category or text, or its tags. None where it has no value."""
        refusal = self.refusal(name, cells, "plain text")
        for row, cell in enumerate(cells):
            if isinstance(cell, dict) or (isinstance(cell, list) and kind == "category"):
                raise refusal(row)
        if kind == "tags" and self._side.kinds.get(name) == kind and any(map(_is_a_list, cells)):
            written = [cell if _is_a_list(cell) else None for cell in cells]
            table, intake = self._table({name: written}, name, refusal)
            tags = read_as(kind, table.frame.to_series(), table, intake).values
            parsed = [[]] * len(cells) if tags is None else pl.Series(tags).to_list()
            cells = [parsed[row] if written[row] else cell for row, cell in enumerate(cells)]
        return [
            [text for text in map(text_of, cell) if text]
            if isinstance(cell, list)
            else ([text] if (text := text_of(cell)) else None)
            for cell in cells
        ]

    def refusal(
        self, name: str, cells: Cells, expected: str, code: str = "feature_mismatch"
    ) -> Callable[[int], Exception]:
        return lambda row: InvalidInputError(
            f"{quote(name)} of {self._noun} {row + 1} is {quote(cells[row])}, where the model "
            f"expects {expected} or null.",
            code=code,
        )

    def _spelt_times(self, name: str, columns: dict[str, Cells]) -> NDArray[np.float64]:
        cells = columns[name]
        expected = "a number, a date such as 2026-01-15T09:30:00Z"
        refusal = self.refusal(name, cells, expected, "invalid_time")
        texts = {
            part: [
                None if own is None else text_of(cell)
                for cell, own in zip(column, cells, strict=True)
            ]
            for part, column in columns.items()
        }
        table, intake = self._table(texts, next(iter(self._side.named("time")), name), refusal)
        intake.options = intake.options.model_copy(update={"time_column": name})
        if (times := read_times(table, "time_column", (), [], intake)) is None:
            return np.full(len(cells), np.nan)
        for part in texts.keys() - {name, times.zone, *times.parts}:
            lost = (times.read.values % 86_400 == 0) & table.frame[
                safe_name(part)
            ].is_not_null().to_numpy()
            if lost.any():
                raise self.refusal(part, texts[part], "part of a time", "invalid_time")(
                    int(lost.argmax())
                )
        self._pass_on(intake)
        return times.read.values

    def _table(
        self, columns: Mapping[str, Cells], like: str, refusal: Callable[[int], Exception]
    ) -> tuple[Table, Intake]:
        """The cells that are text. The first column is written as the stored column `like` was."""
        texts = {
            safe_name(name): [cell if isinstance(cell, str) else None for cell in cells]
            for name, cells in columns.items()
        }
        frame, own = pl.DataFrame(texts, dict.fromkeys(texts, pl.String)), self._side.habits
        habits = {frame.columns[0]: own[like]} if like in own else {}
        table = _SentTable(
            frame, "the request", numbered(self._noun), habits=habits, refusal=refusal
        )
        options = UploadOptions(
            amount_column=next(iter(self._side.named("amount")), None),
            decimal=self._schema.usual.decimal,
            day_first=self._schema.usual.day_first,
        )
        return table, Intake(options, Limits(), Path(), appending=True, dated=True)

    def _finish(
        self,
        read: Measured,
        cells: Cells,
        plain: Callable[[Any], float],
        refusal: Callable[[int], Exception],
        intake: Intake,
    ) -> NDArray[np.float64]:
        """What was read of the text, together with the cells that JSON has typed."""
        values = read.values.copy()
        faults = [None] * len(cells) if read.faults is None else read.faults.to_list()
        for row, (cell, fault) in enumerate(zip(cells, faults, strict=True)):
            if fault is not None or not isinstance(cell, str):
                try:
                    values[row] = plain(cell)
                except (ValueError, OverflowError):
                    raise refusal(row) from None
        self._pass_on(intake)
        return values

    def _pass_on(self, intake: Intake) -> None:
        """Doubts about a reading, with advice that a request can follow."""
        advice = "Send JSON numbers and ISO dates with their offset to leave no doubt."
        self.warnings += (
            Message(code=each.code, message=f"{each.message.partition('. If ')[0]}. {advice}")
            for each in intake.warnings
            if each.code.startswith("ambiguous")
        )


def spellings_of(names: Sequence[str]) -> Callable[[str], str | None]:
    """Finds which of these columns a field is: by its name, or else without case and spaces."""
    exact, by_key = set(names), {roles.key(name): name for name in reversed(names)}
    return lambda name: name if name in exact else by_key.get(roles.key(name) or name)


def _plain_number(cell: Any) -> float:
    if isinstance(cell, str) and _MAYBE_THOUSANDS.fullmatch(cell):
        raise ValueError("its meaning depends on the column's decimal mark")
    return number_of(cell)


def _iso_seconds(cell: Any) -> float:
    moment = date_of(cell)
    return np.nan if moment is None else moment.replace(tzinfo=UTC).timestamp()


def _plain_time(cell: Any) -> float:
    try:
        return number_of(cell)
    except ValueError:
        return _iso_seconds(cell)


def _is_plain_time(cell: Any) -> bool:
    with suppress(ValueError, OverflowError):
        return not np.isnan(_plain_time(cell))
    return False


def _is_a_list(cell: Any) -> bool:
    """Whether this is a list as a CSV cell holds one."""
    return isinstance(cell, str) and cell.startswith(("[", "{")) and cell.endswith(("]", "}"))
