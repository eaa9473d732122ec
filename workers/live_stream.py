"""A stream's model in memory: it follows the log, and scores what is to be added to it."""

import json
import time
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.errors import ConflictError, InvalidInputError, SteadygraphError
from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.graphs.schema import Schema
from steadygraph.graphs.storage import load_graph
from steadygraph.graphs.verdicts import allowed_classes
from steadygraph.graphs.wording import listed, quote
from steadygraph.models.serving.live import Events, LiveModel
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
            read = [pair for pair in zip(requests, self._read(requests), strict=True) if pair[1]]
            new = self._without_repeats(turn, read)
            records: list[Record] = []
            for explain, run in groupby(new, key=lambda part: part[0]):
                _, events, theirs = zip(*run, strict=True)
                own = [record for part in theirs for record in part]
                self._decide(turn, Events.joined(list(events)), own, explain)
                records += own
            if records:
                turn.append(records)
                if len(records) >= _EVENTS_FOR_A_NOTE:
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

    def _named(self, events: Events) -> Events:
        """Rows without a column of ids go on counting, as they will in a snapshot."""
        if not self._facts.of_events or self._facts.id_column:
            return events
        first = self._facts.first_number + self._position
        return events.named([str(first + place) for place in range(len(events.ids))])

    def _read(self, requests: list[Sent]) -> list[Events | None]:
        """Together, which is cheaper, unless there is something to tell one of them."""
        try:
            events = self.model.read([row for request in requests for row in request.items])
        except SteadygraphError as error:
            if len(requests) == 1:
                requests[0].outcome = error
                return [None]
        else:
            if len(requests) == 1:
                return [events]
            if not events.warnings:
                ends = np.cumsum([len(request.items) for request in requests]).tolist()
                return [events.take(list(range(*span))) for span in pairwise([0, *ends])]
        return [self._read([request])[0] for request in requests]

    def _without_repeats(
        self, turn: Turn, read: list[tuple[Sent, Any]]
    ) -> list[tuple[bool, Events, list[Record]]]:
        """Gives each request its outcome, whose records of new events are still to be filled.

        Returns, for each that brings any: whether to explain, the new events, and their records.
        """
        column = "node_id" if self._facts.id_column else "key"
        keys = [self._keys(request, events) for request, events in read]
        answered: dict[str, list[Record]] = {}
        for record in turn.find(column, {storable(key) for own in keys for key in own if key}):
            answered.setdefault(record[column], []).append(record)
        new = []
        for (request, events), own in zip(read, keys, strict=True):
            try:
                records, fresh, named = self._match(events, own, answered, column)
            except SteadygraphError as error:
                request.outcome = error
                continue
            answered |= named
            request.outcome = [one for row in records for one in row], events.warnings
            if fresh:
                events = events if len(fresh) == len(own) else events.take(fresh)
                new.append((request.explain, events, [one for at in fresh for one in records[at]]))
        return new

    def _keys(self, request: Sent, events: Events) -> list[str | None]:
        """What tells each row if it comes again: its id, else its place under the request's key."""
        if self._facts.id_column:
            return events.ids
        return [
            f"id {own}" if own is not None else request.key and f"key {request.key} {place}"
            for place, own in enumerate(events.ids)
        ]

    def _match(
        self, events: Events, keys: list[str | None], answered: dict[str, list[Record]], column: str
    ) -> tuple[list[list[Record]], list[int], dict[str, list[Record]]]:
        """The records of each row, the places of the new rows, and those rows' records by key."""
        records, fresh, named = [], [], dict[str, list[Record]]()
        for place, (key, digest) in enumerate(zip(keys, events.digests, strict=True)):
            self._check(events, place)
            if not (own := key and (answered.get(key) or named.get(key))):
                blank = {"key": key if column == "key" else None, "digest": digest}
                own = [dict(blank) for _ in range(self._facts.decisions_per_row)]
                fresh.append(place)
                if key:
                    named[key] = own
            elif own[0]["digest"] != digest:
                what = "Idempotency-Key" if events.ids[place] is None else quote(events.ids[place])
                raise ConflictError(
                    f"Row {place + 1} ({what}) was sent before with other values, and an event "
                    "never changes. Give a new event a new id, and a label as a verdict. Nothing "
                    "was stored.",
                    code="event_changed",
                )
            records.append(own)
        if column == "node_id" and any(known := self.model.knows(list(named))):
            raise ConflictError(
                f"{quote(list(named)[known.index(True)])} is in the graph that the stream began "
                "with, so it has no decision and cannot come again. Nothing was stored.",
                code="duplicate_ids",
            )
        return records, fresh, named

    def _check(self, events: Events, place: int) -> None:
        """Refuses what would spoil every later snapshot, as a stored row is never taken out."""
        facts, own, label = self._facts, events.ids[place], events.labels[place]
        code = "invalid_id"
        if own is None and facts.id_column:
            fault = f"has no {quote(facts.id_column)}, by which an event sent twice is told"
        elif own is not None and (len(own) > _MOST_ID_CHARACTERS or storable(own) != own):
            fault = f"has an id that is not text of up to {_MOST_ID_CHARACTERS} characters"
        elif label is not None and label not in facts.classes:
            code = "unknown_class"
            fault = f"has the label {quote(label)}, but the classes are {listed(facts.classes)}"
        elif facts.dated and events.times[place] > max(time.time(), self.model.now) + _YEAR:
            code, fault = "invalid_time", "is dated more than a year ahead"
        elif facts.dated and events.times[place] < _DAY and self.model.now > _YEAR:
            code, fault = "invalid_time", "is dated 1 January 1970 or before; leave its time out"
        else:
            return
        raise InvalidInputError(f"Row {place + 1} {fault}. Nothing was stored.", code=code)

    def _decide(self, turn: Turn, events: Events, records: list[Record], explain: bool) -> None:
        stream, width = turn.stream, self._facts.decisions_per_row
        is_its_own = stream.fixed_threshold or stream.model_id == self.model_id
        threshold = stream.threshold if is_its_own else self.model.threshold
        times = np.array(events.times)
        if self._facts.of_events and np.isnan(times).all():  # Its rows are timed by their numbers.
            times = self._facts.first_number + self._position + np.arange(len(times), dtype=float)
        moments = (
            np.nan_to_num(times, nan=stream.now) if self._facts.dated else [stream.now] * len(times)
        )
        days = np.clip(np.floor_divide(moments, _DAY), 0, _LAST_DAY).astype(int).tolist()
        shared = {"stream": stream.seq, "created_at": stream.now, "model_id": self.model_id}
        self.is_sound, start = False, 0
        # Drift is kept by day. A late event counts with those around it.
        for day, run in groupby(accumulate(days, max)):
            places = range(start, start := start + len(list(run)))
            part = events if len(places) == len(days) else events.take(list(places))
            scored = self.model.add(self._named(part), explain)
            count, sums = self._drift.get(day, (0, np.float64(0)))
            self._drift[day] = count + len(places), sums + scored.sums
            for at, (node, risk) in enumerate(zip(scored.nodes, scored.risks, strict=True)):
                place, self._position = places[at // width], self._position + 1
                moment = float(times[place])
                records[places.start * width + at].update(
                    shared,
                    position=self._position,
                    node_id=storable(node),
                    time=moment if moment == moment else None,
                    day=days[place],
                    risk=risk,
                    alert=risk is not None and risk >= threshold,
                    threshold=threshold,
                    label=events.labels[place] if width == 1 else None,
                    verdict=self._verdicts.get(node),
                    row=to_json(events.rows[place]),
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
