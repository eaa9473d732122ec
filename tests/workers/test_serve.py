"""`steadygraph serve`: its workers, its restarts, and the jobs that cannot succeed."""

import ipaddress
import signal
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest
import torch

from steadygraph.cli.server import listen
from steadygraph.errors import InvalidInputError
from steadygraph.settings import Settings
from steadygraph.store.store import Store
from steadygraph.workers.supervisor import Supervisor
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
    assert [worker["threads"] for worker in served.get("/v1/workers")["items"]] == [1]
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


def test_a_time_limit_fails_the_job(served):
    plan = {"models": ["gcn"], "conditions": ["clean"], "params": ENDLESS["params"]}
    for config in (ENDLESS, {"kind": "experiment", "experiment": plan}):
        job = served.wait(served.submit(served.graph, time_limit_seconds=0.5, **config))
        assert (job["status"], job["attempt"]) == ("failed", 1)
        assert job["error"]["code"] == "time_limit"


@pytest.mark.faults
def test_serve_outlasts_ctrl_c_a_job_that_keeps_killing_its_process_and_kill_9(served):
    """One story, because every restart costs an import of torch. It ends the service."""

    def everything():
        return served.get("/v1/graphs"), served.job(done), served.result(done), served.nodes(done)

    def stop(how):
        family, status = served.descendants(), served.stop(how)
        until(lambda: not any(map(is_running, family)), "all of its processes to end")
        return status

    def is_computing(attempt):
        state = served.job(doomed)
        return state["attempt"] == attempt and state["progress"]["stage"]

    done = served.run(served.graph, **QUICK)
    before = everything()
    interrupted = under_way(served, **LONG)
    assert stop(signal.SIGINT) == 0
    served.environment["STEADYGRAPH_STALL_SECONDS"] = "5"
    served.start()
    assert everything() == before
    job = served.wait(interrupted)
    assert (job["status"], job["attempt"], job["progress"]["epoch"]) == ("succeeded", 1, 600)

    doomed = served.submit(served.graph, **ENDLESS)
    faults = [(TRAINER, signal.SIGSTOP), (WORKER, signal.SIGKILL), (TRAINER, signal.SIGKILL)]
    for attempt, (victim, how) in enumerate(faults, 1):
        until(partial(is_computing, attempt), f"attempt {attempt}")
        (struck,) = served.descendants(victim)
        struck.send_signal(how)
        until(lambda process=struck: not is_running(process), "it to be replaced")
    job = served.wait(doomed)
    assert (job["status"], job["attempt"], job["error"]["code"]) == ("failed", 3, "process_died")
    assert "memory" in job["error"]["message"]
    assert '"stalled"' in served.log()

    orphaned = under_way(served, **ENDLESS)
    assert stop(signal.SIGKILL) == -signal.SIGKILL
    with closing(Store.open(Settings(data_dir=served.data_dir))) as store:
        job = store.jobs.get(orphaned["id"])
    assert (job.status, job.attempt) == ("queued", 0)


def test_workers_divide_the_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    shares = [Supervisor(Settings(), count, "cpu", print).threads for count in (1, 2, 8)]
    assert shares == [7, 3, 1]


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
