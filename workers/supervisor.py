"""Keeps the workers of `steadygraph serve` running."""

import logging
import subprocess
import threading
import time
from collections.abc import Callable

from steadygraph.processes import spawn
from steadygraph.settings import Settings
from steadygraph.workers.warm_trainer import available_threads

log = logging.getLogger(__name__)

BAD_SETTING_EXIT = 2

_STOP_SECONDS = 10
_HEALTHY_SECONDS = 20
_LONGEST_PAUSE_SECONDS = 5


class Supervisor:
    """`give_up` is called if a worker says that starting it again cannot help."""

    def __init__(
        self, settings: Settings, count: int, device: str, give_up: Callable[[], None]
    ) -> None:
        self.threads = settings.threads or max(available_threads() // max(count, 1), 1)
        self._environment = settings.model_copy(update={"threads": self.threads}).environment()
        self._device = device
        self._give_up = give_up
        self._stopping = threading.Event()
        self._keepers = [
            threading.Thread(target=self._keep, args=(slot,), daemon=True) for slot in range(count)
        ]

    def start(self) -> None:
        for keeper in self._keepers:
            keeper.start()

    def stop(self) -> None:
        self._stopping.set()
        for keeper in self._keepers:
            if keeper.is_alive():
                keeper.join()

    def _keep(self, slot: int) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            started = time.monotonic()
            status = self._run_once(slot)
            if self._stopping.is_set():
                return
            if status == BAD_SETTING_EXIT:
                self._give_up()
                return
            log.warning("A worker exited, and is replaced", extra={"status": status})
            was_healthy = time.monotonic() - started > _HEALTHY_SECONDS
            pause = 0.0 if was_healthy else min(2 * pause + 0.1, _LONGEST_PAUSE_SECONDS)

    def _run_once(self, slot: int) -> int:
        arguments = [self._device, str(slot)]
        with spawn("steadygraph.workers.main", arguments, self._environment) as worker:
            while worker.poll() is None and not self._stopping.wait(0.1):
                pass
            worker.terminate()
            try:
                return worker.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                worker.kill()
                return worker.wait()
