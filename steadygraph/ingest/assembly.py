"""The one path from tables, in whatever format they came, to the parts of a graph."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.graphs.graph import Attributes
from steadygraph.graphs.joining import joined_rows
from steadygraph.graphs.repeats import shared_rows
from steadygraph.graphs.schema import Habits
from steadygraph.graphs.wording import counted
from steadygraph.ingest import roles
from steadygraph.ingest.columns.attributes import read_attributes
from steadygraph.ingest.columns.beside_ids import own_label_times, read_chances, read_label_times
from steadygraph.ingest.columns.choices import Choices, EdgeChoices, find_columns
from steadygraph.ingest.columns.edge_attributes import read_edge_rows
from steadygraph.ingest.columns.label_copies import leave_out_copies
from steadygraph.ingest.columns.labels import read_labels
from steadygraph.ingest.columns.readings import let_go, without_tables
from steadygraph.ingest.columns.split import read_split
from steadygraph.ingest.columns.type_and_time import read_times, read_types
from steadygraph.ingest.earlier import Earlier
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.label_part import read_label_table
from steadygraph.ingest.linking.labelling import Labelling, label_rows
from steadygraph.ingest.linking.link import Linked, link
from steadygraph.ingest.readers.stacking import Stacked
from steadygraph.ingest.table import Table, Tables

OwnLabels = tuple[str, pl.Series, NDArray[np.float64] | None, NDArray[np.float64] | None]
"""A node table's title, each row's class, when that became known, and its chance of a review."""


@dataclass(frozen=True)
class Parts:
    """What the files say. For a first upload, all nodes are described, in their order.

    Nothing here holds on to a table, so that their memory is free for the graph's indexes."""

    ids: pl.Series
    labels: pl.DataFrame
    """Each node's `label` as text, with its `remark` and `time`."""
    split: NDArray[np.int8]
    edges: EdgeRows
    described: NDArray[np.int32]
    """The nodes that the fields below have a row for. Node tables list the first `listed`."""
    listed: int
    attributes: Attributes
    types: Categories | None
    times: NDArray[np.float64] | None
    type_column: str | None
    time_column: str | None
    directed: bool | None
    """The files' own word, if they have one."""
    cells: dict[int, NDArray[np.uint8]] = field(default_factory=dict)


def assemble(tables: Tables, earlier: Earlier, intake: Intake) -> Parts:
    count = earlier.edge_count + sum(table.height for table in tables.edges)
    alone = len(tables.edges) == 1 and not intake.appending
    intake.check("edges", count, tables.edges[0].title if alone else "The graph")
    node_tables = [*tables.nodes, *tables.features, *tables.labels]
    shared = EdgeChoices(node_tables, tables.edges, intake)
    schema, had_columns = intake.schema, bool(intake.schema.nodes.kinds)
    linked = link(tables, earlier, intake)
    edges = _read_edges(linked, shared, earlier, intake)

    if edges.times is not None:
        schema.dated = intake.dated
    choices = Choices(linked.nodes, shared, intake)
    for table, id_columns in zip(linked.nodes, linked.id_columns, strict=True):
        for name in id_columns:
            choices.take(table, name, "id")
    for option in ("label_column", "split_column", "selection_column", "label_time_column"):
        find_columns([*linked.nodes, *tables.labels], option, intake, others=tables.edges)
    split = np.zeros(len(linked.ids), np.int8)
    if (own_split := read_split(linked.nodes, choices, intake)) is not None:
        split[linked.described] = own_split
    with_edges = replace(earlier, rows=lambda: [*earlier.rows(), edges])
    ids, files = linked.ids.gather(linked.described), tables.labels
    own = own_labels(linked.nodes, ids, choices, earlier, intake, bool(files))
    labels = all_labels(own, files, split, linked, choices, with_edges, intake)
    if own is None:
        _require_beside_labels(linked.nodes, files, intake)
    copies = [] if intake.appending else leave_out_copies(labels["label"], linked.nodes, choices)
    attributes = read_attributes(linked.nodes, [t for _, t in linked.types], choices, intake)

    table = linked.nodes[0]
    free = [name for name in table.names if name not in (*choices.ignored, *linked.id_columns[0])]
    type_column, types = _node_types(linked, free, earlier, intake)
    # Types that are the classes, or a copy of them, would give the label away.
    if type_column and (type_column in copies or choices.role_of(table, type_column) == "label"):
        earlier.notes.typed_by_label = True
    types = None if earlier.notes.typed_by_label else types
    holder = _holder(linked.nodes, intake.options.time_column)
    times = read_times(holder, "time_column", table.aliases(roles.TIME), free, intake)
    if times and times.read.faults is not None:
        times = None  # The column is a category, or was refused as a feature.
    if times:
        times.note_roles(schema.nodes)
    names = (*attributes.number_names, *attributes.others.columns)
    note_columns(attributes, intake)
    if times and not had_columns:
        schema.dated = intake.dated
    return Parts(
        ids=linked.ids,
        labels=labels,
        split=split,
        edges=edges,
        described=linked.described,
        listed=linked.listed,
        attributes=attributes,
        types=types,
        times=times.read.values if times else None,
        type_column=type_column if type_column in names else None,
        time_column=times.column if times and times.column in names else None,
        directed=tables.directed,
    )


def _read_edges(linked: Linked, choices: EdgeChoices, earlier: Earlier, intake: Intake) -> EdgeRows:
    names = earlier.notes.with_tables("edges", [table for table, _, _ in linked.edges])
    pieces: list[EdgeRows] = []
    starts: list[int] = []
    for (table, columns, (source, target)), name in zip(linked.edges, names, strict=True):
        rows = EdgeRows(len(linked.ids), source, target)
        let_go(table, set(columns) - _named_for_roles(table, intake))
        rows = read_edge_rows(table, columns, rows, choices, intake)
        intake.schema.note_edges(rows)
        let_go(table, table.names)
        if rows.types is None and len(earlier.notes.tables["edges"]) > 1:
            rows = replace(rows, types=Categories.all(name, len(rows)))
        own = np.array(table.starts if isinstance(table, Stacked) else [0])
        if len(rows) and min(source.min(), target.min()) < 0:
            kept = np.flatnonzero((source >= 0) & (target >= 0))
            rows, own = rows.take(kept), np.searchsorted(kept, own)
        starts += (own + sum(map(len, pieces))).tolist()
        pieces.append(rows)
    none = np.empty(0, np.int32)
    rows = joined_rows(pieces or [EdgeRows(len(linked.ids), none, none)])
    if intake.options.allow_repeat:
        return rows
    return without_rows(rows, shared_rows(comparable(rows), starts), intake)


def comparable(rows: EdgeRows) -> EdgeRows:
    """Without the row numbers that each export counts afresh."""
    return replace(
        rows, unused=pl.DataFrame([c for c in rows.unused if not roles.is_index(c.name)])
    )


def without_rows(rows: EdgeRows, repeats: NDArray[np.intp], intake: Intake) -> EdgeRows:
    if not len(repeats):
        return rows
    intake.warn(
        "repeated_rows",
        f"Left out {counted(len(repeats), 'edge row')} that an earlier file has too, alike in time "
        "and all else. If such rows happened twice, set allow_repeat=true.",
    )
    return rows.take(np.delete(np.arange(len(rows)), repeats))


def _named_for_roles(table: Table, intake: Intake) -> set[str | None]:
    """An option may name an end, which is then read once more."""
    options = intake.options
    given = (options.weight_column, options.edge_type_column, options.edge_time_column)
    return {table.find(name) for name in given if name}


def note_columns(attributes: Attributes, intake: Intake) -> None:
    """Bring the schema up to date, and let go of the tables."""
    schema = intake.schema
    intake.columns[:] = without_tables(intake.columns)
    readings = [(read["table"], read["name"], read["role"]) for read in intake.columns]
    schema.note_nodes(attributes, readings)
    for read in intake.columns:
        if habits := intake.column_habits.get((read["file"], read["name"])):
            schema.side(read["table"]).note_habits(read["name"], Habits(**habits))


def own_labels(
    nodes: list[Table],
    ids: pl.Series,
    choices: Choices,
    earlier: Earlier,
    intake: Intake,
    sure_only: bool,
) -> OwnLabels | None:
    chances = None
    for table in nodes:
        if name := intake.options.selection_column and table.find(intake.options.selection_column):
            choices.take(table, name, "selection")
            chances = read_chances(table, name, intake)
    found = read_labels(nodes, ids, choices, earlier.classes, intake, sure_only)
    if found is None:
        return None
    (table, labels), times = found, None
    names = own_label_times(table, labels, choices)
    if dates := names and read_label_times(table, names, earlier.notes.labels_dated, intake):
        name, times, earlier.notes.labels_dated = dates
        choices.take(table, name, "label_time")
        intake.columns.pop()  # Its reading has described it already.
    return table.title, labels, times, chances


def _require_beside_labels(nodes: list[Table], files: list[Table], intake: Intake) -> None:
    for option in ("selection_column", "label_time_column"):
        name = getattr(intake.options, option)
        holders = [table for table in (*files, *nodes) if name and table.find(name)]
        if files and holders and not any(holders[0] is file for file in files):
            raise InvalidInputError(
                f"{option} names a column of {holders[0].title}, but the labels are in "
                f"{files[0].title}. Move it beside them.",
                code="unknown_column",
            )


def all_labels(
    own: OwnLabels | None,
    files: list[Table],
    split: NDArray[np.int8],
    linked: Linked,
    choices: Choices,
    earlier: Earlier,
    intake: Intake,
) -> pl.DataFrame:
    """File by file, as appends would bring them. A split beside the labels joins `split`."""
    labelling = Labelling(linked.ids, earlier, intake)
    if own is not None:
        title, text, times, chances = own
        rows = label_rows(*labelling.named(text, title), times, chances)
        labelling.add(linked.described, rows, title)
    labelling.add_waiting()
    for file in files:
        table, rows = read_label_table(file, labelling, linked, earlier, intake)
        nodes = rows["node"].to_numpy()
        labelling.add(nodes, rows, table.title)
        if (parts := read_split([table], choices, intake)) is not None:
            split[nodes] = parts
    return labelling.rows


def _holder(tables: list[Table], name: str | None) -> Table:
    return next((table for table in tables if name and table.find(name)), tables[0])


def _node_types(
    linked: Linked, free: list[str], earlier: Earlier, intake: Intake
) -> tuple[str | None, Categories | None]:
    """From a column that all types have; else from the id spaces; else from the files' names."""
    given = intake.options.type_column
    found = read_types(_holder(linked.nodes, given), "type_column", roles.NODE_TYPE, free, intake)
    several = len(earlier.notes.tables["nodes"]) > 1
    if found and several and not given and (found[1].codes[: linked.listed] < 0).any():
        found = None
    if not (several or linked.spaces.names):
        return found or (None, None)
    names, lengths = [name for name, _ in linked.types], [own.height for _, own in linked.types]
    by_file = pl.Series(names if several else [None] * len(names), dtype=pl.String)
    text = by_file.gather(np.repeat(np.arange(len(names)), lengths))
    text = text.extend_constant(None, len(linked.described) - linked.listed)
    if linked.spaces.names:
        text = linked.spaces.spaces_of(linked.ids.gather(linked.described)).fill_null(text)
    if found:
        text = found[1].as_text().fill_null(text)
    return found[0] if found else None, Categories.of(text)
