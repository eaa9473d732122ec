"""The API's side of the process that scores streams: a bounded queue, and one thread that feeds it.

All that arrives while the process works goes to it together next, and so shares one commit.
"""

import asyncio
import queue
import signal
import threading
from collections import Counter
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from typing import Any

from steadygraph.errors import SteadygraphError, UnavailableError
from steadygraph.processes import Child, error_from
from steadygraph.schemas.streams import MAX_EVENTS
from steadygraph.settings import Settings
from steadygraph.store.store import Store

_MOST_WAITING_ROWS = 3 * MAX_EVENTS
_ANSWER_SECONDS = 120.0
_POLL_SECONDS = 0.01
_IDLE_SECONDS = 1.0


class Scorer:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._most_waiting = settings.stream_queue
        one_thread = dict.fromkeys(("OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
        self._child = Child("steadygraph.workers.scorer", settings.environment() | one_thread)
        self._inbox: queue.SimpleQueue[tuple[dict[str, Any], Future[Any]]] = queue.SimpleQueue()
        self._requests, self._rows = Counter[str](), Counter[str]()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._feed, name="scorer-feeder", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._child.send_signal(signal.SIGKILL)

    def require_room(self, stream: str) -> None:
        if self._requests[stream] >= self._most_waiting or self._rows[stream] >= _MOST_WAITING_ROWS:
            raise UnavailableError(
                "Too many events of this stream are waiting. Nothing was stored; try again "
                "shortly, or send more events in each request.",
                code="overloaded",
            )

    async def ask(self, stream: str, **asked: Any) -> Any:
        """Once asked, the work is done even if the caller leaves."""
        self.require_room(stream)
        future, rows = Future[Any](), len(asked.get("items", ()))
        future.set_running_or_notify_cancel()
        self._requests[stream] += 1
        self._rows[stream] += rows
        self._inbox.put(({"stream": stream, **asked}, future))
        try:
            return await asyncio.wrap_future(future)
        finally:
            self._requests[stream] -= 1
            self._rows[stream] -= rows
            if not self._requests[stream]:
                del self._requests[stream], self._rows[stream]

    def _feed(self) -> None:
        numbers, unanswered, pause = count(), dict[int, Future[Any]](), 0.0
        while not self._stopping.is_set():
            new: list[tuple[int, dict[str, Any]]] = []
            with suppress(queue.Empty):
                while True:
                    asked, future = self._inbox.get(timeout=0 if new else pause)
                    unanswered[number := next(numbers)] = future
                    new.append((number, asked))
            replies = []
            try:
                # A service without a stream does not pay for the process's memory.
                if unanswered or self._child.alive or self._store.streams.all():
                    replies = self._child.call(new, timeout=_ANSWER_SECONDS)
            except (SteadygraphError, OSError) as error:
                self._child.stop()
                while unanswered:
                    unanswered.popitem()[1].set_exception(error)
            for number, reply in replies:
                if "error" in reply:
                    unanswered.pop(number).set_exception(error_from(*reply["error"]))
                else:
                    unanswered.pop(number).set_result(reply["result"])
            pause = _IDLE_SECONDS if not unanswered else 0 if replies else _POLL_SECONDS
        self._child.stop()
