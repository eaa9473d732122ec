import logging
import re

import pytest
from fastapi.testclient import TestClient

from steadygraph.app.main import create_app
from steadygraph.settings import Settings
from tests.support.http import problem, two_rings

FULL, SPARE, READ = "full-4d1c9a", "spare-77e0b2", "read-90af35"
FRIEND = "https://friend.example"


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def started(folder, **settings):
    app = create_app(Settings(data_dir=folder, **settings))
    return TestClient(app, base_url="http://127.0.0.1:8000")


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with started(
        tmp_path_factory.mktemp("keyed"),
        api_keys=(FULL, f"Ana B.:{SPARE}", "old:1"),
        read_keys=(f"bi:{READ}",),
    ) as api:
        yield api


@pytest.fixture(scope="module")
def keyless(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keyless")
    with started(folder, cors_origins=(FRIEND,), allowed_hosts=("graphs.test",)) as api:
        yield api


def operations(api):
    for path, methods in api.app.openapi()["paths"].items():
        if path not in ("/healthz", "/readyz"):
            yield from ((method.upper(), re.sub(r"{\w+}", "x", path)) for method in methods)


@pytest.mark.parametrize("headers", [{}, bearer(""), bearer(FULL[:-1]), {"authorization": FULL}])
def test_every_route_needs_a_key(keyed, headers):
    for method, path in [*operations(keyed), ("GET", "/docs"), ("GET", "/openapi.json")]:
        response = keyed.request(method, path, headers=headers)
        problem(response, 401)
        assert "www-authenticate" in response.headers


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/", "/static/plotly.min.js"])
def test_probes_and_the_dashboard_need_none(keyed, path):
    assert keyed.get(path).status_code == 200


def test_a_read_key_changes_nothing(keyed):
    for method, path in operations(keyed):
        response = keyed.request(method, path, headers=bearer(READ))
        harmless = method == "GET" or path.endswith("/predict")
        assert (response.status_code != 403) == harmless, (method, path)


def test_each_full_key_may_write(keyed):
    for key in (FULL, SPARE):
        assert keyed.post("/v1/graphs", json=two_rings(), headers=bearer(key)).status_code == 201


def test_a_verdict_is_by_the_name_of_its_key_or_else_by_whom_it_says(keyed):
    graph = keyed.post("/v1/graphs", json={"edges": [["a", "b"]]}, headers=bearer(FULL))
    body = {"items": [{"id": "a", "label": "fraud", "by": "Ben"}]}
    names = {SPARE: "Ana B.", f"Ana B.:{SPARE}": "Ana B.", FULL: "Ben", "old:1": "Ben"}
    for key, by in names.items():
        added = keyed.post(f"{graph.headers['location']}/verdicts", json=body, headers=bearer(key))
        assert added.json()["items"][0]["by"] == by
    for part in ("Ana B.", "old", "1"):
        problem(keyed.get("/v1/graphs", headers=bearer(part)), 401)


def test_a_password_opens_only_the_reference(keyed):
    assert keyed.get("/openapi.json", auth=("", READ)).status_code == 200
    problem(keyed.get("/v1/graphs", auth=("", FULL)), 401)


def test_logs_carry_the_request_and_no_key(keyed, caplog):
    with caplog.at_level(logging.DEBUG, "steadygraph"):
        response = keyed.get("/v1/jobs/j_1", headers={**bearer(FULL), "x-request-id": "trace-7"})
    assert response.headers["x-request-id"] == "trace-7"
    [record] = [record for record in caplog.records if record.message == "Request"]
    assert (record.route, record.job_id, record.status) == ("/v1/jobs/{job_id}", "j_1", 404)
    assert FULL not in str(vars(record)) + response.text


def test_an_unforeseen_error_reveals_nothing(keyless, monkeypatch):
    def fail(*_):
        raise RuntimeError("/srv/secret")

    monkeypatch.setattr("steadygraph.store.graphs.Graphs.list", fail)
    response = keyless.get("/v1/graphs")
    assert response.headers["x-request-id"] in problem(response, 500, "internal_error")
    assert "secret" not in response.text


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1", "[::1]:8000", "Graphs.test:80"])
def test_without_keys_own_hosts_are_served(keyless, host):
    headers = {"host": host, "origin": f"http://{host}"}
    assert keyless.get("/v1/graphs", headers=headers).status_code == 200


@pytest.mark.parametrize("host", ["other.example", "localhost.other.example", "192.0.2.1", ""])
def test_without_keys_a_foreign_host_is_refused(keyless, host):
    problem(keyless.get("/v1/graphs", headers={"host": host}), 403, "foreign_host")


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://127.0.0.1:9000"])
def test_without_keys_a_foreign_origin_is_refused(keyless, origin):
    problem(keyless.post("/v1/graphs/example", headers={"origin": origin}), 403, "foreign_origin")


def test_a_listed_origin_gets_cors_headers(keyless):
    asked = {"origin": FRIEND, "access-control-request-method": "POST"}
    for response in (
        keyless.options("/v1/jobs", headers=asked),
        keyless.get("/v1/jobs", headers=asked),
    ):
        assert response.status_code == 200
        assert response.headers["access-control-allow-origin"] == FRIEND
