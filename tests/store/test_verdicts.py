from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import event, select

from steadygraph.errors import ConflictError, InvalidInputError
from steadygraph.schemas.claims import NewClaim
from steadygraph.schemas.verdicts import NewVerdict, VerdictFilter
from steadygraph.settings import Settings
from steadygraph.store.store import Store
from steadygraph.store.tables import verdicts
from tests.support.service import until
from tests.support.stores import add_graph, give, stored_folders, submit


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
    page = store.verdicts.list(graph.id, VerdictFilter(id=["y", "\x00"]), offset=1)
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
    child, sibling = (add_graph(store, parent=graph, branch=True) for _ in range(2))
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
    with pytest.raises(ConflictError, match=r"only copy of 3 verdicts.*cascade=true"):
        store.graphs.delete(grandchild.id)
    assert store.verdicts.list(grandchild.id) == log
    store.graphs.delete(grandchild.id, cascade=True)
    assert store._database.read(select(verdicts)) == []


def outcomes(act, count):
    """What `act(i)` returned, or the code of its conflict, when all were tried at once."""

    def attempt(number):
        try:
            return act(number)
        except ConflictError as error:
            return error.code

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(attempt, range(count)))


def test_of_reviewers_who_saw_the_same_one_decides(open_store, graph):
    stores = [open_store(), open_store()]

    def decide(number):
        item = NewVerdict(id="x", label="ab"[number % 2], by=f"r{number}", replaces=None)
        return stores[number % 2].verdicts.add(graph.id, [item])

    assert outcomes(decide, 8).count("verdict_changed") == 7
    assert stores[0].verdicts.count(graph.id) == 1


def test_replaces_takes_a_class_or_an_entry_and_refuses_the_whole_request(store, graph):
    def add(label, **fields):
        items = [NewVerdict(id="y", label="a"), NewVerdict(id="x", label=label, **fields)]
        return store.verdicts.add(graph.id, items).items[-1]

    def refused(cause, replaces):
        before = store.verdicts.count(graph.id)
        with pytest.raises(ConflictError, match=cause):
            add(None, replaces=replaces)
        assert store.verdicts.count(graph.id) == before

    refused("'x' .* it has none", "a")
    first = add("a", by="Ana", replaces=None)
    for stale in (None, "b"):
        refused("Ana decided 'a'", stale)
    second = add("a", by="Ben", replaces="a")
    refused("Ben decided 'a'", first.entry)
    add(None, replaces=second.entry)
    refused("someone withdrew it", "a")
    assert add("b").label == "b"


def test_an_id_of_any_length_takes_a_verdict(store, graph):
    node = "".join(map(str, range(3000)))
    assert give(store, graph, **{node: "a"}).items[0].id == node


STEPS = st.tuples(st.integers(0, 2), st.sampled_from("xy"), st.sampled_from(["a", "b", None]))


@settings(max_examples=15, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(STEPS, min_size=4, max_size=10))
def test_no_verdict_overrides_one_of_a_later_version_and_logs_only_grow(store, steps):
    line = [add_graph(store)]
    line += [add_graph(store, parent=line[-1])]
    line += [add_graph(store, parent=line[-1])]
    logs = [[], [], []]
    for version, node, label in steps:
        give(store, line[version], **{node: label})
        for at, before in enumerate(logs):
            logs[at] = store.verdicts.list(line[at].id).items
            assert logs[at][: len(before)] == before
            last = {entry.id: entry for entry in before}.get(node)
            newer = [graph.id for graph in line[version + 1 :]]
            now = store.verdicts.current(line[at].id).get(node)
            if at < version or (last and last.label and last.graph_id in newer):
                assert now == (last and last.label)
            elif at == version:
                assert now == label


def test_a_late_verdict_stays_out_of_all_that_follows_the_later_one(store, graph):
    child = add_graph(store, parent=graph)
    give(store, child, x="a", y="a")
    late = give(store, graph, x="b", y="a", z="b")
    assert "on 'x', which" in late.warnings[0].message
    grandchild = add_graph(store, parent=child)
    store.graphs.delete(child.id)
    assert store.verdicts.current(grandchild.id) == {"x": "a", "y": "a", "z": "b"}
    assert store.verdicts.current(graph.id) == {"x": "b", "y": "a", "z": "b"}


def test_a_version_has_one_successor_unless_a_branch_is_asked_for(open_store, store, graph):
    stores = [store, open_store()]
    tried = outcomes(lambda number: add_graph(stores[number % 2], parent=graph), 6)
    [child] = [each for each in tried if each != "not_latest"]
    assert len(stored_folders(store)) == 2
    grandchild = add_graph(store, parent=child)
    store.graphs.delete(child.id)
    with pytest.raises(ConflictError, match=grandchild.id):
        add_graph(store, parent=graph)
    for later in (grandchild, add_graph(store, parent=graph, branch=True)):
        store.graphs.delete(later.id)
    assert add_graph(store, parent=graph).parent_id == graph.id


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


def test_a_note_changes_no_verdict_and_the_log_can_be_searched(store, graph, monkeypatch):
    def found(**wanted):
        pages = store.verdicts.pages(graph.id, VerdictFilter(**wanted))
        entries = [entry for page in pages for entry in page]
        assert store.verdicts.list(graph.id, VerdictFilter(**wanted)).items == entries
        return [entry.note for entry in entries]

    monkeypatch.setattr("steadygraph.store.verdicts._IDS_IN_A_QUERY", 2)
    [first] = store.verdicts.add(
        graph.id, [NewVerdict(id="x", label="a", note="100%")], "Ana"
    ).items
    notes = [NewVerdict(id="x", note="Überweisung", by="Ben"), NewVerdict(id="y", note="call")]
    added = store.verdicts.add(graph.id, notes)
    assert [(note.label, note.note_only) for note in added.items] == [("a", True), (None, True)]
    assert (added.total, store.verdicts.current(graph.id)) == (1, {"x": "a"})
    assert found(sort="-created_at") == found()[::-1] == ["call", "Überweisung", "100%"]
    assert found(search="überw") == found(by="Ben") == found(search="BEN") == ["Überweisung"]
    assert found(search="%") == found(label="a") == found(note_only=False) == ["100%"]
    assert (found(since=first.created_at), found(until=first.created_at)) == (found(), [])
    assert store.verdicts.add(graph.id, [NewVerdict(id="x", label="b", replaces=first.entry)])


def test_no_two_reviewers_get_one_case_and_a_claim_lapses(open_store, store, graph):
    stores, line = [store, open_store()], [graph, add_graph(store, parent=graph)]
    queue = [f"n{number}" for number in range(9)]

    def take(number, ids=queue, **fields):
        wanted = NewClaim(session=str(number), ids=ids, by=f"r{number}", **fields)
        return stores[number % 2].claims.take(line[number // 2 % 2].id, wanted)

    give(store, graph, n0="a")
    assert sorted(claim.id for claim in outcomes(take, 8)) == queue[1:]
    assert (take(8).id, len(take(8).others)) == (None, 8)
    assert take(0, ["n0"]).id == "n0"
    freed = take(8, seconds=0.001).id
    assert freed in queue[1:]
    assert until(lambda: take(9).id) == freed


def test_a_verdict_takes_as_many_steps_after_thousands_as_after_none(tmp_path):
    """Counts SQLite's own instructions, which no machine's load changes."""
    steps = Counter()

    def cost(node):
        steps.clear()
        store.verdicts.add(graph.id, [NewVerdict(id=node, label="a", replaces=None)])
        store.verdicts.list(graph.id, VerdictFilter(id=[node]))
        return steps.total()

    with closing(Store.open(Settings(data_dir=tmp_path))) as store:
        graph = add_graph(store, classes=())
        add_graph(store, parent=graph)
        event.listen(
            store._database._engine,
            "checkout",
            lambda connection, *_: connection.set_progress_handler(lambda: steps.update("."), 1),
        )
        first = cost("first")
        give(store, graph, **{f"n{number}": "a" for number in range(2000)})
        store.verdicts.count(graph.id)
        assert cost("last") <= 1.5 * first
