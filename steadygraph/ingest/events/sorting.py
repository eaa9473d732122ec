"""Telling a table of events from an edge list."""

from dataclasses import replace

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.schema import EventColumns
from steadygraph.graphs.wording import listed
from steadygraph.ingest import roles
from steadygraph.ingest.columns.ids import share_found
from steadygraph.ingest.columns.measures import aside
from steadygraph.ingest.edge_columns import find_ends, named_ends
from steadygraph.ingest.events.columns import free_columns, id_column, parties
from steadygraph.ingest.events.entities import find_entities
from steadygraph.ingest.events.label import is_evident, label_candidates
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.stacking import each_file
from steadygraph.ingest.table import Table, Tables, stacked

_FOR_EDGES = (
    *("weight_column", "edge_type_column", "edge_time_column", "edge_columns"),
    *("source_type", "target_type", "layout"),
)


def with_events(tables: Tables, sent_as_file: bool, intake: Intake) -> Tables:
    """With the table of events in its place, if one of these is that."""
    known, options = intake.schema.events, intake.options
    if known:
        others = [*tables.nodes, *tables.edges]
        own = tables.events + [table for table in others if _is_like(table, known)]
        nodes, edges = (
            [table for table in part if not any(table is taken for taken in own)]
            for part in (tables.nodes, tables.edges)
        )
        tables = replace(tables, events=own, nodes=nodes, edges=edges)
    elif not intake.appending and _holds_events(tables, sent_as_file, intake):
        tables = replace(tables, events=tables.edges, edges=[])
    if not (known or tables.events):
        if options.entity_columns is not None:
            raise _wrong("entity_columns is set, so send the table as `events`.")
        return tables
    if intake.appending and not known:
        raise _wrong("This graph was not made from a table of events. Send these rows as `edges`.")
    if any(table.height for table in tables.edges):
        raise _wrong(
            f"{tables.edges[0].title} cannot go with a table of events, whose columns give all the "
            "links. Send rows like those of that table as `events`, and facts about cards or "
            "merchants as `nodes`."
        )
    given = options.model_dump(include=set(_FOR_EDGES), exclude_none=True)
    if given:
        raise _wrong(f"{listed(given)} is for an edge list, and this is a table of events.")
    events = [stacked(tables.events)] if tables.events[1:] else tables.events
    nodes = [file for table in tables.nodes + tables.features for file in each_file(table)]
    return replace(tables, events=events, nodes=nodes)


def _wrong(detail: str) -> InvalidInputError:
    return InvalidInputError(detail, code="wrong_files")


def _is_like(table: Table, known: EventColumns) -> bool:
    """A table about one entity has its column too, but not most of the others."""
    names = [*filter(None, (known.id, known.time, known.amount)), *known.entities]
    return 2 * sum(table.find(name) is not None for name in names) > max(2, len(names))


def _holds_events(tables: Tables, sent_as_file: bool, intake: Intake) -> bool:
    options = intake.options
    if len(tables.edges) != 1 or tables.by_position or "source" in tables.edges[0].declared:
        return False
    table, others = tables.edges[0], [*tables.nodes, *tables.features]
    if options.entity_columns is not None:
        return sent_as_file
    if options.model_dump(include=set(_FOR_EDGES), exclude_none=True) or not table.height:
        return False
    if tables.labels:
        return (sent_as_file or not others) and _are_of_rows(tables.labels, table, intake)
    if not sent_as_file or any(_has_labels(own, intake) for own in others):
        return False
    if options.label_column:
        return table.find(options.label_column) is not None
    free, ends = free_columns(table, intake), parties(table, intake)
    candidates, named = label_candidates(table, [name for name in free if name not in ends])
    if options.label_column is not None or not table.headed:
        candidates, named = [], False
    if named or others or ends:
        return named
    try:
        find_ends(table, [], aside(intake))
    except InvalidInputError:
        return table.headed and bool(
            is_evident(table, candidates) or find_entities(table, free, aside(intake))[0]
        )
    return table.frame.width > 2 and not named_ends(table, intake) and is_evident(table, candidates)


def _has_labels(table: Table, intake: Intake) -> bool:
    if wanted := intake.options.label_column:
        return table.find(wanted) is not None
    return bool(table.aliases(roles.LABEL + roles.MAYBE_LABEL))


def _are_of_rows(labels: list[Table], table: Table, intake: Intake) -> bool:
    """Whether labels name the table's rows. Numbered accounts are among those by chance."""
    key = id_column(table, free_columns(table, intake), aside(intake))
    columns = [column for own in labels for column in own.frame[:, :20]]
    columns = [column for column in columns if 2 * column.n_unique() > len(column)]
    if key is None or not (ids := [c for c in columns if share_found(c, table.frame[key]) > 0.5]):
        return False
    if roles.key(key) not in roles.ID and any(own.find(key) for own in labels):
        return True
    try:
        ends = find_ends(table, [], aside(intake))
    except InvalidInputError:
        return True
    ends_ids = [table.frame[end] for end in ends if end != key]
    return not any(share_found(column, own) for column in ids for own in ends_ids)
