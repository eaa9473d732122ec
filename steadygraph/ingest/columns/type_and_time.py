"""The columns that say what kind of node or edge a row is, and when it was."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import as_text, clean, is_plain, is_text
from steadygraph.graphs.edges import Categories
from steadygraph.graphs.wording import quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.measures import (
    Measured,
    categories_of,
    measure_of,
    measured,
    sample_of,
)
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

MOST_TYPES = 256
_TIME_OF_DAY = r"^\d\d?:\d\d"
_DATES_AS_NUMBERS = {  # From 1990 to 2049.
    "a spreadsheet's number for a date": (32_874, 54_789),
    "a date without separators": (1990_01_01, 2049_12_31),
    "a date and time without separators": (1990_01_01_000000, 2049_12_31_235959),
}


@dataclass(frozen=True)
class Times:
    column: str
    read: Measured
    dated: bool


def read_types(
    table: Table, option: str, usual: Iterable[str], free: list[str], intake: Intake
) -> tuple[str, Categories] | None:
    """From the column that `option` names, or else from a `free` one with a usual name."""
    given = _given(table, option, intake)
    guesses = [table.declared.get("type"), table.declared.get("label"), *table.aliases(usual)]
    for name in [given] if given else [name for name in guesses if name in free]:
        column = table.frame[name]
        types = categories_of(column, MOST_TYPES) if is_plain(column) else None
        if types is not None and (types.names or given):
            return name, types
    if given:
        raise InvalidInputError(
            f"Column {quote(given)} of {table.title} cannot be the {option}, which holds one of at "
            f"most {MOST_TYPES} names in each row.",
            code="invalid_type",
        )
    return None


def read_times(
    table: Table, option: str, guesses: Iterable[str], free: list[str], intake: Intake
) -> Times | None:
    """All of a graph's times are dates, or all are numbers; the first column read decides."""
    given = _given(table, option, intake)
    guesses = chain([table.declared.get("time", "")], guesses)
    untried = set(free)
    for name in [given] if given else filter(untried.__contains__, guesses):
        untried.discard(name)
        column = table.frame[name]
        measure = measure_of(column, table, intake) if is_plain(column) else None
        if measure not in ("number", "date"):
            if given and (column.count() or not is_plain(column)):
                raise table.refuse(column, column.is_not_null(), _no_time(option), "invalid_time")
            continue
        dated = measure == "date"
        if intake.dated not in (None, dated):
            _note_other_unit(table, name, option, dated, intake)
            continue
        column = _with_time_of_day(column, table) if dated else column
        read = measured(column, measure, table, intake)
        if given and read.faults is not None:
            raise table.refuse(column, read.faults.is_not_null(), _no_time(option), "invalid_time")
        if not dated:
            _note_dates_as_numbers(table, name, read, intake)
        intake.dated = dated
        return Times(name, read, dated)
    return None


def _given(table: Table, option: str, intake: Intake) -> str | None:
    name = getattr(intake.options, option)
    return None if name is None else table.find(name)


def _no_time(option: str) -> str:
    return f", but {option} holds either dates or numbers. Correct it, or leave it empty."


def _note_other_unit(table: Table, name: str, option: str, dated: bool, intake: Intake) -> None:
    kinds = ("dates", "numbers") if dated else ("numbers", "dates")
    message = (
        f"Column {quote(name)} of {table.title} holds {kinds[0]}, and the graph's other times are "
        f"{kinds[1]}, so it cannot be the time. Write all times alike."
    )
    if (intake.appending and option == "edge_time_column") or _given(table, option, intake):
        raise InvalidInputError(message, code="invalid_time")
    intake.warn("time_unused", message)


def _note_dates_as_numbers(table: Table, name: str, read: Measured, intake: Intake) -> None:
    values = pl.Series(read.values[:: max(1, len(read.values) // 1000)]).drop_nans()
    for spelling, span in _DATES_AS_NUMBERS.items():
        if len(values) and values.is_between(*span).all():
            intake.warn(
                "dates_as_numbers",
                f"Column {quote(name)} of {table.title} is read as plain numbers, though "
                f"{values[0]:.14g} may be {spelling}. To have dates, and true gaps and hours, "
                "write them as 2026-03-01.",
            )


def _with_time_of_day(days: pl.Series, table: Table) -> pl.Series:
    """Statements often give the date and the time in a column each."""
    for name in table.aliases(roles.TIME_OF_DAY):
        clock = table.frame[name]
        if is_text(days) and is_text(clock) and clock.count():
            is_clock = clean(sample_of(clock)).str.contains(_TIME_OF_DAY).all()
            if is_clock and not as_text(sample_of(days)).str.contains(":").any():
                return (clean(days) + " " + clean(clock)).fill_null(as_text(days))
    return days
