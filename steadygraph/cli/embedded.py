"""A private service for the length of a `with` block, on a free loopback port."""

import json
import os
import secrets
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from steadygraph.cli.server import url_of
from steadygraph.client import Client
from steadygraph.errors import UnavailableError
from steadygraph.processes import spawn
from steadygraph.settings import Settings

_SERVER = "steadygraph.cli.server"
_START_SECONDS = 180
_STOP_SECONDS = 30
_KEY_VARIABLE = "STEADYGRAPH_API_KEY"
_OWN_STORES = {"database_url": None, "broker_url": None, "storage_url": None}


@contextmanager
def embedded_service(
    data_dir: Path,
    workers: int | None = 1,
    device: str = "auto",
    keyless: bool = False,
    **settings: Any,
) -> Iterator[str]:
    """Yields the URL. Stores and keys in the environment are ignored; logs go to service.log.

    Any local user can reach the port, so it takes a key that is made for this one block. Clients
    in this process find that in the environment. With `workers=None` the one worker is a part of
    the API's process, which starts sooner and suits a single client.
    """
    key = secrets.token_hex(24)
    keys = {"api_keys": () if keyless else (key,), "read_keys": ()}
    chosen = Settings.load(data_dir=data_dir, **settings).model_copy(update=_OWN_STORES | keys)
    chosen.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    log_file = chosen.data_dir / "service.log"
    with socket.create_server(("127.0.0.1", 0)) as listener, log_file.open("ab") as output:
        url = url_of(listener)
        arguments = [str(listener.fileno()), device, *([] if workers is None else [str(workers)])]
        process = spawn(
            _SERVER, arguments, chosen.environment(), [listener.fileno()], output=output
        )
    with process:
        earlier_key = os.environ.get(_KEY_VARIABLE, "")
        try:
            os.environ[_KEY_VARIABLE] = key
            # The port is open already, so this one request waits until the API answers or dies.
            with Client(url, timeout_seconds=_START_SECONDS, retries=0) as client:
                client.workers()
            yield url
        except UnavailableError:
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
                raise UnavailableError(f"The service stopped. {_last_words(log_file)}") from None
            raise
        finally:
            os.environ[_KEY_VARIABLE] = earlier_key
            process.terminate()
            try:
                process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()


def _last_words(log_file: Path) -> str:
    line = log_file.read_text(errors="replace").rstrip().rpartition("\n")[2]
    with suppress(ValueError, TypeError, KeyError):
        return str(json.loads(line)["message"])
    return line
