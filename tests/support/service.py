"""Real steadygraph processes on loopback, and a thin way to talk to them."""

import contextlib
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest

FINAL = ("succeeded", "failed", "cancelled")
PATIENCE_SECONDS = 180
QUICK = {"model": "gcn", "params": {"epochs": 5}}
ENDLESS = {"model": "gcn", "params": {"epochs": 1_000_000, "patience": None}}


def until(condition, what="the condition", seconds=PATIENCE_SECONDS):
    """Wait for `condition()` to be true, and return it. A refused connection counts as false."""
    deadline = time.monotonic() + seconds
    is_late = False
    while not is_late:
        # Judged before the look, so that a test that was suspended still gets a last one.
        is_late = time.monotonic() > deadline
        with contextlib.suppress(httpx.TransportError):
            if value := condition():
                return value
        time.sleep(0.05)
    raise AssertionError(f"Waited {seconds} s in vain for {what}.")


def free_port():
    """Below the ports that the kernel hands out, so that it stays free while a server restarts."""
    while True:
        port = 15_000 + secrets.randbelow(17_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def small_graph(nodes=60, seed=0):
    """A JSON upload: two noisy classes, each on a ring."""
    rng = np.random.default_rng(seed)
    return {
        "nodes": [
            {"id": f"n{i}", "label": "ab"[i % 2], "features": rng.normal(i % 2, 0.7, 4).tolist()}
            for i in range(nodes)
        ],
        "edges": [[f"n{i}", f"n{(i + 2) % nodes}"] for i in range(nodes)],
    }


class Process:
    """One `steadygraph` command. `settings` become STEADYGRAPH_ variables."""

    def __init__(self, arguments, log_file, **settings):
        self.arguments = [str(argument) for argument in arguments]
        self.log_file = Path(log_file)
        self.environment = {k: v for k, v in os.environ.items() if "STEADYGRAPH_" not in k} | {
            f"STEADYGRAPH_{name.upper()}": str(value)
            for name, value in ({"threads": 1} | settings).items()
            if value is not None
        }
        self.launcher = []
        self.process = None

    def start(self):
        self.log_file.parent.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [*self.launcher, sys.executable, "-P", "-m", "steadygraph", *self.arguments],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(how)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def log(self):
        return self.log_file.read_text(errors="replace")

    def descendants(self, module=""):
        """The live processes below this one, or those of them that run `module`."""
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if is_running(child) and (not module or module in child.cmdline()):
                    found.append(child)
        return found

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class Service(Process):
    """`steadygraph serve`, or `api`, on a free port. It may be stopped and started again."""

    def __init__(self, folder, workers=1, command="serve", **settings):
        self.data_dir = Path(folder) / "data"
        port = free_port()
        arguments = [command, "--port", port]
        if command == "serve":
            arguments += ["--workers", workers, "--device", "cpu"]
        super().__init__(
            arguments, Path(folder) / f"{command}.log", **{"data_dir": self.data_dir} | settings
        )
        self.url = f"http://127.0.0.1:{port}"
        key = str(settings.get("api_keys") or "").partition(",")[0]
        self.http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=PATIENCE_SECONDS,
            trust_env=False,
        )

    def start(self, wait=True):
        super().start()
        return self.ready() if wait else self

    def ready(self):
        def answers():
            assert self.process.poll() is None, self.log()
            return self.http.get("/readyz").status_code == 200

        try:
            until(answers, "the API")
        except BaseException:
            self.process.kill()
            raise
        return self

    def get(self, path, **params):
        return self._checked(self.http.get(path, params=params or None), 200)

    def upload(self, source=None, **options):
        """A JSON graph, a path, a dict of form field to path, or by default `small_graph()`."""
        source = small_graph() if source is None else source
        if isinstance(source, Path | str):
            source = {"file": Path(source)}
        if all(isinstance(value, Path) for value in source.values()):
            body = {"files": {key: (path.name, path.read_bytes()) for key, path in source.items()}}
        else:
            body = {"json": source}
        return self._checked(self.http.post("/v1/graphs", params=options, **body), 201)

    def submit(self, graph, **config):
        """`graph` is a graph as JSON, or its id; so is `job` below."""
        response = self.http.post("/v1/jobs", json={"graph_id": _id(graph), **config})
        return self._checked(response, 202)

    def job(self, job):
        return self.get(f"/v1/jobs/{_id(job)}")

    def wait(self, job):
        """The job, once it is final."""

        def final():
            state = self.http.get(f"/v1/jobs/{_id(job)}", params={"wait": 5}).json()
            return state if state["status"] in (*FINAL, 404) else None

        return until(final, f"job {_id(job)} to end")

    def run(self, graph, **config):
        """Submit a job and see it succeed."""
        job = self.wait(self.submit(graph, **config))
        assert job["status"] == "succeeded", (job["error"], self.log()[-3000:])
        return job

    def cancel(self, job):
        return self._checked(self.http.post(f"/v1/jobs/{_id(job)}/cancel"), 200, 202)

    def result(self, job):
        return self.get(f"/v1/jobs/{_id(job)}/result")

    def nodes(self, job, **params):
        return self.get(f"/v1/jobs/{_id(job)}/nodes", **{"limit": 10_000} | params)["items"]

    def scores(self, job):
        """Its rows without what depends on the job before."""
        return [row | {"new_alert": None} for row in self.nodes(job)]

    def _checked(self, response, *statuses):
        assert response.status_code in statuses, (response.text, self.log()[-3000:])
        return response.json()


def _id(resource):
    return resource if isinstance(resource, str) else resource["id"]


# What follows is started or run once in each pytest process. Read it, and add to it, but do not
# delete, rename or give verdicts on what a fixture made.


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """A service with one worker: leave no job running on it."""
    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture(scope="session")
def idle(tmp_path_factory):
    """A service without workers and with tight limits. It may be restarted."""
    limits = {"online_queue": 1, "max_expanded_bytes": 10_000_000, "upload_idle_seconds": 3}
    with Service(tmp_path_factory.mktemp("idle"), workers=0, **limits) as running:
        yield running


@pytest.fixture(scope="session")
def client(service):
    from steadygraph.client import Client

    with Client(service.url) as connected:
        yield connected


@pytest.fixture(scope="session")
def quick_job(service):
    """`QUICK` on `small_graph()`, as JSON."""
    return service.run(service.upload(), **QUICK)


@pytest.fixture(scope="session")
def accounts_job(service):
    """A short `auto` job on `accounts()`, as JSON."""
    from tests.support.changes import accounts

    return service.run(service.upload(accounts()), params={"epochs": 20})


@pytest.fixture(scope="session")
def example_job(service):
    """A short `auto` job on the example graph, as JSON."""
    graph = service.http.post("/v1/graphs/example").json()
    return service.run(graph, params={"epochs": 10}, name="reviewed")
