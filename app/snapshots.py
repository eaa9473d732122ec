"""Turns the tail of a stream into a segment of its graph, on request and as the tail grows."""

import asyncio
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from anyio import to_thread

from steadygraph.app.receive import File
from steadygraph.config.upload import UploadOptions
from steadygraph.errors import SteadygraphError
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.store.database import AnyRow
from steadygraph.store.stream_log import facts_of

if TYPE_CHECKING:
    from steadygraph.app.services import Services

log = logging.getLogger(__name__)

_LOOK_SECONDS = 2.0
_RETRY_SECONDS = 60.0


class Snapshots:
    def __init__(self, services: "Services") -> None:
        self._services = services
        self._streams = services.store.streams

    async def take(self, name: str) -> GraphInfo:
        """A graph of the user's own. The stream goes on from a hidden copy of it."""
        stream, graph_id = await self._whole(name, hidden=False)
        copy = await to_thread.run_sync(self._streams.copy_graph, graph_id, name, stream.id, True)
        await to_thread.run_sync(self._streams.rebase, stream, str(copy.id))
        return await to_thread.run_sync(self._services.store.graphs.get, graph_id)

    async def advance(self, name: str) -> str:
        """The id of the stream's base, once that has all of its events so far."""
        stream = await to_thread.run_sync(self._streams.find, name)
        head = stream.head
        while stream.base_position < head:
            await self._rebase(name)
            stream = await to_thread.run_sync(self._streams.find, name)
            head = min(head, stream.head)  # It may be a new stream of that name.
        return str(stream.base_id)

    async def keep_tails_short(self) -> None:
        """So that a restart has little to read again."""
        most = self._services.settings.stream_snapshot_events
        while True:
            pause = _LOOK_SECONDS
            try:
                await to_thread.run_sync(self._streams.sweep)
                streams = await to_thread.run_sync(self._streams.all)
            except SteadygraphError:  # An outage, which was logged where it was met.
                streams = []
            for stream in streams:
                tail = stream.head - stream.base_position
                try:
                    if tail >= most * facts_of(stream.facts).decisions_per_row:
                        await self._rebase(stream.name)
                except Exception:
                    log.exception("A snapshot failed", extra={"stream": stream.name})
                    pause = _RETRY_SECONDS
            await asyncio.sleep(pause)

    async def _rebase(self, name: str) -> None:
        await to_thread.run_sync(self._streams.rebase, *await self._whole(name, hidden=True))

    async def _whole(self, name: str, hidden: bool) -> tuple[AnyRow, str]:
        """The stream as it stood at some moment, and the id of a new graph of all that it had."""
        while True:
            stream = await to_thread.run_sync(self._streams.find, name)
            try:
                return stream, str((await self._append_tail(stream, hidden)).id)
            except SteadygraphError:
                now = await to_thread.run_sync(self._streams.find, name)
                if now.base_id == stream.base_id:  # Otherwise another snapshot replaced the base.
                    raise

    async def _append_tail(self, stream: AnyRow, hidden: bool) -> GraphInfo:
        if stream.head == stream.base_position:
            copy = self._streams.copy_graph
            return await to_thread.run_sync(copy, stream.base_id, stream.name, stream.id, hidden)
        async with self._services.scratch() as scratch:
            part = "events" if facts_of(stream.facts).of_events else "edges"
            file = File(part, scratch / "tail.jsonl", f"{part}.json")
            await to_thread.run_sync(self._write_tail, stream, file.path)
            options = UploadOptions(
                name=stream.name, allow_repeat=True, branch=True, unknown_nodes="create"
            )
            return await self._services.parsers.add_graph(
                [file], options, scratch, stream.base_id, stream_id=stream.id, hidden=hidden
            )

    def _write_tail(self, stream: AnyRow, path: Path) -> None:
        with path.open("w", encoding="utf-8") as file:
            for rows in self._streams.rows(stream, stream.base_position, stream.head):
                file.write("\n".join(rows) + "\n")
