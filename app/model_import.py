"""Stores an imported model, once a process of its own has found it sound."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from anyio import CapacityLimiter, from_thread, to_thread

from steadygraph.errors import SteadygraphError
from steadygraph.processes import Child, ChildDiedError
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.schemas.models import ModelCard, ModelInfo
from steadygraph.settings import Settings
from steadygraph.store.model_bundle import damaged
from steadygraph.store.store import Store

_CHECK_SECONDS = 1800.0
_CHECKS_AT_ONCE = 2  # Each process holds torch and a graph.


class ModelImporter:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._limits = settings.limits
        # Imports wait here, not in the threads that all other requests share.
        self._turns = CapacityLimiter(_CHECKS_AT_ONCE)

    async def add(self, bundle: Path, name: str | None) -> ModelInfo:
        """Files are written beside `bundle`. An identical stored graph is used again."""
        return await to_thread.run_sync(self._add, bundle, name, limiter=self._turns)

    def _add(self, bundle: Path, name: str | None) -> ModelInfo:
        graphs, models = self._store.graphs, self._store.models
        model_folder, graph_folder = bundle.with_name("model"), bundle.with_name("graph")
        checked = self._check(bundle=bundle, model_folder=model_folder, graph_folder=graph_folder)
        card = ModelCard.model_validate(checked["card"])

        graph = graphs.find(checked["fingerprint"])
        if graph is not None or checked["graph"] is None:
            return models.add(
                model_folder, card, graph.id if graph else None, name, checked["name"]
            )
        sent = GraphInfo.model_validate(checked["graph"])
        graph_id = graphs.add(
            graph_folder, sent.name[:200], sent.profile, sent.warnings, checked["fingerprint"]
        ).id
        assert graph_id is not None
        try:
            return models.add(model_folder, card, graph_id, name, checked["name"])
        except BaseException:
            with suppress(SteadygraphError):
                graphs.delete(graph_id)
            raise

    def _check(self, **paths: Path) -> dict[str, Any]:
        child = Child("steadygraph.workers.importer")
        try:
            request = {key: str(path) for key, path in paths.items()}
            limits = {"limits": self._limits.model_dump()}
            return dict(
                child.call(
                    request | limits, timeout=_CHECK_SECONDS, on_tick=from_thread.check_cancelled
                )
            )
        except ChildDiedError:
            raise damaged("reading it crashed the checking process, or used up memory") from None
        finally:
            child.stop()
