"""Whole fits: learning, stopping, repeating, resuming and failing."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse

from steadygraph.config.backbones import BACKBONES
from steadygraph.errors import JobError
from steadygraph.graphs.graph import TEST, TRAIN
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.jobs.warm_up import warm_up
from steadygraph.models.nn.ops.view import View
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.forward import run_network
from steadygraph.models.training.loop import fit
from steadygraph.models.training.runtime import Runtime
from tests.support.checkpoints import Shelf
from tests.support.equations import assert_same, config_of
from tests.support.topics import topic_graph

PROBLEM = prepare(topic_graph())
COMBINATIONS = [(name, debias) for name, entry in BACKBONES.items() for debias in entry.debias]


def outputs(dataset, result):
    return run_network(result.network, View(dataset.features.x, dataset.graph.adjacency))


def accuracy_on_test_nodes(dataset, result):
    right = outputs(dataset, result).logits.argmax(axis=1) == dataset.labels
    return right[dataset.split == TEST].mean()


def assert_identical(one, other):
    assert (one.history, one.best_epoch, one.debias) == (
        other.history,
        other.best_epoch,
        other.debias,
    )
    torch.testing.assert_close(one.network.state_dict(), other.network.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("model", "debias"),
    [("dgnn", None), ("gat", "dvd"), ("airgnn", "vd")],
)
def test_models_learn_planted_classes(model, debias):
    assert accuracy_on_test_nodes(PROBLEM, fit(PROBLEM, config_of(model, debias, epochs=60))) > 0.7


@pytest.mark.parametrize(("model", "debias"), COMBINATIONS)
def test_four_nodes_without_edges_or_validation_train(model, debias):
    graph = random_graph(4, 2, 3, 2)
    split = np.full(4, TEST, np.int8)
    split[np.unique(graph.labels, return_index=True)[1]] = TRAIN
    graph = replace(graph, adjacency=sparse.csr_array((4, 4), dtype=np.float32), split=split)
    dataset = prepare(graph, inductive=debias != "vd")  # Then only two nodes are visible.
    result = fit(dataset, config_of(model, debias, epochs=3, consistency=0.5))
    assert (result.epochs, result.best_epoch, result.val_loss) == (3, 3, None)
    assert np.isfinite(outputs(dataset, result).logits).all()


def test_one_seed_gives_one_result_and_leaves_the_generator_alone():
    before = torch.get_rng_state()
    first, again, other = (
        fit(PROBLEM, config_of("gat", "dvd", seed, epochs=8)) for seed in (3, 3, 4)
    )
    assert_identical(first, again)
    assert first.history != other.history
    assert torch.equal(torch.get_rng_state(), before)


def test_patience_waits_for_the_next_validation():
    result = fit(PROBLEM, config_of("gcn", epochs=15, patience=2, validate_every=5))
    assert (result.epochs, result.best_epoch) == (15, 15)


@pytest.mark.parametrize("select_by", ["loss", "accuracy"])
def test_early_stopping_keeps_the_best_epoch(select_by):
    params = {"learning_rate": 0.2, "weight_decay": 0.0}
    result = fit(PROBLEM, config_of("dgnn", epochs=500, patience=7, select_by=select_by, **params))
    best = result.history[result.best_epoch - 1]
    assert result.epochs == result.best_epoch + 7
    assert (result.val_loss, result.val_accuracy) == pytest.approx(
        (best.val_loss, best.val_accuracy)
    )
    if select_by == "loss":
        assert best.val_loss == min(epoch.val_loss for epoch in result.history)
    else:
        assert best.val_accuracy == max(epoch.val_accuracy for epoch in result.history)
    shorter = fit(PROBLEM, config_of("dgnn", epochs=result.best_epoch, select_by="last", **params))
    assert np.array_equal(shorter.sample_weights, result.sample_weights)


def test_progress_validation_schedule_and_stopping_on_request():
    steps = []
    config = config_of("gcn", epochs=20, validate_every=3)
    result = fit(
        PROBLEM, config, Runtime(on_step=steps.append), name="x", stop=lambda epoch: epoch == 7
    )
    assert [step.epoch for step in steps] == result.history
    assert [step.fraction for step in steps] == [number / 20 for number in range(1, 8)]
    assert [epoch.epoch for epoch in result.history if epoch.val_loss is not None] == [3, 6]
    assert {epoch.candidate for epoch in result.history} == {"x"}


def test_weight_averaging_keeps_a_running_average():
    def weights(epochs, averaging):
        config = config_of("mlp", epochs=epochs, select_by="last", weight_averaging=averaging)
        return fit(PROBLEM, config).network.last_weight()

    first, second, third = (weights(epochs, 0.0) for epochs in (1, 2, 3))
    assert_same(weights(3, 0.25), 0.25 * (0.2 * first + 0.8 * second) + 0.75 * third)


def test_balanced_class_weights_find_more_of_a_rare_class():
    graph = random_graph(2000, 2000, 4, 12)
    dataset = prepare(
        replace(graph, labels=(graph.labels == 0).astype(np.int32), classes=("ok", "rare"))
    )

    def recall(class_weights):
        result = fit(dataset, config_of("mlp", epochs=60, class_weights=class_weights))
        return outputs(dataset, result).logits.argmax(axis=1)[dataset.labels == 1].mean()

    assert recall("balanced") > recall("none") + 0.2


@pytest.mark.parametrize(
    "config",
    [
        config_of("dgnn", epochs=200, patience=5, learning_rate=0.3, weight_decay=0.0),
        config_of("gat", "gnm", epochs=25, validate_every=2),
        config_of("airgnn", "vd", epochs=12, consistency=0.5, weight_averaging=0.9),
        config_of("planetoid", epochs=12),
        config_of("sage", "dvd", epochs=6, batch_size=7, consistency=0.5, validate_every=6),
    ],
    ids=lambda config: config.model,
)
def test_a_resumed_fit_ends_as_an_undisturbed_one(config):
    undisturbed, shelf, steps = fit(PROBLEM, config), Shelf(), []
    for last in (3, undisturbed.epochs - 2):
        fit(
            PROBLEM, config, Runtime(checkpoints=shelf), stop=lambda epoch, last=last: epoch == last
        )
    assert_identical(
        fit(PROBLEM, config, Runtime(on_step=steps.append, checkpoints=shelf)), undisturbed
    )
    assert shelf.saves == undisturbed.epochs
    assert [step.epoch for step in steps] == undisturbed.history


def test_damaged_checkpoints_and_those_of_other_fits_are_ignored():
    config, shelf = config_of("gcn", epochs=6), Shelf()
    expected = fit(PROBLEM, config, Runtime(checkpoints=shelf))
    fewer = replace(PROBLEM, train=PROBLEM.train[1:])
    assert_identical(fit(fewer, config, Runtime(checkpoints=shelf)), fit(fewer, config))
    shelf.states = {key: state[:-40] for key, state in shelf.states.items()}
    assert_identical(fit(PROBLEM, config, Runtime(checkpoints=shelf)), expected)


@pytest.mark.parametrize("model", ["dgnn", "gat", "airgnn"])
@pytest.mark.parametrize("validate", [True, False])
def test_a_non_finite_loss_fails_with_advice(model, validate):
    dataset = PROBLEM if validate else replace(PROBLEM, val=PROBLEM.val[:0])
    with pytest.raises(JobError, match=r"epoch 1\. Lower params\.learning_rate") as caught:
        fit(dataset, config_of(model, epochs=1, learning_rate=1e30))
    assert caught.value.code == "non_finite_loss"


def test_warming_up_changes_no_result():
    before = fit(PROBLEM, config_of("airgnn", epochs=3))
    warm_up()
    assert_identical(fit(PROBLEM, config_of("airgnn", epochs=3)), before)
