"""Absolute time is no feature, no anomaly and no drift."""

from datetime import datetime, timedelta
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadygraph.config.params import Params
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.models.jobs.detect import detect
from steadygraph.models.jobs.predict import predict
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.models.training.runtime import Runtime
from tests.support.changes import ask
from tests.support.transfers import codes, graph_of, trained_on

COUNT = 400
CONFIGS = {
    "trees": {"params": {"guard": True}},
    "gcn": {"model": "gcn", "params": {"epochs": 60, "guard": True}},
}
SCORES = ("probabilities", "anomaly_score", "flagged", "guarded")


def date(days):
    return (datetime(2026, 1, 5) + timedelta(seconds=round(days * 86_400))).isoformat()


def accounts(kind, later=0, seed=0, opened_later=None):
    """A week in which most fraud comes from accounts that are at most ten days old.

    Nodes have a `date` or a `step` for their time, or only `edges` have one, or `nothing` does.
    """
    random, nodes, edges = np.random.default_rng(seed), [], []
    for n, day in enumerate(np.sort(random.integers(0, 7 * 24, COUNT)) / 24):
        young = n % 4 == 0
        fraud = random.random() < (0.75 if young else 0.03)
        age = int(random.integers(0, 10) if young else random.integers(20, 60))
        node = {"id": f"a{n}", "balance": round(random.lognormal(4), 2)}
        node |= {"opened": date(day - age + (later if opened_later is None else opened_later))}
        step = round((day + later) * 24)
        own = {"date": {"date": date(day + later)}, "step": {"step": step, "day": step // 24}}
        nodes.append(node | own.get(kind, {}) | {"label": "fraud" if fraud else "good"})
        when = {"nothing": {}, "step": {"time": step}}.get(kind, {"time": date(day + later)})
        edges += [
            {"source": f"a{n}", "target": f"a{m}"} | when for m in random.integers(n + 1, size=2)
        ]
    return {"directed": True, "nodes": nodes, "edges": edges}


@cache
def trained(kind, model):
    return trained_on(accounts(kind), split_by="random", **CONFIGS[model])


KINDS = ("date", "step", "edges", "nothing")
each_kind = pytest.mark.parametrize("kind", KINDS)
each_model = pytest.mark.parametrize(
    ("kind", "model"), [*((kind, "trees") for kind in KINDS), ("date", "gcn"), ("step", "gcn")]
)


@each_kind
@settings(max_examples=4, deadline=None)
@given(days=st.integers(-15_000, 15_000))
def test_shifting_every_date_changes_no_feature(kind, days):
    graph, shifted = graph_of(accounts(kind)), graph_of(accounts(kind, days))
    transform = FeatureTransform.fit(graph)
    assert transform.names == ("balance", "days since opened")
    for features in (transform.apply(shifted), FeatureTransform.fit(shifted).apply(shifted)):
        np.testing.assert_array_equal(features.x, transform.apply(graph).x)


@each_model
def test_shifting_every_date_changes_no_score(kind, model, tmp_path):
    first = trained(kind, model)
    first.model.save(tmp_path)
    again = predict(StoredModel.load(tmp_path), graph_of(accounts(kind, 365)))
    for name in SCORES:
        np.testing.assert_allclose(
            getattr(again.nodes, name), getattr(first.nodes, name), atol=1e-5
        )
    assert again.result.drift == []
    assert "extra_columns" not in codes(again)


@each_kind
def test_nor_does_it_change_what_is_detected(kind):
    params = Params(steps=2, amp_lambda=0.5)
    first, again = (detect(graph_of(accounts(kind, days)), params, Runtime()) for days in (0, 365))
    np.testing.assert_array_equal(again.nodes.anomaly_score, first.nodes.anomaly_score)
    assert again.nodes.reasons.to_list() == first.nodes.reasons.to_list()


@each_kind
def test_next_weeks_young_accounts_are_risky_and_not_abnormal(kind):
    outcome = predict(trained(kind, "trees").model, graph_of(accounts(kind, 7, seed=1)))
    assert outcome.result.metrics.test.auroc > 0.85
    assert outcome.nodes.flagged.mean() < 0.03
    assert outcome.nodes.guarded.mean() < 0.01
    assert outcome.result.drift == []


@pytest.mark.parametrize("kind", ["date", "edges"])
def test_accounts_that_have_only_grown_older_are_not_abnormal(kind):
    outcome = predict(trained(kind, "trees").model, graph_of(accounts(kind, 900, opened_later=0)))
    assert outcome.nodes.flagged.mean() < 0.03
    assert outcome.nodes.guarded.mean() < 0.01
    assert outcome.result.drift == []


def test_an_impossible_date_is_abnormal():
    upload = accounts("date", 7, seed=1)
    upload["nodes"][3]["opened"] = "1970-01-01T00:00:00"
    nodes = predict(trained("date", "trees").model, graph_of(upload)).nodes
    assert nodes.flagged[3]
    assert nodes.reasons[3][0].startswith("days since opened is 20,")


def test_a_few_old_accounts_keep_their_ages():
    graph = graph_of(accounts("nothing"))
    transform, old = FeatureTransform.fit(graph), np.array([1, 2, 3])
    np.testing.assert_array_equal(
        transform.apply(graph.subgraph(old)).x, transform.apply(graph).x[old]
    )


@each_model
def test_online_an_account_of_next_year_is_young_and_not_abnormal(kind, model):
    online = OnlineModel(trained(kind, model).model, graph_of(accounts(kind)))
    young, old = (each | {"id": f"new {each['id']}"} for each in accounts(kind, 365)["nodes"][:2])
    edges = [[each["id"], partner] for each in (young, old) for partner in ("a1", "a2")]
    answer = ask(online, {"nodes": [young, old], "edges": edges})
    assert (answer.scores.guarded.any(), answer.warnings) == (False, [])
    if model == "trees":  # A plain network averages the account with its random partners.
        assert answer.scores.risk[0] > 0.4
        assert kind != "date" or answer.scores.risk[1] < answer.scores.risk[0]
    (stored,) = ask(online, {"nodes": [{"id": "a7"}]}).scores.risk
    assert stored == pytest.approx(trained(kind, model).nodes.risk[7], abs=1e-3)


def test_online_a_payment_tells_which_day_it_is():
    online = OnlineModel(trained("edges", "trees").model, graph_of(accounts("edges")))
    nodes = [{"id": f"new {age}", "balance": 50, "opened": date(100 - age)} for age in (2, 50)]
    edges = [{"source": each["id"], "target": "a1", "time": date(100)} for each in nodes]
    young, old = ask(online, {"nodes": nodes, "edges": edges}).scores.risk
    assert old < 0.2 < 0.4 < young


@pytest.mark.parametrize("kind", ["date", "step"])
def test_nodes_with_nothing_but_a_time_have_no_features(kind):
    def bare(upload):
        nodes = [{k: each[k] for k in ("id", "label", kind)} for each in upload["nodes"]]
        return graph_of(upload | {"nodes": nodes})

    model = trained_on(bare(accounts(kind))).model
    assert model.classifier.transform.structural
    later = accounts(kind, 7, seed=1)
    later["nodes"] = [each | {"id": f"new {each['id']}"} for each in later["nodes"]]
    later["edges"] = [
        each | {end: f"new {each[end]}" for end in ("source", "target")} for each in later["edges"]
    ]
    outcome = predict(model, bare(later))
    assert outcome.nodes.flagged.mean() < 0.1
    assert outcome.result.drift == []
    assert not {"extra_columns", "unfamiliar_graph"} & set(codes(outcome))
