"""The process that answers online predictions. It keeps the models that were used last."""

import gc
import json
import sys
from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from steadygraph.graphs.storage import load_graph
from steadygraph.graphs.verdicts import with_verdicts
from steadygraph.logs import configure_logging
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.region import load_kernels
from steadygraph.models.serving.request import read_request
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.processes import Emit, serve_requests
from steadygraph.settings import Settings

_MOST_MODELS = 64


class ModelCache:
    """Drops the least recently used past `most_bytes`, but always keeps the newest."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._models: OrderedDict[str, OnlineModel] = OrderedDict()

    def get(self, model_id: str) -> OnlineModel | None:
        if model_id in self._models:
            self._models.move_to_end(model_id)
        return self._models.get(model_id)

    def forget(self, model_id: str) -> None:
        self._models.pop(model_id, None)

    def add(self, model_id: str, model: OnlineModel) -> None:
        models = self._models
        models[model_id] = model
        while len(models) > 1 and (
            len(models) > _MOST_MODELS
            or sum(kept.size_bytes for kept in models.values()) > self._most_bytes
        ):
            models.popitem(last=False)


class Handler:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._cache = ModelCache(settings.predictor_cache_bytes)
        self._loader = ThreadPoolExecutor(1, "loader")
        self._loading: dict[str, Future[OnlineModel]] = {}
        self._verdicts: dict[str, str] = {}

    def __call__(self, message: dict[str, Any], _: Emit) -> str | None:
        """The answer as JSON, or None while the model is not loaded. Its folders start the load."""
        if "forget" in message:
            for model_id in message["forget"]:
                self._cache.forget(model_id)
                self._loading.pop(model_id, None)
            gc.collect()  # A model's parts refer to each other, and keep its files mapped.
            return None
        if (verdicts := message.get("verdicts", {})) is not None:  # None: as in the last request.
            self._verdicts = verdicts
        settings, model = self._settings, self._cache.get(message["model_id"])
        if model is None or not model.is_ready("explain" in message):
            if "model_folder" not in message:
                model = None
            elif (model := self._load(message, model)) is None:
                return None
        if "explain" in message:
            if model is None:
                return None
            asked = message["explain"], self._verdicts, message["neighbours"]
            explained = model.explainer.of_stored(*asked)
            return json.dumps([each.model_dump() for each in explained])
        request = read_request(
            message["body"], settings.online_max_nodes, settings.online_max_edges
        )
        return None if model is None else model.score(request, self._verdicts).as_json()

    def _load(self, message: dict[str, Any], kept: OnlineModel | None) -> OnlineModel | None:
        model_id = message["model_id"]
        if model_id not in self._loading:
            # The API asks for one at a time, so any other has been given up.
            self._loading = {model_id: self._loader.submit(_ready_model, message, kept)}
        if message.get("in_background") and not self._loading[model_id].done():
            return None
        model = self._loading.pop(model_id).result()
        self._cache.add(model_id, model)
        # The load may have been begun by a request that needed less, and was given up.
        return model if model.is_ready("explain" in message) else self._load(message, model)


def _ready_model(message: dict[str, Any], kept: OnlineModel | None) -> OnlineModel:
    model = kept or _open_model(message)
    model.get_ready("explain" in message)
    return model


def _open_model(message: dict[str, Any]) -> OnlineModel:
    graph = message["graph_folder"] and load_graph(Path(message["graph_folder"]))
    if foreign := "job_verdicts" in message:
        graph = with_verdicts(graph, message["job_verdicts"])
    return OnlineModel(StoredModel.load(Path(message["model_folder"])), graph, foreign)


def main() -> None:
    settings = Settings.load()
    configure_logging(settings, "predictor")
    torch.set_num_threads(1)  # A request is too small to share, and training has the other cores.
    load_kernels()
    gc.freeze()  # A collection would otherwise walk all of torch's objects in mid-request.
    sys.setswitchinterval(1e-4)  # A request takes the GIL back from the loader hundreds of times.
    serve_requests(Handler(settings))
