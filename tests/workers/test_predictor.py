import json

import pytest

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params
from steadygraph.graphs.storage import save_graph
from steadygraph.models.jobs.train import train
from steadygraph.models.online.model import OnlineModel
from steadygraph.settings import Settings
from steadygraph.workers.predictor import Handler
from tests.support.changes import awkward_graph


@pytest.mark.parametrize(("room", "kept"), [(2.5, "ac"), (0.1, "c")])
def test_the_cache_keeps_the_models_used_last_within_its_bytes(tmp_path, room, kept):
    graph = awkward_graph(nodes=150)
    model = train(graph, ModelConfig(model="gcn", params=Params(epochs=1)).resolved()).model
    model.save(tmp_path / "model")
    save_graph(graph, tmp_path / "graph")
    handle = Handler(
        Settings(predictor_cache_bytes=int(room * OnlineModel(model, graph).size_bytes))
    )
    folders = {"model_folder": str(tmp_path / "model"), "graph_folder": str(tmp_path / "graph")}

    def ask(model_id, **more):
        return handle(
            {"model_id": model_id, "body": json.dumps({"nodes": [{"id": "n1"}]})} | more, None
        )

    for model_id in "abac":
        assert json.loads(ask(model_id, **folders))["items"][0]["id"] == "n1"
    assert "".join(model_id for model_id in "abc" if ask(model_id)) == kept
