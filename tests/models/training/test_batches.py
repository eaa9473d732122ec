"""Sampled batches: what they draw, and that they train as the full batch does."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadygraph.config.backbones import BACKBONES
from steadygraph.models.nn.ops import view as views
from steadygraph.models.nn.ops.sampling import FAN_OUTS, Sampler, most_rows
from steadygraph.models.nn.ops.view import View, weighted_degrees
from steadygraph.models.training import memory
from steadygraph.models.training.batches import MOST_BATCHES, SampledBatches
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.forward import own_logits, run_network
from steadygraph.models.training.loop import fit
from tests.support.equations import assert_same, config_of, weighted_edges
from tests.support.topics import topic_graph

DATASET = prepare(topic_graph())
DENSE_EDGES = weighted_edges(200, degree=30)
POSITIONS = np.arange(200, dtype=np.float32)[:, None]


@settings(max_examples=20)
@given(st.lists(st.integers(0, 199), min_size=1, max_size=5, unique=True), st.integers(0, 5))
def test_a_sample_is_bounded_has_real_edges_and_keeps_each_degree(targets, hops):
    sampler = Sampler(POSITIONS, DENSE_EDGES, None, "cpu")
    sampler.around(np.arange(9), 2, np.random.default_rng(1))  # Must leave nothing behind.
    view = sampler.around(np.array(targets), hops, np.random.default_rng(0))
    assert view.nodes[: view.rows(0)].tolist() == targets
    assert len(set(view.nodes)) == len(view.nodes) <= most_rows(len(targets), hops)
    assert np.array_equal(view.features[:, 0], view.nodes)
    assert_same(weighted_degrees(view.adjacency), weighted_degrees(DENSE_EDGES)[view.nodes])
    rows, columns = view.adjacency.nonzero()
    real = DENSE_EDGES.toarray()[view.nodes[rows], view.nodes[columns]] > 0
    assert np.array_equal(real, rows != columns)


def test_every_neighbour_is_drawn_equally_often():
    sampler, random = Sampler(POSITIONS, DENSE_EDGES, None, "cpu"), np.random.default_rng(0)
    drawn = [sampler.around(np.array([0]), 1, random).nodes[1:] for _ in range(400)]
    neighbours = DENSE_EDGES[[0]].indices
    shares = np.bincount(np.concatenate(drawn))[neighbours] / 400
    assert len(neighbours) > FAN_OUTS[0]
    assert np.abs(shares - FAN_OUTS[0] / len(neighbours)).max() < 0.08


@pytest.mark.parametrize("size", [1, 7, 50, 299])
def test_a_pass_draws_each_training_node_once(size):
    source = SampledBatches(DATASET, config_of("mlp", batch_size=size), 0, "cpu", everywhere=True)
    epochs = [list(source.batches(epoch + 1)) for epoch in range(source.epochs_a_pass)]
    batches = [batch for epoch in epochs for batch in epoch]
    drawn = np.concatenate([batch.view.nodes[: len(batch.labels)] for batch in batches])
    assert sorted(drawn) == sorted(DATASET.train)
    assert np.array_equal(
        np.concatenate([batch.labels for batch in batches]), DATASET.labels[drawn]
    )
    assert {len(epoch) for epoch in epochs} == {source.steps}
    assert source.steps <= MOST_BATCHES


def test_a_batch_that_leaves_nothing_out_trains_as_the_full_batch():
    edges = weighted_edges(300, degree=1.5)
    dataset = prepare(replace(topic_graph(), adjacency=edges))
    assert np.diff(edges.indptr).max() <= FAN_OUTS[1]
    settings = {"epochs": 10, "dropout": 0.0, "lambda1": 1e-3, "class_weights": "balanced"}
    full, sampled = (
        fit(dataset, config_of("dgnn", batch_size=size, **settings)) for size in (None, 200)
    )
    assert_same(sampled.val_logits, full.val_logits, 1e-3)
    assert_same(sampled.sample_weights, full.sample_weights, 1e-3)
    assert sampled.history[-1].val_loss == pytest.approx(full.history[-1].val_loss, rel=1e-3)


@pytest.mark.parametrize("model", BACKBONES)
def test_every_backbone_learns_from_batches_and_is_validated_exactly(model):
    debias = "gnm" if model == "gcn" else BACKBONES[model].debias[-1]
    shallow = {"layers": 3} if model == "gcnii" else {}
    settings = {"epochs": 8, "batch_size": 40, "learning_rate": 0.05, "validate_every": 8}
    trained = fit(DATASET, config_of(model, debias, consistency=0.1, **settings, **shallow))
    whole = run_network(trained.network, View(DATASET.features.x, DATASET.graph.adjacency))
    assert trained.val_accuracy > 0.55
    assert_same(trained.val_logits, whole.logits[DATASET.val])


def test_batches_are_chosen_only_when_the_full_batch_does_not_fit(monkeypatch):
    dataset, config = (
        prepare(topic_graph(nodes=45_000, words=6)),
        config_of("airgnn", epochs=1, steps=3),
    )
    assert memory.require_memory(dataset, config, "cpu") == config
    needed = sum(memory.estimate_bytes(dataset, config).values())
    monkeypatch.setattr(memory, "free_bytes", lambda device: needed - 1)
    assert memory.require_memory(dataset, config, "cpu").params.batch_size in (1024, 256, 64)


@pytest.mark.parametrize("model", ["airgnn", "mlp"])
def test_scoring_in_blocks_changes_nothing(model, monkeypatch):
    network = fit(DATASET, config_of(model, epochs=2)).network
    view = View(DATASET.features.x, DATASET.graph.adjacency, guarded=np.arange(300) % 50 == 0)
    expected, own = run_network(network, view), own_logits(network, view)
    monkeypatch.setattr(views, "BLOCK_ROWS", 70)
    assert len(list(view.blocks(300))) == 5
    assert_same(run_network(network, view).logits, expected.logits)
    assert_same(own_logits(network, view), own)


def test_a_label_of_no_weight_teaches_nothing():
    weights = np.ones(300, np.float32)
    weights[DATASET.train[60:]] = 0
    config = config_of("mlp", epochs=3, dropout=0.0)
    weighted = fit(replace(DATASET, label_weights=weights), config)
    fewer = fit(replace(DATASET, train=DATASET.train[:60]), config)
    assert_same(weighted.val_logits, fewer.val_logits, 1e-3)
