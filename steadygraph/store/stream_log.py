"""Writing a stream's log. Whoever has the stream's turn sees all of it, and alone adds to it."""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, bindparam, case, delete, func, insert, select, update

from steadygraph.errors import NotFoundError
from steadygraph.store.database import NOW, AnyRow, Database
from steadygraph.store.outbox import announce_alerts
from steadygraph.store.rows import to_json
from steadygraph.store.tables import (
    TALLIES,
    decisions,
    stream_days,
    stream_drift,
    streams,
    verdicts,
)
from steadygraph.store.verdicts import timed_log

Record = dict[str, Any]
"""A row of `decisions`."""

_IDS_IN_A_QUERY = 10_000
_ROWS_OF_THE_CLOCK = 1000

# These run for every event, and building a statement takes longer than running it.
STATE = select(
    streams,
    NOW.label("now"),
    select(func.coalesce(func.max(verdicts.c.seq), 0)).scalar_subquery().label("last_verdict"),
).where(streams.c.id == bindparam("which"))
_ADVANCE = update(streams).where(streams.c.seq == bindparam("which")).values(head=bindparam("to"))
_INSERT = insert(decisions)
_FIND = {
    column: select(decisions).where(
        decisions.c.stream == bindparam("which"),
        decisions.c[column].in_(bindparam("ids", expanding=True)),
        decisions.c[column].is_not(None),  # Or SQLite would not use the partial index.
    )
    for column in ("node_id", "key")
}
_LATEST = bindparam("time", type_=stream_days.c.latest.type)
_TALLY = (
    update(stream_days)
    .where(stream_days.c.stream == bindparam("which"), stream_days.c.day == bindparam("on"))
    .values({name: stream_days.c[name] + bindparam(f"more_{name}") for name in TALLIES})
    .values(latest=case((stream_days.c.latest < _LATEST, _LATEST), else_=stream_days.c.latest))
)


class Facts(BaseModel):
    """What a stream's first model and graph say of it. This never changes."""

    of_events: bool
    """Otherwise a row is an edge, with a decision on each end."""
    id_column: str | None
    first_number: int
    """The id of its first event, where rows are numbered."""
    dated: bool
    clock: float | None
    """The time of the graph's latest event."""
    classes: list[str]
    positive_class: str
    label_delay: float
    silent_class: str | None
    """What an event without a label is taken for once it is ripe, if the upload labelled all."""

    @property
    def decisions_per_row(self) -> int:
        return 1 if self.of_events else 2


facts_of = lru_cache(256)(Facts.model_validate_json)


def no_stream(name: str) -> NotFoundError:
    return NotFoundError(f"No stream is called {name[:200]!r}. GET /v1/streams lists them.")


def clock_of(connection: Connection, stream: AnyRow) -> float | None:
    """How far its events have come. Only the latest count, or one wrong date would stick."""
    latest = select(func.max(decisions.c.time)).where(
        decisions.c.stream == stream.seq, decisions.c.position > stream.head - _ROWS_OF_THE_CLOCK
    )
    if (facts := facts_of(stream.facts)).dated:  # Or verdicts would wait for a date to come.
        latest = latest.where(decisions.c.time < NOW + 86_400)
    time: float | None = connection.scalar(latest)
    return facts.clock if time is None else time


class Turn:
    def __init__(self, database: Database, connection: Connection, stream: AnyRow) -> None:
        self.stream = stream
        self.facts = facts_of(stream.facts)
        self._database = database
        self._connection = connection

    def clock(self) -> float | None:
        return clock_of(self._connection, self.stream)

    def verdicts(self, after: int) -> dict[str, AnyRow]:
        """The last entry on each node, of those whose `seq` is higher."""
        rows = self._connection.execute(timed_log(self.stream.base_id, after))
        return {row.node_id: row for row in rows}

    def find(self, column: str, values: Collection[str]) -> list[Record]:
        """The decisions with one of these in `node_id` or `key`, in order."""
        ids, found = list(values), list[Record]()
        for at in range(0, len(ids), _IDS_IN_A_QUERY):
            wanted = {"which": self.stream.seq, "ids": ids[at : at + _IDS_IN_A_QUERY]}
            found += map(dict, self._connection.execute(_FIND[column], wanted).mappings())
        return sorted(found, key=lambda record: record["position"])

    def append(self, records: Sequence[Record]) -> None:
        stream, connection = self.stream, self._writer
        to = stream.head + len(records)
        if not connection.execute(_ADVANCE, {"which": stream.seq, "to": to}).rowcount:
            raise no_stream(stream.name)
        connection.execute(_INSERT, records)
        self._tally(records, ())
        if stream.webhook_url:
            alerts = [
                answer_of(one) | {"row": json.loads(one["row"])} for one in records if one["alert"]
            ]
            announce_alerts(connection, stream, alerts)

    def settle(self) -> None:
        """Enter the latest verdicts in the decisions that they are about, and in their days."""
        stream = self._connection.execute(STATE, {"which": self.stream.id}).first() or self.stream
        if not (given := self.verdicts(stream.settled)):
            return
        before = self.find("node_id", given)
        after = [record | {"verdict": given[record["node_id"]].label} for record in before]
        own = update(streams).where(streams.c.seq == stream.seq)
        self._writer.execute(own.values(settled=stream.last_verdict))
        if after:
            change = update(decisions).values(verdict=bindparam("given"))
            change = change.where(
                decisions.c.stream == stream.seq, decisions.c.position == bindparam("at")
            )
            self._writer.execute(
                change, [{"at": record["position"], "given": record["verdict"]} for record in after]
            )
            self._tally(after, before)

    def drift_sums(self, model_id: str, day: int, days: int) -> Sequence[AnyRow]:
        """Of this day and the ones before it, the latest first."""
        rows = stream_drift.c
        query = select(rows.day, rows.events, rows.sums).where(
            rows.stream == self.stream.seq, rows.model_id == model_id, rows.day <= day
        )
        return self._connection.execute(query.order_by(rows.day.desc()).limit(days)).all()

    def note_drift(self, day: int, latest: Any, **of_the_day: Any) -> None:
        seq, connection = self.stream.seq, self._writer
        own = update(streams).where(streams.c.seq == seq).values(drift=to_json(latest))
        if connection.execute(own).rowcount:
            its_row = (stream_drift.c.stream == seq) & (stream_drift.c.day == day)
            connection.execute(delete(stream_drift).where(its_row))
            connection.execute(insert(stream_drift).values(stream=seq, day=day, **of_the_day))

    @cached_property
    def _writer(self) -> Connection:
        self._database.start_writing(self._connection)
        return self._connection

    def _tally(self, added: Sequence[Record], removed: Sequence[Record]) -> None:
        days: dict[int, list[int]] = defaultdict(lambda: [0] * len(TALLIES))
        latest: dict[int, float] = {}
        for sign, records in ((1, added), (-1, removed)):
            for record in records:
                day = record["day"]
                sums = days[day]
                for place, counts in enumerate(_counts(record, self.facts)):
                    sums[place] += sign * counts
                if record["time"] is not None:
                    latest[day] = max(record["time"], latest.get(day, -math.inf))
        for day, sums in days.items():
            more = {f"more_{name}": count for name, count in zip(TALLIES, sums, strict=True)}
            more |= {"which": self.stream.seq, "on": day}
            if not self._writer.execute(_TALLY, {**more, "time": latest.get(day)}).rowcount:
                row = {"stream": self.stream.seq, "day": day, "latest": latest.get(day)}
                self._writer.execute(
                    insert(stream_days), row | dict(zip(TALLIES, sums, strict=True))
                )


def _counts(record: Record, facts: Facts) -> tuple[bool, ...]:
    """What a decision adds to each of `TALLIES`."""
    alert, verdict, label = record["alert"], record["verdict"], record["label"]
    positive = (label if verdict is None else verdict) == facts.positive_class
    settled = positive or verdict is not None
    ripens = not settled and (label or facts.silent_class) is not None
    return True, alert, alert and settled, alert and positive, alert and ripens, positive > alert


def answer_of(record: Mapping[str, Any]) -> dict[str, Any]:
    """A `Decision`."""
    explanation = record["explanation"]
    return {
        "id": record["node_id"],
        "risk": record["risk"],
        "alert": record["alert"],
        "threshold": record["threshold"],
        "model_id": record["model_id"],
        "explanation": explanation and json.loads(explanation),
    }
