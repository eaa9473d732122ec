import numpy as np
import pytest

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.graphs.graph import TEST, TRAIN
from steadygraph.models.anomaly.guard import Guard
from steadygraph.models.experiments.corruptions import corrupt, replace_rows
from steadygraph.models.jobs.train import train
from tests.support.anomalies import (
    CLASSES,
    NODES,
    among,
    graph_of,
    said,
    table_graph,
    with_numbers,
    word_graph,
)

VICTIMS = np.arange(3, NODES, 14)


def guarded(graph, later=None):
    """The rows of `later` that a guard fitted on `graph` keeps out."""
    transform = FeatureTransform.fit(graph)
    labels = np.where(graph.split == TRAIN, graph.labels, -1)
    guard = Guard.fit(transform.apply(graph), transform, labels)
    return guard.check(transform.apply(later or graph))


@pytest.mark.parametrize("make", [word_graph, table_graph])
@pytest.mark.parametrize("kind", ["noise", "missing"])
def test_corrupt_rows_are_guarded_whether_or_not_training_saw_them(make, kind):
    clean = make()
    spoiled = corrupt(clean, kind, VICTIMS, np.random.default_rng(0))
    for seen in (clean, spoiled):
        kept_out = guarded(seen, spoiled)
        assert kept_out[VICTIMS].all()
        assert kept_out[~among(VICTIMS)].sum() <= 1


@pytest.mark.parametrize(
    "rows",
    [
        lambda own, random: random.random(own.shape),
        lambda own, random: random.random(own.shape) < 0.5,
        lambda own, random: own + random.normal(0, 0.05, own.shape),
        lambda own, random: own * 100,
    ],
    ids=["uniform", "coin flips", "faint noise", "wrong unit"],
)
def test_other_kinds_of_noise_in_a_bag_of_words_are_guarded(rows):
    graph = word_graph()
    words = graph.attributes.numbers
    noise = rows(words[VICTIMS].toarray(), np.random.default_rng(0)).astype(np.float32)
    kept_out = guarded(with_numbers(graph, replace_rows(words, VICTIMS, noise)))
    assert np.array_equal(kept_out, among(VICTIMS))


@pytest.mark.parametrize("wrong", [-999, 999_999])
@pytest.mark.parametrize("nodes", [VICTIMS[:1], VICTIMS], ids=["once", "often"])
def test_one_wild_cell_is_enough(wrong, nodes):
    graph = table_graph()
    numbers = graph.attributes.numbers.copy()
    numbers[nodes, 0] = wrong
    assert guarded(with_numbers(graph, numbers))[nodes].all()


def test_long_tails_are_left_alone():
    random = np.random.default_rng(0)
    shape = (2, 5000, 4)
    rarely = random.random(shape) < 0.05
    tails = [random.lognormal(0, 2, shape), random.pareto(1.2, shape), random.standard_t(4, shape)]
    numbers = np.concatenate([*tails, rarely * tails[0], rarely], axis=2)
    today, tomorrow = (graph_of(part, []) for part in numbers)
    assert guarded(today, tomorrow).mean() < 0.002


@pytest.mark.parametrize("value", [5000, np.nan])
def test_what_marks_a_rare_class_is_not_guarded_away(value):
    labels = np.where(np.arange(NODES) < 30, 3, CLASSES).astype(np.int32)
    numbers = np.random.default_rng(0).normal(50, 5, (NODES, 5))
    numbers[:30] += value
    assert not guarded(graph_of(numbers, [], labels)).any()
    assert guarded(graph_of(numbers, [], CLASSES))[:30].all()


@pytest.mark.parametrize("model", ["airgnn", "gcn"])
def test_a_guarded_node_is_classified_from_its_neighbours_and_says_so(model):
    graph = word_graph()
    victims = np.flatnonzero((graph.split == TEST) & (graph.degrees > 2))[::4]
    noisy = corrupt(graph, "noise", victims, np.random.default_rng(0))
    on, off = (
        train(
            noisy, ModelConfig(model=model, params=Params(epochs=40, guard=guard)).resolved()
        ).nodes
        for guard in (True, False)
    )
    assert np.array_equal(on.guarded, among(victims))
    assert (on.probabilities.argmax(axis=1) == CLASSES)[victims].mean() > 0.9
    assert all("kept out of propagation" in said(on, node) for node in victims)
    assert off.flagged[victims].all()
    assert not any("kept out" in said(off, node) for node in victims)
