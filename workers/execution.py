"""One attempt at a job, from its claim to whichever way it ends."""

import json
import shutil
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from steadygraph.errors import SteadygraphError, StorageFullError, UnavailableError
from steadygraph.graphs.verdicts import standing
from steadygraph.processes import ChildDiedError
from steadygraph.schemas.models import ModelCard
from steadygraph.store.attempts import Attempt, AttemptLostError
from steadygraph.store.seats import Helper
from steadygraph.store.store import Store
from steadygraph.workers.assignment import PLAN, Assignment, file_name
from steadygraph.workers.group import gather
from steadygraph.workers.progress import ProgressLog
from steadygraph.workers.warm_trainer import WarmTrainer

Value = TypeVar("Value")

_SYNC_SECONDS = 0.25
_ABANDON_SECONDS = 0.75
_RETRY_SECONDS = 0.5
_MEMORY_ADVICE = "lower params.hidden, use a smaller graph, or give the worker more memory."
# After these the trainer's own state is in doubt, so it is replaced.
_UNSAFE_CODES = ("internal_error", "out_of_memory")


class StoppingError(Exception):
    """The worker was told to stop."""


class _StalledError(Exception):
    pass


class _OverdueError(Exception):
    pass


class Execution:
    def __init__(
        self, attempt: Attempt, store: Store, trainer: WarmTrainer, stopping: threading.Event
    ) -> None:
        self._attempt = attempt
        self._store = store
        self._trainer = trainer
        self._stopping = stopping
        self._settings = store.settings
        self._time_limit = attempt.config.time_limit_seconds or self._settings.time_limit_seconds
        # A limit that the user gave to an experiment is for all of its runs together.
        self._shares_limit = attempt.run is not None and bool(attempt.config.time_limit_seconds)
        self._abandoned: tuple[float, type[Exception]] | None = None
        self._wants_help = False
        self._own_checkpoints: set[str] = set()

    def run(self) -> str:
        """Returns how the attempt ended, for the log."""
        try:
            return self._run_to_an_end()
        except AttemptLostError:
            return "cancelled or taken over"
        except StoppingError:
            with suppress(AttemptLostError, SteadygraphError):  # Then its lease runs out.
                self._attempt.hand_back()
            return "handed back"

    def _run_to_an_end(self) -> str:
        try:
            with self._store.scratch() as scratch:
                self._compute_and_store(scratch)
        except ChildDiedError as error:
            # A signal to the whole service may reach the trainer a moment before the worker.
            if self._stopping.wait(0.1):
                raise StoppingError from None
            return self._retry("process_died", _cause_of_death(error.returncode))
        except _StalledError:
            return self._retry(
                "stalled",
                f"It made no progress for {self._settings.stall_seconds:g} seconds. If one step "
                "can take that long on this graph, raise STEADYGRAPH_STALL_SECONDS.",
            )
        except _OverdueError:
            return self._fail(
                "time_limit",
                f"The job ran past its time limit of {self._time_limit:g} seconds. "
                "Raise time_limit_seconds, or lower params.epochs.",
                whole_job=self._shares_limit,
            )
        except SteadygraphError as error:
            if error.code == "replica_lost":
                # The worker that met the fault knows its cause, so it gets to speak first.
                self._pause()
                return self._retry(error.code, error.detail)
            if error.code in _UNSAFE_CODES:
                self._trainer.stop()
            return self._fail(error.code, error.detail)
        return "succeeded"

    def _compute_and_store(self, scratch: Path) -> None:
        attempt, self._checkpoints = self._attempt, scratch / "checkpoints"
        assignment = self._patiently(lambda: self._prepare(scratch))
        is_retry = attempt.claim > 1 and attempt.run is None
        stored = self._patiently(lambda: self._store.jobs.history(attempt.id)) if is_retry else []
        self._progress = ProgressLog(attempt, stored)
        if attempt.config.replicas > 1:
            assignment.replica, device = self._patiently(
                lambda: gather(attempt, self._store, self._pause)
            )
            assignment.device = "cpu" if device == "cpu" else assignment.device
        self._heard_at = self._ticked_at = now = time.monotonic()
        spent = attempt.job_age_seconds if self._shares_limit else 0
        self._deadline = now + self._time_limit - spent
        self._sync_at = now + _SYNC_SECONDS
        try:
            result = self._trainer.compute(assignment, self._on_event, self._on_tick)
        except SteadygraphError:
            with suppress(SteadygraphError):  # The curves help to see why it failed.
                self._progress.save()
            if not self._abandoned:
                raise
        if self._abandoned:
            raise self._abandoned[1]
        if attempt.run is None:
            self._progress.end_curve()
            self._patiently(self._progress.save)
        nodes = assignment.nodes_output if assignment.nodes_output.exists() else None
        model = None
        if assignment.model_output.exists():
            card = json.loads((assignment.model_output / "model.json").read_bytes())["card"]
            model = (assignment.model_output, ModelCard.model_validate(card))
        self._patiently(lambda: attempt.succeed(result, nodes, model))

    def _prepare(self, scratch: Path) -> Assignment:
        attempt, store = self._attempt, self._store
        kind = attempt.config.kind if attempt.run is None else "run"
        graph_id = attempt.config.graph_id
        entries = store.verdicts.log(graph_id, attempt.config.verdicts)
        assignment = Assignment(
            job_id=attempt.job_id,
            kind=kind,
            device="cpu" if attempt.config.device == "cpu" else self._trainer.device,
            config=attempt.config.model_dump_json(),
            graph_folder=store.graphs.folder(graph_id),
            fingerprint=store.graphs.fingerprint(graph_id),
            verdicts=standing(entries),
            inclusion=store.suggestions.inclusion(graph_id, entries),
            verdict_times=store.verdicts.times(graph_id, attempt.config.verdicts),
            model_folder=store.models.folder(attempt.model_id) if attempt.model_id else None,
            run=attempt.run,
            runs=attempt.runs() if kind == "experiment" else [],
            scratch=scratch,
        )
        if kind in ("train", "predict"):
            assignment.earlier_alerts = list(store.jobs.earlier_alerts(attempt.job_id))
        if facts := store.retrainings.save_recorded(attempt.id, assignment.recorded_decisions):
            assignment.silent_class = facts.silent_class
        if kind in ("train", "predict") and attempt.config.replicas == 1:
            assignment.has_team = len(store.workers.list()) > 1
        if isinstance(attempt, Helper):
            assignment.kind, assignment.turn = "help", (attempt.rank - 1, attempt.helpers)
            self._fetch(lambda name: name == file_name(PLAN))
            return assignment
        if attempt.claim > 1:
            for name, folder in attempt.checkpoints().items():
                # Copied, because a newer checkpoint makes the stored one disappear.
                shutil.copytree(folder, assignment.checkpoint_folder / name, dirs_exist_ok=True)
        return assignment

    def _fetch(self, is_wanted: Callable[[str], bool]) -> None:
        """Show the trainer checkpoints that other workers have stored."""
        self._checkpoints.mkdir(exist_ok=True)
        for name, folder in self._attempt.checkpoints(is_wanted).items():
            (self._checkpoints / name).symlink_to(folder)

    def _on_event(self, event: dict[str, Any]) -> None:
        if "wants_help" in event:
            self._wants_help = event["wants_help"]
            with suppress(SteadygraphError, AttemptLostError):  # The job can do without.
                self._store.groups.seat_helpers(self._attempt, self._wants_help)
        elif "checkpoint" not in event:
            self._progress.add(**event)
        else:
            folder = Path(event["folder"])
            self._own_checkpoints.add(event["checkpoint"])
            # A checkpoint that cannot be stored costs only time, and only after a crash.
            with suppress(UnavailableError, StorageFullError, AttemptLostError):
                self._progress.save()
                self._attempt.save_checkpoint(event["checkpoint"], folder)
            shutil.rmtree(folder, ignore_errors=True)
        self._heard_at = time.monotonic()

    def _on_tick(self) -> None:
        if self._stopping.is_set():
            raise StoppingError
        now = time.monotonic()
        if self._abandoned:
            if now - self._abandoned[0] > _ABANDON_SECONDS:
                raise self._abandoned[1]
            return
        if now > self._deadline:
            self._abandon(_OverdueError)
            return
        # Time in which the worker itself was not listening is not the trainer's fault.
        if now - self._ticked_at > 1:
            self._heard_at += now - self._ticked_at
        self._ticked_at = now
        if now - self._heard_at > self._settings.stall_seconds:
            raise _StalledError
        if now >= self._sync_at:
            self._sync()
            self._sync_at = time.monotonic() + _SYNC_SECONDS

    def _sync(self) -> None:
        """Save progress, and learn whether the job is still ours."""
        try:
            is_ours = self._progress.save() or self._attempt.is_held()
            if is_ours and self._wants_help:
                seen = self._own_checkpoints | {each.name for each in self._checkpoints.iterdir()}
                self._fetch(lambda name: name not in seen)
        except AttemptLostError:
            is_ours = False
        except (SteadygraphError, OSError):  # Computing goes on through an outage.
            return
        if not is_ours:
            self._abandon(AttemptLostError)

    def _abandon(self, ending: type[Exception]) -> None:
        """A trainer that stops at its next step stays warm; one that does not is killed."""
        self._abandoned = (time.monotonic(), ending)
        self._trainer.abandon()

    def _retry(self, code: str, cause: str) -> str:
        self._patiently(lambda: self._attempt.retry_or_fail(code, cause))
        return code

    def _fail(self, code: str, detail: str, *, whole_job: bool = False) -> str:
        while True:
            try:
                self._patiently(lambda: self._attempt.fail(code, detail, whole_job=whole_job))
            except StorageFullError:  # There is no room even to say so.
                self._pause()
            else:
                return f"failed: {code}"

    def _patiently(self, action: Callable[[], Value]) -> Value:
        """Outlast an outage of the database or the storage, so that finished work is not lost."""
        give_up_at = time.monotonic() + self._settings.stall_seconds
        while True:
            try:
                return action()
            except UnavailableError:
                if time.monotonic() > give_up_at:
                    raise
                self._pause()
            with suppress(UnavailableError):
                if not self._attempt.is_held():
                    raise AttemptLostError

    def _pause(self) -> None:
        if self._stopping.wait(_RETRY_SECONDS):
            raise StoppingError


def _cause_of_death(returncode: int) -> str:
    if returncode == -signal.SIGKILL:
        return f"Its process was killed, most likely for running out of memory: {_MEMORY_ADVICE}"
    how = signal.strsignal(-returncode) if returncode < 0 else f"exit status {returncode}"
    return (
        f"Its process crashed ({how}). The likely cause is a fault in a native library or driver; "
        "the worker's log has the details."
    )
