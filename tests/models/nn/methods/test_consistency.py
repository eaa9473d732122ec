import numpy as np
import pytest
import torch

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params
from steadygraph.ingest.upload import read_graph
from steadygraph.models.experiments.selection import select_labels
from steadygraph.models.nn.methods.consistency import Consistency
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.loop import fit
from tests.support.topics import topic_graph


def appnp(**params):
    return ModelConfig(model="appnp", inductive=True, params=Params(**params)).resolved()


@pytest.mark.parametrize("alignment", [0.0, 0.7])
def test_the_loss_is_the_documented_one(alignment):
    dataset = prepare(topic_graph(60))
    params = appnp(epochs=10, consistency=2.0, class_alignment=alignment).params
    hook = Consistency(params, torch.tensor(dataset.labels[dataset.train]).bincount(), 60)
    first, second = torch.tensor(np.random.default_rng(0).normal(size=(2, 60, 3))).float()
    hook.loss(first, 1)
    loss = hook.loss(second, 2)

    targets = (0.8 / 3 + 0.2 * first.softmax(1).numpy()) ** 5
    targets /= targets.sum(axis=1, keepdims=True)
    shares = np.bincount(dataset.labels[dataset.train]) / len(dataset.train)
    targets *= (shares / targets.mean(axis=0)) ** alignment
    targets /= targets.sum(axis=1, keepdims=True)
    error = np.square(second.softmax(1).numpy() - targets).sum(axis=1).mean()
    assert float(loss) == pytest.approx(2.0 * (2 / 4) * error, rel=1e-4)


def test_it_recovers_accuracy_that_biased_labels_lose(real_data):
    citeseer = read_graph(real_data / "benchmarks" / "citeseer.npz")
    graph = select_labels(citeseer, np.random.default_rng(1000), epsilon=0.9)
    dataset = prepare(graph, inductive=True)
    shared = {"epochs": 120, "hidden": 32, "learning_rate": 0.03, "weight_decay": 5e-3}
    shared |= {"unit_rows": True, "weight_averaging": 0.9, "validate_every": 120}
    plain = fit(dataset, appnp(**shared))
    consistent = fit(dataset, appnp(**shared, consistency=2.5, class_alignment=0.8))
    assert consistent.val_accuracy > plain.val_accuracy + 0.02
