"""What edge rows say: direction, types, times and attributes."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

from steadygraph.graphs.adjacency import adjacency_of
from steadygraph.graphs.edge_records import edge_page
from tests.support.uploads import codes, edges_of, messages, refusal, rows_of, upload, written

PAYMENTS = """source,target,type,time,amount,channel,abroad
a,b,wire,2026-01-05 10:30:00,1234567.89,web,true
b,a,card,2026-01-06 00:00:00,-0.01,shop,false
a,a,wire,2026-01-07 08:00:00.25,,web,
a,b,wire,,5,,true
"""


def test_every_row_reads_back_as_sent():
    result = upload(file=PAYMENTS)
    pair, wire = {"source": "a", "target": "b"}, {"type": "wire"}
    assert rows_of(result.graph) == [
        pair
        | wire
        | {"time": "2026-01-05T10:30:00Z", "amount": 1234567.89, "channel": "web", "abroad": True},
        {
            "source": "b",
            "target": "a",
            "type": "card",
            "time": "2026-01-06T00:00:00Z",
            "amount": -0.01,
            "channel": "shop",
            "abroad": False,
        },
        pair | wire | {"target": "a", "time": "2026-01-07T08:00:00.250000Z", "channel": "web"},
        pair | wire | {"amount": 5, "abroad": True},
    ]
    profile = result.profile
    assert (profile["edge_rows"], profile["edges"], profile["directed"]) == (4, 1, True)
    assert profile["edge_types"] == {"card": 1, "wire": 3}
    assert profile["time_range"] == ["2026-01-05T10:30:00Z", "2026-01-07T08:00:00.250000Z"]


def test_rows_are_paged_by_node_and_type():
    graph = upload(file=PAYMENTS).graph
    items, total = edge_page(graph, 1, 5, node=1, type_name="wire")
    assert ([item["attributes"]["amount"] for item in items], total) == ([5], 2)
    assert edge_page(graph, 9, 5, node=0) == ([], 4)
    assert edge_page(graph, 0, 5, type_name="cash") == ([], 0)


def test_the_adjacency_of_some_rows_is_that_of_uploading_them():
    rows = upload(file="source,target,weight\na,b,2\nb,c,\nb,a,5\n").graph.edges
    earlier = upload(file="source,target,weight\na,b,2\nb,c,\n").graph
    assert not (adjacency_of(rows.take(np.arange(2))) != earlier.adjacency).nnz


@pytest.mark.parametrize(
    ("rows", "options", "directed"),
    [
        ("a,b,1\nb,a,1", {}, False),
        ("a,b,1\nb,a,2", {}, True),
        ("a,b,1\nb,c,1\nc,a,1", {}, True),
        ("a,b,1", {"directed": False}, False),
        ("a,b,1\nb,a,1", {"directed": True}, True),
    ],
)
def test_direction(rows, options, directed):
    assert upload(file="source,target,sum\n" + rows, **options).profile["directed"] is directed


@pytest.mark.parametrize(
    ("edges", "options", "time"),
    [
        ("source,target,Date\na,b,31/01/2026", {}, "2026-01-31"),
        ("source,target,booked\na,b,2026-01-31T01:00:00+01:00", {}, "2026-01-31"),
        ("source,target,date,time\na,b,2026-01-31,09:15", {}, "2026-01-31T09:15:00Z"),
        ("source,target,step\na,b,3", {}, 3),
        ("source,target,week\na,b,3", {"edge_time_column": "WEEK"}, 3),
        ("6,2,-4,1289241911.7\n6,5,2,1289241941", {}, 1289241911.7),
        (
            written(
                pl.DataFrame({"u": [1], "v": [2], "at": [datetime(2026, 1, 31, 9)]}).write_parquet
            ),
            {},
            "2026-01-31T09:00:00Z",
        ),
    ],
    ids=range(7),
)
def test_times(edges, options, time):
    assert rows_of(upload(file=edges, **options).graph)[0]["time"] == time


def test_a_node_s_type_and_time_stay_features():
    nodes = "id,type,time\na,card,3\nb,shop,\n"
    graph = upload(nodes, "source,target\na,b").graph
    assert (graph.node_types.names, graph.node_times[0], graph.dated) == (
        ("card", "shop"),
        3,
        False,
    )
    assert (graph.attributes.number_names, graph.attributes.others.columns) == (("time",), ["type"])
    result = upload(nodes, "source,target,time\na,b,2026-01-05")
    assert (result.graph.node_times, result.graph.dated) == (None, True)
    assert "time_unused" in codes(result)


def test_a_cell_at_fault_is_kept_and_counts_as_missing():
    edges = 'source,target,amount\na,b,"1,200.50"\nb,c,oops\nc,d,7\nd,e,inf\ne,f,8\n'
    result = upload(file=edges)
    assert [row["amount"] for row in rows_of(result.graph)] == [1200.5, "oops", 7, "inf", 8]
    assert np.isnan(result.graph.edges.numbers["amount"]).tolist() == [0, 1, 0, 1, 0]
    assert "line 3" in messages(result)
    assert "line 3" in refusal(file=edges, edge_columns=["amount"]).detail


def test_columns_that_are_not_learned_from_are_kept_and_named():
    lines = (f"a,b,{row},ref {row}x,{row % 2},5,secret" for row in range(30))
    edges = "\n".join(["source,target,tx_id,memo,mcc,fee,card", *lines])
    result = upload(file=edges, ignore_columns=["card"], categorical_columns=["mcc"])
    rows = result.graph.edges
    assert (list(rows.numbers), list(rows.categories)) == (["fee"], ["mcc"])
    assert rows_of(result.graph)[1] == {
        "source": "a",
        "target": "b",
        "tx_id": "1",
        "memo": "ref 1x",
        "mcc": "1",
        "fee": 5,
    }
    notes = {column["name"]: column["note"] for column in result.profile["columns"]}
    assert notes["tx_id"] == "Kept, not used: it holds ids."
    rows = upload(file=edges, edge_columns=["mcc"]).graph.edges
    assert (list(rows.numbers), rows.unused.width) == (["mcc"], 4)


def test_signed_weights_are_an_attribute_on_request():
    edges = "source,target,weight\na,b,-3\n"
    assert "edge_columns" in refusal(file=edges).detail
    graph = upload(file=edges, edge_columns=["weight"]).graph
    assert (edges_of(graph), rows_of(graph)[0]["weight"]) == ({("a", "b"): 1}, -3)


def test_dropped_rows_take_their_attributes_with_them():
    graph = upload("id\na\nb\n", "source,target,sum\nx,a,1\na,b,2", unknown_nodes="drop").graph
    assert rows_of(graph) == [{"source": "a", "target": "b", "sum": 2}]


@pytest.mark.parametrize(
    "header", ["tx_id,payer_id,payee_id,sum", "tx_id,customer_id,merchant_id,sum"]
)
def test_the_ends_of_a_transactions_file_are_found(header):
    graph = upload(file=f"{header}\n1,a,x,5\n2,a,y,5\n3,b,y,5").graph
    assert set(edges_of(graph)) == {("a", "x"), ("a", "y"), ("b", "y")}


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"edge_time_column": "channel"}, "invalid_time"),
        ({"edge_type_column": "kind"}, "unknown_column"),
        ({"edge_columns": ["amout"]}, "unknown_column"),
        ({"time_column": "time"}, "unknown_column"),
    ],
)
def test_an_option_that_does_not_fit(options, code):
    assert refusal(file=PAYMENTS, **options).code == code


@pytest.mark.parametrize(
    ("last", "row"),
    [
        ("7,8,2026-01-06 00:00:01", {"source": "7", "time": "2026-01-06T00:00:01Z"}),
        ("007,8,2026-01-06 00:00:01", {"source": "007", "time": "2026-01-06T00:00:01Z"}),
        ("7,8,2026-01-06T01:00:01+01:00", {"source": "7", "time": "2026-01-06T00:00:01Z"}),
        ("7,8,n/a\n\n# the end", {"source": "7"}),
    ],
    ids=range(4),
)
def test_a_large_file_s_last_row_may_be_unlike_its_first(last, row):
    graph = upload(file="source,target,time\n" + "7,8,2026-01-05 10:00:00\n" * 50_000 + last).graph
    assert edge_page(graph, 50_000, 5)[0] == [
        {"target": "8", "type": None, "time": None, "attributes": {}} | row
    ]
