"""`steadygraph serve`: its workers, its restarts, and the jobs that cannot succeed."""

import ipaddress
import signal
import subprocess
import sys
from functools import partial

import pytest
import torch

from steadygraph.cli.server import listen
from steadygraph.errors import InvalidInputError
from steadygraph.settings import Settings
from steadygraph.workers.warm_trainer import available_threads
from tests.support.deployment import LONG, TRAINER
from tests.support.service import ENDLESS, QUICK, Service, is_running, small_graph, until

WORKER = "steadygraph.workers.main"
DIVERGING = {"model": "mlp", "params": {"learning_rate": 1e30}}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    # The lease is far beyond any test's patience: nothing here may depend on its running out.
    folder = tmp_path_factory.mktemp("odd #?% name")
    with Service(folder, lease_seconds=3600) as service:
        service.graph = service.upload(small_graph(1500))
        yield service


def under_way(service, **config):
    job = service.submit(service.graph, **config)
    until(lambda: service.job(job)["progress"]["epoch"], "the first epochs")
    return job


def test_progress_advances_and_estimates_the_rest(served):
    job = under_way(served, **ENDLESS)
    first = served.job(job)["progress"]
    until(lambda: served.job(job)["progress"]["fraction"] > first["fraction"])
    assert until(lambda: served.job(job)["progress"]["eta_seconds"]) > 0
    assert "busy" in served.submit(served.graph, **QUICK)["waiting_reason"]
    served.cancel(job)


def test_a_cuda_job_waits_for_a_gpu_without_holding_up_others(served):
    waiting = served.submit(served.graph, device="cuda", **QUICK)
    served.run(served.graph, device="cpu", **QUICK)
    assert "GPU" in served.job(waiting)["waiting_reason"]
    served.cancel(waiting)


def test_a_diverging_job_fails_at_once_and_the_trainer_stays_warm(served):
    served.run(served.graph, **QUICK)
    trainer = served.descendants(TRAINER)
    job = served.wait(served.submit(served.graph, **DIVERGING))
    assert (job["status"], job["attempt"]) == ("failed", 1)
    assert "learning_rate" in job["error"]["message"]
    served.run(served.graph, **QUICK)
    assert served.descendants(TRAINER) == trainer


def test_an_experiment_keeps_its_finished_runs_when_others_fail(served):
    def experiment(*models):
        plan = {"models": models, "conditions": ["clean"], "seeds": 2, "params": {"epochs": 5}}
        return served.wait(served.submit(served.graph, kind="experiment", experiment=plan))

    job = experiment("gcn", DIVERGING)
    assert (job["status"], job["attempt"], job["progress"]["epoch"]) == ("succeeded", 1, 4)
    result = served.result(job)
    assert (result["experiment"]["finished_runs"], len(result["experiment"]["failures"])) == (2, 2)
    assert [warning["code"] for warning in result["warnings"]] == ["failed_runs"]
    assert served.http.get(f"/v1/jobs/{job['id']}/nodes").status_code == 409
    assert "Every run failed" in experiment(DIVERGING)["error"]["message"]


@pytest.mark.parametrize("kind", ["train", "experiment"])
def test_a_time_limit_fails_the_job(served, kind):
    plan = {"models": ["gcn"], "conditions": ["clean"], "params": ENDLESS["params"]}
    config = ENDLESS if kind == "train" else {"kind": kind, "experiment": plan}
    job = served.wait(served.submit(served.graph, time_limit_seconds=0.5, **config))
    assert (job["status"], job["attempt"], job["error"]["code"]) == ("failed", 1, "time_limit")


def test_a_job_that_keeps_killing_its_process_is_given_up(served):
    """The victims are the worker, which serve replaces, and twice the trainer."""
    job = served.submit(served.graph, **ENDLESS)

    def is_computing(attempt):
        state = served.job(job)
        return state["attempt"] == attempt and state["progress"]["stage"]

    for attempt, victim in enumerate((WORKER, TRAINER, TRAINER), 1):
        until(partial(is_computing, attempt), f"attempt {attempt}")
        served.descendants(victim)[0].kill()
    job = served.wait(job)
    assert (job["status"], job["attempt"], job["error"]["code"]) == ("failed", 3, "process_died")
    assert "memory" in job["error"]["message"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_a_restart_leaves_no_orphan_keeps_everything_and_finishes_the_job(served, how):
    def everything():
        return served.get("/v1/graphs"), served.job(done), served.result(done), served.nodes(done)

    done = served.run(served.graph, **QUICK)
    before = everything()
    interrupted = under_way(served, **LONG)
    family = served.descendants()
    assert served.stop(how) == (0 if how == signal.SIGINT else -how)
    until(lambda: not any(map(is_running, family)), "all of its processes to end")
    served.start()
    assert everything() == before
    job = served.wait(interrupted)
    assert (job["status"], job["attempt"], job["progress"]["epoch"]) == ("succeeded", 1, 600)


def test_a_hung_trainer_is_replaced_and_threads_are_divided(tmp_path):
    with Service(tmp_path, workers=2, threads=None, stall_seconds=5) as service:
        service.graph = service.upload(small_graph(1500))
        workers = until(lambda: (found := service.get("/v1/workers")["items"])[1:] and found)
        assert [worker["threads"] for worker in workers] == [max(available_threads() // 2, 1)] * 2
        job = under_way(service, **ENDLESS)
        hung = service.descendants(TRAINER)
        for trainer in hung:
            trainer.suspend()
        until(lambda: service.job(job)["attempt"] >= 2, "a second attempt")
        assert '"ending": "stalled"' in service.log()
        assert not all(map(is_running, hung))


def test_only_loopback_is_served_without_keys():
    with pytest.raises(InvalidInputError, match="STEADYGRAPH_API_KEYS"):
        listen(Settings(), "0.0.0.0", 0)
    with listen(Settings(), "localhost", 0) as taken:
        assert ipaddress.ip_address(taken.getsockname()[0]).is_loopback
        with pytest.raises(InvalidInputError, match="Choose another"):
            listen(Settings(), "localhost", taken.getsockname()[1])


def test_a_missing_gpu_stops_serve_with_the_cause(tmp_path):
    arguments = ["serve", "--port", "0", "--data-dir", tmp_path, "--device", "cuda:99"]
    ended = subprocess.run(
        [sys.executable, "-m", "steadygraph", *arguments], capture_output=True, text=True
    )
    assert ended.returncode == 2
    assert "There is no device cuda:99" in ended.stderr
    assert "Traceback" not in ended.stderr


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_worker_runs_each_job_where_it_asked(tmp_path):
    service = Service(tmp_path)
    service.arguments[-1] = "cuda:0"
    with service:
        graph = service.upload()
        for asked, used in (("cuda", "cuda:0"), ("auto", "cuda:0"), ("cpu", "cpu")):
            job = service.run(graph, device=asked, **QUICK)
            assert service.result(job)["timing"]["device"] == used
