"""A model at work on a stream: each row is scored, and then counts in the history of the next."""

import hashlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import orjson
from scipy import sparse

from steadygraph.config.params import required
from steadygraph.errors import ConflictError, InvalidInputError
from steadygraph.graphs.features.ages import in_days
from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.meaning import label_column
from steadygraph.graphs.values import categories_of
from steadygraph.graphs.verdicts import own_spellings
from steadygraph.graphs.wording import listed
from steadygraph.ingest.events import EventRows
from steadygraph.models.anomaly.evidence import take
from steadygraph.models.estimators.batch import Floats
from steadygraph.models.estimators.trees import Trees
from steadygraph.models.evaluation.drift import Moments, find_drift, watched_sums
from steadygraph.models.features.edit import Edit
from steadygraph.models.features.layout import DAY
from steadygraph.models.review.fields import Row
from steadygraph.models.serving import effects
from steadygraph.models.serving.live_labels import LiveLabels
from steadygraph.models.serving.live_reasons import LiveReasons
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.past import Past
from steadygraph.models.serving.request import Record, Request
from steadygraph.models.serving.rows import Positions, Reals
from steadygraph.models.serving.sent_edges import EdgeTable, SentEdges
from steadygraph.models.serving.sent_events import with_times
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.models.serving.tail import Tail
from steadygraph.schemas.common import Message
from steadygraph.schemas.drift import FeatureDrift
from steadygraph.schemas.reasons import Explanation

_ROWS_AT_ONCE = 4096
_COMPARED_ROWS = 5000
_OF_TIMED_NODES = (
    "This model scores a node as of its own time, so a later edge would change nothing. For a "
    "stream, upload the payments as a table of events, and train on that."
)
_OF_ENTITIES = (
    "This model did not learn from labelled events, so it cannot score them. For a stream of "
    "accounts, upload the table as edges, and train on that."
)


class Event(NamedTuple):
    """A row that has been checked."""

    id: str | None
    time: float
    label: str | None
    digest: str
    """Of the values as they were read, without a time that was filled in."""
    row: Record
    """With its time, in a spelling that any later model and an append read alike."""
    warnings: list[Message]
    """Of all the rows that were read with it."""


@dataclass(frozen=True)
class Scored:
    nodes: list[str]
    """The events, or the source and the target of each edge in turn."""
    risks: list[float | None]
    explanations: list[Explanation]
    sums: Reals
    """What `LiveModel.drift` needs. Those of one model can be added up."""


class _Part(NamedTuple):
    """Some nodes of an edit, as the model read and scored them."""

    edit: Edit
    places: Positions
    names: list[str]
    types: list[str | None]
    logits: Floats
    features: Features
    table: Floats | None


class LiveModel:
    """A row is an event if the graph is a table of events, and otherwise an edge."""

    def __init__(self, model: StoredModel, graph: Graph) -> None:
        if model.alerts is None:
            raise InvalidInputError(
                "A stream needs a model that gives a risk. Train one with a positive_class.",
                code="no_positive_class",
            )
        # The added steps give β, and change no risk.
        classifier = replace(model.classifier, added_steps=0)
        self._model, self._alerts = replace(model, classifier=classifier), model.alerts
        self._online = OnlineModel(self._model, graph, foreign=True)
        self._state, self._events = required(self._online.state), self._online.events
        self.of_events, self.threshold = self._events is not None, model.alerts.threshold
        if self.of_events != (classifier.as_of and graph.node_times is not None):
            cause = _OF_ENTITIES if self.of_events else _OF_TIMED_NODES
            raise InvalidInputError(cause, code="unsupported_model")
        self._edges = EdgeTable(graph)
        self._past = Past(self._state) if self.of_events else None
        if not self.of_events:
            self._state.recording()
        known = classifier.known
        self._labels = LiveLabels(self._state) if known and known.withheld is not None else None
        times = graph.node_times if self.of_events else graph.edges.times
        self.now = self._latest(np.empty(0) if times is None else times, np.nan)
        """The latest time of a row, in the graph's unit."""
        self._reasons = LiveReasons(self._state)
        self._class_of = lru_cache(64)(self._own_spelling)
        self._last_read: tuple[list[Record], Any] = [], None
        """Rows are usually added just after they were read, and need not be converted again."""
        self._watched = list(classifier.activity_columns)
        self._usual = _moments(self._sums_in_training())

    def read(self, rows: list[Record]) -> list[Event]:
        """Changes nothing. A row that cannot be read raises `InvalidInputError`."""
        for number, row in enumerate(rows, 1):
            try:
                orjson.dumps(row)
            except orjson.JSONEncodeError as error:
                raise InvalidInputError(f"Row {number} cannot be stored: {error}.") from None
        events = self._read(rows)
        field = self._events.columns.time if self._events else self._edges.time_field
        if field is None or not np.isnan(times := np.array([one.time for one in events])).any():
            return events
        timed = self._read(with_times(rows, times, field, self._state.graph.dated, self.now))
        return [new._replace(digest=old.digest) for old, new in zip(events, timed, strict=True)]

    def knows(self, ids: list[str]) -> list[bool]:
        return [bool(node >= 0) for node in self._state.index.find(ids, exact=True)]

    def add(self, events: list[Event], explain: bool = False) -> Scored:
        """Where nodes hear later rows too, each row is scored before the next is added."""
        names, risks, explanations = list[str](), list[float](), list[Explanation]()
        sums = np.zeros((5, len(self._usual.mean)))
        for part in self._add(events, _ROWS_AT_ONCE if self._past else 1, scored=True):
            names += part.names
            times = None if part.edit.times is None else part.edit.times[part.places]
            risks += self._alerts.risks(part.logits, categories_of(part.types), times).tolist()
            explanations += self._explain(part) if explain else []
            sums += watched_sums(part.features, part.table, self._watched)
        return Scored(names, [None if risk != risk else risk for risk in risks], explanations, sums)

    def catch_up(self, events: list[Event]) -> None:
        """As `add`, without answers."""
        for _ in self._add(events, _ROWS_AT_ONCE, scored=False):
            pass

    def label(
        self, ids: list[str], labels: list[str | None], times: list[float] | None = None
    ) -> None:
        """Verdicts, of which None withdraws one, and from when they count. NaN is no time."""
        nodes = self._state.index.find(ids)
        self._reasons.review(nodes, labels)
        if self._labels is not None:
            self._labels.review(nodes, labels, [np.nan] * len(ids) if times is None else times)

    def drift(self, sums: Reals) -> list[FeatureDrift]:
        """From any sum of this model's `Scored.sums`."""
        if not sums[0].any():
            return []
        classifier = self._model.classifier
        transform, activity = classifier.transform, classifier.activity_columns.values()
        ages = range(len(transform.measures), len(transform.scaled_names))
        return find_drift(self._usual, _moments(sums), [*transform.names, *activity], 0, ages)

    def _read(self, rows: list[Record]) -> list[Event]:
        converted: Any
        blank: list[str | None] = [None] * len(rows)
        if self._events is None:
            converted = rows, _, edges = self._edges.read(rows)
            ids: list[str | None] = [row.get("id") for row in rows]
            times, warnings, labels = required(edges.rows.times), edges.warnings, list(blank)
            values: list[Any] = [[row | {"id": None} for row in rows]]
        else:
            converted, ids = self._events.read(rows)
            times = np.full(len(rows), np.nan) if converted.times is None else converted.times
            warnings, labels = converted.warnings, list(map(self._class_of, converted.labels))
            rows = self._events.plain(rows, replace(converted, labels=labels))
            cells = [
                {name: cell for name, cell in own.items() if cell is not None}
                for own in converted.attributes
            ]
            values = [cells, converted.currencies or blank, labels, *converted.entities.values()]
        digests = [
            hashlib.blake2b(
                orjson.dumps(row, str, orjson.OPT_SORT_KEYS), digest_size=16
            ).hexdigest()
            for row in zip(times.tolist(), *values, strict=True)
        ]
        self._last_read = rows, converted
        return list(map(Event, ids, times.tolist(), labels, digests, rows, repeat(warnings)))

    def _add(self, events: list[Event], step: int, scored: bool) -> Iterator[_Part]:
        if self.of_events:
            ids = [required(one.id) for one in events]
            taken = [name for name, known in zip(ids, self.knows(ids), strict=True) if known]
            if taken or len(set(ids)) < len(ids):
                raise ConflictError(
                    f"Each event needs an id of its own, unlike {listed(taken or ids)}.",
                    code="duplicate_ids",
                )
        for start in range(0, len(events), step):
            some = events[start : start + step]
            if (rows := [one.row for one in some]) != self._last_read[0]:
                self._read(rows)
            converted, times = self._last_read[1], np.array([one.time for one in some])
            if not self.of_events:
                yield self._add_edges(times, *converted[1:])
            elif (part := self._add_events(some, times, converted, scored)) is not None:
                yield part

    def _add_events(
        self, events: list[Event], times: Reals, converted: EventRows, scored: bool
    ) -> _Part | None:
        state, reader, count = self._state, required(self._events), len(events)
        ids, places = [required(one.id) for one in events], np.arange(count)
        if not reader.columns.time:  # Then rows are timed by their numbers.
            times = self.now + 1 + places.astype(np.float64)
        edit, new_ids = reader.edit(converted, len(state.index) + places, times, ids)
        past = required(self._past)
        past.add(edit, new_ids[count:])
        state.index.add(new_ids, exact=count)
        self._note(edit, edit.nodes, [one.label for one in events], times)
        if not scored:
            past.pass_messages(edit.nodes[:count])
            return None
        features = required(edit.features)
        features = features if count == len(edit.nodes) else take(features, places)
        logits, table = past.score(edit.nodes[:count], ids, features.x)
        return _Part(edit, places, ids, [reader.columns.noun] * count, logits, features, table)

    def _add_edges(self, times: Reals, ends: list[str], edges: SentEdges) -> _Part:
        self._age(self._latest(times, self.now))
        state, graph = self._state, self._state.graph
        positions, new_ids = state.index.place(ends, len(state.index))
        nodes, places = np.unique(positions, return_inverse=True)
        source, target = positions.reshape(-1, 2).T.astype(np.int32, order="C")
        count = len(state.index) + len(new_ids)
        edges = replace(
            edges, rows=replace(edges.rows, node_count=count, source=source, target=target)
        )
        transform = self._model.classifier.transform
        blank: Record = {} if transform.structural else dict.fromkeys(transform.columns.names)
        if sparse.issparse(graph.attributes.numbers):  # There a missing number is zero.
            blank = dict.fromkeys(transform.columns.names[len(transform.number_names) :])
            blank["features"] = {}
        records = [{} if node < graph.node_count else blank for node in nodes]
        request = Request(state.names(nodes, new_ids), records, [], [])
        # Sorted, so that a payment and its return add up, and are not taken for one edge.
        tail, types = self._online.tail(request, nodes, np.sort(places.reshape(-1, 2)), edges)
        edit, first = tail.edit, len(state.index)
        names, types = state.names(edit.nodes[places], tail.new_ids), [types[at] for at in places]
        features, table = take(required(edit.features), places), tail.inputs.table
        table, logits = None if table is None else table[places], tail.estimate.logits[places]
        tail.keep()
        new = np.arange(first, len(state.index))
        self._note(edit, new, [], times)
        return _Part(edit, places, names, types, logits, features, table)

    def _age(self, now: float) -> None:
        """An account's dates are ages on the last day, so on a new day all are read again."""
        state, classifier = self._state, self._model.classifier
        graph, today = state.graph, float(np.ceil(in_days(np.array(now))))
        if state.features.today is None or not (graph.dated and today > state.features.today):
            return
        state.features = classifier.transform.apply(graph, today)
        no_rows = graph.edges.take(np.empty(0, np.int64))
        edit = Edit(np.arange(graph.node_count), state.features, added=no_rows)
        if all(isinstance(each, Trees) for each in classifier.estimator.members):
            required(state.table).apply(edit)
        else:
            Tail.of(state, edit, [], graph.node_count).keep()

    def _explain(self, part: _Part) -> list[Explanation]:
        count, guarded = len(part.names), self._model.guarded(part.features)
        table = np.empty((count, 0), np.float32) if part.table is None else part.table
        rows, nodes = Row.of(part.features, np.arange(count), table), part.edit.nodes[part.places]
        scored = [
            effects.Scored(
                node, name, kind, row, logits, nodes[:0], guarded is not None and guarded[at]
            )
            for at, (node, name, kind, row, logits) in enumerate(
                zip(nodes.tolist(), part.names, part.types, rows, part.logits, strict=True)
            )
        ]
        return self._reasons.explain(scored, part.edit)

    def _note(self, edit: Edit, new: Positions, labels: list[str | None], times: Reals) -> None:
        self._reasons.add(edit, labels)
        self.now = self._latest(times, self.now)
        if self._labels is not None:
            self._labels.arrive(new, labels, times)

    def _latest(self, times: Reals, so_far: float) -> float:
        """Verdicts count from `now`, so one mistyped year must not move it."""
        if self._state.graph.dated:
            times = times[times < time.time() + DAY]
        return float(np.fmax.reduce(times, initial=so_far))

    def _own_spelling(self, word: str | None) -> str | None:
        classes = self._model.classes
        if word is None or word in classes:
            return word
        if word == "-1":  # As in an upload, where it marks a row without a label.
            return None
        return own_spellings([word], classes, label_column(self._state.graph)).get(word, word)

    def _sums_in_training(self) -> Reals:
        """Of the nodes that the latest rows of training would have scored. Over all nodes, events
        would differ from their entities, and the accounts that pay from those that rest."""
        state, trained = self._state, len(self._model.origin.split)
        graph = state.graph
        if self.of_events:
            nodes = np.flatnonzero(~np.isnan(required(graph.node_times)[:trained]))
        else:
            ends = np.c_[graph.edges.source, graph.edges.target]
            nodes = ends[(ends < trained).all(axis=1)].ravel()
        nodes = nodes[-_COMPARED_ROWS:] if len(nodes) else np.arange(graph.node_count)
        table = None if state.stored_table is None else state.stored_table[nodes]
        return watched_sums(take(state.features, nodes), table, self._watched)


def _moments(sums: Reals) -> Moments:
    return Moments.of_sums(sums[1:], int(sums[0, 0]))
