from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from steadygraph.errors import ConflictError, InvalidInputError
from steadygraph.store.tables import verdicts
from tests.support.stores import add_graph, give, submit


def test_the_last_verdict_counts_and_a_job_keeps_those_that_it_was_submitted_with(store, graph):
    give(store, graph, x="a", y="a")
    job = submit(store, graph, "key")
    added = give(store, graph, x="b", y=None)
    assert ([item.label for item in added.items], added.total) == (["b", None], 4)
    assert store.verdicts.current(graph.id) == {"x": "b"}
    assert store.verdicts.current(graph.id, job.config.verdicts) == {"x": "a", "y": "a"}
    assert submit(store, graph, "key").id == job.id
    with pytest.raises(ConflictError):
        submit(store, graph, "key", verdicts=4)
    assert store.jobs.submit(job.config).config == job.config
    page = store.verdicts.list(graph.id, ["y", "\x00"], offset=1)
    assert ([item.label for item in page.items], page.total) == ([None], 2)


def test_concurrent_verdicts_are_all_kept(open_store, graph):
    stores = [open_store(), open_store()]
    with ThreadPoolExecutor(8) as pool:
        added = list(pool.map(lambda i: give(stores[i % 2], graph, **{f"n{i}": "a"}), range(24)))
    assert [one.items[0].id for one in added] == [f"n{i}" for i in range(24)]
    assert sorted(one.total for one in added) == list(range(1, 25))
    assert len(stores[0].verdicts.current(graph.id)) == 24


def test_verdicts_reach_later_versions_only_and_outlive_the_earlier_ones(store, graph):
    give(store, graph, before="a")
    child, sibling = (add_graph(store, parent=graph) for _ in range(2))
    grandchild = add_graph(store, parent=child)
    give(store, child, own="a")
    give(store, graph, after="b")
    assert list(store.verdicts.current(graph.id)) == ["before", "after"]
    assert list(store.verdicts.current(sibling.id)) == ["before", "after"]
    log = store.verdicts.list(grandchild.id)
    assert [entry.id for entry in log.items] == ["before", "own", "after"]
    assert grandchild.parent_id == child.id
    for earlier in (child, graph, sibling):
        store.graphs.delete(earlier.id)
        assert store.verdicts.list(grandchild.id) == log
    assert store.graphs.get(grandchild.id).parent_id is None
    store.graphs.delete(grandchild.id)
    assert store._database.read(select(verdicts)) == []


def test_the_classes_that_a_verdict_may_name(store, graph):
    def refused(graph, cause, **labels):
        before = store.verdicts.count(graph.id)
        with pytest.raises(InvalidInputError, match=cause):
            give(store, graph, **labels)
        assert store.verdicts.count(graph.id) == before

    refused(graph, "are 'a', 'b'", x="a", y="negative")
    positives = add_graph(store, classes=("positive",))
    refused(positives, "are 'positive', 'negative'", x="genuine")
    give(store, positives, x="negative")
    assert submit(store, positives, positives_only=False)

    bare = add_graph(store, classes=())
    refused(bare, "no labels", x=" ")
    give(store, bare, x="fraud")
    refused(bare, "so far 'fraud'", y="Fraud")
    give(store, bare, y="genuin")
    refused(bare, "so far 'fraud', 'genuin'", z="genuine")
    give(store, bare, y="genuine", z="genuine")
    assert submit(store, bare, positive_class="fraud")
