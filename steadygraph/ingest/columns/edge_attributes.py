"""What an edge table says beside its ends: weight, type, time and attributes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.cells import as_text, is_plain
from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.graphs.graph import vector_names
from steadygraph.graphs.values import text_of
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.ingest import roles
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
from steadygraph.ingest.columns.type_and_time import read_times, read_types
from steadygraph.ingest.columns.weights import looks_like_timestamps, read_weights
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

MOST_CATEGORIES = 10_000
_LONGEST_VECTOR = 1024
_BY_OPTION = "edge_columns does not name it"
_ROW_NAME = "it names the row"


def read_edge_rows(
    table: Table,
    end_columns: tuple[str, str],
    ends: EdgeRows,
    earlier: list[EdgeRows],
    choices: EdgeChoices,
    intake: Intake,
) -> EdgeRows:
    """`ends` with the table's other columns. One that `earlier` rows have is read as theirs was."""
    intake.record(table, end_columns[0], "source")
    intake.record(table, end_columns[1], "target")
    free = [name for name in table.names if name not in end_columns]
    for name in [name for name in free if name in choices.ignored]:
        intake.record(table, name, "ignored", note="Left out by the options.")
        free.remove(name)
    gathered = _Gathered(table, earlier, choices, intake)
    settled = {
        name
        for rows in earlier
        for name in (*rows.numbers, *rows.categories)
        if name != rows.weight_column
    }
    open_names = [name for name in free if name not in settled]
    if weight := read_weights(table, end_columns, open_names, choices, intake):
        gathered.numbers[weight[0]] = weight[1]
    free = [name for name in free if name not in gathered.numbers]

    unnamed = [name for name in free if name not in (*settled, *(choices.only or ()))]
    if types := read_types(table, "edge_type_column", roles.EDGE_TYPE, unnamed, intake):
        intake.record(table, types[0], "type", "category", distinct=len(types[1].names))
    guesses = chain(table.aliases(roles.TIME), _likely_times(table, unnamed, intake))
    if times := read_times(table, "edge_time_column", guesses, unnamed, intake):
        gathered.note(times.column, "time", "date" if times.dated else "number", times.read)
    for name in free:
        if name not in (types and types[0], times and times.column):
            gathered.add(table.frame[name])
    gathered.warn_of_unused()
    return replace(
        ends,
        types=types[1] if types else None,
        times=times.read.values if times else None,
        numbers=gathered.numbers,
        categories=gathered.categories,
        weight_column=weight[0] if weight else None,
        unused=pl.DataFrame(gathered.unused),
        flags=tuple(gathered.flags),
    )


def _likely_times(table: Table, free: list[str], intake: Intake) -> Iterator[str]:
    """Columns of dates; numbers only if their name, or without a header their size, says so."""
    return (
        name
        for name in free[:50]
        if is_plain(column := table.frame[name])
        and (
            roles.is_time_like(name)
            or (not table.headed and looks_like_timestamps(sample_of(column)))
            or measure_of(column, table, intake) == "date"
        )
    )


class _Gathered:
    def __init__(
        self, table: Table, earlier: list[EdgeRows], choices: EdgeChoices, intake: Intake
    ) -> None:
        self.table, self.choices, self.intake = table, choices, intake
        self.numbers: dict[str, NDArray[np.float64]] = {}
        self.categories: dict[str, Categories] = {}
        self.flags: list[str] = []
        self.unused: list[pl.Series] = []
        self.reasons: dict[str, list[str]] = {}
        self.kinds: dict[str, Any] = {}
        for rows in earlier:
            self.kinds |= dict.fromkeys(rows.unused.columns, "unused")
            self.kinds |= dict.fromkeys(rows.categories, "category")
            self.kinds |= dict.fromkeys(rows.numbers, "number")
            self.kinds |= dict.fromkeys(rows.flags, "boolean")

    def add(self, column: pl.Series) -> None:
        name, only = column.name, self.choices.only
        wanted = name in (only or ()) or name in self.choices.categorical
        kind = self.kinds.get(name)
        if only is not None and not wanted:
            self._keep(column, _BY_OPTION)
        elif not is_plain(column):
            self._add_nested(column)
        elif not wanted and (roles.is_index(name) or roles.key(name) in roles.ROW_NAMES):
            self._keep(column, _ROW_NAME)
        elif kind == "unused":
            self._keep(column, "the earlier rows' column of that name is not used")
        elif not kind and not column.count():
            self.intake.record(self.table, name, "ignored", note="Left out: it has no values.")
        elif kind == "category" or name in self.choices.categorical:
            self._add_categories(column, wanted=True)
        elif (measure := kind or measure_of(column, self.table, self.intake)) is None:
            self._add_categories(column, wanted)
        elif measure == "date":
            self._keep(column, "it holds dates, and is not the edge_time_column")
        elif roles.is_id_like(name) and not (wanted or kind):
            self._keep(column, "it holds ids")
        else:
            self._add_numbers(column, measure)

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

    def warn_of_unused(self) -> None:
        for reason, names in self.reasons.items():
            if reason not in (_BY_OPTION, _ROW_NAME):
                self.intake.warn(
                    "edge_columns_unused",
                    f"Kept {counted(len(names), 'column')} of {self.table.title} without learning "
                    f"from {'it' if len(names) == 1 else 'them'}: {listed(names)}, as {reason}.",
                )

    def _add_numbers(self, column: pl.Series, measure: Measure) -> None:
        read = measured(column, measure, self.table, self.intake)
        self.note(column.name, "attribute", measure, read)
        self.numbers[column.name] = read.values
        self.flags += [column.name] * (measure == "boolean")

    def _add_categories(self, column: pl.Series, wanted: bool) -> None:
        most = len(column) if wanted else min(MOST_CATEGORIES, max(FEW_VALUES, len(column) // 2))
        if (categories := categories_of(column, most)) is None:
            self._keep(column, "it has too many different values, as ids and free text do")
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
        self._keep(lists, "it holds neither single values nor lists of numbers of one length")

    def _keep(self, column: pl.Series, reason: str) -> None:
        self.unused.append(_storable(column))
        self.reasons.setdefault(reason, []).append(column.name)
        self.intake.record(self.table, column.name, "ignored", note=f"Kept, not used: {reason}.")


def _storable(column: pl.Series) -> pl.Series:
    """In one of the few types that JSON has too."""
    dtype = column.dtype
    if dtype in (pl.String, pl.Boolean, pl.List(pl.String)):
        return column
    if dtype.is_integer() or (dtype.is_float() and column.is_finite().all()):
        typed = column.cast(pl.Int64 if dtype.is_integer() else pl.Float64, strict=False)
        if typed.count() == column.count():
            return typed
    if is_plain(column):
        return as_text(column)
    return pl.Series(column.name, map(text_of, column.to_list()), pl.String)
