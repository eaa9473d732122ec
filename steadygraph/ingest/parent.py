"""Reading an append as the first upload of its graph was read."""

from dataclasses import replace
from typing import Any

import polars as pl
from pydantic import ValidationError

from steadygraph.config.upload import UploadOptions
from steadygraph.graphs.edges import Categories
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.soundness import damaged
from steadygraph.ingest import roles
from steadygraph.ingest.columns.choices import find_columns
from steadygraph.ingest.columns.readings import MOST_COLUMNS
from steadygraph.ingest.columns.type_and_time import read_types
from steadygraph.ingest.earlier import Earlier, Notes
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.spaces import prefixed
from steadygraph.ingest.table import Table, Tables, numbered
from steadygraph.schemas.graphs import ColumnReading, Profile

_KINDS = {pl.String: "category", pl.Datetime: "date", pl.List: "tags"}


def options_for(parent: Graph, given: UploadOptions) -> UploadOptions:
    return _notes(parent).options.model_copy(update=given.model_dump(exclude_unset=True))


def with_edge_rows(parent: Graph, profile: Profile, intake: Intake) -> Graph:
    """A graph that kept only its pairs, as one that has a row for each."""
    if parent.edge_rows is not None:
        return parent
    intake.warn(
        "pairs_only",
        "This graph was stored with only its pairs of neighbours, so its earlier edges have no "
        "direction, time or attributes. Upload all its files again to learn from those.",
    )
    rows, others = parent.edges, parent.attributes.others
    if rows.weight_column and (names := _named(profile, "edges", "weight")):
        rows = replace(rows, numbers={names[0]: rows.numbers["weight"]}, weight_column=names[0])
    table = Table(others, "the graph", numbered("node"))
    column, types = read_types(table, "type_column", roles.NODE_TYPE, table.names, intake) or (
        None,
        None,
    )
    return replace(
        parent,
        edge_rows=rows,
        node_types=types,
        type_column=column,
        provenance=_notes(parent).model_dump(),
    )


def earlier_of(parent: Graph, profile: Profile) -> Earlier:
    attributes = parent.attributes
    empty = {column.name for column in attributes.others if not column.count()}
    kinds = {name: "ignored" for name in _named(profile, "nodes", "ignored") if name not in empty}
    kinds |= {
        name.rpartition("[")[0]: "vector"
        for name in attributes.number_names
        if name.endswith("[0]")
    }
    kinds |= dict.fromkeys(attributes.number_names, "number")
    kinds |= {column.name: _KINDS[type(column.dtype)] for column in attributes.filled_others}
    kinds |= dict.fromkeys(attributes.texts.columns, "text")
    labels = Categories(parent.labels, parent.classes).as_text().rename("label")
    return Earlier(
        parent.ids.rename("id"), labels, parent.classes, [parent.edges], kinds, _notes(parent)
    )


def with_earlier_roles(
    tables: Tables, earlier: Earlier, profile: Profile, given: UploadOptions, intake: Intake
) -> Tables:
    """Columns get the spelling and the role that those of the same name had."""
    every = [*tables.nodes, *tables.features, *tables.labels, *tables.edges]
    for option in sorted(given.model_fields_set):
        if option.endswith(("_column", "_columns")):
            find_columns(every, option, replace(intake, options=given, appending=False))
    splits = [
        name
        for name in _named(profile, "nodes", "split")
        if roles.key(name) not in sum(roles.MASKS, ())
    ]
    if (
        splits
        and intake.options.split_column is None
        and any(table.find(splits[0]) for table in every)
    ):
        intake.options = intake.options.model_copy(update={"split_column": splits[0]})
    rows = earlier.edges[0]
    edge_names = [*rows.numbers, *rows.categories, *rows.unused.columns]
    edge_roles = {
        role: _named(profile, "edges", role)
        for role in ("source", "target", "weight", "type", "time")
    }
    node_roles = {
        "id": _named(profile, "nodes", "id"),
        "classes": _named(profile, "nodes", "label"),
    }

    def like_nodes(group: list[Table]) -> list[Table]:
        return [_alike(table, list(earlier.kinds), node_roles, earlier.ids) for table in group]

    edges = [_alike(table, edge_names, edge_roles, earlier.ids) for table in tables.edges]
    return replace(
        tables, nodes=like_nodes(tables.nodes), features=like_nodes(tables.features), edges=edges
    )


def with_earlier_columns(new: dict[str, Any], profile: Profile) -> dict[str, Any]:
    """The profile lists the earlier columns still, for users and for the next append."""
    columns = {(column.table, column.name): column.model_dump() for column in profile.columns}
    added = [
        column for column in new["columns"] if (column["table"], column["name"]) not in columns
    ]
    columns |= {
        (column["table"], column["name"]): column
        for column in new["columns"]
        if _is_promoted(column, profile.columns)
    }
    listed = [*columns.values(), *added]
    listed.sort(key=lambda column: column["role"] == "feature")
    return new | {
        "columns": listed[:MOST_COLUMNS],
        "column_count": profile.column_count + len(added),
    }


def _is_promoted(column: dict[str, Any], earlier: list[ColumnReading]) -> bool:
    """Whether a column that was left out, such as for being empty, is now used."""
    same = (old for old in earlier if (old.table, old.name) == (column["table"], column["name"]))
    return column["role"] != "ignored" and any(old.role == "ignored" for old in same)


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


def _named(profile: Profile, table: str, role: str) -> list[str]:
    return [
        column.name for column in profile.columns if (column.table, column.role) == (table, role)
    ]


def _alike(table: Table, names: list[str], by_role: dict[str, list[str]], ids: pl.Series) -> Table:
    spellings = {roles.key(name): name for name in names if name not in table.frame}
    exact = {*names, *table.declared.values()}
    renamed = {
        name: spellings.pop(key)
        for name in table.names
        if name not in exact and (key := roles.key(name)) in spellings
    }
    # Neo4j's ids begin with their space only if two spaces share one, which a few rows may not.
    spaced = [
        prefixed(table.frame[name].cast(pl.String), space)
        for name, space in table.id_spaces.items()
        if ids.str.starts_with(f"{space}:").any()
    ]
    table = replace(table, frame=table.frame.with_columns(spaced).rename(renamed))
    found = {role: set(filter(None, map(table.find, earlier))) for role, earlier in by_role.items()}
    declared = {role: columns.pop() for role, columns in found.items() if len(columns) == 1}
    return replace(table, declared=declared | table.declared)
