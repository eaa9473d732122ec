"""The checks that every kind of estimator must pass."""

import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.graph import TEST
from steadygraph.models.jobs.predict import predict
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.state import TOLERANCE
from steadygraph.models.serving.stored_model import StoredModel
from tests.support.changes import ask
from tests.support.transfers import codes, graph_of, trained_on, transfers

UPLOAD = transfers()
GRAPH = graph_of(UPLOAD)
ACTIVE = {"edge_activity": True, "epochs": 40}
CONFIGS = {
    "trees": {},
    "weighted trees": {"debias": "dvd"},
    "dgnn": {"model": "dgnn", "params": ACTIVE},
    "airgnn": {"model": "airgnn", "params": ACTIVE | {"most_columns": 24}},
    "auto": {"model": "auto", "params": {"epochs": 40}},
    "fast": {"model": "auto", "effort": "fast"},
}
PAYMENT = {"type": "card", "amount": 9.5, "time": 101.0}
REQUESTS = [
    {
        "nodes": [{"id": "new", "balance": 20}],
        "edges": [{"source": f"a{n}", "target": "new"} | PAYMENT for n in (390, 391, 391)],
    },
    {"nodes": [{"id": "a7"}, {"id": "a8", "balance": 3}], "edges": [UPLOAD["edges"][20] | PAYMENT]},
    {"nodes": [{"id": "a300"}], "edges": [{"source": "a300", "target": "a3"}]},
]
each_kind = pytest.mark.parametrize("kind", CONFIGS)


@cache
def outcome_of(kind):
    return trained_on(GRAPH, **CONFIGS[kind])


def changed(upload, request):
    nodes = {node["id"]: node for node in upload["nodes"]}
    nodes |= {node["id"]: nodes.get(node["id"], {}) | node for node in request["nodes"]}
    return upload | {"nodes": list(nodes.values()), "edges": upload["edges"] + request["edges"]}


@each_kind
def test_it_learns_what_only_the_edges_say(kind):
    assert outcome_of(kind).result.metrics.test.auprc > 0.7


def test_without_edge_activity_it_cannot():
    assert trained_on(GRAPH, params={"edge_activity": False}).result.metrics.test.auprc < 0.4


@each_kind
def test_once_stored_it_repeats_its_rows(kind, tmp_path):
    first = outcome_of(kind)
    first.model.save(tmp_path)
    again = predict(StoredModel.load(tmp_path), GRAPH)
    for column in ("probabilities", "risk", "alert", "beta", "anomaly_score"):
        np.testing.assert_array_equal(getattr(again.nodes, column), getattr(first.nodes, column))
    assert again.result.operating_point == first.result.operating_point
    assert (again.result.drift, codes(again)) == ([], [])


@each_kind
def test_online_it_agrees_with_a_predict_job(kind):
    model = outcome_of(kind).model
    online = OnlineModel(model, GRAPH)
    for request in REQUESTS:
        answer, whole = ask(online, request), graph_of(changed(UPLOAD, request))
        expected, rows = predict(model, whole).nodes, list(map(whole.ids.index_of, answer.ids))
        assert answer.warnings == [] or {each.code for each in answer.warnings} == {
            "duplicate_edges"
        }
        for column in ("probabilities", "risk", "beta"):
            if (ours := getattr(answer.scores, column)) is not None:
                np.testing.assert_allclose(ours, getattr(expected, column)[rows], atol=TOLERANCE)


@pytest.mark.parametrize("kind", ["trees", "airgnn"])
def test_a_standalone_request_agrees_too(kind):
    model, small = outcome_of(kind).model, transfers(12, seed=1)
    small["nodes"] = [{"id": node["id"], "balance": node["balance"]} for node in small["nodes"]]
    body = {"nodes": small["nodes"], "edges": small["edges"], "standalone": True}
    expected = predict(model, graph_of(small)).nodes.risk
    for graph in (GRAPH, None):
        np.testing.assert_allclose(
            ask(OnlineModel(model, graph), body).scores.risk, expected, atol=1e-5
        )


def test_an_edge_field_that_cannot_be_read_or_used_is_named():
    online = OnlineModel(outcome_of("trees").model, GRAPH)

    def with_edge(**fields):
        edge = {"source": "a1", "target": "a2"} | fields
        return ask(online, {"nodes": [{"id": "a1"}], "edges": [edge]})

    assert "'ammount'" in with_edge(ammount=3).warnings[0].message
    assert [each.code for each in with_edge(type="Card", time=1.7e12).warnings] == [
        "unseen_category",
        "other_time_unit",
    ]
    assert ask(online, {"edges": [["a2", "a1"]]}).ids == ["a2", "a1"]
    renamed = with_edge(timestamp=101.0, amount=3)
    assert (renamed.warnings, renamed.scores.risk) == (
        [],
        with_edge(time=101.0, amount=3).scores.risk,
    )
    with pytest.raises(InvalidInputError, match="'amount' of edge 1 is 'lots'"):
        with_edge(amount="lots")
    with pytest.raises(InvalidInputError, match="'yesterday'"):
        with_edge(time="yesterday")


@pytest.mark.parametrize("kind", ["trees", "auto"])
def test_test_labels_change_no_risk(kind):
    first = outcome_of(kind).nodes
    labels = np.where(first.split == TEST, 1, GRAPH.labels).astype(np.int32)
    second = trained_on(replace(GRAPH, labels=labels, split=first.split), **CONFIGS[kind]).nodes
    np.testing.assert_array_equal(second.risk, first.risk)


def test_a_result_says_what_shaped_it():
    weighted, fast, airgnn = map(outcome_of, ("weighted trees", "fast", "airgnn"))
    assert (weighted.result.debias.applied, weighted.result.beta_applied) == (True, None)
    assert weighted.result.debias.correlation_after < weighted.result.debias.correlation_before
    assert not np.array_equal(weighted.nodes.risk, outcome_of("trees").nodes.risk)
    assert (fast.result.debias.applied, fast.result.beta_applied) == (False, True)
    assert [each.name for each in fast.result.selection.candidates] == ["trees"]
    assert np.nanstd(fast.nodes.sample_weight) > 0 < fast.nodes.beta.std()
    assert airgnn.result.beta_applied
    shares = {each.name: each.share for each in outcome_of("auto").result.selection.candidates}
    assert shares.keys() == {"trees", "trees-random", "airgnn+activity", "gcn+activity+dvd"}
    assert sum(shares.values()) == pytest.approx(1)


@pytest.mark.parametrize("kind", ["trees", "auto"])
def test_the_unit_of_weights_and_amounts_changes_nothing(kind):
    def in_unit(unit):
        edges = [
            {"source": edge["source"], "target": edge["target"], "weight": edge["amount"] * unit}
            for edge in UPLOAD["edges"]
        ]
        return UPLOAD | {"edges": edges}

    plain, tiny = (trained_on(in_unit(unit), **CONFIGS[kind]).nodes for unit in (1, 1e-6))
    np.testing.assert_allclose(tiny.risk, plain.risk, atol=1e-4)
    published = {"model": "gcn", "params": {"epochs": 5, "edge_activity": False}}
    faint, fainter = (trained_on(in_unit(unit), **published).nodes for unit in (1e-4, 1e-8))
    np.testing.assert_allclose(faint.risk, fainter.risk, atol=1e-4)


def test_remembered_labels_stay_out_of_another_graph_with_the_same_ids():
    classifier, other = outcome_of("trees").model.classifier, transfers(seed=5)
    for node in other["nodes"]:
        del node["label"]
    known, are_its_own = classifier.known_on(graph_of(other))
    assert (are_its_own, known.max()) == (False, -1)
    assert "other_labels" in codes(predict(outcome_of("trees").model, graph_of(other)))
    known, are_its_own = classifier.known_on(graph_of(other | {"edges": UPLOAD["edges"]}))
    assert (are_its_own, (known >= 0).sum()) == (True, 240)


def test_drift_shows_blanks_and_activity():
    moved = copy.deepcopy(UPLOAD)
    for node in moved["nodes"][:240]:
        node["balance"] = None
    for edge in moved["edges"]:
        edge["amount"] *= 20
    drift = predict(outcome_of("trees").model, graph_of(moved)).result.drift
    (balance,) = [entry for entry in drift if entry.feature == "balance"]
    assert balance.blank_change == pytest.approx(0.6)
    assert "60% blank" in balance.message
    assert any("amount" in entry.feature and entry.shift > 1 for entry in drift)
