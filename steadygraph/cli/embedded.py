"""A private service for the length of a `with` block, on a free loopback port."""

import os
import secrets
import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from steadygraph.cli.server import run_server, url_of
from steadygraph.errors import UnavailableError
from steadygraph.processes import spawn, when_parent_ends
from steadygraph.settings import Settings

_START_SECONDS = 180
_STOP_SECONDS = 30
_KEY_VARIABLE = "STEADYGRAPH_API_KEY"
_OWN_STORES = {"database_url": None, "broker_url": None, "storage_url": None}


@contextmanager
def embedded_service(
    data_dir: Path, workers: int = 1, device: str = "auto", keyless: bool = False, **settings: Any
) -> Iterator[str]:
    """Yields the URL. Stores and keys in the environment are ignored; logs go to service.log.

    Any local user can reach the port, so it takes a key that is made for this one block. Clients
    in this process find that in the environment.
    """
    key = secrets.token_hex(24)
    keys = {"api_keys": () if keyless else (key,), "read_keys": ()}
    chosen = Settings.load(data_dir=data_dir, **settings).model_copy(update=_OWN_STORES | keys)
    chosen.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    log_file = chosen.data_dir / "service.log"
    with socket.create_server(("127.0.0.1", 0)) as listener, log_file.open("ab") as output:
        url = url_of(listener)
        arguments = [str(listener.fileno()), str(workers), device]
        process = spawn(
            __name__, arguments, chosen.environment(), [listener.fileno()], output=output
        )
    with process:
        earlier_key = os.environ.get(_KEY_VARIABLE, "")
        try:
            os.environ[_KEY_VARIABLE] = key
            _wait_until_ready(url, log_file)
            yield url
        finally:
            os.environ[_KEY_VARIABLE] = earlier_key
            process.terminate()
            try:
                process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()


def _wait_until_ready(url: str, log_file: Path) -> None:
    # The port is open already, so this one request waits until the API answers or dies.
    try:
        httpx.get(f"{url}/readyz", timeout=_START_SECONDS, trust_env=False).raise_for_status()
    except httpx.HTTPError:
        last_lines = log_file.read_text(errors="replace").splitlines()[-3:]
        raise UnavailableError(f"The service did not start. {' '.join(last_lines)}") from None


def main(descriptor: str, workers: str, device: str) -> int:
    when_parent_ends(lambda: os.kill(os.getpid(), signal.SIGTERM))
    inherited = socket.socket(fileno=int(descriptor))
    return run_server(Settings.load(), inherited, int(workers), device)
