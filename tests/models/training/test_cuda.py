"""The GPU path: on CUDA where there is one, and on a simulated device in a process of its own."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from steadygraph.config.backbones import BACKBONES
from steadygraph.config.model import ModelConfig
from steadygraph.errors import JobError
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.jobs.predict import predict
from steadygraph.models.jobs.train import train
from steadygraph.models.nn.ops import diffusion
from steadygraph.models.nn.ops.view import View
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.state import TOLERANCE
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.device_check import compare_with_cpu, why_unusable
from steadygraph.models.training.learner import Learner
from steadygraph.models.training.loop import fit
from steadygraph.models.training.runtime import Runtime
from tests.support.changes import gaps
from tests.support.checkpoints import Shelf
from tests.support.equations import (
    assert_same,
    assert_same_with_gradients,
    config_of,
    directed_edges,
    leaves,
    noise,
)
from tests.support.topics import topic_graph

PLUGIN = "tests.support.simulated_device"
simulator = sys.modules.get(PLUGIN)
DEVICE = "sim" if simulator else "cuda"
on_device = pytest.mark.skipif(
    not (simulator or torch.cuda.is_available()), reason="there is no CUDA device"
)
simulated = pytest.mark.skipif(not simulator, reason="it needs the simulated device")
GRAPH = topic_graph(nodes=150)
DATASET = prepare(GRAPH)
FEW_STEPS = {"gcnii": {"layers": 2}, "airgnn": {"steps": 2}, "appnp": {"steps": 2}}


@pytest.mark.skipif(bool(simulator), reason="it would start itself")
def test_all_of_these_pass_on_the_simulated_device():
    plugins = ["--disable-plugin-autoload", "-p", "pytest_timeout", "-p", PLUGIN]
    command = [sys.executable, "-m", "pytest", "-q", "--noconftest", *plugins, __file__]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert "passed, 2 skipped" in done.stdout


def test_a_device_that_cannot_compute_is_told_from_one_that_can():
    assert why_unusable("cpu") is None
    assert why_unusable("cuda:99")


@simulated
def test_the_simulation_refuses_what_cuda_refuses():
    there = torch.ones(3, device=DEVICE)
    with pytest.raises(RuntimeError, match="same device"):
        there + torch.ones(3)
    with pytest.raises((RuntimeError, TypeError), match="numpy"):
        there.numpy()


@on_device
def test_replayed_amp_equals_the_kernels():
    x, edges, rule = np.zeros((50, 1), np.float32), directed_edges(50), (1.0, 0.4)
    view, reference = View(x, edges, device=DEVICE), View(x, edges)
    inputs = leaves(*(noise(50, 4, seed=seed).to(DEVICE) for seed in range(3)))
    twins = leaves(*(each.cpu() for each in inputs))
    actual = torch.cat([diffusion.diffuse(each, view, 3, rule)[0] for each in inputs])
    expected = torch.cat([diffusion.diffuse(each, reference, 3, rule)[0] for each in twins])
    assert_same_with_gradients(actual, inputs, expected, twins)
    assert not simulator or simulator.Graph.replays


@on_device
@pytest.mark.parametrize(
    ("model", "batch_size"), [*((name, None) for name in BACKBONES), ("airgnn", 40), ("gat", 40)]
)
def test_a_fit_follows_one_on_the_cpu(model, batch_size):
    debias = "gnm" if model == "gcn" else BACKBONES[model].debias[:3][-1]
    settings = {"epochs": 3, "dropout": 0.0, "consistency": 0.5, "weight_averaging": 0.5}
    config = config_of(model, debias, batch_size=batch_size, **settings, **FEW_STEPS.get(model, {}))
    there, here = fit(DATASET, config, Runtime(DEVICE)), fit(DATASET, config)
    assert_same(there.val_logits, here.val_logits, 1e-4 if simulator else 0.01)
    assert debias == "none" or np.allclose(there.sample_weights, here.sample_weights, rtol=0.01)


@on_device
def test_the_check_of_a_device_finds_it_in_agreement():
    assert why_unusable(DEVICE) is None
    assert all(each.agrees for each in compare_with_cpu(DEVICE, ["dgnn"], 100, epochs=2))


@on_device
@pytest.mark.parametrize("model", ["gcn", "gat", "airgnn"])
def test_an_epoch_never_waits_for_the_device(model):
    learner = Learner(DATASET, config_of(model, "dvd", **FEW_STEPS.get(model, {})), Runtime(DEVICE))
    try:
        for epoch in range(1, 4):
            torch.cuda.set_sync_debug_mode("error" if epoch > 2 else "default")
            figures = [*learner.train(epoch), *learner.score(learner.source.validation())]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(figure.is_cuda for figure in figures)


@on_device
def test_a_resumed_fit_ends_as_an_undisturbed_one():
    config, runtime = config_of("dgnn", epochs=4), Runtime(DEVICE, checkpoints=Shelf())
    fit(DATASET, config, runtime, stop=lambda epoch: epoch == 2)
    resumed = fit(DATASET, config, runtime)
    assert runtime.checkpoints.saves == 4
    assert_same(resumed.val_logits, fit(DATASET, config, Runtime(DEVICE)).val_logits, 1e-3)


@on_device
@pytest.mark.parametrize(
    "fields",
    [
        pytest.param({}, marks=pytest.mark.skipif(bool(simulator), reason="it is slow there")),
        {
            "model": "airgnn",
            "debias": "dvd",
            "params": {"epochs": 2, "steps": 2, "edge_activity": True},
        },
    ],
    ids=["auto", "edge activity"],
)
def test_a_model_from_the_device_predicts_and_scores_online(fields):
    outcome = train(GRAPH, ModelConfig.model_validate(fields).resolved(), Runtime(DEVICE))
    for device in (DEVICE, "cpu"):
        again = predict(outcome.model, GRAPH, runtime=Runtime(device)).nodes
        assert_same(again.probabilities, outcome.nodes.probabilities, 1e-3)
    body = {"nodes": [{"id": "n0"}], "edges": [["n0", "n149"]]}
    found = gaps(outcome.model, OnlineModel(outcome.model, GRAPH), GRAPH, body)
    assert max(found["probabilities"], found["beta"]) < TOLERANCE


@simulated
def test_running_out_of_memory_leads_to_smaller_batches_and_then_to_advice(monkeypatch):
    graph = random_graph(3000, 5000, 8, 3)
    monkeypatch.setattr(simulator.state, "largest_tensor", 60_000)
    outcome = train(graph, config_of("gcn", epochs=1), Runtime(DEVICE))
    (estimator,) = outcome.model.classifier.estimator.members
    assert estimator.config.params.batch_size in (256, 64)
    assert np.isfinite(outcome.nodes.probabilities).all()
    with pytest.raises(JobError, match=r"GPU ran out of memory. Lower params\.batch_size"):
        train(graph, config_of("gcn", epochs=1, batch_size=1024), Runtime(DEVICE))
