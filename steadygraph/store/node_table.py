"""A result's node rows in one memory-mapped Arrow file, with an index for each sortable field.

A query touches only the pages it needs, so its cost hardly depends on the size of the graph.
"""

import copy
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from steadygraph.errors import ConflictError, InvalidInputError, NotFoundError
from steadygraph.graphs.graph import NO_SPLIT, TEST, Graph
from steadygraph.graphs.mapping import mapped
from steadygraph.graphs.money import currency_of
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.graphs.schema import Schema
from steadygraph.graphs.wording import listed, quote
from steadygraph.schemas.nodes import (
    BY_PROBABILITY,
    NUMERIC_FIELDS,
    OTHER_ORDERS,
    Histogram,
    NodeFilter,
)
from steadygraph.store.event_rows import EventRows, event_columns
from steadygraph.store.node_rows import completed, node_rows, with_verdicts

FORMAT_VERSION = 1
_FILE = "nodes.arrow"
_NEIGHBOURS = "_neighbours"
_STAND_INS = "_stand_ins"
_SORTS_AT_ONCE = 2
_SCAN_ROWS = 16_384
_HISTOGRAM_BINS = 40
_KEPT_ORDERS = 4
_MOST_SEARCHES = 200

Positions = NDArray[np.integer]


def _order_column(field: str) -> str:
    return f"_order_{field}"


def _descending(values: pa.Array) -> pa.Array:
    return pc.array_sort_indices(values, order="descending").cast(pa.int32())


def _unstored_order(stored: pa.RecordBatch, field: str) -> tuple[pa.Array, int] | None:
    if field.startswith(BY_PROBABILITY):
        values = stored["probabilities"].field(field.removeprefix(BY_PROBABILITY))
    elif (name := field if field == "new_alert" else f"_{field}") in stored.schema.names:
        values = stored[name]
    else:
        return None
    if field == "new_alert":  # Equals go by their risk.
        by_risk = stored[_order_column("risk")]
        order = by_risk.take(_descending(values.take(by_risk)))
    elif field == "time":  # And here by their arrival.
        order = pc.array_sort_indices(values, null_placement="at_start")[::-1].cast(pa.int32())
    else:
        order = _descending(values)
    return order, values.null_count


def write_node_table(
    graph: Graph, scores: NodeScores, folder: Path, earlier_alerts: Sequence[str] = ()
) -> None:
    stand_ins = None
    if scores.mixture is not None and scores.split is not None:
        stand_ins = scores.mixture & (scores.split == TEST)
        scores = replace(
            scores, split=np.where(scores.mixture, NO_SPLIT, scores.split).astype(np.int8)
        )
    labels = graph.labels if scores.unripe is None else np.where(scores.unripe, -1, graph.labels)
    events = Schema.of(graph).events
    columns, notes = ({}, {}) if events is None else event_columns(graph, events)
    rows = node_rows(
        *(graph.ids, labels, graph.classes, graph.degrees, scores, graph.node_types),
        amounts=columns.get("_amount"),
        earlier_alerts=earlier_alerts,
    )
    stored = rows.append_column(
        _NEIGHBOURS,
        pa.LargeListArray.from_arrays(
            graph.adjacency.indptr.astype(np.int64), pa.array(graph.adjacency.indices, pa.int32())
        ),
    )
    if stand_ins is not None:
        columns[_STAND_INS] = pa.array(stand_ins)
    fields = ("id", *NUMERIC_FIELDS)
    with ThreadPoolExecutor(_SORTS_AT_ONCE) as pool:
        orders = pool.map(_descending, [rows[field] for field in fields])
    for name, column in (*columns.items(), *zip(map(_order_column, fields), orders, strict=True)):
        stored = stored.append_column(name, column)
    schema = stored.schema.with_metadata({"format_version": str(FORMAT_VERSION)} | notes)
    with (folder / _FILE).open("wb") as file, pa.ipc.new_file(file, schema) as writer:
        writer.write_batch(stored)


class NodeTable:
    """Read access to what `write_node_table` wrote."""

    def __init__(self, folder: Path) -> None:
        try:
            reader = pa.ipc.open_file(pa.py_buffer(mapped(folder / _FILE)))
            if int(reader.schema.metadata[b"format_version"]) > FORMAT_VERSION:
                raise ConflictError(
                    "This result was written by a newer steadygraph. Upgrade the service to read "
                    "it.",
                    code="newer_format",
                )
            self._stored = reader.get_batch(0)
            self._stored.validate(full=True)  # A wrong offset would crash whatever follows it.
            self._events = EventRows(self._stored) if b"events" in reader.schema.metadata else None
        except (pa.ArrowException, OSError, LookupError, TypeError, ValueError) as error:
            raise _damaged() from error
        self._rows = completed(self._stored)
        # Not stored, as an index for each class would double the file.
        self._unstored_order = lru_cache(_KEPT_ORDERS)(partial(_unstored_order, self._stored))
        self.verdict_count = 0
        """How many entries of the graph's log its rows show."""

    def __len__(self) -> int:
        return int(self._rows.num_rows)

    @property
    def classes(self) -> list[str]:
        kind = self._rows["probabilities"].type
        return [field.name for field in kind] if pa.types.is_struct(kind) else []

    def with_verdicts(self, verdicts: Mapping[str, str | None], count: int = 0) -> Self:
        """The same table with these further verdicts by node id, which bring it to `count`."""
        if len(verdicts) <= _MOST_SEARCHES:
            found = {node: at for node in verdicts if (at := self._position(node)) is not None}
        else:
            ids = self._rows["id"]
            places = pc.indices_nonzero(pc.is_in(ids, pa.array(verdicts, ids.type)))
            found = dict(zip(ids.take(places).tolist(), places.tolist(), strict=True))
        reviewed = copy.copy(self)
        labels = [verdicts[node] for node in found]
        reviewed._rows = with_verdicts(self._rows, list(found.values()), labels)
        reviewed.verdict_count = count
        return reviewed

    @property
    def of_events(self) -> bool:
        return self._events is not None

    def events(self) -> EventRows:
        if self._events is None:
            raise ConflictError(
                "This job's graph is not a table of events, so it has no entities or currencies. "
                "Filter by `type` or `neighbours_of` instead.",
                code="no_entities",
            )
        return self._events

    def column(self, field: str) -> pa.Array:
        return self._rows[field]

    def _tested(self) -> NDArray[np.bool_]:
        """The labelled test nodes and, with positives only, those that stand in for negatives."""
        tested = pc.and_(pc.equal(self._rows["split"], "test"), self._rows["label"].is_valid())
        tested = tested.fill_null(False)
        if _STAND_INS in self._stored.schema.names:
            tested = pc.or_(tested, self._stored[_STAND_INS])
        return np.asarray(tested.to_numpy(zero_copy_only=False))

    def rows(self, positions: Positions) -> pa.RecordBatch:
        return self._rows.take(positions)

    def find(self, node_id: str) -> int:
        position = self._position(node_id)
        if position is None:
            raise NotFoundError(f"This job's graph has no node with the id {node_id!r}.")
        return position

    def neighbours(self, position: int, limit: int) -> Positions:
        """A node's neighbours, the most suspect first."""
        neighbours = self._stored[_NEIGHBOURS][position].values
        order = _descending(self._rows["anomaly_score"].take(neighbours))
        return np.asarray(neighbours.take(order[:limit]))

    def select(
        self, wanted: NodeFilter, sort: str | None, offset: int, limit: int
    ) -> tuple[Positions, int]:
        """One page of the matching nodes, and how many match. Nulls sort last either way."""
        matches = self.matches(wanted)
        total = len(self) if matches is None else int(np.count_nonzero(matches))
        end = min(offset + limit, total)
        page: list[Positions] = [np.empty(0, np.int32)]
        passed = 0
        for chunk in self._in_order(sort):
            if passed >= end:
                break
            kept = chunk if matches is None else chunk[matches[chunk]]
            page.append(kept[max(offset - passed, 0) : end - passed])
            passed += len(kept)
        return np.concatenate(page), total

    def matches(self, wanted: NodeFilter) -> NDArray[np.bool_] | None:
        """Which nodes meet the conditions; None if there is no condition."""
        masks = [
            test.fill_null(False).to_numpy(zero_copy_only=False) for test in self._tests(wanted)
        ]
        if wanted.tested is not None:
            masks.append(self._tested() == wanted.tested)
        if wanted.id is not None:
            masks.append(
                self._only([at for at in map(self._position, wanted.id) if at is not None])
            )
        if wanted.neighbours_of is not None:
            masks.append(self._only(self.neighbours(self.find(wanted.neighbours_of), len(self))))
        if wanted.before is not None:
            masks.append(self.events().before(self.find(wanted.before)))
        if wanted.entity is not None or wanted.entity_column is not None:
            events, column = self.events(), wanted.entity_column
            named = events.named_in([column] if column else [*events.columns.entities]).values()
            entity = None if wanted.entity is None else self.find(wanted.entity)
            hits = (each >= 0 if entity is None else each == entity for each in named)
            masks.append(np.logical_or.reduce([*hits]))
        return np.logical_and.reduce(masks) if masks else None

    def histogram(self, field: str) -> Histogram | None:
        values = self._rows[field].drop_null().to_numpy().astype(np.float64)
        if not len(values):
            return None
        span = None if field == "sample_weight" else (0, 1)
        counts, edges = np.histogram(values, _HISTOGRAM_BINS, span)
        return Histogram(edges=edges.tolist(), counts=counts.tolist())

    def _position(self, node_id: str) -> int | None:
        ids, ascending = self._rows["id"], self._stored[_order_column("id")].to_numpy()[::-1]
        rank = bisect_left(ascending, node_id, key=lambda position: ids[position].as_py())
        if rank < len(self) and ids[ascending[rank]].as_py() == node_id:
            return int(ascending[rank])
        return None

    def _in_order(self, sort: str | None) -> Iterator[Positions]:
        index = None if sort is None else self._index(sort.removeprefix("-"))
        if sort is None or index is None:
            for start in range(0, len(self), _SCAN_ROWS):
                yield np.arange(start, min(start + _SCAN_ROWS, len(self)))
            return
        descending, nulls = index
        present, absent = np.split(descending.to_numpy(), [len(self) - nulls])
        for part in (present if sort.startswith("-") else present[::-1], absent):
            for start in range(0, len(part), _SCAN_ROWS):
                yield part[start : start + _SCAN_ROWS]

    def _index(self, field: str) -> tuple[pa.Array, int] | None:
        """The positions in descending order and the number of nulls; None if all are null."""
        if field.startswith(BY_PROBABILITY):
            name, classes = field.removeprefix(BY_PROBABILITY), self.classes
            if name not in classes:
                known = f"Its classes are {listed(classes)}" if classes else "It predicts none"
                raise InvalidInputError(
                    f"sort: this job has no class {quote(name)}. {known}.", code="unknown_class"
                )
        if field.startswith(BY_PROBABILITY) or field in OTHER_ORDERS:
            return self._unstored_order(field)
        nulls = self._rows[field].null_count
        return None if nulls == len(self) else (self._stored[_order_column(field)], nulls)

    def _only(self, positions: Positions | list[int]) -> NDArray[np.bool_]:
        mask = np.zeros(len(self), dtype=np.bool_)
        mask[positions] = True
        return mask

    def _tests(self, wanted: NodeFilter) -> Iterator[pa.Array]:
        rows = self._rows
        for field in ("flagged", "guarded", "alert", "new_alert"):
            if (truth := getattr(wanted, field)) is not None:
                yield rows[field] if truth else pc.invert(rows[field])
        if wanted.labelled is not None:
            labelled = pc.or_(rows["label"].is_valid(), rows["verdict"].is_valid())
            yield labelled if wanted.labelled else pc.invert(labelled)
        for field in ("split", "label", "prediction", "type", "verdict"):
            if (name := getattr(wanted, field)) is not None:
                yield _is(rows[field], name)
        if self._events and (wanted.type, wanted.id, wanted.neighbours_of) == (None, None, None):
            is_event, has_risk = (
                _is(rows["type"], self._events.columns.noun),
                rows["risk"].is_valid(),
            )
            if not has_risk.true_count or pc.and_(is_event, has_risk).true_count:
                yield is_event  # Otherwise the labels are about entities, which are the queue.
        if wanted.currency is not None and self.events():
            yield _is(self._stored["_currency"], currency_of(wanted.currency))
        for field, least in (
            ("anomaly_score", wanted.min_score),
            ("risk", wanted.min_risk),
            ("expected_loss", wanted.min_expected_loss),
        ):
            if least is not None:
                # In the column's own precision, so that a value copied from a row matches that row.
                yield pc.greater_equal(rows[field], pa.scalar(least, rows[field].type))
        if wanted.search is not None:
            yield pc.match_substring(rows["id"], wanted.search, ignore_case=True)


def _is(names: pa.DictionaryArray, name: str) -> pa.Array:
    return pc.equal(names.indices, names.dictionary.index(name).cast(pa.int32()))


def _damaged() -> ConflictError:
    return ConflictError(
        "This job's node rows are damaged in the storage. Restore them from a backup, or submit "
        "the job's config again.",
        code="damaged_result",
    )
