import pytest

from steadygraph.schemas.jobs import Progress
from steadygraph.store.attempts import AttemptLostError
from steadygraph.workers.group import gather
from tests.support.stores import submit, succeed

PAIR = {"model": "gcn", "replicas": 2}


def hire(store, *names, device="cpu"):
    for name in names:
        store.workers.beat(name, device, 1)


def test_a_group_waits_for_enough_workers_and_then_fills_before_any_other_job(store, graph):
    hire(store, "a")
    first, second = (submit(store, graph, **PAIR) for _ in range(2))
    assert "asks for 2 replicas, and only 1 worker" in first.waiting_reason
    single = submit(store, graph)
    succeed(store, attempt := store.queue.claim("a", False))
    assert attempt.id == single.id

    hire(store, "b")
    leader = store.queue.claim("a", False)
    assert store.groups.of(leader).open_seats == 1
    follower = store.queue.claim("b", False)
    assert (follower.id, follower.rank, store.groups.of(leader).open_seats) == (first.id, 1, 0)
    assert [worker.job_id for worker in store.workers.list()] == [first.id] * 2
    leader.start_group("127.0.0.1:1")
    assert store.groups.of(follower).address == "127.0.0.1:1"
    replica, _ = gather(follower, store, pause=None)
    assert 0 < replica.timeout_seconds < store.settings.stall_seconds, "a lost peer is no stall"

    follower.report(Progress(epoch=9))
    succeed(store, follower)
    job = store.jobs.get(first.id)
    assert (job.status, job.attempt, job.progress.epoch) == ("running", 1, 0)
    succeed(store, leader)
    assert store.queue.claim("b", False).id == second.id


@pytest.mark.parametrize("lost", ["a", "b"])
def test_losing_any_replica_ends_the_claim_of_all(store, graph, lost):
    hire(store, "a", "b")
    job = submit(store, graph, **PAIR)
    group = [store.queue.claim(name, False) for name in "ab"]
    assert store.queue.expire_leases() == []
    store.workers.remove(lost)
    assert store.queue.expire_leases(only_dead_workers=True) == [job.id]
    hire(store, lost)
    again = [store.queue.claim(name, False) for name in "ba"]
    assert [(attempt.number, attempt.rank) for attempt in again] == [(2, 0), (2, 1)]
    for stale in group:
        with pytest.raises(AttemptLostError):
            store.groups.of(stale)
        with pytest.raises(AttemptLostError):
            stale.report(Progress())


def test_a_group_takes_gpus_only_if_every_replica_gets_one(store, graph):
    def device_of_a_group():
        job = submit(store, graph, **PAIR)
        device = store.groups.of(store.queue.claim("gpu", True)).device
        assert bool(store.queue.claim("cpu", False)) == (device == "cpu")
        store.jobs.cancel(job.id)
        return device

    hire(store, "cpu")
    hire(store, "gpu", device="cuda:0")
    assert device_of_a_group() == "cpu"
    hire(store, "second", device="cuda:1")
    assert device_of_a_group() == "cuda"
