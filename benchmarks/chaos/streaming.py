"""Events, verdicts and promotions through two APIs, and whether each answer still holds."""

import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from steadygraph.client import Client
from steadygraph.errors import ConflictError, UnavailableError
from steadygraph.ingest.example import generate_example

_UPLOADED = 2000
_EVENTS_BETWEEN_RETRAININGS = 1000
_MOST_IN_A_REQUEST = 30
_TOLERANCE = 0.001
_ANSWER = ("id", "risk", "alert", "threshold", "model_id")


class Sender:
    """Replays the example's payments. What got no answer is sent again, to either API."""

    def __init__(self, clients: Sequence[Client]) -> None:
        self._clients = clients
        table = generate_example().payments.drop_nulls("is_fraud")
        graph = clients[0].upload(events=table.head(_UPLOADED))
        job = clients[0].train(graph, model="trees", params={"epochs": 30}, progress=False)
        self.stream = clients[0].create_stream("chaos", str(job.model_id))
        self._table = table.tail(-_UPLOADED)
        self._steps: list[Callable[[Client], object]] = []
        self._sent = 0
        self._answers: list[tuple[Any, ...]] = []
        self._verdicts: dict[str, str] = {}

    def act(self, rng: random.Random) -> None:
        if not self._steps:
            self._plan(rng)
        with suppress(UnavailableError):
            while self._steps:
                self._steps[0](rng.choice(self._clients))
                del self._steps[0]

    def _plan(self, rng: random.Random) -> None:
        rows = self._table.slice(self._sent, rng.randint(1, _MOST_IN_A_REQUEST))
        before, self._sent = self._sent, self._sent + rows.height
        reviewed = rows.filter((pl.col("is_fraud") == 1) | (pl.int_range(pl.len()) % 3 == 0))
        verdicts = {node: str(label) for node, label in reviewed["payment_id", "is_fraud"].rows()}

        def send(client: Client) -> None:
            self._answers += client.send_events(self.stream, rows.drop("is_fraud"))[_ANSWER].rows()

        def judge(client: Client) -> None:
            client.add_verdicts(self.stream, verdicts)
            self._verdicts |= verdicts

        def retrain(client: Client) -> None:
            with suppress(ConflictError):
                client.retrain(self.stream)

        self._steps = [send, send, judge] if rows.height else []
        if before // _EVENTS_BETWEEN_RETRAININGS < self._sent // _EVENTS_BETWEEN_RETRAININGS:
            self._steps.append(retrain)

    def summary(self) -> str:
        promotions = len(self._clients[0].stream_history(self.stream)) - 1
        return f"{self._sent:,}, {len(self._verdicts):,}, {promotions}"

    def wrongs(self) -> dict[str, int]:
        client = self._clients[0]
        retrainings = [job for job in client.jobs() if job.name == "Retraining of chaos"]
        promoted = [
            job.id
            for job in retrainings
            if (found := client.result(client.wait(job, progress=False)).comparison)
            and found.promoted
        ]
        changes = [change.job_id for change in client.stream_history(self.stream)[1:]]
        log, snapshot = client.decisions(self.stream), client.snapshot(self.stream)
        unlike = 0
        # A predict job tests on the events that have a verdict, and so scores those without any.
        for (model_id,), own in log.filter(pl.col("label").is_null()).group_by("model_id"):
            batch = client.nodes(client.predict(str(model_id), snapshot, progress=False))
            both = own.select("id", "risk").join(batch.select("id", batch="risk"), "id", "left")
            gaps = both.select((pl.col("risk") - pl.col("batch")).abs().fill_null(1)).to_series()
            unlike += int((gaps > _TOLERANCE).sum())
        answered, kept = set(self._answers), set(log[_ANSWER].rows())
        labels = dict(log["id", "label"].rows())
        return {
            "Answered events lost or changed": len(answered - kept),
            "Events doubled": log.height - log["id"].n_unique(),
            "Events scored unlike a batch job": unlike,
            "Verdicts on events lost": len(self._verdicts.items() - labels.items()),
            "Promotions lost or doubled": int(sorted(promoted) != sorted(map(str, changes))),
        }
