from concurrent.futures import ThreadPoolExecutor

import pytest

from steadygraph.errors import ConflictError, InvalidInputError, NotFoundError, QueueFullError
from tests.support.stores import CARD, add_graph, folder_with, stored_folders, submit, succeed

AWKWARD = ["", "\x00", "j_\ud800", "' OR 1=1 --", "../..", "x" * 100_000, "j_" + "0" * 16]


def test_unknown_ids_of_any_text_are_not_found(store):
    lookups = [
        *(store.graphs.get, store.graphs.folder, store.graphs.delete),
        *(store.models.get, store.models.folder, store.models.delete),
        *(store.jobs.get, store.jobs.cancel, store.jobs.delete, store.jobs.history),
        *(store.jobs.result, store.jobs.result_folder),
    ]
    for text in AWKWARD:
        for lookup in lookups:
            with pytest.raises(NotFoundError) as caught:
                lookup(text)
            assert len(caught.value.detail.encode()) < 1000
        assert store.jobs.list(graph_id=text).total == 0


def test_any_text_can_be_a_graph_name_or_an_idempotency_key(store):
    graph = add_graph(store, name="a\x00b\ud800", classes=("\x00", "é"))
    assert store.graphs.get(graph.id).name == "a\ufffdb\ufffd"
    assert list(store.graphs.get(graph.id).profile.classes) == ["\x00", "é"]
    assert len({submit(store, graph, key).id for key in AWKWARD * 2}) == len(AWKWARD)


def test_pages_are_newest_first_and_unmoved_by_new_rows(store, graph):
    ids = [submit(store, graph).id for _ in range(5)]
    first = store.jobs.list(limit=2)
    submit(store, graph)
    rest = store.jobs.list(limit=3, cursor=first.next_cursor)
    assert [job.id for job in first.items + rest.items] == ids[::-1]
    assert (first.total, rest.total, rest.next_cursor) == (5, 6, None)
    for cursor in ("", "!", "\x00", "é", "MTAw", "cy0x", "cz" + "k5OT" * 20):
        with pytest.raises(InvalidInputError):
            store.jobs.list(cursor=cursor)


def test_one_idempotency_key_makes_one_job(open_store, graph):
    replicas = [open_store(), open_store()]
    with ThreadPoolExecutor(20) as pool:
        jobs = list(pool.map(lambda i: submit(replicas[i % 2], graph, "key"), range(20)))
    assert len({job.id for job in jobs}) == replicas[0].jobs.list().total == 1
    with pytest.raises(ConflictError, match=jobs[0].id):
        submit(replicas[0], graph, "key", seed=1)


def test_the_queue_is_bounded_but_a_repeat_is_still_answered(open_store, graph):
    store = open_store(max_queued_jobs=2)
    first = submit(store, graph, "key")
    submit(store, graph, kind="experiment")
    with pytest.raises(QueueFullError):
        submit(store, graph)
    assert submit(store, graph, "key").id == first.id
    store.jobs.cancel(first.id)
    assert submit(store, graph).status == "queued"


@pytest.mark.parametrize(
    ("classes", "config", "cause"),
    [
        ((), {}, "no labels"),
        (("a",), {"positives_only": False}, "two classes"),
        (("a",), {"kind": "experiment"}, "two classes"),
        (("a", "b"), {"positive_class": "c"}, "are 'a', 'b'"),
        (("a", "b"), {"verdicts": 1}, "has 0 entries"),
    ],
)
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_labels_that_will_not_do_are_refused_at_submission(store, classes, config, cause):
    graph = add_graph(store, classes=classes)
    with pytest.raises(InvalidInputError, match=cause):
        submit(store, graph, **config)
    assert submit(store, graph, kind="train" if classes else "detect").status == "queued"


def test_a_queued_job_says_why_it_waits(store, graph):
    def reason(job):
        return store.jobs.get(job.id).waiting_reason

    on_gpu, first, second = (submit(store, graph, device=d) for d in ("cuda", "cpu", "auto"))
    assert "No worker is ready" in reason(first)
    store.workers.beat("w", "cpu", 1)
    assert "No worker has a GPU" in reason(on_gpu)
    assert reason(second) == "1 job is ahead of it."
    store.queue.claim("w", False)
    assert reason(first) is None
    assert "busy" in reason(second)
    assert [worker.job_id for worker in store.workers.list()] == [first.id]


def test_what_is_needed_cannot_be_deleted_and_the_rest_leaves_no_file(store, graph):
    def refused(delete, key, user):
        with pytest.raises(ConflictError, match=user):
            delete(key)

    trained = submit(store, graph)
    refused(store.jobs.delete, trained.id, "queued")
    refused(store.jobs.result, trained.id, "queued")
    succeed(store, store.queue.claim("w", False))
    model = store.models.get(store.jobs.get(trained.id).model_id)
    assert (model.job_id, model.graph_id) == (trained.id, graph.id)
    predicting = submit(store, graph, kind="predict", model_id=model.id)
    refused(store.models.delete, model.id, predicting.id)
    refused(store.graphs.delete, graph.id, trained.id)
    store.jobs.cancel(predicting.id)
    store.jobs.delete(predicting.id)
    store.jobs.delete(trained.id)
    assert store.models.get(model.id).job_id is None
    refused(store.graphs.delete, graph.id, model.id)
    store.models.delete(model.id)
    store.graphs.delete(graph.id)
    assert stored_folders(store) == []


def test_a_name_moves_to_the_newer_model_but_a_queued_job_keeps_its_own(store, graph):
    with store.scratch() as scratch:
        old = store.models.add(folder_with(scratch), CARD, graph.id, "latest")
        new = store.models.add(scratch, CARD, None)
    job = submit(store, graph, kind="predict", model_id="latest")
    store.models.rename(new.id, "latest")
    assert store.models.get("latest").id == new.id
    assert store.models.get(old.id).name is None
    assert store.jobs.get(job.id).model_id == old.id
    for name in (old.id, "a/b", "..", "\x00", "\ud800"):
        with pytest.raises(InvalidInputError):
            store.models.rename(new.id, name)


def test_figures_count_visible_jobs(store, graph):
    submit(store, graph)
    submit(store, graph, kind="experiment")
    succeed(store, store.queue.claim("w", False))
    figures = store.figures()
    assert {k: n for k, n in figures.by_status.items() if n} == {"queued": 1, "succeeded": 1}
    assert figures.run_seconds["train"].buckets[-1] == ("+Inf", 1)
