import io
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import polars as pl
import pytest

from tests.support.http import problem, two_rings
from tests.support.service import small_graph

IDS = ["a/b", "100%", "x y?z#", "line\nbreak", "ünï😀", "..", "=1+1"]
QUICK = {"model": "airgnn", "debias": "dvd", "params": {"epochs": 20, "patience": None}}
ENDLESS = {"model": "gcn", "params": {"epochs": 1_000_000}}


def experiment(**fields):
    return {"kind": "experiment", "experiment": fields}


@pytest.fixture(scope="module")
def graph_id(client):
    return client.upload(two_rings(IDS)).id


@pytest.fixture(scope="module")
def done(client, graph_id):
    return f"/v1/jobs/{client.train(graph_id, **QUICK).id}"


def test_a_submission_answers_with_the_filled_in_job(service, graph_id):
    response = service.http.post("/v1/jobs", json={"graph_id": graph_id, "model": "dgnn"})
    job = response.json()
    assert (response.status_code, response.headers["location"]) == (202, f"/v1/jobs/{job['id']}")
    assert (job["config"]["debias"], job["config"]["params"]["hidden"]) == ("dvd", 32)
    again = service.http.post("/v1/jobs", json=job["config"]).json()
    assert again["config"] == job["config"]
    finished = service.http.get(f"/v1/jobs/{again['id']}?wait=60").json()
    assert (finished["status"], finished["progress"]["fraction"]) == ("succeeded", 1)


@pytest.mark.parametrize(
    ("fields", "mention"),
    [
        ({"modle": "gcn"}, "modle"),
        ({"model": "bert"}, "airgnn"),
        ({"model": "gcn", "params": {"epoch": 3}}, "params.epoch"),
        ({"model": "gcn", "params": {"epochs": 0}}, "params.epochs"),
        ({"model": "gcn", "params": {"epochs": True}}, "params.epochs"),
        ({"model": "gcn", "params": {"amp_lambda": 0.3}}, "does not apply to gcn"),
        ({"model": "airgnn", "params": {"amp_lambda": 1}}, "less than 1"),
        ({"model": "dgnn", "debias": "none"}, "dvd"),
        ({"params": {"dropout": float("nan")}}, "params.dropout"),
        ({"kind": "predict"}, "model_id"),
        ({"kind": "detect", "model": "gcn"}, "takes no model"),
        ({"kind": "experiment", "seed": 3}, "experiment.seeds"),
        ({"name": "\ud800"}, "name"),
        (experiment(models=["gcn"] * 1000, grid={f"k{n}": [1] for n in range(4000)}), "'k0'"),
        (experiment(models=[{"model": "gcn", "grid": {n: [1, 2] for n in range(20_000)}}]), "'0'"),
        (experiment(models=["gcn"], grid={"hidden": list(range(1, 202))}), "2010 runs"),
        (
            {
                "kind": "experiment",
                "experiment": {"models": [{"model": "gcn", "params": {"epochs": "\ud800"}}]},
            },
            "surrogate",
        ),
    ],
)
def test_a_bad_job_is_refused_by_name(service, graph_id, fields, mention):
    response = service.http.post(
        "/v1/jobs",
        content=json.dumps({"graph_id": graph_id, **fields}),
        headers={"content-type": "application/json"},
    )
    assert mention in problem(response, 422)


@pytest.mark.parametrize(
    ("content", "media_type", "status", "mention"),
    [
        (b'{"graph_id": ', "application/json", 422, "not valid JSON"),
        (b'{"graph_id": "\xff"}', "application/json", 422, "not valid JSON"),
        (b"[" * 100_000, "application/json", 422, "not valid JSON"),
        (b"", "application/json", 422, "required"),
        (b'{"graph_id": "g"}', "application/x-www-form-urlencoded", 422, "Content-Type"),
        (b" " * 2**21, "application/json", 413, "at most"),
        (b'{"graph_id": "g_none"}', "application/json", 404, "g_none"),
    ],
    ids=range(7),
)
def test_a_bad_body_is_refused(service, content, media_type, status, mention):
    response = service.http.post("/v1/jobs", content=content, headers={"content-type": media_type})
    assert mention in problem(response, status)


def test_one_class_trains_only_as_positives(service, client):
    graph = client.upload({"nodes": [{"id": "a", "x": 1, "label": "one"}], "edges": []})
    response = service.http.post("/v1/jobs", json={"graph_id": graph.id, "positives_only": False})
    assert "two classes" in problem(response, 422)


def test_an_unfinished_job_has_no_result_and_can_be_cancelled(service, client, graph_id):
    job = f"/v1/jobs/{client.submit(graph_id, **ENDLESS).id}"
    waiting = service.http.get(f"{job}?wait=0.1")
    assert waiting.json()["status"] in ("queued", "running")
    for part in ("result", "nodes", "nodes/n7", "export", "histograms"):
        problem(service.http.get(f"{job}/{part}"), 409)
    problem(service.http.delete(job), 409)
    assert service.http.post(f"{job}/cancel").json()["status"] == "cancelled"
    changed = service.http.get(job, headers={"if-none-match": waiting.headers["etag"]})
    assert changed.json()["status"] == "cancelled"
    assert service.http.delete(job).status_code == 204
    problem(service.http.get(job), 404)


def test_a_final_state_never_changes(service, done):
    problem(service.http.post(f"{done}/cancel"), 409)
    assert service.http.get(done).json()["status"] == "succeeded"


def test_an_unchanged_job_list_or_history_answers_304(service, done, graph_id):
    for path in (done, f"{done}/history", f"/v1/jobs?graph_id={graph_id}&status=failed"):
        etag = service.http.get(path).headers["etag"]
        again = service.http.get(path, headers={"if-none-match": f'"old", W/{etag}'})
        assert (again.status_code, again.content) == (304, b"")


def test_events_repeat_the_history_and_end_with_the_final_state(service, done):
    history = service.http.get(f"{done}/history").json()["items"]
    assert [point["epoch"] for point in history] == list(range(1, 21))
    page = service.http.get(f"{done}/history?limit=5&cursor=5").json()
    assert (page["items"], page["total"], page["next_cursor"]) == (history[5:10], 20, "10")
    stream = service.http.get(f"{done}/events", headers={"last-event-id": "15"})
    *epochs, last = [
        json.loads(line[6:]) for line in stream.text.split("\n") if line[:5] == "data:"
    ]
    assert (epochs, last["status"]) == (history[15:], "succeeded")
    assert "id: 20\nevent: job" in stream.text
    assert service.http.get(f"{done}/events", headers={"last-event-id": "20"}).status_code == 204


def test_events_end_cleanly_when_their_job_is_deleted(idle):
    job = idle.submit(idle.upload())
    path = f"/v1/jobs/{job['id']}"
    assert idle.http.head(f"{path}/events").status_code == 200
    with idle.http.stream("GET", f"{path}/events") as stream:
        lines = stream.iter_lines()
        assert next(lines) == "event: job"
        idle.cancel(job)
        assert idle.http.delete(path).status_code == 204
        assert list(lines)[-1] == ""


def test_rows_hold_weights_and_beta(service, done):
    rows = service.http.get(f"{done}/nodes").json()["items"]
    weights = [row["sample_weight"] for row in rows if row["split"] == "train"]
    assert sum(weights) == pytest.approx(6, rel=1e-4)
    assert all(row["sample_weight"] is None for row in rows if row["split"] != "train")
    assert all(0 <= row["beta"] <= 1 for row in rows)
    assert sum(service.http.get(f"{done}/histograms").json()["beta"]["counts"]) == 12


@pytest.mark.parametrize("node_id", IDS)
def test_any_id_leads_to_its_node(service, done, node_id):
    encoded = quote(node_id, safe="").replace(".", "%2E")
    node = service.http.get(f"{done}/nodes/{encoded}").json()
    assert node["id"] == node_id
    assert len(node["neighbours"]) == node["degree"] >= 2


@pytest.mark.parametrize(
    ("query", "mention"),
    [
        ("nodes?flaged=true", "Did you mean flagged"),
        ("nodes?sort=-prediction", "anomaly_score"),
        ("nodes?limit=10001", "limit"),
        ("nodes?cursor=-1", "cursor"),
        ("nodes?min_score=nan", "min_score"),
        ("nodes?split=train&split=val", "only once"),
        ("result?verbose=1", "verbose"),
        ("export?format=xml", "parquet"),
        ("export?sort=-probability.up", "'left'"),
    ],
)
def test_a_wrong_option_is_refused(service, done, query, mention):
    assert mention in problem(service.http.get(f"{done}/{query}"), 422)


def test_exports_hold_every_row(service, done):
    for name, read in {
        "csv": pl.read_csv,
        "jsonl": pl.read_ndjson,
        "parquet": pl.read_parquet,
    }.items():
        response = service.http.get(f"{done}/export?format={name}")
        assert response.headers["content-disposition"].endswith(f'.{name}"')
        ids = read(io.BytesIO(response.content))["id"].to_list()
        assert (len(ids), ids[:6], ids[6]) == (12, IDS[:6], "'=1+1" if name == "csv" else "=1+1")


def test_a_reviewed_case_leaves_the_queue_and_its_export(service):
    graph = small_graph(seed=3)
    for node in graph["nodes"][40:]:
        del node["label"]
    job = service.run(service.upload(graph), model="trees", positive_class="b")
    path, wanted = f"/v1/jobs/{job['id']}", {"sort": "-risk", "labelled": False}
    first, *rest = service.nodes(job, **wanted)
    assert (len(rest), first["risk"]) == (19, max(row["risk"] for row in [first, *rest]))

    def review(label):
        body = {"items": [{"id": first["id"], "label": label}]}
        service.http.post(f"/v1/graphs/{job['graph_id']}/verdicts", json=body).raise_for_status()

    review("a")
    assert service.nodes(job, **wanted) == rest
    exported = service.http.get(f"{path}/export", params=wanted | {"format": "jsonl"})
    lines = [json.loads(line) for line in exported.text.splitlines()]
    reasons = [line.pop("why") for line in lines]
    assert reasons[0]
    assert lines == rest
    assert service.get(f"{path}/nodes/{first['id']}")["verdict"] == "a"
    review(None)
    assert service.nodes(job, **wanted) == [first, *rest]

    assert sum(service.get(f"{path}/histograms")["risk"]["counts"]) == 60
    last = service.get(f"{path}/curve")["items"][-1]
    base_rate = service.result(job)["metrics"]["test"]["base_rate"]
    assert (last["recall"], last["precision"]) == (1, pytest.approx(base_rate))

    graph_path = f"/v1/graphs/{job['graph_id']}"
    assert "cascade" in problem(service.http.delete(graph_path), 409)
    assert service.http.delete(f"{graph_path}?cascade=true").status_code == 204
    for gone in (graph_path, f"{path}/nodes", f"/v1/models/{job['model_id']}"):
        problem(service.http.get(gone), 404)


def test_unknown_routes_and_methods_get_problem_documents(service):
    problem(service.http.get("/v2/jobs"), 404)
    for path, allowed in {
        "/v1/jobs": "GET, HEAD, POST",
        "/v1/graphs/g_1": "DELETE, GET, HEAD, PATCH",
        "/v1/jobs/j_1/cancel": "POST",
    }.items():
        refused = service.http.put(path)
        problem(refused, 405)
        assert refused.headers["allow"] == allowed


def test_head_gives_the_headers_of_get(service, done):
    for path in ("/healthz", "/", "/v1/jobs/j_1", done, f"{done}/export", f"{done}/events"):
        head, get = service.http.head(path), service.http.get(path)
        assert (head.status_code, head.content) == (get.status_code, b"")
        for name in ("content-type", "content-length", "etag"):
            assert head.headers.get(name) == get.headers.get(name)


def test_metrics_count_requests_by_route_and_jobs_by_status(service, done):
    service.http.get(f"{done}/nodes/n7")
    text = service.http.get("/metrics").text
    assert 'route="/v1/jobs/{job_id}/nodes/{node_id}",status="200"' in text
    for name in ("queue_depth", 'jobs{status="succeeded"}', "job_run_seconds_count", "workers{"):
        assert f"\nsteadygraph_{name}" in text


def test_polls_that_share_a_query_each_get_their_own_answer(service, quick_job, done):
    ids = [done.rpartition("/")[2], quick_job["id"], "j_0123456789abcdef", "x"]
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda id_: service.http.get(f"/v1/jobs/{id_}"), ids * 20))
    assert [answer.status_code for answer in answers] == [200, 200, 404, 404] * 20
    assert [answer.json().get("id") for answer in answers] == [*ids[:2], None, None] * 20
