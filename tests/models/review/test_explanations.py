"""Explanations against what the model really does when a reason is taken away."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp

from steadygraph.config.model import ModelConfig
from steadygraph.errors import TooLargeError
from steadygraph.graphs.storage import load_graph
from steadygraph.models.estimators.batch import Batch, Nodes
from steadygraph.models.estimators.ensemble import Ensemble
from steadygraph.models.evaluation.alerts import Alerts
from steadygraph.models.evaluation.calibration import Calibration
from steadygraph.models.jobs.head import explain_head
from steadygraph.models.jobs.predict import predict
from steadygraph.models.jobs.train import train
from steadygraph.models.review.fields import dense
from steadygraph.models.serving import copies, reasons
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.store.model_bundle import unpack
from tests.support.changes import ask, awkward_graph, vector_of

KINDS = {
    "trees": ("trees", "dense", {}),
    "gcn": ("gcn", "dense", {}),
    "airgnn on words": ("airgnn", "words", {}),
    "gat without features": ("gat", "none", {}),
    "sage on the table": ("sage", "dense", {"edge_activity": True}),
}
IDS = [f"n{node}" for node in range(0, 36, 3)]


@cache
def online(kind):
    if kind == "ensemble":
        first, second = (online(part).model for part in ("trees", "gcn"))
        members = (*first.classifier.estimator.members, *second.classifier.estimator.members)
        classifier = replace(first.classifier, estimator=Ensemble(members, (0.3, 0.7)))
        return OnlineModel(replace(first, classifier=classifier), online("gcn").state.graph)
    name, features, params = KINDS[kind]
    graph = awkward_graph(features, nodes=300)
    config = ModelConfig.model_validate({"model": name, "params": {"epochs": 40} | params})
    return OnlineModel(train(graph, config.resolved()).model, graph)


def log_odds(logits, toward):
    return logits[toward] - logsumexp(np.delete(logits, toward))


def odds_with_typical(model, node, names, toward):
    """From a pass over the whole graph, with these of the node's columns at their medians."""
    classifier, stored = model.model.classifier, model.state.recording().batch.nodes
    x, table = dense(stored.x).copy(), None if stored.table is None else stored.table.copy()
    columns = [column.name for column in classifier.featurizer.columns] if table is not None else []
    for matrix, known in ((x, classifier.transform.names), (table, columns)):
        for column in np.flatnonzero(np.isin(known, names)):
            matrix[node, column] = np.sort(matrix[:, column])[149]
    x = sparse.csr_array(x) if sparse.issparse(stored.x) else x
    batch = Batch(
        Nodes(stored.ids, x, table, stored.guarded), model.state.recording().batch.adjacency
    )
    return log_odds(classifier.estimator.estimate(batch).logits[node], toward)


@pytest.mark.parametrize("kind", [*KINDS, "ensemble"])
def test_removing_the_top_columns_lowers_the_odds_far_more_than_removing_others(kind):
    model, rng, falls = online(kind), np.random.default_rng(0), []
    classifier, anchor = model.model.classifier, model.state
    for name, why in zip(IDS, model.explainer.of_stored(IDS, {}), strict=True):
        node, toward = int(name[1:]), classifier.classes.index(why.toward)
        assert toward == anchor.recording().logits[node].argmax()
        sizes = [abs(part.effect) for part in why.contributions]
        assert sizes == sorted(sizes, reverse=True)
        logits = classifier.calibration.logits(anchor.recording().logits[[node]])[0]
        total = why.baseline + sum(each.effect for each in why.findings)
        assert total == pytest.approx(log_odds(logits, toward), abs=2e-3)
        top = [part.name for part in why.contributions if part.effect > 0][:2]
        names = np.array(classifier.transform.names)[dense(anchor.features.x[[node]])[0] != 0]
        if classifier.featurizer:
            names = [column.name for column in classifier.featurizer.columns]
        others = rng.permutation([each for each in names if each not in top])[: len(top)]
        before = log_odds(anchor.recording().logits[node], toward)
        falls.append([before - odds_with_typical(model, node, n, toward) for n in (top, others)])
    of_top, of_others = np.mean(falls, axis=0)
    assert of_top > max(3 * of_others, 0.01)


@pytest.mark.parametrize("kind", [*KINDS, "ensemble"])
def test_a_neighbours_effect_is_what_cutting_its_edge_does(kind, monkeypatch):
    monkeypatch.setattr(copies, "_MOST_MESSAGES", 40)  # So that the graph's hubs count as hubs.
    model, pairs = online(kind), []
    for name, why in zip(IDS, model.explainer.of_stored(IDS, {}), strict=True):
        toward = model.model.classes.index(why.toward)
        logits = model.model.classifier.calibration.logits(model.state.recording().logits)
        before = log_odds(logits[int(name[1:])], toward)
        for neighbour in why.neighbours[:2]:
            cut = {"nodes": [{"id": name}], "edges": [[name, neighbour.id, 0]]}
            after = log_odds(np.log(ask(model, cut).scores.probabilities[0]), toward)
            pairs.append((neighbour.effect, before - after))
    stated, real = np.array(pairs).T
    assert np.abs(stated - real).mean() < 0.25 * np.abs(real).mean()


@pytest.mark.parametrize("kind", ["ensemble", "gat without features"])
def test_online_nodes_are_explained_like_stored_ones(kind):
    model, graph = online(kind), online(kind).state.graph
    [stored] = model.explainer.of_stored(["n9"], {})
    assert ask(model, {"nodes": [{"id": "n9"}], "explain": True}).explanations == [stored]

    features = {"features": vector_of(graph, 9)} if kind == "ensemble" else {}
    nodes = [{"id": name} | features for name in ("new", "newer")]
    body = {"nodes": nodes, "edges": [["new", "newer"], ["new", "n3"]], "explain": True}
    why = ask(model, body).explanations[0]
    assert {neighbour.id for neighbour in why.neighbours} == {"newer", "n3"}
    assert why.paths[0][:2] == ["new", "n3"]

    alone = body | {"edges": [["new", "newer"]], "standalone": True}
    toward = ask(model, alone).explanations[0].toward
    nodes[1]["label"] = toward
    assert ask(model, alone).explanations[0].paths == [["new", "newer"]]
    with pytest.raises(TooLargeError, match="at most 100"):
        ask(model, {"nodes": [{"id": f"n{node}"} for node in range(101)], "explain": True})


@pytest.mark.parametrize("kind", ["trees", "ensemble"])
def test_the_head_of_a_queue_is_explained_in_its_job_as_by_the_model_later(kind):
    graph, model = online(kind).state.graph, online(kind).model
    graph = replace(graph, labels=np.where(np.arange(300) % 10, graph.labels, -1).astype(np.int32))
    model = replace(model, alerts=Alerts(1, Calibration(1.5, 0.3), 0.5, ()))
    outcome = predict(model, graph)
    head = explain_head(model, graph, outcome.nodes, outcome.inputs)
    later = OnlineModel(model, graph).explainer.of_stored(list(head), {}, neighbours=False)
    assert len(head) == (graph.labels < 0).sum()
    for stored, again in zip(head.values(), later, strict=True):
        assert [each.text for each in stored.findings] == [each.text for each in again.findings]
        effects = [[each.effect for each in why.findings] for why in (stored, again)]
        assert effects[0] == pytest.approx(effects[1], abs=1e-3)


def test_the_findings_of_trees_are_sums_of_their_shapley_values(monkeypatch):
    monkeypatch.setattr(
        reasons, "largest", lambda effects, most=None: np.flatnonzero(effects).tolist()
    )
    for why in online("trees").explainer.of_stored(IDS, {}, neighbours=False):
        for place, finding in enumerate(why.findings):
            place = None if finding.kind == "other" else place
            columns = sum(each.effect for each in why.contributions if each.finding == place)
            assert finding.effect == pytest.approx(columns, abs=2e-3)


def test_a_model_of_format_1_speaks_in_the_units_of_the_upload(tmp_path):
    download = Path(__file__).parents[1] / "stored" / "format1.zip"
    unpack(download, tmp_path / "model", tmp_path / "graph", most_bytes=10**6)
    model = OnlineModel(StoredModel.load(tmp_path / "model"), load_graph(tmp_path / "graph"))
    node = {"id": "new", "age": 25, "spend": 150.25, "country": "BR", "joined": "2024-02-15"}
    [why] = ask(model, {"nodes": [node], "explain": True}).explanations
    parts = {part.name: part for part in why.contributions}
    assert {name: part.value for name, part in parts.items()} | {"id": "new"} == node
    assert parts["country"].text == "country: BR; typical is FR"
    assert parts["spend"].effect > 0
