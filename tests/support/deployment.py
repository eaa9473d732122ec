"""An API and its workers as separate processes, on the embedded stores or the cluster's."""

import contextlib
import itertools
import signal
import sqlite3

import psutil

from steadygraph.settings import Settings
from steadygraph.store.store import Store
from steadygraph.store.tables import checkpoints, loose_folders, seats
from tests.support.service import FINAL, Process, Service, small_graph, until

TRAINER = "steadygraph.workers.trainer"
LEASE_SECONDS = 4
# Long enough to be interrupted, with every kind of state that a checkpoint has to hold.
LONG = {"model": "airgnn", "debias": "dvd", "params": {"epochs": 600, "patience": None}}


class Deployment:
    """With `stores` it is a cluster, whose processes have no folder in common."""

    def __init__(self, folder, stores=None, **settings):
        self._folder = folder
        self._is_cluster = bool(stores)
        self._settings = {"lease_seconds": LEASE_SECONDS, "checkpoint_seconds": 0.2}
        self._settings |= {"replica_host": "127.0.0.1"} | (stores or {}) | settings
        self._processes = contextlib.ExitStack()
        self.workers = []
        self._numbers = itertools.count()

    def __enter__(self):
        try:
            self.add_worker()
            self.api = self.add_api()
            self.store = Store.open(Settings(**self._settings_of("test")))
            self.graph = self.api.upload(small_graph(1500))
        except BaseException:
            self._processes.close()
            raise
        return self

    def __exit__(self, *_):
        self._processes.close()
        self.store.close()

    def add_api(self):
        name = f"api-{next(self._numbers)}"
        replica = Service(self._folder / name, command="api", **self._settings_of(name))
        return self._processes.enter_context(replica)

    def add_worker(self, **settings):
        name = f"worker-{len(self.workers)}"
        arguments, log_file = ["worker", "--device", "cpu"], self._folder / f"{name}.log"
        worker = Process(arguments, log_file, **self._settings_of(name) | settings)
        self.workers.append(self._processes.enter_context(worker))
        return worker

    def worker_of(self, job):
        name = self.api.job(job)["worker"]
        return next(worker for worker in self.workers if name in worker.log())

    def keep_workers(self, count):
        """Start or stop workers until `count` of them are ready."""
        live = [worker for worker in self.workers if worker.process.poll() is None]
        for spare in live[count:]:
            spare.stop()
        for _ in range(count - len(live)):
            self.add_worker()
        until(lambda: len(self.store.workers.list()) == count, f"{count} workers")

    def current_jobs(self):
        return [worker["job_id"] for worker in self.api.get("/v1/workers")["items"]]

    def expire_orphans(self):
        """What a killed process was storing waits an hour for its owner. Skip that hour."""
        with self.store._database.write() as connection:
            connection.execute(loose_folders.update().values(remove_at=0.0))

    def has_checkpoint(self, job):
        state = self.store.jobs.get(job["id"])
        assert state.status not in FINAL, state
        own = checkpoints.select().where(checkpoints.c.job_id == job["id"])
        return self.store._database.read(own)

    def assert_nothing_left_behind(self):
        for table in (seats, checkpoints):
            assert not self.store._database.read(table.select())
        until(lambda: not self.store._database.read(loose_folders.select()), "files to be removed")

    def start_long_job(self, **changes):
        """Returns once the job has stored a checkpoint."""
        job = self.api.submit(self.graph, **LONG | changes)
        until(lambda: self.has_checkpoint(job), "a checkpoint")
        return job

    def outcome(self, job):
        """Everything about a job's result that must not depend on what befell it."""
        job = self.api.wait(job)
        assert job["status"] == "succeeded", job["error"]
        models = self.api.get("/v1/models", limit=10_000)["items"]
        assert [m["id"] for m in models if m["job_id"] == job["id"]] == [job["model_id"]]
        history = self.api.get(f"/v1/jobs/{job['id']}/history", limit=10_000)["items"]
        return self.api.result(job)["metrics"], history, self.api.scores(job)

    def assert_no_result(self, job):
        for part in ("result", "nodes", "export"):
            assert self.api.http.get(f"/v1/jobs/{job['id']}/{part}").status_code == 409

    @contextlib.contextmanager
    def paused(self, worker):
        """Stop the worker outside a write: SQLite cannot take a lock from a frozen process."""

        def caught_outside_a_write():
            worker.process.send_signal(signal.SIGSTOP)
            if self._is_cluster or not _holds_write_lock(worker, self.store.settings.data_dir):
                return True
            worker.process.send_signal(signal.SIGCONT)
            return False

        until(caught_outside_a_write)
        try:
            yield
        finally:
            worker.process.send_signal(signal.SIGCONT)

    def _settings_of(self, name):
        return {"data_dir": self._folder / (name if self._is_cluster else "data")} | self._settings


def _holds_write_lock(worker, data_dir):
    until(lambda: psutil.Process(worker.process.pid).status() == psutil.STATUS_STOPPED)
    with contextlib.closing(sqlite3.connect(data_dir / "steadygraph.db", timeout=0.5)) as database:
        try:
            database.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
    return False
