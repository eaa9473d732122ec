import json

import pytest

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params
from steadygraph.graphs.storage import save_graph
from steadygraph.models.features import lazy_table
from steadygraph.models.jobs.train import train
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.settings import Settings
from steadygraph.workers.predictor import Handler
from tests.support.changes import awkward_graph


@pytest.mark.parametrize(("room", "kept"), [(2.5, "ac"), (0.1, "c")])
def test_the_cache_keeps_the_models_used_last_within_its_bytes(tmp_path, room, kept):
    graph = awkward_graph(nodes=150)
    model = train(graph, ModelConfig(model="gcn", params=Params(epochs=1)).resolved()).model
    model.save(tmp_path / "model")
    save_graph(graph, tmp_path / "graph")
    online = OnlineModel(model, graph)
    online.get_ready(only_to_explain=False)
    handle = Handler(Settings(predictor_cache_bytes=int(room * online.size_bytes)))
    folders = {"model_folder": str(tmp_path / "model"), "graph_folder": str(tmp_path / "graph")}

    def ask(model_id, **more):
        return handle(
            {"model_id": model_id, "body": json.dumps({"nodes": [{"id": "n1"}]})} | more, None
        )

    for model_id in "abac":
        assert json.loads(ask(model_id, **folders))["items"][0]["id"] == "n1"
    assert "".join(model_id for model_id in "abc" if ask(model_id)) == kept
    handle({"forget": ["c"]}, None)
    assert ask("c") is None


def test_trees_explain_before_the_pass_that_scoring_needs_and_say_the_same_after_it(
    tmp_path, monkeypatch
):
    graph = awkward_graph(nodes=150)
    config = ModelConfig(model="trees", params=Params(epochs=8, edge_activity=False))
    train(graph, config.resolved()).model.save(tmp_path / "model")
    save_graph(graph, tmp_path / "graph")
    folders = {"model_folder": str(tmp_path / "model"), "graph_folder": str(tmp_path / "graph")}
    explain = {"model_id": "a", "explain": ["n1", "n2", "n3"], "verdicts": {}, "neighbours": True}
    score = {
        "model_id": "a",
        "body": json.dumps({"nodes": [{"id": "n1"}], "edges": [["n1", "n9"]]}),
    }
    whole_table = Handler(Settings())
    scored, explained = whole_table(score | folders, None), whole_table(explain, None)
    assert json.loads(explained)[0]["contributions"]

    monkeypatch.setattr(lazy_table, "MOST_CELLS", 2000)
    handle = Handler(Settings())
    assert handle(explain | folders, None) == explained
    assert handle(score, None) is None
    assert handle(score | folders, None) == scored
    assert handle(explain, None) == explained
