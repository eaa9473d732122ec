"""Dates and times as they are typed, in UTC where they name a zone."""

from collections.abc import Sequence

import polars as pl

from steadygraph.graphs.cells import without
from steadygraph.graphs.wording import quote
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

DATETIME = pl.Datetime("us")
_SHAPES = {
    r"\d{4}[-/.]\d\d?[-/.]\d\d?": ("%Y-%m-%d",),
    r"\d\d?[-/.]\d\d?[-/.]\d{4}": ("%d-%m-%Y", "%m-%d-%Y"),
    r"\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d": ("%d-%m-%y", "%m-%d-%y"),
    r"\d\d?[- ][A-Za-z]{3,9}[- ]\d{4}": ("%d-%B-%Y",),
    r"\d\d?-[A-Za-z]{3}-\d\d": ("%d-%b-%y",),
    r"[A-Za-z]{3,9} \d\d?,? \d{4}": ("%B-%d-%Y",),
}
_TIMES = ("%H:%M:%S%.f", "%H:%M", "%H:%M:%S%.f%#z", "%H:%M%#z", "%I:%M:%S%p", "%I:%M%p")
_YEARS_1_TO_9999 = (-62_135_596_800 * 10**6, 253_402_300_800 * 10**6 - 1)
_ISO = ("%F", "%F %T", "%FT%T", "%F %T%.f", "%FT%T%.f", "%FT%T%.f%#z", "%F %T%.f%#z")
"""What programs write, which is many times quicker to read as it stands."""


def parse_dates(text: pl.Series, table: Table, intake: Intake) -> pl.Series:
    """Clean text as dates, with null where a value is not one."""
    sample = text.drop_nulls().head(200)
    dates = _parse(text, _ISO if sample.str.contains(r"^\d{4}-\d\d-").all() else ())
    for shape, days in _SHAPES.items():
        pattern = rf"^({shape})(?:,?[T ](\d.*))?$"
        if dates.count() < text.count() and sample.str.contains(pattern).any():
            rest = without(text, dates.is_not_null())
            day = rest.str.extract(pattern, 1).str.replace_all("[-/., ]+", "-")
            time = rest.str.extract(pattern, 2).fill_null("00:00:00").str.replace_all(" ", "")
            stamps = day + " " + time.str.replace("(Z|UTC|GMT)$", "+00:00")
            readings = [_parse(stamps, [f"{date} {at}" for at in _TIMES]) for date in days]
            dates = dates.fill_null(_choose(readings, dates, text, table, intake))
    return dates


def as_datetime(column: pl.Series) -> pl.Series:
    """In UTC. A year outside 1 to 9999 cannot be shown, and counts as missing."""
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if column.dtype == DATETIME and column.to_physical().is_between(*_YEARS_1_TO_9999).all():
        return column
    years = column.dt.year()
    return without(column, ~years.is_between(1, 9999).fill_null(False)).cast(DATETIME)


def _parse(stamps: pl.Series, layouts: Sequence[str]) -> pl.Series:
    def read(text: pl.Series, layout: str) -> pl.Series:
        return as_datetime(text.str.to_datetime(layout, time_unit="us", strict=False, cache=False))

    dates = pl.Series(stamps.name, dtype=DATETIME).clear(len(stamps))
    for layout in sorted(layouts, key=lambda layout: read(stamps.head(200), layout).null_count()):
        if dates.count() < stamps.count():
            dates = dates.fill_null(read(without(stamps, dates.is_not_null()), layout))
    return dates


def _choose(
    readings: list[pl.Series], sure: pl.Series, text: pl.Series, table: Table, intake: Intake
) -> pl.Series:
    """`sure` are the column's dates that were written in another way, which left no doubt."""
    day_first, month_first = readings[0], readings[-1]
    if lead := day_first.count() - month_first.count():
        intake.habits["day_first"] = lead > 0
    if lead or day_first.equals(month_first):
        return max(readings, key=pl.Series.count)
    if intake.options.day_first is not None:
        return day_first if intake.options.day_first else month_first
    row = (day_first != month_first).arg_true().first()
    if not isinstance(row, int) or "." in text[row][:6]:
        return day_first
    # Only a hint, as the two ways of writing may be those of different periods.
    by_day = _are_within(day_first, sure) and not _are_within(month_first, sure)
    dates, other = (day_first, "month") if by_day else (month_first, "day")
    intake.warn(
        "ambiguous_date",
        f"In column {quote(text.name)} of {table.title}, {text[row]} was read as "
        f"{dates[row]:%d %B %Y}. If the {other} comes first, set "
        f"day_first={'false' if by_day else 'true'}.",
    )
    return dates


def _are_within(dates: pl.Series, others: pl.Series) -> bool:
    """Whether they lie in the period of the others, give or take a few days."""
    days, known = (each.drop_nulls().dt.epoch("d").to_numpy() for each in (dates, others))
    return bool(len(known) and known.min() - 7 <= days.min() and days.max() <= known.max() + 7)
