"""Jobs on three workers and a stream on two APIs, while processes are killed at random.

python -m benchmarks.chaos [--jobs 200] [--database-url URL] [--redis | --broker-url URL]

It starts its own APIs and workers on loopback, and signals only those. Without URLs they use the
embedded stores; a database that is given must be empty. --redis starts a Redis, and kills it too.
"""

import argparse
import random
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from typing import Any

import polars as pl

from benchmarks.chaos.cluster import API_FAULTS, WORKERS, Cluster, running, wait_for_workers
from benchmarks.chaos.streaming import Sender
from benchmarks.chaos.traffic import Receiver, Reviewer
from benchmarks.report import hardware, table
from steadygraph.client import Client
from steadygraph.errors import UnavailableError
from steadygraph.ingest.example import generate_example
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.schemas.jobs import FINAL_STATUSES, Job

SEEDS = 5
JOBS_BETWEEN_FAULTS = 18
EVENTS_BETWEEN_FAULTS = 500
PATIENCE_SECONDS = 600
"""For the next job to end."""
_EPOCHS = {"params": {"epochs": 50}}
_PLAN = {"models": ["gcn"], "conditions": ["clean"], "seeds": 3, "params": {"epochs": 20}}
MIX: list[dict[str, Any]] = [
    *({"model": "dgnn", "seed": seed, **_EPOCHS} for seed in range(SEEDS)),
    {"model": "trees", **_EPOCHS},
    {"kind": "detect"},
    {"model": "dgnn", "replicas": 2, **_EPOCHS},
    {"kind": "experiment", "experiment": _PLAN},
    {"model": "auto", "params": {"epochs": 30, "time_budget_seconds": 3600}},
]
WAVE = 2 * len(MIX)


def wreak_havoc(
    cluster: Cluster,
    client: Client,
    reviewer: Reviewer,
    sender: Sender,
    count: int,
    webhook_url: str,
) -> tuple[Counter[str], list[Job]]:
    """Strike until every job is final, and the stream has gone over to a new model.

    Returns the faults, and each job as it was last seen. Jobs come in waves, so that faults also
    strike workers that are idle.
    """
    rng, faults, graph = random.Random(0), Counter[str](), reviewer.versions[0]
    final: list[Job] = []
    wave: list[Job] = []
    strike_at, give_up_at = 1, time.monotonic() + PATIENCE_SECONDS
    sender.start()
    stream_faults = 0
    while (len(final) < count or sender.awaits_promotion) and time.monotonic() < give_up_at:
        time.sleep(rng.uniform(0.1, 0.6))
        cluster.heal()
        reviewer.act(rng)
        with suppress(UnavailableError):
            while (number := len(final) + len(wave)) < count and (number % WAVE or not wave):
                # With its key, a submission whose answer was lost can be repeated.
                fields = MIX[number % len(MIX)] | {"webhook_url": webhook_url, "verdicts": 0}
                wave.append(client.submit(graph, idempotency_key=str(number), **fields))
            while wave and (job := client.job(wave[0])).status in FINAL_STATUSES:
                final, wave, give_up_at = (
                    [*final, job],
                    wave[1:],
                    time.monotonic() + PATIENCE_SECONDS,
                )
                if len(final) % 100 == 0:
                    print(f"{len(final)} jobs, {faults.total()} faults", file=sys.stderr)
        # Paced by progress, so that a slow machine meets as many faults as a fast one.
        if strike_at <= len(final) < count:
            fault = cluster.faults[(faults.total() - stream_faults) % len(cluster.faults)]
            cluster.strike(fault, rng)
            faults[fault] += 1
            strike_at = len(final) + rng.randint(1, min(JOBS_BETWEEN_FAULTS, 1 + count // 6))
        if stream_faults < sender.sent // EVENTS_BETWEEN_FAULTS:
            stream_faults += 1
            cluster.strike(fault := API_FAULTS[stream_faults % len(API_FAULTS)], rng)
            faults[fault] += 1
    sender.stop()
    return faults, final + wave


def _state(job: Job) -> Job:
    return job.model_copy(update={"webhook": None})  # Delivery comes afterwards.


def _with_webhooks(client: Client) -> list[Job]:
    """All but those of the stream."""
    return [job for job in client.jobs() if job.config.webhook_url]


def count_wrongs(cluster: Cluster, client: Client, submitted: list[Job]) -> dict[str, int]:
    jobs = [client.job(job) for job in submitted]
    succeeded = [job for job in jobs if job.status == "succeeded"]
    of_leaders = (entry for entry in cluster.log() if "replica" not in entry)
    endings = Counter(e["job_id"] for e in of_leaders if e.get("ending") == "succeeded")
    models = Counter(model.job_id for model in client.models())
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    for job in succeeded:
        if job.kind == "experiment":
            content = client.result(job).model_dump_json(include={"experiment": {"finished_runs"}})
        else:
            tables = (client.nodes(job).drop("new_alert"), client.history(job))
            content = str(hash(tuple(pl.DataFrame(table).write_json() for table in tables)))
        outcomes[job.config.model_dump_json()][content] += 1
    return {
        "Lost (never final)": sum(job.status not in FINAL_STATUSES for job in jobs),
        "Submitted twice": len(_with_webhooks(client)) - len(jobs),
        "Final state changed": sum(
            seen.status in FINAL_STATUSES and _state(seen) != _state(job)
            for seen, job in zip(submitted, jobs, strict=True)
        ),
        "Finished twice": sum(max(endings[job.id], models[job.id]) > 1 for job in jobs),
        "Rows or curves unlike others of their config": sum(
            same.total() - max(same.values()) for same in outcomes.values()
        ),
    }


def await_webhooks(client: Client) -> list[Job]:
    deadline = time.monotonic() + 120
    while True:
        jobs = _with_webhooks(client)
        is_pending = any(job.webhook and job.webhook.status == "pending" for job in jobs)
        if not is_pending or time.monotonic() > deadline:
            return jobs
        time.sleep(1)


def cancel_seconds(cluster: Cluster, client: Client, graph: GraphInfo) -> float:
    """From sending the cancel to the start of the first half second in which no trainer works."""
    job = client.submit(graph, model="airgnn", params={"epochs": 1_000_000, "patience": None})
    while not client.job(job).progress.epoch:
        time.sleep(0.05)
    asked = busy_at = time.monotonic()
    client.cancel(job)
    used = cluster.trainer_cpu_seconds()
    while time.monotonic() - busy_at < 0.5:
        time.sleep(0.02)
        if (now_used := cluster.trainer_cpu_seconds()) > used + 0.015:
            used, busy_at = now_used, time.monotonic()
    return busy_at - asked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--database-url")
    parser.add_argument("--broker-url")
    parser.add_argument("--redis", action="store_true")
    arguments, receiver = parser.parse_args(), Receiver()
    with running(
        arguments.redis,
        database_url=arguments.database_url,
        broker_url=arguments.broker_url,
        webhook_hosts=receiver.host,
    ) as (cluster, clients):
        client, example = clients[0], generate_example()
        graph = client.upload(example.nodes, example.edges)
        cancels = [cancel_seconds(cluster, client, graph) for _ in range(5)]
        for job in client.jobs():
            client.delete_job(job)
        reviewer, url = Reviewer(client, graph, example.new_edges), f"http://{receiver.host}"
        sender = Sender(clients)
        faults, submitted = wreak_havoc(cluster, client, reviewer, sender, arguments.jobs, url)
        wait_for_workers(cluster, clients)
        wrongs = count_wrongs(cluster, client, submitted)
        jobs = await_webhooks(client)
        wrongs |= reviewer.wrongs() | receiver.wrongs(jobs) | sender.wrongs()
        streamed = sender.summary()
    causes = Counter(job.error.code for job in jobs if job.error)
    rows = {
        "Faults": ", ".join(f"{fault} {count}" for fault, count in faults.items()),
        "Succeeded": sum(job.status == "succeeded" for job in jobs),
        "Failed": ", ".join(f"{code} {count}" for code, count in causes.items()) or 0,
        "Needed more than one attempt": sum(job.attempt > 1 for job in jobs),
        "Verdicts and appends accepted": f"{len(reviewer.accepted)}, {len(reviewer.versions) - 1}",
        "Events, verdicts and promotions of the stream": streamed,
        **wrongs,
        "Cancel to idle trainer, slowest of 5": f"{max(cancels):.2f} s",
    }
    print(table((f"{len(submitted)} jobs, {WORKERS} workers", ""), rows.items()))
    print(hardware())
    sys.exit(any(wrongs.values()))


if __name__ == "__main__":
    main()
