"""The long-lived parts that routes work with."""

from functools import lru_cache
from typing import Annotated

from fastapi import Depends, Request

from steadygraph.app.job_reader import JobReader
from steadygraph.app.model_import import ModelImporter
from steadygraph.app.parsers import Parsers
from steadygraph.app.predictor import Predictor
from steadygraph.broker import Broker
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.storage import load_graph
from steadygraph.settings import Settings
from steadygraph.store.node_table import NodeTable
from steadygraph.store.reconciler import Reconciler
from steadygraph.store.store import Store

_OPEN_TABLES = 16
_OPEN_GRAPHS = 2


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store.open(settings)
        self.broker = Broker(settings)
        self.parsers = Parsers(settings, self.store)
        self.importer = ModelImporter(self.store, settings)
        self.predictor = Predictor(self.store, settings)
        self.job_reader = JobReader(self.store.jobs.get_many)
        self._reconciler = Reconciler(self.store, self.broker)
        self._open_table = lru_cache(_OPEN_TABLES)(NodeTable)
        self._open_graph = lru_cache(_OPEN_GRAPHS)(load_graph)

    def start(self) -> None:
        self.parsers.start()
        self.predictor.start()
        self._reconciler.start()

    def stop(self) -> None:
        self._reconciler.stop()
        self.parsers.stop()
        self.predictor.stop()
        self.store.close()

    def graph(self, graph_id: str) -> Graph:
        return self._open_graph(self.store.graphs.folder(graph_id))

    def delete_graph(self, graph_id: str) -> None:
        self.store.graphs.delete(graph_id)
        self._open_graph.cache_clear()

    def node_table(self, job_id: str) -> NodeTable:
        # The store is asked every time, because the job may have been deleted.
        return self._open_table(self.store.jobs.result_folder(job_id))

    def delete_job(self, job_id: str) -> None:
        self.store.jobs.delete(job_id)
        # A deleted file keeps its disk space for as long as it is mapped.
        self._open_table.cache_clear()


async def _services(request: Request) -> Services:
    services: Services = request.state.services
    return services


Uses = Annotated[Services, Depends(_services)]
