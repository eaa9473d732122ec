import secrets
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from steadygraph.errors import ConflictError, InvalidInputError
from steadygraph.ingest.example import generate_example
from tests.support.payments import TREES, batch_risks, payments, train_on_payments, unlabelled

HISTORY, LATER = payments()
ROWS = unlabelled(LATER)
SPELLINGS = [
    {"time": "13/02/2026", "amount": "$1,200.50", "is_fraud": "fraud"},
    {"time": "02/13/2026", "amount": "1,5", "is_fraud": True},
    {"time": 1771000000, "amount": True, "is_fraud": -1},
]


@pytest.fixture(scope="module")
def payments_job(client):
    return train_on_payments(client)


@pytest.fixture
def stream(client, payments_job):
    made = client.create_stream(f"cards {secrets.token_hex(3)}", payments_job.model_id)
    yield made
    client.delete_stream(made, cascade=True)


def post(service, stream, *items, **headers):
    path = f"/v1/streams/{stream.name}/events"
    return service.http.post(path, json={"items": items}, headers=headers)


def test_live_risks_are_those_of_a_predict_job_with_verdicts_and_snapshots_between(client, stream):
    frauds = LATER.head(300).filter(is_fraud=1)["payment_id"].to_list()
    answers = [client.send_events(stream, ROWS[:300])]
    client.add_verdicts(stream, frauds, label="1")
    answers += [client.send_events(stream, row) for row in ROWS[300:320]]
    first = client.snapshot(stream)
    client.add_verdicts(first, [ROWS[310]["payment_id"]], label="1")
    client.withdraw_verdicts(stream, ROWS[310]["payment_id"])
    answers.append(client.send_events(stream, ROWS[320:700]))

    live, batch = pl.concat(answers), batch_risks(client, stream)
    assert live["id"].to_list() == [row["payment_id"] for row in ROWS[:700]]
    # A predict job tests on those that have a verdict, and so scores them without any.
    unjudged = dict(live.filter(~pl.col("id").is_in(frauds))["id", "risk"].rows())
    assert unjudged == pytest.approx({node: batch[node] for node in unjudged}, abs=1e-3)
    assert live["alert"].any()
    assert live["alert"].equals(live["risk"] >= stream.threshold)
    recorded = client.decisions(stream)
    assert recorded.select(live.columns).equals(live)
    assert recorded.filter(label="1")["id"].to_list() == frauds
    assert len(client.verdicts(stream)) == len(frauds) + 2

    # Only the snapshots that were asked for show, and they stand in no append's way.
    assert [graph.name for graph in client.versions(stream.graph_id)].count(stream.name) == 2
    client.delete_graph(first)
    client.delete_graph(client.append(stream.graph_id, events=LATER.head(3)))


def test_an_event_counts_once_and_a_bad_row_stores_nothing(service, client, stream):
    first = post(service, stream, ROWS[0], ROWS[1], ROWS[0]).json()["items"]
    assert first[0] == first[2]
    client.change_stream(stream, threshold=0.0)
    spelt_otherwise = ROWS[1] | {"amount": str(ROWS[1]["amount"])}
    again = post(service, stream, spelt_otherwise, ROWS[2]).json()["items"]
    assert again[0] == first[1]
    assert (again[1]["alert"], again[1]["threshold"]) == (True, 0)

    for status, code, row in (
        (409, "event_changed", ROWS[0] | {"amount": 1}),
        (409, "duplicate_ids", unlabelled(HISTORY.head(1))[0]),
        (422, "empty_row", {}),
        (422, "invalid_number", ROWS[4] | {"amount": "a lot"}),
        (422, "unknown_class", ROWS[4] | {"is_fraud": "frod"}),
        (422, "invalid_time", ROWS[4] | {"time": "2926-03-01T00:00:00Z"}),
        (422, "invalid_time", ROWS[4] | {"time": 0}),
        (422, "invalid_id", ROWS[4] | {"payment_id": "card:new", "card": "new"}),
        (422, "invalid_id", ROWS[4] | {"payment_id": None}),
        (422, "invalid_id", ROWS[4] | {"payment_id": "x" * 5000}),
    ):
        refusal = post(service, stream, ROWS[3], row)
        assert (refusal.status_code, refusal.json()["code"]) == (status, code), refusal.text
    assert post(service, stream).status_code == 422
    assert post(service, stream, *[{}] * 10_001).status_code == 413
    assert client.stream(stream).events == 3

    # A tail in which no row has some column still makes a snapshot.
    before = client.snapshot(stream).profile.nodes
    assert post(service, stream, {"payment_id": "bare"}).status_code == 200
    assert client.snapshot(stream).profile.nodes == before + 1

    # So does one whose requests each spell things in their own way.
    for row, cells in zip(ROWS[5:], SPELLINGS, strict=False):
        assert post(service, stream, row | cells).status_code == 200
    assert client.decisions(stream)["label"].to_list()[-3:] == ["1", "1", None]
    assert set(client.snapshot(stream).profile.classes) == {"0", "1"}


def test_requests_that_share_a_commit_are_answered_apart(service, client, stream):
    bad = ROWS[99] | {"amount": "a lot"}
    requests = [*ROWS[:30], bad, *ROWS[:30], bad]
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda row: post(service, stream, row), requests))
    assert [answer.status_code for answer in answers] == ([200] * 30 + [422]) * 2
    assert [one.json() for one in answers[:31]] == [one.json() for one in answers[31:]]
    assert sorted(client.decisions(stream)["id"]) == [row["payment_id"] for row in ROWS[:30]]


def test_figures_by_day_follow_the_verdicts(service, client, stream, tmp_path):
    sent = LATER.head(600).with_columns(day=pl.col("time").str.head(10))
    sent = sent.with_columns(client.send_events(stream, ROWS[:600])["alert"])
    alerts = sent.filter("alert")
    assert client.stream(stream).precision is None

    client.add_verdicts(stream, alerts["payment_id"], label="0")
    sent.filter(is_fraud=1).select("payment_id").write_csv(tmp_path / "chargebacks.csv")
    client.add_verdicts(stream, tmp_path / "chargebacks.csv", label="1")
    figures = client.stream(stream)
    assert figures.precision == pytest.approx(alerts["is_fraud"].mean())
    assert figures.missed == sent.filter(~pl.col("alert"))["is_fraud"].sum()
    by_day = sent.group_by("day").agg(pl.len(), pl.col("alert").sum()).sort("day").rows()
    assert [(str(day.day), day.events, day.alerts) for day in figures.days] == by_day
    assert f'stream_events_total{{stream="{stream.name}"}} 600' in service.http.get("/metrics").text

    path = f"/v1/streams/{stream.name}/events"
    page = service.get(path, alert=True, sort="-risk", limit=3)
    risks = [row["risk"] for row in client.decisions(stream, alert=True).to_dicts()]
    assert page["total"] == len(risks) == alerts.height
    assert [row["risk"] for row in page["items"]] == sorted(risks, reverse=True)[:3]
    newest = service.get(path, sort="-created_at", limit=2)
    client.send_events(stream, ROWS[600])
    following = service.get(path, sort="-created_at", limit=1, cursor=newest["next_cursor"])
    assert [row["position"] for row in newest["items"] + following["items"]] == [600, 599, 598]
    assert service.get(path, labelled=False, alert=True)["total"] <= 1
    assert service.get(path, since="2999-01-01T00:00:00Z")["total"] == 0

    for node in ("pay-0", f"card:{HISTORY['card'][0]}"):
        with pytest.raises(InvalidInputError, match=node):
            client.add_verdicts(stream, [node], label="1")
    with pytest.raises(ConflictError, match="cascade=true"):
        client.delete_stream(stream)


def test_drift_shows_in_the_latest_events(client, stream):
    client.send_events(stream, [row | {"amount": row["amount"] * 50} for row in ROWS[:500]])
    assert any("amount" in drift.feature for drift in client.stream(stream).drift)


def test_a_better_model_is_promoted_and_going_back_is_one_change(client):
    # The first model has learned labels that mean nothing.
    shuffled = HISTORY.head(600).with_columns(is_fraud=(pl.int_range(600) % 9 == 0).cast(pl.Int8))
    old = client.train(client.upload(events=shuffled), progress=False, label_delay="P1D", **TREES)
    stream = client.create_stream("retrained", old.model_id)
    with pytest.raises(ConflictError, match="already a stream"):
        client.create_stream("retrained", old.model_id)
    early = client.result(client.wait(client.retrain(stream), progress=False)).comparison
    assert (early.promoted, early.difference, early.rows) == (False, None, 0)

    # Only frauds are reported. The other events count as genuine once they are ripe.
    client.send_events(stream, unlabelled(sent := HISTORY.tail(-600)))
    client.add_verdicts(stream, sent.filter(is_fraud=1)["payment_id"], label="1")
    job = client.retrain(stream, by="ana", why="Monthly.")
    assert client.retrain(stream).id == job.id
    new = client.wait(job, progress=False).model_id
    comparison = client.result(job).comparison
    assert comparison.promoted
    assert comparison.rows > 3 * comparison.positives
    assert comparison.difference.low > 0
    assert comparison.difference.estimate == comparison.challenger - comparison.champion
    assert client.send_events(stream, ROWS[0])["model_id"].to_list() == [new]
    with pytest.raises(ConflictError, match="needed by stream 'retrained'"):
        client.delete_model(old.model_id, force=True)

    client.change_stream(stream, model_id=old.model_id, why="Too many alerts.")
    answer = client.send_events(stream, ROWS[1]).row(0, named=True)
    assert (answer["model_id"], answer["threshold"]) == (old.model_id, stream.threshold)
    _, promotion, back = client.stream_history(stream)
    assert (promotion.model_id, promotion.by, promotion.job_id) == (new, "ana", job.id)
    assert (back.model_id, back.why, back.position) == (old.model_id, "Too many alerts.", 1901)
    client.delete_stream(stream, cascade=True)
    client.delete_model(old.model_id)


def test_rows_without_ids_are_numbered_and_told_apart_by_the_key_of_their_request(service, client):
    graph = client.upload(events=HISTORY.drop("payment_id"))
    stream = client.create_stream("numbered", client.train(graph, progress=False, **TREES).model_id)
    rows = unlabelled(LATER.drop("payment_id").head(2))
    key = {"Idempotency-Key": "one"}
    first = post(service, stream, *rows, **key).json()["items"]
    assert post(service, stream, *rows, **key).json()["items"] == first
    assert post(service, stream, rows[1], **key).status_code == 409
    own = rows[1] | {"id": "mine"}
    answers = first + post(service, stream, own, own, rows[1]).json()["items"]
    assert [answer["id"] for answer in answers] == ["2500", "2501", "2502", "2502", "2503"]
    batch = batch_risks(client, stream)
    for answer in answers[:2]:
        assert answer["risk"] == pytest.approx(batch[answer["id"]], abs=1e-3)
    assert "2503" in batch
    client.delete_stream(stream)


def test_a_model_of_accounts_scores_both_ends_of_an_edge(client, example_job):
    stream = client.create_stream("accounts", example_job["model_id"])
    edges = generate_example().new_edges.head(20).with_row_index("id")
    source, target = edges.columns[1:3]
    edges[19, target] = "acct-new"
    answers = client.send_events(stream, edges)
    assert answers["id"].to_list() == [end for row in edges[source, target].rows() for end in row]
    assert client.send_events(stream, edges.tail(2)).equals(answers.tail(4))
    assert client.stream(stream).events == 20
    batch = batch_risks(client, stream)
    for node, risk in answers.tail(2).select("id", "risk").rows():
        assert risk == pytest.approx(batch[node], abs=1e-3)
    client.delete_stream(stream)
