"""Which rows of an appended table are events that the graph already has."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.event_cells import cells_of
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.joining import joined_attributes
from steadygraph.graphs.wording import counted
from steadygraph.ingest.columns.ids import locate, loosely
from steadygraph.ingest.events.links import named_in
from steadygraph.ingest.events.reading import Events
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

_FEWEST_FOR_A_REPEAT = 10
"""Fewer rows without a time or an id may well all have happened again."""


def earlier_nodes(graph: Graph | None, events: Events, intake: Intake) -> NDArray[np.int32]:
    """Each row's node, or -1 if it is new. Its label may have changed, and nothing else."""
    table, ids, columns, times = events.table, events.ids, events.columns, events.rows.times
    nodes = np.full(table.height, -1, np.int32)
    if graph is None or not table.height:
        return nodes
    if ids is not None:
        nodes = locate(ids, graph.ids)
        stored = nodes[nodes >= 0]
    elif intake.options.allow_repeat or graph.node_types is None:
        return nodes
    else:
        is_event = graph.node_types.codes == graph.node_types.names.index(columns.noun)
        if times is not None and graph.node_times is not None:
            is_event &= np.isin(graph.node_times, times)
        stored = np.flatnonzero(is_event).astype(np.int32)
    if not len(stored):
        return nodes

    before, now = _digests(graph, stored, events)
    if ids is not None:
        differs = np.zeros(table.height, bool)
        differs[nodes >= 0] = (now.filter(nodes >= 0) != before).to_numpy()
        if differs.any():
            problem = (
                f", but the graph has a {columns.noun} of that id with another time, amount or "
                "entity. Give the row a new id, or leave it out."
            )
            raise table.refuse(ids, pl.Series(differs), problem, "duplicate_id")
    else:
        # A row that is there twice repeats two stored ones, or else its second is new.
        turn = pl.int_range(pl.len()).over("digest").alias("turn")
        theirs = pl.DataFrame({"digest": before, "node": stored}).with_columns(turn)
        own = now.to_frame("digest").with_columns(turn)
        found = own.join(theirs, ["digest", "turn"], "left", maintain_order="left")["node"]
        if times is not None or (not found.has_nulls() and len(found) >= _FEWEST_FOR_A_REPEAT):
            nodes = found.fill_null(-1).to_numpy(writable=True)
    if count := int((nodes >= 0).sum()):
        advice = "" if ids is not None else " If they happened twice, set allow_repeat=true."
        message = f"The graph already has {counted(count, 'row')} of {table.title}."
        intake.warn("repeated_rows", f"{message} Only their labels are read.{advice}")
    return nodes


def _digests(
    graph: Graph, stored: NDArray[np.int32], events: Events
) -> tuple[pl.Series, pl.Series]:
    """Of stored events and of the new rows, as they were read, so that any format will do."""
    table, ids, columns, times = events.table, events.ids, events.columns, events.rows.times
    attributes = events.attributes
    old = Table(cells_of(graph, stored), "the graph", str)
    keys = [pl.concat([_entity(own, name) for own in (old, table)]) for name in columns.entities]
    if times is not None and graph.node_times is not None:
        keys.append(pl.Series(np.r_[graph.node_times[stored], times]))
    both = joined_attributes([graph.attributes.take(stored), attributes])
    compared = [columns.amount] if ids is not None else attributes.number_names
    if isinstance(both.numbers, np.ndarray):
        keys += [
            pl.Series(both.numbers[:, at])
            for at, name in enumerate(both.number_names)
            if name in compared
        ]
    keys += [own for own in both.others if ids is None and own.name in attributes.others]
    digests = pl.DataFrame({str(at): key for at, key in enumerate(keys)}).hash_rows()
    return digests[: len(stored)], digests[len(stored) :]


def _entity(table: Table, name: str) -> pl.Series:
    values, codes = named_in(table, name)
    return loosely(values).extend_constant(None, 1).gather(codes).rename("")
