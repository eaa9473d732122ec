import pytest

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
    assert (repeat["config"]["verdicts"], service.nodes(repeat)) == (20, service.nodes(after))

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


def test_a_blank_withdraws_only_where_it_cannot_mean_not_reviewed(service, graph):
    def added(body, **options):
        answer = post(service, graph, body, **options).json()
        return [(item["id"], item["label"]) for item in answer["items"]]

    assert added(b"account\nn41\nn43\n", label="b") == [("n41", "b"), ("n43", "b")]
    assert added(b"id,label\nn41,\nn42,a\nn44,\n") == [("n42", "a")]
    assert added(b"id,risk,label\nn41,0.9,\nn42,0.8,null\n") == [("n42", None)]
    assert added(b"id,label\nn41,\nn42,a\n") == [("n41", None), ("n42", "a")]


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
