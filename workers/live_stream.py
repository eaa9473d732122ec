"""A stream's model in memory: it follows the log, and scores what is to be added to it."""

import json
import time
from dataclasses import dataclass
from itertools import accumulate, groupby, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadygraph.errors import ConflictError, InvalidInputError, SteadygraphError
from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.graphs.schema import Schema
from steadygraph.graphs.storage import load_graph
from steadygraph.graphs.verdicts import allowed_classes
from steadygraph.graphs.wording import listed, quote
from steadygraph.models.serving.live import Event, LiveModel
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.store.database import AnyRow
from steadygraph.store.rows import storable, to_json
from steadygraph.store.store import Store
from steadygraph.store.stream_log import Facts, Record, Turn, facts_of

_MOST_ID_CHARACTERS = 500
_LAST_DAY = 2_932_896
"""The last of the year 9999, counted from 1970."""
_DAY, _YEAR = 86_400, 366 * 86_400
_NEARLY_ALL = 0.99
_EVENTS_FOR_A_NOTE, _SECONDS_BETWEEN_NOTES = 100, 3.0
"""Drift is noted with a commit of so many events, and otherwise after so long."""
_EVENTS_FOR_DRIFT, _DAYS_FOR_DRIFT = 1000, 7


@dataclass
class Sent:
    """A request of events, and what becomes of it."""

    items: list[dict[str, Any]]
    explain: bool
    key: str | None
    outcome: tuple[list[Record], list[Any]] | SteadygraphError | None = None
    """Its decisions and warnings, or why it is refused."""


class _New(NamedTuple):
    event: Event
    explain: bool
    records: list[Record]
    """One for each of its decisions, still to be filled."""


class OtherModelError(Exception):
    """The stream has been given another model than the one that is loaded."""


def open_model(store: Store, model_id: str, graph_id: str) -> tuple[LiveModel, Facts]:
    stored = StoredModel.load(store.models.folder(model_id))
    graph = load_graph(store.graphs.folder(graph_id))
    model = LiveModel(stored, graph)
    return model, _facts(stored, graph, model.of_events)


class LiveStream:
    def __init__(self, store: Store, stream: AnyRow, model_id: str, model: LiveModel) -> None:
        """`model` is on the stream's base, as that stood in `stream`."""
        self.stream, self.model_id, self.model = stream, model_id, model
        self.is_sound = True
        """False once it may hold events that the log does not."""
        self._streams = store.streams
        self._facts = facts_of(stream.facts)
        self._position: int = stream.base_position
        self._last_verdict = 0
        self._verdicts: dict[str, str | None] = {}
        self._drift: dict[int, tuple[int, NDArray[np.float64]]] = {}
        self._noted_at = 0.0

    def follow(self) -> None:
        """Take in what others have written. Most of it is read without holding up the stream."""
        self._catch_up(self._streams.find(self.stream.name))
        with self._streams.turn(self.stream) as turn:
            self._follow(turn)
            self._note_drift(turn)

    def is_behind(self, stream: AnyRow) -> bool:
        is_due = time.monotonic() > self._noted_at + _SECONDS_BETWEEN_NOTES
        return stream.head > self._position or (is_due and bool(self._drift))

    def answer(self, requests: list[Sent], even_if_replaced: bool) -> None:
        """Score and store them in one commit. Each is taken or refused as a whole."""
        with self._streams.turn(self.stream) as turn:
            if turn.stream.model_id != self.model_id and not even_if_replaced:
                raise OtherModelError
            self._follow(turn)
            if new := self._without_repeats(turn, self._read(requests)):
                self._decide(turn, new)
                turn.append([record for one in new for record in one.records])
                if len(new) >= _EVENTS_FOR_A_NOTE:
                    self._note_drift(turn)
        self.is_sound = True

    def _follow(self, turn: Turn) -> None:
        self._catch_up(turn.stream)
        if turn.stream.last_verdict == self._last_verdict:
            return
        given = turn.verdicts(self._last_verdict).values()
        if untimed := [row for row in given if row.known_at is None]:
            self.model.label([row.node_id for row in untimed], [row.label for row in untimed])
        if timed := [row for row in given if row.known_at is not None]:
            self.model.label(*map(list, zip(*timed, strict=True)))
        self._verdicts |= {row.node_id: row.label for row in given}
        self._last_verdict = turn.stream.last_verdict

    def _catch_up(self, stream: AnyRow) -> None:
        if stream.head <= self._position or stream.id != self.stream.id:
            return
        for rows in self._streams.rows(stream, self._position, stream.head):
            self.is_sound = False
            self.model.catch_up(self._named(self.model.read(json.loads(f"[{','.join(rows)}]"))))
            self._position += len(rows) * self._facts.decisions_per_row
            self.is_sound = True

    def _named(self, events: list[Event]) -> list[Event]:
        """Rows without a column of ids go on counting, as they will in a snapshot."""
        if not self._facts.of_events or self._facts.id_column:
            return events
        first = self._facts.first_number + self._position
        return [event._replace(id=str(number)) for number, event in enumerate(events, first)]

    def _read(self, requests: list[Sent]) -> list[tuple[Sent, list[Event]]]:
        """Together, which is cheaper, unless there is something to tell one of them."""
        try:
            events = self.model.read([row for request in requests for row in request.items])
        except SteadygraphError as error:
            if len(requests) == 1:
                requests[0].outcome = error
                return []
        else:
            if len(requests) == 1 or not events[0].warnings:
                rest = iter(events)
                return [(request, list(islice(rest, len(request.items)))) for request in requests]
        return [pair for request in requests for pair in self._read([request])]

    def _without_repeats(self, turn: Turn, read: list[tuple[Sent, list[Event]]]) -> list[_New]:
        """Also gives each request its outcome."""
        column = "node_id" if self._facts.id_column else "key"
        keys = [self._keys(request, events) for request, events in read]
        answered: dict[str, list[Record]] = {}
        for record in turn.find(column, {storable(key) for own in keys for key in own if key}):
            answered.setdefault(record[column], []).append(record)
        new: list[_New] = []
        for (request, events), own in zip(read, keys, strict=True):
            try:
                new += self._match(request, events, own, answered)
            except SteadygraphError as error:
                request.outcome = error
        return new

    def _keys(self, request: Sent, events: list[Event]) -> list[str | None]:
        """What tells each row if it comes again: its id, else its place under the request's key."""
        if self._facts.id_column:
            return [event.id for event in events]
        return [
            f"id {event.id}" if event.id is not None else request.key and f"key {request.key} {at}"
            for at, event in enumerate(events)
        ]

    def _match(
        self,
        request: Sent,
        events: list[Event],
        keys: list[str | None],
        answered: dict[str, list[Record]],
    ) -> list[_New]:
        """Unless it refuses the request, this adds the new rows to `answered`."""
        records, new, named = list[Record](), list[_New](), dict[str, list[Record]]()
        for number, (event, key) in enumerate(zip(events, keys, strict=True), 1):
            self._check(event, number)
            if not (own := key and (answered.get(key) or named.get(key))):
                blank = {"key": None if self._facts.id_column else key, "digest": event.digest}
                own = [dict(blank) for _ in range(self._facts.decisions_per_row)]
                new.append(_New(event, request.explain, own))
                if key:
                    named[key] = own
            elif own[0]["digest"] != event.digest:
                what = "Idempotency-Key" if event.id is None else quote(event.id)
                raise ConflictError(
                    f"Row {number} ({what}) was sent before with other values, and an event "
                    "never changes. Give a new event a new id, and a label as a verdict. Nothing "
                    "was stored.",
                    code="event_changed",
                )
            records += own
        if self._facts.id_column and any(known := self.model.knows(list(named))):
            raise ConflictError(
                f"{quote(list(named)[known.index(True)])} is in the graph that the stream began "
                "with, so it has no decision and cannot come again. Nothing was stored.",
                code="duplicate_ids",
            )
        answered |= named
        request.outcome = records, events[0].warnings
        return new

    def _check(self, event: Event, number: int) -> None:
        """Refuses what would spoil every later snapshot, as a stored row is never taken out."""
        facts, own, label, code = self._facts, event.id, event.label, "invalid_id"
        if own is None and facts.id_column:
            fault = f"has no {quote(facts.id_column)}, by which an event sent twice is told"
        elif own is not None and (len(own) > _MOST_ID_CHARACTERS or storable(own) != own):
            fault = f"has an id that is not text of up to {_MOST_ID_CHARACTERS} characters"
        elif label is not None and label not in facts.classes:
            code = "unknown_class"
            fault = f"has the label {quote(label)}, but the classes are {listed(facts.classes)}"
        elif facts.dated and event.time > max(time.time(), self.model.now) + _YEAR:
            code, fault = "invalid_time", "is dated more than a year ahead"
        elif facts.dated and event.time < _DAY and self.model.now > _YEAR:
            code, fault = "invalid_time", "is dated 1 January 1970 or before; leave its time out"
        else:
            return
        raise InvalidInputError(f"Row {number} {fault}. Nothing was stored.", code=code)

    def _decide(self, turn: Turn, new: list[_New]) -> None:
        stream, facts = turn.stream, self._facts
        is_its_own = stream.fixed_threshold or stream.model_id == self.model_id
        threshold = stream.threshold if is_its_own else self.model.threshold
        times = np.array([one.event.time for one in new])
        if facts.of_events and np.isnan(times).all():  # Its rows are timed by their numbers.
            times = facts.first_number + self._position + np.arange(len(new), dtype=float)
        moments = np.nan_to_num(times, nan=stream.now) if facts.dated else [stream.now] * len(new)
        days = np.clip(np.floor_divide(moments, _DAY), 0, _LAST_DAY).astype(int).tolist()
        shared = {"stream": stream.seq, "created_at": stream.now, "model_id": self.model_id}
        # Drift is kept by day. A late event counts with those around it.
        runs = [(day, one.explain) for day, one in zip(accumulate(days, max), new, strict=True)]
        self.is_sound = False
        for (day, explain), run in groupby(range(len(new)), runs.__getitem__):
            places = list(run)
            scored = self.model.add(self._named([new[at].event for at in places]), explain)
            count, sums = self._drift.get(day, (0, np.float64(0)))
            self._drift[day] = count + len(places), sums + scored.sums
            blanks = ((place, record) for place in places for record in new[place].records)
            for at, (place, record) in enumerate(blanks):
                node, risk, event = scored.nodes[at], scored.risks[at], new[place].event
                self._position += 1
                record.update(
                    shared,
                    position=self._position,
                    node_id=storable(node),
                    time=None if np.isnan(times[place]) else float(times[place]),
                    day=days[place],
                    risk=risk,
                    alert=risk is not None and risk >= threshold,
                    threshold=threshold,
                    label=event.label,
                    verdict=self._verdicts.get(node),
                    row=to_json(event.row),
                    explanation=to_json(scored.explanations[at]) if explain else None,
                )

    def _note_drift(self, turn: Turn) -> None:
        """Not for each event, as the sums are long. What a crash loses only thins the sample."""
        waiting, self._drift, self._noted_at = self._drift, {}, time.monotonic()
        if turn.stream.model_id != self.model_id:
            return
        for day, (count, sums) in sorted(waiting.items()):
            rows = list(turn.drift_sums(self.model_id, day, _DAYS_FOR_DRIFT))
            if rows and rows[0].day == day:
                count, sums = count + rows[0].events, sums + json.loads(rows.pop(0).sums)
            recent_count, recent = count, sums
            for row in rows:
                if recent_count < _EVENTS_FOR_DRIFT:
                    recent_count, recent = recent_count + row.events, recent + json.loads(row.sums)
            turn.note_drift(
                day,
                self.model.drift(recent),
                model_id=self.model_id,
                events=count,
                drift=to_json(self.model.drift(sums)),
                sums=to_json(sums.tolist()),
            )


def _facts(model: StoredModel, graph: Graph, of_events: bool) -> Facts:
    columns, positive, ripening = (
        Schema.of(graph).events,
        model.positive_class,
        model.classifier.ripening,
    )
    assert positive is not None
    events = np.zeros(graph.node_count, bool)
    if columns and of_events and (types := graph.node_types):
        events = types.codes == types.names.index(columns.noun)
    times = graph.node_times if of_events else graph.edges.times
    clock = np.nan if times is None else np.fmax.reduce(times, initial=np.nan)
    classes = allowed_classes(graph.classes) or list(model.classes)
    others = [name for name in graph.classes if name != positive]
    labels_all = events.any() and np.mean(graph.labels[events] != UNLABELLED) >= _NEARLY_ALL
    return Facts(
        of_events=of_events,
        id_column=columns.id if columns and of_events else None,
        first_number=int(events.sum()),
        dated=graph.dated,
        clock=None if np.isnan(clock) else clock,
        classes=classes,
        positive_class=positive,
        label_delay=ripening.delay if ripening else 0,
        silent_class=others[0] if ripening and labels_all and len(others) == 1 else None,
    )
