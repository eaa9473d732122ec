"""A worker's handle on its trainer process."""

import math
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

from steadygraph.processes import Child, Emit
from steadygraph.settings import Settings
from steadygraph.workers.assignment import Assignment

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS",
    "POLARS_MAX_THREADS",
)  # fmt: skip


class WarmTrainer:
    def __init__(self, settings: Settings, device: str, slot: int, preload: bool = True) -> None:
        """Without `preload`, a job loads or compiles just the kernels that it needs."""
        self.device = device
        self.threads = settings.threads or available_threads()
        self._options = {"slot": slot, "threads": self.threads, "preload": preload}
        self._start_seconds = max(settings.stall_seconds, 600)
        limits = dict.fromkeys(_THREAD_VARIABLES, str(self.threads))
        # By default OpenMP spins for milliseconds at a barrier, which is dear on shared cores.
        spin = {} if "OMP_WAIT_POLICY" in os.environ else {"GOMP_SPINCOUNT": "2000"}
        # So does OpenBLAS after a product, on a core that trees or kernels need next. In 2ⁿ cycles.
        spin["OPENBLAS_THREAD_TIMEOUT"] = os.environ.get("OPENBLAS_THREAD_TIMEOUT", "18")
        self._child = Child("steadygraph.workers.trainer", spin | settings.environment() | limits)
        self._is_warm = self._may_keep = False

    def start(self) -> None:
        """Start the process if it is not running."""
        if not self._child.alive:
            self._is_warm = False
            self._child.start()

    def make_ready(self, on_tick: Callable[[], None]) -> None:
        """Wait until the process can take a job."""
        self.start()
        if not self._is_warm:
            start = {"device": self.device, **self._options}
            self.device = self._child.call(
                {"start": start}, timeout=self._start_seconds, on_tick=on_tick
            )
            self._is_warm = True

    def compute(self, assignment: Assignment, on_event: Emit, on_tick: Callable[[], None]) -> Any:
        self.make_ready(on_tick)  # It may have died since the claim.
        self._may_keep = assignment.kind == "run"
        request = {"task": assignment.model_dump(mode="json")}
        return self._child.call(request, on_event=on_event, on_tick=on_tick)

    def forget(self) -> None:
        """Free what it kept for the next run of an experiment."""
        if self._may_keep and self._child.alive:
            self._may_keep = False
            self._child.call({"forget": True}, timeout=self._start_seconds)

    def abandon(self) -> None:
        """Ask it to stop at its next step, which keeps it warm."""
        self._child.send_signal(signal.SIGUSR1)

    def stop(self) -> None:
        self._child.stop()


def available_threads() -> int:
    """The physical cores that this process may use, within a container's quota."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(asked):
        return int(asked)
    cores: int = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):  # No control group, or its quota is "max".
        return cores
