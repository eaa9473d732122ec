"""Stored models on whole graphs."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file
from scipy import sparse

from steadygraph.config.backbones import BACKBONES
from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.graph import Attributes
from steadygraph.models.evaluation.drift import Moments, find_drift
from steadygraph.models.jobs.predict import predict
from steadygraph.models.jobs.train import train
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.models.training.runtime import Runtime
from tests.support.changes import awkward_graph

NAMES = tuple("uvwxyz")


def named(numbers=None, names=NAMES, seed=0):
    graph = awkward_graph(nodes=300, seed=seed)
    return replace(
        graph,
        attributes=Attributes(graph.attributes.numbers if numbers is None else numbers, names),
    )


def codes(outcome):
    return [warning.code for warning in outcome.result.warnings]


@pytest.fixture(scope="module")
def trained():
    return train(named(), ModelConfig(model="airgnn", params=Params(epochs=30)).resolved())


@pytest.mark.parametrize("features", ["dense", "words", "none"])
@pytest.mark.parametrize("model", [*BACKBONES, "trees", "auto"])
def test_a_stored_model_repeats_its_training_result(model, features, tmp_path):
    graph = awkward_graph(features, 1.0, nodes=150)
    first = train(graph, ModelConfig(model=model, params=Params(epochs=3)).resolved())
    first.model.save(tmp_path)
    again = predict(StoredModel.load(tmp_path), graph)
    for column in (
        "probabilities",
        "beta",
        "residual",
        "anomaly_score",
        "flagged",
        "guarded",
        "split",
    ):
        np.testing.assert_array_equal(getattr(again.nodes, column), getattr(first.nodes, column))
    assert again.nodes.reasons.equals(first.nodes.reasons)
    assert again.result.metrics == first.result.metrics
    assert (again.result.drift, again.result.warnings) == ([], [])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_a_gpu_gives_the_same_rows(trained):
    on_gpu = predict(trained.model, named(), runtime=Runtime("cuda"))
    np.testing.assert_allclose(on_gpu.nodes.probabilities, trained.nodes.probabilities, atol=1e-4)


def test_columns_and_classes_are_matched_by_name(trained):
    graph = named()
    extra = np.hstack([graph.attributes.numbers[:, ::-1], np.ones((300, 1), np.float32)])
    other = replace(
        named(extra, (*NAMES[::-1], "extra")), labels=2 - graph.labels, classes=tuple("cba")
    )
    outcome = predict(trained.model, other)
    np.testing.assert_array_equal(outcome.nodes.probabilities, trained.nodes.probabilities)
    right = trained.nodes.probabilities.argmax(axis=1) == graph.labels
    metrics = outcome.result.metrics
    assert (metrics.train, metrics.test.nodes) == (None, 300)
    assert metrics.test.accuracy == pytest.approx(right.mean())
    assert codes(outcome) == ["no_split", "extra_columns"]


def test_a_missing_column_is_refused(trained):
    with pytest.raises(InvalidInputError, match="'z'"):
        predict(trained.model, named(named().attributes.numbers[:, :5], NAMES[:5]))


def test_an_unknown_class_counts_as_wrong_and_is_named(trained):
    outcome = predict(trained.model, replace(named(), classes=("a", "b", "other")))
    assert outcome.result.metrics.test.per_class["other"].recall == 0
    assert "unknown_classes" in codes(outcome)


def test_a_graph_without_labels_has_no_metrics(trained):
    unlabelled = replace(named(seed=1), labels=np.full(300, -1, np.int32), classes=())
    outcome = predict(trained.model, unlabelled, Params(contamination=0.05))
    assert (outcome.result.metrics, outcome.nodes.split, codes(outcome)) == (None, None, [])
    assert outcome.nodes.flagged.sum() == 15


def test_drift_names_the_features_that_moved(trained):
    numbers = named(seed=1).attributes.numbers * np.float32([1, 1, 1, 1, 4, 1])
    numbers[:, 3] -= 2
    outcome = predict(trained.model, named(numbers, seed=1))
    drift = {entry.feature: entry for entry in outcome.result.drift}
    assert drift.keys() == {"x", "y"}
    assert drift["x"].shift == pytest.approx(-2, abs=0.3)
    assert "lower" in drift["x"].message
    assert drift["y"].spread_ratio == pytest.approx(3.7, abs=0.5)
    assert "feature_drift" in codes(outcome)


@pytest.mark.parametrize("nodes", [1, 30, 1000])
def test_chance_is_not_drift_among_thousands_of_rare_words(nodes):
    random = np.random.default_rng(0)
    chance = random.uniform(0, 0.1, 2000) ** 2
    before, now = (
        sparse.csr_array(np.float32(random.random((n, 2000)) < chance)) for n in (3000, nodes)
    )
    np.testing.assert_allclose(Moments.of(now).deviation, now.toarray().std(axis=0), atol=1e-5)
    assert find_drift(Moments.of(before), Moments.of(now), list(map(str, range(2000)))) == []


def edit_description(change):
    def edit(folder):
        description = json.loads((folder / "model.json").read_text())
        change(description)
        (folder / "model.json").write_text(json.dumps(description))

    return edit


def edit_arrays(name, change):
    def edit(folder):
        path = folder / f"{name}.safetensors"
        save_file({key: change(np.array(array)) for key, array in load_file(path).items()}, path)

    return edit


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "weights.safetensors").unlink(),
        lambda folder: (folder / "weights.safetensors").write_bytes(b"\x80\x04pickle"),
        lambda folder: (folder / "model.json").write_text("[]"),
        edit_description(lambda d: d.pop("anomaly")),
        edit_description(lambda d: d["calibration"].update(temperature=0)),
        edit_description(lambda d: d["card"].update(classes=["a", "a", "b"])),
        edit_description(lambda d: d["card"].update(features=7)),
        edit_description(lambda d: d["card"]["metrics"]["test"].update(accuracy="nan")),
        edit_description(
            lambda d: d["estimator"]["members"][0]["config"]["params"].update(
                hidden=8192, layers=128
            )
        ),
        edit_description(
            lambda d: d["estimator"]["members"][0]["config"].update(model="auto", params={})
        ),
        edit_arrays("weights", lambda array: array * np.nan),
        edit_arrays("weights", lambda array: array.astype(np.float16)),
        edit_arrays("calibration", lambda array: array[:1]),
    ],
)
def test_a_damaged_model_is_refused(trained, tmp_path, damage):
    trained.model.save(tmp_path)
    damage(tmp_path)
    with pytest.raises(InvalidInputError, match="damaged") as refusal:
        StoredModel.load(tmp_path)
    assert refusal.value.code == "damaged_model"
    assert str(tmp_path) not in refusal.value.detail


def test_a_model_from_a_newer_release_is_refused(trained, tmp_path):
    trained.model.save(tmp_path)
    edit_description(lambda d: d.update(format_version=99))(tmp_path)
    with pytest.raises(InvalidInputError, match="Upgrade"):
        StoredModel.load(tmp_path)
