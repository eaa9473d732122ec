"""Celery's broker: Redis in a cluster, a SQLite file of its own when embedded.

A message holds a job id and only wakes a worker, which then claims from SQL. Messages may be lost,
repeated or late without harm, so none is acknowledged, retried or given a result backend.
"""

import fcntl
import logging
import os
import socket
import sqlite3
import threading
import time
import zlib
from contextlib import closing, suppress
from pathlib import Path
from queue import Empty
from typing import Any

from celery import Celery
from kombu.entity import Queue
from kombu.transport.sqlalchemy import Transport

from steadygraph.errors import UnavailableError
from steadygraph.settings import Settings

log = logging.getLogger(__name__)

TASK = "steadygraph.run_job"
GENERAL_QUEUE, GPU_QUEUE = "steadygraph.general", "steadygraph.gpu"

_REST_SECONDS = 2.0
_WATCH_SECONDS, _LOOK_SECONDS = 0.01, 0.25
_PUBLISHER = {"socket_timeout": 1, "socket_connect_timeout": 1, "max_retries": 0}
_CONSUMER = {
    "socket_timeout": 10,
    "socket_connect_timeout": 5,
    # Without probes, a worker would listen for ever to a Redis whose machine has vanished.
    "socket_keepalive": True,
    "socket_keepalive_options": {
        getattr(socket, name): value
        for name, value in (("TCP_KEEPIDLE", 10), ("TCP_KEEPINTVL", 5), ("TCP_KEEPCNT", 3))
        if hasattr(socket, name)
    },
}


class Broker:
    """The publishing side. It never raises: the reconciler makes up for a lost message."""

    def __init__(self, settings: Settings) -> None:
        self._app = _celery_app(settings, _PUBLISHER)
        self._file = None if settings.broker_url else _broker_file(settings)
        self._connection: Any = None
        self._lock = threading.Lock()
        self._resting_until = 0.0

    def wake(self, job_id: str, device: str) -> None:
        with self._lock:
            # After a failure, the requests behind it do not each wait for their own timeout.
            if time.monotonic() < self._resting_until:
                return
            try:
                self._send(job_id, GPU_QUEUE if device == "cuda" else GENERAL_QUEUE)
            except Exception as error:  # kombu passes on the errors of whichever driver it uses.
                log.warning("The broker failed", extra={"job_id": job_id, "cause": repr(error)})
                self._disconnect()
                self._resting_until = time.monotonic() + _REST_SECONDS

    def check(self) -> None:
        """For `doctor`, the one caller that wants to hear of a failure."""
        try:
            with self._app.connection_for_write() as connection:
                connection.default_channel.queue_declare(GENERAL_QUEUE)
        except Exception as error:
            log.warning("The broker failed", extra={"cause": repr(error)})
            raise UnavailableError(
                "The broker is not answering; check STEADYGRAPH_BROKER_URL."
            ) from None

    def prune(self) -> None:
        """The SQLite transport keeps consumed messages until someone deletes them."""
        if self._file is not None:
            with suppress(sqlite3.Error), closing(_connect(self._file)) as database, database:
                database.execute("DELETE FROM kombu_message WHERE NOT visible")

    def _send(self, job_id: str, queue: str) -> None:
        self._connection = self._connection or self._app.connection_for_write()
        self._app.send_task(
            TASK,
            [job_id],
            queue=queue,
            connection=self._connection,
            retry=False,
            ignore_result=True,
        )

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(Exception):
                connection.collect()


def consumer_app(settings: Settings) -> Any:
    """The Celery application of a worker."""
    return _celery_app(settings, _CONSUMER)


def _celery_app(settings: Settings, redis_options: dict[str, Any]) -> Any:
    # Celery lets these override its configuration, and they would be another application's.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    app = Celery("steadygraph", set_as_current=False, fixups=[])
    app.conf.update(
        broker_url=settings.broker_url,
        broker_transport_options=redis_options,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        accept_content=["json"],
        task_ignore_result=True,
        task_default_queue=GENERAL_QUEUE,
        task_queues=[
            Queue(name, routing_key=name, no_ack=True)  # type: ignore[no-untyped-call]
            for name in (GENERAL_QUEUE, GPU_QUEUE)
        ],
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    if settings.broker_url is None:
        _use_sqlite(app, _broker_file(settings))
    return app


class _WatchingTransport(Transport):
    """Looks for messages when the database's log changes, which is cheap to ask often."""

    file: Path
    cycle: Any

    def drain_events(self, connection: Any, timeout: Any = None, **_: Any) -> None:
        log_file = Path(f"{self.file}-wal")
        before, until = _changed_at(log_file), time.monotonic() + _LOOK_SECONDS
        try:
            self.cycle.get(self._deliver)
        except Empty:
            while _changed_at(log_file) == before and time.monotonic() < until:
                time.sleep(_WATCH_SECONDS)
            raise TimeoutError from None


def _changed_at(file: Path) -> int:
    try:
        return file.stat().st_mtime_ns
    except OSError:
        return 0


def _use_sqlite(app: Any, file: Path) -> None:
    # The URL is only the key of kombu's engine cache: a real path may not survive URL parsing.
    app.conf.broker_url = f"sqlite:///{zlib.crc32(bytes(file))}"
    app.conf.broker_transport = type("Transport", (_WatchingTransport,), {"file": file})
    app.conf.broker_transport_options = {"creator": lambda: _connect(file)}
    file.parent.mkdir(parents=True, exist_ok=True)
    # kombu creates its tables and queues on first use, which fails if two processes do so at once.
    with (file.parent / "start.lock").open("wb") as lock, app.connection_for_write() as connection:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name in (GENERAL_QUEUE, GPU_QUEUE):
            connection.default_channel.queue_declare(name)


def _broker_file(settings: Settings) -> Path:
    return settings.data_dir / "broker.db"


def _connect(file: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(file, timeout=1, check_same_thread=False)
    for pragma in ("journal_mode = WAL", "synchronous = NORMAL"):
        connection.execute(f"PRAGMA {pragma}").close()
    return connection
