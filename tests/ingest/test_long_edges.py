"""What keeps a very long edge table small changes nothing in the graph."""

import gc
import weakref
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from steadygraph.errors import TooLargeError
from steadygraph.graphs import chunks
from steadygraph.graphs.storage import fingerprint
from steadygraph.ingest import build
from steadygraph.ingest import upload as uploading
from steadygraph.ingest.columns import lookup
from steadygraph.ingest.readers import parquet
from tests.support.uploads import codes, refusal, rows_of, upload, written

IDS = {
    "text": [f"account-number-{n}" for n in range(25)],
    "digits": ["7", "07", "+7", *map(str, range(8, 30))],
    "small": list(range(25)),
    "long": [*range(24), 2**40],
}


def payments(ids, count=90):
    random, ids = np.random.default_rng(0), pl.Series(ids)
    ends = {end: ids.gather(random.integers(len(ids), size=count)) for end in ("payer", "payee")}
    words = pl.Series(["card", " cash", None])
    return pl.DataFrame(ends).with_columns(
        amount=random.random(count).round(2),
        type=words.gather(random.integers(3, size=count)),
        channel=pl.Series(["web"] * (count - 1) + ["only last"]),
        time=pl.Series([datetime(2026, 1, 1) + timedelta(hours=at) for at in range(count)]),
    )


def lengths(text):
    return text.str.len_bytes().fill_null(1).to_numpy().astype(int)


def as_parquet(frame, name="edges.parquet"):
    return name, written(frame.write_parquet)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_ROWS", 16)
    monkeypatch.setattr(chunks, "CHUNK", 7)


@pytest.mark.parametrize("kind", IDS)
def test_parquet_in_batches_or_several_files_is_the_graph_of_its_csv(kind, request):
    frame = payments(IDS[kind])
    expected = upload(edges=frame.write_csv())
    request.getfixturevalue("small_batches")
    halves = [as_parquet(frame[:40], "a.parquet"), as_parquet(frame[40:], "b.parquet")]
    mixed = [halves[0], ("b.csv", frame[40:].write_csv(datetime_format="%F %T"))]
    for files in (as_parquet(frame), halves, mixed):
        result = upload(edges=files)
        assert fingerprint(result.graph) == fingerprint(expected.graph)
        assert result.profile | {"columns": []} == expected.profile | {"columns": []}
        assert codes(result) == codes(expected)


def test_ids_with_one_hash_stay_apart_across_batches(small_batches, monkeypatch):
    monkeypatch.setattr(lookup, "_hashes", lengths)
    frame = payments(IDS["text"])
    rows = rows_of(upload(edges=as_parquet(frame)).graph)
    assert [(row["source"], row["target"]) for row in rows] == frame[:, :2].rows()


def test_one_file_may_have_numbers_for_ids_and_the_next_text():
    files = [
        as_parquet(pl.DataFrame({"source": [1, 2], "target": [2, 3]}), "a.parquet"),
        as_parquet(pl.DataFrame({"source": ["x"], "target": ["1"]}), "b.parquet"),
    ]
    rows = rows_of(upload(edges=files).graph)
    assert [row["source"] + row["target"] for row in rows] == ["12", "23", "x1"]


@pytest.mark.parametrize("blank", [None, ""])
def test_a_fault_in_a_later_batch_is_named_by_its_row(small_batches, blank):
    frame = payments(IDS["text"])
    frame[50, "payee"] = blank
    assert "'payee' on row 51 of edges.parquet is empty" in refusal(edges=as_parquet(frame)).detail


def test_the_profile_has_examples_of_columns_that_were_let_go():
    frame = pl.DataFrame({"source": ["a", "a"], "target": [7, 8], "amount": [1.5, None]})
    columns = upload(edges=as_parquet(frame)).profile["columns"]
    examples = {column["name"]: column["examples"] for column in columns if column["name"] != "id"}
    assert examples == {"source": ["a"], "target": ["7", "8"], "amount": ["1.5"]}


def test_gephis_direction_is_found_in_parquet():
    frame = pl.DataFrame({"Source": ["a"], "Target": ["b"], "Type": ["Undirected"]})
    rows = upload(edges=as_parquet(frame)).graph.edges
    assert (rows.directed, rows.types) == (False, None)


def test_files_with_too_many_rows_together_are_refused_before_any_is_read():
    name, body = as_parquet(payments(IDS["small"]))
    unreadable = name, body[:4] + bytes(200) + body[204:]
    assert refusal(edges=unreadable).code == "malformed_file"
    error = refusal(edges=[unreadable] * 2, limits={"max_edges": 179}, error=TooLargeError)
    assert "max_edges" in error.detail


def test_the_tables_are_gone_before_the_indexes_are_made(monkeypatch):
    tables, gather, index = [], uploading.gather_tables, build.build_adjacency

    def gather_tables(*arguments):
        found = gather(*arguments)
        tables.extend(weakref.ref(table.frame) for table in found.edges + found.nodes)
        return found

    def build_adjacency(*arguments):
        assert [table() for table in tables] == [None, None]
        return index(*arguments)

    monkeypatch.setattr(uploading, "gather_tables", gather_tables)
    monkeypatch.setattr(build, "build_adjacency", build_adjacency)
    gc.disable()
    try:
        upload("id,age\n1,30\n2,40\n", as_parquet(payments([1, 2])))
    finally:
        gc.enable()


def test_lists_of_neighbours_are_split_though_the_options_name_their_column():
    frame = pl.DataFrame({"user": ["a", "b"], "friends": ["b,c", "c"]})
    graph = upload(edges=as_parquet(frame), source_type="user", target_type="friend").graph
    assert graph.ids.to_list() == ["friend:b", "friend:c", "user:a", "user:b"]
    assert len(graph.edges) == 3


def test_columns_that_are_only_named_like_ends_still_tell_the_decimal_mark():
    amounts = {"debit": ["1,5", "2,25"], "credit": ["1,500", "2,000"]}
    nodes = as_parquet(pl.DataFrame({"id": ["a", "b"]} | amounts), "accounts.parquet")
    graph = upload(file=[nodes, ("edges.csv", "source,target\na,b\n")]).graph
    assert graph.attributes.numbers.tolist() == [[1.5, 1.5], [2.25, 2.0]]


def test_a_time_of_day_that_the_first_rows_lack_is_joined_to_the_date(small_batches):
    frame = payments(IDS["text"], 20).with_columns(
        date=pl.lit("2026-03-01"), time=pl.Series([""] * 19 + ["10:30:00"])
    )
    times = upload(edges=as_parquet(frame), edge_time_column="date").graph.edges.times
    assert times[-1] - times[0] == 10.5 * 3600
