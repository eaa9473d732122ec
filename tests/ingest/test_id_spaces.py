"""Neo4j exports whose node types number their ids separately."""

import pytest

from tests.support.uploads import codes, edges_of, refusal, upload, zipped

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
    assert "id_spaces" in codes(result)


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
