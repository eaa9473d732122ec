import json
from dataclasses import replace

import numpy as np
import pytest

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.anomaly import evidence as evidence_module
from steadygraph.models.anomaly.evidence import Evidence
from steadygraph.models.anomaly.guard import Guard
from steadygraph.models.anomaly.scorer import Scorer
from steadygraph.models.anomaly.structure import shared_neighbours
from steadygraph.models.experiments.corruptions import corrupt
from steadygraph.models.jobs.train import train
from steadygraph.models.nn.ops import blocks
from tests.support.anomalies import CLASSES, NODES, said, table_graph, with_numbers, word_graph

SWAPPED, EMPTIED = np.arange(0, 40, 4), np.arange(41, 50, 4)


def fitted(graph):
    """A scorer and its evidence, with logits from a noisy look at the true classes."""
    random = np.random.default_rng(0)
    graph = corrupt(corrupt(graph, "swap", SWAPPED, random), "missing", EMPTIED, random)
    transform = FeatureTransform.fit(graph)
    features = transform.apply(graph)
    guard = Guard.fit(features, transform, graph.labels)
    own, final = (3 * np.eye(3)[CLASSES] + random.normal(size=(2, NODES, 3))).astype(np.float32)
    residual = np.linalg.norm(own - final, axis=1)
    evidence = Evidence(
        features, graph.adjacency, graph.ids, guard.check(features), own, final, residual
    )
    return Scorer.fit(evidence, transform, graph.classes, guard), evidence


@pytest.fixture(scope="module", params=[word_graph, table_graph])
def scorer_and_evidence(request):
    return fitted(request.param())


def test_a_node_and_its_neighbours_give_what_the_whole_graph_gives(scorer_and_evidence):
    scorer, evidence = scorer_and_evidence
    whole = scorer.score(evidence)
    assert whole.reasons[:50].list.len().gt(0).sum() > len(EMPTIED)
    for node in range(50):
        alone = scorer.score(evidence.around(np.array([node])))
        assert alone.anomaly_score[0] == pytest.approx(whole.anomaly_score[node], abs=1e-5)
        assert said(alone, 0) == said(whole, node)


def test_scoring_in_blocks_equals_a_single_pass(scorer_and_evidence, monkeypatch):
    scorer, evidence = scorer_and_evidence
    whole = scorer.score(evidence)
    monkeypatch.setattr(blocks, "ROWS", 37)
    parted = scorer.score(evidence)
    np.testing.assert_allclose(parted.anomaly_score, whole.anomaly_score, atol=1e-5)
    assert parted.reasons.equals(whole.reasons)


def test_triangles_are_counted_exactly_up_to_ten_neighbours():
    adjacency = random_graph(60, 200, 2, 2).adjacency
    linked = (adjacency.toarray() > 0).astype(float)
    degrees = linked.sum(axis=1)
    exact, few = np.diag(linked @ linked @ linked) / np.maximum(degrees, 1), degrees <= 10
    assert exact[few].any()
    np.testing.assert_allclose(shared_neighbours(adjacency)[few], exact[few], rtol=1e-6)


def test_a_restored_scorer_gives_the_same(scorer_and_evidence):
    scorer, evidence = scorer_and_evidence
    scorer = scorer.with_threshold(0.3)
    settings, arrays = scorer.to_state()
    settings = json.loads(json.dumps(settings))
    restored = Scorer.from_state(settings, arrays, scorer.transform, scorer.classes)
    before, after = scorer.score(evidence), restored.score(evidence)
    assert np.array_equal(before.anomaly_score, after.anomaly_score)
    assert np.array_equal(after.flagged, after.anomaly_score >= 0.3)
    assert before.reasons.equals(after.reasons)


def test_every_damaged_array_is_refused(scorer_and_evidence):
    scorer = scorer_and_evidence[0]
    settings, arrays = scorer.to_state()
    for name, values in arrays.items():
        longer = np.ones([length + 1 for length in values.shape], np.float32)
        damaged = [None, longer, values.astype(np.int64), *[values * np.nan] * bool(values.size)]
        for wrong in damaged:
            with pytest.raises(InvalidInputError) as refusal:
                Scorer.from_state(
                    settings, arrays | {name: wrong}, scorer.transform, scorer.classes
                )
            assert refusal.value.code == "damaged_model"


@pytest.mark.parametrize(
    ("change", "code"),
    [({"format_version": 99}, "unsupported_version"), ({"bar": 0}, "damaged_model")],
)
def test_newer_or_damaged_settings_are_refused(scorer_and_evidence, change, code):
    scorer = scorer_and_evidence[0]
    settings, arrays = scorer.to_state()
    with pytest.raises(InvalidInputError) as refusal:
        Scorer.from_state(settings | change, arrays, scorer.transform, scorer.classes)
    assert refusal.value.code == code


def test_calibrating_on_a_sample_gives_nearly_the_same(monkeypatch):
    scorer, evidence = fitted(word_graph())
    monkeypatch.setattr(evidence_module, "_FITTED_NODES", 500)
    assert evidence.sample().count == 500
    sampled = fitted(word_graph())[0]
    scores = [each.score(evidence).anomaly_score for each in (scorer, sampled)]
    assert np.corrcoef(scores)[0, 1] > 0.9


def test_the_summary_counts_flags_by_their_cause(scorer_and_evidence):
    scorer, evidence = scorer_and_evidence
    findings = scorer.score(evidence)
    summary = findings.summary()
    assert summary.causes["empty"] == summary.guarded == len(EMPTIED)
    assert sum(summary.causes.values()) == summary.flagged == findings.flagged.sum()
    assert scorer.score(replace(evidence, guarded=None)).summary().guarded is None


@pytest.mark.parametrize("factor", [1.8, 100])
def test_a_rare_class_with_values_of_its_own_is_not_flagged(factor):
    graph = table_graph(np.where(np.arange(NODES) < 45, 3, CLASSES).astype(np.int32))
    numbers = graph.attributes.numbers.copy()
    numbers[:45, 0] *= factor
    config = ModelConfig(model="airgnn", params=Params(epochs=100, dropout=0.2, guard=True))
    nodes = train(with_numbers(graph, numbers), config.resolved()).nodes
    assert nodes.flagged[:45].mean() <= 0.1
