"""The worker process: Celery on one thread, heartbeats and signals on the main one.

Celery's solo pool runs a task inside its consumer, so a busy worker takes no further message,
and nothing is forked. Stopping does not go through Celery, which may be stuck on its broker.
"""

import logging
import os
import signal
import threading
import time
from contextlib import closing
from typing import TYPE_CHECKING, Any

from steadygraph.errors import InvalidInputError, SteadygraphError
from steadygraph.launch import importing
from steadygraph.logs import configure_logging
from steadygraph.processes import ChildDiedError, when_parent_ends
from steadygraph.settings import Settings
from steadygraph.store.permissions import PRIVATE_UMASK
from steadygraph.workers.supervisor import BAD_SETTING_EXIT
from steadygraph.workers.warm_trainer import WarmTrainer

if TYPE_CHECKING:
    from steadygraph.workers.worker import WorkerLoop

log = logging.getLogger(__name__)

_HAND_BACK_SECONDS = 5


def run_worker(settings: Settings, trainer: WarmTrainer) -> int:
    """Work until SIGTERM or Ctrl-C, and return the exit status."""
    os.umask(PRIVATE_UMASK)
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    trainer.start()  # Before this process's imports, as its own take longest.
    with importing():
        from steadygraph.store.store import Store
        from steadygraph.workers.execution import StoppingError
        from steadygraph.workers.worker import WorkerLoop
    try:
        with closing(Store.open_when_available(settings, stopping.is_set)) as store:
            return _work(WorkerLoop(store, trainer, stopping), trainer, settings, stopping)
    except StoppingError:
        return 0
    except ChildDiedError as error:
        log.error("The trainer died while starting", extra={"status": error.returncode})
        return 1
    finally:
        trainer.stop()


def _work(
    worker: "WorkerLoop", trainer: WarmTrainer, settings: Settings, stopping: threading.Event
) -> int:
    worker.warm_up()
    consumer = threading.Thread(target=_celery(settings, worker).start, name="celery", daemon=True)
    worker.beat()
    consumer.start()
    facts = {"worker": worker.name, "device": trainer.device, "threads": trainer.threads}
    log.info("Worker ready", extra=facts)
    interval = min(settings.lease_seconds / 4, 5.0)
    beat_at = time.monotonic() + interval
    # Not `stopping.wait`: a signal handler that sets the event could deadlock inside it.
    while not stopping.is_set() and consumer.is_alive():
        time.sleep(min(interval, 0.1))
        if time.monotonic() >= beat_at:
            worker.beat()
            beat_at = time.monotonic() + interval
    if celery_died := not stopping.is_set():
        stopping.set()
    worker.finish(_HAND_BACK_SECONDS)
    log.info("Worker stopped", extra={"worker": worker.name})
    return int(celery_died)


def _celery(settings: Settings, worker: "WorkerLoop") -> Any:
    from steadygraph.broker import GENERAL_QUEUE, GPU_QUEUE, TASK, consumer_app

    app = consumer_app(settings)

    def run_job(job_id: str) -> None:
        log.debug("Woken", extra={"job_id": job_id})
        worker.work_off_queue()

    app.task(name=TASK, shared=False, lazy=False)(run_job)
    app.set_default()
    return app.WorkController(
        hostname=worker.name,
        pool_cls="solo",
        concurrency=1,
        prefetch_multiplier=1,
        queues=[GPU_QUEUE, GENERAL_QUEUE] if worker.has_gpu else [GENERAL_QUEUE],
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )


def main(device: str, slot: str) -> int:
    when_parent_ends(lambda: os.kill(os.getpid(), signal.SIGTERM))
    settings = Settings.load()
    configure_logging(settings, "worker")
    return exit_status_of_worker(settings, WarmTrainer(settings, device, int(slot)))


def exit_status_of_worker(settings: Settings, trainer: WarmTrainer) -> int:
    """`run_worker`, with its errors in the log."""
    try:
        return run_worker(settings, trainer)
    except SteadygraphError as error:
        log.error(error.detail)
        return BAD_SETTING_EXIT if isinstance(error, InvalidInputError) else 1
