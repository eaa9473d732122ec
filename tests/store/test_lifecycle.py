from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from steadygraph.errors import ConflictError, NotFoundError
from steadygraph.schemas.jobs import Progress
from steadygraph.store.attempts import AttemptLostError
from tests.support.service import until
from tests.support.stores import RESULT, folder_with, stored_folders, submit, succeed

THREE_RUNS = {"models": ["gcn"], "conditions": ["clean"], "seeds": 3}


def lose_worker(store):
    store.workers.remove("w")
    return store.queue.expire_leases()


def test_each_job_is_claimed_once(open_store, graph):
    stores = [open_store() for _ in range(3)]
    ids = [submit(stores[0], graph).id for _ in range(18)]

    def claim_all(store):
        return [attempt.id for attempt in iter(lambda: store.queue.claim("w", False), None)]

    with ThreadPoolExecutor(4) as pool:
        claimed = [job_id for some in pool.map(claim_all, stores) for job_id in some]
    assert sorted(claimed) == sorted(ids)


def test_only_a_gpu_worker_takes_a_cuda_job_and_it_takes_the_others_too(store, graph):
    on_gpu, anywhere, on_cpu = (submit(store, graph, device=d) for d in ("cuda", "auto", "cpu"))
    assert store.queue.claim("w", has_gpu=False).id == anywhere.id
    assert store.queue.claim("w", has_gpu=True).id == on_gpu.id
    assert store.queue.claim("w", has_gpu=True).id == on_cpu.id


def test_a_lease_expires_only_when_it_has_run_out(store, open_store, graph):
    _, lapsing = submit(store, graph), submit(store, graph)
    store.queue.claim("w", False)
    open_store(lease_seconds=0.01).queue.claim("w", False)
    assert store.queue.expire_leases(only_dead_workers=True) == []
    assert until(store.queue.expire_leases) == [lapsing.id]


@pytest.mark.parametrize("handed_back", [False, True])
def test_an_earlier_attempt_can_write_nothing(store, graph, handed_back):
    job = submit(store, graph)
    stale = store.queue.claim("w", False)
    stale.hand_back() if handed_back else lose_worker(store)
    current = store.queue.claim("w", False)
    before = store.jobs.get(job.id)
    assert before.attempt == (1 if handed_back else 2)
    with store.scratch() as scratch:
        for write in (
            stale.renew,
            stale.hand_back,
            lambda: stale.report(Progress(epoch=1), [{"epoch": 1, "train_loss": 1.0}]),
            lambda: stale.save_checkpoint("state", folder_with(scratch)),
            lambda: stale.fail("code", "detail"),
            lambda: stale.retry_or_fail("code", "cause"),
            lambda: succeed(store, stale, b"stale"),
        ):
            with pytest.raises(AttemptLostError):
                write()
    assert store.jobs.get(job.id) == before
    assert stored_folders(store) == [f"graphs/{graph.id}"]
    succeed(store, current, b"current")
    assert (store.jobs.result_folder(job.id) / "file").read_bytes() == b"current"


def test_the_third_lost_worker_fails_the_job_but_hand_backs_are_free(store, graph):
    job = submit(store, graph)
    for _ in range(3):
        store.queue.claim("w", False).hand_back()
        store.queue.claim("w", False)
        assert lose_worker(store) == [job.id]
    job = store.jobs.get(job.id)
    assert (job.status, job.attempt, job.error.code) == ("failed", 3, "worker_lost")
    assert "memory" in job.error.message
    assert store.queue.claim("w", False) is None


def test_cancel_and_success_have_one_winner(store, open_store, graph):
    other = open_store()

    def finish(attempt):
        with suppress(AttemptLostError):
            succeed(store, attempt)
            return True

    def cancel(job_id):
        with suppress(ConflictError):
            return other.jobs.cancel(job_id)

    successes = 0
    with ThreadPoolExecutor(1) as pool:
        for turn in range(12):
            job = submit(store, graph)
            finishing = pool.submit(finish, store.queue.claim("w", False))
            for _ in range(3 * turn):  # A later and later cancel.
                other.jobs.get(job.id)
            cancelled, finished = cancel(job.id), finishing.result()
            assert bool(cancelled) != bool(finished)
            assert store.jobs.get(job.id).status == ("succeeded" if finished else "cancelled")
            successes += bool(finished)
    assert store.models.list().total == successes
    assert len(stored_folders(store)) == 1 + 2 * successes


def test_the_last_checkpoint_reaches_the_next_attempt_and_goes_with_the_job(store, graph):
    job = submit(store, graph)
    first = store.queue.claim("w", False)
    for state in (b"old", b"new"):
        with store.scratch() as scratch:
            first.save_checkpoint("state", folder_with(scratch, state))
    lose_worker(store)
    assert store.folders.remove_orphans() == 1
    saved = store.queue.claim("w", False).checkpoints()
    assert (saved["state"] / "file").read_bytes() == b"new"
    store.jobs.cancel(job.id)
    store.folders.remove_orphans()
    assert stored_folders(store) == [f"graphs/{graph.id}"]


def test_an_experiment_takes_turns_with_other_jobs_and_hides_its_runs(store, graph):
    experiment = submit(store, graph, kind="experiment", experiment=THREE_RUNS)
    ordinary = submit(store, graph)
    order = [store.queue.claim("w", False) for _ in range(4)]
    assert [attempt.job_id for attempt in order] == [experiment.id, ordinary.id] + [
        experiment.id
    ] * 2
    assert store.queue.claim("w", False) is None
    assert store.jobs.list().total == 2
    with pytest.raises(NotFoundError):
        store.jobs.get(order[0].id)

    order[0].succeed({"figure": 1})
    order[2].report(Progress(fraction=0.5))
    state = store.jobs.get(experiment.id)
    assert (state.status, state.progress.epoch, state.progress.fraction) == ("running", 1, 0.5)
    order[2].fail("code", "detail")
    order[3].succeed({"figure": 3})
    summing_up = store.queue.claim("w", False)
    assert [(bool(result), bool(error)) for result, error in summing_up.runs()] == [
        (True, False), (False, True), (True, False),
    ]  # fmt: skip
    summing_up.succeed(RESULT)
    assert store.jobs.get(experiment.id).status == "succeeded"
    store.jobs.delete(experiment.id)


def test_cancelling_an_experiment_stops_all_of_its_runs(store, graph):
    experiment = submit(store, graph, kind="experiment", experiment=THREE_RUNS)
    run = store.queue.claim("w", False)
    store.jobs.cancel(experiment.id)
    assert not run.is_held()
    assert store.queue.claim("w", False) is None
    assert store.jobs.cancel(experiment.id).status == "cancelled"
