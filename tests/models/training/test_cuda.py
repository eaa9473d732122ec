"""The GPU path. Its arithmetic is the plain torch that the other tests run in float64."""

import numpy as np
import pytest
import torch

from steadygraph.config.model import ModelConfig
from steadygraph.models.jobs.train import train
from steadygraph.models.ops import cuda_graphs, diffusion
from steadygraph.models.ops.view import View
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.learner import Learner
from steadygraph.models.training.loop import fit
from steadygraph.models.training.runtime import Runtime
from tests.support.equations import (
    assert_same,
    assert_same_with_gradients,
    config_of,
    leaves,
    noise,
    weighted_edges,
)
from tests.support.topics import topic_graph

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
each_model = pytest.mark.parametrize("model", ["gcn", "gat", "airgnn", "appnp"])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_replayed_amp_equals_the_kernels(device, monkeypatch):
    if device == "cpu":  # All but the capture itself.
        monkeypatch.setattr(cuda_graphs, "Replay", lambda function, *examples: function)
    x, edges, rule = np.zeros((50, 1), np.float32), weighted_edges(50), (1.0, 0.4)
    view, reference = View(x, edges, device=device), View(x, edges)
    inputs = leaves(*(noise(50, 4, seed=seed).to(device) for seed in range(3)))
    twins = leaves(*(each.cpu() for each in inputs))
    actual = torch.cat([diffusion._replayed(each, view, 5, rule)[0] for each in inputs])
    expected = torch.cat([diffusion.diffuse(each, reference, 5, rule)[0] for each in twins])
    assert_same_with_gradients(actual, inputs, expected, twins)


@needs_gpu
@each_model
def test_a_fit_on_the_gpu_follows_one_on_the_cpu(model):
    dataset, config = prepare(topic_graph()), config_of(model, "dvd", epochs=10, dropout=0.0)
    assert_same(
        fit(dataset, config, Runtime("cuda")).val_logits, fit(dataset, config).val_logits, 0.01
    )


@needs_gpu
@each_model
def test_an_epoch_never_waits_for_the_gpu(model):
    trainer = Learner(prepare(topic_graph()), config_of(model, "dvd"), Runtime("cuda"))
    try:
        for epoch in range(1, 5):
            torch.cuda.set_sync_debug_mode("error" if epoch > 2 else "default")
            figures = [*trainer.train(epoch), *trainer.validate()]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(figure.is_cuda for figure in figures)


@needs_gpu
@pytest.mark.parametrize(
    "fields",
    [{"model": "auto"}, {"model": "planetoid"}, {"model": "gcn", "debias": "gnm"}],
    ids=lambda fields: fields["model"],
)
def test_a_whole_job_learns_on_the_gpu(fields):
    result = train(topic_graph(), ModelConfig(**fields).resolved(), Runtime("cuda")).result
    assert result.metrics.test.accuracy > 0.6
