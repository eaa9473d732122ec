"""The process that answers online predictions. It keeps the models that were used last."""

import gc
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch

from steadygraph.graphs.storage import load_graph
from steadygraph.logs import configure_logging
from steadygraph.models.online.model import OnlineModel
from steadygraph.models.online.region import load_kernels
from steadygraph.models.online.request import read_request
from steadygraph.models.stored import StoredModel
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

    def __call__(self, message: dict[str, Any], _: Emit) -> str | None:
        """The answer as JSON, or None if the model is not loaded and no folder came with it."""
        settings, model_id = self._settings, message["model_id"]
        request = read_request(
            message["body"], settings.online_max_nodes, settings.online_max_edges
        )
        model = self._cache.get(model_id)
        if model is None:
            if "model_folder" not in message:
                return None
            graph = message["graph_folder"] and load_graph(Path(message["graph_folder"]))
            model = OnlineModel(StoredModel.load(Path(message["model_folder"])), graph)
            self._cache.add(model_id, model)
        return model.score(request).as_json()


def main() -> None:
    settings = Settings.load()
    configure_logging(settings, "predictor")
    torch.set_num_threads(1)  # A request is too small to share, and training has the other cores.
    load_kernels()
    gc.freeze()  # A collection would otherwise walk all of torch's objects in mid-request.
    serve_requests(Handler(settings))


if __name__ == "__main__":
    main()
