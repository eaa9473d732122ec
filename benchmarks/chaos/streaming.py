"""Events, verdicts and promotions through two APIs, and whether each answer still holds."""

import random
import threading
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
_FEWEST_AFTER_A_PROMOTION = 300
_TREES: dict[str, Any] = {"model": "trees", "params": {"epochs": 30}, "label_delay": 0}
_TOLERANCE = 0.001
_ANSWER = ("id", "risk", "alert", "threshold", "model_id")


class Sender(threading.Thread):
    """Replays the example's payments. What got no answer is sent again, to either API.

    It has a thread of its own, so that faults strike in the middle of its requests.
    """

    def __init__(self, clients: Sequence[Client]) -> None:
        super().__init__(daemon=True)
        self._clients, client = clients, clients[0]
        table = generate_example().payments.drop_nulls("is_fraud")
        history, self._table = table.head(_UPLOADED), table.tail(-_UPLOADED)
        # The first model learns labels that mean nothing, so that a retraining beats it.
        shuffled = client.upload(events=history.with_columns(pl.col("is_fraud").shuffle(0)))
        job = client.train(shuffled, progress=False, **_TREES)
        self.stream = client.create_stream(
            "chaos", str(job.model_id), client.upload(events=history)
        )
        self.sent = 0
        self._steps: list[Callable[[Client], object]] = []
        self._answers: list[tuple[Any, ...]] = []
        self._verdicts: dict[str, str] = {}
        self._stopping, self._has_ended_well = threading.Event(), False

    @property
    def awaits_promotion(self) -> bool:
        later = sum(answer[-1] != self.stream.model_id for answer in self._answers)
        return self.is_alive() and later < _FEWEST_AFTER_A_PROMOTION

    def run(self) -> None:
        rng = random.Random(0)
        while not self._stopping.wait(rng.uniform(0, 0.3)):
            if not self._steps:
                self._plan(rng)
            with suppress(UnavailableError):
                while self._steps:
                    self._steps[0](rng.choice(self._clients))
                    del self._steps[0]
        self._has_ended_well = True

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def _plan(self, rng: random.Random) -> None:
        rows = self._table.slice(self.sent, rng.randint(1, _MOST_IN_A_REQUEST))
        before, self.sent = self.sent, self.sent + rows.height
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
        if before // _EVENTS_BETWEEN_RETRAININGS < self.sent // _EVENTS_BETWEEN_RETRAININGS:
            self._steps.append(retrain)

    def summary(self) -> str:
        promotions = len(self._clients[0].stream_history(self.stream)) - 1
        return f"{self.sent:,}, {len(self._verdicts):,}, {promotions}"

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
        unlike, compared = 0, set()
        # A predict job tests on the events that have a verdict, and so scores those without any.
        for (model_id,), own in log.filter(pl.col("label").is_null()).group_by("model_id"):
            batch = client.nodes(client.predict(str(model_id), snapshot, progress=False))
            both = own.select("id", "risk").join(batch.select("id", batch="risk"), "id", "left")
            gaps = both.select((pl.col("risk") - pl.col("batch")).abs().fill_null(1)).to_series()
            unlike += int((gaps > _TOLERANCE).sum())
            compared.add(model_id)
        answered, kept = set(self._answers), set(log[_ANSWER].rows())
        labels = dict(log["id", "label"].rows())
        return {
            "The sender met an error": int(not self._has_ended_well),
            "No promoted model's answers to compare": int(len(compared) < 2),
            "Answered events lost or changed": len(answered - kept),
            "Events doubled": log.height - log["id"].n_unique(),
            "Events scored unlike a batch job": unlike,
            "Verdicts on events lost": len(self._verdicts.items() - labels.items()),
            "Promotions lost or doubled": int(sorted(promoted) != sorted(map(str, changes))),
        }
