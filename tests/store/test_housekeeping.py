import pytest
from sqlalchemy import update

from steadygraph.errors import ConflictError, NotFoundError
from steadygraph.store.tables import graphs, jobs, models
from tests.support.stores import add_graph, give, stored_folders, submit, succeed


def train(store, graph, model_name=None, **config):
    job = submit(store, graph, **config)
    succeed(store, store.queue.claim("w", False))
    job = store.jobs.get(job.id)
    store.models.rename(job.model_id, model_name)
    return job


def test_a_refusal_names_what_is_in_the_way_and_a_cascade_is_all_or_nothing(store, graph):
    def refused(cause, cascade):
        with pytest.raises(ConflictError, match=cause):
            store.graphs.delete(graph.id, cascade)
        assert (store.jobs.get(job.id), len(stored_folders(store))) == (job, 4)

    job = train(store, graph, "fraud-latest", name="nightly")
    later = add_graph(store, parent=graph)
    refused(rf"'graph'.*job 'nightly' \({job.id}\), model 'fraud-latest'.*cascade", False)
    for where, config in (
        (graph, {"kind": "experiment"}),
        (later, {"kind": "predict", "model_id": "fraud-latest"}),
    ):
        waiting = submit(store, where, name="at work", **config)
        refused("job 'at work'.*cancel", True)
        store.jobs.cancel(waiting.id)
    refused("name the model 'fraud-latest'.*force=true", True)
    store.graphs.delete(graph.id, cascade=True, force=True)
    assert [kept.id for kept in store.jobs.list().items] == [waiting.id]
    assert stored_folders(store) == [f"graphs/{later.id}"]


def test_retention_spares_verdicts_named_models_and_whatever_is_in_use(store, open_store):
    stale, reviewed, named, used, waited_on = (add_graph(store) for _ in range(5))
    heir = add_graph(store, parent=reviewed, shared=[reviewed.id])
    give(store, reviewed, x="a")
    doomed = [train(store, stale), train(store, reviewed)]
    train(store, named, "production")
    scoring = train(store, used)
    submit(store, waited_on, kind="predict", model_id=scoring.model_id)
    with store._database.write() as connection:
        for column in (graphs.c.created_at, models.c.created_at, jobs.c.finished_at):
            connection.execute(update(column.table).values({column: column - 31 * 86_400}))
    add_graph(store)

    assert store.expire() == open_store(retention_days=32).expire() == []
    gone = open_store(retention_days=30).expire()
    ids = [key for job in doomed for key in (job.id, job.model_id)]
    assert sorted(gone) == sorted([*ids, scoring.id, stale.id, reviewed.id])
    assert store.verdicts.current(heir.id) == {"x": "a"}
    assert len(stored_folders(store)) == 6 + 2 + 1  # Graphs, models and a result.


def test_a_line_closes_up_and_a_segment_goes_with_its_last_reader(store, graph):
    def line():
        return [(own.version, own.parent_id) for own in store.graphs.versions(third.id).items]

    second = add_graph(store, parent=graph, shared=[graph.id])
    third = add_graph(store, parent=second, shared=[graph.id, second.id])
    merged = add_graph(store, parent=third, shared=[graph.id])
    aside = add_graph(store, parent=graph, shared=[graph.id], branch=True)
    assert line() == [(4, third.id), (3, second.id), (2, graph.id), (1, None)]
    store.graphs.delete(second.id)
    assert line() == [(4, third.id), (3, graph.id), (1, None)]
    assert {path.name for path in store.graphs.folders(third.id)} == {graph.id, second.id, third.id}
    for gone in (graph, third, aside):
        store.graphs.delete(gone.id)
    assert stored_folders(store) == sorted(f"graphs/{own.id}" for own in (graph, merged))
    store.graphs.delete(merged.id)
    assert stored_folders(store) == []


def test_an_append_whose_parent_was_deleted_meanwhile_leaves_nothing(store, graph):
    store.graphs.delete(graph.id)
    with pytest.raises(NotFoundError):
        add_graph(store, parent=graph, shared=[graph.id])
    assert stored_folders(store) == []
