"""Reading an append as the first upload of its graph was read."""

from dataclasses import replace
from typing import Any

import polars as pl
from pydantic import ValidationError

from steadygraph.config.upload import UploadOptions
from steadygraph.graphs.edges import Categories
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.log import Log
from steadygraph.graphs.schema import Schema
from steadygraph.graphs.soundness import damaged
from steadygraph.ingest import roles
from steadygraph.ingest.columns.known import by_schema
from steadygraph.ingest.columns.readings import MOST_COLUMNS
from steadygraph.ingest.columns.type_and_time import read_types
from steadygraph.ingest.earlier import Earlier, Notes
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.labelling import label_rows
from steadygraph.ingest.linking.spaces import prefixed
from steadygraph.ingest.table import Table, Tables, numbered
from steadygraph.schemas.graphs import Profile


def options_for(earlier: Earlier, given: UploadOptions) -> UploadOptions:
    return earlier.notes.options.model_copy(update=given.model_dump(exclude_unset=True))


def with_edge_rows(log: Log, schema: Schema, intake: Intake) -> Log:
    """A graph that kept only its pairs, as one that has a row for each."""
    if (parent := log.nodes).edge_rows is not None:
        return log
    intake.warn(
        "pairs_only",
        "This graph was stored with only its pairs of neighbours, so its earlier edges have no "
        "direction, time or attributes. Upload all its files again to learn from those.",
    )
    rows, others = parent.edges, parent.attributes.others
    if rows.weight_column and (names := schema.edges.named("weight")):
        rows = replace(rows, numbers={names[0]: rows.numbers["weight"]}, weight_column=names[0])
    schema.note_edges(rows)
    table = Table(others, "the graph", numbered("node"))
    found = read_types(table, "type_column", roles.NODE_TYPE, table.names, intake)
    column, types = found or (None, None)
    return Log.of(replace(parent, edge_rows=rows, node_types=types, type_column=column))


def earlier_of(log: Log, profile: Profile, given: UploadOptions) -> Earlier:
    parent = log.nodes
    notes = _notes(parent)
    notes.columns = Schema.of(parent, [(c.table, c.name, c.role) for c in profile.columns])
    if parent.classes and not notes.label_column:  # Older releases did not note it.
        notes.label_column = next(iter(notes.columns.nodes.named("label")), "")
    labels = Categories(parent.labels, parent.classes).as_text()
    return Earlier(
        ids=parent.ids.rename("id"),
        labels=label_rows(labels, parent.label_remarks, parent.label_times, parent.label_chances),
        classes=parent.classes,
        edge_count=log.row_count,
        rows=lambda: log.rows,
        notes=notes,
        classes_confirmed=given.label_column is not None,
    )


def with_earlier_roles(
    tables: Tables, earlier: Earlier, given: UploadOptions, intake: Intake
) -> Tables:
    """Columns get the spelling, the role and the habits that those of the same name had."""

    def spaced(table: Table) -> Table:
        # Neo4j's ids begin with their space only if two spaces share one, which a few rows may not.
        columns = [
            prefixed(table.frame[name].cast(pl.String), space)
            for name, space in table.id_spaces.items()
            if earlier.ids.str.starts_with(f"{space}:").any()
        ]
        return replace(table, frame=table.frame.with_columns(columns))

    nodes, features, edges = (
        list(map(spaced, part)) for part in (tables.nodes, tables.features, tables.edges)
    )
    tables = replace(tables, nodes=nodes, features=features, edges=edges)
    return by_schema(tables, given, intake)


def with_earlier_columns(new: dict[str, Any], profile: Profile) -> dict[str, Any]:
    """The profile lists the earlier columns still, also those that these files lack."""
    columns = {(column.table, column.name): column.model_dump() for column in profile.columns}
    known = len(columns)
    for column in new["columns"]:
        # A column that was left out, such as for being empty, may now be used.
        old = columns.setdefault(key := (column["table"], column["name"]), column)
        if old["role"] == "ignored" != column["role"]:
            columns[key] = column
    listed = list(columns.values())
    listed.sort(key=lambda column: column["role"] == "feature")
    return new | {
        "columns": listed[:MOST_COLUMNS],
        "column_count": profile.column_count + len(listed) - known,
    }


def _notes(parent: Graph) -> Notes:
    if not parent.provenance:
        bare = not (
            parent.classes or parent.attributes.number_names or parent.attributes.others.width
        )
        return Notes(
            options=UploadOptions(directed=False),
            listed=0 if bare else parent.node_count,
            open_prefixes=[""] * bare,
        )
    try:
        notes = Notes.model_validate(parent.provenance)
    except ValidationError as error:
        raise damaged("notes") from error
    if not 0 <= notes.listed <= parent.node_count:
        raise damaged("notes")
    return notes
