"""What a result keeps of a table of events: each one's time, amount and entities."""

from collections.abc import Sequence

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

    def named_in(self, names: Sequence[str]) -> dict[str, NDArray[np.int32]]:
        """Each node's entity, or -1, in each of these columns, or in all that share a space."""
        entities, columns = self.columns.entities, list[str]()
        for name in names:
            shared = [column for column, space in entities.items() if space == name]
            if not (name in entities or shared):
                raise InvalidInputError(
                    f"The table has no entity column {quote(name)}. It has {listed(entities, 20)}.",
                    code="unknown_column",
                )
            columns += [name] if name in entities else shared
        return {name: self._stored[_PREFIX + name].fill_null(-1).to_numpy() for name in columns}

    def before(self, event: int) -> NDArray[np.bool_]:
        """By time, and then by arrival."""
        times = self._stored["_time"].to_numpy(zero_copy_only=False)
        return np.append(times[:event] <= times[event], times[event:] < times[event])

    def currencies(self) -> Categories:
        column = self._stored["_currency"]
        return Categories(
            column.indices.fill_null(-1).to_numpy(), tuple(column.dictionary.tolist())
        )
