"""The API's side of the predictor process: a bounded queue before it, and keeping it alive."""

import signal
import threading
from contextlib import suppress

import anyio
from anyio import to_thread

from steadygraph.errors import SteadygraphError, UnavailableError
from steadygraph.processes import Child, ChildDiedError
from steadygraph.schemas.models import ModelInfo
from steadygraph.settings import Settings
from steadygraph.store.store import Store

_CHECK_SECONDS = 2.0
_ANSWER_SECONDS = 120.0
_LOAD_SECONDS = 900.0


class Predictor:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._most_waiting = settings.online_queue
        one_thread = dict.fromkeys(("OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
        self._child = Child("steadygraph.workers.predictor", settings.environment() | one_thread)
        self._turn = anyio.CapacityLimiter(1)
        self._admitted = 0
        self._using_child = threading.Lock()
        self._stopping = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._keep_warm, name="predictor-keeper", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self._child.send_signal(signal.SIGKILL)  # Ends a call that holds the lock.
        with self._using_child:
            self._child.stop()

    async def score(self, key: str, body: str) -> str:
        """The answer as JSON. `key` is a model's id or name."""
        if self._admitted > self._most_waiting:
            raise UnavailableError(
                f"{self._most_waiting} online predictions are already waiting. Try again shortly, "
                "or score many nodes at once with a predict job.",
                code="overloaded",
            )
        self._admitted += 1
        try:
            return await to_thread.run_sync(self._score, key, body, limiter=self._turn)
        finally:
            self._admitted -= 1

    def _score(self, key: str, body: str) -> str:
        model = self._store.models.get(key)
        with self._using_child:
            try:
                return self._ask(model, body)
            except ChildDiedError:
                if self._stopping.is_set():
                    raise
                return self._ask(model, body)  # Scoring changes nothing, so it is safe to repeat.

    def _ask(self, model: ModelInfo, body: str) -> str:
        message = {"model_id": model.id, "body": body}
        answer: str | None = self._child.call(message, timeout=_ANSWER_SECONDS)
        if answer is not None:
            return answer
        folders = {
            "model_folder": str(self._store.models.folder(model.id)),
            "graph_folder": model.graph_id and str(self._store.graphs.folder(model.graph_id)),
        }
        return str(self._child.call(message | folders, timeout=_LOAD_SECONDS))

    def _keep_warm(self) -> None:
        """A service without a model does not pay for the process's memory."""
        while not self._stopping.is_set():
            with suppress(SteadygraphError, OSError), self._using_child:  # The next round retries.
                needed = not self._child.alive and self._store.models.list(limit=1).items
                if needed and not self._stopping.is_set():
                    self._child.start()
            self._stopping.wait(_CHECK_SECONDS)
