"""What a train job returns."""

from dataclasses import replace

import numpy as np
import pytest

from steadygraph.config.job import JobConfig
from steadygraph.config.model import ModelConfig
from steadygraph.graphs.graph import TEST, TRAIN
from steadygraph.models.jobs.predict import predict
from steadygraph.models.jobs.train import train
from steadygraph.models.training.runtime import Runtime
from tests.support.changes import awkward_graph

GRAPH = awkward_graph(nodes=300)


def run(graph=GRAPH, runtime=None, params=None, **fields):
    config = ModelConfig.model_validate({"params": {"epochs": 25} | (params or {}), **fields})
    return train(graph, config.resolved(), runtime)


@pytest.fixture(scope="module")
def with_split():
    return replace(GRAPH, split=run(model="mlp").nodes.split)


@pytest.mark.parametrize(
    ("fields", "has_beta", "has_weights"),
    [
        ({"model": "gcn"}, False, False),
        ({"model": "dgnn"}, False, True),
        ({"model": "airgnn"}, True, False),
        ({"model": "airgnn", "debias": "vd"}, True, True),
        ({"model": "auto"}, True, True),
    ],
)
def test_a_named_model_gives_what_its_paper_does_and_auto_gives_all(fields, has_beta, has_weights):
    outcome = run(**fields)
    nodes, training = outcome.nodes, outcome.nodes.split == TRAIN
    assert outcome.result.metrics.test.accuracy > 0.6
    np.testing.assert_allclose(nodes.probabilities.sum(axis=1), 1, atol=1e-5)
    assert (nodes.beta is not None, nodes.sample_weight is not None) == (has_beta, has_weights)
    assert (nodes.guarded is not None) == (fields["model"] == "auto")
    assert outcome.model.classifier.calibration.temperature != 1
    np.testing.assert_array_equal(np.isfinite(nodes.label_suspicion), training)
    if has_beta:
        assert 0 == nodes.beta[-1] < nodes.beta.mean() < nodes.beta.max() <= 1
    if has_weights:
        np.testing.assert_array_equal(np.isfinite(nodes.sample_weight), training)
        assert np.nanmean(nodes.sample_weight) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("model", ["dgnn", "auto"])
def test_test_labels_change_no_node_row(with_split, model):
    labels = np.where(with_split.split == TEST, (GRAPH.labels + 1) % 3, GRAPH.labels)
    first = run(with_split, model=model)
    second = run(replace(with_split, labels=labels.astype(np.int32)), model=model)
    for column in ("probabilities", "anomaly_score", "sample_weight", "label_suspicion"):
        np.testing.assert_array_equal(getattr(first.nodes, column), getattr(second.nodes, column))
    assert first.result.metrics.test.accuracy > second.result.metrics.test.accuracy


@pytest.mark.parametrize("model", ["airgnn", "auto"])
def test_inductive_training_never_sees_test_features(with_split, model):
    numbers = with_split.attributes.numbers.copy()
    numbers[with_split.split == TEST] *= -50
    changed = replace(with_split, attributes=replace(with_split.attributes, numbers=numbers))
    first, second = (
        run(graph, model=model, inductive=True, params={"guard": True}).model.classifier
        for graph in (with_split, changed)
    )
    np.testing.assert_equal(first.to_state(), second.to_state())


def test_a_contamination_rate_is_kept_as_a_threshold():
    outcome = run(model="gcn", params={"contamination": 0.1})
    assert outcome.nodes.flagged.sum() == 30
    np.testing.assert_array_equal(
        predict(outcome.model, GRAPH).nodes.flagged, outcome.nodes.flagged
    )


def test_progress_only_rises_and_the_card_holds_no_job_fields():
    steps = []
    job = JobConfig.model_validate({"graph_id": "g", "model": "gcn", "params": {"epochs": 5}})
    outcome = train(GRAPH, job.resolved(), Runtime(on_step=steps.append))
    fractions = [step.fraction for step in steps]
    assert fractions == sorted(fractions)
    assert fractions[-1] < 1
    assert [step.epoch.epoch for step in steps if step.epoch] == [1, 2, 3, 4, 5]
    assert type(outcome.model.card.config) is ModelConfig
    assert outcome.model.card.config.params.hidden == 32
