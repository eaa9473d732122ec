"""More nodes, edges and labels on top of a stored graph."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from steadygraph.graphs.log import Log
from steadygraph.graphs.meaning import sought_class
from steadygraph.graphs.storage import fingerprint
from steadygraph.graphs.verdicts import with_verdicts
from steadygraph.store.uploaded_nodes import uploaded_nodes
from tests.support.uploads import (
    NODES,
    PATH,
    codes,
    edges_of,
    features_of,
    in_order_of,
    labels_of,
    npz,
    refusal,
    rows_of,
    upload,
)

PAID = "payer,payee,sum,time\nn1,n2,5,2026-01-05\nn2,n3,7,2026-01-06\n"


def append(onto, nodes=None, edges=None, **arguments):
    return upload(nodes, edges, onto=onto, **arguments)


def weeks(seed):
    """Nodes, edges and labels, each as three weeks' worth."""
    random = np.random.default_rng(seed)
    ids = pl.Series("id", random.permutation(60)).cast(str)
    ids = ids if seed % 2 else "n" + ids
    nodes = pl.DataFrame(
        {
            "id": ids,
            "age": random.integers(18, 80, 60),
            "type": [*random.choice(["card", "shop"], 50), *["bank"] * 10],
            "time": [f"2026-01-{day:02}" for day in random.integers(1, 29, 60)],
            "note": [f"opened at branch number {row} today" for row in range(60)],
        }
    )
    known = np.repeat([40, 50, 60], 30)
    edges = pl.DataFrame(
        {
            "source": ids.gather(random.integers(known)),
            "target": ids.gather(random.integers(known)),
            "weight" if seed % 3 == 2 else "amount": random.lognormal(size=90).round(2),
            "type": [*random.choice(["wire", "pos"], 80), *["atm"] * 10],
            "time": [f"2026-02-{day:02} 10:00" for day in random.integers(1, 29, 90)],
            "tx_id": np.arange(90),
        }
    )
    used = pl.concat([edges["source"][:30], edges["source"][60:]]).unique(maintain_order=True)
    labels = pl.DataFrame({"id": used, "label": random.choice(["good", "fraud"], len(used))})
    labels[-1, "label"] = "abuse"
    return {
        "nodes": [nodes[:40], nodes[40:50], nodes[50:]],
        "edges": [edges[:30], edges[30:60], edges[60:]],
        "labels": [labels[:8], labels[8:12], labels[12:]],
    }


@pytest.mark.parametrize(
    ("seed", "kind"), list(enumerate(["listed", "edges alone", "created", "spaces", "edges alone"]))
)
def test_appending_equals_uploading_everything_at_once(seed, kind):
    parts, options = weeks(seed), {}
    if kind == "created":
        parts["nodes"], options = [parts["nodes"][0][:35]], {"unknown_nodes": "create"}
    elif kind != "listed":
        del parts["nodes"]
    if kind == "spaces":
        options = {"source_type": "user", "target_type": "shop"}
        parts["labels"] = [part.rename({"id": "user"}) for part in parts["labels"]]
    whole = upload(**{name: pl.concat(each).write_csv() for name, each in parts.items()}, **options)
    first = grown = upload(**{name: each[0].write_csv() for name, each in parts.items()}, **options)
    for week in (1, 2):
        grown = append(
            grown, **{name: each[week].write_csv() for name, each in parts.items() if each[week:]}
        )

    assert fingerprint(in_order_of(grown.graph, whole.graph)) == fingerprint(whole.graph)
    assert rows_of(grown.graph) == rows_of(whole.graph)
    assert grown.profile | {"columns": 0} == whole.profile | {"columns": 0}
    old = grown.graph.ids.is_in(first.graph.ids.implode()).to_numpy()
    assert grown.graph.ids.head(first.graph.node_count).equals(first.graph.ids)
    pinned = np.array(labels_of(replace(grown.graph, labels=grown.graph.first_labels)))
    assert (pinned[old].tolist(), set(pinned[~old]) - {None}) == (labels_of(first.graph), set())


def test_new_rows_are_read_with_the_first_upload_s_options_and_kinds():
    nodes = "account,zip,vip,bad,secret\nn1,A1,Y,0,x\nn2,B2,N,1,y\n"
    edges = "x;y;sum;day\nn1;n2;1.200,5;31/01/2026\n"
    options = {"id_column": "account", "label_column": "bad", "ignore_columns": ["secret"]}
    first = upload(nodes, edges, source_column="y", target_column="x", **options)
    graph = append(
        first,
        "ACCOUNT,Zip,vip,bad,secret\nn3,77,N,-1,z\n",
        "x\ty\tSum\tday\nn1\tn3\t1.300\t01/02/2026\n",
    ).graph
    assert features_of(graph) == {"vip": [1, 0, 0], "zip": ["A1", "B2", "77"]}
    assert labels_of(graph) == ["0", "1", None]
    assert rows_of(graph)[1] == {"source": "n3", "target": "n1", "sum": 1300, "time": "2026-02-01"}


def test_a_label_waits_for_its_node():
    first = upload(None, PAID, labels="n1\nn7\n")
    graph = append(first, edges="payer,payee,sum,time\nn7,n1,1,2026-01-09\n").graph
    assert labels_of(graph) == ["positive", None, None, "positive"]


def test_a_table_of_another_kind_is_a_new_type_and_next_week_s_file_is_not():
    grown = upload(None, ("payments.csv", PAID))
    grown = append(grown, edges=("logins.csv", "source,target,app\nn1,d1,web\n"))
    grown = append(grown, edges=("week2.csv", "payer,payee,sum,time\nn3,n1,2,2026-01-12\n"))
    assert grown.profile["edge_types"] == {"logins": 1, "payments": 3}


def test_known_nodes_may_be_listed_again_or_described_at_last():
    first = upload(NODES, PAID + "n3,n5,1,2026-01-07\n", unknown_nodes="create")
    result = append(first, "id,f1,f2\nn1,0.5,4\nn5,9,8\nn6,7,\n")
    assert dict(zip(result.graph.ids, features_of(result.graph)["f1"], strict=True)) == {
        "n1": 0.5,
        "n2": 1.5,
        "n3": 2.5,
        "n4": 3.5,
        "n5": 9,
        "n6": 7,
    }
    assert result.profile["node_types"] == {}


def test_sparse_features_and_a_split_carry_on():
    def nodes(*rows):
        return [{"id": name, "features": {str(at): 1}, "split": part} for name, at, part in rows]

    first = upload(nodes(("n1", 99, "train"), ("n2", 3, "test")), "source,target\nn1,n2")
    graph = append(first, nodes(("n3", 5, None), ("n2", 3, "train"))).graph
    assert graph.attributes.numbers.indices.tolist() == [99, 3, 5]
    assert graph.split.tolist() == [1, 3, 0]


def test_a_graph_that_kept_only_pairs():
    first = upload(
        NODES, "a,b,sum\nn2,n1,1\nn2,n3,1\nn3,n4,2", source_column="b", weight_column="sum"
    )
    first = replace(first, log=Log.of(replace(first.graph, edge_rows=None, provenance={})))
    result = append(first, "id,f1,f2,label\nn5,1,1,a\n", "a,b,sum,time\nn5,n4,3,7\n")
    assert edges_of(result.graph) == PATH | {("n3", "n4"): 2, ("n4", "n5"): 3}
    assert rows_of(result.graph)[-1] == {"source": "n4", "target": "n5", "sum": 3, "time": 7}
    assert "pairs_only" in codes(result)


def test_the_same_rows_twice_are_noticed():
    first = upload(NODES, PAID)
    assert refusal(None, PAID.replace(",", ";"), onto=first).code == "duplicate_append"
    assert refusal(NODES, None, onto=first).code == "duplicate_append"
    assert append(first, edges=PAID, allow_repeat=True).profile["edge_rows"] == 4
    more = append(first, edges=PAID + "n1,n2,5,2026-01-07\n")
    assert (more.profile["edge_rows"], codes(more)) == (3, {"repeated_rows"})
    assert append(first, edges=PAID, labels="id,label\nn1,b").profile["edge_rows"] == 2


@pytest.mark.parametrize(
    ("header", "first", "second", "count"),
    [
        ("time", ["1", "1"], ["1", "2"], 3),
        ("time", ["1"], ["1", "1"], 2),
        ("time", ["1", ""], ["1", "", "2"], 4),
        ("time", ["2026-01-05 10:00:00"], ["2026-01-05T10:00:00", "2026-01-06T10:00:00"], 2),
        ("amount", ["1"], ["1", "2"], 3),
        ("time,amount", ["1,5"], ["1,6"], 2),
        ("time,tx_id", ["1,t1"], ["1,t1", "1,t2"], 2),
        ("time,index", ["1,0", "2,1"], ["2,0", "3,1"], 3),
    ],
)
def test_rows_that_two_files_share_are_stored_once(header, first, second, count):
    files = [
        (f"{at}.csv", "\n".join([f"source,target,{header}", *(f"a,b,{row}" for row in rows)]))
        for at, rows in enumerate((first, second))
    ]
    at_once, grown = upload(None, files), append(upload(None, files[0]), edges=files[1])
    assert at_once.profile["edge_rows"] == grown.profile["edge_rows"] == count
    assert upload(None, files, allow_repeat=True).profile["edge_rows"] == len(first + second)


def overlapping_files(seed):
    """Three exports of payments whose periods overlap, and three lists of cases."""
    random = np.random.default_rng(seed)
    payments = pl.DataFrame(
        {
            "source": [f"n{node}" for node in random.integers(0, np.arange(120) // 20 + 3)],
            "target": [f"n{node}" for node in random.integers(0, 3, 120)],
            "weight" if seed % 3 else "amount": random.choice([5.5, 9.0], 120),
            "time": np.sort(random.integers(1, 12, 120)),
        }
    )
    periods = [
        payments.filter(pl.col("time").is_between(*ends)) for ends in ((1, 5), (4, 8), (2, 11))
    ]
    exports = [part.sample(fraction=0.8, shuffle=True, seed=seed) for part in periods]
    columns = {
        "fraud_type": ["mule", "scam"],
        "label": ["fraud", "Fraud", "mule"],
        "verdict": ["FRAUD", "legit"],
        "is_fraud": ["0", "1"],
        "is_legit": ["yes", "no"],
    }
    lists = [
        pl.DataFrame(
            {
                "id": [f"n{node}" for node in (0, *random.choice(range(1, 8), 3, replace=False))],
                name: random.choice(columns[name], 4),
                "found_at": random.integers(1, 20, 4),
            }
        )
        for name in map(str, random.choice(list(columns), 3))
    ]
    return exports, lists


@pytest.mark.parametrize("seed", range(20))
def test_appends_of_overlapping_files_equal_one_upload_of_them_all(seed):
    exports, lists = overlapping_files(seed)
    edges, labels = (
        [(f"{name}{week}.csv", part.write_csv()) for week, part in enumerate(parts)]
        for name, parts in (("payments", exports), ("cases", lists))
    )
    whole, grown = upload(None, edges, labels=labels).graph, None
    for week in range(3):
        grown = append(grown, edges=edges[week], labels=labels[week])

    grown = in_order_of(grown.graph, whole)
    assert fingerprint(grown) == fingerprint(whole)
    assert uploaded_nodes(grown, None, 0, 99) == uploaded_nodes(whole, None, 0, 99)
    assert len(whole.classes) == 1 or sought_class(whole)
    first, second, third = (Counter(part.rows()) for part in exports)
    stored = Counter(tuple(row[name] for name in exports[0].columns) for row in rows_of(whole))
    assert stored == first | second | third


def test_shared_rows_are_found_among_rows_that_are_dropped():
    first, second = "n1,n9,1\nn9,n1,1\nn1,n2,2\n", "n1,n2,2\nn1,n2,2\nn2,n3,3\n"
    files = [
        (f"{len(rows)}{at}.csv", "source,target,time\n" + rows)
        for at, rows in enumerate((first, second))
    ]
    assert upload(NODES, files, unknown_nodes="drop").profile["edge_rows"] == 3


@pytest.mark.parametrize(
    ("parts", "code"),
    [
        ({"edges": "payer,payee\nn1,n9\n"}, "unknown_node"),
        ({"labels": "id,label\nn9,a\n"}, "unknown_node"),
        ({"nodes": "id,f1,as_of\nn1,9,4\n"}, "invalid_time"),
        ({"nodes": "name,f1,f2\nn5,9,4\n"}, "no_id_column"),
        ({"nodes": "id,f1,f2\n"}, "duplicate_append"),
        ({"nodes": "id,f1,f2\nn5,many,4\n"}, "invalid_number"),
        ({"edges": "payer,payee,time\nn1,n2,17\n"}, "invalid_time"),
        ({"edges": "payer,payee\nn1,n4\n", "edge_columns": ["typo"]}, "unknown_column"),
    ],
)
def test_an_append_that_does_not_fit(parts, code):
    assert refusal(**{"edges": None} | parts, onto=upload(NODES, PAID)).code == code


def test_rows_in_another_format_are_no_new_type():
    first = upload(file=npz(edge_index=[[0], [1]], x=np.eye(2)))
    profile = append(first, [{"id": "2", "features": [1, 2]}], "from,to,sum\n0,2,5\n").profile
    assert (profile["nodes"], profile["node_types"], profile["edge_types"]) == (3, {}, {})


@pytest.mark.parametrize(
    ("first", "later", "labels", "warns"),
    [
        ("n1", "id,is_fraud\nn2,1\nn3,0\nn4,NA", "positive positive negative -", False),
        ("n1", "id,is_fraud\nn2,Yes\nn3,no", "positive positive negative -", False),
        ("n1", "id,is_legit\nn2,0\nn3,1", "positive positive negative -", False),
        ("n1", "id,y\nn2,fraud\nn3,legit", "positive positive legit -", False),
        ("id,y\nn1,1\nn2,0", "id,y\nn3,true\nn4,negative", "1 0 1 0", False),
        ("id,y\nn1,1\nn2,0", "id,approved\nn3,1\nn4,0", "1 0 0 1", False),
        ("id,is_legit\nn1,1\nn2,0", "n3", "1 0 0 -", False),
        ("id,y\nn1,bad", "id,y\nn2,BAD\nn3,good", "bad bad good -", False),
        ("id,y\nn1,1", "id,y\nn2,0", "1 0 - -", False),
        ("id,y\nn1,1", "id,is_good\nn2,1", "1 0 - -", False),
        ("id,y\nn1,fraud", "id,y\nn2,mule\nn3,scam", "fraud fraud fraud -", False),
        ("id,y\nn1,Schwindel", "n2", "Schwindel Schwindel - -", False),
        ("id,y\nn1,good", "id,y\nn2,mule\nn3,scam", "good positive positive -", False),
        ("id,y\nn1,fraud\nn2,ok", "id,y\nn3,mule\nn4,cleared", "fraud ok fraud ok", False),
        ("id,y\nn1,good\nn2,mule\nn3,scam", "id,fraud_type\nn4,Scam", "good mule scam scam", False),
        ("id,y\nn1,shop\nn2,mule\nn3,person", "n4", "shop mule person mule", False),
        ("id,y\nn1,A\nn2,N", "id,y\nn3,F", "A N F -", True),
    ],
)
def test_later_labels_join_the_graph_s_classes(first, later, labels, warns):
    result = append(upload(labels=first), labels=later)
    assert [label or "-" for label in labels_of(result.graph)] == labels.split()
    assert codes(result) == ({"new_classes"} if warns else set())
    at_once = upload(labels=[("a.csv", first), ("b.csv", later)])
    assert fingerprint(result.graph) == fingerprint(at_once.graph)


@pytest.mark.parametrize(
    ("first", "second"), [("fraud", "review"), ("Schwindel", "echt"), ("1", "2"), ("a", "fraud")]
)
def test_an_unclear_second_class_is_refused_until_it_is_confirmed(first, second):
    listed, later = upload(labels=f"id,label\nn1,{first}"), f"id,label\nn2,{second}"
    error = refusal(None, None, labels=later, onto=listed)
    assert (error.code, "label_column" in error.detail) == ("unclear_class", True)
    confirmed = append(listed, labels=later, label_column="label")
    assert (labels_of(confirmed.graph)[:2], confirmed.warnings) == ([first, second], [])


def test_remarks_and_times_outlast_appends_and_wait_for_their_nodes():
    graph = upload(None, PAID, labels="id,fraud_type,found_at\nn2,mule,3\nn0,scam,4\n")
    graph = append(graph, labels="id,label,found_at\nn2,fraud,8\nn3,phishing,9\n")
    graph = append(graph, edges="payer,payee,sum,time\nn0,n1,1,2026-01-09\n").graph
    nodes = uploaded_nodes(graph, ["n0", "n1", "n3"], 0, 9)[0]
    assert [(node.remark, node.label_time) for node in nodes] == [
        (None, None),
        ("phishing", 9),
        ("scam", 4),
    ]
    assert (graph.classes, graph.label_times[1]) == (("positive",), 3)


def test_the_pieces_of_one_spark_table_are_one_labelling():
    names = ["mule", "scam", "good"]
    pieces = [(f"part-0000{at}.csv", f"id,label\nn{at + 1},{names[at]}") for at in range(3)]
    assert labels_of(upload(labels=pieces).graph) == [*names, None]


def test_a_list_takes_the_class_that_says_yes_however_common():
    first = upload(labels="id,y\nn1,1\nn2,1\nn3,0")
    assert labels_of(append(first, labels="n4").graph) == ["1", "1", "0", "1"]


@pytest.mark.parametrize(("bad", "good"), [("1", "0"), ("fraud", "good"), ("mule", "clear")])
def test_a_negative_verdict_becomes_the_class_that_an_append_names(bad, good):
    graph = append(upload(labels=f"id,y\nn1,{bad}"), labels=f"id,y\nn2,{good}").graph
    reviewed = with_verdicts(graph, {"n3": "negative"})
    assert (reviewed.classes, labels_of(reviewed)) == (graph.classes, [bad, good, good, None])


def test_each_column_keeps_its_own_habits():
    header = "id,opened,closed,fee,balance\n"
    rows = 'n1,25/03/2026,03/25/2026,"1,25","$1,000.25"\nn2,26/03/2026,03/26/2026,"2,5",$9\n'
    first = upload(header + rows, "source,target\nn1,n2")
    grown = append(first, header + 'n3,02/04/2026,02/04/2026,"1,234","1,234 USD"\n').graph
    assert grown.attributes.numbers[2].tolist() == pytest.approx([1.234, 1234])
    assert [day.month for day in grown.attributes.others.row(2)] == [4, 2]
    other = refusal(header + "n3,,,1,5 €\n", None, onto=first)
    assert (other.code, "amounts in USD" in str(other)) == ("invalid_number", True)


def test_roles_come_from_the_schema_and_not_from_the_profile():
    first = upload(NODES, "b,a,note\nn1,n2,x\nn2,n3,x\nn3,n1,y")
    first = replace(first, profile=first.profile | {"columns": []})
    assert rows_of(append(first, edges="a,b,note\nn4,n1,x").graph)[-1]["source"] == "n1"
