"""Experiments through HTTP, on real workers."""

import pytest

from steadygraph.config.experiment import ExperimentConfig
from tests.support.service import ENDLESS, QUICK, Process, until


@pytest.fixture
def pair(service, tmp_path):
    """The shared service, with a second worker for the length of a test."""
    arguments = ["worker", "--device", "cpu"]
    with Process(arguments, tmp_path / "worker.log", data_dir=service.data_dir):
        until(lambda: len(workers(service)) == 2, "both workers")
        yield service


@pytest.fixture(scope="module")
def graph(service):
    return service.upload()


def workers(service):
    return service.get("/v1/workers")["items"]


def table(service, job):
    result = service.result(job)["experiment"]
    return result, {(row["model"], row["condition"]): row for row in result["rows"]}


@pytest.mark.slow
def test_runs_spread_over_the_workers_and_a_cancel_stops_them_all(pair, graph):
    quick, endless = {"name": "quick", **QUICK}, {"name": "endless", **ENDLESS}
    experiment = {"models": [quick, endless], "conditions": ["clean"], "seeds": 3}
    job = pair.submit(graph, kind="experiment", experiment=experiment)

    until(lambda: pair.job(job)["progress"]["epoch"] >= 2, "the quick runs")
    until(lambda: [each["job_id"] for each in workers(pair)] == [job["id"]] * 2, "both to work")
    state = pair.job(job)
    assert state["status"] == "running"
    assert 2 / 6 <= state["progress"]["fraction"] < 1

    pair.cancel(job)
    assert pair.wait(job)["status"] == "cancelled"
    # Only a worker that has stopped computing can take another job.
    others = [pair.submit(graph, **ENDLESS) for _ in range(2)]
    until(lambda: all(pair.job(each)["progress"]["epoch"] for each in others), "both to be free")
    for each in others:
        pair.cancel(each)


def test_the_default_models_and_conditions_give_a_full_table(service, graph):
    job = service.run(graph, kind="experiment", experiment={"seeds": 2, "params": {"epochs": 30}})
    result, rows = table(service, job)
    assert (result["runs"], result["finished_runs"], job["progress"]["epoch"]) == (20, 20, 20)
    assert len(rows) == len(ExperimentConfig().models) * 3
    assert len(result["findings"]) == 12
    assert rows["gcn", "clean"]["accuracy"]["mean"] > 0.8
    assert rows["dgnn", "heavy_bias"]["accuracy"]["difference"]["pairs"] == 2
    noisy = rows["airgnn", "noise"]
    assert noisy["base"] == "appnp"
    assert 0 < noisy["abnormal_beta"]["mean"] <= 1
    assert noisy["normal_accuracy"]["mean"] > 0.5


def test_finished_runs_outlive_a_failed_one(service, graph):
    experiment = {
        "models": ["gcn"],
        "conditions": ["clean"],
        "seeds": 2,
        "params": {"epochs": 10},
        "grid": {"learning_rate": [1e30, 0.01]},
    }
    result, rows = table(service, service.run(graph, kind="experiment", experiment=experiment))
    assert [(each["seed"], each["code"]) for each in result["failures"]] == [
        (0, "non_finite_loss"),
        (1, "non_finite_loss"),
    ]
    assert rows["gcn", "clean"]["chosen"] == [{"learning_rate": 0.01}] * 2
