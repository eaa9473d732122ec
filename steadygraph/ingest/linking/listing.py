"""The nodes that an upload's tables list."""

from dataclasses import dataclass, field

import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.ingest import roles
from steadygraph.ingest.columns.choices import find_columns
from steadygraph.ingest.columns.ids import share_found
from steadygraph.ingest.earlier import Earlier
from steadygraph.ingest.edge_columns import named_ends
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.ends import Ends
from steadygraph.ingest.linking.node_ids import (
    best_column,
    distinct_ids,
    guess_id,
    named_id,
    without_totals,
)
from steadygraph.ingest.linking.node_tables import as_one_table, own_id, sort_tables
from steadygraph.ingest.linking.spaces import Spaces
from steadygraph.ingest.table import Table, Tables, numbered


@dataclass(frozen=True)
class Listing:
    """The nodes that tables list, as one table."""

    table: Table
    ids: pl.Series
    keys: pl.Series
    """What edges call them."""
    types: list[Table] = field(default_factory=list)
    joins: list[tuple[Table, str | None]] = field(default_factory=list)


def node_tables(tables: Tables, intake: Intake) -> tuple[list[Table], list[Table]]:
    """Those that may list nodes, and those of features. Features alone list their nodes."""
    nodes = tables.nodes or tables.features[:1]
    features = tables.features if tables.nodes else tables.features[1:]
    may_be_empty = intake.appending or intake.options.unknown_nodes == "create"
    is_empty = not any(table.height for table in nodes + features)
    if is_empty and may_be_empty and not tables.by_position:
        nodes, features = [], []
    if not nodes:
        if intake.options.id_column is not None and not (tables.labels or intake.appending):
            raise InvalidInputError(
                "id_column is set, but the upload has no table of nodes.", code="unknown_column"
            )
        return [], []
    first = nodes[0]
    intake.check("nodes", first.height, first.title)
    if not first.height:
        raise InvalidInputError(f"{first.title} has no nodes.", code="empty_graph")
    for edges in tables.edges[:1]:
        if named_ends(first, intake) and not named_ends(edges, intake) and edges.aliases(roles.ID):
            raise InvalidInputError(
                f"{first.title} holds edges and {edges.title} nodes. Swap them.", code="wrong_files"
            )
    return nodes, features


def id_column(table: Table, nodes: list[Table], edges: list[Table], intake: Intake) -> str | None:
    """If its name tells. That of a lone table is otherwise found from the edges' ends."""
    if not nodes[1:] and not intake.appending:
        return named_id(table, intake)
    find_columns(nodes, "id_column", intake)
    name = own_id(table, edges, intake)
    if name and table is nodes[0] and not intake.appending and roles.key(name) not in roles.ID:
        columns = [column for other in edges for column in other.frame.get_columns()[:20]]
        used = any(share_found(column, table.frame[name]) for column in columns)
        if not (used or name == table.declared.get("id") or intake.options.id_column):
            return None
    return name


def list_nodes(
    named: list[tuple[Table, str | None]],
    edges: list[Ends],
    spaces: Spaces,
    earlier: Earlier,
    intake: Intake,
) -> Listing:
    """`edges` are as they were sent, without their spaces."""
    if not named:
        none = earlier.ids.clear()
        return Listing(Table(none.to_frame(), "the upload", numbered("node")), none, none)
    ends = [names for table in edges for names in table.names]
    prepared: list[tuple[Table, str | None]] = []
    for table, name in named:
        if name is None and not prepared:
            table, name = guess_id(table, ends, earlier, intake)
        elif name is None:
            name = next(filter(None, (best_column(table, names, 0.5) for names in ends)), None)
        if name is not None:
            table = spaces.apply(without_totals(table, name, ends), name, whole=True)
        prepared.append((table, name))
    types, joins = sort_tables((prepared[0][0], prepared[0][1] or ""), prepared[1:], intake)
    distinct = [distinct_ids(table, name, intake) for table, name in types]
    table, ids = as_one_table(distinct)
    key = table.declared.get("key", ids.name)
    keys = ids if key == ids.name else distinct_ids(table, key, intake)[1]
    return Listing(table, ids, keys, [table for table, _ in distinct], joins)
