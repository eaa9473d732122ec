"""Transactions, and the tables around them, as fraud teams export them."""

import pytest

from steadygraph.config.upload import Limits
from steadygraph.graphs.storage import fingerprint, save_graph
from steadygraph.workers.verdict_reader import read_verdict_file
from tests.support.uploads import codes, edges_of, labels_of, refusal, rows_of, upload, zipped

USERS = "users.csv", "id,age\n1,30\n2,41\n3,52\n4,28\n5,33\n"
SHOPS = "shops.csv", "id,size\n1,7\n2,9\n"
PAYMENTS = "pay.csv", "user_id,shop_id,amount\n1,1,5.5\n3,2,7\n3,1,2\n"
TRANSFERS = "sender,receiver,amount,date\nA1,A2,5,2026-03-01\nA2,A3,6,2026-03-02\n"


def ends_of(result):
    return [(row["source"], row["target"]) for row in rows_of(result.graph)]


@pytest.mark.parametrize("names", ["account,counterparty", "Account,Account", "Account,Account.1"])
def test_ends_are_found_among_other_columns(names):
    pairs = [(f"A{at}", f"A{(7 * at + 1) % 30}") for at in range(30)]
    lines = [f"T{at},{at}.5,{a},{b},EUR,EUR" for at, (a, b) in enumerate(pairs)]
    header = f"reference,amount,{names},paid in,received in"
    assert ends_of(upload(edges="\n".join([header, *lines]))) == pairs


@pytest.mark.parametrize("options", [{}, {"source_type": "users", "target_type": "shops"}])
def test_an_end_named_after_no_table_keeps_the_spaces_apart(options):
    friends = "friends.csv", "user_id,friend_id\n1,2\n1,3\n2,4\n4,5\n"
    result = upload([USERS, SHOPS], [PAYMENTS, friends], **options)
    assert result.profile["node_types"] == {"users": 5, "shops": 2}
    assert {("users:1", "shops:1"), ("users:1", "users:2")} <= set(ends_of(result))
    assert "id_spaces" in codes(result)


@pytest.mark.parametrize("last", ["A3,D1", "A2,D1"])
def test_a_table_that_joins_two_others_is_edges(last):
    members = {
        "accounts.csv": "account_id,age\nA1,30\nA2,41\nA3,52\n",
        "devices.csv": "device_id,os\nD1,ios\nD2,android\n",
        "logins.csv": f"account_id,device_id\nA1,D1\nA2,D2\n{last}\n",
        "transfers.csv": TRANSFERS,
    }
    profile = upload(file=("export.zip", zipped(members))).profile
    assert profile["node_types"] == {"accounts": 3, "devices": 2}
    assert profile["edge_types"] == {"transfers": 2, "logins": 3}


@pytest.mark.parametrize(
    "text",
    [
        "1 2 5 4\n2 3 1 2\n3 4 2 4\n4 5 3 4\n5 1 5 3\n",
        "0,1,1,0\n1,2,1,1\n2,3,1,1\n3,4,1,1\n4,5,0,0\n",
        "0 1 1\n1 2 1 1\n2 3\n3 4\n4 5 1 0\n",
    ],
)
def test_attributes_that_look_like_ids_leave_an_edge_list_as_it_is(text):
    pairs = {tuple(sorted(line.replace(",", " ").split()[:2])) for line in text.splitlines()}
    assert set(edges_of(upload(edges=text).graph)) == pairs


def test_a_small_square_names_its_other_reading():
    text = "0 1 2 5\n2 0 1 6\n1 2 0 7\n3 1 4 0\n"
    assert any("layout=edge_list" in warning.message for warning in upload(edges=text).warnings)


@pytest.mark.parametrize(
    ("name", "cell", "time"),
    [
        ("date", 46082.25, "2026-03-01T06:00:00Z"),
        ("date", 20260301, "2026-03-01"),
        ("date", 31012026, "2026-01-31"),
        ("time", 46082.25, 46082.25),
        ("date", 12, 12),
        ("date", 1772357400, 1772357400),
    ],
)
def test_dates_that_arrive_as_numbers(name, cell, time):
    assert rows_of(upload(edges=f"from,to,{name}\na,b,{cell}\n").graph)[0]["time"] == time


def test_another_name_for_the_time_makes_no_type_of_edge():
    edge = {"source": "A3", "target": "A1", "amount": 9, "time": "2026-03-04"}
    result = upload(file={"edges": [edge]}, onto=upload(edges=TRANSFERS))
    assert rows_of(result.graph)[-1] == edge


def test_a_file_of_verdicts_finds_its_id_space(tmp_path):
    save_graph(upload([USERS, SHOPS], [PAYMENTS]).graph, tmp_path / "graph")
    (file := tmp_path / "sent").write_text("shop_id,verdict\n1,fraud\n")
    request = {"path": file, "name": "v.csv", "graph_folder": tmp_path / "graph"}
    answer = read_verdict_file(request | {"options": {}, "current": {}}, Limits())
    assert answer["items"] == [{"id": "shops:1", "label": "fraud", "note": None, "by": None}]


def test_known_ids_may_stand_on_one_line():
    edges = TRANSFERS + "A3,A4,1,2026-03-03\n"
    result = upload(edges=edges, labels="A1, A2, A4\n")
    assert labels_of(result.graph) == ["positive", "positive", None, "positive"]


def test_a_column_of_another_type_is_not_missing():
    assert "missing_values" not in codes(upload([USERS, SHOPS], [PAYMENTS], missing="error"))
    shops = "shops.csv", "id,size\n1,7\n2,\n"
    detail = refusal([USERS, shops], [PAYMENTS], missing="error").detail
    assert "1 missing value, the first on line 3 of shops.csv" in detail


def test_amounts_keep_their_digits_in_a_table_that_was_first_taken_for_nodes():
    # So many columns are parsed as they are read, as those of a large file are.
    rows = (f"{at},x,A{at},A{at + 1}" + ",1566.79" * 50 for at in range(12))
    header = "step,note,sender,receiver," + ",".join(f"sum{at}" for at in range(50))
    paid, bad = "\n".join(["Payments", "", header, *rows]), "A1\nA2\n"
    meant = upload(edges=paid, labels=bad)
    assert rows_of(meant.graph)[0]["sum1"] == 1566.79
    names = "payment_features.csv", "payments_content.csv"
    archives = [upload(file=zipped({name: paid, "bad.txt": bad})) for name in names]
    for result in (upload(paid, bad), *archives):
        assert fingerprint(result.graph) == fingerprint(meant.graph)
        assert [w.code for w in result.warnings] == [w.code for w in meant.warnings]
    assert refusal(edges=paid, onto=upload(paid, bad)).code == "duplicate_append"


def test_a_name_that_each_end_has_is_numbered_as_pandas_does():
    rows = "\n2026-03-01,010,A1,010,A2,5\n2026-03-02,010,A2,020,A3,6\n"
    meant = upload(edges="date,Bank,Account,Bank.1,Account.1,sum" + rows, labels="A1\n")
    paid = "date,Bank,Account,Bank,Account,sum" + rows
    for result in (upload(paid, "A1\n"), upload(file=paid, labels="A1\n")):
        assert ends_of(result) == [("A1", "A2"), ("A2", "A3")]
        assert fingerprint(result.graph) == fingerprint(meant.graph)
    assert ends_of(upload(edges=paid, source_column="Account.1"))[0] == ("A2", "A1")
    assert refusal(edges="source,target,target\na,b,c\n").code == "duplicate_column"


@pytest.mark.parametrize("key", ["id", "user_id", "number"])
@pytest.mark.parametrize(
    ("ends", "warns"),
    [("user_id,product_id", True), ("user_id,friend_id", False), ("source,target", False)],
)
def test_another_thing_with_the_ids_of_the_only_node_table(key, ends, warns):
    users = "users.csv", USERS[1].replace("id", key)
    assert ("id_spaces" in codes(upload(users, f"{ends}\n1,3\n2,3\n"))) == warns


@pytest.mark.parametrize(
    ("header", "first"),
    [
        ("review_id,reviewerID,asin", ("1", "B000")),
        ("order_id,user_id,item_id", ("1", "B000")),
        ("employee_id,manager_id,office", ("0", "1")),
    ],
)
def test_a_row_s_own_id_is_no_end(header, first):
    rows = (f"{at},{at // 3 + 1},B00{at % 25},{at % 5}" for at in range(60))
    assert ends_of(upload(edges="\n".join([f"{header},stars", *rows])))[0] == first


def test_ends_that_come_first_win_over_later_ids():
    rows = (f"{at % 9},{at % 7},{at},{at % 3},{at % 4}" for at in range(30))
    edges = "\n".join(["account,counterparty,payment_id,device_id,branch_id", *rows])
    assert ends_of(upload(edges=edges))[8] == ("8", "1")


@pytest.mark.parametrize("spelling", ["0{}/09/2022", "09/0{}/2022"])
def test_dates_in_doubt_fall_among_the_others_of_their_column(spelling):
    dates = [form.format(day) for day in (1, 2, 3) for form in ("2022-09-0{}", spelling)]
    result = upload(edges="\n".join(["source,target,date", *(f"a,b,{date}" for date in dates)]))
    assert {str(row["time"])[:7] for row in rows_of(result.graph)} == {"2022-09"}
    assert "ambiguous_date" in codes(result)
