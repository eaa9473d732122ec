"""Several files or sheets, each finding its part."""

import gzip

import pandas as pd
import pytest

from steadygraph.graphs.graph import SPLIT_NAMES
from tests.support.uploads import (
    EDGES,
    NODES,
    PATH,
    codes,
    edges_of,
    features_of,
    labels_of,
    refusal,
    upload,
    written,
    zipped,
)

PAYMENTS = "day,from_account,to_account\nmon,n1,n2\ntue,n2,n3\nwed,n3,n4\nthu,n4,n5\n"
SHOP = {
    "users": "user,age\nu1,30\nu2,40\n",
    "merchants": "merchant,rating\nm1,4.5\nm2,3.5\n",
    "payments": "user,merchant,amount\nu1,m1,5\nu1,m2,6\nu2,m2,7\n",
    "friends": "one,other\nu1,u2\nu1,u1\n",
    "known_bad": "who\nu2\n",
}


def workbook(sheets):
    def write(file):
        with pd.ExcelWriter(file, engine="xlsxwriter") as book:
            for name, text in sheets.items():
                rows = pd.DataFrame(line.split(",") for line in text.splitlines())
                rows.to_excel(book, sheet_name=name, index=False, header=False)

    return written(write)


def positives(graph):
    return [
        name for name, label in zip(graph.ids, labels_of(graph), strict=True) if label == "positive"
    ]


@pytest.mark.parametrize(
    "file",
    [
        [(f"{name}.csv", text) for name, text in SHOP.items()],
        zipped({f"shop/{name}.csv": text for name, text in SHOP.items()}),
        workbook(SHOP),
    ],
    ids=["parts", "archive", "sheets"],
)
def test_tables_are_types_named_after_their_files(file):
    result = upload(file=file)
    assert result.profile["node_types"] == {"merchants": 2, "users": 2}
    assert result.profile["edge_types"] == {"friends": 2, "payments": 3}
    assert positives(result.graph) == ["u2"]


@pytest.mark.parametrize(
    "labels",
    [
        "n2\nn4\n",
        "id\nn2\nn4",
        "Bad account\nn2\nn4\n",
        "Confirmed in March\n\naccount\nn2\nn4\n",
        "# from the bank\nn2\n\nn4\n",
        ["n2", "n4"],
        {"ids": ["n2", "n4"]},
        {"positive": ["n2", "n4"], "good": ["n1"]},
        {"n2": "positive", "n4": "positive"},
        "n2 positive\nn4 positive\nn1 good\n",
        "account,verdict\nn2,positive\nn4,positive\n",
        workbook({"Sheet1": "suspects\nn2\nn4"}),
    ],
)
def test_labels_however_they_are_written(labels):
    assert positives(upload(edges=PAYMENTS, labels=labels).graph) == ["n2", "n4"]


def test_sheets_go_where_they_are_placed():
    rows = "id,user,merchant\np1,u1,m1\np2,u1,m2\np3,u2,m2\n"
    book = workbook({"A": rows, "B": "id\np2\n", "C": "a,b\n1,2\n", "users": SHOP["users"]})
    sheets = ["A:events", "B:labels", "C:ignored"]
    graph = upload(file=book, sheets=sheets, entity_columns=["user"]).graph
    assert (positives(graph), graph.attributes.number_names) == (["p2"], ("age",))
    assert "sheet 'D'" in refusal(file=book, sheets=["D:labels"]).detail


def test_verdicts_that_are_all_blank_make_no_positives():
    assert positives(upload(edges=PAYMENTS, labels="account,verdict\nn2,\nn4,\n").graph) == []


def test_a_list_of_names_is_not_cut_at_its_spaces():
    edges = "payer,payee\nAnn Lee,Bo Yu\nBo Yu,Cy Do\n"
    assert positives(upload(edges=edges, labels="Ann Lee\nCy Do\n").graph) == ["Ann Lee", "Cy Do"]


@pytest.mark.parametrize(
    "files",
    [
        {"file": [("transfers.csv", PAYMENTS), ("mules.txt", "n2\nn4\n")]},
        {"file": [("a.csv", PAYMENTS), ("b.csv", "n2\nn4\n")]},
        {"file": [("a.csv", PAYMENTS), ("labels.csv", "id,label\nn2,positive\nn4,positive\n")]},
        {"nodes": PAYMENTS, "edges": "n2\nn4\n"},
        {"file": {"nodes": ["n2", "n3", "n4"], "edges": []}, "labels": "n2\nn4\n"},
        {"file": {"edges": [["n2", "n3"], ["n3", "n4"]], "labels": ["n2", "n4"]}},
    ],
)
def test_a_list_of_known_positives_is_found_beside_the_edges(files):
    assert positives(upload(**files).graph) == ["n2", "n4"]


MORE = PAYMENTS + "fri,n5,n6\n"
KNOWN, EVERYONE = "id\nn2\nn4\n", "id\n" + "".join(f"n{at}\n" for at in range(1, 8))
AGES = EVERYONE.replace("\n", ",5\n").replace("id,5", "id,age")


@pytest.mark.parametrize(
    "files",
    [
        {"file": zipped({"zahlungen.csv": MORE, "betrug.csv": KNOWN})},
        {"file": workbook({"Zahlungen": MORE, "Betrug": KNOWN})},
        {"file": workbook({"Konten": AGES, "Zahlungen": MORE, "Betrug": KNOWN})},
        {"file": workbook({"Konten": EVERYONE, "Zahlungen": MORE, "Betrug": KNOWN})},
        {"file": [("g.json", {"edges": [list(pair) for pair in PATH]}), ("betrug.csv", KNOWN)]},
        {"nodes": MORE, "edges": ("betrug.csv", KNOWN)},
        {"nodes": ("betrug.csv", KNOWN), "edges": MORE},
        {"nodes": AGES, "edges": MORE, "features": ("betrug.csv", KNOWN)},
    ],
)
def test_a_column_with_only_some_of_the_ids_lists_known_cases_in_any_language(files):
    assert positives(upload(**files).graph) == ["n2", "n4"]


def test_a_column_with_all_the_ids_lists_the_nodes():
    graph = upload(file=workbook({"Konten": EVERYONE, "Zahlungen": MORE})).graph
    assert (graph.node_count, graph.classes) == (7, ())


@pytest.mark.parametrize("lists", [{"betrug": KNOWN, "gut": "id\nn1\n"}, {"known_good": KNOWN}])
def test_a_list_that_may_be_of_the_good_ones_is_not_taken_for_positives(lists):
    assert "Cannot tell" in refusal(file=workbook({"Zahlungen": MORE} | lists)).detail


def test_a_column_of_classes_alone_still_follows_the_nodes():
    members = {
        "nodes.csv": "id\nn1\nn2\nn3\nn4\n",
        "edges.csv": EDGES,
        "labels.csv": "label\na\na\nb\nb\n",
    }
    assert labels_of(upload(file=zipped(members)).graph) == ["a", "a", "b", "b"]


def test_files_with_the_same_columns_in_any_order_and_case_are_one_table():
    edges = [("may.csv", "source,target\nn1,n2\n"), ("june.csv", "Target,Source\nn3,n2\nn9,n3\n")]
    assert "line 3 of june.csv" in refusal(NODES, edges).detail
    result = upload(NODES, edges, unknown_nodes="drop")
    assert (result.graph.edge_rows.source.tolist(), result.graph.edge_rows.types) == ([0, 1], None)


def test_the_files_of_twitch_sort_themselves(real_data):
    files = [(path.name, path.read_bytes()) for path in (real_data / "files/twitch-ptbr").iterdir()]
    graph = upload(file=files, id_column="new_id", label_column="mature").graph
    assert (graph.node_count, graph.adjacency.nnz // 2, len(graph.classes)) == (1912, 31299, 2)
    assert features_of(graph)["features"][graph.ids.index_of("1058")][:2] == ["89", "1079"]


OGB = {
    "raw/edge": "0,1\n2,1\n",
    "raw/num-node-list": "4\n",
    "raw/num-edge-list": "2\n",
    "raw/node-feat": "0.5,4\n1.5,3\n2.5,2\n3.5,1\n",
    "raw/node-label": "1\n0\nnan\n1\n",
    "raw/edge-feat": "0.25\n7\n",
    "split/time/train": "0\n",
    "split/time/valid": "3\n",
    "split/time/test": "1\n",
    "mapping/nodeidx2paperid": "node idx,paper id\n0,77\n",
}


def ogb(members):
    files = {f"ogbn/{name}.csv.gz": gzip.compress(text.encode()) for name, text in members.items()}
    return zipped(files | {"ogbn/RELEASE_v1.txt": "", "ogbn/processed/data.pt": b"\x80\x02"})


def test_an_ogb_folder():
    result = upload(file=ogb(OGB))
    graph = result.graph
    assert edges_of(graph) == {("0", "1"): 1, ("1", "2"): 1}
    assert list(features_of(graph).values()) == [[0.5, 1.5, 2.5, 3.5], [4, 3, 2, 1]]
    assert labels_of(graph) == ["1", "0", None, "1"]
    assert [SPLIT_NAMES[graph.split[node]] for node in (0, 1, 3)] == ["train", "test", "val"]
    assert graph.edge_rows.numbers["edge_attr[0]"].tolist() == [0.25, 7]
    assert "file_unused" in codes(result)


def test_each_graph_of_an_ogb_folder_has_its_own_numbers():
    several = {
        "raw/edge": "0,1\n0,1\n",
        "raw/num-node-list": "2\n2\n",
        "raw/num-edge-list": "1\n1\n",
    }
    assert set(edges_of(upload(file=ogb(OGB | several)).graph)) == {("0", "1"), ("2", "3")}
    assert "3 lines for 4 nodes" in refusal(file=ogb(OGB | {"raw/node-label": "1\n0\n1\n"})).detail
