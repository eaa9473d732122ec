"""The versions of a graph. Each sees the verdicts and draws of all that came before it.

That includes those recorded after the append, since a team goes on reviewing last week's queue
while this week's graph trains. Nothing passes the other way.
"""

from sqlalchemy import ColumnElement, Connection, Table, delete, func, insert, literal, select

from steadygraph.errors import ConflictError
from steadygraph.store.database import AnySelect
from steadygraph.store.rows import storable
from steadygraph.store.tables import ancestors, draws, graphs, overruled, verdicts


def seen_by(log: Table, graph_id: str) -> ColumnElement[bool]:
    """Which rows of `verdicts`, `overruled` or `draws` belong to this graph."""
    graph_id = storable(graph_id)
    earlier = select(ancestors.c.ancestor_id).where(ancestors.c.graph_id == graph_id)
    return log.c.graph_id.in_(earlier.union_all(select(literal(graph_id))))


def later_versions(graph_id: str) -> AnySelect:
    """Those that still exist, the newest first."""
    later = select(graphs.c.id).join(ancestors).where(ancestors.c.ancestor_id == graph_id)
    return later.order_by(graphs.c.seq.desc())


def in_line_with(graph_id: str) -> ColumnElement[bool]:
    """The graph, those that it came from, and those that came from it."""
    earlier = select(ancestors.c.ancestor_id).where(ancestors.c.graph_id == graph_id)
    later = select(ancestors.c.graph_id).where(ancestors.c.ancestor_id == graph_id)
    return graphs.c.id.in_(earlier.union_all(later, select(literal(graph_id))))


def not_latest(latest_id: str) -> ConflictError:
    return ConflictError(
        f"This graph has a later version, {latest_id}, whose rows the new one would lack. Append "
        "to that, or set branch=true to start a second line of versions. Nothing was stored.",
        code="not_latest",
    )


def descend(connection: Connection, graph_id: str, parent_id: str) -> None:
    inherited = select(literal(graph_id), ancestors.c.ancestor_id)
    connection.execute(
        insert(ancestors).from_select(
            ancestors.c.keys(), inherited.where(ancestors.c.graph_id == parent_id)
        )
    )
    connection.execute(insert(ancestors).values(graph_id=graph_id, ancestor_id=parent_id))


def count_unshared_verdicts(connection: Connection, graph_id: str) -> int:
    """How many entries of its log would go if this graph were deleted."""
    others = select(graphs.c.id).where(graphs.c.id != graph_id)
    theirs = others.union(select(ancestors.c.ancestor_id).where(ancestors.c.graph_id != graph_id))
    unshared = seen_by(verdicts, graph_id) & verdicts.c.graph_id.not_in(theirs)
    return connection.scalars(select(func.count(verdicts.c.seq)).where(unshared)).one()


def forget(connection: Connection) -> None:
    """Once a graph is deleted: drop what no remaining graph sees."""
    in_use = select(graphs.c.id).union(select(ancestors.c.ancestor_id))
    for log in (verdicts, overruled, draws):
        connection.execute(delete(log).where(log.c.graph_id.not_in(in_use)))
