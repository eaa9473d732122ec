"""Several tables of nodes and edges, id spaces, and nodes without ids."""

import numpy as np
import pytest

from tests.support.uploads import (
    codes,
    edges_of,
    features_of,
    labels_of,
    messages,
    refusal,
    rows_of,
    upload,
    written,
)

USERS = ("users.csv", "id,age,label\n1,30,good\n2,40,fraud\n3,50,good\n")
SHOPS = ("shops.csv", "id,trade\n1,food\n2,fuel\n")
BUYS = "source,target\n1,1\n2,1\n3,2\n"
SPACES = {"source_type": "user", "target_type": "shop"}
APART = {("shop:1", "user:1"), ("shop:1", "user:2"), ("shop:2", "user:3")}


def test_tables_with_different_columns_are_types_named_after_their_files():
    nodes = [
        ("users.csv", "user_id,age\nu1,30\nu2,40\n"),
        ("shops.csv", "id,trade\ns1,food\n"),
    ]
    edges = [
        ("buys.csv", "user_id,shop_id,sum\nu1,s1,5\n"),
        ("knows.csv", "from,to,since\nu1,u2,2026-01-05\n"),
    ]
    result = upload(nodes, edges)
    assert result.profile["node_types"] == {"shops": 1, "users": 2}
    assert features_of(result.graph) == {"age": [30, 40, None], "trade": [None, None, "food"]}
    assert rows_of(result.graph) == [
        {"source": "u1", "target": "s1", "type": "buys", "sum": 5},
        {"source": "u1", "target": "u2", "type": "knows", "time": "2026-01-05"},
    ]


@pytest.mark.parametrize(
    "nodes",
    [
        None,
        USERS,
        [USERS, SHOPS],
        [USERS, ("shops.csv", "id,age,label\n1,5,\n2,7,\n")],
        [("a.csv", USERS[1]), ("b.csv", SHOPS[1])],
        "id,type\n1,user\n2,user\n3,user\n1,shop\n2,shop\n",
        "id\nuser:1\nuser:2\nuser:3\nshop:1\nshop:2\n",
    ],
    ids=range(7),
)
def test_each_end_has_its_own_ids(nodes):
    result = upload(nodes, BUYS, **SPACES)
    assert set(edges_of(result.graph)) == APART
    assert result.profile["node_types"] == {"shop": 2, "user": 3}


def test_ends_named_after_tables_that_share_ids_are_kept_apart():
    result = upload([USERS, SHOPS], BUYS.replace("source,target", "user_id,shop_id"))
    assert ("shops:1", "users:1") in edges_of(result.graph)


def test_tables_that_share_ids_are_never_merged_in_silence():
    assert "source_type" in messages(upload([USERS, SHOPS], BUYS))
    assert "source_type" in refusal([USERS, ("shops.csv", "id,trade\n1,a\n9,b\n")], BUYS).detail
    assert "id_spaces" not in codes(upload(file=BUYS.replace("source,target", "payer_id,payee_id")))


def test_an_end_must_be_in_the_table_of_its_space():
    assert "'user:4' on line 5" in refusal(USERS, BUYS + "4,1\n", **SPACES).detail


def test_labels_find_their_space_or_say_that_they_cannot():
    for labels in ("user\n2\n", "user:2\n", "id,label\n2,positive\n3,\n"):
        graph = upload(None, BUYS, labels=labels, **SPACES).graph
        assert graph.ids.filter(graph.labels == 0).to_list() == ["user:2"]
    assert refusal(None, BUYS, labels="id\n2\n", **SPACES).code == "ambiguous_id_space"


@pytest.mark.parametrize(
    ("rows", "options", "first", "doubt"),
    [
        ("0,1\n1,2", {}, "0", False),
        ("1,2\n2,3", {}, "1", False),
        ("1,2", {}, "0", True),
        ("1,2", {"first_row": 1}, "1", False),
    ],
)
@pytest.mark.parametrize(
    "features",
    [
        "0.5,4.5\n1.5,3.5\n2.5,2.5\n",
        written(lambda file: np.save(file, [[0.5, 4.5], [1.5, 3.5], [2.5, 2.5]])),
    ],
    ids=["text", "npy"],
)
def test_rows_without_ids_count_from_0_or_1(features, rows, options, first, doubt):
    result = upload(None, "source,target\n" + rows, features, **options)
    assert result.graph.ids[0] == first
    assert list(features_of(result.graph).values()) == [[0.5, 1.5, 2.5], [4.5, 3.5, 2.5]]
    assert ("would also fit" in messages(result)) == doubt
    assert labels_of(result.graph) == [None] * 3
