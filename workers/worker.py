"""A worker: it takes jobs from the queue one at a time, and proves that it is alive."""

import logging
import threading
import time
from contextlib import suppress

from steadygraph.broker import Broker
from steadygraph.errors import SteadygraphError
from steadygraph.logs import log_context
from steadygraph.store.attempts import Attempt, AttemptLostError
from steadygraph.store.store import Store
from steadygraph.store.workers import worker_name
from steadygraph.workers.execution import Execution, StoppingError
from steadygraph.workers.warm_trainer import WarmTrainer

log = logging.getLogger(__name__)


class WorkerLoop:
    def __init__(self, store: Store, trainer: WarmTrainer, stopping: threading.Event) -> None:
        self.name = worker_name(store.scratch_space.owner)
        self._store = store
        self._broker = Broker(store.settings)
        self._trainer = trainer
        self._stopping = stopping
        self._busy = threading.Lock()
        self._attempt: Attempt | None = None

    @property
    def has_gpu(self) -> bool:
        return self._trainer.device != "cpu"

    def warm_up(self) -> None:
        self._trainer.make_ready(self._raise_if_stopping)

    def work_off_queue(self) -> None:
        """Run jobs until none is left, whichever one the message that woke us named."""
        # After an outage the reconciler wakes this worker again.
        with self._busy, suppress(StoppingError, SteadygraphError):
            while not self._stopping.is_set():
                self.warm_up()  # Before the claim, so that a dead trainer costs no job an attempt.
                attempt = self._store.queue.claim(self.name, self.has_gpu)
                if attempt is None:
                    self._trainer.forget()
                    return
                self._execute(attempt)

    def beat(self) -> None:
        """Called from another thread, so that slow storage cannot cost a job its lease."""
        with suppress(SteadygraphError, AttemptLostError):
            self._store.workers.beat(self.name, self._trainer.device, self._trainer.threads)
            if attempt := self._attempt:
                attempt.renew()

    def finish(self, patience_seconds: float) -> None:
        """Once `stopping` is set: wait for the current job to be handed back, and sign off."""
        is_idle = self._busy.acquire(timeout=patience_seconds)
        with suppress(SteadygraphError):
            if not is_idle and (attempt := self._attempt):
                with suppress(AttemptLostError):
                    attempt.hand_back()
            self._store.workers.remove(self.name)

    def _execute(self, attempt: Attempt) -> None:
        run = {} if attempt.run is None else {"run": attempt.id.rpartition(".")[2]}
        role = "replica" if attempt.config.replicas > 1 else "helper"
        which = {role: attempt.rank} if attempt.rank else run
        started = time.monotonic()
        with log_context(job_id=attempt.job_id, worker=self.name, attempt=attempt.number, **which):
            # An experiment has up to a thousand runs.
            log.log(logging.DEBUG if run else logging.INFO, "Job started")
            self._attempt = attempt
            try:
                if run:  # Claiming it queued the next one.
                    self._wake_another(attempt)
                ending = Execution(attempt, self._store, self._trainer, self._stopping).run()
            except Exception:
                log.exception("The worker failed")
                ending = "internal_error"
                with suppress(AttemptLostError):
                    attempt.retry_or_fail(
                        ending, "The worker met a fault; its log has the details."
                    )
            finally:
                self._attempt = None
            log.log(
                logging.DEBUG if run and ending == "succeeded" else logging.INFO,
                "Job ended",
                extra={"ending": ending, "seconds": round(time.monotonic() - started, 3)},
            )

    def _wake_another(self, attempt: Attempt) -> None:
        """Call another worker to this job, if one is idle."""
        with suppress(SteadygraphError):
            needs_gpu = attempt.config.device == "cuda"
            idle = [worker for worker in self._store.workers.list() if worker.job_id is None]
            if any(each.device != "cpu" or not needs_gpu for each in idle):
                self._broker.wake(attempt.job_id, attempt.config.device)

    def _raise_if_stopping(self) -> None:
        if self._stopping.is_set():
            raise StoppingError
