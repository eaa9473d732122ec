"""What a worker asks of its trainer, and what the trainer says while it works."""

import hashlib
import logging
import shutil
import time
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from steadygraph.errors import JobError
from steadygraph.models.training.runtime import Replica, Runtime, Step
from steadygraph.processes import Emit

log = logging.getLogger(__name__)

PLAN = "plan"
"""The checkpoint that tells helpers what to score."""

_BATCH_SECONDS = 0.05


class Assignment(BaseModel):
    job_id: str
    kind: str
    device: str
    config: str
    """JSON: the job's `JobConfig`."""
    graph_folder: Path
    fingerprint: str
    """The stored graph's, which verdicts do not change."""
    verdicts: dict[str, str] = {}
    inclusion: dict[str, float] = {}
    """For the nodes among `verdicts` that were suggested, their chance to have been drawn."""
    earlier_alerts: list[str] = []
    """The ids of the alerts of the job before, which are not new."""
    verdict_times: dict[str, float] = {}
    """For those that were given on a stream, from when they count."""
    silent_class: str | None = None
    """For a retraining, as in its stream's `Facts`."""
    model_folder: Path | None = None
    run: str | None = None
    """JSON: the one `Run` of an experiment to execute."""
    runs: list[tuple[str | None, str | None]] = []
    """JSON: the record or the error of each run of an experiment to sum up."""
    replica: Replica | None = None
    has_team: bool = False
    """Whether there are other workers, who might help."""
    turn: tuple[int, int] = (0, 1)
    """For a helper, its place among how many."""
    scratch: Path

    @property
    def checkpoint_folder(self) -> Path:
        return self.scratch / "checkpoints"

    @property
    def recorded_decisions(self) -> Path:
        """There only for a stream's retraining."""
        return self.scratch / "decisions.parquet"

    @property
    def nodes_output(self) -> Path:
        return self.scratch / "nodes"

    @property
    def model_output(self) -> Path:
        return self.scratch / "model"


class Transcript:
    """Passes a computation's steps and checkpoints on to the worker, in order."""

    def __init__(self, emit: Emit, checkpoint_folder: Path, checkpoint_seconds: float) -> None:
        self.abandoned = False
        self._emit = emit
        self._folder = checkpoint_folder
        self._checkpoint_seconds = checkpoint_seconds
        self._checkpoint_at = time.monotonic() + checkpoint_seconds
        self._saves = 0
        self._unsent: Step | None = None
        self._points: list[dict[str, Any]] = []
        self._sent_stage = ""
        self._send_at = 0.0

    def runtime(self, assignment: Assignment) -> Runtime:
        team = self if assignment.has_team else None
        return Runtime(assignment.device, self._on_step, self, None, assignment.replica, team)

    def due(self) -> bool:
        # The worker removes a folder once it is stored, so slow storage makes saves rarer.
        return time.monotonic() >= self._checkpoint_at and not self._latest_folder.exists()

    def save(self, key: str, state: bytes) -> None:
        self.flush()  # The curves must reach at least as far as the checkpoint.
        self._saves += 1
        folder = self._latest_folder
        try:
            folder.mkdir(parents=True)
            (folder / "state").write_bytes(state)
        except OSError as error:  # The job itself may yet succeed.
            log.warning("A checkpoint could not be written", extra={"cause": str(error)})
            shutil.rmtree(folder, ignore_errors=True)
        else:
            self._emit({"checkpoint": file_name(key), "folder": str(folder)})
        self._checkpoint_at = time.monotonic() + self._checkpoint_seconds

    def load(self, key: str) -> bytes | None:
        """What an earlier attempt saved."""
        if (state := self.received(key)) is not None:
            log.info("Resuming from a checkpoint")
        return state

    def call(self, plan: bytes) -> None:
        self.save(PLAN, plan)
        self._emit({"wants_help": True})

    def received(self, key: str) -> bytes | None:
        try:
            return (self._folder / file_name(key) / "state").read_bytes()
        except FileNotFoundError:
            return None

    def dismiss(self) -> None:
        self._emit({"wants_help": False})

    def flush(self) -> None:
        if step := self._unsent:
            progress = {"fraction": step.fraction, "stage": step.stage, "limit": step.limit}
            self._emit(progress | {"points": self._points})
            self._unsent, self._points, self._sent_stage = None, [], step.stage
            self._send_at = time.monotonic() + _BATCH_SECONDS

    @property
    def _latest_folder(self) -> Path:
        return self._folder / f"new-{self._saves}"

    def _on_step(self, step: Step) -> None:
        if self.abandoned:
            raise JobError("The job no longer belongs to this worker.", code="abandoned")
        self._unsent = step
        if step.epoch is not None:
            self._points.append(step.epoch.model_dump())
        # An epoch can take under a millisecond, which is too little to wake the worker for.
        if step.stage != self._sent_stage or time.monotonic() >= self._send_at:
            self.flush()


def file_name(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:32]
