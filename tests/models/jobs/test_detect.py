from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import roc_auc_score

from steadygraph.graphs.graph import Attributes
from steadygraph.graphs.synthetic import random_edges, random_graph
from steadygraph.ingest.upload import read_graph
from steadygraph.models.experiments.corruptions import corrupt
from tests.support.anomalies import (
    CLASSES,
    NODES,
    among,
    detected,
    edges_of,
    graph_of,
    said,
    table_graph,
    with_edges,
    with_numbers,
    word_graph,
)

VICTIMS = np.arange(5, NODES, 10)


def featureless_graph():
    return replace(word_graph(), attributes=Attributes(np.empty((NODES, 0), np.float32), ()))


def heterophilous_graph():
    """Class 0 links only to class 1, and class 2 only to itself."""
    random = np.random.default_rng(1)
    sources = random.integers(NODES, size=3000)
    partner = np.array([1, 0, 2])[CLASSES[sources]]
    return word_graph([sources, 3 * random.integers(NODES // 3, size=3000) + partner])


def gaussian_graph():
    return random_graph(NODES, 3000, 100, 3)


EVERY_SORT = [word_graph, table_graph, featureless_graph, heterophilous_graph, gaussian_graph]


def spoiled(graph, kind, nodes=VICTIMS):
    return corrupt(graph, kind, nodes, np.random.default_rng(0))


@pytest.mark.parametrize("make", EVERY_SORT)
def test_a_clean_graph_has_few_flags(make):
    assert detected(make()).nodes.flagged.mean() <= 0.02


@pytest.mark.parametrize("make", [word_graph, table_graph, heterophilous_graph])
@pytest.mark.parametrize("kind", ["noise", "missing"])
@pytest.mark.parametrize("every", [10, 300])
def test_noisy_and_empty_rows_are_flagged_though_they_are_in_the_calibration(make, kind, every):
    victims = np.arange(1, NODES, every)
    flagged = detected(spoiled(make(), kind, victims)).nodes.flagged
    assert flagged[victims].mean() >= 0.95
    assert flagged[~among(victims)].mean() <= 0.02


@pytest.mark.parametrize("make", [word_graph, table_graph, heterophilous_graph])
def test_a_row_from_another_class_ranks_high(make):
    scores = detected(spoiled(make(), "swap")).nodes.anomaly_score
    assert roc_auc_score(among(VICTIMS), scores) > 0.9


def test_the_most_suspect_are_not_tied():
    scores = detected(spoiled(word_graph(), "noise")).nodes.anomaly_score
    assert scores.dtype == np.float32
    assert len(set(scores[VICTIMS])) == len(VICTIMS)


def test_a_wilder_cell_ranks_higher():
    graph = table_graph()
    numbers = graph.attributes.numbers.copy()
    numbers[:4, 0] = [1e3, 1e6, 1e12, 1e30]
    scores = detected(with_numbers(graph, numbers)).nodes.anomaly_score
    assert np.argsort(-scores)[:4].tolist() == [3, 2, 1, 0]
    assert scores.max() < 1


def test_isolated_nodes_are_scored_on_their_own_features():
    graph = table_graph()
    edges = edges_of(graph)
    numbers = graph.attributes.numbers.copy()
    numbers[0, 0] = 480
    graph = with_edges(with_numbers(graph, numbers), edges[:, edges.min(axis=0) >= 100])
    nodes = detected(graph).nodes
    assert nodes.flagged[0]
    assert "age is 480" in said(nodes, 0)
    assert nodes.flagged[1:100].sum() <= 2


@pytest.mark.parametrize("make", [word_graph, table_graph, featureless_graph])
def test_hubs_are_not_flagged_for_being_hubs(make):
    graph, random = make(), np.random.default_rng(2)
    spokes = [
        [np.full(size, hub), random.choice(NODES, size, replace=False)]
        for hub, size in enumerate([120, 300, 800])
    ]
    nodes = detected(with_edges(graph, np.hstack([edges_of(graph), *spokes]))).nodes
    assert not nodes.flagged[:3].any()


@pytest.mark.parametrize("factor", [1.8, 100])
def test_a_community_with_values_of_its_own_is_not_flagged(factor):
    labels = np.where(np.arange(NODES) < 60, 3, CLASSES).astype(np.int32)
    graph = table_graph(labels)
    numbers = graph.attributes.numbers.copy()
    numbers[:60, 0] *= factor
    assert detected(with_numbers(graph, numbers)).nodes.flagged[:60].mean() <= 0.1


@pytest.mark.parametrize("make", [word_graph, featureless_graph])
def test_a_ring_of_unrelated_nodes_ranks_first(make):
    graph, ring = make(), np.arange(600, 612)
    edges = np.hstack([edges_of(graph), np.transpose(list(combinations(ring, 2)))])
    nodes = detected(with_edges(graph, edges)).nodes
    assert set(ring) <= set(np.argsort(-nodes.anomaly_score)[:18])
    assert all("tight group" in said(nodes, member) for member in ring)


def test_zeroed_numbers_are_flagged_though_a_category_remains():
    graph = table_graph()
    numbers = graph.attributes.numbers.copy()
    numbers[VICTIMS] = 0
    nodes = detected(with_numbers(graph, numbers)).nodes
    assert nodes.flagged[VICTIMS].all()
    assert said(nodes, VICTIMS[0]) == "All of its numbers are zero: age, amount, height and 5 more."


def test_faint_noise_among_large_correlated_numbers_is_flagged():
    random = np.random.default_rng(0)
    hidden = random.normal(size=(NODES, 10)) + 2 * random.normal(size=(3, 10))[CLASSES]
    numbers = 100 + 20 * (hidden @ random.normal(size=(10, 200)) + random.normal(size=(NODES, 200)))
    graph = graph_of(numbers, random_edges(CLASSES, 3000, 0.9, random), CLASSES)
    nodes = detected(spoiled(graph, "noise")).nodes
    assert nodes.flagged[VICTIMS].mean() > 0.9
    assert "much nearer to zero" in said(nodes, VICTIMS[0])


def test_one_category_that_most_neighbours_share_gives_few_flags():
    graph = table_graph()
    attributes = Attributes(np.empty((NODES, 0), np.float32), (), graph.attributes.others)
    assert detected(replace(graph, attributes=attributes)).nodes.flagged.mean() <= 0.02


def test_empty_rows_are_no_fault_where_they_are_common():
    graph = spoiled(word_graph(), "missing", np.arange(0, NODES, 2))
    assert detected(graph).nodes.flagged.mean() <= 0.02


def test_a_row_of_zeros_is_ordinary_among_a_few_flags():
    random = np.random.default_rng(0)
    graph = graph_of(random.random((NODES, 4)) < 0.4, random_edges(CLASSES, 3000, 0.9, random))
    assert detected(graph).nodes.flagged.mean() <= 0.02


@pytest.mark.parametrize("share", [0.001, 0.05, 0.5])
def test_contamination_flags_that_share_from_the_top_each_with_a_reason(share):
    outcome = detected(table_graph(), share)
    nodes, summary = outcome.nodes, outcome.result.anomalies
    assert nodes.flagged.sum() == summary.flagged == max(1, round(share * NODES))
    assert nodes.anomaly_score[nodes.flagged].min() == summary.threshold
    assert nodes.anomaly_score[~nodes.flagged].max() <= summary.threshold
    assert nodes.reasons.list.len().to_numpy()[nodes.flagged].min() > 0


def test_labels_change_nothing():
    graph = word_graph()
    unlabelled = replace(graph, labels=np.full(NODES, -1, np.int32), classes=(), split=None)
    first, second = detected(graph).nodes, detected(unlabelled).nodes
    assert np.array_equal(first.anomaly_score, second.anomaly_score)


@st.composite
def tiny_graphs(draw):
    count = draw(st.integers(1, 8))
    cells = st.sampled_from(np.float32([0, 0, 1, 1, 2.5, -7, 1e-30, 3e38, -3e38, np.nan]).tolist())
    numbers = draw(arrays(np.float32, (count, draw(st.integers(0, 4))), elements=cells))
    ends = st.integers(0, count - 1)
    return graph_of(numbers, np.transpose(draw(st.lists(st.tuples(ends, ends), max_size=12))))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=80)
@given(tiny_graphs(), st.sampled_from([None, 0.5]))
def test_any_tiny_graph_gets_scores_in_range_and_reasons_for_its_flags(graph, contamination):
    nodes = detected(graph, contamination).nodes
    assert ((nodes.anomaly_score >= 0) & (nodes.anomaly_score < 1)).all()
    assert np.isfinite(nodes.residual).all()
    assert (nodes.reasons.list.len().to_numpy()[nodes.flagged] > 0).all()


def test_swapped_rows_are_found_in_cora(real_data):
    graph = read_graph(real_data / "benchmarks" / "cora.npz")
    victims = np.arange(0, 1700, 17)
    scores = detected(spoiled(graph, "swap", victims)).nodes.anomaly_score
    assert roc_auc_score(among(victims, graph.node_count), scores) > 0.9
