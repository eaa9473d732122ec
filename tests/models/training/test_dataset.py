"""Splits, and what must not leak from held-out nodes."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse

from steadygraph.errors import JobError
from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, UNLABELLED, VAL, Attributes
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.nn.ops.view import View
from steadygraph.models.training import dataset as dataset_module
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.forward import run_network
from steadygraph.models.training.loop import fit
from tests.support.equations import assert_same, config_of
from tests.support.topics import topic_graph

WORDS, TABLE = topic_graph(nodes=150), random_graph(200, 600, 6, 3)
CONFIGS = [
    config_of("dgnn", epochs=12),
    config_of("gat", "vd", epochs=12),
    config_of("airgnn", "dvd", epochs=12, consistency=0.5, class_weights="balanced"),
]
each_config = pytest.mark.parametrize("config", CONFIGS, ids=lambda config: config.model)


def weights_after(graph, config, inductive):
    network = fit(prepare(graph, inductive=inductive), config).network
    return torch.cat([parameter.flatten() for parameter in network.parameters()])


def with_other_features(graph, nodes):
    numbers = graph.attributes.numbers
    dense = numbers.toarray() if sparse.issparse(numbers) else numbers.copy()
    dense[nodes] = 7 * dense[nodes, ::-1] - 3
    numbers = sparse.csr_array(dense) if sparse.issparse(numbers) else dense
    return replace(graph, attributes=replace(graph.attributes, numbers=numbers))


def codes(dataset):
    return [warning.code for warning in dataset.warnings]


@each_config
@pytest.mark.parametrize("inductive", [False, True])
def test_test_labels_change_no_prediction(config, inductive):
    def logits(graph):
        dataset = prepare(graph, inductive=inductive)
        return run_network(
            fit(dataset, config).network, View(dataset.features.x, graph.adjacency)
        ).logits

    labels = WORDS.labels + 1
    labels[WORDS.split == TEST] = np.resize([0, 2, UNLABELLED], (WORDS.split == TEST).sum())
    relabelled = replace(WORDS, labels=labels, classes=("a new class", *WORDS.classes))
    assert np.array_equal(logits(relabelled), logits(WORDS))


@each_config
@pytest.mark.parametrize("graph", [WORDS, TABLE], ids=["words", "table"])
def test_test_features_change_weights_only_if_transductive(config, graph):
    changed = with_other_features(graph, graph.split == TEST)
    assert torch.equal(weights_after(changed, config, True), weights_after(graph, config, True))
    assert not torch.equal(
        weights_after(changed, config, False), weights_after(graph, config, False)
    )


def test_inductive_validation_nodes_only_choose_the_epoch():
    config = config_of("dgnn", epochs=12, select_by="last")
    changed = with_other_features(TABLE, TABLE.split == VAL)
    assert torch.equal(weights_after(changed, config, True), weights_after(TABLE, config, True))


@pytest.mark.parametrize("featureless", [False, True])
def test_inductive_training_ignores_the_edges_of_test_nodes(featureless):
    graph = (
        replace(WORDS, attributes=Attributes(np.empty((150, 0), np.float32), ()))
        if featureless
        else WORDS
    )
    kept = sparse.diags_array((graph.split != TEST).astype(np.float32))
    adjacency = sparse.csr_array(kept @ graph.adjacency @ kept).sorted_indices()
    adjacency.eliminate_zeros()
    cut = replace(graph, adjacency=adjacency)
    assert torch.equal(weights_after(cut, CONFIGS[0], True), weights_after(graph, CONFIGS[0], True))


def test_a_missing_split_is_seeded_and_stratified():
    labels = np.repeat([0, 1, 2, 3, UNLABELLED], [100, 20, 3, 1, 26]).astype(np.int32)
    graph = replace(WORDS, labels=labels, classes=tuple("abcd"), split=None)
    split = prepare(graph, seed=4).split
    counts = [np.bincount(split[labels == label], minlength=4).tolist() for label in range(-1, 4)]
    assert counts == [[26, 0, 0, 0], [0, 60, 20, 20], [0, 12, 4, 4], [0, 1, 1, 1], [0, 1, 0, 0]]
    assert np.array_equal(split, prepare(graph, seed=4).split)
    assert not np.array_equal(split, prepare(graph, seed=5).split)


def test_a_split_without_validation_nodes_is_kept_unless_they_are_needed():
    graph = replace(WORDS, split=np.where(WORDS.split == VAL, TRAIN, WORDS.split).astype(np.int8))
    as_given, completed = prepare(graph), prepare(graph, need_validation=True)
    assert np.array_equal(as_given.split, graph.split)
    assert (codes(as_given), codes(completed)) == (["no_validation"], ["split_completed"])
    assert (graph.split[completed.val] == TRAIN).all()
    assert len(completed.val) == pytest.approx(len(as_given.train) / 5, abs=2)


def test_a_split_of_test_nodes_alone_is_completed():
    graph = replace(WORDS, split=np.where(WORDS.split == TEST, TEST, NO_SPLIT).astype(np.int8))
    dataset = prepare(graph)
    assert np.array_equal(dataset.split == TEST, graph.split == TEST)
    assert len(dataset.train) > 3 * len(dataset.val) > 0


@pytest.mark.parametrize(("label", "cause"), [(1, "topic1"), (UNLABELLED, "no labels")])
def test_fewer_than_two_training_classes_are_refused(label, cause):
    labels = np.where(WORDS.split == TRAIN, label, WORDS.labels).astype(np.int32)
    with pytest.raises(JobError, match=cause) as caught:
        prepare(replace(WORDS, labels=labels))
    assert caught.value.code == "too_few_classes"


def test_a_class_without_training_nodes_is_named_and_does_not_stop_training():
    labels = np.where((WORDS.labels == 2) & (WORDS.split == TRAIN), UNLABELLED, WORDS.labels)
    dataset = prepare(replace(WORDS, labels=labels.astype(np.int32)))
    assert "topic2" in dataset.warnings[0].message
    assert fit(dataset, config_of("gcn", epochs=40)).best_epoch > 20


def test_the_order_for_large_graphs_changes_only_rounding(monkeypatch):
    config = config_of("airgnn", epochs=10, dropout=0.0, amp_lambda=0.05)
    expected = weights_after(TABLE, config, False)
    monkeypatch.setattr(dataset_module, "_NODES_THAT_FIT_THE_CACHE", 0)
    assert sorted(prepare(TABLE).rank) == list(range(TABLE.node_count))
    assert_same(weights_after(TABLE, config, False), expected, 1e-3)
