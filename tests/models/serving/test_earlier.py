"""Networks on timed nodes hear only from earlier ones, in a job and online."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from steadygraph.config.backbones import BACKBONES
from steadygraph.graphs.edges import EdgeRows
from steadygraph.models.jobs.predict import predict
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.replay import ReplayView
from steadygraph.models.serving.state import TOLERANCE
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.models.tasks.timeline import (
    MOST_NEIGHBOURS,
    MOST_THROUGH_ONE,
    Timeline,
    first_edges,
)
from steadygraph.models.training.dataset import prepare
from tests.support.changes import ask
from tests.support.recorded import events
from tests.support.transfers import graph_of, trained_on


def payments():
    """Two share each time. Some are linked directly, and some to a shop only afterwards."""
    upload, random = events(), np.random.default_rng(1)
    for row in upload["nodes"][50:] + upload["edges"]:
        row["time"] //= 2
    for n in random.choice(290, 60, replace=False).tolist():
        other = f"p{n + random.integers(1, 9)}" if n % 3 else f"shop{n % 25}"
        upload["edges"].append({"source": f"p{n}", "target": other, "time": n // 2 + n % 7})
    return upload


UPLOAD = payments()
GRAPH = graph_of(UPLOAD)
KINDS = {
    "airgnn": ("airgnn", {"edge_activity": True, "amp_lambda": 0.02}),
    "dgnn": ("dgnn", {"edge_activity": True}),
    "auto": ("auto", {}),
    "plain": ("airgnn", {"edge_activity": False, "amp_lambda": 0.02}),
    "sampled": ("airgnn", {"edge_activity": True, "batch_size": 64, "steps": 2}),
}


@cache
def outcome_of(kind):
    model, params = KINDS[kind]
    params = {"epochs": 10} | params
    return trained_on(GRAPH, model=model, split_by="time", refit=False, params=params)


@cache
def online_of(kind):
    return OnlineModel(outcome_of(kind).model, GRAPH)


def changed(request):
    nodes = {node["id"]: node for node in UPLOAD["nodes"]}
    nodes |= {node["id"]: nodes.get(node["id"], {}) | node for node in request["nodes"]}
    return graph_of(
        UPLOAD | {"nodes": list(nodes.values()), "edges": UPLOAD["edges"] + request["edges"]}
    )


def payment(name, time, *others):
    edges = [{"source": name, "target": other, "time": time} for other in others]
    return {"nodes": [{"id": name, "type": "payment", "time": time, "size": 90}], "edges": edges}


def together(*requests):
    return {part: [row for each in requests for row in each[part]] for part in ("nodes", "edges")}


def test_whom_a_node_hears():
    # Node 0 is a card with the payments 1 to 12. Node 13 is linked to 12, and only later to 3.
    times = np.array([-np.inf, *range(1, 12), 11, 11])
    ends = np.array([[0] * 12 + [13, 13], [*range(1, 13), 12, 3]], np.int32)
    rows = EdgeRows(14, *ends, times=np.array([np.nan] * 13 + [20]))
    heard = Timeline.of(rows, times).adjacency().tolil().rows
    assert [heard[node] for node in (1, 3, 13)] == [[], [1, 2], [12]]
    assert heard[12] == [*range(11 - MOST_THROUGH_ONE, 11), 13]
    assert heard[0] == list(range(1, 13))


@pytest.mark.parametrize("seed", range(5))
def test_a_revised_timeline_equals_one_built_anew_and_bounds_its_hubs(seed):
    random = np.random.default_rng(seed)

    def drawn(count, untimed):
        return np.where(random.random(count) < untimed, -np.inf, random.integers(20, size=count))

    ends = np.array([random.zipf(1.5, 1500) % 200, random.integers(200, size=1500)], np.int32)
    rows, times = EdgeRows(200, *ends, times=drawn(1500, 0.7)), drawn(200, 0.1)
    nodes = np.append(random.choice(190, 6, replace=False), np.arange(190, 200))
    stored = rows.take(np.flatnonzero((ends < 190).all(axis=0)))
    before = Timeline.of(stored, times[:190].copy())
    times[nodes] = drawn(len(nodes), 0.3)
    touched = np.isin(ends, nodes).any(axis=0)
    kept = ~touched | (random.random(1500) < 0.8)
    replaced = first_edges(rows.take(np.flatnonzero(touched & (ends < 190).all(axis=0)))).keys
    pairs = first_edges(rows.take(np.flatnonzero(touched & kept)))
    heard = before.revised(nodes, times[nodes], replaced, pairs).heard(np.arange(200))
    anew = Timeline.of(rows.take(np.flatnonzero(kept)), times).heard(np.arange(200))
    np.testing.assert_array_equal(heard, anew)
    assert np.bincount(anew[0]).max() <= MOST_NEIGHBOURS * (1 + MOST_THROUGH_ONE)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_nothing_after_a_time_changes_a_score_from_before_it(kind, seed):
    model, random = outcome_of(kind).model, np.random.default_rng(seed)
    now, ids = int(random.integers(40, 130)), GRAPH.ids.to_list()
    nodes = [
        node | {"size": random.lognormal(5), "time": node["time"] + int(random.integers(9))}
        if node.get("time", 0) > now
        else node
        for node in UPLOAD["nodes"]
    ]
    edges = [edge for edge in UPLOAD["edges"] if edge["time"] <= now or random.random() < 0.8]
    for n in range(30):
        later = payment(f"new{n}", now + 1 + n, *random.choice(ids, 3, replace=False))
        source, target = random.choice(ids, 2, replace=False)
        nodes += later["nodes"]
        edges += [*later["edges"], {"source": source, "target": target, "time": now + 1 + n}]
    first = predict(model, GRAPH).nodes
    second = predict(model, graph_of(UPLOAD | {"nodes": nodes, "edges": edges})).nodes
    early, late = np.flatnonzero(GRAPH.node_times <= now), np.flatnonzero(GRAPH.node_times > now)
    for column in ("probabilities", "risk", "beta", "residual", "anomaly_score"):
        if (ours := getattr(first, column)) is not None:
            theirs = getattr(second, column)
            np.testing.assert_allclose(theirs[early], ours[early], atol=1e-5, err_msg=column)
    assert np.abs(second.risk[late] - first.risk[late]).max() > 1e-3


@pytest.mark.parametrize("kind", ["airgnn", "plain"])
def test_beta_shapes_the_prediction_and_is_stored(kind, tmp_path):
    first = outcome_of(kind)
    assert first.result.beta_applied
    assert (first.nodes.beta > 0).mean() > 0.5
    first.model.save(tmp_path)
    again = predict(StoredModel.load(tmp_path), GRAPH).nodes
    np.testing.assert_array_equal(again.risk, first.nodes.risk)
    np.testing.assert_array_equal(again.residual, first.nodes.residual)


def test_auto_applies_beta_whenever_airgnn_is_in_its_blend():
    result = outcome_of("auto").result
    shares = {each.name: each.share for each in result.selection.candidates}
    assert result.beta_applied == (shares["airgnn+activity"] > 0)


def test_an_inductive_fit_hears_no_hidden_node():
    dataset = replace(prepare(GRAPH, inductive=True), as_of=True)
    listeners, senders = dataset.seen("train")[1].nonzero()
    assert len(senders) > 500
    assert dataset.visible[listeners].all()
    assert dataset.visible[senders].all()


@pytest.mark.parametrize("model", sorted(BACKBONES.keys() - {"mlp", "planetoid"}))
def test_every_backbone_hears_the_earlier_payments_of_a_card(model):
    stored = trained_on(GRAPH, model=model, params={"epochs": 2, "edge_activity": True}).model
    classifier = stored.classifier
    batch = stored.batch(GRAPH, classifier.transform.apply(GRAPH))
    heard = classifier.estimate(batch).logits
    batch.adjacency = batch.adjacency * 0
    assert np.abs(heard - classifier.estimate(batch).logits)[100:].max() > 1e-3


REQUESTS = [
    payment("new", 200, "card5", "shop3"),
    payment("new", 70, "card5", "shop3", "p139", "p141", "p200"),
    together(payment("a", 200, "card5"), payment("b", 201, "card5"), payment("c", 201, "b")),
    together(payment("a", 20, "card5", "shop3"), payment("b", 90, "card5", "shop3")),
    together(payment("p100", 140, "shop1"), payment("p220", 30), payment("p290", 145)),
    {"nodes": [{"id": "card5"}, {"id": "p250", "size": 900}, {"id": "p280"}], "edges": []},
    {"nodes": [{"id": "p200"}], "edges": [{"source": "p190", "target": "shop3", "time": 96}]},
]


@pytest.mark.parametrize("kind", ["airgnn", "dgnn", "auto", "plain"])
def test_online_it_agrees_with_a_predict_job(kind):
    for request in REQUESTS:
        answer, whole = ask(online_of(kind), request), changed(request)
        expected = predict(outcome_of(kind).model, whole).nodes
        rows = list(map(whole.ids.index_of, answer.ids))
        for column in ("probabilities", "risk", "beta", "anomaly_score"):
            if (ours := getattr(answer.scores, column)) is not None:
                most = 0.02 if column == "anomaly_score" else TOLERANCE
                np.testing.assert_allclose(
                    ours, getattr(expected, column)[rows], atol=most, err_msg=f"{column} {request}"
                )


def test_the_newest_payment_recomputes_only_those_that_it_hears(monkeypatch):
    recomputed, build = [], ReplayView.__init__

    def counting(view, x, *rest):
        recomputed.append(x.shape[0])
        build(view, x, *rest)

    monkeypatch.setattr(ReplayView, "__init__", counting)
    ask(online_of("airgnn"), REQUESTS[0])
    assert 3 < max(recomputed) <= 3 + 2 * MOST_THROUGH_ONE


@pytest.mark.parametrize("kind", ["dgnn", "plain"])
def test_a_neighbours_effect_is_what_is_lost_without_it(kind):
    def log_odds(*neighbours):
        risk = ask(online_of(kind), payment("new", 200, *neighbours)).scores.risk[0]
        return np.log(risk / (1 - risk))

    (why,) = ask(online_of(kind), REQUESTS[0] | {"explain": True}).explanations
    effects, both = {each.id: each.effect for each in why.neighbours}, log_odds("card5", "shop3")
    assert effects == pytest.approx(
        {"card5": both - log_odds("shop3"), "shop3": both - log_odds("card5")}, abs=2e-3
    )
    assert online_of(kind).explainer.of_stored(["p250", "card5"], {})[0].contributions


def test_a_graph_without_times_is_scored_along_its_edges():
    model = outcome_of("plain").model
    timeless = replace(GRAPH, node_times=None)
    batch = model.batch(timeless, model.classifier.transform.apply(timeless))
    assert (batch.adjacency != GRAPH.adjacency).nnz == 0
