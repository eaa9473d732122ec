from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, VAL, Attributes
from steadygraph.graphs.synthetic import random_graph
from steadygraph.ingest.upload import read_graph
from steadygraph.models.evaluation.metrics import ranking_quality
from steadygraph.models.experiments.selection import select_labels
from steadygraph.models.nn.ops import blocks
from steadygraph.models.review.labels import review_labels
from steadygraph.models.review.ridge import Ridge
from steadygraph.models.review.suspicion import neighbour_votes
from steadygraph.models.training.dataset import prepare
from tests.support.topics import topic_graph


def review(graph, training=None):
    if training is not None:
        graph = replace(graph, split=np.where(training, TRAIN, NO_SPLIT).astype(np.int8))
    return review_labels(prepare(graph))


def flip_labels(graph, rng):
    training = rng.random(graph.node_count) < 0.6
    flipped = training & (rng.random(graph.node_count) < 0.1)
    shift = flipped * rng.integers(1, len(graph.classes), graph.node_count)
    labels = ((graph.labels + shift) % len(graph.classes)).astype(np.int32)
    return replace(graph, labels=labels), training, flipped


def test_flipped_labels_are_suspected_and_corrected():
    clean = topic_graph(900)
    graph, training, flipped = flip_labels(clean, np.random.default_rng(0))
    found = review(graph, training)
    assert ranking_quality(found.suspicion[training], flipped[training])[0] > 0.97
    assert np.mean(found.suggested[flipped] == clean.labels[flipped]) > 0.8
    assert np.mean(found.suggested[training & ~flipped] >= 0) < 0.05
    assert np.isnan(found.suspicion[~training]).all()
    assert (found.suggested[~training] == -1).all()


def test_flipped_labels_on_cora(real_data):
    cora = read_graph(real_data / "benchmarks" / "cora.npz")
    graph, training, flipped = flip_labels(cora, np.random.default_rng(0))
    assert ranking_quality(review(graph, training).suspicion[training], flipped[training])[0] > 0.95


def test_neighbours_of_the_other_class_are_evidence_too():
    rng = np.random.default_rng(0)
    clean = random_graph(600, 1, 4, 2)
    edges = (clean.labels[:, None] > clean.labels) & (rng.random((600, 600)) < 0.03)
    clean = replace(
        clean,
        adjacency=sparse.csr_array(edges | edges.T, dtype=np.float32),
        attributes=Attributes(rng.standard_normal((600, 4), np.float32), tuple("abcd")),
    )
    graph, training, flipped = flip_labels(clean, rng)
    assert ranking_quality(review(graph, training).suspicion[training], flipped[training])[0] > 0.95


def test_a_rare_class_that_nothing_predicts_is_not_suspected():
    graph = random_graph(1500, 4000, 8, 2)
    labels = (np.random.default_rng(1).random(1500) < 0.04).astype(np.int32)
    found = review(replace(graph, labels=labels), np.ones(1500, bool))
    assert found.suspicion[labels == 1].mean() < 0.15
    assert np.mean(found.suggested >= 0) < 0.005


def test_a_nodes_own_label_does_not_reach_its_evidence():
    rng = np.random.default_rng(0)
    described, train = rng.standard_normal((60, 6), np.float32), np.arange(0, 60, 2)
    targets = described[train, :3] + rng.standard_normal((30, 3), np.float32) / 2
    ridge = Ridge(described, train, targets, rng)
    for scores, node in zip(ridge.held_out_scores(), train, strict=True):
        refitted = described[node] @ ridge.weights_without(np.arange(60) == node)
        np.testing.assert_allclose(scores, refitted, atol=1e-5)

    mean = topic_graph(60).adjacency / 5
    changed = targets.copy()
    changed[0] += 10
    for before, after in zip(
        neighbour_votes(mean, train, targets), neighbour_votes(mean, train, changed), strict=True
    ):
        np.testing.assert_allclose(before[0], after[0], atol=1e-4)
        assert not np.allclose(before, after)


def test_a_review_in_blocks_equals_one_in_a_single_pass(monkeypatch):
    graph = random_graph(900, 3000, 8, 3)
    whole = review(graph)
    monkeypatch.setattr(blocks, "ROWS", 64)
    parted = review(graph)
    np.testing.assert_allclose(parted.suspicion, whole.suspicion, atol=1e-4)
    assert parted.bias.summary == whole.bias.summary
    assert parted.bias.neighbour_agreement.rest == pytest.approx(
        whole.bias.neighbour_agreement.rest
    )


def test_test_labels_change_nothing():
    graph = topic_graph()
    labels = np.where(graph.split == TEST, 0, graph.labels).astype(np.int32)
    first, second = review(graph), review(replace(graph, labels=labels))
    np.testing.assert_array_equal(first.suspicion, second.suspicion)
    assert first.bias == second.bias


def test_random_labels_are_seldom_called_biased():
    graph = topic_graph(900)
    draws = [np.random.default_rng(seed).random(900) < 0.1 for seed in range(20)]
    reports = [review(graph, training).bias for training in draws]
    assert sum(report.biased for report in reports) <= 2
    assert np.mean([r.effective_sample_size / r.labelled for r in reports]) > 0.9


def test_labels_on_hubs_are_reported():
    graph = random_graph(1500, 6000, 8, 3)
    hubs = graph.degrees > np.quantile(graph.degrees, 0.9)
    report = review(graph, hubs).bias
    assert report.degree.notable
    assert report.degree.labelled == pytest.approx(graph.degrees[hubs].mean())
    assert "more neighbours" in report.summary
    assert report.effective_sample_size < report.labelled / 4


def test_labels_chosen_by_a_feature_name_it():
    graph = random_graph(1500, 6000, 8, 3)
    report = review(graph, graph.attributes.numbers[:, 5] > 1.3).bias
    assert (report.features[0].name, report.features[0].notable) == ("f5", True)
    assert "higher in 'f5'" in report.summary


def test_labels_on_the_borders_between_classes_are_reported():
    rng = np.random.default_rng(0)
    report = review(select_labels(topic_graph(1500), rng, epsilon=0.95, per_class=50)).bias
    assert report.neighbour_agreement.labelled < report.neighbour_agreement.rest
    assert report.label_agreement.notable
    assert "agree with their neighbours less often" in report.summary


@settings(max_examples=40)
@given(st.integers(2, 12), st.integers(0, 20), st.booleans(), st.integers(0, 99))
def test_any_tiny_graph_gets_finite_answers(nodes, edges, constant, seed):
    graph = random_graph(nodes, edges, 2, 2, seed)
    split = np.random.default_rng(seed).choice([NO_SPLIT, TRAIN, VAL], nodes).astype(np.int8)
    split[np.unique(graph.labels, return_index=True)[1]] = TRAIN
    if constant:
        graph.attributes.numbers[:] = 1
    found = review(replace(graph, split=split))
    assert ((found.suspicion >= 0) & (found.suspicion <= 1))[split == TRAIN].all()
    assert 0 < found.bias.effective_sample_size <= found.bias.labelled
    assert "nan" not in repr(found.bias)
