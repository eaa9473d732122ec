"""Two APIs and their workers on loopback, and the faults that strike them."""

import json
import os
import random
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from steadygraph.client import Client
from steadygraph.errors import UnavailableError
from steadygraph.settings import Settings

WORKERS = 3
LEASE_SECONDS = 4
API_FAULTS = ("kill API", "kill scorer")
FAULTS = ("kill trainer", "kill worker", "terminate worker", "pause worker", *API_FAULTS)


class Cluster:
    """Restarts whatever has died, as an orchestrator would."""

    def __init__(self, settings: Settings, own_redis: bool) -> None:
        ports = [_free_port(), _free_port()]
        self.urls = [f"http://127.0.0.1:{port}" for port in ports]
        self.log_file = settings.data_dir / "chaos.log"
        self.faults: tuple[str, ...] = (*["kill broker"] * own_redis, *FAULTS)
        ours = [["worker", "--device", "cpu"]] * WORKERS + [
            ["api", "--port", port] for port in ports
        ]
        self._commands = [[sys.executable, "-m", "steadygraph", *command] for command in ours]
        if own_redis:  # It keeps nothing, so a kill loses every message.
            port = _free_port()
            options = ["--bind", "127.0.0.1", "--port", port, "--save", ""]
            self._commands.append(["redis-server", *options])
            settings = settings.model_copy(update={"broker_url": f"redis://127.0.0.1:{port}"})
        self._environment = settings.environment()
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
        worker = rng.choice(self._processes[:WORKERS])
        api = rng.choice(self._processes[WORKERS : WORKERS + len(self.urls)])
        if fault == "kill API":
            api.kill()
        elif fault == "kill scorer":
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(api.pid).children():
                    if "steadygraph.workers.scorer" in child.cmdline():
                        child.kill()
        elif fault == "kill broker":
            self._processes[-1].kill()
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

    def log(self) -> list[dict[str, Any]]:
        lines = self.log_file.read_text().splitlines()
        return [json.loads(line) for line in lines if line.startswith("{")]

    def trainer_cpu_seconds(self) -> float:
        workers = (psutil.Process(worker.pid) for worker in self._processes[:WORKERS])
        return float(sum(sum(t.cpu_times()[:2]) for worker in workers for t in worker.children()))

    def stop(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()

    def _start(self, command: list[str]) -> subprocess.Popen[bytes]:
        with self.log_file.open("ab") as log:
            return subprocess.Popen(command, env=self._environment, stdout=log, stderr=log)


def _free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


@contextmanager
def running(own_redis: bool, **more: Any) -> Iterator[tuple[Cluster, list[Client]]]:
    for name in [name for name in os.environ if name.startswith("STEADYGRAPH_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings.load(
            data_dir=folder,
            lease_seconds=LEASE_SECONDS,
            checkpoint_seconds=0.1,
            stream_snapshot_events=1000,
            threads=1,
            replica_host="127.0.0.1",
            webhook_secret=f"whsec_{secrets.token_hex(16)}",
            **more,
        )
        cluster = Cluster(settings, own_redis)
        try:
            clients = [Client(url, timeout_seconds=600, retries=0) for url in cluster.urls]
            wait_for_workers(cluster, clients)
            yield cluster, clients
        finally:
            cluster.stop()


def wait_for_workers(cluster: Cluster, clients: list[Client]) -> None:
    deadline = time.monotonic() + 300
    while time.monotonic() < deadline:
        cluster.heal()
        with suppress(UnavailableError):
            if all(len(client.workers()) == WORKERS for client in clients):
                return
        time.sleep(0.5)
    raise SystemExit(f"The workers did not start:\n{cluster.log_file.read_text()[-2000:]}")
