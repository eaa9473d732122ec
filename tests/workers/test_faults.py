"""Faults with real processes, on both sizes. A disturbed job must end as an undisturbed one."""

import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from steadygraph.broker import Broker
from tests.support.deployment import LEASE_SECONDS, LONG, TRAINER, Deployment
from tests.support.service import ENDLESS, QUICK, is_running, until

# The tests of one size share a deployment, so they must stay in one process.
CLUSTER = pytest.param("cluster", marks=pytest.mark.xdist_group("cluster"))
EMBEDDED = pytest.param("embedded", marks=pytest.mark.xdist_group("embedded"))

pytestmark = pytest.mark.faults
# Where the stores play no part, or tests/store compares them, a fault is tried on one size.
embedded = pytest.mark.parametrize("site", [EMBEDDED], indirect=True)
on_cluster = pytest.mark.parametrize("site", [CLUSTER], indirect=True)


@pytest.fixture(scope="module", params=[CLUSTER, EMBEDDED])
def site(request, tmp_path_factory):
    stores = None
    if request.param == "cluster":
        postgres, redis, s3 = map(request.getfixturevalue, ("postgres", "redis", "s3"))
        stores = {"database_url": postgres.new_database(), "broker_url": redis.url}
        stores |= s3.new_storage()
    with Deployment(tmp_path_factory.mktemp(request.param), stores) as deployment:
        deployment.undisturbed = deployment.outcome(deployment.api.submit(deployment.graph, **LONG))
        yield deployment


@embedded
def test_trainer_killed(site):
    job = site.start_long_job()
    worker = site.worker_of(job)
    worker.descendants(TRAINER)[0].kill()
    site.assert_no_result(job)
    assert site.outcome(job) == site.undisturbed
    assert site.api.job(job)["attempt"] == 2
    assert "Resuming from a checkpoint" in worker.log()


def test_worker_killed(site):
    job = site.start_long_job()
    worker = site.worker_of(job)
    (trainer,) = worker.descendants(TRAINER)
    worker.stop(signal.SIGKILL)
    site.add_worker()
    until(lambda: not is_running(trainer), "the orphan to end")
    site.assert_no_result(job)
    assert site.outcome(job) == site.undisturbed
    assert site.api.job(job)["attempt"] == 2


@embedded
def test_api_killed(site):
    running = site.start_long_job()
    queued = site.api.submit(site.graph, **QUICK)
    helpers = site.api.descendants()
    site.api.stop(signal.SIGKILL)
    until(lambda: not any(map(is_running, helpers)), "the API's children to end")
    site.api.start()
    assert site.outcome(running) == site.undisturbed
    assert [site.api.wait(job)["attempt"] for job in (running, queued)] == [1, 1]


def test_duplicate_messages(site):
    job = site.api.submit(site.graph, **QUICK)
    broker = Broker(site.store.settings)
    for job_id in (job["id"], job["id"], "j_unknown"):
        broker.wake(job_id, "auto")
    finished = site.api.wait(job)
    broker.wake(job["id"], "auto")
    site.api.run(site.graph, **QUICK)
    assert site.api.job(job) == finished
    assert finished["attempt"] == 1
    assert site.outcome(job)


def test_cancel_stops_the_computation(site):
    job = site.api.submit(site.graph, **ENDLESS)
    until(lambda: site.api.job(job)["progress"]["epoch"])
    cancelled = site.api.cancel(job)
    assert cancelled["status"] == "cancelled"
    site.api.run(site.graph, **QUICK)  # On the only worker.
    assert site.api.job(job) == cancelled
    site.assert_no_result(job)


@embedded
def test_cancel_racing_with_completion(site):
    def seconds_to_finish():
        started = time.monotonic()
        site.api.run(site.graph, **QUICK)
        return time.monotonic() - started

    duration = seconds_to_finish()
    answers = {}
    for share in (0, 0.5, 0.7, 0.8, 0.9, 1.0, 1.2):
        job = site.api.submit(site.graph, **QUICK)
        time.sleep(share * duration)
        answers[job["id"]] = site.api.http.post(f"/v1/jobs/{job['id']}/cancel").status_code
    seconds_to_finish()
    for job_id, status in answers.items():
        job = site.api.job(job_id)
        if status == 409:
            assert site.outcome(job)
        else:
            assert (job["status"], job["model_id"]) == ("cancelled", None)
            site.assert_no_result(job)


@on_cluster
def test_one_idempotency_key_on_two_replicas(site):
    replicas = [site.api, site.add_api()]
    request = {"json": {"graph_id": site.graph["id"], **QUICK}, "headers": {"Idempotency-Key": "k"}}
    before = site.api.get("/v1/jobs")["total"]
    with ThreadPoolExecutor(20) as pool:
        answers = list(
            pool.map(lambda i: replicas[i % 2].http.post("/v1/jobs", **request), range(20))
        )
    assert {answer.status_code for answer in answers} == {202}
    (job_id,) = {answer.json()["id"] for answer in answers}
    assert site.api.get("/v1/jobs")["total"] == before + 1
    assert site.outcome(job_id)[2] == replicas[1].scores(job_id)
    replicas[1].stop()


@embedded
def test_aborted_upload(site):
    def partial_files():
        return list(Path(site.api.environment["STEADYGRAPH_DATA_DIR"]).glob("scratch/*/*/*"))

    until(lambda: not partial_files())
    with socket.create_connection(("127.0.0.1", site.api.http.base_url.port)) as connection:
        connection.sendall(
            b"POST /v1/graphs HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            b"Content-Length: 9000000\r\n\r\n" + b" " * 3_000_000
        )
        until(partial_files, "the upload to reach the disk")
    until(lambda: not partial_files(), "the partial upload to be removed")
    assert site.api.get("/v1/graphs")["total"] == 1


def test_worker_paused_past_its_lease(site):
    job = site.start_long_job()
    sleeper = site.worker_of(job)
    with site.paused(sleeper):
        site.add_worker()
        until(lambda: site.api.job(job)["attempt"] == 2, "a successor")
    until(lambda: "taken over" in sleeper.log().rpartition(job["id"])[2], "the sleeper to let go")
    assert site.outcome(job) == site.undisturbed
    assert site.worker_of(job) is not sleeper


def test_an_experiment_spreads_over_the_workers(site):
    site.keep_workers(2)
    plan = {"models": ["gcn"], "conditions": ["clean"], "seeds": 3, "params": ENDLESS["params"]}
    job = site.api.submit(site.graph, kind="experiment", experiment=plan)
    until(lambda: site.current_jobs() == [job["id"]] * 2, "both workers to join")
    until(lambda: site.api.job(job)["progress"]["fraction"], "progress")
    site.api.cancel(job)
    assert site.current_jobs() == [None, None]


@on_cluster
def test_a_killed_replica_restarts_the_group_from_its_checkpoint(site):
    site.keep_workers(2)
    too_many = site.api.submit(site.graph, **QUICK, replicas=3)
    assert "3 replicas, and only 2 workers" in too_many["waiting_reason"]
    pair = {"replicas": 2, "params": LONG["params"] | {"epochs": 200}}
    # Submitted together, so that two groups want the same two workers.
    undisturbed, other = (site.api.submit(site.graph, **LONG | pair) for _ in range(2))
    assert site.outcome(undisturbed) == site.outcome(other)

    job = site.start_long_job(**pair)
    leader = site.worker_of(job)
    (follower,) = (w for w in site.workers if w.process.poll() is None and w is not leader)
    follower.descendants(TRAINER)[0].kill()
    assert site.outcome(job) == site.outcome(undisturbed)
    assert site.api.job(job)["attempt"] == 2
    assert "Resuming from a checkpoint" in site.worker_of(job).log().partition(job["id"])[2]
    site.api.cancel(too_many)


def test_sigterm_hands_the_job_back_at_no_cost(site):
    site.keep_workers(2)
    job = site.start_long_job()
    worker = site.worker_of(job)
    assert worker.stop() == 0
    assert "handed back" in worker.log()
    assert site.outcome(job) == site.undisturbed
    assert site.api.job(job)["attempt"] == 1


@on_cluster
def test_redis_restarted(site, redis):
    running = site.start_long_job()
    with redis.down():
        accepted = site.api.submit(site.graph, **QUICK)
    assert site.outcome(running) == site.undisturbed
    assert site.outcome(accepted)
    # Only a message can reach a worker that has gone idle.
    assert site.api.run(site.graph, **QUICK)["attempt"] == 1


@on_cluster
def test_redis_flushed(site, redis):
    site.keep_workers(1)
    (worker,) = (worker for worker in site.workers if worker.process.poll() is None)
    with site.paused(worker):
        until(lambda: not redis.client().info()["blocked_clients"], "the worker to stop listening")
        job = site.api.submit(site.graph, **QUICK)
        until(redis.client().dbsize, "the message")
        redis.client().flushall()
    assert site.outcome(job)


@on_cluster
def test_redis_frozen(site, redis):
    with redis.frozen():
        jobs = [site.api.submit(site.graph, **QUICK) for _ in range(3)]
        assert site.api.http.get("/readyz").status_code == 200
    assert [site.api.wait(job)["attempt"] for job in jobs] == [1, 1, 1]
    assert all(map(site.outcome, jobs))


@on_cluster
def test_postgresql_restarted(site, postgres):
    job = site.start_long_job()
    with postgres.down():
        refused = site.api.http.post("/v1/jobs", json={"graph_id": site.graph["id"]})
        assert (refused.status_code, refused.json()["code"]) == (503, "database_unavailable")
        assert str(postgres.port) not in refused.text
        assert site.api.http.get("/readyz").status_code == 503
        assert site.api.http.get("/healthz").status_code == 200
        time.sleep(LEASE_SECONDS)
    site.api.ready()
    assert site.outcome(job) == site.undisturbed
    assert site.api.job(job)["attempt"] == 1


@on_cluster
def test_s3_restarted(site, s3):
    job = site.start_long_job()
    with s3.down():
        assert site.api.http.get("/readyz").status_code == 503
        site.assert_no_result(job)
    assert site.outcome(job) == site.undisturbed
