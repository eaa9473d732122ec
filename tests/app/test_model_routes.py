"""Models over HTTP, against real services."""

import hashlib
import io
import json
import signal
import zipfile
from concurrent.futures import ThreadPoolExecutor, as_completed

import httpx
import numpy as np
import pytest

from steadygraph.errors import InvalidInputError
from steadygraph.workers.importer import check_import
from tests.support.changes import accounts
from tests.support.http import problem
from tests.support.service import ENDLESS, QUICK, small_graph, until

PREDICTOR = "steadygraph.workers.predictor"
NEW = {"id": "new", "age": 30, "spend": 150, "country": "BR", "joined": "2024-02-01"}
REQUEST = {"nodes": [NEW, {"id": "a4", "age": 25}], "edges": [["new", "a3"], ["new", "a4"]]}


@pytest.fixture(scope="module")
def job(accounts_job):
    return accounts_job


@pytest.fixture(scope="module")
def path(job):
    return f"/v1/models/{job['model_id']}"


@pytest.fixture(scope="module")
def download(service, path):
    return service.http.get(f"{path}/download").content


def score(service, model, body=REQUEST):
    response = service.http.post(f"/v1/models/{model}/predict", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def repacked(download, changes, resign=True):
    """The download with these members replaced, or left out where the new content is None."""
    with zipfile.ZipFile(io.BytesIO(download)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()} | changes
    files = {name: content for name, content in files.items() if content is not None}
    if resign:
        manifest = json.loads(files.pop("manifest.json"))
        manifest["sha256"] = {
            name: hashlib.sha256(data).hexdigest() for name, data in files.items()
        }
        files["manifest.json"] = json.dumps(manifest)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_a_model_has_its_lineage(service, job, path):
    model = service.get(path)
    assert (model["job_id"], model["graph_id"]) == (job["id"], job["graph_id"])
    assert (model["config"]["model"], model["seed"]) == ("auto", 0)
    assert model["metrics"] == service.result(job)["metrics"]
    assert model in service.get("/v1/models", limit=10_000)["items"]
    assert model["id"] in problem(service.http.delete(f"/v1/graphs/{job['graph_id']}"), 409)


def test_online_scoring_equals_a_predict_job(service, job):
    changed = accounts()
    changed["nodes"][4]["age"] = 25
    changed["nodes"].append(NEW)
    graph = service.upload(changed | {"edges": changed["edges"] + REQUEST["edges"]})
    batch = service.run(graph, kind="predict", model_id=job["model_id"])
    expected = {row["id"]: row for row in service.nodes(batch)}
    rows = score(service, job["model_id"])["items"]
    assert [row["id"] for row in rows] == ["new", "a4"]
    for row in rows:
        for field in ("probabilities", "beta", "degree", "label", "split", "flagged"):
            assert row[field] == pytest.approx(expected[row["id"]][field], abs=1e-3)


def test_a_name_moves_to_a_newer_model(service, job, path):
    newer = service.run(job["graph_id"], **QUICK)["model_id"]
    for model in (job["model_id"], newer):
        assert service.http.patch(f"/v1/models/{model}", json={"name": "läst 1"}).status_code == 200
        assert score(service, "läst 1") == score(service, model)
    assert service.get(path)["name"] is None
    assert "force=true" in problem(service.http.delete("/v1/models/läst 1"), 409, "model_named")
    assert service.http.delete("/v1/models/läst 1?force=true").status_code == 204
    problem(service.http.post(f"/v1/models/{newer}/predict", json=REQUEST), 404)


def test_scoring_does_not_wait_for_training(service, job):
    endless = service.submit(job["graph_id"], **ENDLESS)
    try:
        until(lambda: service.job(endless)["progress"]["epoch"])
        assert len(score(service, job["model_id"])["items"]) == 2
        assert service.job(endless)["status"] == "running"
    finally:
        service.cancel(endless)


@pytest.mark.parametrize(
    ("body", "status", "mention"),
    [
        (b"{", 422, "JSON"),
        (b"\xff", 422, "UTF-8"),
        (json.dumps({"nodes": [NEW], "edges": [["new", "ghost"]]}), 422, "ghost"),
        (json.dumps({"nodes": [{"id": n} for n in range(1001)]}), 413, "predict job"),
        (b" " * (33 * 2**20), 413, "predict job"),
    ],
    ids=["cut short", "not text", "unknown neighbour", "many nodes", "many bytes"],
)
def test_a_wrong_request_gets_a_problem(service, path, body, status, mention):
    assert mention in problem(service.http.post(f"{path}/predict", content=body), status)


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def with_labels(content):
    return lambda file: repacked(file, {"graph/labels.npy": content})


@pytest.mark.parametrize(
    ("damage", "mention"),
    [
        (lambda file: b"", "zip"),
        (lambda file: file[:-30], "zip"),
        (lambda file: file[:200] + b"????" + file[204:], "damaged"),
        (lambda file: repacked(file, {"model.json": b"{}"}, resign=False), "checksum"),
        (lambda file: repacked(file, {"model.json": None}, resign=False), "lacks"),
        (lambda file: repacked(file, {"../outside.json": b"{}"}), "no part"),
        (with_labels(npy(np.full(80, 7, "i4"))), "labels"),
        (lambda file: repacked(file, {"calibration.safetensors": b"none"}), "damaged"),
    ],
)
def test_the_importer_names_the_damage(download, tmp_path, damage, mention):
    paths = {name: tmp_path / name for name in ("bundle", "model_folder", "graph_folder")}
    paths["bundle"].write_bytes(damage(download))
    with pytest.raises(InvalidInputError, match=mention):
        check_import(paths | {"limits": {}}, None)
    assert not list(tmp_path.parent.rglob("outside.json"))


@pytest.mark.parametrize(
    ("content", "status", "mention"),
    [(b"", 422, "graph"), (bytes(11_000_000), 413, "expands")],
    ids=["damaged", "large"],
)
def test_a_refused_import_leaves_nothing(idle, download, content, status, mention):
    before = [idle.get(f"/v1/{kind}")["total"] for kind in ("models", "graphs")]
    response = idle.http.post("/v1/models", content=with_labels(content)(download))
    assert mention in problem(response, status)
    assert [idle.get(f"/v1/{kind}")["total"] for kind in ("models", "graphs")] == before


def test_a_model_without_its_graph_finds_an_identical_one_and_keeps_its_name(service):
    graph = service.upload(small_graph(seed=11))
    model = service.run(graph, **QUICK)["model_id"]
    service.http.patch(f"/v1/models/{model}", json={"name": "weekly"})
    file = service.http.get("/v1/models/weekly/download", params={"include_graph": False}).content
    assert not any("graph/" in name for name in zipfile.ZipFile(io.BytesIO(file)).namelist())
    copy = service.http.post("/v1/models", content=file).json()
    assert (copy["graph_id"], copy["name"]) == (graph["id"], "weekly (2)")
    assert service.get("/v1/models/weekly")["id"] == model
    request = {"nodes": [{"id": "new", "features": [1, 0, 1, 0]}], "edges": [["new", "n1"]]}
    assert score(service, copy["id"], request) == score(service, model, request)
    twice = service.http.post("/v1/models", files=[("file", file)] * 2)
    assert "several files" in problem(twice, 422)


def test_an_imported_model_scores_alike_through_restarts_and_overload(service, job, idle, download):
    response = idle.http.post("/v1/models", files={"file": download}, data={"name": "moved"})
    model = response.json()
    assert (response.status_code, response.headers["location"]) == (
        201,
        f"/v1/models/{model['id']}",
    )
    assert (model["job_id"], model["metrics"]) == (None, service.result(job)["metrics"])
    graph = idle.get(f"/v1/graphs/{model['graph_id']}")
    assert graph["profile"] == service.get(f"/v1/graphs/{job['graph_id']}")["profile"]

    idle.stop()
    idle.start()
    (first,) = until(lambda: idle.descendants(PREDICTOR), "the predictor to start unasked")
    first.kill()
    expected = score(service, job["model_id"])
    assert score(idle, "moved") == expected

    # With the predictor paused, one request is in hand, one waits, and the third is turned away.
    (second,) = idle.descendants(PREDICTOR)
    second.send_signal(signal.SIGSTOP)
    url = f"{idle.url}/v1/models/moved/predict"
    with ThreadPoolExecutor(3) as pool:
        try:
            sent = [
                pool.submit(httpx.post, url, json=REQUEST, timeout=100, trust_env=False)
                for _ in range(3)
            ]
            refused = next(as_completed(sent)).result()
        finally:
            second.send_signal(signal.SIGCONT)
    problem(refused, 503, "overloaded")
    assert int(refused.headers["retry-after"]) > 0
    assert [reply.result().json() for reply in sent].count(expected) == 2
