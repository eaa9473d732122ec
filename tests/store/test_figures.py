from tests.support.stores import submit, succeed


def test_histograms_do_not_fall_when_jobs_are_deleted(store, graph):
    def histograms():
        figures = store.figures()
        return figures.wait_seconds, figures.run_seconds

    jobs = [submit(store, graph) for _ in range(3)]
    for _ in jobs:
        succeed(store, store.queue.claim("w", False))
    before = histograms()
    assert [each["train"].buckets[-1] for each in before] == [("+Inf", 3)] * 2
    store.jobs.delete(jobs[0].id)
    assert histograms() == before
    store.graphs.delete(graph.id, cascade=True)
    assert (histograms(), store.figures().by_status["succeeded"]) == (before, 0)
