"""Chances of a label from a node's place in the graph, and the DVD that starts from them."""

from dataclasses import replace

import numpy as np
import pytest

from steadygraph.config.experiment import ExperimentConfig
from steadygraph.config.model import ModelConfig
from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, UNLABELLED, VAL
from steadygraph.models.evaluation.chances import estimate_chances
from steadygraph.models.experiments.selection import disagreement
from steadygraph.models.jobs.experiment import execute
from steadygraph.models.jobs.train import train
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.runtime import Runtime
from tests.support.topics import topic_graph

FULL = topic_graph(nodes=1500)
POOL = FULL.split == TRAIN
AT_A_BORDER = np.where(disagreement(FULL, np.ones(FULL.node_count, bool)) > 0.2, 0.8, 0.1)


def labelled_at(chances, seed=0):
    dropped = POOL & (np.random.default_rng(seed).random(FULL.node_count) > chances)
    labels = np.where(dropped, UNLABELLED, FULL.labels).astype(np.int32)
    return replace(FULL, labels=labels, split=np.where(dropped, NO_SPLIT, FULL.split))


def job(graph, **settings):
    return train(graph, ModelConfig(params={"epochs": 40}, **settings).resolved())


def trains(graph):
    return graph.split == TRAIN


@pytest.mark.parametrize(
    ("chances", "said"),
    [
        (AT_A_BORDER, "as high for nodes whose neighbours are all of other classes"),
        (np.minimum((FULL.degrees / 9) ** 4, 1), "as high for nodes with twice as many neighbours"),
        (np.where(FULL.labels == 1, 0.7, 0.1), "higher for 'topic1' nodes"),
    ],
)
def test_the_weights_undo_the_choice_and_the_sentence_names_it(chances, said):
    graph = labelled_at(chances)
    found, among = estimate_chances(prepare(graph)), trains(graph)
    assert said in found.how_chosen
    assert np.corrcoef(np.log(found.weights[among]), -np.log(chances[among]))[0, 1] > 0.5
    assert np.isnan(found.weights[~among]).all()


@pytest.mark.parametrize("seed", range(3))
def test_random_labels_keep_nearly_equal_weights(seed):
    graph = labelled_at(0.3, seed)
    found = estimate_chances(prepare(graph))
    assert "at random" in found.how_chosen
    assert np.nanmax(found.weights) < 1.5 * np.nanmin(found.weights)


def test_nothing_of_validation_or_test_nodes_is_read_when_inductive():
    graph = labelled_at(AT_A_BORDER)
    held, words = np.isin(graph.split, (VAL, TEST)), graph.attributes
    rows = np.where(held, 0, np.arange(graph.node_count))
    other = replace(
        graph,
        labels=np.where(held, (graph.labels + 1) % 3, graph.labels).astype(np.int32),
        attributes=replace(words, numbers=words.numbers[rows]),
    )
    first, second = (estimate_chances(prepare(each, inductive=True)) for each in (graph, other))
    np.testing.assert_allclose(first.weights, second.weights, rtol=1e-4)


@pytest.mark.parametrize(
    ("model", "known_as"),
    [("dgnn", "label_chances"), ("airgnn", "inclusion"), ("trees", "label_chances")],
)
def test_dvd_stays_near_known_chances(model, known_as):
    graph = labelled_at(AT_A_BORDER)
    graph = replace(graph, **{known_as: np.where(trains(graph), AT_A_BORDER, np.nan)})
    outcome, inverse = job(graph, model=model, debias="ipw-dvd"), 1 / AT_A_BORDER[trains(graph)]
    ratios = outcome.nodes.sample_weight[trains(graph)] / (inverse / inverse.mean())
    assert 1 < ratios.max() / ratios.min() < 1.26**2
    assert (outcome.result.debias.method, outcome.result.debias.applied) == ("ipw-dvd", True)
    assert "used as given" in outcome.result.bias_report.how_chosen


def test_without_unlabelled_nodes_dvd_starts_from_equal_weights():
    assert np.nanstd(job(FULL, model="dgnn", debias="ipw-dvd").nodes.sample_weight) < 0.05


def test_auto_serves_the_weights_and_the_sentence_for_several_classes():
    graph = labelled_at(AT_A_BORDER)
    outcome, among = job(graph, effort="fast"), trains(graph)
    assert "all of other classes" in outcome.result.bias_report.how_chosen
    assert np.corrcoef(outcome.nodes.sample_weight[among], 1 / AT_A_BORDER[among])[0, 1] > 0.4


def test_the_weights_reach_the_fit_of_an_experiment_and_not_that_of_its_control():
    ours = {"model": "dgnn", "debias": "ipw-dvd"}
    models = ["gcn", ours, ours | {"params": {"weighting": "uniform"}}]
    config = ExperimentConfig(models=models, conditions=["clean"], seeds=1, params={"epochs": 60})
    graph = labelled_at(np.where(FULL.labels == 1, 0.8, 0.08))
    plain, weighted, control = (
        execute(graph, run, Runtime()).figures[0]["accuracy"] for run in config.runs()
    )
    assert weighted > max(plain, control) + 0.05
    assert control == pytest.approx(plain, abs=0.02)
