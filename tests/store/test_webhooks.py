import time
from contextlib import suppress
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from steadygraph.errors import InvalidInputError
from steadygraph.settings import Settings
from steadygraph.store import outbox, webhooks
from steadygraph.store.webhooks import WebhookSender, checked_url
from tests.support.receiver import SECRET, Receiver
from tests.support.service import until
from tests.support.stores import submit, succeed

ONE_RUN = {"models": ["gcn"], "conditions": ["clean"], "seeds": 1}


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture
def store(open_store, receiver):
    return open_store(**receiver.settings | {"webhook_secret": f"whsec_{'b2xk' * 8},{SECRET}"})


@pytest.fixture
def send_until(store):
    senders = [WebhookSender(store.outbox, store.settings) for _ in range(2)]
    return lambda done: until(lambda: [sender.send_due() for sender in senders] and done())


@pytest.fixture
def ended(store, graph, receiver):
    """Ends a job that has a webhook, and returns a way to see its delivery."""

    def end(path):
        job = store.jobs.cancel(submit(store, graph, webhook_url=receiver.url + path).id)
        assert (job.webhook.status, job.webhook.attempts) == ("pending", 0)
        return lambda: store.jobs.get(job.id).webhook

    return end


def test_every_way_that_a_job_ends_is_announced_once(store, graph, receiver, send_until):
    def start(name, **config):
        return submit(store, graph, name=name, webhook_url=receiver.url, **config)

    def claim():
        return store.queue.claim("w", False)

    succeeded = start("succeeded")
    assert succeeded.webhook is None
    succeed(store, claim())
    start("failed")
    claim().fail("diverged", "It diverged.")
    start("lost")
    while claim():
        store.workers.remove("w")
        store.queue.expire_leases()
    start("experiment", kind="experiment", experiment=ONE_RUN)
    claim().fail("time_limit", "Too long.", whole_job=True)
    deleted = start("deleted")
    store.jobs.cancel(deleted.id)
    store.jobs.cancel(deleted.id)
    store.jobs.delete(deleted.id)
    store.jobs.cancel(submit(store, graph).id)

    send_until(
        lambda: len(receiver.calls) >= 5 and store.jobs.get(succeeded.id).webhook.delivered_at
    )
    assert sorted((call["data"]["name"], call["type"]) for call in receiver.calls) == [
        ("deleted", "job.cancelled"),
        ("experiment", "job.failed"),
        ("failed", "job.failed"),
        ("lost", "job.failed"),
        ("succeeded", "job.succeeded"),
    ]
    job = store.jobs.get(succeeded.id)
    assert (job.webhook.status, job.webhook.attempts, job.webhook.error) == ("delivered", 1, None)
    assert job.model_id in [call["data"]["model_id"] for call in receiver.calls]


def test_what_a_receiver_answers_decides_the_next_attempt(receiver, ended, send_until, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_ATTEMPTS", 2)
    receiver.answers = {
        "/recovers": [(500, {})],
        "/moved": [(307, {"Location": receiver.url + "/elsewhere"})] * 2,
        "/gone": [(410, {})],
        "/busy": [(429, {"Retry-After": "3600"})],
    }
    recovers, moved, gone, busy = map(ended, receiver.answers)
    send_until(lambda: recovers().delivered_at and moved().status == "failed" and busy().error)
    assert [(each().status, each().attempts) for each in (recovers, moved, gone, busy)] == [
        ("delivered", 2), ("failed", 2), ("failed", 1), ("pending", 1),
    ]  # fmt: skip
    assert "Redirects are not followed" in moved().error
    assert (busy().next_attempt_at - recovers().delivered_at).total_seconds() > 3000
    assert {call["path"] for call in receiver.calls} == set(receiver.answers)
    assert len({call["id"] for call in receiver.calls}) == 4


def test_an_overloaded_endpoint_gets_no_other_call_for_a_while(store, receiver, ended, monkeypatch):
    monkeypatch.setattr(webhooks, "_BREATHER_SECONDS", 3600)
    in_an_hour = formatdate(time.time() + 3600, usegmt=True)
    receiver.answers = {
        "/dated": [(503, {"Retry-After": in_an_hour})],
        "/overloaded": [(502, {})],
        "/broken": [(500, {"Retry-After": "soon"})],
    }
    sender, first = WebhookSender(store.outbox, store.settings), list(map(ended, receiver.answers))
    until(lambda: sender.send_due() or all(each().error or each().delivered_at for each in first))
    assert first[0]().next_attempt_at.timestamp() > time.time() + 3000
    later = [ended(f"{path}?job=2") for path in receiver.answers]
    until(lambda: sender.send_due() or later[2]().delivered_at)
    assert [each().attempts for each in later] == [0, 0, 1]
    clock = SimpleNamespace(time=time.time, monotonic=lambda: time.monotonic() + 3601)
    monkeypatch.setattr(webhooks, "time", clock)
    until(lambda: sender.send_due() or all(each().delivered_at for each in later))


def test_a_slow_receiver_holds_up_no_other_and_is_cut_off(receiver, ended, send_until, monkeypatch):
    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 600)
    slow = ended("/slow")
    send_until(lambda: receiver.calls)
    quick = ended("/quick")
    send_until(lambda: quick().delivered_at)
    assert (slow().attempts, slow().error) == (1, None)
    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 0.3)
    cut_off = ended("/slow")
    assert "No answer came" in send_until(lambda: cut_off().error)


def test_a_call_whose_sender_died_is_made_again(store, ended, send_until):
    state = ended("/")
    (letter,) = store.outbox.claim([job_id for job_id, _ in store.outbox.due()], 0.05)
    send_until(lambda: state().delivered_at)
    store.outbox.retry(letter, "The first sender woke up.")
    assert (state().status, state().attempts, state().error) == ("delivered", 2, None)


def test_only_listed_hosts_are_accepted():
    def accepted(url, hosts="LocalHost, 127.0.0.1:81, [::1]:443"):
        with suppress(InvalidInputError):
            return checked_url(url, Settings(webhook_hosts=hosts, webhook_secret=SECRET))

    good = ["http://localhost:9/a?b", "HTTPS://LOCALHOST", "http://127.0.0.1:81", "https://[::1]"]
    bad = [
        "", "localhost", "ftp://localhost", "http://", "http://localhost:99999", "http://[::1]",
        "http://127.0.0.1", "http://localhost.invalid", "http://localhost@other.invalid",
        "http://user:password@localhost", "http://localhost/\n", "http://\ud800",
    ]  # fmt: skip
    assert [url for url in good + bad if accepted(url)] == good
    assert not accepted(good[0], hosts="")
