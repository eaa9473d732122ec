"""Times as exports write them: in one cell or several, with zones, and with a few odd rows."""

from datetime import UTC, datetime, time, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.uploads import codes, messages, refusal, rows_of, upload, written

MOMENT = "2026-03-24T19:05:03Z"
QUIET = {"duplicate_edges"}


def edges(header, *rows):
    lines = (f"a{at}|b{at}|{row}" for at, row in enumerate(rows))
    return "\n".join([f"from|to|{header}", *lines]).replace("|", "\t")


def times_of(result):
    return [row.get("time") for row in rows_of(result.graph)]


@pytest.mark.parametrize(
    "cell",
    [
        "24.03.2026 21:05:03 GMT+0200",
        "2026-03-24 21:05:03 UTC+2",
        "2026-03-25 00:35:03 +05:30",
        "2026-03-24 11:05:03 PST",
        "2026-03-24 15:05:03 ET",
        "2026-03-24 20:05:03 Europe/Berlin",
        "2026-03-24T20:05:03+01:00[Europe/Berlin]",
        "3/24/2026 7:05:03\u202fPM",
        "March 24th, 2026 at 7:05:03 p.m.",
        "Tue, 24 Mar 2026 19:05:03 GMT",
        "Tue Mar 24 12:05:03 PDT 2026",
        "Tue Mar 24 2026 21:05:03 GMT+0200 (Eastern European Standard Time)",
        "24-MAR-26 07.05.03.000000000 PM",
        "2026-03-24-19.05.03.000000",
        "24MAR2026:19:05:03",
        "24/Mar/2026:14:05:03 -0500",
        "24. März 2026, 19:05:03 Uhr",
        "24 de marzo de 2026 19:05:03",
        "2026年3月24日 19:05:03",
        "24.3.26 20:05:03 cet",
        "20260324T190503Z",
        "20260324190503",
    ],
)
def test_a_time_in_one_cell(cell):
    result = upload(edges=edges("time", cell))
    assert times_of(result) == [MOMENT]
    assert codes(result) <= QUIET


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("TRN_DT|TRN_TM", "20260324|190503"),
        ("date|time", "46105|0.795173611"),
        ("date|time", "2026-03-24 00:00:00|1899-12-30 19:05:03"),
        ("date|time", "2026-03-24|68703"),
        ("date|hour|time", "2026-03-24|19|19.05.03"),
        ("date|time|AM/PM", "03/24/2026|7:05:03|PM"),
        ("Buchungstag|Uhrzeit|Zeitzone", "24.03.2026|20:05:03|MEZ"),
        ("fecha|hora", "24/03/2026|20:05:03 +0100"),
        ("Posting Date|Transaction Date|Transaction Time", "2026-03-26|2026-03-24|19:05:03"),
        ("call_date|duration|call_time", "2026-03-24|00:03:10|19:05:03"),
        ("Year|Month|Day|Time", "2026|3|24|19:05:03"),
        ("year|month|day|hour|minute|second", "2026|Mar|24|19|5|3"),
        ("timestamp|tz", "2026-03-24 15:05:03|America/New_York"),
        ("timestamp|utc_offset", "2026-03-25 00:35:03|5.5"),
        ("timestamp|time_zone", "2026-03-24 9:05:03 PM|(UTC+02:00) Athens"),
        ("timestamp|timezone", "2026-03-24T19:05:03Z|Asia/Tokyo"),
        ("time_utc|timezone", "2026-03-24 19:05:03|Asia/Tokyo"),
        ("timestamp|zone|user_timezone", "2026-03-24 19:05:03|3|Asia/Tokyo"),
        ("timestamp|hour", "2026-03-24 19:05:03|19"),
    ],
)
def test_a_time_in_several_columns(header, row):
    result = upload(edges=edges(header, row))
    assert times_of(result) == [MOMENT]
    assert codes(result) <= QUIET


def test_a_packed_time_of_day_that_lost_its_zeros():
    days = [f"2026-03-24|{clock}" for clock in (5, 705, 70503, 190503)]
    clocks = [moment[11:19] for moment in times_of(upload(edges=edges("date|time", *days)))]
    assert clocks == ["00:00:05", "00:07:05", "07:05:03", "19:05:03"]


@pytest.mark.parametrize(
    "columns",
    [
        {"date": [datetime(2026, 3, 24).date()], "time": [time(19, 5, 3)]},
        {"date": [datetime(2026, 3, 24)], "time": [timedelta(seconds=68703)]},
        {"time": [datetime(2026, 3, 24, 20, 5, 3)], "tz": ["CET"]},
        {"time": [datetime(2026, 3, 24, 19, 5, 3, tzinfo=UTC)], "tz": ["CET"]},
    ],
)
def test_typed_parts(columns):
    file = written(pl.DataFrame({"from": ["a"], "to": ["b"]} | columns).write_parquet)
    assert times_of(upload(edges=file)) == [MOMENT]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.lists(st.datetimes(datetime(2020, 1, 1), datetime(2030, 1, 1)), min_size=1, max_size=4),
    st.integers(-48, 56),
    st.sampled_from(["%d.%m.%Y|%T|%z", "%d %b %Y|%I:%M:%S %p|GMT%z", "%Y%m%d|%H%M%S|UTC%z"]),
)
def test_a_moment_reads_back_from_any_zone(moments, quarters, layout):
    moments = [moment.replace(microsecond=0, tzinfo=UTC) for moment in moments]
    zone = timezone(timedelta(minutes=15 * quarters))
    rows = [moment.astimezone(zone).strftime(layout) for moment in moments]
    graph = upload(edges=edges("date|time|tz", *rows), day_first=True).graph
    assert graph.edges.times.tolist() == [moment.timestamp() for moment in moments]


@pytest.mark.parametrize("layout", ["{m:02}/{d:02}/2026", "{d:02}/{m:02}/2026"])
def test_one_row_does_not_turn_a_column_round(layout):
    days = [(month, day) for month in (1, 2, 3) for day in range(1, 13)] * 3
    cells = [layout.format(m=month, d=day) for month, day in days]
    result = upload(edges=edges("date", *cells, layout.format(m=13, d=1)))
    assert times_of(result) == [*(f"2026-{month:02}-{day:02}" for month, day in days), None]
    assert "line 110" in messages(result)


def test_one_row_settles_an_order_that_the_period_bears_out():
    result = upload(
        edges=edges("date", *(f"{day:02}/01/2026" for day in [*range(1, 13)] * 9 + [13]))
    )
    assert times_of(result)[-2:] == ["2026-01-12", "2026-01-13"]
    assert codes(result) <= QUIET


def test_an_append_keeps_to_the_first_order_or_is_refused():
    first = upload(edges=edges("date", "01/05/2026", "01/06/2026"))
    later = upload(edges=edges("date", "01/02/2026", "02/02/2026"), onto=first)
    assert times_of(later)[2:] == ["2026-01-02", "2026-02-02"]
    other = edges("date", "12/01/2026", "13/01/2026")
    assert "line 3" in refusal(edges=other, onto=first).detail
    assert times_of(upload(edges=other, onto=first, day_first=True))[2] == "2026-01-12"


def test_a_short_year_may_come_first():
    cells = "26/03/02", "26/03/14", "26/03/20"
    assert times_of(upload(edges=edges("date", *cells)))[1] == "2026-03-14"
    assert times_of(upload(edges=edges("date", *cells), day_first=True))[1] == "2014-03-26"
    result = upload(edges=edges("date", "14/03/26", "20/03/26"))
    assert (times_of(result)[0], codes(result) <= QUIET) == ("2026-03-14", True)


def test_unix_times_take_one_unit():
    first = upload(edges=edges("ts", 1772435463000, 1772435464, 1772435465000))
    assert times_of(first) == [1772435463000, 1772435464000, 1772435465000]
    assert "line 3" in messages(first)
    assert times_of(upload(edges=edges("ts", 1772435466), onto=first))[-1] == 1772435466000
    dated = upload(edges=edges("ts", "2026-03-01"))
    assert times_of(upload(edges=edges("ts", 1774379103000), onto=dated))[-1] == MOMENT


def test_a_counter_is_no_unix_time():
    counts = [step * 10**9 for step in range(0, 3000, 7)] + [2 * 10**9]
    assert times_of(upload(edges=edges("time", *counts))) == counts


@pytest.mark.parametrize(
    ("header", "usual", "odd"),
    [
        ("time", "2026-03-24 19:05:03", "1970-01-01 00:00:00"),
        ("time", "1774379103", "0"),
        ("time", "2026-03-24 19:05:03 CET", "2026-03-24 19:05:03 XYZ"),
        ("date|time", "2026-03-24|19:05", "2026-03-24|25:61"),
        ("date|time|tz", "2026-03-24|19:05|CET", "2026-03-24|19:05|Mars/Olympus"),
    ],
)
def test_an_odd_time_is_named(header, usual, odd):
    assert "line 8" in messages(upload(edges=edges(header, *[usual] * 6, odd)))


def test_other_columns_are_not_held_to_be_times():
    result = upload(edges=edges("data|step|mandate|version", "0x1f|s1|M-2026-1|1.3.26"))
    assert (times_of(result), len(result.graph.edges.categories)) == ([None], 4)


def test_times_that_cannot_be_read_are_no_category():
    weeks = edges("date", "week 9 of 26", "week 10 of 26")
    assert "line 2" in refusal(edges=weeks).detail
    assert list(upload(edges=weeks, categorical_columns=["date"]).graph.edges.categories) == [
        "date"
    ]
    assert "line 2" in refusal(edges=edges("time|timezone", "2026-03-24 19:05|Quito")).detail
    assert "line 2" in refusal("id,opened_at\na,3 days ago\nb,9 days ago\n", "from,to\na,b").detail
    assert "time_unused" in codes(upload(edges=edges("time", "19:05", "19:06")))
