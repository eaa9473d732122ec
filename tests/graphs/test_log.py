"""A log of appends is the graph of one upload, however its segments have been merged."""

import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from steadygraph.graphs.storage import (
    check_graph,
    fingerprint,
    load_graph,
    load_log,
    save_graph,
    shared_segments,
)
from steadygraph.ingest.upload import Upload
from tests.support.uploads import (
    codes,
    features_of,
    in_order_of,
    refusal,
    rows_of,
    stored,
    upload,
)

ACCOUNTS = "id,balance,country\na,10,DE\nb,20,FR\nc,,\n"
PAID = "source,target,time\na,b,2026-01-01\nb,c,2026-01-02\n"


def day(number):
    return float(np.datetime64(f"2026-01-{number:02}", "s").astype(int))


def files_of(name, frames):
    return [(f"{name}{at}.csv", frame.write_csv()) for at, frame in enumerate(frames)]


@pytest.mark.parametrize(("kind", "appends"), [("amount", 17), ("weight", 5), ("mirrored", 5)])
def test_each_version_and_its_profile_equal_one_upload_of_its_files(kind, appends):
    random, edges, labels = np.random.default_rng(appends), [], []
    for week in range(appends + 1):
        source, target = random.integers(10 + 4 * week, size=(2, 6))
        rows = pl.DataFrame({"source": source, "target": target, "time": random.integers(1, 4, 6)})
        if kind == "mirrored" and week % 2:
            rows = edges[-1].select(source="target", target="source", time="time")
        elif kind != "mirrored":
            rows = rows.with_columns(pl.Series(kind, random.integers(0, 3, 6)))
            rows = pl.concat([rows, *(earlier[:1] for earlier in edges[-5::2])])
        edges.append(rows)
        nodes = pl.concat(edges)["source"].unique().sort().sample(3, seed=week)
        labels.append(pl.DataFrame({"id": nodes, "label": ["fraud", "good", "good"]}))
    edges, labels, grown = files_of("paid", edges), files_of("cases", labels), None
    for week in range(appends + 1):
        before, grown = grown, upload(None, edges[week], labels=labels[week], onto=grown)
        assert not before or grown.graph.ids.head(before.graph.node_count).equals(before.graph.ids)
        if week in (1, 2, 4, 5, 16, 17):
            whole = upload(None, edges[: week + 1], labels=labels[: week + 1])
            assert fingerprint(in_order_of(grown.graph, whole.graph)) == fingerprint(whole.graph)
            assert grown.profile | {"columns": 0, "column_count": 0} == (
                whole.profile | {"columns": 0, "column_count": 0}
            )
    assert [segment.appends for segment in grown.log.segments] == [0, appends - 1, 1]


def test_values_hold_from_their_time_in_whatever_order_they_arrive(tmp_path):
    random, grown = np.random.default_rng(0), upload(ACCOUNTS, PAID)
    sent = {("a", "balance"): {0: 10}, ("a", "country"): {0: "DE"}}
    sent |= {("b", "balance"): {0: 20}, ("b", "country"): {0: "FR"}}
    for turn, when in enumerate(random.integers(3, 9, 9)):
        node, column = list(sent)[random.integers(4)]
        sent[node, column][when] = value = 100 + turn if column == "balance" else f"X{turn}"
        grown = upload(f"id,{column},as_of\n{node},{value},2026-01-0{when}\n", None, onto=grown)
        assert (grown.warnings, grown.profile["node_types"]) == ([], {})
    save_graph(grown.graph, tmp_path)
    for graph in (load_graph(stored(grown)), load_graph(tmp_path), grown.graph.subgraph([0, 1])):
        assert features_of(graph) == features_of(graph.as_of(day(9)))
        for when in range(1, 10):
            then = features_of(graph.as_of(day(9)).as_of(day(when)))
            assert set(then) == {"balance", "country"}
            for (node, column), values in sent.items():
                assert then[column]["ab".index(node)] == values[max(t for t in values if t <= when)]


def test_a_value_without_a_time_replaces_the_one_that_stands():
    grown = upload("id,balance,as_of\na,11,2026-01-05\n", None, onto=upload(ACCOUNTS, PAID))
    grown = upload("id,balance,country\na,12,\nb,21,\n", None, onto=grown)
    assert codes(grown) == {"changed_values"}
    assert features_of(grown.graph) == {"balance": [12, 21, None], "country": ["DE", "FR", None]}
    assert features_of(grown.graph.as_of(day(4)))["balance"] == [10, 21, None]
    assert refusal("id,balance\na,12\n", None, onto=grown).code == "duplicate_append"


def test_a_column_that_comes_with_a_time_was_missing_before_it():
    grown = upload("id,limit,tier,as_of\na,5,gold,2026-01-05\n", None, onto=upload(ACCOUNTS, PAID))
    now, then = features_of(grown.graph), features_of(grown.graph.as_of(day(4)))
    assert (now["limit"][0], now["tier"][0], grown.profile["node_types"]) == (5, "gold", {})
    assert (then["limit"], "tier" in then) == ([None] * 3, False)


def test_a_node_keeps_its_own_time_when_that_column_dates_a_change():
    first = upload("id,balance,step\na,10,1\nb,20,2\n", "source,target,step\na,b,3\n")
    graph = upload("id,balance,step\na,11,7\nc,30,8\n", None, onto=first).graph
    assert graph.node_times.tolist() == [1, 2, 8]
    assert features_of(graph) == {"balance": [11, 20, 30], "step": [1, 2, 8]}
    assert features_of(graph.as_of(6))["balance"] == [10, 20, 30]


def test_a_row_from_before_the_uploaded_one_changes_nothing():
    first = upload("id,balance,updated_at\na,10,2026-01-05\nb,20,2026-01-05\nc,1,\n", PAID)
    grown = upload("id,balance,updated_at\na,9,2026-01-03\nb,21,2026-01-07\n", None, onto=first)
    assert (codes(grown), features_of(grown.graph)["balance"]) == ({"stale_values"}, [10, 21, 1])
    assert features_of(grown.graph.as_of(day(6))) == features_of(first.graph)


def test_sparse_features_change_whole_and_stay_when_they_are_not_sent():
    nodes = [{"id": node, "features": {"99": 1, "3": 1}} for node in "abc"]
    grown = upload([{"id": "a", "features": {"5": 1}}], None, onto=upload(nodes, PAID))
    graph = upload("id,balance,as_of\nb,7,2026-01-05\n", None, onto=grown).graph
    assert graph.attributes.numbers.indices.tolist() == [5, 3, 99, 100, 3, 99]
    assert graph.as_of(day(4)).attributes.numbers.indices.tolist() == [5, 3, 99, 3, 99]


def test_a_graph_of_format_2_is_stored_anew_once_and_then_shared(tmp_path):
    zipfile.ZipFile(Path(__file__).parent / "stored" / "format-2.zip").extractall(tmp_path)
    old = load_graph(tmp_path)
    profile = dict.fromkeys(("nodes", "edges", "features", "labelled", "isolated"), 2)
    grown = Upload(load_log(tmp_path), [], profile | {"classes": {}}, "old")
    for shared in (0, 1):
        edges = f"source,target,time\nb,a,2026-02-0{shared + 1}\n"
        grown = upload(None, edges, onto=grown, onto_folder=None if shared else tmp_path)
        assert len(shared_segments(stored(grown))) == shared
    check_graph(grown.graph)
    assert rows_of(grown.graph)[:2] == rows_of(old)
