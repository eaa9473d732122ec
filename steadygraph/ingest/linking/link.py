"""Tying the tables together by id: which nodes exist, and which of them each row means."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import as_text, is_plain
from steadygraph.graphs.wording import quote
from steadygraph.ingest.columns.choices import find_columns
from steadygraph.ingest.columns.ids import locate
from steadygraph.ingest.earlier import Earlier
from steadygraph.ingest.edge_columns import find_ends
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.banks import with_banks
from steadygraph.ingest.linking.ends import (
    Ends,
    Positions,
    checked_positions,
    locate_ends,
    without_blank_ends,
)
from steadygraph.ingest.linking.listing import Listing, id_column, list_nodes, node_tables
from steadygraph.ingest.linking.node_tables import join, join_column, own_id
from steadygraph.ingest.linking.spaces import Keyed, Spaces, warn_of_overlap
from steadygraph.ingest.table import Table, Tables, numbered

Located = tuple[Table, tuple[str, str], list[Positions]]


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
    types: list[tuple[str, Table]]
    """Each table that lists nodes, after its name, in their order."""
    edges: list[Located]
    """Each table, its end columns, and its ends; -1 where the row is to be dropped."""
    spaces: Spaces
    entities: int = 0
    """How many of the nodes are the entities of events, which take no label."""


def link(tables: Tables, earlier: Earlier, intake: Intake) -> Linked:
    """The tables' account numbers get their banks in place, so that the labels have them too."""
    with_banks(tables, earlier, intake)
    nodes, features = node_tables(tables, intake)
    named = [(table, id_column(table, nodes, tables.edges, intake)) for table in nodes]
    keyed = [(table, table.declared.get("key", name)) for table, name in named if name]
    for option in ("source_column", "target_column"):
        find_columns(tables.edges, option, intake)
    pairs = [
        (table, find_ends(table, _known_ids(keyed, earlier), intake)) for table in tables.edges
    ]
    pairs = [(without_blank_ends(table, ends, intake), ends) for table, ends in pairs]
    edges = [] if tables.by_position else [Ends.of(*pair) for pair in pairs]
    spaces = Spaces(edges, keyed, earlier, intake)
    spaced = list(map(spaces.separate, edges))
    listing = list_nodes(named, edges, spaces, earlier, intake)
    if not intake.appending:
        unlisted = [f"{space}:" for space in spaces.names if space not in spaces.listed]
        earlier.notes.open_prefixes = unlisted if nodes else [""]
        listers = keyed or [(table, listing.ids.name) for table in listing.types[:1]]
        for ends in () if spaces.names else edges:
            warn_of_overlap(ends, listers, intake)

    places = locate(listing.ids, earlier.ids)
    fresh = places < 0
    places[fresh] = len(earlier.ids) + np.arange(fresh.sum())
    ids = pl.concat([earlier.ids, listing.ids.filter(fresh).rename("id")])
    if tables.by_position or (intake.appending and listing.keys is not listing.ids):
        located = _locate_among_rows(pairs, spaced, listing, places, intake)
        created = ids.clear()
    else:
        located, created = _locate(spaced, ids, listing, earlier, intake)
    title = next((table.title for table in tables.edges), "the upload")
    intake.check("nodes", len(ids) + len(created), "The graph" if len(ids) else title)
    if not len(ids) + len(created):
        raise InvalidInputError(f"{title} has no edges and no nodes.", code="empty_graph")

    own, table = pl.concat([listing.ids, created.rename(listing.ids.name)]), listing.table
    if not nodes:
        table = Table(own.to_frame(), title, numbered("node"))
    elif len(created):
        table = table.take(np.r_[np.arange(table.height), np.full(len(created), -1)])
    joins = [*listing.joins, *(_in_its_space(other, spaces, intake) for other in features)]
    joined = [
        join(other, name or join_column(other, own, intake), own, intake) for other, name in joins
    ]
    id_columns = list(dict.fromkeys([own.name, listing.keys.name]))
    type_names = earlier.notes.with_tables("nodes", listing.types)
    return Linked(
        ids=pl.concat([ids, created]).rechunk(),
        described=np.r_[places, len(ids) + np.arange(len(created))].astype(np.int32),
        listed=len(places),
        nodes=[table, *(other for other, _ in joined)],
        id_columns=[id_columns, *(names for _, names in joined)],
        types=list(zip(type_names, listing.types, strict=True)),
        edges=located,
        spaces=spaces,
    )


def _known_ids(keyed: list[Keyed], earlier: Earlier) -> list[pl.Series]:
    """The sets of ids that are known before the ends are."""
    columns = (*(table.frame[name] for table, name in keyed), earlier.ids)
    return [as_text(column) for column in columns if len(column) and is_plain(column)]


def _in_its_space(table: Table, spaces: Spaces, intake: Intake) -> tuple[Table, str | None]:
    name = own_id(table, [], intake) if spaces.names else None
    return (table if name is None else spaces.apply(table, name, whole=False)), name


def _locate(
    edges: list[Ends], ids: pl.Series, listing: Listing, earlier: Earlier, intake: Intake
) -> tuple[list[Located], pl.Series]:
    """The edges, and the ids of the nodes that they create."""
    by_key = listing.keys is not listing.ids
    listed_by = (listing.table, listing.keys) if listing.types else None
    keys = listing.keys.rename("id") if by_key else ids
    found, created = locate_ends(edges, keys, listed_by, earlier.notes.open_prefixes, intake)
    if by_key and len(taken := created.filter(created.is_in(ids.implode()))):
        raise InvalidInputError(
            f"Cannot create the node {quote(taken[0])}: another node has that id.",
            code="duplicate_id",
        )
    return [(ends.table, ends.columns, positions) for ends, positions in found], created


def _locate_among_rows(
    pairs: list[tuple[Table, tuple[str, str]]],
    edges: list[Ends],
    listing: Listing,
    places: Positions,
    intake: Intake,
) -> list[Located]:
    """Ends that mean something only within their file: its own keys, or else its row numbers."""
    if edges:
        strict = intake.options.model_copy(update={"unknown_nodes": "error"})
        found = locate_ends(edges, listing.keys, None, [], replace(intake, options=strict))[0]
        rows = [ends for _, ends in found]
    else:
        rows = [checked_positions(*pair, len(places), intake) for pair in pairs]
    lookup = np.append(places, np.int32(-1))
    return [
        (*pair, [lookup[end] for end in ends] if intake.appending else ends)
        for pair, ends in zip(pairs, rows, strict=True)
    ]
