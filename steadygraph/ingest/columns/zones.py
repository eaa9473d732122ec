"""Time zones as they are typed: offsets, abbreviations and IANA names."""

import re
from contextlib import suppress

import polars as pl

from steadygraph.graphs.wording import quote
from steadygraph.ingest.intake import Intake

_BEHIND = (
    "HST -10, AKST -9, PST AKDT -8, MST PDT -7, CST MDT -6, EST CDT COT PET -5, EDT AST -4, "
    "NST -3.5, ADT BRT ART -3, NDT -2.5"
)
_AHEAD = (
    "Z UT UTC GMT WET 0, CET MEZ BST WEST WAT 1, CEST MESZ EET SAST CAT 2, EEST MSK EAT TRT IDT 3, "
    "IRST 3.5, GST 4, PKT 5, IST 5.5, NPT 5.75, ICT WIB 7, SGT HKT MYT PHT AWST WITA 8, "
    "JST KST WIT 9, ACST 9.5, AEST 10, ACDT 10.5, AEDT 11, NZST 12, NZDT 13"
)
_HOURS = {
    name: float(hours)
    for *names, hours in map(str.split, f"{_BEHIND}, {_AHEAD}".split(","))
    for name in names
}
_SHARED = {"CST": "US Central", "IST": "India's", "AST": "Atlantic"}
"""Abbreviations that China, Ireland, Israel or Arabia use too, and what they are taken for."""
_US = {"E": "US/Eastern", "C": "US/Central", "M": "US/Mountain", "P": "US/Pacific"}
_US_NAME = re.compile(r"([ECMP])(T|(astern|entral|ountain|acific)( (Standard |Daylight )?Time.*)?)")
_OFFSET = re.compile(
    r"\(?(?:UTC|GMT)? ?([-+]?)(\d\d?)(?::?([0-5]\d)(?::00)?|(\.\d+))?(?:[ )\[].*)?"
)


def in_utc(local: pl.Series, zones: pl.Series, intake: Intake) -> pl.Series:
    """A time without a zone stays as it is. One whose zone is unknown becomes null."""
    names = zones.drop_nulls().unique().sort().to_list()
    if not names:
        return local
    for name in _SHARED.keys() & names if "CDT" not in names else ():
        intake.warn(
            "ambiguous_date",
            f"In column {quote(zones.name)}, {name} was read as {_SHARED[name]} time, "
            f"UTC{_HOURS[name]:+g}. If it is another, write its offset, such as +08:00.",
        )
    minutes = {name: _minutes(name) for name in names}
    ahead = zones.replace_strict(minutes, default=0, return_dtype=pl.Int64) * 60_000_000
    utc = local - ahead.cast(pl.Duration("us"))
    for name in [name for name in names if minutes[name] is None]:
        if place := _place(name):
            rows = (zones == name).arg_true()
            there = local.gather(rows).dt.replace_time_zone(
                place, ambiguous="earliest", non_existent="null"
            )
            utc = utc.scatter(rows, there.dt.convert_time_zone("UTC").dt.replace_time_zone(None))
    return utc


def is_zone(name: str) -> bool:
    return _minutes(name) is not None or _place(name) is not None


def _minutes(name: str) -> int | None:
    """How far a zone with a fixed offset is ahead of UTC."""
    if name.upper() in _HOURS:
        return round(60 * _HOURS[name.upper()])
    if not (offset := _OFFSET.fullmatch(name.replace("−", "-"))):
        return None
    sign, hours, minutes, fraction = offset.groups("0")
    size: int = round(60 * (int(hours) + float(fraction))) + int(minutes)
    is_offset = size <= 14 * 60 and size % 15 == 0
    return (-size if sign == "-" else size) if is_offset else None


def _place(name: str) -> str | None:
    """The IANA name of a zone whose offset depends on the day."""
    if american := _US_NAME.fullmatch(name):
        return _US[american[1]]
    if re.fullmatch(r"[A-Z]\w+/[\w/+-]+", name := name.strip("[]")):
        with suppress(pl.exceptions.PolarsError):
            pl.Series([0], dtype=pl.Datetime).dt.replace_time_zone(name)
            return name
    return None
