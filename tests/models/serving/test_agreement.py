"""Online scoring against a predict job on the whole changed graph."""

from functools import cache

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from steadygraph.config.backbones import BACKBONES
from steadygraph.config.model import ModelConfig
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.jobs.train import train
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.replay import ReplayView
from steadygraph.models.serving.rows import SparseRows
from steadygraph.models.serving.state import TOLERANCE
from tests.support.changes import ask, awkward_graph, changed_graph, gaps, vector_of

NODES = 900
# Hubs, the end of the chain and isolated nodes are drawn as often as ordinary ones.
stored_nodes = st.sampled_from([0, 1, NODES - 12, NODES - 1]) | st.integers(2, NODES - 1)


@cache
def trained(model, features, weight_scale, **params):
    graph = awkward_graph(features, weight_scale, NODES)
    config = ModelConfig.model_validate({"model": model, "params": {"epochs": 30} | params})
    stored = train(graph, config.resolved()).model
    return stored, OnlineModel(stored, graph), graph


@st.composite
def requests(draw, graph, weight_scale):
    known = [graph.ids[node] for node in draw(st.lists(stored_nodes, max_size=2, unique=True))]
    new = [f"new{number}" for number in range(draw(st.integers(0 if known else 1, 3)))]
    nodes = [{"id": name} for name in draw(st.permutations(known + new))]
    for node in nodes:
        if graph.attributes.number_names and (node["id"] in new or draw(st.booleans())):
            factor = draw(st.sampled_from([1, 1, 0, -1, 40]))
            node["features"] = vector_of(graph, draw(stored_nodes), factor)

    anyone = stored_nodes.map(graph.ids.__getitem__) | st.sampled_from(known + new)
    pairs = draw(st.lists(st.tuples(st.sampled_from(known + new), anyone), min_size=1, max_size=6))
    pairs += draw(st.lists(st.tuples(anyone, anyone), max_size=1))
    for name in known:
        neighbours = SparseRows.of(graph.adjacency, np.array([graph.ids.index_of(name)])).columns
        pairs += [(name, graph.ids[other]) for other in neighbours[:2].tolist()]
    weights = st.sampled_from([[], [0], *([(weight_scale or 1) * size] for size in (0.02, 1, 30))])
    edges = [[*pair, *draw(weights)] for pair in dict.fromkeys(tuple(sorted(p)) for p in pairs)]
    return {"nodes": nodes, "edges": edges}


def check(model, online, graph, body):
    found = gaps(model, online, graph, body)
    assert found["degree"] == found["guarded"] == 0
    assert max(found["probabilities"], found["beta"]) < TOLERANCE
    # It reads the neighbours' outputs, for which a table's rows are not all made anew.
    assert found["anomaly_score"] < (0.4 if model.classifier.featurizer else 0.02)


@pytest.mark.parametrize(
    ("features", "weight_scale"), [("dense", None), ("words", 0.001), ("none", 50.0)]
)
@pytest.mark.parametrize("model", [*BACKBONES, "trees", "auto"])
@settings(max_examples=5, phases=[Phase.generate])
@given(data=st.data())
def test_every_model_agrees_with_a_predict_job(model, features, weight_scale, data):
    stored, online, graph = trained(model, features, weight_scale)
    check(stored, online, graph, data.draw(requests(graph, weight_scale)))


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("airgnn", {"amp_lambda": 0.02, "guard": True}),
        ("airgnn", {"steps": 40}),
        ("appnp", {"alpha": 0.0}),
        ("gcn", {"layers": 6, "residual": True, "guard": True}),
        ("gat", {"layers": 5, "heads": 2}),
        ("sage", {"layers": 5, "residual": True, "normalise": True}),
    ],
)
@settings(max_examples=10, phases=[Phase.generate])
@given(data=st.data())
def test_deep_and_sensitive_models_agree_too(model, params, data):
    stored, online, graph = trained(model, "dense", 1.0, **params)
    check(stored, online, graph, data.draw(requests(graph, 1.0)))


def test_a_large_batch_agrees():
    stored, online, graph = trained("airgnn", "dense", None)
    nodes = [{"id": f"new{n}", "features": vector_of(graph, n)} for n in range(300)]
    edges = [[f"new{n}", graph.ids[(7 * n + step) % NODES]] for n in range(300) for step in (0, 90)]
    check(stored, online, graph, {"nodes": nodes, "edges": edges})


@pytest.mark.parametrize("features", ["words", "none"])
def test_a_standalone_graph_ignores_stored_nodes_with_the_same_ids(features):
    stored, online, graph = trained("airgnn", features, {"words": 0.001, "none": 50.0}[features])
    nodes = [{"id": graph.ids[n]} for n in range(4)]
    if features != "none":
        nodes = [node | {"features": vector_of(graph, 50 + n)} for n, node in enumerate(nodes)]
    body = {"nodes": nodes, "edges": [["n0", "n1"], ["n1", "n2", 3.0]], "standalone": True}
    nothing = graph.subgraph(np.arange(0))
    assert changed_graph(nothing, body).node_count == 4
    assert max(gaps(stored, online, nothing, body).values()) < 1e-5
    doubts = [warning.code for warning in ask(online, body).warnings]
    assert doubts == ["missing_weights"] + ["unfamiliar_graph"] * (features == "none")


def test_the_work_does_not_grow_with_the_graph(monkeypatch):
    recomputed = []
    build = ReplayView.__init__

    def counting(view, x, *rest):
        recomputed.append(x.shape[0])
        build(view, x, *rest)

    monkeypatch.setattr(ReplayView, "__init__", counting)
    graph = random_graph(30_000, 150_000, 8, 3, 0)
    config = ModelConfig.model_validate({"model": "airgnn", "params": {"epochs": 5}})
    model = train(graph, config.resolved()).model
    online = OnlineModel(model, graph)
    for node in range(0, 30_000, 3000):
        edges = [["new", graph.ids[node + step]] for step in range(3)]
        ask(online, {"nodes": [{"id": "new", "features": vector_of(graph, node)}], "edges": edges})
    assert len(recomputed) >= 10
    assert max(recomputed) < 2000
