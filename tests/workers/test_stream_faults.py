"""A stream on two APIs, whose processes are killed while clients send."""

import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from steadygraph.client import Client
from steadygraph.store.backup import back_up
from tests.support.deployment import Deployment
from tests.support.payments import batch_risks, payments, train_on_payments, unlabelled
from tests.support.receiver import Receiver
from tests.support.service import Service, until

pytestmark = pytest.mark.faults

SCORER = "steadygraph.workers.scorer"
LATER = payments()[1]
ROWS = unlabelled(LATER)
QUEUE = 8


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as listening:
        yield listening


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(size, marks=pytest.mark.xdist_group(size)) for size in ("cluster", "embedded")
    ],
)
def site(request, tmp_path_factory, receiver):
    stores = None
    if request.param == "cluster":
        database, broker, bucket = map(request.getfixturevalue, ("postgres", "redis", "s3"))
        stores = {"database_url": database.new_database(), "broker_url": broker.url}
        stores |= bucket.new_storage()
    settings = {"stream_snapshot_events": 200, "stream_queue": QUEUE} | receiver.settings
    with Deployment(tmp_path_factory.mktemp(request.param), stores, **settings) as deployment:
        deployment.apis = [deployment.api, deployment.add_api()]
        deployment.client = Client(deployment.api.url, timeout_seconds=180)
        deployment.model_id = train_on_payments(deployment.client).model_id
        yield deployment


def send(api, name, rows):
    """As a client should: again and again, until there is an answer."""

    def answered():
        response = api.http.post(f"/v1/streams/{name}/events", json={"items": rows})
        assert response.status_code in (200, 503), response.text
        return response.status_code == 200 and response.json()["items"]

    return until(answered, "an answer")


def test_no_answered_event_is_lost_doubled_or_scored_unlike_batch(site, receiver):
    client, answers = site.client, []
    stream = client.create_stream("killed", site.model_id, webhook_url=f"{receiver.url}/alerts")
    receiver.calls.clear()
    with ThreadPoolExecutor(2) as pool:
        for number, start in enumerate(range(0, 900, 30)):
            rows, api = ROWS[start : start + 30], site.apis[number % 2]
            both = [pool.submit(send, each, "killed", rows) for each in site.apis]
            if number == 10:
                api.descendants(SCORER)[0].kill()
            elif number == 21:
                api.stop(signal.SIGKILL)
                api.start()
            assert both[0].result() == both[1].result()
            answers += both[0].result()
            frauds = LATER.slice(start, 30).filter(is_fraud=1)["payment_id"]
            if len(frauds):
                client.add_verdicts(stream, frauds, label="1")
    until(
        lambda: site.store.streams.find("killed").base_position, "a snapshot that nobody asked for"
    )

    assert client.decisions(stream).select(list(answers[0])).to_dicts() == answers
    batch = batch_risks(client, stream)
    judged = {verdict.id for verdict in client.verdicts(stream)}
    live = {one["id"]: one["risk"] for one in answers if one["id"] not in judged}
    assert live == pytest.approx({node: batch[node] for node in live}, abs=1e-3)
    alerts = {one["id"] for one in answers if one["alert"]}
    assert alerts

    def delivered():
        return {one["id"] for call in receiver.calls for one in call["data"]["items"]}

    until(lambda: delivered() == alerts, "the webhooks")


def test_a_switch_of_model_drops_no_request_on_either_api(site):
    client, other = site.client, train_on_payments(site.client).model_id
    client.create_stream("switched", site.model_id)

    def keep_sending(api, rows):
        models = []
        for row in rows:
            response = api.http.post("/v1/streams/switched/events", json={"items": [row]})
            assert response.status_code == 200, response.text
            models.append(response.json()["items"][0]["model_id"])
            if models[-1] == other:
                return models
        raise AssertionError("The new model never answered.")

    with ThreadPoolExecutor(2) as pool:
        senders = [pool.submit(keep_sending, site.apis[at], ROWS[at::2]) for at in (0, 1)]
        until(lambda: client.stream("switched").events > 5)
        client.change_stream("switched", model_id=other)
        sent = sum(len(sender.result()) for sender in senders)
    assert client.stream("switched").events == sent


def test_overload_is_refused_at_once_and_stores_nothing(site):
    site.client.create_stream("crowded", site.model_id)

    def post(row):
        url = f"{site.api.url}/v1/streams/crowded/events"
        return httpx.post(url, json={"items": [row]}, timeout=180, trust_env=False)

    with ThreadPoolExecutor(QUEUE + 3) as pool:
        # While the test has the turn, no event can be answered.
        with site.store.streams.turn(site.store.streams.find("crowded")):
            calls = [pool.submit(post, row) for row in ROWS[: QUEUE + 3]]
            until(lambda: sum(call.done() for call in calls) == 3, "the refusals")
            refused = [call.result() for call in calls if call.done()]
        statuses = sorted(call.result().status_code for call in calls)
    assert statuses == [200] * QUEUE + [503] * 3
    assert {(one.json()["code"], one.headers["retry-after"]) for one in refused} == {
        ("overloaded", "1")
    }
    assert site.client.stream("crowded").events == QUEUE


@pytest.mark.parametrize(
    "site", [pytest.param("embedded", marks=pytest.mark.xdist_group("embedded"))], indirect=True
)
def test_a_stream_goes_on_from_a_backup(site, tmp_path):
    site.client.create_stream("saved", site.model_id)
    send(site.api, "saved", ROWS[:250])
    until(lambda: site.store.streams.find("saved").base_position, "a snapshot")
    first = send(site.api, "saved", ROWS[250:260])
    assert back_up(site.store.settings, tmp_path / "data") == []
    with Service(tmp_path, command="api") as restored:
        assert send(restored, "saved", ROWS[250:260]) == first
        there, here = (send(api, "saved", ROWS[260:300]) for api in (restored, site.api))
    assert [one["risk"] for one in there] == pytest.approx([one["risk"] for one in here], abs=1e-6)
