"""What a result keeps of a table of events: each one's time, amount and entities."""

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.edges import Categories
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.own_columns import (
    Positions,
    entities_in,
    money_of,
    shown_times,
    time_format,
)
from steadygraph.graphs.schema import EventColumns
from steadygraph.graphs.wording import listed, quote
from steadygraph.store.node_rows import as_names

_PREFIX = "_entity_"


def event_columns(graph: Graph, events: EventColumns) -> tuple[dict[str, pa.Array], dict[str, str]]:
    """The columns and the metadata that `EventRows` reads."""
    times = np.full(graph.node_count, np.nan) if graph.node_times is None else graph.node_times
    amounts, currencies = money_of(graph, events)
    columns = {
        "_time": pa.array(times, mask=np.isnan(times)),
        "_amount": pa.array(amounts, mask=np.isnan(amounts)),
        "_currency": as_names(currencies.codes, currencies.names),
    }
    for column in events.entities:
        entities = entities_in(graph, events, column)
        columns[_PREFIX + column] = pa.array(entities, mask=entities < 0)
    return columns, {"events": events.model_dump_json(), "time_format": time_format(graph) or ""}


class EventRows:
    def __init__(self, stored: pa.RecordBatch) -> None:
        self._stored = stored
        self.columns = EventColumns.model_validate_json(stored.schema.metadata[b"events"])
        self._time_format = stored.schema.metadata[b"time_format"].decode() or None

    def described(self, positions: Positions) -> pl.Series:
        """As `schemas.nodes.Event`; null for an entity."""
        stored = self._stored

        def theirs(name: str) -> pa.Array:
            return stored[name].take(positions)

        entities = {
            column: pl.Series(stored["id"].take(theirs(_PREFIX + column)))
            for column in self.columns.entities
        }
        times = shown_times(theirs("_time").to_numpy(zero_copy_only=False), self._time_format)
        fields = {
            "time": times if self.columns.time else times.clear(len(times)),
            "amount": pl.Series(theirs("_amount")),
            "currency": pl.Series(theirs("_currency").dictionary_decode()),
            "entities": pl.DataFrame(entities).to_struct(),
        }
        is_event = pl.Series(theirs("type").dictionary_decode()) == self.columns.noun
        event = pl.when(is_event).then(pl.DataFrame(fields).to_struct())
        return pl.select(event=event).to_series()

    def named_in(self, by: str | None) -> dict[str, NDArray[np.int32]]:
        """Each node's entity, or -1, in this column, in those of this space, or in all."""
        entities = self.columns.entities
        spaces = [column for column, space in entities.items() if by in (None, space)]
        if not (columns := [by] if by in entities else spaces) and by is not None:
            known = listed(dict.fromkeys([*entities, *entities.values()]), 20) or "none"
            raise InvalidInputError(
                f"The table has no entity column {quote(by)}. It has {known}.",
                code="unknown_column",
            )
        return {
            str(column): self._stored[f"{_PREFIX}{column}"].fill_null(-1).to_numpy()
            for column in columns
        }

    def before(self, event: int) -> NDArray[np.bool_]:
        """By time, and then by arrival."""
        times = self._stored["_time"].to_numpy(zero_copy_only=False)
        return np.r_[times[:event] <= times[event], times[event:] < times[event]].astype(bool)

    def currencies(self) -> Categories:
        column = self._stored["_currency"]
        return Categories(
            column.indices.fill_null(-1).to_numpy(), tuple(column.dictionary.tolist())
        )
