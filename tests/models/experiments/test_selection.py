from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, UNLABELLED, VAL
from steadygraph.models.experiments.selection import disagreement, select_labels, selection_odds
from tests.support.topics import topic_graph

GRAPH = topic_graph(nodes=3000)
CANDIDATES = ~np.isin(GRAPH.split, (VAL, TEST))


def draw(seed=0, graph=GRAPH, **options):
    return select_labels(graph, np.random.default_rng(seed), **options)


def test_disagreement_counts_only_known_neighbours():
    graph = topic_graph(nodes=60)
    known = graph.split != TEST
    expected = []
    for node, row in enumerate(graph.adjacency.toarray()):
        labels = graph.labels[(row > 0) & known]
        expected.append((labels != graph.labels[node]).mean() if len(labels) else 0)
    np.testing.assert_allclose(disagreement(graph, known), expected)


@pytest.mark.parametrize("epsilon", [0.0, 0.3, 0.5, 0.7, 0.9, 1.0])
def test_boundary_nodes_are_taken_at_odds_epsilon(epsilon):
    boundary = selection_odds(GRAPH, CANDIDATES, 1.0) == 1
    share = boundary[CANDIDATES].mean()
    expected = epsilon * share / (epsilon * share + (1 - epsilon) * (1 - share))
    taken = [boundary[draw(seed, epsilon=epsilon).split == TRAIN].mean() for seed in range(40)]
    assert np.mean(taken) == pytest.approx(expected, abs=0.03)


@settings(max_examples=25)
@given(st.floats(0, 1), st.integers(1, 2000), st.booleans())
def test_classes_fill_and_test_nodes_stay(epsilon, per_class, biased_validation):
    drawn = draw(epsilon=epsilon, per_class=per_class, biased_validation=biased_validation)
    train = drawn.split == TRAIN
    available = np.bincount(GRAPH.labels[CANDIDATES])
    assert (np.bincount(drawn.labels[train]) == np.minimum(per_class, available)).all()
    assert CANDIDATES[train].all()
    assert ((drawn.split == TEST) == (GRAPH.split == TEST)).all()
    assert ((drawn.labels == UNLABELLED) == (drawn.split == NO_SPLIT)).all()


def test_a_small_class_keeps_room_for_bias():
    graph = topic_graph(nodes=60)
    available = np.bincount(graph.labels[graph.split == TRAIN])
    drawn = draw(graph=graph, epsilon=0.9)
    assert (np.bincount(drawn.labels[drawn.split == TRAIN]) == (available + 1) // 2).all()


def test_validation_shares_the_bias_only_on_request():
    boundary = selection_odds(GRAPH, GRAPH.split != TEST, 1.0) == 1
    assert ((draw(epsilon=1.0).split == VAL) == (GRAPH.split == VAL)).all()
    biased = draw(epsilon=1.0, biased_validation=True).split == VAL
    assert biased.sum() == 60
    assert boundary[biased].all()


def test_test_labels_do_not_steer_the_draw():
    relabelled = replace(GRAPH, labels=np.where(GRAPH.split == TEST, 0, GRAPH.labels))
    options = {"epsilon": 0.9, "biased_validation": True}
    assert (draw(graph=relabelled, **options).split == draw(**options).split).all()
