"""The API's side of the predictor processes: bounded queues before them, and keeping one alive.

Large requests have a process of their own, and so have explanations. The third loads models in the
background, so a small request on a loaded model waits only for other small ones.
"""

import re
import signal
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import orjson
from anyio import CapacityLimiter, from_thread, to_thread

from steadygraph.errors import ConflictError, NotFoundError, SteadygraphError, UnavailableError
from steadygraph.processes import Child, ChildDiedError
from steadygraph.schemas.jobs import Job
from steadygraph.schemas.models import ModelInfo
from steadygraph.settings import Settings
from steadygraph.store.store import Store

_CHECK_SECONDS = 2.0
_ANSWER_SECONDS = 120.0
_LOAD_SECONDS = 900.0
_LOAD_POLL_SECONDS = 0.02
_SMALL_CHARACTERS = 2**18
_SMALL_ENTRIES = 250
_EXPLAINED_AT_ONCE = 25
_EXPLAINS = re.compile(r'"explain"\s*:(?!\s*false)')

_Answer = TypeVar("_Answer")


class Predictor:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._stopping = threading.Event()
        self._small = _Lane("predictor", settings, self._stopping, loads_in_background=True)
        self._large = _Lane("predictor", settings, self._stopping, loads_in_background=False)
        self._explaining = _Lane("explainer", settings, self._stopping, loads_in_background=True)
        self._lanes = self._small, self._large, self._explaining

    def start(self) -> None:
        threading.Thread(target=self._keep_warm, name="predictor-keeper", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        for lane in self._lanes:
            lane.stop()

    async def score(self, key: str, body: str) -> str:
        """The answer as JSON. `key` is a model's id or name."""
        lane = self._small if _is_small(body) else self._large
        lane = self._explaining if _EXPLAINS.search(body) else lane
        return await self._answer(lane, key, {"body": body}, None)

    async def explain(self, job: Job, ids: list[str], neighbours: bool) -> list[Any]:
        """Of a job's nodes, a few at a time, so that others get a turn and it can be given up."""
        if job.model_id is None:
            has_none = job.config.kind == "detect"
            raise ConflictError(
                f"Job {job.id} predicts nothing. Its rows' `reasons` explain its anomaly scores."
                if has_none
                else f"The model of job {job.id} was deleted, and an explanation needs it. Submit "
                "the job's config again, or leave explain out.",
                code="no_model" if has_none else "model_deleted",
            )
        explanations = []
        for start in range(0, len(ids), _EXPLAINED_AT_ONCE):
            asked = {"explain": ids[start : start + _EXPLAINED_AT_ONCE], "neighbours": neighbours}
            explanations += orjson.loads(
                await self._answer(self._explaining, job.model_id, asked, job)
            )
        return explanations

    async def _answer(self, lane: "_Lane", key: str, asked: dict[str, Any], job: Job | None) -> str:
        model, message, answer = await lane.scoring.run(self._ask, lane, key, asked, job)
        try:
            return answer or await lane.loading.run(self._load_and_ask, lane, model, message, job)
        except SteadygraphError:
            # The path may name a job, or a name that has moved on, and not this deleted model.
            await to_thread.run_sync(self._store.models.get, model.id)
            raise

    def _ask(
        self, lane: "_Lane", key: str, asked: dict[str, Any], job: Job | None
    ) -> tuple[ModelInfo, dict[str, Any], str | None]:
        model = self._store.models.get(key)
        message: dict[str, Any] = {"model_id": model.id} | asked
        graph_id = job.graph_id if job else model.graph_id
        if job and _sees_other_labels(job, model):
            message["model_id"] = job.id  # The model on this job's graph is kept apart.
        if graph_id and lane is self._explaining:
            message["verdicts"] = self._store.verdicts.current(graph_id)
        return model, message, lane.ask(message, _ANSWER_SECONDS)

    def _load_and_ask(
        self, lane: "_Lane", model: ModelInfo, message: dict[str, Any], job: Job | None
    ) -> str:
        graph_id = job.graph_id if job else model.graph_id
        message = message | {
            "model_folder": str(self._store.models.folder(model.id)),
            "graph_folder": graph_id and str(self._store.graphs.folder(graph_id)),
            "in_background": lane.loads_in_background,
        }
        if job and _sees_other_labels(job, model):
            used = self._store.verdicts.current(job.graph_id, job.config.verdicts or 0)
            message["job_verdicts"] = dict(used)
        starts, lane.loaded[message["model_id"]] = lane.starts, model.id
        deadline = time.monotonic() + _LOAD_SECONDS
        while (answer := lane.ask(message, _LOAD_SECONDS)) is None:
            if lane.starts > starts + 1:
                raise UnavailableError(
                    "Loading the model killed the predictor twice, most likely for lack of "
                    "memory. Give the API more, or use a predict job.",
                    code="process_died",
                )
            if time.monotonic() > deadline:
                raise UnavailableError("The model is still loading; try again.", code="timed_out")
            from_thread.check_cancelled()
            time.sleep(_LOAD_POLL_SECONDS)
        return answer

    def _keep_warm(self) -> None:
        """A service without a model does not pay for the process's memory."""
        while not self._stopping.is_set():
            with suppress(SteadygraphError, OSError):  # The next round retries.
                self._small.start_if(lambda: bool(self._store.models.list(limit=1).items))
                for lane in self._lanes:
                    lane.forget(
                        [
                            key
                            for key, model in list(lane.loaded.items())
                            if self._is_gone(key, model)
                        ]
                    )
            self._stopping.wait(_CHECK_SECONDS)

    def _is_gone(self, key: str, model_id: str) -> bool:
        """Asked of the store, since another API process may have deleted it."""
        try:
            self._store.models.get(model_id)
        except NotFoundError:
            return True
        return key != model_id and not self._store.jobs.get_many([key])


def _sees_other_labels(job: Job, model: ModelInfo) -> bool:
    return job.graph_id != model.graph_id or bool(job.config.model_id and job.config.verdicts)


def _is_small(body: str) -> bool:
    """Told without parsing: each node and edge opens a bracket."""
    return len(body) <= _SMALL_CHARACTERS and body.count("{") + body.count("[") <= _SMALL_ENTRIES


class _Queue:
    """Runs one call at a time in a thread, and turns away those that would wait too far back."""

    def __init__(self, most_waiting: int) -> None:
        self._most_waiting = most_waiting
        self._turn = CapacityLimiter(1)
        self._admitted = 0

    async def run(self, call: Callable[..., _Answer], *arguments: Any) -> _Answer:
        if self._admitted > self._most_waiting:
            raise UnavailableError(
                f"{self._most_waiting} online predictions are already waiting. Try again shortly, "
                "or score many nodes at once with a predict job.",
                code="overloaded",
            )
        self._admitted += 1
        try:
            return await to_thread.run_sync(call, *arguments, limiter=self._turn)
        finally:
            self._admitted -= 1


class _Lane:
    """One predictor process. It starts when it is first needed."""

    def __init__(
        self, module: str, settings: Settings, stopping: threading.Event, loads_in_background: bool
    ) -> None:
        self.scoring, self.loading = _Queue(settings.online_queue), _Queue(settings.online_queue)
        self.loads_in_background = loads_in_background
        self.starts = 0
        self.loaded: dict[str, str] = {}
        """The models that it may hold, by their ids, or by that of a job on another graph."""
        one_thread = dict.fromkeys(("OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
        self._child = Child(f"steadygraph.workers.{module}", settings.environment() | one_thread)
        self._using_child = threading.Lock()
        self._stopping = stopping
        self._verdicts: Mapping[str, str] | None = None
        """Those that the process has. They may be many, so they are sent only when they change."""

    def ask(self, message: dict[str, Any], timeout: float) -> str | None:
        """The answer, or None while the model is not loaded."""
        with self._using_child:
            try:
                return self._call(message, timeout)
            except ChildDiedError:
                return self._call(message, timeout)  # Scoring changes nothing, so it may repeat.

    def forget(self, keys: list[str]) -> None:
        if keys and self._child.alive:
            self.ask({"forget": keys}, _ANSWER_SECONDS)
        for key in keys:
            del self.loaded[key]

    def start_if(self, is_needed: Callable[[], bool]) -> None:
        with self._using_child:
            if not self._child.alive and is_needed() and not self._stopping.is_set():
                self.starts += 1
                self._child.start()

    def stop(self) -> None:
        self._child.send_signal(signal.SIGKILL)  # Ends a call that holds the lock.
        with self._using_child:
            self._child.stop()

    def _call(self, message: dict[str, Any], timeout: float) -> str | None:
        if self._stopping.is_set():
            raise UnavailableError("The service is stopping. Try again shortly.", code="stopping")
        self.starts += not self._child.alive
        known, self._verdicts = self._verdicts if self._child.alive else None, None
        if (verdicts := message.get("verdicts")) is not None:
            message = message | {"verdicts": None if verdicts is known else dict(verdicts)}
        answer: str | None = self._child.call(message, timeout=timeout)
        self._verdicts = None if answer is None else verdicts
        return answer
