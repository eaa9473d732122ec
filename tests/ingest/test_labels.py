"""The `labels` part, ways to spell classes, prose, and the traps that an upload warns of."""

import numpy as np
import polars as pl
import pytest

from steadygraph.graphs.meaning import sought_class
from steadygraph.graphs.storage import fingerprint, load_graph, save_graph
from steadygraph.store.uploaded_nodes import uploaded_nodes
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


def beside(header, *cells):
    """A `labels` part for the ring's first 24 nodes, whose cells go round."""
    rows = (f"n{row},{cells[row % len(cells)].format(row)}" for row in range(24))
    return "\n".join([f"id,{header}", *rows])


def first_nodes(graph):
    return uploaded_nodes(graph, ["n0", "n1", "n2"], 0, 3)[0]


@pytest.mark.parametrize(
    ("labels", "name", "remarks"),
    [
        (beside("fraud_type", "mule", "scam"), "positive", ["mule", "scam", "mule"]),
        (beside("fraudType", "romance", "APP", ""), "positive", ["romance", "APP", None]),
        (beside("category", "mule", "scam", "other"), "positive", ["mule", "scam", "other"]),
        (beside("label", "mule", "scam"), "positive", ["mule", "scam", "mule"]),
        (beside("label", "fraud", "mule"), "fraud", [None, "mule", None]),
        (beside("label", "Fraud", "fraud", "fraud "), "fraud", [None] * 3),
        (beside("reason", "paid out", "rang us"), "positive", ["paid out", "rang us", "paid out"]),
        (beside("typology", "fan-in", "cycle"), "positive", ["fan-in", "cycle", "fan-in"]),
        (beside("status", "open", "closed"), "positive", [None] * 3),
        (beside("source", "police", "customer"), "positive", [None] * 3),
        (beside("amount_lost", "0", "100"), "positive", [None] * 3),
        (beside("fraud_score,case_id", "1,7", "2,8"), "positive", [None] * 3),
        (
            beside(
                "case_id,amount_lost,analyst,status,source,fraud_type,sar_filed",
                "{},5,ann,confirmed,rule,mule,yes",
                "{},9,bo,frozen,call,scam,no",
            ),
            "positive",
            ["mule", "scam", "mule"],
        ),
    ],
    ids=range(13),
)
def test_a_bad_list_is_one_class_whatever_stands_beside_its_ids(labels, name, remarks):
    result = upload(None, RING, labels=labels)
    assert (result.profile["classes"], result.warnings) == ({name: 24}, [])
    assert [node.remark for node in first_nodes(result.graph)] == remarks


@pytest.mark.parametrize(
    ("labels", "classes", "sought", "warns"),
    [
        (beside("label", "good", "mule", "scam"), "good mule scam", None, False),
        (beside("fraud_type", "legit", "mule", "scam"), "legit mule scam", None, False),
        (beside("is_fraud,fraud_type", "1,mule", "0,"), "0 1", "1", False),
        (beside("is_legit,reason", "1,rang us", "0,mule"), "0 1", "0", False),
        (beside("is_fraud", "TRUE", "true", "true", "1", "no"), "no true", "true", False),
        (beside("label", "no fraud", "No_Fraud", "no fraud", "x"), "no fraud|x", "x", False),
        (
            beside("fraud_type,status", "mule,confirmed", "scam,false positive"),
            "confirmed|false positive",
            "confirmed",
            False,
        ),
        (beside("reported_as_fraud,analyst", "1,ann", "0,bo"), "0 1", "1", False),
        (beside("case_outcome", "a", "b"), "a b", None, False),
        (beside("status", "Schwindel", "echt"), "Schwindel echt", None, True),
        (beside("schwindel,analyst", "1,ann", "0,bo"), "0 1", None, True),
        (beside("topic", "Theory", "Rules", "Nets"), "Nets Rules Theory", None, True),
        (beside("status", "open", "cleared"), "positive", None, True),
        (beside("zone,analyst", "a,ann", "b,bo"), "positive", None, True),
    ],
    ids=range(14),
)
def test_columns_that_do_hold_classes_or_may(labels, classes, sought, warns):
    result = upload(None, RING, labels=labels)
    assert result.graph.classes == tuple(classes.split("|" if "|" in classes else " "))
    assert (sought_class(result.graph) or [None])[0] == sought
    assert codes(result) == ({"columns_guessed"} if warns else set())


def test_kinds_of_fraud_stay_apart_on_request_or_where_every_node_has_one():
    kinds = beside("fraud_type", "mule", "scam")
    assert upload(None, RING, labels=kinds, label_column="fraud_type").graph.classes[1] == "scam"
    everyone = upload(accounts(label=np.where(FRAUD, "mule", "scam")), RING)
    some = upload(accounts(label=["mule", "scam", *[None] * 98]), RING)
    assert (everyone.graph.classes, some.graph.classes) == (("mule", "scam"), ("positive",))


def test_a_table_of_every_node_is_no_list_of_cases():
    result = upload(labels="id,country\nn1,DE\nn2,DE\nn3,FR\nn4,FR\n")
    assert (result.graph.classes, codes(result)) == (("DE", "FR"), {"columns_guessed"})
    longer = upload(labels=beside("country", "DE", "FR").replace("n1,", "x1,"))
    assert longer.profile["classes"] == {"positive": 3}


def test_a_fraud_type_that_most_rows_lack_marks_only_the_others():
    result = upload(None, RING, labels=beside("fraud_type", "mule", "", "", "scam", "", ""))
    assert (result.profile["classes"], codes(result)) == ({"positive": 8}, {"columns_guessed"})
    assert upload(None, RING, labels=beside("fraud_type", "")).profile["labelled"] == 24
    everyone = upload(labels="id,fraud_type\nn1,mule\nn2,scam\nn3,mule\nn4,\n")
    assert labels_of(everyone.graph) == [*["positive"] * 3, None]


def test_a_node_table_s_classes_have_their_commonest_spelling():
    result = upload(accounts(label=["FRAUD", "Good.", *np.where(FRAUD, "fraud", "good")[2:]]), RING)
    assert (result.profile["classes"], result.warnings) == ({"fraud": 10, "good": 90}, [])
    note = next(column["note"] for column in result.profile["columns"] if column["role"] == "label")
    assert "'FRAUD'" in note


@pytest.mark.parametrize("edge_time", ["{}", "2026-01-05 10:{:02}"])
@pytest.mark.parametrize(
    ("header", "cells", "options", "times"),
    [
        ("found_at", ["3", "7"], {}, [3, 7, 3]),
        ("found_at", ["3.5", "", "7"], {}, [3.5, None, 7]),
        ("gemeldet", ["2026-02-01", ""], {}, ["2026-02-01", None, "2026-02-01"]),
        ("created,reported_on", ["2020-01-01,2026-02-01"], {}, ["2026-02-01"] * 3),
        ("lap,found_at", ["4,9", "5,9"], {"label_time_column": "lap"}, [4, 5, 4]),
    ],
    ids=range(5),
)
def test_a_time_beside_the_ids_is_kept(edge_time, header, cells, options, times, tmp_path):
    rows = (f"n{row},n{row + 1},{edge_time.format(row)}" for row in range(30))
    edges = "\n".join(["source,target,time", *rows])
    result = upload(None, edges, labels=beside(header, *cells), **options)
    assert (result.profile["classes"], result.warnings) == ({"positive": 24}, [])
    assert [column["role"] for column in result.profile["columns"]].count("label_time") == 1
    save_graph(result.graph, tmp_path)
    stored = load_graph(tmp_path)
    assert [node.label_time for node in first_nodes(stored)] == times
    assert first_nodes(stored.subgraph(np.array([1, 0])))[1].label_time == times[0]
    assert fingerprint(stored) == fingerprint(upload(None, edges, labels=beside("note", "x")).graph)


def test_numbers_within_the_edges_times_are_label_times_in_any_language():
    edges = "source,target,time\n" + "".join(f"n{row},n{row + 1},{row}\n" for row in range(30))
    graph = upload(None, edges, labels=beside("gefunden", "{}")).graph
    assert (graph.classes, first_nodes(graph)[2].label_time) == (("positive",), 2)


def test_an_id_that_is_reported_twice_was_known_from_the_first_time():
    graph = upload(labels="id,fraud_type,found_at\nn1,mule,9\nn1,scam,4\nn2,scam,5\n").graph
    assert [(node.remark, node.label_time) for node in first_nodes(graph)] == [
        ("mule", 4),
        ("scam", 5),
    ]


def test_a_label_time_that_cannot_be_read_is_named():
    labels = beside("found_at", *["2026-02-01"] * 23, "soon")
    assert "line 25" in refusal(None, RING, labels=labels, label_time_column="found_at").detail
    assert "line 25" in messages(upload(None, RING, labels=labels))
    vague = upload(None, RING, labels=beside("found_at", "March", "lately"))
    assert (vague.graph.classes, codes(vague)) == (("positive",), {"time_unused"})
    assert refusal(labels="n1", label_time_column="found_at").code == "unknown_column"
    assert refusal(label_time_column="found_at").code == "unknown_column"


@pytest.mark.parametrize(
    ("column", "options"), [("chargeback_date", {}), ("cb", {"label_time_column": "cb"})]
)
def test_a_table_of_events_may_date_its_own_labels(column, options):
    head = f"id,card,amount,time,is_fraud,{column}\n"
    rows = "p1,c1,5,1970-01-02,1,1970-01-09\np2,c1,6,1970-01-03,0,\np3,c2,7,1970-01-04,0,\n"
    first = upload(events=head + rows, entity_columns=["card"], **options)
    graph = upload(events=head + "p4,c2,8,1970-01-05,0,\n", onto=first).graph
    np.testing.assert_array_equal(graph.label_times[:3], [8 * 86_400, np.nan, np.nan])
    assert column not in graph.attributes.others.columns


def test_chances_that_are_not_beside_the_labels_are_refused():
    nodes = "id,p\nn1,0.1\nn2,0.2\nn3,1\nn4,1\n"
    assert "beside" in refusal(nodes, labels="n1", selection_column="p").detail


def test_payments_and_a_bad_list_draw_no_warning_and_have_no_features():
    result = upload(None, "source,target,amount\na,b,1\nb,a,2\na,a,3\n", labels="id\na\n")
    assert (result.warnings, result.profile["features"]) == ([], 0)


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


@pytest.mark.parametrize(
    ("name", "label"), [("known_good.csv", "negative"), ("ids_clean.csv", "positive")]
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_list_that_is_called_good_is_no_list_of_cases(name, label, order):
    lists = [("bad.csv", "id\nn1\n"), (name, "id\nn3\n")][::order]
    assert labels_of(upload(labels=lists).graph) == ["positive", None, label, None]


def test_a_listed_id_in_two_spellings_is_one_id():
    iban = "DE89 3704 0044 0532 0130 00"
    edges = f"source,target\n{iban},n2\n"
    labels = f"id,label\n{iban},fraud\n{iban.replace(' ', '')},good\n"
    assert refusal(edges=edges, labels=labels).code == "duplicate_id"
    waiting = upload(labels=f"id\nn1\n{iban.replace(' ', '')}\n")
    assert upload(edges=edges, onto=waiting).profile["labelled"] == 2


@pytest.mark.parametrize("cells", [("0.5", "0.03"), ("50%", "3 %"), ('"0,5"', '"0,03"')])
def test_the_chance_of_review_is_kept_and_is_no_feature(cells):
    table = "id,p,label\nn1,{},fraud\nn2,{},good\n".format(*cells)
    listed = upload(labels=table, selection_column="p")
    own = upload(table + "n3,0,\nn4,,\n", selection_column="P")
    later = upload(edges=None, labels="id,p,label\nn3,1,good\n", onto=listed)
    for result, third in ((listed, np.nan), (own, np.nan), (later, 1)):
        np.testing.assert_allclose(result.graph.label_chances, [0.5, 0.03, third, np.nan])
        assert "p" not in result.graph.attributes.number_names
    assert "line 2" in refusal(labels="id,p\nn1,30\n", selection_column="p").detail
    assert "'q'" in refusal(labels=table, selection_column="q").detail


def test_dates_as_digits_under_a_bare_participle_are_no_classes():
    graph = upload(labels="id,detected\nn1,20260301\nn2,20260308\nn3,20260308\n").graph
    assert (graph.classes, graph.labels_dated) == (("positive",), True)
