"""From the files of an upload to its tables of nodes, edges, features and labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain
from steadygraph.graphs.wording import listed
from steadygraph.ingest.columns.readings import examples_of
from steadygraph.ingest.edge_columns import named_ends
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.archives import Member, unpack
from steadygraph.ingest.readers.benchmark_folders import read_benchmark_folder
from steadygraph.ingest.readers.database_exports import apoc_tables, with_gephi_direction
from steadygraph.ingest.readers.database_ids import Sorted, with_composite_ids, with_spaces_apart
from steadygraph.ingest.readers.failures import check_cells
from steadygraph.ingest.readers.formats import read_file
from steadygraph.ingest.readers.header_files import split_header_files
from steadygraph.ingest.readers.layouts import as_edge_list
from steadygraph.ingest.readers.parquet import rows_in
from steadygraph.ingest.readers.sorting import (
    hint,
    in_whole_lines,
    lists_disputes,
    part_of,
    place_lists,
    sort_tables,
    warn_unused,
)
from steadygraph.ingest.readers.stacking import in_order, stack_alike
from steadygraph.ingest.readers.tidying import as_list_of_ids, unquoted, without_total
from steadygraph.ingest.readers.vectors import with_spark_vectors
from steadygraph.ingest.table import PARTS, Part, Table, Tables, numbered

_SHOWN_COLUMNS = 200

Files = Mapping[str, Sequence[Member]]
Named = list[tuple[str, Table]]


def gather_tables(files: Files, intake: Intake) -> Tables:
    """`files` holds the path and the name of each form field's files."""
    fields = set(files)
    has_edges = fields & {"file", "edges", "events"} or (intake.appending and fields)
    if not has_edges or fields - {"file", "events", *PARTS}:
        raise InvalidInputError(
            "Send `file`, `events` or `edges`, with any of `nodes`, `features` and `labels`; "
            f"this upload has {listed(sorted(fields)) or 'no file'}.",
            code="wrong_files",
        )
    if "events" in fields or intake.options.sheets:
        return _as_placed(files, intake)
    # Parquet files say how many rows they hold, so too many are refused before any is read.
    sent = files.get("edges", ())
    intake.check("edges", sum(rows_in(*file) for file in sent), _names(sent))
    go_back = intake.checkpoint()
    edges = _read_field(sent, intake, "edges")
    if _are_edges_then_labels(fields, edges, intake):
        return _as_edges_then_labels(files, go_back, intake)
    parts = {
        part: edges if part == "edges" else _read_field(files.get(part, ()), intake, part)
        for part in PARTS
    }
    if _are_edges_then_labels(fields, [in_whole_lines(t, parts["nodes"]) for t in edges], intake):
        return _as_edges_then_labels(files, go_back, intake)
    if "file" in files:
        graph, found = _read_all(files["file"], intake, None)
        if graph is not None:
            if others := sorted(fields - {"file", "labels"}):
                raise InvalidInputError(
                    f"{_names(files['file'])} holds a whole graph, so it cannot go with "
                    f"{listed(others)}. Send it alone, or with `labels`.",
                    code="wrong_files",
                )
            labels = [table for name, table in found if part_of(name, table, intake) == "labels"]
            whole: Sorted = {**parts, "nodes": graph.nodes, "edges": graph.edges}
            if not (labels or graph.labels or parts["labels"]):
                place_lists(whole, [table for _, table in found], intake)
                labels = whole["labels"]
            warn_unused([t.title for _, t in found if not any(t is own for own in labels)], intake)
            labels = list(map(as_list_of_ids, labels + parts["labels"]))
            return replace(graph, labels=graph.labels + in_order(labels, intake))
        tables = [table for _, table in found] + edges
        found = [(name, in_whole_lines(table, tables)) for name, table in found]
        labels = parts["labels"]
        parts = sort_tables(found, parts | {"labels": []}, intake)
        parts["labels"] += labels
    elif not (intake.appending or parts["labels"]) and intake.options.unknown_nodes == "error":
        place_lists(parts, [], intake)  # Files that are given in order may be in any field.
    parts["labels"] = [in_whole_lines(table, parts["edges"]) for table in parts["labels"]]
    return _combine(parts, intake)


def _as_placed(files: Files, intake: Intake) -> Tables:
    """Fields and sheets go where the user has placed them, and the rest of `file` sort themselves.
    Beside events, those are about the entities, unless they are named as labels."""
    chosen = dict(sheet.rpartition(":")[::2] for sheet in intake.options.sheets or ())
    allowed = ("events", *PARTS, "ignored")
    if not set(chosen.values()) <= set(allowed):
        message = f"Give each of sheets as NAME:PART, with one of {listed(allowed, 6)}."
        raise InvalidInputError(message, code="invalid_request")
    usual: Part | None = None if chosen else "nodes"
    found = _tables_in(files.get("file", ()), intake, usual)
    if unknown := chosen.keys() - dict(found).keys():
        raise InvalidInputError(
            f"No workbook sent as `file` has the sheet {listed(unknown)}.", code="wrong_files"
        )

    def placed(field: str, part: Part) -> list[Table]:
        sheets = [table for name, table in found if chosen.get(name) == field]
        return _read_field(files.get(field, ()), intake, part) + sheets

    parts, events = {part: placed(part, part) for part in PARTS}, placed("events", "nodes")
    rest = [(name, table) for name, table in found if name not in chosen]
    if not events:
        return _combine(sort_tables(rest, parts, intake), intake)
    for name, table in rest:
        parts["labels" if part_of(name, table, intake) == "labels" else "nodes"] += [table]
    return replace(_combine(parts, intake), events=stack_alike(events, intake))


def _as_edges_then_labels(files: Files, go_back: Callable[[], None], intake: Intake) -> Tables:
    go_back()  # How a file is read depends on its part, so neither can just be moved.
    rest = {part: files[part] for part in files if part != "nodes"}
    return gather_tables(rest | {"edges": files["nodes"], "labels": files["edges"]}, intake)


def read_part(path: Path, name: str, intake: Intake, part: Part) -> list[Table]:
    """The tables of one file that is known to hold this part."""
    tables = _read_field([(path, name)], intake, part)
    return list(map(as_list_of_ids, tables)) if part == "labels" else tables


def _tables_in(files: Sequence[Member], intake: Intake, part: Part | None) -> Named:
    graph, found = _read_all(files, intake, part) if files else (None, [])
    if graph is not None:
        raise InvalidInputError(
            f"{_names(files)} holds a whole graph. Send it alone, as `file`.", code="wrong_files"
        )
    return found


def _read_field(files: Sequence[Member], intake: Intake, part: Part) -> list[Table]:
    found = _tables_in(files, intake, part)
    # One workbook may be sent for several fields, and then each takes its own sheets.
    if len(found) <= len(files):
        return [table for _, table in found]
    placed = [(table, part_of(name, table, intake)) for name, table in found]
    # Classes that lie beside the nodes are more columns for them.
    chosen = [
        table
        for table, own in placed
        if own == part or (part, own, table.frame.width) == ("nodes", "labels", 2)
    ]
    if chosen:
        warn_unused([table.title for table, own in placed if own is None], intake)
    return chosen or [table for table, _ in placed]


def _read_all(
    files: Sequence[Member], intake: Intake, part: Part | None
) -> tuple[Tables | None, Named]:
    """The whole graph that the files hold, if any, and their other tables by name."""
    members = [member for path, name in files for member in unpack(path, name, intake)]
    graphs: list[tuple[str, Tables]] = []
    tables: Named = []
    if part is None and (folder := read_benchmark_folder(members, intake)):
        warn_unused([name for _, name in folder[1]], intake)
        return folder[0], []
    for (member, name), header in split_header_files(members, intake):
        found = read_file(
            member, name, intake, part or (hint(name) if members[1:] else None), header
        )
        if isinstance(found, Table):
            found = apoc_tables(found) or found
        if not isinstance(found, Tables):
            sheets = {name: replace(found, name=_stem(name))} if isinstance(found, Table) else found
            for key, table in sheets.items():
                sheet = None if isinstance(found, Table) else key
                shown = table.names[:_SHOWN_COLUMNS]
                entry = intake.tables[table.title] = {"file": name, "sheet": sheet}
                entry |= {"title": table.title, "columns": shown}
                tables.append((key, checked := _checked(table, intake)))
                entry["examples"] = [examples_of(checked, column) for column in shown]
        elif own := _own_tables(found, part):
            tables += [(name, _checked(replace(table, name=_stem(name)), intake)) for table in own]
        else:
            nodes, edges = ([_checked(t, intake) for t in p] for p in (found.nodes, found.edges))
            graphs.append((name, replace(found, nodes=nodes, edges=edges)))
    if len(graphs) > 1 or not (graphs or tables):
        raise InvalidInputError(
            f"{_names(files)} must hold one graph, and holds "
            f"{listed(name for name, _ in graphs) or 'no data files'}.",
            code="wrong_files",
        )
    return graphs[0][1] if graphs else None, tables


def _own_tables(graph: Tables, part: Part | None) -> list[Table]:
    """What a format for whole graphs gives to one part."""
    if part is None or graph.by_position or (part == "edges" and graph.nodes):
        return []
    if part == "edges":
        return [replace(table, directed=graph.directed) for table in graph.edges]
    return (graph.labels if part == "labels" else []) or graph.nodes


def _checked(table: Table, intake: Intake) -> Table:
    check_cells(table)
    table = unquoted(table)
    return table if named_ends(table, intake) else with_spark_vectors(table, intake)


def _names(files: Sequence[Member]) -> str:
    return files[0][1] if len(files) == 1 else "The upload"


def _stem(name: str) -> str:
    return name.partition("/")[0].rsplit(".", 1)[0] or name


def _are_edges_then_labels(fields: set[str], edges: list[Table], intake: Intake) -> bool:
    """Two files given in order arrive as nodes and edges, though one column is no edge list."""
    others = fields & {"file", "labels"} or intake.options.layout
    are_labels = [
        table.frame.width == 1 or (lists_disputes(table) and not named_ends(table, intake))
        for table in edges
    ]
    return are_labels == [True] and "nodes" in fields and not others


def _combine(parts: Sorted, intake: Intake) -> Tables:
    edges = [as_edge_list(without_total(table), intake) for table in parts["edges"]]
    edges = list(map(with_gephi_direction, edges))
    words = {table.directed for table in edges}
    directed = True if True in words else False if words == {False} else None
    # Classes without ids follow the order of the nodes, as features without ids do.
    by_order = [table for table in parts["labels"] if "classes" in table.declared]
    parts = parts | {
        "edges": edges,
        "features": parts["features"] + by_order,
        "labels": [as_list_of_ids(t) for t in parts["labels"] if "classes" not in t.declared],
    }
    parts = with_spaces_apart(with_composite_ids(parts))
    nodes, stacked, features = (stack_alike(parts[part], intake) for part in PARTS[:3])
    nodes.sort(key=lambda table: -table.height)
    tables = Tables(nodes, stacked, False, features, in_order(parts["labels"], intake), directed)
    return _with_nodes_of_edges(tables, [table.nodes for table in edges], intake)


def _with_nodes_of_edges(tables: Tables, named: list[pl.Series | None], intake: Intake) -> Tables:
    """A matrix or an adjacency list names nodes without edges too, and may only number them."""
    known = [ids for ids in named if ids is not None]
    if not known or len(known) < len(named) or intake.appending:
        return tables
    edges, options = tables.edges[0], intake.options
    if not tables.nodes and not (options.source_type or options.target_type or options.id_column):
        ids = pl.concat([clean(ids).rename("id") for ids in known]).unique(maintain_order=True)
        return replace(tables, nodes=[Table(ids.to_frame(), edges.title, numbered("node"))])
    if len(tables.nodes) != 1 or known[1:] or not known[0].dtype.is_integer():
        return tables
    nodes, numbers = tables.nodes[0], known[0]
    name = nodes.id_column(options.id_column)
    if nodes.height != len(numbers) or not (name and is_plain(nodes.frame[name])):
        return tables
    if set(clean(nodes.frame[name])) == set(clean(numbers)):
        return tables
    intake.warn(
        "joined_by_order",
        f"{edges.title} has no ids, so its rows are taken to be in the order of {nodes.title}.",
    )
    frame = edges.frame.with_columns(pl.col("source", "target") - numbers[0])
    return replace(tables, edges=[replace(edges, frame=frame)], by_position=True)
