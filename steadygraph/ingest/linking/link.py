"""Tying the tables together by id: which nodes exist, and which of them each row means."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import as_text, is_plain
from steadygraph.graphs.wording import quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.choices import find_columns
from steadygraph.ingest.columns.ids import locate
from steadygraph.ingest.earlier import Earlier
from steadygraph.ingest.edge_columns import find_ends, named_ends
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.ends import Ends, Positions, checked_positions, locate_ends
from steadygraph.ingest.linking.node_ids import (
    best_column,
    distinct_ids,
    guess_id,
    named_id,
    without_totals,
)
from steadygraph.ingest.linking.node_tables import (
    as_one_table,
    join,
    join_column,
    own_id,
    sort_tables,
)
from steadygraph.ingest.linking.spaces import Keyed, Spaces, warn_of_overlap
from steadygraph.ingest.table import Table, Tables, numbered


@dataclass(frozen=True)
class Linked:
    ids: pl.Series
    """Those of the earlier graph, then new ones from node tables, then those that edges create."""
    described: Positions
    """The nodes that `nodes` have a row for: those of the node tables, then the created ones."""
    listed: int
    """How many of those the node tables list."""
    nodes: list[Table]
    id_columns: list[list[str]]
    """The columns of each of `nodes` that only identify its rows."""
    types: list[tuple[str, int]]
    """The name and the length of each table that lists nodes, in their order."""
    edges: list[tuple[Table, tuple[str, str], list[Positions]]]
    """Each table, its end columns, and its ends; -1 where the row is to be dropped."""
    spaces: Spaces


@dataclass(frozen=True)
class _Listing:
    """The nodes that tables list, as one table."""

    table: Table
    ids: pl.Series
    keys: pl.Series
    """What edges call them."""
    types: list[Table] = field(default_factory=list)
    joins: list[tuple[Table, str | None]] = field(default_factory=list)


def link(tables: Tables, earlier: Earlier, intake: Intake) -> Linked:
    nodes, features = _node_tables(tables, intake)
    named = [(table, _id_column(table, nodes, tables, intake)) for table in nodes]
    keyed = [(table, table.declared.get("key", name)) for table, name in named if name]
    columns = [find_ends(table, _hints(keyed, earlier), intake) for table in tables.edges]
    pairs = list(zip(tables.edges, columns, strict=True))
    edges = [] if tables.by_position else [Ends.of(*pair) for pair in pairs]
    spaces = Spaces(edges, keyed, earlier, intake)
    listing = _list_nodes(named, edges, spaces, earlier, intake)
    notes = earlier.notes
    if not intake.appending:
        unlisted = [f"{space}:" for space in spaces.names if space not in spaces.listed]
        notes.open_prefixes = unlisted if nodes else [""]
        for ends in edges if not (nodes or spaces.names) else ():
            warn_of_overlap(ends, intake)

    places = locate(listing.ids, earlier.ids)
    fresh = places < 0
    places[fresh] = len(earlier.ids) + np.arange(fresh.sum())
    ids, keys = (
        pl.concat([earlier.ids, own.filter(fresh).rename("id")])
        for own in (listing.ids, listing.keys)
    )
    if tables.by_position or (intake.appending and listing.keys is not listing.ids):
        located, created = (
            _locate_among_rows(pairs, spaces, listing, places, tables, intake),
            ids.clear(),
        )
    else:
        listed_by = (listing.table, listing.keys) if nodes else None
        found, created = locate_ends(spaces.edges, keys, listed_by, notes.open_prefixes, intake)
        located = [(ends.table, ends.columns, positions) for ends, positions in found]
    intake.check(
        "nodes",
        len(ids) + len(created),
        "The graph" if nodes else tables.edges[0].title if tables.edges else "The graph",
    )
    if not len(ids) + len(created):
        raise InvalidInputError(
            f"{tables.edges[0].title} has no edges and no nodes.", code="empty_graph"
        )
    if listing.keys is not listing.ids and len(
        taken := created.filter(created.is_in(ids.implode()))
    ):
        raise InvalidInputError(
            f"Cannot create the node {quote(taken[0])}: another node has that id.",
            code="duplicate_id",
        )

    own = pl.concat([listing.ids, created.rename(listing.ids.name)])
    table = listing.table
    if not nodes:
        table = Table(own.to_frame(), (tables.edges + tables.labels)[0].title, numbered("node"))
    elif len(created):
        table = table.take(np.r_[np.arange(table.height), np.full(len(created), -1)])
    joins = [*listing.joins, *(_keyed_features(other, own, spaces, intake) for other in features)]
    joined = [
        join(other, name or join_column(other, own, intake), own, intake) for other, name in joins
    ]
    return Linked(
        ids=pl.concat([ids, created]).rechunk(),
        described=np.r_[places, len(ids) + np.arange(len(created))].astype(np.int32),
        listed=len(places),
        nodes=[table, *(other for other, _ in joined)],
        id_columns=[
            list(dict.fromkeys([own.name, listing.keys.name])),
            *(names for _, names in joined),
        ],
        types=list(
            zip(
                notes.with_tables("nodes", listing.types),
                (kind.height for kind in listing.types),
                strict=True,
            )
        ),
        edges=located,
        spaces=spaces,
    )


def _node_tables(tables: Tables, intake: Intake) -> tuple[list[Table], list[Table]]:
    """Those that may list nodes, and those of features. The first of these serves for the first."""
    nodes, features = (
        (tables.nodes, tables.features)
        if tables.nodes
        else (tables.features[:1], tables.features[1:])
    )
    may_be_empty = intake.appending or intake.options.unknown_nodes == "create"
    if (
        may_be_empty
        and not tables.by_position
        and not any(table.height for table in nodes + features)
    ):
        nodes, features = [], []
    for option in ("source_column", "target_column"):
        find_columns(tables.edges, option, intake)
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


def _id_column(table: Table, nodes: list[Table], tables: Tables, intake: Intake) -> str | None:
    if not nodes[1:] and not intake.appending:
        return named_id(table, intake)
    find_columns(nodes, "id_column", intake)
    return own_id(table, tables.edges, intake)


def _hints(keyed: list[Keyed], earlier: Earlier) -> list[pl.Series]:
    """The ids that are known before the ends are, each set under its column's name."""
    columns = [table.frame[name] for table, name in keyed]
    return [
        as_text(column) for column in (*columns, earlier.ids) if len(column) and is_plain(column)
    ]


def _list_nodes(
    named: list[tuple[Table, str | None]],
    edges: list[Ends],
    spaces: Spaces,
    earlier: Earlier,
    intake: Intake,
) -> _Listing:
    """`edges` are as they were sent, and `spaces` has them in their spaces."""
    if not named:
        none = earlier.ids.clear()
        return _Listing(Table(none.to_frame(), "the upload", numbered("node")), none, none)
    ends = [names for table in edges for names in table.names]
    prepared: list[tuple[Table, str | None]] = []
    for table, name in named:
        if name is None and not prepared:
            table, name = guess_id(table, ends, earlier, intake)
        elif name is None:
            name = next(filter(None, (best_column(table, names, 0.5) for names in ends)), None)
        if name is not None:
            table = spaces.apply(without_totals(table, name, ends, intake), name, whole=True)
        prepared.append((table, name))
    types, joins = sort_tables((prepared[0][0], prepared[0][1] or ""), prepared[1:], intake)
    types = [(distinct_ids(table, name, intake), name) for table, name in types]
    table, name = as_one_table(
        [
            (replace(table, frame=table.frame.with_columns(ids)) if types[1:] else table, name)
            for (table, ids), name in types
        ]
    )
    ids = table.frame[name] if types[1:] else types[0][0][1]
    key = table.declared.get("key", name)
    keys = ids if key == name else distinct_ids(table, key, intake)[1]
    return _Listing(table, ids, keys, [table for (table, _), _ in types], joins)


def _keyed_features(
    table: Table, ids: pl.Series, spaces: Spaces, intake: Intake
) -> tuple[Table, str | None]:
    name = own_id(table, [], intake) if spaces.names else None
    return (table if name is None else spaces.apply(table, name, whole=False)), name


def _locate_among_rows(
    pairs: list[tuple[Table, tuple[str, str]]],
    spaces: Spaces,
    listing: _Listing,
    places: NDArray[np.int32],
    tables: Tables,
    intake: Intake,
) -> list[tuple[Table, tuple[str, str], list[Positions]]]:
    """Ends that mean something only within their file: its row numbers, or its own keys."""
    if tables.by_position:
        rows = [checked_positions(*pair, len(places), intake) for pair in pairs]
    else:
        strict = replace(
            intake, options=intake.options.model_copy(update={"unknown_nodes": "error"})
        )
        rows = [ends for _, ends in locate_ends(spaces.edges, listing.keys, None, [], strict)[0]]
    lookup = np.append(places, np.int32(-1))
    return [
        (*pair, [lookup[end] for end in ends] if intake.appending else ends)
        for pair, ends in zip(pairs, rows, strict=True)
    ]
