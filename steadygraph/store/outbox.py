"""Webhooks that wait to be sent. Each is written in the transaction that it reports."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from steadygraph.store.database import NOW, AnyRow, Database
from steadygraph.store.job_view import ONE_JOB, to_job
from steadygraph.store.rows import new_id, storable, to_json, to_time
from steadygraph.store.tables import jobs, webhooks

MAX_ATTEMPTS = 26
"""About three days."""
LONGEST_PAUSE_SECONDS = 6 * 3600
_ALERTS_IN_A_LETTER = 100
_SENT_FIELDS = {
    "id", "name", "kind", "graph_id", "status", "error", "model_id", "created_at", "started_at",
    "finished_at",
}  # fmt: skip


@dataclass(frozen=True)
class Letter:
    job_id: str
    url: str
    body: str
    attempt: int


def announce_end(connection: Connection, job_id: str) -> None:
    job = to_job(connection.execute(ONE_JOB, {"id": job_id}).one())
    if url := job.config.webhook_url:
        data = job.model_dump(mode="json", include=_SENT_FIELDS)
        event = {"type": f"job.{job.status}", "timestamp": data["finished_at"], "data": data}
        connection.execute(
            insert(webhooks).values(job_id=job_id, url=url, body=to_json(event), due_at=NOW)
        )


def announce_alerts(connection: Connection, stream: AnyRow, alerts: Sequence[Any]) -> None:
    timestamp = to_time(stream.now).isoformat().replace("+00:00", "Z")
    for start in range(0, len(alerts), _ALERTS_IN_A_LETTER):
        data = {"stream": stream.name, "items": alerts[start : start + _ALERTS_IN_A_LETTER]}
        body = to_json({"type": "stream.alerts", "timestamp": timestamp, "data": data})
        letter = {"job_id": new_id("a"), "url": stream.webhook_url, "body": body, "due_at": NOW}
        connection.execute(insert(webhooks).values(letter))


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def due(self) -> list[tuple[str, str]]:
        """The job and the URL of each, those that have waited longest first."""
        query = select(webhooks.c.job_id, webhooks.c.url).where(webhooks.c.due_at <= NOW)
        return [(row[0], row[1]) for row in self._database.read(query.order_by(webhooks.c.due_at))]

    def claim(self, job_ids: Sequence[str], seconds: float) -> list[Letter]:
        """Those that no other sender has taken. Unless settled in time, they fall due again."""
        claim = (
            update(webhooks)
            .where(webhooks.c.job_id.in_(job_ids), webhooks.c.due_at <= NOW)
            .values(due_at=NOW + seconds, attempts=webhooks.c.attempts + 1)
            .returning(*webhooks.c["job_id", "url", "body", "attempts"])
        )
        with self._database.write() as connection:
            return [Letter(*row) for row in connection.execute(claim)]

    def delivered(self, letter: Letter) -> None:
        self._settle(letter, due_at=None, delivered_at=NOW, error=None)

    def retry(self, letter: Letter, error: str, at_least_seconds: float = 0) -> None:
        """Pauses double from a second, with jitter so that a backlog does not return at once."""
        if letter.attempt >= MAX_ATTEMPTS:
            return self.give_up(letter, error)
        pause = max(2 ** (letter.attempt - 1) * random.uniform(0.8, 1.2), at_least_seconds)
        due_at = NOW + min(pause, LONGEST_PAUSE_SECONDS)
        return self._settle(letter, due_at=due_at, error=storable(error))

    def give_up(self, letter: Letter, error: str) -> None:
        self._settle(letter, due_at=None, error=storable(error))

    def _settle(self, letter: Letter, **values: Any) -> None:
        its_row = webhooks.c.job_id == letter.job_id
        job_is_gone = ~select(jobs.c.seq).where(jobs.c.id == letter.job_id).exists()
        with self._database.write() as connection:
            latest = update(webhooks).where(its_row, webhooks.c.attempts == letter.attempt)
            connection.execute(latest.values(values))
            connection.execute(
                delete(webhooks).where(its_row, webhooks.c.due_at.is_(None), job_is_gone)
            )
