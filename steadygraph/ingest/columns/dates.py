"""Dates and times as they are typed, in UTC where they name a zone."""

import re
from collections.abc import Sequence

import polars as pl

from steadygraph.graphs.cells import without
from steadygraph.graphs.wording import quote
from steadygraph.ingest.columns.zones import in_utc
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

DATETIME = pl.Datetime("us")
_YEARS_1_TO_9999 = (-62_135_596_800 * 10**6, 253_402_300_800 * 10**6 - 1)
_ISO = ("%F", "%F %T", "%FT%T", "%F %T%.f", "%FT%T%.f", "%FT%T%.f%#z", "%F %T%.f%#z")
"""What programs write, which is many times quicker to read as it stands."""
_MONTH = r"\p{L}{3,10}\.?"
_SHAPES = {
    r"\d{4}[-/.年년] ?\d\d?[-/.月월] ?\d\d?[日일.]?": ("%Y-%m-%d",),
    r"(?:19|20)\d{6}": ("%Y%m%d",),
    r"\d\d?[-/.] ?\d\d?[-/.] ?\d{4}": ("%m-%d-%Y", "%d-%m-%Y"),
    r"\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d": ("%m-%d-%y", "%d-%m-%y", "%y-%m-%d"),
    rf"\d\d?(?:st|nd|rd|th|\.)?[-/ ]?(?:de )?{_MONTH},?[-/ ]?(?:de )?\d{{4}}": ("%d-%b-%Y",),
    rf"\d\d?[-/ ]?{_MONTH}[-/ ]?\d\d": ("%d-%b-%y",),
    rf"{_MONTH}[-/ ] ?\d\d?(?:st|nd|rd|th)?,?[-/ ]\d{{4}}": ("%b-%d-%Y",),
    rf"\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?": ("%Y-%b-%d",),
    r"\d{4}-(?:0[1-9]|1[0-2])": ("%Y-%m",),
    rf"{_MONTH}[- ]\d{{4}}": ("%b-%Y",),
}
_LIKE_VERSIONS = {r"\d\d?[-.]\d\d?[-.]\d\d": ("%m-%d-%y", "%d-%m-%y")}
"""1.3.26 is a date only if the column's name says so."""
_MONTHS = {
    **{"jan": "ene|jän|gen", "feb": "f[eé]v", "mar": "m[aä]r|mrz|mrt|maa", "apr": "a[bv]r"},
    **{"may": "ma[igj]|mei", "jun": "juin|giu", "jul": "juil|lug", "aug": "ago|ao[uû]"},
    **{"sep": "set", "oct": "o[ktu]t", "nov": "nov", "dec": "d[eé][cz]|dic"},
}
"""How the months begin in the languages of western Europe, where English differs."""
_WEEKDAY = r"(?i:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?<hour>\d\d?)(?:[:.h]?(?<minute>\d\d)(?:[:.]?(?<second>\d\d)(?:[.,:](?<fraction>\d+))?)?)?"
    r" ?(?:(?<half>[AaPp])\.? ?[Mm]\.?|Uhr)? ?(?<zone>[-+−(\[A-Za-z].*)?"
)
_YEAR_LAST = r"^(\w{3} \w{3}) +(\d\d?) (\d\d:.*) (\d{4})$"
"""As Unix and Java write it: Mon Mar 2 07:11:03 PST 2026."""


def parse_dates(text: pl.Series, table: Table, intake: Intake) -> pl.Series:
    """Clean text as dates, with null where a value is not one."""
    is_iso = text.drop_nulls().head(200).str.contains(r"^\d{4}-\d\d-").all()
    dates = _parse(text, _ISO if is_iso else ())
    named = re.search("(?i)dat[eu]|time", text.name)
    for shape, layouts in (_SHAPES | _LIKE_VERSIONS if named else _SHAPES).items():
        if dates.count() == text.count() or not text.str.contains(r"\d").any():
            break
        pattern = rf"^{_WEEKDAY}(?<day>{shape})(?:(?:,? +|,? at | - |[T:_-])(?<clock>\d.*))?$"
        rest = without(text, dates.is_not_null())
        sample = rest.drop_nulls().gather_every(1 + rest.count() // 200)
        if _tidy(sample).str.contains(pattern).any():
            days, clocks = _tidy(rest).str.extract_groups(pattern).struct.unnest()
            readings = {layout: _days(days, layout) for layout in layouts}
            since, zones = parse_clocks(clocks.fill_null("0:00").rename(text.name))
            local = _choose(readings, dates, text, table, intake) + since
            dates = dates.fill_null(in_utc(local, zones, intake))
    return dates


def parse_clocks(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Times of day as durations, null where a value is not one; and the zones that follow them."""
    parts = text.str.extract_groups(f"^{_CLOCK}$").struct.unnest()
    hour, minute, second = (pl.col(name).cast(pl.Int64, strict=False) for name in parts.columns[:3])
    half = pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    )
    minute, second = minute.fill_null(0), second.fill_null(0)
    seconds = 3600 * hour + 60 * minute + second
    micros = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False)
    since = pl.when(minute < 60, second <= 60, seconds <= 86_400).then(
        10**6 * seconds + micros.fill_null(0)
    )
    return parts.select(since.cast(pl.Duration("us"))).to_series(), parts["zone"].rename(text.name)


def as_datetime(column: pl.Series) -> pl.Series:
    """In UTC. A year outside 1 to 9999 cannot be shown, and counts as missing."""
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if column.dtype == DATETIME and column.to_physical().is_between(*_YEARS_1_TO_9999).all():
        return column
    years = column.dt.year()
    return without(column, ~years.is_between(1, 9999).fill_null(False)).cast(DATETIME)


def _tidy(text: pl.Series) -> pl.Series:
    return text.str.replace_all("[\xa0\u202f]", " ").str.replace(_YEAR_LAST, "$1 $2 $4 $3")


def _parse(stamps: pl.Series, layouts: Sequence[str]) -> pl.Series:
    def read(text: pl.Series, layout: str) -> pl.Series:
        return as_datetime(text.str.to_datetime(layout, time_unit="us", strict=False, cache=False))

    dates = pl.Series(stamps.name, dtype=DATETIME).clear(len(stamps))
    for layout in sorted(layouts, key=lambda layout: read(stamps.head(200), layout).null_count()):
        if dates.count() < stamps.count():
            dates = dates.fill_null(read(without(stamps, dates.is_not_null()), layout))
    return dates


def _days(days: pl.Series, layout: str) -> pl.Series:
    """Each distinct day is read once."""
    distinct = days.drop_nulls().unique()
    text = distinct.str.to_lowercase().str.replace_all(r"(\d)(st|nd|rd|th)\b| de ", "$1 ")
    text = text.str.extract_all(r"\d+|\p{L}{3,}").list.join("-")
    for month, others in _MONTHS.items():
        text = text.str.replace(rf"\b({month}|{others})\p{{L}}*", month)
    if layout == "%y-%m-%d":
        text = without(text, text.str.len_chars() < 8)
    return days.replace_strict(distinct, _parse(text, [layout]), default=None)


def _choose(
    readings: dict[str, pl.Series], sure: pl.Series, text: pl.Series, table: Table, intake: Intake
) -> pl.Series:
    """One order of day, month and year for the whole column, which a few rows cannot overturn.

    `sure` are the column's dates that were written in another way, which left no doubt."""
    orders = sorted(readings, key=lambda order: -readings[order].count())
    best = readings[orders[0]]
    differ = [(best != readings[order]).fill_null(False) for order in orders]
    doubtful = pl.select(pl.any_horizontal(differ)).to_series()
    few = min(max(3, doubtful.sum() / 50), doubtful.sum() / 5)
    likely = [order for order in readings if readings[order].count() >= best.count() - few]
    if len(readings) == 1 or (len(likely) == len(readings) and not doubtful.any()):
        return best
    stated = intake.habit(table, text.name, "day_first")
    fitting = [order for order in likely if order.startswith("%d") == stated]
    if intake.appending and stated is not None:
        _check_order(readings, stated, text, table)
    if len(likely := fitting or likely) > 1:
        example = text[doubtful.arg_max() or 0]
        if intake.habits.get("day_first", "." in example[:6]):
            likely.sort(key=lambda order: not order.startswith("%d"))
        # Payments crowd into a period, which the wrong order scatters over months or years.
        spans = {order: _span(readings[order].fill_null(best).fill_null(sure)) for order in likely}
        close = [order for order in likely if spans[order] <= 2 * min(spans.values())]
        backed = readings[close[0]].count() + doubtful.sum() / 50 < best.count()
        order = orders[0] if backed and orders[0] in close else close[0]
        rivals = [other for other in likely if other != order and other[1] != "y"]
        by_day = order.startswith("%d")
        told = readings[order].count() > max((readings[r].count() for r in rivals), default=-1)
        if not (fitting or (by_day and "." in example[:6]) or (told and len(close) == 1)):
            intake.warn(
                "ambiguous_date",
                f"In column {quote(text.name)} of {table.title}, {example} was read as "
                f"{readings[order].filter(doubtful)[0]:%d %B %Y}. If the "
                f"{'month' if by_day else 'day'} comes first, set "
                f"day_first={'false' if by_day else 'true'}.",
            )
        likely = [order]
    by_day = likely[0].startswith("%d")
    intake.note_habit(table, text.name, day_first=by_day)
    # Where the columns of an upload disagree, a new column has no order to keep to.
    intake.habits["day_first"] = (
        by_day if intake.habits.get("day_first", by_day) == by_day else None
    )
    return readings[likely[0]]


def _span(dates: pl.Series) -> int:
    days = dates.drop_nulls().dt.epoch("d").to_numpy()
    return int(days.max() - days.min())


def _check_order(
    readings: dict[str, pl.Series], day_first: bool, text: pl.Series, table: Table
) -> None:
    own = (dates for order, dates in readings.items() if order.startswith("%d") == day_first)
    kept, best = max(own, key=pl.Series.count), max(readings.values(), key=pl.Series.count)
    if kept.count() < best.count():
        problem = (
            f", but the graph's dates were read with the {'day' if day_first else 'month'} first. "
            f"If only these files differ, append them with day_first={str(not day_first).lower()}; "
            "if the earlier ones were misread, upload all again with that."
        )
        raise table.refuse(text, kept.is_null() & best.is_not_null(), problem, "invalid_time")
