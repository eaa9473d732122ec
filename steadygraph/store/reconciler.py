"""Repairs what crashes leave behind, and sweeps webhooks and old data. Any replica may run it."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Protocol

from steadygraph.errors import SteadygraphError
from steadygraph.store.store import Store
from steadygraph.store.webhooks import WebhookSender
from steadygraph.store.workers import worker_name

log = logging.getLogger(__name__)

_PASS_SECONDS = 0.5
_TIDY_SECONDS = 2.0


class Waker(Protocol):
    """The part of `Broker` that is needed here."""

    def wake(self, job_id: str, device: str) -> None: ...

    def prune(self) -> None: ...


class Reconciler:
    def __init__(self, store: Store, broker: Waker) -> None:
        self._store = store
        self._broker = broker
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._trust_leases_at = 0.0

    def start(self) -> None:
        self._allow_time_to_renew()
        # Apart, so that a frozen broker or slow storage cannot delay the expiry of a lease.
        steps: list[tuple[Callable[[], None], float]] = [
            (self._take_back_jobs, _PASS_SECONDS),
            (self._wake_idle_workers, _PASS_SECONDS),
            (self._tidy, _TIDY_SECONDS),
        ]
        settings = self._store.settings
        if settings.webhook_hosts:
            steps.append((WebhookSender(self._store.outbox, settings).send_due, _PASS_SECONDS))
        if days := settings.retention_days:  # Sixty looks in a period, and one a minute at least.
            steps.append((self._expire, min(max(days * 1440, _PASS_SECONDS), 60)))
        for step, seconds in steps:
            thread = threading.Thread(target=self._repeat, args=(step, seconds), daemon=True)
            thread.start()
            self._threads.append(thread)

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join(timeout=2)

    def _repeat(self, step: Callable[[], None], seconds: float) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            pause = seconds
            try:
                step()
            except SteadygraphError:  # An outage, which was logged where it was met.
                pause = max(seconds, 1.0)
            except Exception:
                log.exception("The reconciler failed, and will try again")
                pause = 5.0

    def _take_back_jobs(self) -> None:
        try:
            for owner in self._store.scratch_space.remove_abandoned():
                self._store.workers.remove(worker_name(owner))
            too_soon = time.monotonic() < self._trust_leases_at
            for job_id in self._store.queue.expire_leases(only_dead_workers=too_soon):
                log.warning("A job's worker was lost", extra={"job_id": job_id})
        except SteadygraphError:
            self._allow_time_to_renew()
            raise

    def _allow_time_to_renew(self) -> None:
        """While the database was out of reach, healthy workers could not renew either."""
        self._trust_leases_at = time.monotonic() + self._store.settings.lease_seconds

    def _wake_idle_workers(self) -> None:
        """Publish again, but only for a worker that is idle, so that messages never pile up."""
        queue = self._store.queue
        first = queue.first(has_gpu=True)
        if first is None or first.seconds < _PASS_SECONDS:
            return
        idle = [worker for worker in self._store.workers.list() if worker.job_id is None]
        for worker in idle:
            if waiting := queue.first(has_gpu=worker.device != "cpu"):
                self._broker.wake(waiting.id, waiting.device)

    def _tidy(self) -> None:
        self._store.folders.remove_orphans()
        self._broker.prune()

    def _expire(self) -> None:
        for key in self._store.expire():
            log.info("Deleted, as its retention period is over", extra={"id": key})
