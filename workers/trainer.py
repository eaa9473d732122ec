"""The process that computes. It holds torch, stays warm between jobs and knows no store.

A request names local folders to read and to write; its worker does everything else.
"""

import logging
import os
import signal
from typing import Any

import torch

from steadygraph.logs import configure_logging, log_context
from steadygraph.models.features import lazy_table
from steadygraph.models.jobs.warm_up import warm_up
from steadygraph.models.training.memory import device_errors
from steadygraph.processes import Emit, serve_requests
from steadygraph.settings import Settings
from steadygraph.workers.assignment import Assignment, Transcript
from steadygraph.workers.devices import choose_device
from steadygraph.workers.kinds import KINDS, forget

log = logging.getLogger(__name__)


class _Trainer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._transcript: Transcript | None = None

    def __call__(self, request: dict[str, Any], emit: Emit) -> Any:
        if "start" in request:
            return _start(**request["start"])
        if "forget" in request:
            return forget()
        assignment = Assignment.model_validate(request["task"])
        self._transcript = Transcript(
            emit, assignment.checkpoint_folder, self._settings.checkpoint_seconds
        )
        with log_context(job_id=assignment.job_id), device_errors():
            try:
                return KINDS[assignment.kind](assignment, self._transcript.runtime(assignment))
            finally:
                self._transcript.flush()
                if assignment.device != "cpu":
                    torch.cuda.empty_cache()

    def abandon(self, *_: Any) -> None:
        if self._transcript is not None:
            self._transcript.abandoned = True


def _start(device: str, slot: int, threads: int, preload: bool) -> str:
    """Settle on a device and load the kernels."""
    os.nice(5)  # Requests and online scoring come before training. Later threads inherit this.
    torch.set_num_threads(threads)
    device = choose_device(device, slot)
    if device != "cpu":
        torch.cuda.set_device(device)
    try:
        if preload:
            warm_up(device)
    except Exception:  # A job that meets the same fault will report it to its user.
        log.exception("Warming up failed")
    return device


def main() -> None:
    settings = Settings.load()
    configure_logging(settings, "trainer")
    lazy_table.MOST_CELLS = settings.block_cells
    trainer = _Trainer(settings)
    signal.signal(signal.SIGUSR1, trainer.abandon)
    serve_requests(trainer)
