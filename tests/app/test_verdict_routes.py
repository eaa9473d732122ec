import csv
import io

import pytest

from tests.support.http import problem
from tests.support.service import QUICK, small_graph


@pytest.fixture
def graph(service):
    """Of 60 nodes, n40 to n59 have no label."""
    upload = small_graph()
    for node in upload["nodes"][40:]:
        del node["label"]
    return service.upload(upload, name="accounts")


def post(service, graph, body, **options):
    sent = {"files": {"file": ("week.csv", body)}} if isinstance(body, bytes) else {"json": body}
    return service.http.post(f"/v1/graphs/{graph['id']}/verdicts", params=options, **sent)


def log(service, graph, **query):
    items = service.get(f"/v1/graphs/{graph['id']}/verdicts", **query)["items"]
    return [(item["id"], item["label"], item["note"]) for item in items]


def test_the_next_job_trains_on_every_verdict_and_keeps_its_test_nodes(service, graph):
    def splits(job):
        return {row["id"]: row["split"] for row in service.nodes(job)}

    before = service.run(graph, **QUICK)
    items = [{"id": f"n{i}", "label": "ab"[i % 2]} for i in range(40, 60)]
    assert post(service, graph, {"items": items}).status_code == 201
    after = service.run(graph, **QUICK)
    assert splits(after) == splits(before) | {item["id"]: "train" for item in items}

    withdrawal = post(service, graph, {"items": [{"id": "n40", "label": None, "note": "Oops"}]})
    assert withdrawal.json()["total"] == 21
    assert log(service, graph, id="n40") == [("n40", "a", None), ("n40", None, "Oops")]
    repeat = service.run(graph, **after["config"])
    assert (repeat["config"]["verdicts"], service.scores(repeat)) == (20, service.scores(after))

    # The model belongs to the stored graph, whatever verdicts it saw.
    assert splits(service.run(graph, kind="predict", model_id=after["model_id"])) == splits(after)


TABLES = [
    (b"id,label,note\nn41,b,ok\nn42,a,\n", {}),
    ("Week 3\r\n\r\nNote;Verdict;ID\r\nok; B ;n41\r\n;A.;n42\r\n;;\r\n".encode("utf-16"), {}),
    (b"n41\tb\tok\nn42\ta\n", {}),
    (b"rank,account,label,risk,verdict,comment\n1,n41,,.9,b,ok\n2,n43,,.8,,\n3,n42,,.7,a,\n", {}),
    (b"who,was,is,why\nn41,a,b,ok\nn42,b,a,\n", {"label_column": "is", "note_column": "why"}),
    (b'{"items": [{"id": "n41", "label": "b", "note": "ok"}, {"id": "n42", "label": "a"}]}', {}),
]


def test_tables_as_people_save_them_give_the_same_verdicts(service, graph):
    for body, options in TABLES:
        response = post(service, graph, body, **options)
        assert response.status_code == 201, (body, response.text)
    assert log(service, graph) == [("n41", "b", "ok"), ("n42", "a", None)] * len(TABLES)


def test_only_a_word_withdraws_and_only_what_stands(service, graph):
    def added(body, **options):
        answer = post(service, graph, body, **options).json()
        codes = [warning["code"] for warning in answer["warnings"]]
        return [(item["id"], item["label"]) for item in answer["items"]] + codes

    assert added(b"account\nn41\nn43\n", label="b") == [("n41", "b"), ("n43", "b")]
    assert added(b"id,label\nn42,a\nn44,\n") == [("n42", "a")]
    for blank in (b"", b"unknown", b"NULL", b"-"):
        assert added(b"id,label\nn41,%b\nn42,a\n" % blank) == [("n42", "a"), "rows_skipped"]
    assert added(b"id,label\nn41,Withdrawn\nn42,null\n") == [("n41", None), ("n42", None)]
    assert added(b"id,label\nn41,withdrawn\nn50,withdrawn\n") == []
    assert added({"items": [{"id": "n41", "label": None}]}) == []


def test_a_table_says_who_decided_and_what_they_saw(service, graph):
    added = post(service, graph, b"id,label,reviewer,replaces\nn41,a,Ana,\nn42,b,,\n", by="Ben")
    assert [item["by"] for item in added.json()["items"]] == ["Ana", "Ben"]
    stale = post(service, graph, b"id,label,replaces\nn41,b,\nn42,a,B\n")
    assert "Ana decided 'a'" in problem(stale, 409, "verdict_changed")
    assert post(service, graph, b"id,label,replaces\nn41,b,A\nn42,a,B\n").status_code == 201


@pytest.mark.parametrize(
    ("column", "own", "expected"),
    [
        ("label", ["positive"], ["positive", "negative"]),
        ("is_fraud", [0, 1], ["1", "0"]),
        ("is_legit", [0, 1], ["0", "1"]),
        ("label", ["mule", "good"], ["mule", "good"]),
        ("label", ["mule", "shop"], None),
        ("label", ["a", "b"], None),
    ],
)
def test_a_word_stands_for_the_class_that_means_the_same(service, tmp_path, column, own, expected):
    rows = "".join(f"n{i},{own[i % len(own)]}\n" for i in range(8))
    (tmp_path / "labels").write_text(f"id,{column}\n{rows}")
    (tmp_path / "edges").write_text(
        "source,target\n" + "".join(f"n{i},n{i + 1}\n" for i in range(20))
    )
    graph = service.upload({path.name: path for path in tmp_path.iterdir()}, label_column=column)
    answer = post(service, graph, b"id,verdict\nn10,Fraud\nn11,not fraud\n").json()
    if expected is None:
        assert answer["code"] == "unknown_class"
    else:
        assert [item["label"] for item in answer["items"]] == expected


def test_the_log_as_csv_is_safe_in_a_spreadsheet_and_comes_back_the_same(service):
    ids = ["+4915112345678", "=1+1", "@home", "'+49", "-7", "plain"]
    upload = {"edges": [[node, "hub"] for node in ids]}
    first, second = service.upload(upload), service.upload(upload)
    path = f"/v1/graphs/{first['id']}/verdicts?format=csv"
    assert service.http.get(path).text == "id,label,note,by,created_at,graph_id,entry\n"
    items = [{"id": node, "label": "+bad", "note": '=A1,"x"', "by": "@ana"} for node in ids]
    post(service, first, {"items": [*items, {"id": "plain", "label": None}]})
    saved = service.http.get(path)
    cells = [cell for row in csv.reader(io.StringIO(saved.text)) for cell in row]
    assert [cell for cell in cells if cell.startswith(tuple("=+-@"))] == ["-7"]
    assert post(service, second, saved.content).json()["items"][0]["by"] == "@ana"
    assert log(service, second) == log(service, first)
    assert "7 verdicts" in problem(service.http.delete(f"/v1/graphs/{first['id']}"), 409)


def test_bad_verdicts_name_their_cause_and_store_nothing(service, graph):
    good = {"id": "n41", "label": "b"}
    for body, code, cause in [
        ({"items": [good, {"id": "n99", "label": "a"}]}, "unknown_node", "'n99'"),
        ({"items": [{"id": 7, "label": "a"}]}, "unknown_node", "the right graph? Its ids"),
        ({"items": [good, {"id": "n1", "label": "c"}]}, "unknown_class", "are 'a', 'b'"),
        ({"items": [good, {"id": "n1"}]}, "invalid_request", "label"),
        ({"items": [good | {"notes": ""}]}, "unknown_field", "notes"),
        ({"items": []}, "invalid_request", "items"),
        (b"id,label\nn41,b\nn99,a\n", "unknown_node", "line 3 of week.csv"),
        (b"id,label\nn41,b\nn42,maybe\n", "unknown_class", "line 3 of week.csv is 'maybe'"),
        (b"id\nn41\nn42\n", "unknown_column", "label=a"),
        (b"id,label\nn41,\n", "empty_file", "no verdict"),
    ]:
        problem = post(service, graph, body).json()
        assert (problem["status"], problem["code"]) == (422, code), problem
        assert cause in problem["detail"]
    assert log(service, graph) == []
    assert post(service, {"id": "g_" + "0" * 16}, {"items": [good]}).status_code == 404
