"""Hands uploaded files to parser processes, so that the API stays quick and survives them."""

import signal
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from anyio import CapacityLimiter, to_thread

from steadygraph.config.upload import UploadOptions
from steadygraph.errors import InvalidInputError, SteadygraphError, TooLargeError
from steadygraph.processes import ChildDiedError, ChildPool
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.settings import Settings
from steadygraph.store.store import Store

Files = dict[str, tuple[Path, str]]

_PARSERS = 2
# A parser keeps much of the memory that a large graph took, so it is replaced after one.
_LARGE_BYTES = 64 * 2**20


class Parsers:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._store = store
        self._timeout_seconds = settings.stall_seconds
        self._pool = ChildPool("steadygraph.workers.parser", _PARSERS, settings.environment())
        # Uploads wait here, not in the threads that all other requests share.
        self._turns = CapacityLimiter(_PARSERS)

    def start(self) -> None:
        self._pool.start()

    def stop(self) -> None:
        self._pool.stop()

    async def add_graph(self, files: Files, options: UploadOptions, scratch: Path) -> GraphInfo:
        """Read `files`, or the example if there are none, and store the graph."""
        folder = scratch / "graph"
        parsed = await to_thread.run_sync(self._parse, files, options, folder, limiter=self._turns)
        if options.dry_run:
            return GraphInfo(id=None, created_at=datetime.now(UTC), **parsed)
        return await to_thread.run_sync(lambda: self._store.graphs.add(folder, **parsed))

    def _parse(self, files: Files, options: UploadOptions, folder: Path) -> dict[str, Any]:
        request: dict[str, Any] = {
            "files": {field: (str(path), name) for field, (path, name) in files.items()},
            "options": options.model_dump(exclude_unset=True),
            "folder": str(folder),
        }
        with self._pool.borrow() as parser:
            try:
                return dict(parser.call(request, timeout=self._timeout_seconds))
            except ChildDiedError as death:
                raise _explain(death) from None
            finally:
                files_made = (file for file in folder.parent.rglob("*") if file.is_file())
                if sum(file.stat().st_size for file in files_made) > _LARGE_BYTES:
                    parser.stop()
                parser.start()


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
