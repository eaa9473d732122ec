"""Idle workers score blocks of a large job, on Redis and PostgreSQL. Here a block is tiny."""

import os
import re
import signal
from contextlib import contextmanager
from glob import glob

import pytest

from steadygraph.client import Client
from steadygraph.ingest.example import generate_example
from steadygraph.store.tables import seats
from tests.support.deployment import TRAINER, Deployment
from tests.support.service import ENDLESS, until

pytestmark = [pytest.mark.faults, pytest.mark.xdist_group("helpers")]
TREES = {"model": "trees", "params": {"epochs": 10}}


@pytest.fixture(scope="module")
def site(postgres, redis, s3, tmp_path_factory):
    stores = {"database_url": postgres.new_database(), "broker_url": redis.url} | s3.new_storage()
    with Deployment(tmp_path_factory.mktemp("helpers"), stores, block_cells=8000) as site:
        example = generate_example()
        with Client(site.api.url) as client:
            payments = client.upload(events=example.payments).id
            accounts = client.upload(example.nodes, example.edges).id
        trained = site.api.run(accounts, **TREES)
        site.jobs = {
            "train": (payments, TREES),
            "predict": (accounts, {"kind": "predict", "model_id": trained["model_id"]}),
        }
        site.alone = {kind: outcome(site, submit(site, kind)) for kind in site.jobs}
        yield site


def submit(site, kind):
    graph, config = site.jobs[kind]
    return site.api.submit(graph, **config)


def outcome(site, job):
    job = site.api.wait(job)
    assert (job["status"], job["attempt"]) == ("succeeded", 1), job["error"]
    return site.api.result(job)["metrics"], site.api.scores(job)


def rows(site, table):
    return site.store._database.read(table.select())


def blocks_shown(site):
    """A worker links what its helpers have stored into the folder that its trainer reads."""
    # Path.glob fails on a folder that vanishes while it is walked.
    found = glob(f"{site._folder}/**/scratch/**/checkpoints/*", recursive=True)  # noqa: PTH207
    return sum(map(os.path.islink, found))


@contextmanager
def helped(site, kind):
    """Holds the job's trainer still, from its call for help. Yields once blocks have arrived."""
    site.keep_workers(2)
    job = submit(site, kind)
    until(lambda: rows(site, seats), "a call for help")
    leader = site.worker_of(job)
    (trainer,) = leader.descendants(TRAINER)
    trainer.suspend()
    try:
        until(lambda: blocks_shown(site) > 5, "blocks")
        (helper,) = (w for w in site.workers if w.process.poll() is None and w is not leader)
        yield job, leader, helper
    finally:
        if trainer.is_running():
            trainer.resume()


def log_of(worker, job):
    return "\n".join(line for line in worker.log().splitlines() if job["id"] in line)


@pytest.mark.parametrize("kind", ["train", "predict"])
def test_two_workers_give_the_result_of_one(site, kind):
    with helped(site, kind) as (job, leader, _):
        assert site.current_jobs() == [job["id"]] * 2
    assert outcome(site, job) == site.alone[kind]
    assert int(re.search(r"workers scored (\d+) blocks", log_of(leader, job))[1]) >= 4
    site.assert_nothing_left_behind()


@pytest.mark.parametrize("victim", ["trainer", "worker"])
def test_losing_the_helper_costs_the_job_no_attempt(site, victim):
    with helped(site, "train") as (job, _, helper):
        if victim == "trainer":
            helper.descendants(TRAINER)[0].kill()
            until(lambda: not rows(site, seats), "the helper to leave")
        else:
            helper.stop(signal.SIGKILL)
            until(lambda: len(site.current_jobs()) == 1, "the helper to be missed")
            assert site.store.queue.expire_leases() == []
    assert outcome(site, job) == site.alone["train"]
    site.expire_orphans()
    site.assert_nothing_left_behind()


def test_cancelling_frees_the_helper(site):
    with helped(site, "train") as (job, _, helper):
        site.api.cancel(job)
        until(lambda: "cancelled or taken over" in log_of(helper, job), "the helper to stop")
    assert site.current_jobs() == [None, None]
    site.assert_no_result(job)
    site.assert_nothing_left_behind()


def test_a_busy_worker_is_not_waited_for(site):
    site.keep_workers(2)
    busy = site.api.submit(site.graph, **ENDLESS)
    until(lambda: busy["id"] in site.current_jobs())
    assert outcome(site, submit(site, "predict")) == site.alone["predict"]
    assert site.api.job(busy)["status"] == "running"
    site.api.cancel(busy)
