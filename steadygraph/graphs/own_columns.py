"""The user's own columns, put together again from a stored graph."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.edges import Categories, are_midnights
from steadygraph.graphs.event_cells import cells_of
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.money import as_currencies, unit_of
from steadygraph.graphs.schema import EventColumns, Schema

Positions = NDArray[np.integer]


def own_columns(graph: Graph, nodes: Positions) -> pl.DataFrame:
    """These nodes' attributes, without vectors; or for events, their cells as they were sent."""
    schema, attributes = Schema.of(graph), graph.attributes
    if schema.events is not None:
        return cells_of(graph, nodes)
    columns = [column.gather(nodes) for column in (*attributes.filled_others, *attributes.texts)]
    if isinstance(attributes.numbers, np.ndarray):
        columns += [
            as_written(pl.Series(name, attributes.numbers[nodes, at], nan_to_null=True))
            for at, name in enumerate(attributes.number_names)
            if schema.nodes.kinds.get(name, "vector") != "vector"
        ]
    places = {name: at for at, name in enumerate(schema.nodes.kinds)}
    return pl.DataFrame(sorted(columns, key=lambda column: places.get(column.name, 0)))


def money_of(graph: Graph, events: EventColumns) -> tuple[NDArray[np.float64], Categories]:
    """Each event's amount, or NaN, and its currency. Edge rows hold them in full precision."""
    edges, attributes = graph.edges, graph.attributes
    amounts, codes = np.full(graph.node_count, np.nan), np.full(graph.node_count, -1, np.int32)
    if events.amount not in edges.numbers or edges.types is None:
        return amounts, Categories(codes, ())
    if events.amount in attributes.number_names and isinstance(attributes.numbers, np.ndarray):
        alone = np.flatnonzero(graph.degrees == 0)  # An event that names nothing has no edge row.
        amounts[alone] = attributes.numbers[alone, attributes.number_names.index(events.amount)]
    is_received = np.array([name == events.receiver for name in edges.types.names], bool)
    event = np.where(is_received[edges.types.codes], edges.source, edges.target)
    amounts[event] = edges.numbers[str(events.amount)]
    if (unit := unit_of(edges, events.amount)) is None:
        return amounts, Categories(codes, ())
    codes[event] = edges.categories[unit].codes
    return amounts, as_currencies(Categories(codes, edges.categories[unit].names))


def as_written(values: pl.Series) -> pl.Series:
    """Whole numbers without a point."""
    whole = values.cast(pl.Int64, strict=False)
    return whole if whole.eq_missing(values).all() else values


def entities_in(graph: Graph, events: EventColumns, column: str) -> NDArray[np.int32]:
    """For each event, the position of the entity in this column of its row; else -1."""
    edges, found = graph.edges, np.full(graph.node_count, -1, np.int32)
    if edges.types is not None and column in edges.types.names:
        rows = np.flatnonzero(edges.types.codes == edges.types.names.index(column))
        ends = edges.source[rows], edges.target[rows]
        event, entity = ends if column == events.receiver else ends[::-1]
        found[event] = entity
    return found


def time_format(graph: Graph) -> str | None:
    """How the nodes' times are shown; None if they are numbers."""
    if graph.node_times is None or not graph.dated:
        return None
    return "%F" if are_midnights(graph.node_times) else "%FT%T%.fZ"


def shown_times(times: NDArray[np.float64], style: str | None) -> pl.Series:
    values = pl.Series(times, nan_to_null=True)
    if style is None:
        return as_written(values)
    return (values * 1000).round().cast(pl.Int64).cast(pl.Datetime("ms")).dt.to_string(style)
