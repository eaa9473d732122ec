"""The published models on the public graphs, through HTTP."""

from statistics import mean

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cora(client, real_data):
    return client.upload(real_data / "benchmarks" / "cora.npz")


def three_seeds(client, graph, model):
    jobs = [client.train(graph, model=model, seed=seed) for seed in range(3)]
    return mean(client.result(job).metrics.test.accuracy for job in jobs), client.nodes(jobs[0])


def test_dgnn_on_cora(client, cora):
    accuracy, rows = three_seeds(client, cora, "dgnn")
    weights = rows["sample_weight"].drop_nulls()
    assert accuracy >= 0.80
    assert len(weights) == 140
    assert weights.std() > 0.001


def test_airgnn_on_cora(client, cora):
    accuracy, rows = three_seeds(client, cora, "airgnn")
    assert accuracy >= 0.82
    assert rows["beta"].is_between(0, 1).sum() == 2708
    assert rows["beta"].std() > 0


@pytest.mark.parametrize(("name", "least"), [("citeseer", 0.66), ("pubmed", 0.75)])
def test_the_other_citation_graphs_train(client, real_data, name, least):
    graph = client.upload(real_data / "benchmarks" / f"{name}.npz")
    job = client.train(graph, model="airgnn", debias="dvd")
    assert client.result(job).metrics.test.accuracy >= least
