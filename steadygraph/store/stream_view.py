"""What users read of a stream: its figures, its decisions and its history."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, timedelta
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, func, select, true

from steadygraph.config.times import shown_span
from steadygraph.errors import NotFoundError
from steadygraph.graphs.edge_records import shown_times
from steadygraph.schemas.common import Page
from steadygraph.schemas.streams import (
    SHOWN_DAYS,
    DecisionFilter,
    RecordedDecision,
    Stream,
    StreamChange,
    StreamDay,
)
from steadygraph.store.database import AnyRow, Database
from steadygraph.store.retraining import unfinished_retraining
from steadygraph.store.rows import storable, to_time
from steadygraph.store.stream_log import Facts, answer_of, clock_of, facts_of
from steadygraph.store.streams import Streams
from steadygraph.store.tables import (
    TALLIES,
    decisions,
    stream_changes,
    stream_days,
    stream_drift,
)
from steadygraph.store.verdicts import count_verdicts, timed_log

_ROWS = decisions.c
_ORDERS: dict[str, tuple[Any, ...]] = {
    "created_at": (_ROWS.position,),
    "-created_at": (_ROWS.position.desc(),),
    "risk": (_ROWS.risk.asc().nulls_last(), _ROWS.position),
    "-risk": (_ROWS.risk.desc().nulls_last(), _ROWS.position),
}


class StreamView:
    def __init__(self, database: Database, streams: Streams) -> None:
        self._database = database
        self._streams = streams

    def all(self) -> list[Stream]:
        found = []
        for stream in self._streams.all():
            with suppress(NotFoundError):  # Deleted this moment.
                found.append(self.figures(stream))
        return found

    def figures(self, stream: AnyRow) -> Stream:
        self._settle(stream)
        facts, seq = facts_of(stream.facts), stream.seq
        its_drift = (stream_drift.c.stream == seq) & (stream_drift.c.day == stream_days.c.day)
        query = select(stream_days, stream_drift.c.drift).outerjoin(stream_drift, its_drift)
        query = query.where(stream_days.c.stream == seq).order_by(stream_days.c.day)
        with self._database.reading() as connection:
            rows, clock = connection.execute(query).all(), clock_of(connection, stream)
            verdicts = count_verdicts(connection, stream.base_id)
            retraining = connection.scalar(unfinished_retraining(seq))
        days, total = [], Counter[str]()
        for place, row in enumerate(rows):
            ripe = clock is None or row.latest is None or row.latest + facts.label_delay <= clock
            ripe |= not facts.label_delay
            counts = {name: getattr(row, name) for name in TALLIES}
            counts["settled_alerts"] += row.unripe_alerts if ripe else 0
            total.update(counts)
            if place >= len(rows) - SHOWN_DAYS:
                day = date(1970, 1, 1) + timedelta(row.day)
                days.append(StreamDay(day=day, ripe=ripe, **_figures(counts, row.drift, facts)))
        return Stream(
            **{name: getattr(stream, name) for name in _SHOWN_AS_STORED},
            **_figures(total, stream.drift, facts),
            scores="events" if facts.of_events else "accounts",
            classes=facts.classes,
            positive_class=facts.positive_class,
            label_delay=shown_span(facts.label_delay, facts.dated) if facts.label_delay else None,
            verdicts=verdicts,
            retraining=retraining,
            created_at=to_time(stream.created_at),
            days=days,
        )

    def decisions(
        self, stream: AnyRow, wanted: DecisionFilter, cursor: int, limit: int
    ) -> Page[RecordedDecision]:
        """In the log's order the cursor is a position, so new events do not shift the pages."""
        self._settle(stream)
        conditions = list(_conditions(wanted))
        query = select(decisions).where(
            _ROWS.stream == stream.seq, _ROWS.position <= stream.head, *conditions
        )
        total = stream.head
        if conditions:
            total = self._database.read(query.with_only_columns(func.count(_ROWS.position)))[0][0]
        if by_risk := "risk" in wanted.sort:
            query = query.offset(cursor)
        elif cursor:
            is_rising = wanted.sort == "created_at"
            query = query.where(_ROWS.position > cursor if is_rising else _ROWS.position < cursor)
        rows = self._database.read(query.order_by(*_ORDERS[wanted.sort]).limit(limit + 1))
        following = None
        if len(rows) > limit:
            rows = rows[:limit]
            following = str(cursor + limit if by_risk else rows[-1].position)
        times = np.array([row.time for row in rows], float)
        items = [
            RecordedDecision(
                **answer_of(row._asdict()),
                position=row.position,
                created_at=to_time(row.created_at),
                time=time,
                label=row.label if row.verdict is None else row.verdict,
                row=json.loads(row.row),
            )
            for row, time in zip(
                rows, shown_times(times, facts_of(stream.facts).dated), strict=True
            )
        ]
        return Page(items=items, total=total, next_cursor=following)

    def history(self, stream: AnyRow) -> list[StreamChange]:
        query = select(stream_changes).where(stream_changes.c.stream == stream.seq)
        return [
            StreamChange(
                **row._asdict() | {"created_at": to_time(row.created_at)},
                by=row.author,
                why=row.reason,
            )
            for row in self._database.read(query.order_by(stream_changes.c.seq))
        ]

    def _settle(self, stream: AnyRow) -> None:
        """On reading, as verdicts also reach a stream from the graphs that it came from."""
        if self._database.read(timed_log(stream.base_id, stream.settled).limit(1)):
            with self._streams.turn(stream) as turn:
                turn.settle()


_SHOWN_AS_STORED = ("name", "model_id", "threshold", "fixed_threshold", "graph_id", "webhook_url")


def _figures(counts: Mapping[str, int], drift: str | None, facts: Facts) -> dict[str, Any]:
    decided, settled = counts["decisions"], counts["settled_alerts"]
    return {
        **{name: counts[name] for name in TALLIES},
        "events": decided // facts.decisions_per_row,
        "alert_rate": counts["alerts"] / decided if decided else None,
        "precision": counts["confirmed_alerts"] / settled if settled else None,
        "drift": json.loads(drift or "[]"),
    }


def _conditions(wanted: DecisionFilter) -> Iterator[ColumnElement[bool]]:
    if wanted.id is not None:
        yield _ROWS.node_id.in_([storable(node) for node in wanted.id])
    if wanted.alert is not None:
        yield _ROWS.alert == true() if wanted.alert else ~_ROWS.alert
    if wanted.labelled is not None:
        label = func.coalesce(_ROWS.verdict, _ROWS.label)
        yield label.is_not(None) if wanted.labelled else label.is_(None)
    if (since := wanted.since) is not None:
        # Times are shown to the millisecond, and one copied from a decision must find it.
        yield _ROWS.created_at >= since.replace(tzinfo=since.tzinfo or UTC).timestamp() - 0.0005
