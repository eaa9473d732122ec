"""A time that is spread over columns, or written as a number: its day, time of day and zone."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from steadygraph.config.money import words_of
from steadygraph.graphs.cells import as_text, clean, is_plain, without, without_missing_words
from steadygraph.ingest import roles
from steadygraph.ingest.columns.dates import DATETIME, parse_clocks
from steadygraph.ingest.columns.measures import Measured, aside, measure_of, measured, sample_of
from steadygraph.ingest.columns.zones import in_utc, is_zone
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

_NAMES = {
    "zone": "(time|zeit)?zone(name|id)?|tz(name|offset)?|(utc|gmt|tz|timezone)offset|fuseau|fuso",
    "day": "date|dt|datum|fecha|data|buchungstag|tarih|дата|日期|日付",
    "clock": "time(ofday)?|tm|clock|(uhr)?zeit|hora|heure|ora|tijd|godzina|saat|время|时间|時刻",
    **{"year": "year|yr|jahr", "month": "month|monat", "day of month": "day(ofmonth)?|tag"},
    **{"hour": "hour(ofday)?|hr", "minute": "minute|min", "second": "second|sec"},
    "half": "ampm|meridiem",
}
_RUN_TOGETHER = re.compile(
    "(?!(?:up|man|candi|vali)date$)(.+?)(?:(date|datum|日期)|time|zeit|时间)"
)
_NO_DAY = r"^(1899-12-3[01]|19(00|04|70)-01-01|0 days)[ T]"
"""What spreadsheets, databases and pandas put before a bare time of day."""
_HAS_ZONE = r"\d:\d\d[\d:.,]* ?([AaPp]\.?[Mm]\.? ?)?([-+−(\[Z]|[A-Z][A-Za-z]*[A-LN-Za-ln-z]\b)"
_PACKED = r"^((?:19|20)\d\d[01]\d[0-3]\d)(\d{4}|\d{6})?$"
_SPREADSHEET_DAYS = (32_874, 54_789)  # From 1990 to 2049.
_SPREADSHEET_1970 = 25_569


class TimeParts:
    def __init__(self, table: Table, intake: Intake) -> None:
        self._table, self._intake = table, intake
        options = intake.options
        named = roles.column_names([*options.ignore_columns, *options.categorical_columns])
        left_out = set(map(table.find, named))
        self._names = [name for name in table.names[:100] if name not in left_out]
        self.zone_column: str | None = None
        """The column of zones that `read` has found."""

    @cached_property
    def days_by_clock(self) -> dict[str, str]:
        """For each column of times of day, the column of its days."""
        clocks = list(filter(self._is_clock, self._names))
        days = list(filter(self._is_day, self._names)) if clocks else []
        pairs = [(clock, day) for day in days for clock in clocks if self._belong(clock, day)]
        pairs.sort(key=lambda pair: (_stem(pair[0]) != _stem(pair[1]), _kind(pair[0]) == "hour"))
        found: dict[str, str] = {}
        for clock, day in pairs:
            if day not in found.values():
                found.setdefault(clock, day)
        return found

    def dates(self, name: str) -> pl.Series | None:
        """The column, if it holds dates; numbers that stand for dates are spelt out."""
        column = self._table.frame[name]
        if not is_plain(column) or not column.count() or is_clock(column):
            return None
        if measure_of(column, self._table, self._intake) == "date":
            return column
        if self._intake.dated is False:
            return None
        if rest := self._month_and_day(name):
            year, month, day = (clean(self._table.frame[part]) for part in (name, *rest))
            spelt = [year + "-" + month + "-" + day]
        else:
            spelt = list(_spelt_out(column, self._may_count_days(column)))
        return next((own for own in spelt if measure_of(own, self._table, self._intake)), None)

    def may_be_the_time(self, name: str) -> bool:
        """Under just any name, digits such as 20260301 may as well be a serial number."""
        dates = self.dates(name)
        return dates is not None and bool(_kind(name) or dates.equals(self._table.frame[name]))

    def read(self, days: pl.Series) -> tuple[Measured, list[str]]:
        """The whole time, and the other columns that went into it."""
        table, name = self._table, days.name
        read = measured(days, "date", table, self._intake)
        clock = next((clock for clock, day in self.days_by_clock.items() if day == name), None)
        parts, zones = self._month_and_day(name), self._zones(name, days)
        if clock is None and (zones is None or _are_days(read)):
            return read, parts
        local = (pl.Series(read.values) * 1e6).round().cast(pl.Int64, strict=False).cast(DATETIME)
        shown = [as_text(days)]
        if clock is not None:
            text, used = self._clock_text(clock)
            since, own = parse_clocks(text.fill_null("0:00"))
            local, zones = local + since, own if zones is None else own.fill_null(zones)
            parts, shown = [*parts, *used], [*shown, text]
        if zones is not None:
            local = in_utc(local, zones, self._intake)
            shown.append(zones)
        faults = read.faults
        if (bad := local.is_null() & pl.Series(~np.isnan(read.values))).any():
            whole = pl.select(pl.concat_str(shown, separator=" ", ignore_nulls=True)).to_series()
            faults = without(whole, ~bad) if faults is None else whole.zip_with(bad, faults)
        return Measured(local.dt.epoch("us").to_numpy() / 1e6, faults), parts

    def _may_count_days(self, column: pl.Series) -> bool:
        """Whether 46105.5 under `time` or `found_at` is a spreadsheet's date. Beside a column of
        dates, a `time` counts seconds."""
        if _kind(column.name) == "clock":
            if clean(sample_of(column)).str.contains(r"\.\d{4}").any():
                return True
            if any(map(is_date_name, self._names)):
                return False
        elif words_of(column.name)[-1:] not in (["at"], ["on"]):
            return False
        return bool(self._intake.dated or self._intake.schema.dated)

    def _beside(self, name: str, kind: str) -> list[str]:
        stem = _stem(name)
        return [other for other in self._names if (_kind(other), _stem(other)) == (kind, stem)]

    def _month_and_day(self, year: str) -> list[str]:
        both = [*self._beside(year, "month")[:1], *self._beside(year, "day of month")[:1]]
        is_whole = len(both) == 2 and all(is_plain(self._table.frame[name]) for name in both)
        return both if _kind(year) == "year" and is_whole else []

    def _is_day(self, name: str) -> bool:
        if (dates := self.dates(name)) is None:
            return False
        return _are_days(measured(sample_of(dates), "date", self._table, aside(self._intake)))

    def _is_clock(self, name: str) -> bool:
        """A `duration` looks like a time of day too, so the name must say that it is one."""
        column = self._table.frame[name]
        if _kind(name) in ("clock", "hour"):
            return is_clock(column) or _counted_clock(sample_of(column)) is not None
        return (roles.key(name) in roles.TIME or not self._table.headed) and is_clock(column)

    def _belong(self, clock: str, day: str) -> bool:
        if not self._table.headed:
            return self._names.index(clock) == self._names.index(day) + 1
        written = is_clock(self._table.frame[clock])
        return _stem(clock) in ("", _stem(day)) or (written and not _stem(day))

    def _clock_text(self, name: str) -> tuple[pl.Series, list[str]]:
        frame, used = self._table.frame, [name]
        text = None if is_clock(frame[name]) else _counted_clock(frame[name])
        text = _as_clock(frame[name]) if text is None else text
        for kind in ("minute", "second") if _kind(name) == "hour" else ():
            if len(used) > (kind == "second") and (found := self._beside(name, kind)):
                text += ":" + _as_clock(frame[found[0]]).str.zfill(2).fill_null("00")
                used.append(found[0])
        for half in self._beside(name, "half")[:1]:
            text += " " + _as_clock(frame[half]).fill_null("")
            used.append(half)
        return text, used

    def _zones(self, name: str, days: pl.Series) -> pl.Series | None:
        """From a column of zones, for the times that have none of their own."""
        if {"utc", "gmt"}.intersection(words_of(name)) or getattr(days.dtype, "time_zone", None):
            return None
        for other in self._names:
            if is_zone_name(other) and _stem(other) in ("", _stem(name)):
                zones = _as_clock(self._table.frame[other])
                # A bare `zone` may as well be a district, with a number.
                names = sample_of(zones).unique()
                if roles.key(other) == "zone" and names.str.contains(r"^\d+$").any():
                    continue
                if any(map(is_zone, names)):
                    self.zone_column = other
                    return without(zones, as_text(days).str.contains(_HAS_ZONE))
                if roles.key(other) != "zone" and len(names):
                    problem = (
                        ", which is no time zone such as +02:00, CET or Europe/Paris. If the times "
                        "are in UTC, name the column in ignore_columns."
                    )
                    raise self._table.refuse(zones, zones.is_not_null(), problem, "invalid_time")
        return None


def is_zone_name(name: str) -> bool:
    return _kind(name) == "zone"


def is_date_name(name: str) -> bool:
    return _kind(name) == "day"


def is_clock(column: pl.Series) -> bool:
    """Whether it holds times of day, without their days."""
    sample = _as_clock(sample_of(column)).drop_nulls()
    written = sample.filter(sample.str.contains(r"^\d\d?([:h]\d\d|\.\d\d\.\d\d$| ?[AaPp]\.?[Mm])"))
    return 2 * parse_clocks(written)[0].count() > len(sample) and not (
        sample.str.contains(r"^\d\d\.\d\d\.\d\d$").all() and _kind(column.name) != "clock"
    )


def _as_clock(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        column = column.cast(pl.Duration("us")).to_physical().cast(DATETIME)
    if not is_plain(column):
        return pl.Series(column.name, dtype=pl.String).clear(len(column))
    return without_missing_words(clean(column)).str.replace(_NO_DAY, "")


def _counted_clock(column: pl.Series) -> pl.Series | None:
    """Numbers as times of day: hours, HHMM, HHMMSS, or seconds or a fraction since midnight."""
    text = _as_clock(column)
    numbers = text.cast(pl.Float64, strict=False).fill_nan(None)
    if 2 * numbers.count() <= text.count():
        return None
    top, width = numbers.quantile(0.99) or 0, text.str.len_bytes().quantile(0.99) or 0
    if (numbers < 0).any() or top > 240_000:
        return None
    if (numbers != numbers.round()).any():
        if top >= 1:
            return text if text.str.contains(r"^[012]?\d\.[0-5]\d$").all() else None
        seconds = (numbers * 86_400).round()
    elif top <= 24 and width <= 2:
        return text
    else:
        packed = text.str.zfill(4 if width <= 4 else 6)
        if width > 2 and parse_clocks(packed)[0].count() >= 0.9 * text.count():
            return packed
        if not 2400 < top < 86_400:
            return None
        seconds = numbers
    moments = (without(seconds, seconds >= 86_400) * 10**6).cast(pl.Int64).cast(DATETIME)
    return moments.dt.strftime("%T").fill_null(text)


def _spelt_out(column: pl.Series, may_count_days: bool) -> Iterator[pl.Series]:
    """Ways to read digits as dates. But for 20260301, the column's name must say so."""
    sample = clean(sample_of(column))

    def mostly(fit: pl.Series) -> bool:
        return fit.sum() >= 0.8 * len(sample)

    if mostly(sample.str.contains(_PACKED)):
        yield clean(column).str.replace(_PACKED, "${1}T${2}").str.replace(r"(\d{8})T$", "${1}T00")
    is_named = is_date_name(column.name) or roles.key(column.name) in ("datetime", "timestamp")
    if not (is_named or may_count_days):
        return
    if mostly(sample.cast(pl.Float64, strict=False).is_between(*_SPREADSHEET_DAYS)):
        text = clean(column)
        days = text.cast(pl.Float64, strict=False)
        days = without(days, ~days.is_between(1, 2_958_465)) - _SPREADSHEET_1970
        moments = ((days * 86_400).round() * 10**6).cast(pl.Int64).cast(DATETIME)
        yield as_text(moments).fill_null(text)
    for width in (6, 8) if is_named else ():
        if mostly(sample.str.contains(rf"^\d{{{width - 1},{width}}}$")):
            yield clean(column).str.zfill(width).str.replace(r"^(\d\d)(\d\d)(\d+)$", "$1/$2/$3")


def _are_days(read: Measured) -> bool:
    return not (read.values % 86_400 > 0).any()


def _kind(name: str) -> str | None:
    return _split(name)[0]


def _stem(name: str) -> str:
    """What `Transaction Date` and `TransactionTime` have in common."""
    return _split(name)[1]


@lru_cache(1024)
def _split(name: str) -> tuple[str | None, str]:
    words = [word for word in words_of(name) if word not in ("local", "of", "de", "da")]
    for kind, pattern in _NAMES.items():
        # The word may come last or first, and be run together with the rest if it is long.
        for size in (3, 2, 1):
            for own, rest in ((words[-size:], words[:-size]), (words[:size], words[size:])):
                if re.fullmatch(pattern, "".join(own)):
                    return kind, "".join(rest)
    joined = _RUN_TOGETHER.fullmatch("".join(words))
    return (("day" if joined[2] else "clock"), joined[1]) if joined else (None, "".join(words))
