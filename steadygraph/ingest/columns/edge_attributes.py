"""What an edge table says beside its ends: weight, type, time and attributes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.config.money import find_amount, find_currency, is_currency, is_money
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import as_text, clean, is_plain, without, without_missing_words
from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.graphs.graph import vector_names
from steadygraph.graphs.money import from_cells
from steadygraph.graphs.wording import quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.amounts import with_money
from steadygraph.ingest.columns.choices import EdgeChoices
from steadygraph.ingest.columns.kinds import FEW_VALUES
from steadygraph.ingest.columns.measures import (
    Measure,
    Measured,
    categories_of,
    measure_of,
    measured,
    sample_of,
)
from steadygraph.ingest.columns.numbers import parse_amounts
from steadygraph.ingest.columns.time_parts import TimeParts, is_clock, is_date_name
from steadygraph.ingest.columns.type_and_time import Times, in_one_unit, read_times, read_types
from steadygraph.ingest.columns.weights import looks_like_timestamps, read_weights
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

MOST_CATEGORIES = 10_000
_LONGEST_VECTOR = 1024
_SURE_TIME = re.compile("(?i)date|datum|time(?!.?step)|created")
"""Unlike `step` and `data`, which may hold anything."""


def read_edge_rows(
    table: Table,
    end_columns: tuple[str, str],
    ends: EdgeRows,
    choices: EdgeChoices,
    intake: Intake,
) -> EdgeRows:
    """`ends` with the table's other columns. One that the schema knows is read as it says."""
    intake.record(table, end_columns[0], "source")
    intake.record(table, end_columns[1], "target")
    free = [name for name in table.names if name not in end_columns]
    for name in [name for name in free if name in choices.ignored]:
        intake.record(table, name, "ignored", note="Left out by the options.")
        free.remove(name)
    gathered = _EdgeColumns(table, choices, intake)
    settled = {name for name, kind in intake.schema.edges.kinds.items() if kind != "ignored"}
    settled -= set(intake.schema.edges.named("weight"))
    open_names = [name for name in free if name not in settled]
    if weight := read_weights(table, end_columns, open_names, choices, intake):
        gathered.numbers[weight[0]] = weight[1]
    free = [name for name in free if name not in gathered.numbers]

    taken = (*settled, *(choices.only or ()), gathered.amount, gathered.currency)
    unnamed = [name for name in free if name not in taken]
    if types := read_types(table, "edge_type_column", roles.EDGE_TYPE, unnamed, intake):
        intake.record(table, types[0], "type", "category", distinct=len(types[1].names))
    if times := _read_edge_times(table, unnamed, choices, intake):
        times.note_roles(intake.schema.edges)
        gathered.note(times.column, "time", "date" if times.dated else "number", times.read)
    for name in free:
        if times and name in times.parts and name not in settled:
            gathered.keep(
                table.frame[name], f"Part of the time, with {quote(times.column)}.", "time_part"
            )
        elif name not in (types and types[0], times and times.column):
            gathered.add(table.frame[name])
    gathered.check_amount(free)
    rows = replace(
        ends,
        types=types[1] if types else None,
        times=times.read.values if times else None,
        numbers=gathered.numbers,
        categories=gathered.categories,
        weight_column=weight[0] if weight else None,
        unused=pl.DataFrame(gathered.unused),
        flags=tuple(gathered.flags),
    )
    return with_money(rows, table, intake)


def _read_edge_times(
    table: Table, free: list[str], choices: EdgeChoices, intake: Intake
) -> Times | None:
    guesses = chain(table.aliases(roles.TIME), likely_times(table, free, intake))
    if times := read_times(table, "edge_time_column", guesses, free, intake):
        return times if times.dated else in_one_unit(times, intake.schema.time_unit, table, intake)
    for name in free:
        column = table.frame[name]
        named = roles.key(name) in roles.TIME or roles.is_time_like(name) or is_date_name(name)
        if not named or name in choices.categorical or not is_plain(column):
            continue
        if is_clock(column):
            message = (
                f"Column {quote(name)} of {table.title} has times of day, but no column "
                "has their dates, so the edges have no time."
            )
            intake.warn("time_unused", message)
        elif (
            _SURE_TIME.search(name) and has_digits(column) and not measure_of(column, table, intake)
        ):
            raise unreadable(column, "time such as 2026-03-01 09:30", "invalid_time", table)
    return None


def has_digits(column: pl.Series) -> bool:
    sample = without_missing_words(clean(sample_of(column))).drop_nulls()
    return sample.str.contains(r"\d").sum() * 10 > len(sample)


def unreadable(column: pl.Series, kind: str, code: str, table: Table) -> Exception:
    """`column` is null where it could be read."""
    problem = (
        f", which is no {kind}. Correct it, or name the column in categorical_columns or "
        "ignore_columns."
    )
    return table.refuse(column, column.is_not_null(), problem, code)


def likely_times(table: Table, free: list[str], intake: Intake) -> Iterator[str]:
    """Columns of dates; numbers only if their name, or without a header their size, says so."""
    spread = TimeParts(table, intake)
    yield from spread.days_by_clock.values()
    for name in free[:50]:
        column = table.frame[name]
        if is_plain(column) and (
            roles.is_time_like(name)
            or (not table.headed and looks_like_timestamps(sample_of(column)))
            or spread.may_be_the_time(name)
        ):
            yield name


class _EdgeColumns:
    def __init__(self, table: Table, choices: EdgeChoices, intake: Intake) -> None:
        self.table, self.choices, self.intake = table, choices, intake
        self.numbers: dict[str, NDArray[np.float64]] = {}
        self.categories: dict[str, Categories] = {}
        self.flags: list[str] = []
        self.unused: list[pl.Series] = []
        given = intake.options.amount_column, intake.options.currency_column
        self.amount, self.currency = (name and table.find(name) for name in given)
        self.kinds: dict[str, Any] = intake.schema.edges.kinds

    def add(self, column: pl.Series) -> None:
        name, only = column.name, self.choices.only
        is_unit = name == self.currency or is_currency(name)
        wanted = name in (*(only or ()), *self.choices.categorical, self.amount, self.currency)
        kind = self.kinds.get(name)
        # Amounts mean nothing without their currency, so edge_columns need not name it.
        if only is not None and not (wanted or is_unit):
            self._leave(column, "edge_columns does not name it")
        elif not is_plain(column):
            self._add_nested(column)
        elif not wanted and (roles.is_index(name) or roles.key(name) in roles.ROW_NAMES):
            self._leave(column, "it names the row")
        elif kind == "ignored":
            self._leave(column, "the earlier rows' column of that name is not used")
        elif not kind and not column.count():
            self.intake.record(self.table, name, "ignored", note="Left out: it has no values.")
        elif kind == "category" or name in (*self.choices.categorical, self.currency):
            self._add_categories(column, wanted=True)
        elif (is_unit and not kind) or not (
            measure := kind or measure_of(column, self.table, self.intake)
        ):
            self._add_categories(column, wanted)
        elif measure == "date":
            self._leave(column, "it holds dates, and is not the edge_time_column")
        elif roles.is_id_like(name) and not (wanted or kind):
            self._leave(column, "it holds ids")
        else:
            self._add_numbers(column, measure)

    def check_amount(self, free: list[str]) -> None:
        """An amount that cannot be read must not pass for a category."""
        used = (*self.numbers, *self.categories)
        for option, name in (("amount_column", self.amount), ("currency_column", self.currency)):
            if name and name not in (*free, *used):
                raise InvalidInputError(
                    f"Column {quote(name)} cannot be the {option}, as it has another role or is "
                    "left out.",
                    code="column_conflict",
                )
        wanted = [
            name
            for name in free
            if name in (self.choices.only or free) and name not in self.choices.categorical
        ]
        name = self.amount or find_amount([*self.numbers, *wanted])
        if not name or name in self.numbers or name in self.kinds:
            return
        column = self.table.frame[name]
        if is_plain(column) and (
            self.amount or (is_money(name, surely=True) and has_digits(column))
        ):
            text = without_missing_words(clean(column))
            numbers, _ = parse_amounts(text, self.table, self.intake)
            if (odd := without(text, numbers.is_not_null())).count():
                raise unreadable(odd, "amount such as 1234.50", "invalid_number", self.table)

    def note(self, name: str, role: str, kind: str, read: Measured) -> None:
        missing = int(np.count_nonzero(np.isnan(read.values)))
        self.intake.record(self.table, name, role, kind, missing=missing)
        if (faults := read.faults) is None:
            return
        row = faults.is_not_null().arg_max() or 0
        if name in (self.choices.only or ()):
            problem = f", which is not a {kind} as the other values are. Correct or empty it."
            raise self.table.refuse(faults, faults.is_not_null(), problem, "invalid_number")
        self.unused.append(faults.rename(name))
        self.intake.warn(
            "unreadable_values",
            f"Column {quote(name)} on {self.table.where(row)} is {quote(faults[row])}, which is "
            f"not a {kind}. Such cells ({faults.count():,}) are kept, and count as missing.",
        )

    def keep(self, column: pl.Series, note: str, role: str = "ignored") -> None:
        self.unused.append(_storable(column))
        self.intake.record(self.table, column.name, role, note=note)

    def _add_numbers(self, column: pl.Series, measure: Measure) -> None:
        read = measured(column, measure, self.table, self.intake)
        self.note(column.name, "attribute", measure, read)
        self.numbers[column.name] = read.values
        if measure == "boolean":
            self.flags.append(column.name)
        if read.currencies is not None:
            self._add_currencies(column.name, Categories.of(read.currencies))

    def _add_currencies(self, name: str, units: Categories) -> None:
        """Those that stood in the cells, unless a column has them."""
        names = [own for own in self.table.names if own not in self.choices.ignored]
        if self.currency or find_currency(name, names, names):
            return
        if len(units.names) > 1:
            details = {"distinct": len(units.names)}
            self.intake.record(self.table, from_cells(name), "attribute", "category", **details)
        # A lone sign is kept too, as an append may bring another.
        lone = name == (self.amount or find_amount(names))
        if len(units.names) > 1 or (
            lone and (from_cells(name) in self.kinds or name not in self.kinds)
        ):
            self.categories[from_cells(name)] = units

    def _add_categories(self, column: pl.Series, wanted: bool) -> None:
        most = len(column) if wanted else min(MOST_CATEGORIES, max(FEW_VALUES, len(column) // 2))
        if (categories := categories_of(column, most)) is None:
            self._leave(column, "it has too many different values, as ids and free text do")
            return
        self.categories[column.name] = categories
        details = {"distinct": len(categories.names), "missing": column.null_count()}
        self.intake.record(self.table, column.name, "attribute", "category", **details)

    def _add_nested(self, column: pl.Series) -> None:
        if column.dtype == pl.Duration:
            self._add_numbers(column.dt.total_microseconds() / 1e6, "number")
            return
        lists = column.arr.to_list() if column.dtype == pl.Array else column
        if isinstance(lists.dtype, pl.List) and lists.dtype.inner.is_numeric():
            lengths = lists.list.len().drop_nulls().unique()
            if len(lengths) == 1 and 0 < lengths[0] <= _LONGEST_VECTOR:
                for at, name in enumerate(vector_names(column.name, lengths[0])):
                    self._add_numbers(lists.list.get(at).rename(name), "number")
                return
        self._leave(lists, "it holds neither single values nor lists of numbers of one length")

    def _leave(self, column: pl.Series, reason: str) -> None:
        self.keep(column, f"Kept, not used: {reason}.")


def _storable(column: pl.Series) -> pl.Series:
    """In one of the few types that JSON has too."""
    dtype = column.dtype
    if dtype in (pl.String, pl.Boolean, pl.List(pl.String)):
        return column
    if dtype.is_integer() or (dtype.is_float() and column.is_finite().all()):
        typed = column.cast(pl.Int64 if dtype.is_integer() else pl.Float64, strict=False)
        if typed.count() == column.count():
            return typed
    return as_text(column)
