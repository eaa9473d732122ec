import gzip
import json
import socket

import httpx
import pytest

from tests.support.http import problem, two_rings

NODES = b"id,age,country,note,kind\na,0.1,DE,x,good\nb,,FR,y,bad\nc,3,DE,z,good\nd,4,FR,w,\n"
EDGES = b"source,target\na,b\nb,c\n"
TABLES = {"nodes": ("accounts.csv", NODES), "edges": ("payments.csv", EDGES)}


def stored_ids(service):
    return {graph["id"] for graph in service.http.get("/v1/graphs?limit=10000").json()["items"]}


def test_a_graph_is_stored_listed_and_deleted(service):
    response = service.http.post("/v1/graphs?name=rings", json=two_rings())
    graph = response.json()
    assert response.status_code == 201
    assert graph["name"] == "rings"
    assert graph["created_at"].endswith("Z")
    assert (graph["profile"]["nodes"], graph["profile"]["edges"]) == (12, 13)
    assert graph["profile"]["classes"] == {"left": 6, "right": 6}
    location = response.headers["location"]
    assert service.http.get(location).json() == graph
    assert service.http.get("/v1/graphs?limit=1").json()["items"] == [graph]
    assert service.http.delete(location).status_code == 204
    assert graph["id"] in problem(service.http.get(location), 404)
    problem(service.http.get(f"{location}/nodes"), 404)


def test_a_json_graph_may_name_itself(service):
    body = two_rings() | {"name": "two\x00 rings"}
    for query, name in (("", "two rings"), ("&name=given", "given")):
        assert service.http.post(f"/v1/graphs?dry_run=1{query}", json=body).json()["name"] == name


def test_options_come_from_the_query_and_the_form(service):
    graph = service.http.post(
        "/v1/graphs?label_column=kind", files=TABLES, data={"ignore_columns": ["note"]}
    ).json()
    assert graph["name"] == "accounts"
    page = service.http.get(f"/v1/graphs/{graph['id']}/nodes?limit=2").json()
    assert [(node["id"], node["label"], node["degree"]) for node in page["items"]] == [
        ("a", "good", 1),
        ("b", "bad", 2),
    ]
    assert [node["attributes"] for node in page["items"]] == [
        {"age": 0.1, "country": "DE"},
        {"age": None, "country": "FR"},
    ]
    rest = service.http.get(
        f"/v1/graphs/{graph['id']}/nodes", params={"cursor": page["next_cursor"]}
    )
    assert [node["id"] for node in rest.json()["items"]] == ["c", "d"]
    chosen = service.http.get(f"/v1/graphs/{graph['id']}/nodes?id=d&id=nobody").json()
    assert (chosen["total"], chosen["items"][0]["label"]) == (1, None)


PAYMENTS = b"source,target,type,time,amount\na,s,card,2026-01-05 10:00:00.5,-2.1\n"
PAYMENTS += b"a,s,card,2026-01-06 00:00,7\nb,a,wire,2026-01-07 12:30,\n"


def test_tables_and_labels_are_read_back_renamed_and_appended_to(service):
    files = [
        ("nodes", ("users.csv", b"id,age,date\na,30,2026-01-01\nb,41,2026-01-02\n")),
        ("nodes", ("shops.csv", b"id,staff\ns,4\n")),
        ("edges", ("payments.csv", PAYMENTS)),
        ("labels", ("bad.txt", b"b\n")),
    ]
    path = service.http.post("/v1/graphs", files=files).raise_for_status().headers["location"]
    nodes = service.get(f"{path}/nodes")["items"]
    assert [(node["type"], node["time"], node["label"]) for node in nodes] == [
        ("users", "2026-01-01", None),
        ("users", "2026-01-02", "positive"),
        ("shops", None, None),
    ]
    rows = service.get(f"{path}/edges")["items"]
    assert [tuple(row.values()) for row in rows] == [
        ("a", "s", "card", "2026-01-05T10:00:00.500000Z", {"amount": -2.1}),
        ("a", "s", "card", "2026-01-06T00:00:00Z", {"amount": 7}),
        ("b", "a", "wire", "2026-01-07T12:30:00Z", {}),
    ]
    assert service.get(f"{path}/edges", node="b")["items"] == rows[2:]
    page = service.get(f"{path}/edges", node="a", type="card", limit=1)
    assert page == {"items": rows[:1], "total": 2, "next_cursor": "1"}
    assert "ghost" in problem(service.http.get(f"{path}/edges?node=ghost"), 404)

    parent = service.http.patch(path, json={"name": "january"}).json()
    assert parent["name"] == "january"
    problem(service.http.patch(path, json={"name": ""}), 422)
    more = {"edges": ("more.csv", b"source,target,type,time,amount\ns,b,card,2026-02-01 09:00,1\n")}
    appended = service.http.post(f"{path}/append", files=more)
    assert (appended.status_code, appended.json()["parent_id"]) == (201, parent["id"])
    assert service.get(f"{appended.headers['location']}/edges")["total"] == 4
    for options in ({}, {"dry_run": True}):  # Refused before the file is read.
        again = service.http.post(f"{path}/append", files={"edges": b"\0"}, params=options)
        assert appended.json()["id"] in problem(again, 409, "not_latest")
    assert service.http.post(f"{path}/append", files=more, data={"branch": True}).status_code == 201
    assert service.get(path) == parent
    problem(service.http.post("/v1/graphs/g_none/append", files=more), 404)


def test_a_dry_run_stores_nothing(service):
    before = stored_ids(service)
    response = service.http.post("/v1/graphs", files=TABLES, data={"dry_run": "true"})
    assert (response.status_code, response.json()["id"]) == (200, None)
    assert response.json()["profile"]["nodes"] == 4
    assert stored_ids(service) == before


@pytest.mark.parametrize(
    ("content", "media_type"),
    [
        (json.dumps(two_rings()).encode(), "application/x-www-form-urlencoded"),
        (gzip.compress(json.dumps(two_rings()).encode()), "application/octet-stream"),
    ],
)
def test_a_bare_body_is_read_by_its_content(service, content, media_type):
    response = service.http.post(
        "/v1/graphs", content=content, headers={"content-type": media_type}
    )
    assert response.json()["profile"]["edges"] == 13


def form(body):
    return {"content": body, "headers": {"content-type": "multipart/form-data; boundary=B"}}


PART = b'--B\r\nContent-Disposition: form-data; name="edges"; filename="e.csv"\r\n\r\n' + EDGES


@pytest.mark.parametrize(
    ("request_", "code", "mention"),
    [
        (
            {"content": b'{"nodes": [', "headers": {"content-type": "application/json"}},
            None,
            "JSON",
        ),
        ({"content": b""}, None, "empty"),
        ({"files": TABLES, "params": {"lable_column": "x"}}, "unknown_field", "label_column"),
        ({"files": TABLES, "data": {"colour": "red"}}, "unknown_field", "colour"),
        ({"files": TABLES, "data": {"missing": "guess"}}, "invalid_request", "impute"),
        ({"files": TABLES, "data": {"name": "a"}, "params": {"name": "b"}}, None, "twice"),
        ({"files": {"vertices": ("v.csv", NODES)}}, "unknown_field", "nodes"),
        ({"files": {"name": (None, "lonely")}}, "no_file", "nodes"),
        (form(PART), "malformed_form", "closing boundary"),
        (form(b"nonsense"), "malformed_form", "cannot be read"),
    ],
)
def test_a_bad_upload_names_its_cause_and_stores_nothing(service, request_, code, mention):
    before = stored_ids(service)
    assert mention in problem(service.http.post("/v1/graphs", **request_), 422, code)
    assert stored_ids(service) == before


def test_an_oversized_upload_is_refused_before_it_is_sent(service):
    url = httpx.URL(service.url)
    with socket.create_connection((url.host, url.port), timeout=30) as connection:
        connection.sendall(
            b"POST /v1/graphs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999999\r\n\r\n"
        )
        answer = b""
        while not answer.endswith(b"}"):
            answer += connection.recv(4096)
    assert answer.startswith(b"HTTP/1.1 413")
    assert b"max_upload_bytes" in answer


def test_a_file_name_is_only_a_name(service):
    graph = service.http.post("/v1/graphs", files={"file": ("../../up/édges.csv", EDGES)}).json()
    assert (graph["name"], graph["profile"]["edges"]) == ("édges", 2)


def test_a_part_without_a_file_name_is_a_file_of_any_size(service):
    edges = EDGES + b"b,c\n" * 300_000
    graph = service.http.post("/v1/graphs?dry_run=1", files={"edges": (None, edges)}).json()
    assert graph["profile"]["edges"] == 2
    problem(service.http.post("/v1/graphs", files=TABLES | {"name": (None, edges)}), 413)


def test_the_example_graph_has_named_classes(service, example_job):
    profile = service.get(f"/v1/graphs/{example_job['graph_id']}")["profile"]
    assert set(profile["classes"]) == {"household", "shop", "employer", "mule"}
    assert 0 < profile["labelled"] < profile["nodes"]
