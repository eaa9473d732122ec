import json
import time

import pytest

from steadygraph.errors import ConflictError
from steadygraph.schemas.streams import NewStream, Retraining, StreamPatch
from steadygraph.schemas.verdicts import NewVerdict
from steadygraph.store.stream_log import Facts
from steadygraph.store.tables import decisions, webhooks
from tests.support.receiver import SECRET
from tests.support.stores import CARD, RESULT, add_graph, folder_with, stored_folders

FACTS = Facts(
    of_events=True,
    id_column="id",
    first_number=0,
    dated=True,
    clock=0,
    classes=["a", "b"],
    positive_class="b",
    label_delay=86_400,
    silent_class="a",
)
BETTER = RESULT | {
    "operating_point": {"threshold": 0.7, "rule": "best_f1", "alerts": 1},
    "comparison": {"rows": 50, "positives": 20, "promoted": True, "reason": "It is better."},
}


def add_model(store, graph):
    with store.scratch() as scratch:
        return store.models.add(folder_with(scratch), CARD, graph.id).id


def start(store, graph, **fields):
    new = NewStream(name="cards", model_id=add_model(store, graph), graph_id=graph.id, **fields)
    return store.streams.create(new, 0.5, FACTS)


def decide(store, stream, day, **alerts):
    blank = dict.fromkeys(decisions.c.keys()) | {"digest": "", "row": "{}", "created_at": 0}
    blank |= {"stream": stream.seq, "model_id": stream.model_id, "threshold": 0.5}
    blank |= {"day": day, "time": day * 86_400.0}
    with store.streams.turn(stream) as turn:
        turn.append(
            [
                blank | {"position": position, "node_id": node, "alert": alert}
                for position, (node, alert) in enumerate(alerts.items(), turn.stream.head + 1)
            ]
        )


def figures(store):
    return store.stream_view.figures(store.streams.find("cards"))


def test_an_alert_that_nobody_reports_counts_as_false_once_it_is_ripe(store, graph):
    stream = start(store, graph)
    decide(store, stream, 1, w=True, x=True, y=False)
    store.streams.add_verdicts(stream, [NewVerdict(id=node, label="b") for node in "wy"], None)
    assert (figures(store).precision, figures(store).missed) == (1, 1)
    decide(store, stream, 2, z=True)
    assert [(day.ripe, day.precision) for day in figures(store).days] == [
        (True, 0.5),
        (False, None),
    ]
    store.streams.add_verdicts(stream, [NewVerdict(id="w", label=None)], None)
    assert figures(store).precision == 0


def test_an_event_dated_next_month_does_not_hold_verdicts_back(store, graph):
    stream = start(store, graph)
    decide(store, stream, 1, x=True)
    decide(store, stream, int(time.time() // 86_400) + 30, y=True)
    store.streams.add_verdicts(stream, [NewVerdict(id="x", label="b")], None)
    assert store.verdicts.times(stream.base_id) == {"x": pytest.approx(86_400)}


@pytest.mark.parametrize("obstacle", [None, "another model", "only a comparison", "deleted"])
def test_a_promotion_is_part_of_the_commit_that_ends_its_job(store, graph, obstacle):
    stream = start(store, graph)
    asked = Retraining(promote=obstacle != "only a comparison")
    job = store.retrainings.submit(stream, graph.id, asked)
    with pytest.raises(ConflictError, match="being retrained"):
        store.retrainings.submit(stream, graph.id, asked)
    if obstacle == "another model":
        store.streams.change("cards", StreamPatch(model_id=add_model(store, graph)), 0.1)
    elif obstacle == "deleted":
        store.streams.delete("cards", cascade=False)
    with store.scratch() as model:
        store.queue.claim("worker", has_gpu=False).succeed(BETTER, None, (folder_with(model), CARD))

    comparison, new = store.jobs.result(job.id).comparison, store.jobs.get(job.id).model_id
    assert comparison.promoted == (obstacle is None)
    assert (obstacle or "better") in comparison.reason
    at_work = [(each.model_id, each.threshold) for each in store.streams.all()]
    assert ((new, 0.7) in at_work) == comparison.promoted


def test_retention_spares_what_a_stream_needs_and_frees_its_earlier_models(open_store):
    store = open_store(retention_days=1e-12)
    graph = add_graph(store)
    stream, second = start(store, graph, threshold=0.9), add_model(store, graph)
    store.streams.change("cards", StreamPatch(model_id=second), 0.1)
    assert figures(store).threshold == 0.9
    with pytest.raises(ConflictError, match="stream 'cards'"):
        store.graphs.delete(graph.id, cascade=True, force=True)
    with pytest.raises(ConflictError, match="stream 'cards'"):
        store.graphs.delete(stream.base_id)
    assert store.expire() == [stream.model_id]

    decide(store, stream, 1, x=True)
    store.streams.delete("cards", cascade=False)
    assert store.expire() == [second, graph.id]
    assert stored_folders(store) == []
    assert not store._database.read(decisions.select())


def test_alerts_enter_the_outbox_with_their_decisions(open_store):
    store = open_store(webhook_hosts=("hooks.example.com",), webhook_secret=(SECRET,))
    stream = start(store, add_graph(store), webhook_url="https://hooks.example.com/alerts")
    decide(store, stream, 1, x=False)
    decide(store, stream, 1, y=True, z=False)
    (letter,) = store.outbox.claim([key for key, _ in store.outbox.due()], 60)
    assert [alert["id"] for alert in json.loads(letter.body)["data"]["items"]] == ["y"]
    store.outbox.delivered(letter)
    assert not store._database.read(webhooks.select())
