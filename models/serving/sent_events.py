"""Rows of a table of events, as nodes and edges to lay over its graph."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from itertools import compress

import numpy as np

from steadygraph.config.params import required
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.graphs.event_cells import cells_of
from steadygraph.graphs.schema import Schema
from steadygraph.graphs.values import categories_of
from steadygraph.graphs.wording import quote
from steadygraph.ingest.columns.converter import spellings_of
from steadygraph.ingest.events import EventRows, convert, plain_rows
from steadygraph.models.features.edit import Edit
from steadygraph.models.serving.request import Record, Request
from steadygraph.models.serving.rows import Positions, Reals
from steadygraph.models.serving.sent_nodes import NodeReader
from steadygraph.models.serving.state import ServingState
from steadygraph.models.serving.tail import Tail

_CHECKED_BY_CONVERT = {"number", "date", "category", "ignored"}


class EventReader:
    def __init__(self, state: ServingState, schema: Schema, nodes: NodeReader) -> None:
        self._state, self._nodes, self.columns = state, nodes, required(schema.events)
        # Rows may have ids even where the table had none, so that a resend can be told.
        self.id_field = self.columns.id or ("event_id" if "id" in self.columns.columns else "id")
        names = list(dict.fromkeys([*self.columns.columns, self.id_field]))
        with_ids = self.columns.model_copy(update={"id": self.id_field, "columns": names})
        self._schema, self.column = (
            schema.model_copy(update={"events": with_ids}),
            spellings_of(names),
        )
        self._spaces = tuple(f"{space}:" for space in self.columns.entities.values())
        self._currency = next(iter(schema.edges.named("currency")), None)
        self._has_more_to_check = not _CHECKED_BY_CONVERT.issuperset(schema.nodes.kinds.values())

    def read(self, rows: Sequence[Record]) -> tuple[EventRows, list[str | None]]:
        """Also each row's id, if it has one."""
        field = self.id_field
        named = [
            row.get(field) is not None
            or any(cell is not None and self.column(key) == field for key, cell in row.items())
            for row in rows
        ]
        rows = [row if has else row | {field: 0} for row, has in zip(rows, named, strict=True)]
        events = convert(self._schema, rows)
        if self._has_more_to_check and not self._state.model.classifier.transform.structural:
            self._nodes.of_rows(events.attributes, np.full(len(rows), np.nan), None)
        for row, name in enumerate(events.ids or (), 1):
            if name.startswith(self._spaces):
                raise InvalidInputError(
                    f"The id of row {row} is {quote(name)}, which begins as those of entities do. "
                    "Give the event another.",
                    code="invalid_id",
                )
        pairs = zip(events.ids or (), named, strict=True)
        return events, [name if has else None for name, has in pairs]

    def plain(self, rows: Sequence[Record], events: EventRows) -> list[Record]:
        return plain_rows(self._schema, rows, events)

    def are_rows(self, request: Request, stored: Positions) -> bool:
        """Whether the nodes are events, given by columns of their table and not by edges."""
        types = required(self._state.graph.node_types).at(stored[stored >= 0])
        fields = {field for record in request.records for field in record} - {"label"}
        return not (request.edges or {*types} - {self.columns.noun}) and any(
            map(self.column, fields)
        )

    def what_if(self, request: Request, nodes: Positions) -> Tail:
        """The row of a stored event keeps the cells that were not sent."""
        graph = self._state.graph
        rows = [{key: own[key] for key in own if key != "label"} for own in request.records]
        is_new = nodes >= graph.node_count
        if len(places := np.flatnonzero(~is_new)):
            for at, row in zip(places, cells_of(graph, nodes[places]).to_dicts(), strict=True):
                rows[at] = row | {self.column(key) or key: cell for key, cell in rows[at].items()}
        events, stored = self.read(rows)[0], required(graph.node_times).take(nodes, mode="clip")
        times = np.where(is_new, self._latest + is_new.cumsum(), stored)
        if events.times is not None:
            rows = with_times(
                rows, events.times, required(self.columns.time), graph.dated, self._latest
            )
            times = required(self.read(rows)[0].times)
        edit, new_ids = self.edit(events, nodes, times, list(compress(request.ids, is_new)))
        required(edit.features).warnings.extend(events.warnings)
        return Tail.of(self._state, edit, new_ids, len(nodes))

    @cached_property
    def _latest(self) -> float:
        return float(np.fmax.reduce(required(self._state.graph.node_times)))

    def edit(
        self, events: EventRows, nodes: Positions, times: Reals, new_ids: list[str]
    ) -> tuple[Edit, list[str]]:
        """The events are `nodes`, and the new ones among them have `new_ids`. Also gives those,
        followed by the ids of the new entities."""
        state, columns, count = self._state, self.columns, len(nodes)
        by_event = list(zip(*events.entities.values(), strict=True))
        rows, kinds = np.nonzero([[name is not None for name in names] for names in by_event])
        named = [[name for name in names if name is not None] for names in by_event]
        first = len(state.index) + len(new_ids)
        entities, created = state.index.place([name for own in named for name in own], first)

        back = np.array([name == columns.receiver for name in events.entities])[kinds]
        ends = np.where(back, [nodes[rows], entities], [entities, nodes[rows]]).astype(np.int32)
        types = Categories(kinds.astype(np.int32), tuple(events.entities))
        added = EdgeRows(first + len(created), ends[0], ends[1], True, types, times[rows])
        if columns.amount:
            added.numbers[columns.amount] = required(events.amounts)[rows]
            if self._currency and events.currencies:
                added.categories[self._currency] = categories_of(events.currencies).take(rows)

        times = np.append(times, np.full(len(created), np.nan))
        records = events.attributes + [{}] * len(created)
        if state.model.classifier.transform.structural:
            neighbours = [list(dict.fromkeys(own)) for own in named] + [[]] * len(created)
            features = self._nodes.from_neighbours(records, neighbours)
        else:
            features = self._nodes.of_rows(records, times, state.features.today)
        removed = np.empty((0, 2), np.int64)
        if len(new_ids) < count:
            before = state.links[nodes]
            removed = np.c_[nodes[before.owners], before.columns]
        nodes = np.append(nodes, np.arange(first, first + len(created)))
        return Edit(nodes, features, times, added, removed), new_ids + created


def with_times(
    rows: Sequence[Record], times: Reals, field: str, dated: bool, latest: float
) -> list[Record]:
    """A row without a time gets that of its arrival, or where times are no dates the latest yet."""
    now, so_far = datetime.now(UTC).isoformat(), np.fmax(np.fmax.accumulate(times), latest)
    return [
        {key: cell for key, cell in row.items() if cell is not None}
        | {field: now if dated else float(so_far[at])}
        if np.isnan(times[at])
        else row
        for at, row in enumerate(rows)
    ]
