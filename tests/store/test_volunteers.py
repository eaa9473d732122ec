import pytest

from steadygraph.schemas.jobs import Progress
from steadygraph.store.attempts import AttemptLostError
from steadygraph.store.tables import jobs, seats
from tests.support.stores import submit, succeed


@pytest.fixture
def leader(store, graph):
    for name in "abc":
        store.workers.beat(name, "cpu", 1)
    submit(store, graph)
    attempt = store.queue.claim("a", False)
    attempt.offer_parts([1, 2, 3], "cpu")
    return attempt


def folder_of(tmp_path, name):
    (tmp_path / name).mkdir()
    (tmp_path / name / "state").write_text(name)
    return tmp_path / name


def test_parts_go_from_the_last_and_only_when_no_job_waits(store, graph, leader, tmp_path):
    other = submit(store, graph)
    succeed(store, attempt := store.queue.claim("b", False))
    assert attempt.id == other.id
    assert store.queue.first(False) is None
    last, middle = (store.queue.claim(name, False) for name in "bc")
    assert (last.rank, middle.rank) == (3, 2)
    assert [worker.job_id for worker in store.workers.list()] == [leader.id] * 3

    row = jobs.select().where(jobs.c.id == leader.id)
    before = store._database.read(row)
    last.renew()
    last.report(Progress(epoch=9))
    last.save_checkpoint("part-3", folder_of(tmp_path, "third"))
    last.succeed(None)
    middle.hand_back()
    assert store._database.read(row) == before
    assert (leader.checkpoints(["part-2", "part-3"])["part-3"] / "state").read_text() == "third"

    assert (again := store.queue.claim("b", False)).rank == 2
    leader.reach_part(2)
    assert again.is_held()
    assert store.queue.claim("c", False) is None
    leader.reach_part(3)
    assert not again.is_held()


def test_only_a_worker_that_computes_alike_volunteers(store, leader):
    store.workers.beat("wide", "cpu", 2)
    assert store.queue.claim("wide", False) is None
    leader.reach_part(4)
    leader.offer_parts([5], "cuda")
    assert store.queue.claim("b", False) is None
    assert store.queue.claim("c", True).device == "cuda"


def test_a_volunteers_faults_cost_the_job_nothing(store, leader):
    store.queue.claim("b", False).retry_or_fail("process_died", "Killed.")
    store.queue.claim("b", False).fail("out_of_memory", "None left.")
    store.queue.claim("c", False)
    store.workers.remove("c")
    assert store.queue.expire_leases() == []
    assert store.queue.claim("b", False) is None
    succeed(store, leader)
    job = store.jobs.get(leader.id)
    assert (job.status, job.attempt) == ("succeeded", 1)


@pytest.mark.parametrize("ending", ["cancelled", "succeeded", "retried"])
def test_volunteers_and_their_files_end_with_the_leaders_claim(store, leader, tmp_path, ending):
    done, late = (store.queue.claim(name, False) for name in "bc")
    done.save_checkpoint("part-3", folder_of(tmp_path, "done"))
    stored = leader.checkpoints()["part-3"]
    if ending == "retried":
        leader.retry_or_fail("process_died", "Killed.")
        leader = store.queue.claim("a", False)
        assert leader.checkpoints() == {"part-3": stored}
        leader.offer_parts([2], "cpu")
        store.queue.claim("c", False)  # The same seat and worker, under a later claim.
    else:
        store.jobs.cancel(leader.id) if ending == "cancelled" else succeed(store, leader)
    with pytest.raises(AttemptLostError):
        late.save_checkpoint("part-2", folder_of(tmp_path, "late"))
    if ending == "retried":
        succeed(store, leader)
    assert not store._database.read(seats.select())
    store.jobs.delete(leader.id)
    store.folders.remove_orphans()
    assert not list(stored.parent.glob("*"))
