"""Neo4j's id spaces, in which person 1 and account 1 are two nodes."""

from dataclasses import replace

import polars as pl

from steadygraph.graphs.cells import clean, is_plain
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Part, Table


def spaces_of(tables: list[Table]) -> list[str]:
    return sorted({space for table in tables for space in table.id_spaces.values()})


def with_spaces_apart(parts: dict[Part, list[Table]], intake: Intake) -> dict[Part, list[Table]]:
    """If two spaces share an id, every id gets the name of its space in front."""
    tables = [table for group in parts.values() for table in group]
    spaces = spaces_of(tables)
    if len(spaces) < 2 or (shared := _shared_id(tables)) is None:
        return parts
    intake.warn(
        "id_spaces",
        f"The id {quote(shared)} is in more than one of the id spaces {listed(spaces)}, so each id "
        f"now begins with its space, as in {quote(f'{spaces[0]}:{shared}')}.",
    )
    return {part: [_prefixed(table) for table in group] for part, group in parts.items()}


def _ids(table: Table) -> list[tuple[str, pl.Series]]:
    columns = ((space, table.frame[name]) for name, space in table.id_spaces.items())
    return [(space, clean(column)) for space, column in columns if is_plain(column)]


def _shared_id(tables: list[Table]) -> str | None:
    frames = [
        ids.drop_nulls().unique().to_frame("id").with_columns(space=pl.lit(space))
        for table in tables
        for space, ids in _ids(table)
    ]
    if not frames:
        return None
    ids = pl.concat(frames).unique()["id"]
    shared = ids.filter(ids.is_duplicated()).sort()
    return shared[0] if len(shared) else None


def _prefixed(table: Table) -> Table:
    columns = [(f"{space}:" + ids).rename(ids.name) for space, ids in _ids(table)]
    return replace(table, frame=table.frame.with_columns(columns))
