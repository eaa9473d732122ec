"""Bodies of online requests, through to the answer."""

import json
from pathlib import Path
from random import Random

from benchmarks.fuzz.documents import changed
from benchmarks.fuzz.fixtures import REQUESTS, accounts
from benchmarks.fuzz.target import Target
from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.graphs.graph import Graph
from steadygraph.models.jobs.train import train
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.request import read_request
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.schemas.nodes import Predictions

_MODELS: tuple[tuple[str, dict[str, bool], bool], ...] = (
    ("trees", {}, False),
    ("airgnn", {"guard": True}, False),
    ("gcn", {"edge_activity": True}, False),
    ("gcn", {}, True),
)


def trained(folder: Path) -> list[tuple[StoredModel, Graph]]:
    models = []
    for name, params, bare in _MODELS:
        config = ModelConfig.model_validate({"model": name, "params": {"epochs": 3, **params}})
        graph = accounts(folder, bare)
        models.append((required(train(graph, config.resolved()).model), graph))
    return models


def answer(model: OnlineModel, body: bytes | str) -> None:
    Predictions.model_validate_json(model.score(read_request(body, 20, 50)).as_json())


def prepare(folder: Path) -> Target:
    """The first byte of an input chooses the model."""
    models = [OnlineModel(*pair) for pair in trained(folder)]

    def run(data: bytes, _: Path) -> None:
        answer(models[data[0] % len(models)], data[1:])

    def mutate(data: bytes, random: Random) -> bytes:
        try:
            body = json.loads(data[1:])
        except (ValueError, RecursionError):
            body = random.choice(REQUESTS)
        return random.randbytes(1) + json.dumps(changed(body, random)).encode()

    bodies = [json.dumps(body).encode() for body in REQUESTS]
    return Target([bytes([n]) + body for n in range(len(models)) for body in bodies], run, mutate)
