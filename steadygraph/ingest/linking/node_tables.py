"""Several tables of nodes: each is another type of node, or more columns for the same nodes."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import is_plain
from steadygraph.graphs.graph import Matrix
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.ids import id_text, locate
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.node_ids import best_column, distinct_ids
from steadygraph.ingest.linking.spaces import Keyed
from steadygraph.ingest.table import Table, stacked

_ABOUT_THE_SAME_NODES = frozenset(
    (*roles.LABEL, *roles.MAYBE_LABEL, *roles.SPLIT, *sum(roles.MASKS, ()))
)


def own_id(table: Table, edges: list[Table], intake: Intake) -> str | None:
    """The id column of one of several node tables, if its name tells."""
    in_edges = {roles.key(name) for other in edges for name in other.names}
    likely = (
        name
        for at, name in enumerate(table.names[:20] if table.headed else ())
        if (roles.key(name) in in_edges or roles.is_id_like(name)) and not roles.is_index(name)
        if (not at or (roles.key(name) in in_edges and roles.is_id_like(name)))
        if is_plain(table.frame[name]) and table.frame[name].is_unique().all()
    )
    return table.id_column(intake.options.id_column) or next(likely, None)


def sort_tables(
    first: Keyed, rest: list[tuple[Table, str | None]], intake: Intake
) -> tuple[list[Keyed], list[tuple[Table, str | None]]]:
    """The tables that list nodes of their own, and those that say more about listed ones."""
    types = [first]
    joins: list[tuple[Table, str | None]] = []
    for table, name in rest:
        if name is None:
            joins.append((table, name))
            continue
        own = id_text(table, name, "id")
        pool = pl.concat([id_text(*keyed, "id").rename("id") for keyed in types]).unique()
        shared = locate(own, pool) >= 0
        if not shared.any():
            types.append((table, name))
            continue
        joins.append((table, name))
        others = {roles.key(column) for column in table.names if column != name}
        if others <= _ABOUT_THE_SAME_NODES or (not table.headed and len(others) == 1):
            continue
        cause = (
            f"{table.title} shares ids such as {quote(own[int(shared.argmax())])} with "
            f"{listed(table.title for table, _ in types)}"
        )
        advice = "If they are different types of node, set source_type and target_type."
        if not shared.all() and intake.options.unknown_nodes == "error":
            raise InvalidInputError(
                f"{cause}, but not {quote(own[int(shared.argmin())])}. {advice} If they are the "
                "same nodes, remove the others, or set unknown_nodes=drop.",
                code="unknown_node",
            )
        intake.warn("tables_joined", f"{cause}, so it is read as more about those nodes. {advice}")
    return types, joins


def as_one_table(types: list[tuple[Table, pl.Series]]) -> tuple[Table, pl.Series]:
    """Of tables and their ids. A column that a type lacks is empty for its nodes."""
    if not types[1:]:
        return types[0]
    tables = []
    for table, ids in types:
        declared = {role: name for role, name in table.declared.items() if name != ids.name}
        frame = table.frame.with_columns(ids)
        tables.append(
            replace(table, frame=frame, declared=declared | {"id": ids.name}, vector=None)
        )
    # Columns meet by role, so one that is only named like the first table's id would clash.
    name = types[0][1].name
    if any(name in table.frame and ids.name != name for table, ids in types):
        frame = tables[0].frame.rename({name: "(id)"})
        tables[0] = replace(tables[0], frame=frame, declared=tables[0].declared | {"id": "(id)"})
    whole = replace(stacked(tables), vector=_vectors([table for table, _ in types]))
    return whole, whole.frame[whole.declared["id"]]


def _vectors(tables: list[Table]) -> Matrix | None:
    """Vectors of one length share their columns; otherwise each type has its own."""
    widths = {table.vector.shape[1] for table in tables if table.vector is not None}
    if not widths:
        return None
    width = max(widths) if len(widths) == 1 else 0
    blocks = [
        sparse.csr_array(
            (table.height, width) if table.vector is None else table.vector, dtype=np.float32
        )
        for table in tables
    ]
    whole = sparse.vstack(blocks, "csr") if width else sparse.block_diag(blocks, "csr")
    return whole if any(sparse.issparse(table.vector) for table in tables) else whole.toarray()


def join(table: Table, name: str | None, ids: pl.Series, intake: Intake) -> tuple[Table, list[str]]:
    """A further node table with its rows in the order of `ids`, and its id column."""
    if name is None:
        if table.height != len(ids):
            raise InvalidInputError(
                f"{table.title} has no column of node ids, and {counted(table.height, 'row')} for "
                f"{counted(len(ids), 'node')}. Add a column named 'id'.",
                code="no_id_column",
            )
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


def join_column(table: Table, ids: pl.Series, intake: Intake) -> str | None:
    name = table.id_column(intake.options.id_column or ids.name) if table.headed else None
    return name if name in table.names else best_column(table, ids, 0.5)
