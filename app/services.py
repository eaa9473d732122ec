"""The long-lived parts that routes work with."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated

from anyio import CancelScope, to_thread
from fastapi import Depends, Request

from steadygraph.app.job_reader import JobReader
from steadygraph.app.model_import import ModelImporter
from steadygraph.app.parsers import Parsers
from steadygraph.app.predictor import Predictor
from steadygraph.app.review_service import ReviewService
from steadygraph.app.scorer import Scorer
from steadygraph.app.snapshots import Snapshots
from steadygraph.app.stored_reasons import StoredReasons
from steadygraph.broker import Broker
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.storage import load_graph
from steadygraph.settings import Settings
from steadygraph.store.files import state_of
from steadygraph.store.node_table import NodeTable
from steadygraph.store.reconciler import Reconciler
from steadygraph.store.store import Store

_OPEN_TABLES = 16
_OPEN_GRAPHS = 2
_WATCHED_FOLDERS = 2000


class _LatestTable:
    """A job's rows with the verdicts so far, on which the next request lays only the newer ones."""

    def __init__(self, folder: Path) -> None:
        self.table = NodeTable(folder)


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store.open(settings)
        self.broker = Broker(settings)
        self.parsers = Parsers(settings, self.store)
        self.importer = ModelImporter(self.store, settings)
        self.predictor = Predictor(self.store, settings)
        self.job_reader = JobReader(self.store.jobs.get_many)
        self.review = ReviewService(self)
        self.scorer = Scorer(self.store, settings)
        self.snapshots = Snapshots(self)
        self._reconciler = Reconciler(self.store, self.broker)
        self._open_table = lru_cache(_OPEN_TABLES)(_LatestTable)
        self._open_reasons = lru_cache(_OPEN_GRAPHS)(self._read_reasons)
        self._open_graph = lru_cache(_OPEN_GRAPHS)(load_graph)
        self._states: dict[Path, Hashable] = {}
        self._graph_of = lru_cache(_OPEN_TABLES)(lambda job: self.store.jobs.get(job).graph_id)

    def start(self) -> None:
        self.parsers.start()
        self.predictor.start()
        self.scorer.start()
        self._reconciler.start()
        self._snapshotting = asyncio.create_task(self.snapshots.keep_tails_short())

    def stop(self) -> None:
        self._snapshotting.cancel()
        self._reconciler.stop()
        self.scorer.stop()
        self.parsers.stop()
        self.predictor.stop()
        self.store.close()

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator[Path]:
        """The store's scratch folder, emptied off the event loop: gigabytes take seconds."""
        with self.store.scratch() as folder:
            try:
                yield folder
            finally:
                with CancelScope(shield=True):
                    await to_thread.run_sync(shutil.rmtree, folder, True)

    def graph(self, graph_id: str) -> Graph:
        return self._open_graph(self._checked(*self.store.graphs.folders(graph_id)))

    def delete_graph(self, graph_id: str, cascade: bool, force: bool) -> None:
        self.store.graphs.delete(graph_id, cascade, force)
        self._close_files()

    def node_table(self, job_id: str) -> NodeTable:
        """A job's rows, with its graph's current verdicts."""
        # The store is asked every time, because the job may have been deleted.
        folder = self._checked(self.store.jobs.result_folder(job_id))
        graph_id = self._graph_of(job_id)
        latest = self._open_table(folder)
        table = latest.table
        if added := self.store.verdicts.log(graph_id, start=table.verdict_count):
            verdicts = {entry.id: entry.label for entry in added}
            latest.table = table = table.with_verdicts(verdicts, table.verdict_count + len(added))
        return table

    def reasons(self, job_id: str) -> StoredReasons:
        return self._open_reasons(self.store.jobs.result_folder(job_id), self._graph_of(job_id))

    def name_of(self, job_id: str) -> str:
        """What a download of a job is called."""
        job = self.store.jobs.get(job_id)
        return job.name or self.store.graphs.get(job.graph_id).name

    def delete_job(self, job_id: str) -> None:
        self.store.jobs.delete(job_id)
        self._close_files()

    def _read_reasons(self, folder: Path, graph_id: str) -> StoredReasons:
        return StoredReasons(folder, partial(self.graph, graph_id))

    def _checked(self, *folders: Path) -> Path:
        """The last folder. If a file of any has changed, all are opened anew: reading a mapped
        page that its file has lost would end the process."""
        folder, state = folders[-1], tuple(map(state_of, folders))
        if self._states.get(folder, state) != state or len(self._states) > _WATCHED_FOLDERS:
            self._close_files()
        self._states[folder] = state
        return folder

    def _close_files(self) -> None:
        """A deleted file keeps its disk space for as long as it is mapped."""
        for opened in (self._open_graph, self._open_table, self._open_reasons):
            opened.cache_clear()
        self.review.forget()
        self._states.clear()


async def _services(request: Request) -> Services:
    services: Services = request.state.services
    return services


Uses = Annotated[Services, Depends(_services)]
