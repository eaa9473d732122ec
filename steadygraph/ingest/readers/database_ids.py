"""Neo4j's ids: spaces, in which person 1 and account 1 are two nodes, and ids of several parts."""

from dataclasses import replace

import polars as pl

from steadygraph.graphs.cells import clean, is_plain
from steadygraph.ingest.readers.database_exports import JOINT
from steadygraph.ingest.table import Part, Table

Sorted = dict[Part, list[Table]]


def spaces_of(tables: list[Table]) -> list[str]:
    return sorted({space for table in tables for space in table.id_spaces.values()})


def with_composite_ids(parts: Sorted) -> Sorted:
    """Parts run together where an edge names a node in one column, and else have | between."""
    in_one_column = {
        table.id_spaces.get(name)
        for table in parts["edges"]
        for name in _id_columns(table) or [""]
        if not _is_composite(table, name)
    }

    def joined(table: Table) -> Table:
        columns = [
            table.frame[name].str.replace_all(
                JOINT, "" if table.id_spaces.get(name) in in_one_column else "|"
            )
            for name in _id_columns(table)
            if _is_composite(table, name)
        ]
        return replace(table, frame=table.frame.with_columns(columns)) if columns else table

    return {part: list(map(joined, group)) for part, group in parts.items()}


def _id_columns(table: Table) -> list[str]:
    named = ("source", "target") if "source" in table.declared else ("id",)
    return [table.declared[role] for role in named if role in table.declared]


def _is_composite(table: Table, name: str) -> bool:
    is_text = name in table.frame and table.frame[name].dtype == pl.String
    return is_text and table.frame[name].head(100).str.contains(JOINT).any()


def with_spaces_apart(parts: Sorted) -> Sorted:
    """If two spaces share an id, every id gets the name of its space in front."""
    tables = [table for group in parts.values() for table in group]
    frames = [
        ids.drop_nulls().unique().to_frame("id").with_columns(space=pl.lit(space))
        for table in (tables if spaces_of(tables)[1:] else ())
        for space, ids in _ids(table)
    ]
    if not frames or pl.concat(frames).unique()["id"].is_unique().all():
        return parts
    return {part: [_prefixed(table) for table in group] for part, group in parts.items()}


def _ids(table: Table) -> list[tuple[str, pl.Series]]:
    columns = ((space, table.frame[name]) for name, space in table.id_spaces.items())
    return [(space, clean(column)) for space, column in columns if is_plain(column)]


def _prefixed(table: Table) -> Table:
    columns = [(f"{space}:" + ids).rename(ids.name) for space, ids in _ids(table)]
    return replace(table, frame=table.frame.with_columns(columns))
