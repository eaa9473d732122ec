"""What the exports of Neo4j, Neptune and Gephi say in their headers and columns."""

from dataclasses import replace

import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain, is_text
from steadygraph.ingest.table import IMPORT_HEADER, Table, Tables, header_role, plain_name

JOINT = "\x1f"
"""Stands between the parts of a composite id until it is known how the edges write one."""
_TEXT_TYPES = ("string", "char")


def with_import_headers(table: Table) -> Table:
    """Apply what Neo4j and Neptune headers say: roles, text, lists, and columns to ignore."""
    if not any(":" in name or name.startswith("~") for name in table.names):
        return table
    columns: dict[str, pl.Series] = {}
    declared: dict[str, str] = {}
    spaces, texts = {}, set()
    for column in table.frame:
        match, name = IMPORT_HEADER.fullmatch(column.name), plain_name(column.name)
        name = column.name if name in columns or name in table.frame else name
        kind, role = match["type"].lower() if match else "", header_role(column.name)
        if role in declared and is_plain(column) and is_plain(first := columns[declared[role]]):
            joint = ";" if role in ("label", "type") else JOINT
            parts = [clean(first), clean(column)]
            joined = pl.concat_str(parts, separator=joint, ignore_nulls=joint == ";")
            columns[declared[role]] = pl.select(joined).to_series()
            continue
        if role:
            declared[role] = name
            if match and match["space"] and role not in ("label", "type"):
                spaces[name] = match["space"]
        if kind in _TEXT_TYPES:
            texts.add(name)
        if kind != "ignore":
            is_list = match and match["list"] and column.dtype == pl.String
            columns[name] = _split_list(column, kind) if is_list else column
    if not columns:
        raise InvalidInputError(f"Every column of {table.title} is :IGNORE.", code="empty_file")
    if "source" in declared and "label" in declared:  # Neptune's word for an edge's type
        declared.setdefault("type", declared.pop("label"))
    if "label" in declared:
        columns[declared["label"]] = _label_sets(columns[declared["label"]])
    return replace(
        table,
        frame=pl.DataFrame(columns),
        declared=declared | table.declared,
        id_spaces=spaces,
        texts=frozenset(texts),
    )


def _split_list(column: pl.Series, item_type: str) -> pl.Series:
    items = column.str.split(";")
    if item_type in _TEXT_TYPES:
        return items
    numbers = items.cast(pl.List(pl.Float64), strict=False)
    return numbers if numbers.explode().null_count() == items.explode().null_count() else items


def _label_sets(column: pl.Series, mark: str = ";") -> pl.Series:
    """A node's labels have no order, so `B;A` is written `A;B`."""
    if column.dtype == pl.List(pl.String):
        column = column.list.join(mark)
    if column.dtype != pl.String or not column.str.contains(mark, literal=True).any():
        return column
    spellings = column.drop_nulls().unique()
    sets = ({label.strip() for label in text.split(mark)} - {""} for text in spellings)
    return column.replace(spellings, pl.Series([";".join(sorted(labels)) for labels in sets]))


def apoc_tables(table: Table) -> Tables | None:
    """APOC writes nodes and relationships into one table, each row with the other's cells empty."""
    frame = table.frame
    if all(name in frame for name in ("_id", "_labels", "_start", "_end", "_type")):
        node_roles, edge_roles = ("_id", "_labels"), ("_start", "_end", "_type")
    elif all(name in frame for name in ("type", "id", "labels", "start.id", "end.id", "label")):
        node_roles, edge_roles = ("id", "labels"), ("start.id", "end.id", "label")
        copies = [name for name in table.names if name.startswith(("start.", "end."))]
        frame = frame.drop(pl.selectors.by_name({"type", *copies} - set(edge_roles)))
        frame = frame.rename({"type (again)": "type"}, strict=False)
    else:
        return None
    if not all(is_plain(frame[name]) for name in (node_roles[0], *edge_roles)):
        return None
    frame = frame.with_columns(_label_sets(frame[node_roles[1]], ":"))
    table, is_edge = replace(table, frame=frame), clean(frame[edge_roles[0]]).is_not_null()

    def part(rows: pl.Series, own: dict[str, str], others: tuple[str, ...]) -> Table:
        kept = table.keep(rows)
        columns = [
            column
            for column in kept.frame
            if column.name in own.values() or (column.name not in others and _is_filled(column))
        ]
        return replace(kept, frame=pl.DataFrame(columns), declared=own)

    nodes = part(~is_edge, dict(zip(("id", "label"), node_roles, strict=True)), edge_roles)
    edges = part(
        is_edge, dict(zip(("source", "target", "type"), edge_roles, strict=True)), node_roles
    )
    return Tables([nodes], [edges])


def _is_filled(column: pl.Series) -> bool:
    return bool((clean(column) if column.dtype == pl.String else column).count())


def with_gephi_direction(edges: Table) -> Table:
    """Gephi's `Type` is no kind of edge: it says whether the edge has a direction."""
    for name in edges.aliases(["type"]):
        column = edges.frame[name]
        if is_text(column) and column.count() and _are_directions(column.head(100).cast(pl.String)):
            words = clean(column.unique()).str.to_lowercase()
            if _are_directions(words):
                frame = edges.frame.drop(pl.selectors.by_name(name))
                return replace(edges, frame=frame, directed="directed" in words)
    return edges


def _are_directions(words: pl.Series) -> bool:
    return words.str.contains(r"(?i)^\s*((un)?directed|mutual)\s*$").all()
