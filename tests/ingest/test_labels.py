"""The `labels` part, ways to spell classes, prose, and the traps that an upload warns of."""

import numpy as np
import polars as pl
import pytest

from tests.support.uploads import NODES, codes, labels_of, messages, refusal, upload

RING = "source,target\n" + "".join(f"n{row},n{(row + 1) % 100}\n" for row in range(100))
FRAUD = np.arange(100) % 10 == 0
NOISE = np.random.default_rng(0).normal(size=100)


def accounts(**columns):
    ids = [f"n{row}" for row in range(100)]
    labels = np.where(FRAUD, "fraud", "good")
    return pl.DataFrame({"id": ids, "noise": NOISE, "label": labels} | columns).write_csv()


@pytest.mark.parametrize(
    "labels",
    [
        "n2\nn4\n",
        "bad_account\nn2\nn4\nn2\n",
        "Confirmed, in March\n\naccount\nn2\nn4\n",
        "account,reported,reason\nn2,2026-01-05,mule\nn4,2026-01-06,scam\n",
        "verdict,account\npositive,n4\npositive,n2\n",
        [("a.csv", "n2\n"), ("b.csv", "id,label\nn4,positive\n")],
    ],
    ids=range(6),
)
def test_a_list_of_bad_ids(labels):
    assert labels_of(upload(labels=labels).graph) == [None, "positive", None, "positive"]


def test_a_table_of_labels_may_hold_markers_and_a_split():
    graph = upload(labels="account,is_fraud,split\nn3,1,test\nn1,0,train\nn2,-1,\n").graph
    assert (labels_of(graph), graph.split.tolist()) == (["0", None, "1", None], [1, 0, 3, 0])


def test_labels_replace_those_of_the_node_table():
    result = upload(NODES, labels="id,label\nn1,b\n")
    assert (labels_of(result.graph), codes(result)) == (["b", "a", "b", "b"], {"relabelled"})
    assert labels_of(upload(accounts(), RING, labels="n1\n").graph)[:3] == [
        "fraud",
        "fraud",
        "good",
    ]


def test_a_bad_id_without_edges_is_named_and_does_not_refuse_the_rest():
    result = upload(labels="n9\nn2\n")
    assert (result.profile["nodes"], result.profile["classes"]) == (4, {"positive": 1})
    assert "'n9'" in messages(result)


@pytest.mark.parametrize(
    ("nodes", "labels", "words"),
    [
        (NODES, "id,label\nn1,a\nn9,b\n", "line 3"),
        (None, "id\nN1\n", "there is 'n1'"),
        (None, "id,label\nn1,a\nn1,b\n", "line 2"),
        (None, "id,tier,zone\nn1,a,x\nn2,b,y\n", "label_column"),
        (NODES, "n1\n", "Add a column"),
    ],
)
def test_labels_that_do_not_fit(nodes, labels, words):
    assert words in refusal(nodes, labels=labels).detail


@pytest.mark.parametrize(
    ("header", "cells", "labels"),
    [
        ("label", ["+1", "-1", "-1", ""], ["+1", "-1", "-1", None]),
        ("label", ["+1.0", "-1.0", "1", "0"], ["+1", "-1", "+1", "0"]),
        (
            "label_good,label_fraud",
            ["1,0", "0,1", "0,0", "1.0,0.0"],
            ["good", "fraud", None, "good"],
        ),
        ("y0,y1", ["True,False", "False,True", ",", "True,False"], ["0", "1", None, "0"]),
        ("y", ['"[1, 0, 0]"', '"[0, 0, 1]"', "", '"[0, 1, 0]"'], ["0", "2", None, "1"]),
        ("y0,y1", ["1,1", "0,1", "0,0", "1,0"], [None] * 4),
    ],
)
def test_spellings_of_classes(header, cells, labels):
    rows = (f"n{row + 1},{row},{cell}" for row, cell in enumerate(cells))
    assert labels_of(upload("\n".join([f"id,f,{header}", *rows])).graph) == labels


@pytest.mark.parametrize(
    ("rare", "warns"), [("frad", True), ("godo", True), ("mule", False), ("good2", False)]
)
def test_a_rare_misspelling(rare, warns):
    labels = [rare, *np.where(FRAUD, "fraud", "good")[1:]]
    assert ("misspelling" in messages(upload(accounts(label=labels), RING))) == warns


@pytest.mark.parametrize(
    ("values", "leaks"),
    [
        (np.where(FRAUD, np.arange(100), -1), True),
        (np.where(FRAUD, np.sign(NOISE) * np.arange(1, 101), 0), True),
        (pl.Series(np.where(FRAUD, NOISE, np.nan)).fill_nan(None), True),
        (np.where(FRAUD, np.where(NOISE > 0, "closed", "frozen"), "open"), True),
        ([f"2026-01-{row // 10 + 1:02}" if bad else None for row, bad in enumerate(FRAUD)], True),
        (NOISE + 2 * FRAUD, False),
        (np.arange(100) % 50 == 0, False),
    ],
    ids=range(7),
)
def test_a_column_that_gives_the_label_away(values, leaks):
    result = upload(accounts(score=values), RING)
    assert ("label_leak" in codes(result)) == leaks
    assert "'noise'" not in messages(result)


def test_a_flag_on_the_edges_that_gives_a_list_away():
    rows = (f"n{row},n{(row + 1) % 100},{int(bad)}" for row, bad in enumerate(FRAUD))
    bad_ids = "\n".join(f"n{row}" for row in np.flatnonzero(FRAUD))
    result = upload(None, "\n".join(["source,target,alert", *rows]), labels=bad_ids)
    assert "Edge column 'alert'" in messages(result)


def test_prose_is_found_and_can_be_chosen():
    words = ["red", "old", "big", "new", "wet", "dry", "far", "low", "hot", "raw"]
    pairs = [f"{first} {second}" for first in words for second in words]
    chinese = ["异常转账记录" + chr(0x4E00 + row) for row in range(100)]
    nodes = accounts(
        title=pairs, holder=pairs, 备注=chinese, story=[f"a {pair} boat sank" for pair in pairs]
    )
    assert upload(nodes, RING).graph.attributes.texts.columns == ["title", "备注", "story"]
    assert upload(nodes, RING, text_columns=["holder"]).graph.attributes.texts.columns == ["holder"]
    assert not upload(nodes, RING, text_columns=[""]).graph.attributes.texts.width


def test_types_that_are_the_classes_are_kept_from_the_models():
    result = upload(accounts(type=np.where(FRAUD, "fraud", "good")), RING)
    assert (result.graph.node_types, result.profile["node_types"]) == (
        None,
        {"fraud": 10, "good": 90},
    )


def test_types_spelt_two_ways_and_an_empty_list_draw_warnings():
    result = upload(None, "source,target,type\na,b,wire\nb,c,Wire\n", labels="id,label\na,\n")
    assert {"similar_types", "no_labels"} <= codes(result)


def test_a_database_s_labels_are_types_beside_a_list_of_bad_ids():
    nodes = "id:ID,:LABEL\na,Person\nb,Account\n"
    profile = upload(nodes, ":START_ID,:END_ID\na,b\n", labels="a\n").profile
    assert (profile["classes"], profile["node_types"]) == (
        {"positive": 1},
        {"Account": 1, "Person": 1},
    )


@pytest.mark.parametrize(
    ("name", "warns"), [("isFraud", True), ("Is Laundering", True), ("target_balance", False)]
)
def test_an_edge_column_named_like_an_outcome(name, warns):
    edges = f"source,target,{name}\na,b,0\nb,c,1\nc,d,{0 if warns else 7}\n"
    assert ("label_leak" in codes(upload(edges=edges, labels="b\n"))) == warns
    assert "label_leak" not in codes(upload(edges=edges))
    assert "label_leak" not in codes(upload(edges=edges, labels="b\n", ignore_columns=[name]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"label_column": "flag"}, ["column of the edges", "`labels`", "ignore_columns"]),
        ({"text_columns": ["flag"]}, ["column of the edges", "text_columns"]),
        ({"weight_column": "f1"}, ["column of the nodes", "weight_column"]),
    ],
)
def test_an_option_that_names_a_column_of_the_other_side(options, words):
    detail = refusal(NODES, "source,target,flag\nn1,n2,1\n", **options).detail
    assert [word for word in words if word not in detail] == []


@pytest.mark.parametrize("banks", [("010", "020"), ("10", "20")])
def test_a_column_beside_the_ids_that_may_be_no_class(banks):
    edges = "source,target,From Bank\na,b,{}\nb,c,{}\n".format(*banks)
    bad = "Bank,Account\n{},a\n{},b\n".format(*banks)
    listed = (
        upload(edges=edges, labels=bad),
        upload(None, None, labels=bad, onto=upload(edges=edges)),
    )
    assert [result.profile["classes"] for result in listed] == [{"positive": 2}] * 2
    guessed = upload(edges=edges, labels=bad.replace("Bank", "Tier"))
    assert guessed.graph.classes == banks
    assert "label_column" in messages(guessed)
    assert upload(edges=edges, labels=bad, label_column="Bank").graph.classes == banks
