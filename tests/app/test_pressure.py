"""Slow, large and departing clients, and damaged files.

A stored file replaced by a named pipe makes its reader wait, and so stands for work of any length.
"""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from tests.support.http import problem
from tests.support.service import QUICK, is_running, small_graph, until

PARSER = "steadygraph.workers.parser"
EDGES = b"source,target\nn1,n2\n"


@contextmanager
def sent(service, path, body, missing=0):
    """A connection on which a POST has gone out, but for its last `missing` bytes."""
    url = httpx.URL(service.url)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body) + missing}"
    with socket.create_connection((url.host, url.port), timeout=120) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode() + body)
        yield connection


@contextmanager
def replaced(path, content=None):
    """The file with other content, or as a named pipe. Yields its own content."""
    original = path.read_bytes()
    if content is None:
        path.unlink()
        os.mkfifo(path)
    else:
        path.write_bytes(content(original))
    try:
        yield original
    finally:
        path.unlink()
        path.write_bytes(original)


def stored(service, kind, key, name):
    (path,) = service.data_dir.glob(f"files/{kind}/{key}*/{name}")
    return path


def scratch_folders(service):
    return [path for path in service.data_dir.glob("scratch/*/*") if path.is_dir()]


def score(service, job, *nodes):
    body = {"nodes": [{"id": node} for node in nodes]}
    return service.http.post(f"/v1/models/{job['model_id']}/predict", json=body)


@pytest.fixture(scope="module")
def own_job(service):
    return service.run(service.upload(small_graph(300, seed=5)), **QUICK)


def test_a_body_that_stops_arriving_times_out_and_leaves_nothing(idle):
    with sent(idle, "/v1/graphs", EDGES, 5) as upload, sent(idle, "/v1/jobs", b"{", 5) as job:
        until(lambda: scratch_folders(idle))
        for connection in (upload, job):
            answer = connection.makefile("rb").read()
            assert answer.startswith(b"HTTP/1.1 408")
            assert b"upload_idle_seconds" in answer
    assert scratch_folders(idle) == []


def test_a_small_upload_passes_large_ones_which_stop_when_their_clients_leave(idle):
    parents = [idle.upload()["id"] for _ in range(2)]
    before = idle.get("/v1/graphs")["total"]
    with ExitStack() as files:
        with ExitStack() as clients:
            for parent in parents:
                header = stored(idle, "graphs", parent, "graph.json")
                files.enter_context(replaced(header))
                clients.enter_context(sent(idle, f"/v1/graphs/{parent}/append", EDGES * 60_000))
                files.enter_context(header.open("wb"))  # Returns once a parser is reading.
            idle.upload()
            parsers = idle.descendants(PARSER)
        until(lambda: sum(map(is_running, parsers)) == len(parsers) - 2, "two parsers to end")
        until(lambda: not scratch_folders(idle))
    assert idle.get("/v1/graphs")["total"] == before + 1


def test_a_small_prediction_waits_neither_for_a_load_nor_for_a_large_one(
    service, quick_job, own_job
):
    expected = score(service, quick_job, "n1").raise_for_status().json()
    header = stored(service, "graphs", own_job["graph_id"], "graph.json")
    with ThreadPoolExecutor(1) as pool:
        for count in (1, 300):  # Each process loads the model for itself.
            with replaced(header) as content:
                slow = pool.submit(score, service, own_job, *(f"n{n}" for n in range(count)))
                with header.open("wb") as pipe:
                    assert score(service, quick_job, "n1").json() == expected
                    assert not slow.done()
                    pipe.write(content)
            assert len(slow.result().json()["items"]) == count


@pytest.mark.parametrize(
    "damage", [lambda file: file[: len(file) // 2], lambda file: b""], ids=["half", "empty"]
)
def test_files_cut_short_under_the_service_are_reported(service, own_job, quick_job, damage):
    job, graph = f"/v1/jobs/{own_job['id']}", f"/v1/graphs/{own_job['graph_id']}"
    results = [f"{job}/{part}" for part in ("nodes?sort=-risk", "nodes/n9", "export", "groups")]
    graphs = [f"{graph}/nodes", f"{graph}/edges", f"/v1/models/{own_job['model_id']}/download"]
    graphs.append(f"{job}/subgraph?id=n1")
    for file, paths, status, code in (
        (stored(service, "results", own_job["id"], "nodes.arrow"), results, 409, "damaged_result"),
        (
            stored(service, "graphs", own_job["graph_id"], "labels.npy"),
            graphs,
            422,
            "damaged_graph",
        ),
    ):
        for path in paths:  # Mapped from here on.
            service.http.get(path).raise_for_status()
        with replaced(file, damage):
            for path in paths:
                problem(service.http.get(path), status, code)
            assert service.nodes(quick_job)
        for path in paths:
            service.http.get(path).raise_for_status()


def test_a_model_with_one_wrong_bit_is_not_downloaded(service, own_job):
    path = f"/v1/models/{own_job['model_id']}/download"
    file = stored(service, "models", own_job["model_id"], "calibration.safetensors")
    with replaced(file, lambda content: content[:-1] + bytes([content[-1] ^ 1])):
        assert "checksums" in problem(service.http.get(path), 409, "damaged_model")
    assert service.http.get(path).status_code == 200
