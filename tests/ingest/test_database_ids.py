"""Neo4j exports: id spaces, composite ids, typed columns and several labels."""

import pytest

from tests.support.uploads import edges_of, features_of, labels_of, refusal, upload, zipped

OWNS = ":START_ID(Person),:END_ID(Account),:TYPE\n1,1,OWNS\n1,2,OWNS\n2,2,OWNS\n"
OWNED = {("Account:1", "Person:1"), ("Account:2", "Person:1"), ("Account:2", "Person:2")}


@pytest.mark.parametrize(
    ("people", "accounts"),
    [
        ("id:ID(Person),:LABEL\n1,P\n2,P\n", "id:ID(Account),:LABEL\n1,A\n2,A\n"),
        ("person:ID(Person),age:int\n1,30\n2,40\n", "account:ID(Account),sum:float\n1,3\n2,4\n"),
    ],
)
def test_an_id_in_two_spaces_is_two_nodes(people, accounts):
    result = upload(file=zipped({"people.csv": people, "accounts.csv": accounts, "owns.csv": OWNS}))
    assert set(result.graph.ids) == {"Person:1", "Person:2", "Account:1", "Account:2"}
    assert set(edges_of(result.graph)) == OWNED


def test_relationships_alone_keep_their_spaces():
    assert set(edges_of(upload(edges=OWNS).graph)) == OWNED


def test_an_end_in_a_space_without_nodes_is_unknown():
    assert "'Account:1' on line 2" in refusal("id:ID(Person),age:int\n1,30\n2,40\n", OWNS).detail


def test_ids_that_no_other_space_has_stay_as_they_are():
    members = {
        "people.csv": "person:ID(Person),age:int\np1,30\np2,40\n",
        "accounts.csv": "account:ID(Account),sum:float\na1,3\n",
        "owns.csv": ":START_ID(Person),:END_ID(Account)\np1,a1\np2,a1\n",
    }
    assert set(edges_of(upload(file=zipped(members)).graph)) == {("a1", "p1"), ("a1", "p2")}


@pytest.mark.parametrize(
    ("nodes", "edges", "ends"),
    [
        (":ID,:ID\naa,11\nbb,22\n", ":START_ID,:END_ID\naa11,bb22\n", ("aa11", "bb22")),
        (
            "bank:ID(A),number:ID(A)\n1,11\n11,1\n",
            ":START_ID(A),:START_ID(A),:END_ID(A),:END_ID(A)\n1,11,11,1\n",
            ("11|1", "1|11"),
        ),
    ],
)
def test_a_composite_id_is_written_as_the_edges_need_it(nodes, edges, ends):
    assert set(edges_of(upload(nodes, edges).graph)) == {ends}


def test_text_stays_text_and_labels_have_no_order():
    nodes = ":ID,zip:string,codes:string[],:LABEL\n"
    nodes += "n1,10,1;2,A;B\nn2,10,3;4,B;A\nn3,20,1;2,A\nn4,10,1;2,A\n"
    graph = upload(nodes, ":START_ID,:END_ID,mcc:string\nn1,n2,5411\nn2,n3,5411\n").graph
    assert features_of(graph)["zip"] == ["10", "10", "20", "10"]
    assert features_of(graph)["codes"][1] == ["3", "4"]
    assert labels_of(graph) == ["A;B", "A;B", "A", "A"]
    assert list(graph.edge_rows.categories) == ["mcc"]


def test_a_header_file_may_be_sent_as_a_part_and_must_find_its_data():
    nodes = [("head.csv", "id:ID,age:int\n"), ("head-1.csv", "a,30\nb,x\nc,4\nd,5\n")]
    assert "line 2 of head-1.csv" in refusal(nodes, ":START_ID,:END_ID\na,b\n").detail
    members = {"a_header.csv": ":ID", "b.csv": "1\n2\n", "c.csv": "1,2\n"}
    assert "a_header.csv holds only a header" in refusal(file=zipped(members)).detail
