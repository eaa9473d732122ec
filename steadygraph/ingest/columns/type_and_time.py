"""The columns that say what kind of node or edge a row is, and when it was."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import is_plain
from steadygraph.graphs.edge_records import shown_times
from steadygraph.graphs.edges import Categories
from steadygraph.graphs.schema import Side
from steadygraph.graphs.times import unix_unit, unix_units, usual_period
from steadygraph.graphs.wording import counted, quote
from steadygraph.ingest.columns.measures import Measured, categories_of, measure_of, measured
from steadygraph.ingest.columns.time_parts import TimeParts
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

MOST_TYPES = 256
_YEAR_9999 = 253_370_764_800
"""It stands for "not yet", which leaves no doubt to warn of."""


@dataclass(frozen=True)
class Times:
    column: str
    read: Measured
    dated: bool
    parts: tuple[str, ...] = ()
    """The other columns that went into it, such as the time of day."""
    zone: str | None = None
    """The column of its zones, which stays an attribute."""

    def note_roles(self, side: Side) -> None:
        side.note_role("time", self.column)
        for name in (*self.parts, self.zone):
            side.note_role("time_part", name)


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
    untried, spread = set(free), TimeParts(table, intake)
    for name in [given] if given else filter(untried.__contains__, guesses):
        untried.discard(name)
        name = name if intake.dated is False else spread.days_by_clock.get(name, name)
        column, dates = table.frame[name], spread.dates(name)
        if dates is not None and intake.dated is not False:
            read, parts = spread.read(dates)
            times = Times(name, read, True, tuple(parts), spread.zone_column)
        elif is_plain(column) and measure_of(column, table, intake) == "number":
            read = measured(column, "number", table, intake)
            # Beside dates, Unix times are dates too.
            dated = bool(intake.dated and unix_unit(read.values))
            times = Times(name, read, dated)
            if intake.dated and not dated:
                _note_other_unit(table, name, option, False, intake)
                continue
            times = in_one_unit(times, 1 if dated else unix_unit(read.values), table, intake)
        else:
            if dates is not None:
                _note_other_unit(table, name, option, True, intake)
            elif given and (column.count() or not is_plain(column)):
                raise table.refuse(column, column.is_not_null(), _no_time(option), "invalid_time")
            continue
        faults = times.read.faults
        if given and faults is not None:
            raise table.refuse(faults, faults.is_not_null(), _no_time(option), "invalid_time")
        _warn_of_placeholders(times, table, intake)
        intake.dated = times.dated
        return times
    return None


def in_one_unit(times: Times, unit: float | None, table: Table, intake: Intake) -> Times:
    """Unix times in seconds, milliseconds or finer, all with `unit` ticks to the second."""
    values = times.read.values
    if unit is None or not (own := unix_unit(values)):
        return times
    if (unix_units(np.array([np.nanmin(values), np.nanmax(values)])) == unit).all():
        return times
    units = np.nan_to_num(unix_units(values), nan=own)
    if (odd := units != own).any():
        row = int(odd.argmax())
        intake.warn(
            "mixed_time_units",
            f"Column {quote(times.column)} on {table.where(row)} is {values[row]:.0f}, a Unix time "
            f"in another unit than the rest. Converted {counted(int(odd.sum()), 'such time')}.",
        )
    scaled = np.where(units > unit, values / (units / unit), values * (unit / units))
    return replace(times, read=replace(times.read, values=scaled))


def _warn_of_placeholders(times: Times, table: Table, intake: Intake) -> None:
    values = times.read.values
    first, last = usual_period(values, times.dated)
    far = (values < first) | (values > last)
    if far.any() and (far := far & (values < _YEAR_9999 if times.dated else True)).any():
        row = int(far.argmax())
        intake.warn(
            "implausible_times",
            f"Column {quote(times.column)} on {table.where(row)} is "
            f"{shown_times(values[row : row + 1], times.dated)[0]}, far from all usual times. Such "
            f"rows ({far.sum():,}) are kept, and models read them as rows without a time.",
        )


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
