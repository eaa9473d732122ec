"""Tying the tables together by id: which nodes exist, and which of them each row means."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.ids import (
    id_text,
    locate,
    locate_noting_floats,
    without_float_points,
)
from steadygraph.ingest.edge_columns import find_ends, named_ends
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.node_ids import (
    best_column,
    check_id_column,
    distinct_ids,
    guess_id,
    named_id,
    without_totals,
)
from steadygraph.ingest.table import Table, Tables, numbered

_NULL_WORDS = ("NULL", "null", "\\N", "NaN", "nan", "None", "NA", "N/A", "#N/A", "<NA>")


@dataclass(frozen=True)
class Linked:
    ids: pl.Series
    nodes: list[Table]
    """Each has one row for each id, in their order."""
    id_columns: list[list[str]]
    """The columns of each node table that only identify its rows."""
    edges: Table
    end_columns: tuple[str, str]
    ends: NDArray[np.integer]
    """2 x edges: positions of nodes, or -1 where the edge is to be dropped."""


def link(tables: Tables, intake: Intake) -> Linked:
    creates_all = intake.options.unknown_nodes == "create" and not tables.by_position
    if not tables.nodes or (creates_all and not any(table.height for table in tables.nodes)):
        return _from_edges_alone(tables.edges[0], intake)
    nodes, edges = tables.nodes[0], tables.edges[0]
    intake.check("nodes", nodes.height, nodes.title)
    if not nodes.height:
        raise InvalidInputError(f"{nodes.title} has no nodes.", code="empty_graph")
    if named_ends(nodes, intake) and not named_ends(edges, intake) and edges.aliases(roles.ID):
        raise InvalidInputError(
            f"{nodes.title} holds edges and {edges.title} nodes. Swap them.", code="wrong_files"
        )
    name = named_id(nodes, intake)
    key = nodes.declared.get("key", name)
    columns = find_ends(edges, None if key is None else nodes.frame[key], intake)
    if name is None:
        nodes, name = guess_id(nodes, edges.frame[columns[0]], intake)
    key = key or name
    nodes, ids = distinct_ids(without_totals(nodes, name, edges, columns, intake), name, intake)

    if tables.by_position:
        ends = _checked_positions(edges, columns, len(ids), intake)
    else:
        keys = ids if key == name else distinct_ids(nodes, key, intake)[1]
        edges, ends, created = _locate_ends(edges, columns, nodes, keys, intake)
        if len(created):
            intake.check("nodes", len(ids) + len(created), "The graph")
            nodes = nodes.take(np.r_[np.arange(len(ids)), np.full(len(created), -1)])
            ids = _with_created(ids, created)
    joined = [_join(table, ids, intake) for table in tables.nodes[1:]]
    return Linked(
        ids.rename("id").rechunk(),
        [nodes, *(table for table, _ in joined)],
        [list(dict.fromkeys([name, key])), *(names for _, names in joined)],
        edges,
        columns,
        ends,
    )


def _with_created(ids: pl.Series, created: pl.Series) -> pl.Series:
    if len(taken := created.filter(created.is_in(ids.implode()))):
        raise InvalidInputError(
            f"Cannot create the node {quote(taken[0])}: another node has that id.",
            code="duplicate_id",
        )
    return pl.concat([ids, created.rename(ids.name)])


def _end_texts(edges: Table, columns: tuple[str, str]) -> list[pl.Series]:
    return [id_text(edges, columns[0], "source"), id_text(edges, columns[1], "target")]


def _from_edges_alone(edges: Table, intake: Intake) -> Linked:
    if intake.options.id_column is not None:
        raise InvalidInputError(
            "id_column is set, but the upload has no table of nodes.", code="unknown_column"
        )
    columns = find_ends(edges, None, intake)
    if not edges.height:
        raise InvalidInputError(f"{edges.title} has no edges and no nodes.", code="empty_graph")
    texts = [without_float_points(text, edges, intake) for text in _end_texts(edges, columns)]
    ids = _in_natural_order(pl.concat([text.rename("id").unique() for text in texts]).unique())
    intake.check("nodes", len(ids), edges.title)
    if len(nulls := ids.filter(ids.is_in(_NULL_WORDS))):
        intake.warn(
            "doubtful_id",
            f"{listed(nulls)} in {edges.title} is read as a node. If it means 'no value', remove "
            "those rows: they join nodes that have nothing in common.",
        )
    ends = np.stack([locate(text, ids) for text in texts])
    nodes = Table(ids.to_frame(), edges.title, numbered("node"))
    return Linked(ids, [nodes], [["id"]], edges, columns, ends)


def _in_natural_order(ids: pl.Series) -> pl.Series:
    """An order that does not depend on the order of the edges: 2 comes before 10."""
    frame = ids.to_frame().with_columns(number=ids.cast(pl.Int64, strict=False))
    return frame.sort("number", ids.name, nulls_last=True)[ids.name].rechunk()


def _checked_positions(
    edges: Table, columns: tuple[str, str], count: int, intake: Intake
) -> NDArray[np.integer]:
    ends = np.stack([edges.frame[name].to_numpy() for name in columns])
    outside = (ends < 0) | (ends >= count)
    if not outside.any():
        return ends
    if intake.options.unknown_nodes != "drop":
        end = int(outside.any(axis=1).argmax())
        problem = (
            f", an unknown node: there are {count:,}, numbered from 0. Correct it, or set "
            "unknown_nodes=drop."
        )
        raise edges.refuse(
            edges.frame[columns[end]], pl.Series(outside[end]), problem, "unknown_node"
        )
    dropped = counted(int(outside.any(axis=0).sum()), "edge")
    intake.warn("unknown_nodes", f"Dropped {dropped} to nodes that do not exist.")
    return np.where(outside, -1, ends)


def _locate_ends(
    edges: Table, columns: tuple[str, str], nodes: Table, ids: pl.Series, intake: Intake
) -> tuple[Table, NDArray[np.int32], pl.Series]:
    """The edge table, its ends as positions, and the ids of nodes to create."""
    texts = _end_texts(edges, columns)
    ends = np.stack([locate_noting_floats(text, ids, edges, intake) for text in texts])
    unknown = ends < 0
    if not unknown.any():
        return edges, ends, ids.clear()
    guessed = not edges.headed and intake.options.header is None
    only_the_top = edges.height > 1 and unknown[:, 0].all() and not unknown[:, 1:].any()
    if guessed and only_the_top and not _are_shaped_like_ids(texts, ids):
        top = listed(text[0] for text in texts)
        intake.warn("title_skipped", f"Read {top} at the top of {edges.title} as a header.")
        return edges.take(np.arange(1, edges.height)), ends[:, 1:], ids.clear()

    check_id_column(nodes, ids, pl.concat([text.rename("id") for text in texts]), intake)
    strangers = [text.filter(mask).rename("id") for text, mask in zip(texts, unknown, strict=True)]
    names = pl.concat(strangers)
    affected = unknown.any(axis=0)
    count, policy = counted(int(affected.sum()), "edge"), intake.options.unknown_nodes
    if policy == "error":
        row = int(affected.argmax())
        first = texts[int(unknown[:, row].argmax())][row]
        raise InvalidInputError(
            f"The end {quote(first)} on {edges.where(row)} is not among the nodes of "
            f"{nodes.title}{_near_miss(first, ids)}. In all, {count} with "
            f"{counted(names.n_unique(), 'unknown id')}. Add the nodes, or set unknown_nodes=drop "
            "or unknown_nodes=create.",
            code="unknown_node",
        )
    examples = listed(names.unique(maintain_order=True).head(3))
    if policy == "drop":
        intake.warn("unknown_nodes", f"Dropped {count} to unknown nodes, such as {examples}.")
        return edges, ends, ids.clear()
    names = without_float_points(names, edges, intake)
    created = _in_natural_order(names.unique())
    ends[unknown] = len(ids) + locate(names, created)
    message = f"Created {counted(len(created), 'node')} that only edges name, such as {examples}."
    intake.warn("unknown_nodes", message)
    return edges, ends, created


def _are_shaped_like_ids(texts: list[pl.Series], ids: pl.Series) -> bool:
    """Whether the first edge's ends differ from ids only in digits. pandas' header is 0 and 1."""
    top = pl.Series([text[0] for text in texts])
    shapes = ids.head(1000).str.replace_all(r"\d+", "0")
    alike = top.str.replace_all(r"\d+", "0").is_in(shapes.implode()).all()
    return alike and top.to_list() != ["0", "1"]


def _near_miss(name: str, ids: pl.Series) -> str:
    alike = ids.filter(
        ids.str.to_lowercase().str.strip_chars_start("0") == name.lower().lstrip("0")
    )
    return f" (ids must match exactly, and there is {quote(alike[0])})" if len(alike) else ""


def _join(table: Table, ids: pl.Series, intake: Intake) -> tuple[Table, list[str]]:
    """A further node table with its rows in the order of `ids`, and its id column."""
    name = _join_column(table, ids, intake)
    if name is None:
        intake.warn(
            "joined_by_order",
            f"{table.title} has no ids, so its rows are taken to be in the order of the nodes.",
        )
        return table, []
    table, own = distinct_ids(table, name, intake)
    positions = locate(own, ids)
    if (strangers := pl.Series(positions < 0)).any():
        if intake.options.unknown_nodes == "error":
            problem = ", which is not a node. Remove the row, or set unknown_nodes=drop."
            raise table.refuse(own, strangers, problem, "unknown_node")
        dropped = counted(int(strangers.sum()), "row")
        intake.warn("unknown_nodes", f"Dropped {dropped} of {table.title} for unknown nodes.")
    rows = np.full(len(ids), -1)
    rows[positions[positions >= 0]] = np.flatnonzero(positions >= 0)
    if lacking := int((rows < 0).sum()):
        intake.warn("rows_missing", f"{table.title} has no row for {counted(lacking, 'node')}.")
    return (table if np.array_equal(rows, np.arange(table.height)) else table.take(rows)), [name]


def _join_column(table: Table, ids: pl.Series, intake: Intake) -> str | None:
    wanted = intake.options.id_column
    named = [table.find(wanted or ids.name), table.declared.get("id"), *table.aliases(roles.ID)]
    present = [name for name in named if name and name in table.frame]
    if name := present[0] if present and table.headed else best_column(table, ids, 0.5):
        return name
    if table.height != len(ids):
        raise InvalidInputError(
            f"{table.title} has no column of node ids, and {counted(table.height, 'row')} for "
            f"{counted(len(ids), 'node')}. Add a column named 'id'.",
            code="no_id_column",
        )
    return None
