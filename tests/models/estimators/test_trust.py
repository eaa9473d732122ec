"""The default model leans on a node's contacts as far as its own row is spoiled."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.biased.spoiled import spoil
from steadygraph.config.model import ModelConfig
from steadygraph.graphs.edges import EdgeRows
from steadygraph.graphs.graph import TEST
from steadygraph.models.estimators.estimator import Shape
from steadygraph.models.estimators.trust import Trust
from steadygraph.models.jobs.predict import predict
from steadygraph.models.jobs.train import train
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.stored_model import StoredModel
from tests.support.changes import ask, gaps
from tests.support.ledgers import ledger

COUNT = 1500
FRAUD = np.arange(COUNT) < 300
SENTENCE = "its profile does not fit its contacts, so it was judged by them"


@cache
def accounts(alike=0.8):
    """Profiles tell fraud well. A share `alike` of the edges is kept within a class."""
    rng = np.random.default_rng(0)
    source = np.repeat(np.arange(COUNT), 3)
    within = np.where(FRAUD[source], *rng.integers([[0], [300]], [[300], [COUNT]], (2, 3 * COUNT)))
    target = np.where(rng.random(3 * COUNT) < alike, within, rng.integers(COUNT, size=3 * COUNT))
    edges = EdgeRows(COUNT, np.int32(source), np.int32(target), False)
    common = rng.normal(size=COUNT) + 6 * FRAUD
    numbers = {f"x{at}": common + rng.normal(size=COUNT) / 2 for at in range(8)}
    split = rng.choice(np.int8([1, 1, 2, 3, 3]), COUNT)
    return ledger(edges, ~FRAUD, numbers, split=split)


def trained(graph, **config):
    return train(graph, ModelConfig.model_validate({"effort": "fast"} | config).resolved())


@pytest.fixture(scope="module")
def outcome():
    return trained(accounts())


def precision(model, graph):
    test = graph.split == TEST
    return average_precision_score(FRAUD[test], predict(model, graph).nodes.risk[test])


@pytest.mark.parametrize("kind", ["copied", "missing", "noise"])
def test_beta_finds_spoiled_rows_and_protects_the_ranking(outcome, kind):
    model, test = outcome.model, accounts().split == TEST
    graph, spoiled = spoil(accounts(), kind, test, FRAUD)
    found = predict(model, graph)
    assert found.result.beta_applied
    assert roc_auc_score(spoiled[test & FRAUD], found.nodes.beta[test & FRAUD]) > 0.95
    trusting = replace(model, classifier=replace(model.classifier, trust=None))
    assert precision(model, graph) > max(0.95, precision(trusting, graph))


@pytest.mark.parametrize("alike", [0.8, 0])
def test_sound_rows_are_trusted_whether_or_not_contacts_say_anything(outcome, alike):
    graph = accounts(alike)
    done = outcome if alike else trained(graph)
    assert done.result.beta_applied
    assert (done.nodes.beta[FRAUD] > 0.5).mean() < 0.04
    assert (done.nodes.beta[~FRAUD] > 0.5).mean() < 0.04
    assert precision(done.model, graph) > 0.98


def test_a_record_value_or_a_lack_of_contacts_does_not_clear_a_fraud(outcome):
    online = OnlineModel(outcome.model, accounts())
    nodes = [{"id": "n0", "features": [1000] * 8}, {"id": "new", "features": [6] * 8}]
    scores = ask(online, {"nodes": nodes}).scores
    assert scores.alert.all()
    assert scores.beta[1] == 0


def test_a_copied_profile_is_explained_by_contacts_online_as_in_a_job(outcome, tmp_path):
    outcome.model.save(tmp_path)
    online = OnlineModel(StoredModel.load(tmp_path), accounts())
    body = {"nodes": [{"id": "new", "features": [0] * 8}]}
    body["edges"] = [["new", f"n{node}"] for node in range(6)]
    assert max(gaps(outcome.model, online, accounts(), body).values()) < 1e-3
    answer = ask(online, body | {"explain": True})
    [why] = answer.explanations
    assert answer.scores.beta[0] > 0.9
    assert why.note == SENTENCE
    assert why.contributions[0].effect > 0
    assert "partners" in why.contributions[0].name
    trusted = f"n{outcome.nodes.beta.argmin()}"
    assert online.explainer.of_stored([trusted], {})[0].note is None


def test_named_models_and_graphs_without_profiles_are_left_as_they_are():
    bare = ledger(accounts().edges, ~FRAUD, split=accounts().split)
    assert trained(bare).model.classifier.trust is None
    assert trained(accounts(), model="trees", effort="balanced").nodes.beta is None


@pytest.mark.parametrize("name", ["own", "around", "scales", "implied", "says", "whitening"])
def test_damaged_arrays_are_refused(outcome, name):
    classifier = outcome.model.classifier
    stored, arrays = classifier.trust.to_state()
    shape = Shape(8, 2, len(classifier.featurizer.columns), classifier.featurizer.local_width)
    for damaged in (arrays[name][1:], arrays[name] * np.nan):
        with pytest.raises(ValueError, match="does not fit"):
            Trust.from_state((stored, arrays | {name: damaged}), shape)
