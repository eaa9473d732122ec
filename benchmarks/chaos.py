"""Jobs on three workers while processes are killed at random, and how soon a cancel stops one.

python -m benchmarks.chaos [--jobs 200] [--database-url URL --broker-url URL]

It starts its own API and workers on loopback, and signals only those. Without URLs they use the
embedded stores; a database that is given must be empty.
"""

import argparse
import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from benchmarks.report import hardware, table
from steadygraph.client import Client
from steadygraph.errors import UnavailableError
from steadygraph.ingest.example import generate_example
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.schemas.jobs import FINAL_STATUSES, Job
from steadygraph.settings import Settings

WORKERS = 3
SEEDS = 5
LEASE_SECONDS = 4
JOBS_BETWEEN_FAULTS = 18
LIMIT_SECONDS = 1800
FAULTS = ("kill trainer", "kill worker", "terminate worker", "pause worker", "kill API")


class Cluster:
    """Restarts whatever has died, as an orchestrator would."""

    def __init__(self, settings: Settings) -> None:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.log_file = settings.data_dir / "chaos.log"
        self._environment = settings.environment()
        self._commands = [["api", "--port", str(port)]] + [["worker", "--device", "cpu"]] * WORKERS
        self._processes = [self._start(command) for command in self._commands]
        self._wake_at: dict[subprocess.Popen[bytes], float] = {}

    def heal(self) -> None:
        for slot, process in enumerate(self._processes):
            if process.poll() is not None:
                self._processes[slot] = self._start(self._commands[slot])
            elif time.monotonic() > self._wake_at.get(process, float("inf")):
                process.send_signal(signal.SIGCONT)
                del self._wake_at[process]

    def strike(self, fault: str, rng: random.Random) -> None:
        worker = rng.choice(self._processes[1:])
        if fault == "kill API":
            self._processes[0].kill()
        elif fault == "kill worker":
            worker.kill()
        elif fault == "terminate worker":
            worker.terminate()
        elif fault == "pause worker":
            worker.send_signal(signal.SIGSTOP)
            self._wake_at[worker] = time.monotonic() + 2 * LEASE_SECONDS
        else:
            with suppress(psutil.NoSuchProcess):
                for trainer in psutil.Process(worker.pid).children():
                    trainer.kill()

    def trainer_cpu_seconds(self) -> float:
        workers = (psutil.Process(worker.pid) for worker in self._processes[1:])
        return float(sum(sum(t.cpu_times()[:2]) for worker in workers for t in worker.children()))

    def stop(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()

    def _start(self, command: list[str]) -> subprocess.Popen[bytes]:
        with self.log_file.open("ab") as log:
            arguments = [sys.executable, "-m", "steadygraph", *command]
            return subprocess.Popen(arguments, env=self._environment, stderr=log)


@contextmanager
def running(database_url: str | None, broker_url: str | None) -> Iterator[tuple[Cluster, Client]]:
    for name in [name for name in os.environ if name.startswith("STEADYGRAPH_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings.load(
            data_dir=folder,
            database_url=database_url,
            broker_url=broker_url,
            lease_seconds=LEASE_SECONDS,
            checkpoint_seconds=0.1,
            threads=1,
        )
        cluster = Cluster(settings)
        try:
            with Client(cluster.url, timeout_seconds=600, retries=0) as client:
                wait_for_workers(cluster, client)
                yield cluster, client
        finally:
            cluster.stop()


def wait_for_workers(cluster: Cluster, client: Client) -> None:
    deadline = time.monotonic() + 300
    while time.monotonic() < deadline:
        cluster.heal()
        with suppress(UnavailableError):
            if len(client.workers()) == WORKERS:
                return
        time.sleep(0.5)
    raise SystemExit(f"The workers did not start:\n{cluster.log_file.read_text()[-2000:]}")


def wreak_havoc(cluster: Cluster, client: Client, count: int) -> tuple[Counter[str], int]:
    """Strike until every job is final. Returns the faults, and how many final states changed."""
    rng, faults = random.Random(0), Counter[str]()
    final: dict[str, Job] = {}
    changed: set[str] = set()
    strike_at, deadline = 1, time.monotonic() + LIMIT_SECONDS
    while len(final) < count and time.monotonic() < deadline:
        time.sleep(rng.uniform(0.1, 0.6))
        cluster.heal()
        with suppress(UnavailableError):
            for job in client.jobs():
                if job.status in FINAL_STATUSES:
                    final.setdefault(job.id, job)
                if final.get(job.id, job) != job:
                    changed.add(job.id)
        # Paced by progress, so that a slow machine meets as many faults as a fast one.
        if strike_at <= len(final) < count:
            fault = FAULTS[faults.total() % len(FAULTS)]
            cluster.strike(fault, rng)
            faults[fault] += 1
            strike_at = len(final) + rng.randint(1, JOBS_BETWEEN_FAULTS)
    return faults, len(changed)


def count_wrongs(cluster: Cluster, client: Client, submitted: list[Job]) -> dict[str, int]:
    jobs = [client.job(job) for job in submitted]
    succeeded = [job for job in jobs if job.status == "succeeded"]
    lines = [line for line in cluster.log_file.read_text().splitlines() if line.startswith("{")]
    endings = Counter(e["job_id"] for e in map(json.loads, lines) if e.get("ending") == "succeeded")
    models = Counter(model.job_id for model in client.models())
    outcomes: dict[int, Counter[str]] = defaultdict(Counter)
    for job in succeeded:
        content = client.nodes(job).write_json() + client.history(job).write_json()
        outcomes[job.config.seed][content] += 1
    return {
        "Lost (never final)": sum(job.status not in FINAL_STATUSES for job in jobs),
        "Finished twice": sum(max(endings[job.id], models[job.id]) > 1 for job in jobs),
        "Rows or curves unlike others of their seed": sum(
            same.total() - max(same.values()) for same in outcomes.values()
        ),
    }


def cancel_seconds(cluster: Cluster, client: Client, graph: GraphInfo) -> float:
    """From sending the cancel to the start of the first half second in which no trainer works."""
    job = client.submit(graph, model="airgnn", params={"epochs": 1_000_000, "patience": None})
    while not client.job(job).progress.epoch:
        time.sleep(0.05)
    asked = busy_at = time.monotonic()
    client.cancel(job)
    used = cluster.trainer_cpu_seconds()
    while time.monotonic() - busy_at < 0.5:
        time.sleep(0.02)
        if (now_used := cluster.trainer_cpu_seconds()) > used + 0.015:
            used, busy_at = now_used, time.monotonic()
    return busy_at - asked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--database-url")
    parser.add_argument("--broker-url")
    arguments = parser.parse_args()
    with running(arguments.database_url, arguments.broker_url) as (cluster, client):
        example = generate_example()
        graph = client.upload(example.nodes, example.edges)
        cancels = [cancel_seconds(cluster, client, graph) for _ in range(5)]
        for job in client.jobs():
            client.delete_job(job)
        submitted = [
            client.submit(graph, model="dgnn", seed=number % SEEDS, params={"epochs": 100})
            for number in range(arguments.jobs)
        ]
        faults, changed = wreak_havoc(cluster, client, len(submitted))
        wait_for_workers(cluster, client)
        wrongs = count_wrongs(cluster, client, submitted) | {"Final state changed": changed}
        jobs = client.jobs()
    rows = {
        "Faults": ", ".join(f"{fault} {count}" for fault, count in faults.items()),
        "Succeeded": sum(job.status == "succeeded" for job in jobs),
        "Failed": sum(job.status == "failed" for job in jobs),
        "Needed more than one attempt": sum(job.attempt > 1 for job in jobs),
        **wrongs,
        "Cancel to idle trainer, slowest of 5": f"{max(cancels):.2f} s",
    }
    print(table((f"{len(submitted)} jobs, {WORKERS} workers", ""), rows.items()))
    print(hardware())
    sys.exit(any(wrongs.values()))


if __name__ == "__main__":
    main()
