"""Ids, edges, and tables that join by id."""

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadygraph.graphs.adjacency import build_adjacency
from steadygraph.ingest.columns import lookup
from tests.support.uploads import (
    EDGES,
    NODES,
    PATH,
    assert_is_sample,
    codes,
    edges_of,
    features_of,
    labels_of,
    refusal,
    upload,
    written,
)

LABELS = "id,label\nn1,a\nn2,a\nn3,b\nn4,b\n"


@settings(max_examples=20)
@given(st.lists(st.sampled_from(["7", "07", "+7", "8", "0", "-0"]) | st.text(max_size=2)))
def test_a_column_is_its_distinct_values_and_their_positions(names):
    distinct, codes = lookup.encoded(pl.Series(names, dtype=pl.String))
    assert distinct.gather(codes).to_list() == names
    assert len(distinct) == len(set(names))


@pytest.mark.parametrize("names", [["b", "a", "c", "bb", "a"], ["1", "01", "2", "1"]])
def test_ids_stay_apart_when_hashes_or_numbers_collide(monkeypatch, names):
    monkeypatch.setattr(lookup, "_hashes", lambda text: text.str.len_bytes().to_numpy().astype(int))
    distinct, codes = lookup.encoded(pl.Series(names))
    assert (distinct.gather(codes).to_list(), len(distinct)) == (names, len(set(names)))


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=40))
def test_adjacency_holds_each_distinct_pair_both_ways(pairs):
    source, target = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    expected = np.zeros((8, 8))
    expected[source, target] = expected[target, source] = 1
    np.fill_diagonal(expected, 0)
    assert (build_adjacency(source, target, None, 8)[0].toarray() == expected).all()


@pytest.mark.parametrize(
    ("rows", "weights"),
    [
        ("a,b,2\nb,a,2\nb,c,3", {("a", "b"): 2, ("b", "c"): 3}),
        ("a,b,2\nb,a,5\nb,c,3\nc,b,3", {("a", "b"): 7, ("b", "c"): 6}),
        ("a,b,2\na,b,2\nb,c,0", {("a", "b"): 4}),
        ("a,b,\nb,c,0.5", {("a", "b"): 1, ("b", "c"): 0.5}),
    ],
)
def test_repeated_weights_add_unless_the_list_is_mirrored(rows, weights):
    result = upload(file="source,target,weight\n" + rows)
    assert edges_of(result.graph) == weights
    assert result.warnings


def test_another_column_is_the_weight_only_on_request():
    edges = "source,target,amount\nn1,n2,5\n"
    assert edges_of(upload(NODES, edges).graph) == {("n1", "n2"): 1}
    assert edges_of(upload(NODES, edges, weight_column="amount").graph) == {("n1", "n2"): 5}


@pytest.mark.parametrize(
    ("nodes", "edges", "ids"),
    [
        ("id\n12\n7\n", "source,target\n12.0,7.0\n", ["12", "7"]),
        ("id\n12.0\n7.0\n", "source,target\n12,7.0\n", ["12", "7"]),
        ("id\n1.0\n1.1\n", "source,target\n1.0,1.1\n", ["1.0", "1.1"]),
        ("id\ncafé\ntea\n", "source,target\ncafe\u0301, tea\n", ["café", "tea"]),
        ("age,label\n30,a\n30,b\n", "source,target\n0,1\n", ["0", "1"]),
        (",user_id,age\n0,1,5\n1,0,5\n", "source,target\n0,1\n", ["1", "0"]),
    ],
)
def test_ends_find_their_nodes(nodes, edges, ids):
    graph = upload(nodes, edges).graph
    assert (graph.ids.to_list(), graph.edge_count) == (ids, 1)


def test_unknown_nodes_are_refused_dropped_or_created():
    edges = EDGES + "n4,N1\n"
    assert "there is 'n1'" in refusal(NODES, edges).detail
    assert edges_of(upload(NODES, edges, unknown_nodes="drop").graph) == PATH
    graph = upload(NODES, edges, unknown_nodes="create").graph
    assert edges_of(graph) == PATH | {("N1", "n4"): 1}
    assert (labels_of(graph)[4], features_of(graph)["f1"][4]) == (None, None)


@pytest.mark.parametrize("policy", ["drop", "create"])
def test_a_wrong_id_column_is_not_papered_over(policy):
    nodes = "id,account\n1,n1\n2,n2\n3,n3\n4,n4\n"
    assert "id_column=account" in refusal(nodes, unknown_nodes=policy).detail


@pytest.mark.parametrize(
    "features",
    [
        "f1,f2,account\n3.5,1,n4\n1.5,3,n2\n0.5,4,n1\n2.5,2,n3\n",
        "n4 3.5 1\nn2 1.5 3\nn1 0.5 4\nn3 2.5 2\n",
        "0.5,4\n1.5,3\n2.5,2\n3.5,1\n",
        {"n4": [3.5, 1], "n2": [1.5, 3], "n1": [0.5, 4], "n3": [2.5, 2]},
        {f"n{4 - row}": {"f1": 3.5 - row, "f2": 1 + row} for row in range(4)},
        [[0.5, 4], [1.5, 3], [2.5, 2], [3.5, 1]],
        written(lambda file: np.save(file, [[0.5, 4], [1.5, 3], [2.5, 2], [3.5, 1]])),
    ],
)
def test_a_features_table(features):
    assert_is_sample(upload(LABELS, features=features))


def test_features_as_lists_of_indices():
    result = upload(LABELS, features={"n3": [7], "n1": [2000, 7], "n2": []})
    assert features_of(result.graph) == {"features": [["2000", "7"], [], ["7"], None]}
    assert "rows_missing" in codes(result)


@pytest.mark.parametrize(
    ("features", "code"),
    [
        ("id,f1\nn1,1\nn9,2\n", "unknown_node"),
        ("id,f1\nn1,1\nn1,2\n", "duplicate_id"),
        ("id,f1\n n1,1\nn1,2\n", "duplicate_id"),
        ("id,f1\nn1,1\nn2,2\n", "duplicate_column"),
        ("g1,g2\n1,2\n", "no_id_column"),
        ({"n1": [0, 1, 0], "n2": [1, 1], "n3": [0, 0, 1]}, "ragged_features"),
    ],
)
def test_a_features_table_that_does_not_fit(features, code):
    assert refusal(NODES, features=features).code == code


def test_the_profile():
    nodes = NODES + "n5,9,9,\n"
    profile = upload(nodes, EDGES, ignore_columns=["f2"]).profile
    assert profile["homophily"] == pytest.approx(2 / 3, abs=1e-4)
    assert (profile["components"], profile["largest_component"], profile["isolated"]) == (2, 4, 1)
    histogram = [tuple(entry.values()) for entry in profile["degrees"]["histogram"]]
    assert histogram == [(0, 0, 1), (1, 1, 2), (2, 3, 2)]
    assert {column["name"]: (column["table"], column["role"]) for column in profile["columns"]} == {
        "source": ("edges", "source"),
        "target": ("edges", "target"),
        "id": ("nodes", "id"),
        "label": ("nodes", "label"),
        "f1": ("nodes", "feature"),
        "f2": ("nodes", "ignored"),
    }


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 24), st.integers(0, 24)), min_size=15, max_size=40))
def test_components_equal_those_of_networkx(pairs):
    reference = nx.empty_graph(25)
    reference.add_edges_from(pairs)
    sizes = [len(component) for component in nx.connected_components(reference)]
    profile = upload(file={"nodes": list(range(25)), "edges": pairs}).profile
    assert (profile["components"], profile["largest_component"]) == (len(sizes), max(sizes))


def test_the_profile_of_a_wide_table_is_bounded():
    header = ",".join(["id", *(f"w{column}" for column in range(1000)), "label"])
    profile = upload("\n".join([header, *(f"n{n}," + "0," * 999 + "1,a" for n in "1234")])).profile
    assert (len(profile["columns"]), profile["column_count"]) == (200, 1004)
    assert "label" in [column["role"] for column in profile["columns"]]
