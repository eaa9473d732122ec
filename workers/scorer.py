"""The process that holds the models of all streams for one API.

The API hands it numbered requests, and gets the replies of those that are done. The rest wait here,
for a model that is being loaded in the background or for room in the next commit.
"""

import gc
import logging
import math
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import orjson
import torch

from steadygraph.config.params import required
from steadygraph.errors import (
    InvalidInputError,
    NotFoundError,
    SteadygraphError,
    UnavailableError,
)
from steadygraph.graphs.wording import quote
from steadygraph.logs import configure_logging
from steadygraph.processes import Emit, describe_error, serve_requests
from steadygraph.schemas.streams import MAX_EVENTS, NewStream, StreamPatch
from steadygraph.settings import Settings
from steadygraph.store.store import Store
from steadygraph.store.stream_log import answer_of, facts_of
from steadygraph.workers.live_stream import LiveStream, OtherModelError, Sent, open_model

log = logging.getLogger(__name__)

_TEND_SECONDS = 1.0
_SWITCH_SECONDS = 10.0
"""How long events wait for a stream's new model before the old one answers them."""
_WAIT_SECONDS = 45.0
_RETRY_SECONDS = 30.0


@dataclass
class _Request:
    number: int
    sent: Sent
    arrived: float = field(default_factory=time.monotonic)
    alone: bool = False


@dataclass
class _Slot:
    """All that this process has of one stream."""

    live: LiveStream | None = None
    loading: Future[LiveStream] | None = None
    loading_since: float = 0
    failed_at: float = -math.inf
    waiting: list[_Request] = field(default_factory=list)

    def take(self, live: LiveStream) -> None:
        self.live, self.loading, self.failed_at = live, None, -math.inf


class Handler:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._slots: dict[str, _Slot] = defaultdict(_Slot)
        self._loader = ThreadPoolExecutor(2, "loader")
        self._switches: dict[int, tuple[Future[LiveStream], StreamPatch | None]] = {}
        self._replies: dict[int, dict[str, Any]] = {}
        self._tend_at = 0.0

    def __call__(self, requests: list[tuple[int, dict[str, Any]]], _: Emit) -> list[Any]:
        for number, asked in requests:
            if "create" in asked:
                new = NewStream.model_validate(asked["create"])
                self._switches[number] = self._loader.submit(self._create, new), None
            elif "change" in asked:
                patch = StreamPatch.model_validate(asked["change"])
                loading = self._loader.submit(self._load, asked["stream"], patch.model_id)
                self._switches[number] = loading, patch
            else:
                sent = Sent(asked["items"], asked["explain"], asked["key"])
                self._slots[asked["stream"]].waiting.append(_Request(number, sent))
        if time.monotonic() > self._tend_at:
            self._tend()
        for number, (loading, change) in list(self._switches.items()):
            if loading.done():
                del self._switches[number]
                self._reply(number, partial(self._switch, loading, change))
        for name, slot in self._slots.items():
            self._serve(name, slot)
        replies, self._replies = self._replies, {}
        return list(replies.items())

    def _reply(self, number: int, result: Callable[[], Any]) -> None:
        try:
            self._replies[number] = {"result": result()}
        except Exception as error:
            self._replies[number] = {"error": describe_error(error)}

    def _refuse(self, slot: _Slot, requests: list[_Request], error: BaseException) -> None:
        reply = {"error": describe_error(error)}
        self._replies |= {request.number: reply for request in requests}
        slot.waiting = slot.waiting[len(requests) :]

    def _create(self, new: NewStream) -> LiveStream:
        model, facts = open_model(self._store, new.model_id, str(new.graph_id))
        stream = self._store.streams.create(new, model.threshold, facts)
        return LiveStream(self._store, stream, new.model_id, model)

    def _load(self, name: str, model_id: str | None = None) -> LiveStream:
        """From the latest snapshot and its tail."""
        stream = self._store.streams.find(name)
        try:
            model, facts = open_model(self._store, model_id or stream.model_id, stream.base_id)
        except SteadygraphError:
            if self._store.streams.find(name).base_id == stream.base_id:
                raise
            return self._load(name, model_id)  # A later snapshot took the place of this one.
        if facts.positive_class != (sought := facts_of(stream.facts).positive_class):
            raise InvalidInputError(
                f"The model's risk is that of {quote(facts.positive_class)}, and the stream's that "
                f"of {quote(sought)}. Start another stream with it.",
                code="other_positive_class",
            )
        live = LiveStream(self._store, stream, model_id or stream.model_id, model)
        live.follow()
        return live

    def _switch(self, loading: Future[LiveStream], patch: StreamPatch | None) -> None:
        """A model is stored as the stream's only once it has been seen to load."""
        live = loading.result()
        if patch is not None:
            self._store.streams.change(live.stream.name, patch, live.model.threshold)
        self._slots[live.stream.name].take(live)

    def _tend(self) -> None:
        """Keep every stream loaded and nearly up to date, so that no event has to wait for that."""
        with suppress(SteadygraphError):  # The next round tries again.
            streams = {stream.name: stream for stream in self._store.streams.all()}
            for name in self._slots.keys() - streams.keys():
                if not self._slots[name].waiting:
                    del self._slots[name]
            for name, stream in streams.items():
                slot = self._slots[name]
                if slot.live and not (slot.live.is_sound and slot.live.stream.id == stream.id):
                    slot.live = None
                is_stale = not slot.live or slot.live.model_id != stream.model_id
                if is_stale and not self._switches and not _failed_lately(slot):
                    self._start_loading(name, slot)
                if slot.live and slot.live.is_behind(stream):
                    slot.live.follow()
        self._tend_at = time.monotonic() + _TEND_SECONDS

    def _start_loading(self, name: str, slot: _Slot) -> None:
        if slot.loading is None:
            slot.loading = self._loader.submit(self._load, name)
            slot.loading_since = time.monotonic()

    def _serve(self, name: str, slot: _Slot) -> None:
        if slot.live and not slot.live.is_sound:
            slot.live = None
        if slot.loading and slot.loading.done():
            loading, slot.loading = slot.loading, None
            if (error := loading.exception()) is None:
                slot.take(loading.result())
            else:
                slot.failed_at = time.monotonic()
                log.warning("A stream did not load", extra={"stream": name, "cause": str(error)})
                if not slot.live:
                    self._refuse(slot, slot.waiting, error)
        if not slot.waiting:
            return
        if slot.live is None:
            self._start_loading(name, slot)
            since = time.monotonic() - _WAIT_SECONDS
            late = [request for request in slot.waiting if request.arrived < since]
            detail = "The stream is still loading. Nothing was stored; try again."
            self._refuse(slot, late, UnavailableError(detail, code="loading"))
        elif slot.loading is None or self._cannot_wait(slot):
            self._answer(name, slot, slot.live)

    def _cannot_wait(self, slot: _Slot) -> bool:
        """For the new model, that is: the queue would soon turn events away."""
        rows = sum(len(request.sent.items) for request in slot.waiting[1:])
        crowded = 2 * len(slot.waiting) > self._store.settings.stream_queue or rows > MAX_EVENTS
        return crowded or time.monotonic() > slot.loading_since + _SWITCH_SECONDS

    def _answer(self, name: str, slot: _Slot, live: LiveStream) -> None:
        group = _next_group(slot.waiting)
        try:
            live.answer(
                [request.sent for request in group],
                slot.loading is not None or _failed_lately(slot),
            )
        except OtherModelError:
            self._start_loading(name, slot)
        except NotFoundError:  # Deleted, though another may have its name by now.
            slot.live = None
        except Exception as error:
            if len(group) == 1 or isinstance(error, UnavailableError):
                self._refuse(slot, group, error)
            for request in group:  # So that only the one that caused this fails.
                request.alone = True
        else:
            slot.waiting = slot.waiting[len(group) :]
            for request in group:
                self._reply(request.number, partial(_body, request.sent))


def _failed_lately(slot: _Slot) -> bool:
    return time.monotonic() < slot.failed_at + _RETRY_SECONDS


def _next_group(waiting: list[_Request]) -> list[_Request]:
    rows = 0
    for count, request in enumerate(waiting):
        rows += MAX_EVENTS if request.alone else len(request.sent.items)
        if rows > MAX_EVENTS:
            return waiting[:count]
    return waiting


def _body(sent: Sent) -> str:
    if isinstance(sent.outcome, SteadygraphError):
        raise sent.outcome
    records, warnings = required(sent.outcome)
    answer = {"items": list(map(answer_of, records)), "warnings": list(map(dict, warnings))}
    return orjson.dumps(answer).decode()


def main() -> None:
    settings = Settings.load()
    configure_logging(settings, "scorer")
    torch.set_num_threads(1)  # A request is too small to share, and training has the other cores.
    store = Store(settings)
    gc.freeze()  # A collection would otherwise walk all of torch's objects in mid-request.
    sys.setswitchinterval(1e-4)  # A request takes the GIL back from a loader hundreds of times.
    serve_requests(Handler(store))
