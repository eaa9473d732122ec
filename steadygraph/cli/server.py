"""Runs the API in this process, with supervised workers beside it."""

import ipaddress
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, cast

import psutil

from steadygraph.errors import InvalidInputError, SteadygraphError
from steadygraph.launch import importing
from steadygraph.logs import configure_logging
from steadygraph.processes import when_parent_ends
from steadygraph.settings import Settings
from steadygraph.store.permissions import PRIVATE_UMASK
from steadygraph.workers.main import exit_status_of_worker
from steadygraph.workers.supervisor import BAD_SETTING_EXIT, Supervisor
from steadygraph.workers.warm_trainer import WarmTrainer

if TYPE_CHECKING:
    import uvicorn
    from fastapi import FastAPI

log = logging.getLogger(__name__)

_BACKLOG = 2048


def listen(settings: Settings, host: str, port: int) -> socket.socket:
    """Bound before anything else starts, so that a refusal leaves nothing to clean up."""
    try:
        found = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        is_guarded = settings.has_keys or settings.allow_open_access
        if not (is_guarded or ipaddress.ip_address(address[0]).is_loopback):
            raise InvalidInputError(
                f"On {host!r} anyone who can reach this machine could read and delete your data. "
                "Set STEADYGRAPH_API_KEYS, or STEADYGRAPH_ALLOW_OPEN_ACCESS=true to accept that.",
                code="invalid_setting",
            )
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InvalidInputError(
            f"Cannot listen on {host!r}, port {port}: {cause}. Choose another --host or --port.",
            code="invalid_setting",
        ) from None


def run_server(
    settings: Settings, listener: socket.socket, workers: int, device: str, example: bool = False
) -> int:
    """Serve until a signal says to stop, and return the exit status."""
    os.umask(PRIVATE_UMASK)
    configure_logging(settings, "api")
    server = _Server(settings, listener, example)
    # uvicorn replaces these while it runs, and raises the signal again when it has stopped.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda *_: server.stop(0))
    supervisor = Supervisor(settings, workers, device, lambda: server.stop(BAD_SETTING_EXIT))
    try:
        supervisor.start()  # First, so that the workers' imports overlap with the API's.
        return server.run()
    finally:
        supervisor.stop()


def main(descriptor: str, device: str, workers: str | None = None) -> int:
    """The process of `embedded_service`."""
    when_parent_ends(lambda: os.kill(os.getpid(), signal.SIGTERM))
    settings, listener = Settings.load(), socket.socket(fileno=int(descriptor))
    if workers is not None:
        return run_server(settings, listener, int(workers), device)
    os.umask(PRIVATE_UMASK)
    configure_logging(settings, "api")
    trainer = WarmTrainer(settings, device, 0, preload=False)
    trainer.start()  # First, so that all else overlaps with its imports.
    server = _api_server(settings, lambda: False)
    serving = threading.Thread(target=server.run, args=([listener],), daemon=True)
    serving.start()
    while not server.started and serving.is_alive():
        time.sleep(0.01)
    status = exit_status_of_worker(settings, trainer) if server.started else 1
    # The only client has left, so there is nothing to finish. No child may write to the folder.
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            child.kill()
            child.wait()
    os._exit(status)


def _api_server(settings: Settings, give_up: Callable[[], bool]) -> "uvicorn.Server":
    with importing():
        import uvicorn

        from steadygraph.app.main import create_app
        from steadygraph.store.store import Store

        app = create_app(settings)
    # Opened once here, so that a bad setting is one clear line and not uvicorn's traceback.
    Store.open_when_available(settings, give_up).close()
    config = uvicorn.Config(
        app,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        backlog=_BACKLOG,
        # Longer than clients and proxies keep idle connections, or requests race a close.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=3,
    )
    return uvicorn.Server(config)


class _Server:
    def __init__(self, settings: Settings, listener: socket.socket, example: bool) -> None:
        self._settings = settings
        self._listener = listener
        self._example = example
        self._uvicorn: uvicorn.Server | None = None
        self._status: int | None = None

    def stop(self, status: int) -> None:
        self._status = self._status or status
        if self._uvicorn is not None:
            self._uvicorn.should_exit = True

    def run(self) -> int:
        self._uvicorn = server = _api_server(self._settings, lambda: self._status is not None)
        # Now, or the first request that needs it holds up all others.
        cast("FastAPI", server.config.app).openapi()
        if self._status is None:
            threading.Thread(target=self._announce, args=(server,), daemon=True).start()
            server.run([self._listener])
        return int(not server.started) if self._status is None else self._status

    def _announce(self, server: "uvicorn.Server") -> None:
        url = url_of(self._listener)
        while not server.started:
            time.sleep(0.02)
        log.info("Listening on %s", url)
        if self._example:
            from steadygraph.cli.example import run_example

            try:
                run_example(url, next(iter(self._settings.api_keys), None))
            except SteadygraphError as error:
                if not server.should_exit:
                    log.error("The example failed: %s", error.detail)


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
