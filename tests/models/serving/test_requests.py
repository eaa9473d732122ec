"""What a request means, and how a wrong one is refused."""

import json
from dataclasses import replace

import pytest

from steadygraph.config.model import ModelConfig
from steadygraph.errors import ConflictError, InvalidInputError, TooLargeError
from steadygraph.ingest.upload import read_graph
from steadygraph.models.jobs.predict import predict
from steadygraph.models.jobs.train import train
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.request import read_request
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.schemas.nodes import Predictions
from steadygraph.store.node_rows import as_frame, node_rows
from tests.support.changes import accounts, ask

NEW = {"id": "new", "age": 30, "spend": 80.5, "country": "DE", "joined": "2024-02-01"}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("graphs") / "graph.json"

    def graph_of(body):
        path.write_text(json.dumps(body))
        return read_graph(path)

    return graph_of


@pytest.fixture(scope="module")
def model(read):
    config = {"model": "airgnn", "params": {"epochs": 40, "guard": True}}
    return train(read(accounts()), ModelConfig.model_validate(config).resolved()).model


@pytest.fixture(scope="module")
def online(model, read):
    return OnlineModel(model, read(accounts()))


def answer(online, nodes, edges=(), **fields):
    return json.loads(ask(online, {"nodes": nodes, "edges": edges, **fields}).as_json())


def codes(reply):
    return [warning["code"] for warning in reply["warnings"]]


def assert_as_a_job(rows, model, graph):
    scores = predict(model, graph).nodes
    table = as_frame(node_rows(graph.ids, graph.labels, graph.classes, graph.degrees, scores))
    expected = {row["id"]: row for row in json.loads(table.write_json())}
    for row in rows:
        assert row.keys() == expected[row["id"]].keys()
        for field, value in expected[row["id"]].items():
            assert row[field] == (pytest.approx(value, abs=2e-3) if value else value), field


def test_a_new_node_gets_the_row_that_a_job_gives_it(online, model, read):
    body, edges = accounts(), [{"source": "new", "target": "a3"}, ["a8", "new"]]
    reply = answer(online, [NEW | {"label": "fraud"}], edges)
    assert Predictions.model_validate(reply).warnings == []
    body["nodes"].append(NEW | {"label": "fraud"})
    assert_as_a_job(reply["items"], model, read(body | {"edges": body["edges"] + edges}))


def test_a_what_if_keeps_the_edges_and_the_attributes_not_sent(online, model, read):
    body = accounts()
    body["nodes"][5]["spend"] = 1e9
    (row,) = answer(online, [{"id": "a5", "spend": 1e9}])["items"]
    assert_as_a_job([row], model, read(body))
    assert (row["flagged"], row["guarded"], row["beta"]) == (True, True, 1)
    assert "spend" in row["reasons"][0]


def test_a_what_if_leaves_nothing_behind(online, model, read):
    answer(online, [{"id": "a5", "age": 99}, NEW], [["a5", "a40"], ["a5", "new"], ["a5", "a7", 0]])
    assert_as_a_job(answer(online, [{"id": "a5"}, {"id": "a7"}])["items"], model, read(accounts()))


def test_stored_edges_can_be_sent_again_or_removed(online):
    (before,) = answer(online, [{"id": "a5"}])["items"]
    assert answer(online, [{"id": "a5"}], [["a7", "a5"]])["items"] == [before]
    (after,) = answer(online, [{"id": "a5"}], [["a7", "a5", 0]])["items"]
    assert after["degree"] == before["degree"] - 1


@pytest.mark.parametrize(
    ("node", "edges", "code"),
    [
        (NEW | {"country": "XX"}, [], "unseen_category"),
        (NEW | {"shoe_size": 44}, [], "extra_columns"),
        ({"id": "new", "age": 30}, [], "missing_values"),
        (NEW, [["new", "new"]], "self_loops"),
        (NEW, [["new", "a1"], ["a1", "new"]], "duplicate_edges"),
        (NEW, [{"source": "new", "target": "a1", "wieght": 2}], "extra_columns"),
    ],
)
def test_doubtful_input_draws_a_warning(online, node, edges, code):
    assert codes(answer(online, [node], edges)) == [code]


@pytest.mark.parametrize(
    ("body", "code", "mention"),
    [
        ({"nodes": [NEW], "edges": [["new", "ghost"]]}, "unknown_nodes", "ghost"),
        ({"nodes": [NEW], "edges": [["new", "a1"]], "standalone": True}, "unknown_nodes", "a1"),
        ({"nodes": [{"id": "misspelt"}]}, "feature_mismatch", "age"),
        ({"nodes": [{"id": "new", "agee": 3, "spend": 2}]}, "feature_mismatch", "agee"),
        ({"nodes": [{"id": "a1", "agee": 3}]}, "feature_mismatch", "agee"),
        ({"nodes": [{"id": "a1", "attributes": {"age": 3}}]}, "feature_mismatch", "attributes"),
        ({"nodes": [{"id": "a1", "features": [1, 2, 3]}]}, "feature_mismatch", "features"),
        ({"nodes": [NEW | {"age": "old"}]}, "feature_mismatch", "age"),
        ({"nodes": [NEW | {"age": 1e300}]}, "feature_mismatch", "age"),
        ({"nodes": [NEW, NEW]}, "duplicate_ids", "new"),
        ({"nodes": [{"age": 3}]}, "invalid_id", "node 1"),
        ({"nodes": [NEW], "edges": [{"source": "new"}]}, "invalid_id", "'target' of edge 1"),
        ({"nodes": [NEW], "edges": [["new", "a1", -1]]}, "invalid_weight", "edge 1"),
        ({"nodes": [NEW], "edges": [["new", "a1", "nan"]]}, "invalid_weight", "edge 1"),
        ({"nodes": [NEW], "edges": ["new"]}, "invalid_request", "pair"),
        ({"nodes": [NEW], "links": []}, "unknown_field", "links"),
        ({"nodes": [NEW], "standalone": "yes"}, "invalid_request", "standalone"),
        ({"nodes": []}, "invalid_request", "at least one"),
        ({"nodes": {"id": "a"}}, "invalid_request", "list"),
        ({"nodes": ["a1"]}, "invalid_request", "object"),
        ([NEW], "invalid_request", "object"),
        ({"nodes": [NEW | {"age": float("nan")}]}, "malformed_json", "character"),
    ],
)
def test_wrong_input_is_refused_by_name(online, body, code, mention):
    with pytest.raises(InvalidInputError, match=mention) as refusal:
        ask(online, body)
    assert refusal.value.code == code


@pytest.mark.parametrize("depth", [300, 1020])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(InvalidInputError, match="nested"):
        read_request('{"nodes": [{"id": ' + "[" * depth + "]" * depth + "}]}", 2, 2)


def test_too_many_nodes_are_pointed_to_predict_jobs():
    with pytest.raises(TooLargeError, match="predict job"):
        read_request(json.dumps({"nodes": [{"id": n} for n in range(3)]}), 2, 2)


def test_without_its_graph_a_model_scores_only_standalone_graphs(model, online):
    alone = OnlineModel(model, None)
    reply = answer(alone, [NEW])
    assert codes(reply) == ["no_training_graph"]
    assert answer(alone, [NEW], standalone=True) == answer(online, [NEW], standalone=True)
    assert reply["items"] == answer(alone, [NEW], standalone=True)["items"]
    with pytest.raises(ConflictError, match="includes the graph"):
        answer(alone, [NEW], [["new", "a1"]])


def test_text_that_may_hold_thousands_draws_a_warning(online):
    assert codes(answer(online, [NEW | {"spend": "2.013"}])) == ["ambiguous_number"]
    assert codes(answer(online, [NEW | {"spend": "20.13"}])) == []


def test_edges_without_the_weights_of_training_draw_a_warning(read, tmp_path):
    plain = read(accounts())
    graph = replace(plain, adjacency=plain.adjacency * 50)
    train(graph, ModelConfig(model="gcn", params={"epochs": 3}).resolved()).model.save(tmp_path)
    model = StoredModel.load(tmp_path)
    online = OnlineModel(model, graph)
    assert codes(answer(online, [NEW], [["new", "a1"]])) == ["missing_weights"]
    assert codes(answer(online, [NEW], [["new", "a1", 50]])) == []
    assert "missing_weights" in [each.code for each in predict(model, plain).result.warnings]


def test_a_guarded_node_follows_even_a_faint_neighbour(read):
    config = {"model": "airgnn", "params": {"epochs": 20, "guard": True, "amp_lambda": 0.9}}
    online = OnlineModel(
        train(read(accounts()), ModelConfig(**config).resolved()).model, read(accounts())
    )
    for neighbour in ("a1", "a2"):
        nodes = [NEW | {"age": 9e6}, {"id": neighbour}]
        wild, sound = answer(online, nodes, [["new", neighbour]])["items"]
        assert wild["guarded"]
        assert wild["confidence"] > 0.5
        assert wild["prediction"] == sound["prediction"]


def test_a_model_without_edges_does_not_claim_to_use_them(read):
    config = ModelConfig(model="mlp", params={"epochs": 3, "guard": True})
    online = OnlineModel(train(read(accounts()), config.resolved()).model, read(accounts()))
    (row,) = answer(online, [NEW | {"age": 9e6}], [["new", "a1"]])["items"]
    assert "does not use edges" in row["reasons"][-1]
