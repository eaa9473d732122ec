"""Hands uploaded files to parser processes, so that the API stays quick and survives them."""

import math
import signal
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from anyio import CapacityLimiter, from_thread, to_thread

from steadygraph.app.receive import File
from steadygraph.config.upload import UploadOptions
from steadygraph.errors import InvalidInputError, SteadygraphError, TooLargeError, UnavailableError
from steadygraph.graphs.room import bytes_until_killing
from steadygraph.processes import Child, ChildDiedError, ChildPool
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.settings import Settings
from steadygraph.store.store import Store

_FOR_LARGE_UPLOADS = 2
_FOR_SMALL_UPLOADS = 3
_SMALL_BYTES = 2**20
# A parser keeps much of the memory that a large graph took, so it is replaced after one.
_LARGE_BYTES = 64 * 2**20
_SPARE_AFTER_SECONDS = 2.0
_HUNGRY_BYTES = 2**30
_RESERVE_BYTES = 256 * 2**20
_BYTES_A_STALL = 2**30
"""For each so many bytes, reading may take `stall_seconds` more."""


class Parsers:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._store = store
        self._timeout_seconds = settings.stall_seconds
        self._pool = ChildPool(
            "steadygraph.workers.parser",
            _FOR_LARGE_UPLOADS + _FOR_SMALL_UPLOADS,
            settings.environment(),
        )
        # Uploads wait here, not in the threads that all other requests share.
        self._large_turns = CapacityLimiter(_FOR_LARGE_UPLOADS)
        self._small_turns = CapacityLimiter(_FOR_SMALL_UPLOADS)

    def start(self) -> None:
        self._pool.start()

    def stop(self) -> None:
        self._pool.stop()

    async def add_graph(
        self,
        files: list[File],
        options: UploadOptions,
        scratch: Path,
        parent_id: str | None = None,
        **of_a_stream: Any,
    ) -> GraphInfo:
        """Read `files`, or the example if there are none, and store the graph.

        Cancelling this kills the parser, and stores nothing.
        """
        folder = scratch / "graph"
        request: dict[str, Any] = {
            "files": [(field, str(path), name) for field, path, name in files],
            "options": options.model_dump(exclude_unset=True),
            "folder": str(folder),
            "is_a_tail": bool(of_a_stream),
        }
        stored_bytes, version = 0, 1
        if parent_id is not None:
            graphs = self._store.graphs
            if not options.branch:
                await to_thread.run_sync(graphs.check_latest, parent_id)
            info = await to_thread.run_sync(graphs.get, parent_id)
            stored = await to_thread.run_sync(graphs.folders, parent_id)
            request["parent"] = {
                "folder": str(stored[-1]),
                "info": info.model_dump(mode="json"),
                "fingerprint": await to_thread.run_sync(graphs.fingerprint, parent_id),
            }
            stored_bytes, version = await to_thread.run_sync(_bytes_in, *stored), info.version + 1
        parsed = await self.call(request, scratch, stored_bytes)
        parsed["parent_id"] = parent_id
        if options.dry_run:
            return GraphInfo(id=None, version=version, created_at=datetime.now(UTC), **parsed)
        add = partial(
            self._store.graphs.add, folder, **parsed, **of_a_stream, branch=options.branch
        )
        return await to_thread.run_sync(add)

    async def call(
        self, request: dict[str, Any], scratch: Path, stored_bytes: int = 0
    ) -> dict[str, Any]:
        """A parser's answer to a request about the files in `scratch`, and so many stored bytes."""
        size = await to_thread.run_sync(_bytes_in, scratch) + stored_bytes
        turns = self._small_turns if size <= _SMALL_BYTES else self._large_turns
        timeout = self._timeout_seconds * (1 + size // _BYTES_A_STALL)
        return await to_thread.run_sync(self._parse, request, scratch, timeout, limiter=turns)

    def _parse(self, request: dict[str, Any], scratch: Path, timeout: float) -> dict[str, Any]:
        spare_at = time.monotonic() + _SPARE_AFTER_SECONDS

        def on_tick() -> None:
            nonlocal spare_at
            from_thread.check_cancelled()
            _check_memory(parser)
            if time.monotonic() > spare_at:  # So that the next upload finds a parser warm.
                spare_at = math.inf
                with suppress(UnavailableError), self._pool.borrow(0) as spare:
                    spare.start()

        with self._pool.borrow() as parser:
            try:
                return dict(parser.call(request, timeout=timeout, on_tick=on_tick))
            except ChildDiedError as death:
                raise _explain(death) from None
            finally:
                if _bytes_in(scratch) > _LARGE_BYTES:
                    parser.stop()
                parser.start()


def _check_memory(parser: Child) -> None:
    """Left to the system, the API might be killed too: Kubernetes ends the whole container."""
    if (taken := parser.resident_bytes) > _HUNGRY_BYTES and bytes_until_killing() < _RESERVE_BYTES:
        raise TooLargeError(
            f"Reading the upload had taken {taken / 1e9:.1f} GB when the API's memory ran out. "
            "Nothing was stored. Send the edges as Parquet, which needs the least, leave out "
            "columns, or give the API more memory.",
            code="out_of_memory",
        )


def _bytes_in(*folders: Path) -> int:
    try:
        files = (file for folder in folders for file in folder.rglob("*"))
        return sum(file.stat().st_size for file in files if file.is_file())
    except FileNotFoundError:  # A graph that was deleted meanwhile.
        return 0


def _explain(death: ChildDiedError) -> SteadygraphError:
    if death.returncode == -signal.SIGKILL:
        return TooLargeError(
            "The process that read the upload was killed, most likely for lack of memory. "
            "Nothing was stored. Upload a smaller graph, or give the API more memory.",
            code="parser_killed",
        )
    return InvalidInputError(
        "The upload crashed its reader, so it is probably damaged. Nothing was stored. "
        "Export it again, or in another format.",
        code="parser_crashed",
    )
