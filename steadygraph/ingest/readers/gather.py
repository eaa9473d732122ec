"""Sorting the files, members and sheets of an upload into nodes, edges and features."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.wording import listed
from steadygraph.ingest import roles
from steadygraph.ingest.edge_columns import named_ends
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.archives import unpack
from steadygraph.ingest.readers.formats import read_file
from steadygraph.ingest.readers.id_spaces import spaces_of, with_spaces_apart
from steadygraph.ingest.table import Part, Table, Tables

_PARTS: tuple[Part, ...] = ("nodes", "edges", "features", "labels")
_NAME_HINTS: dict[Part, str] = {
    "edges": r"edge|relation|(?<![a-z])(links?|rels?|cites|arcs|kanten)(?![a-z])",
    "features": r"feat|attrib|embedding",
    "nodes": r"node|vert(ex|ices)|knoten|content|target|label|class|split",
}
Sorted = dict[Part, list[Table]]


def gather_tables(files: Mapping[str, Sequence[tuple[Path, str]]], intake: Intake) -> Tables:
    """`files` holds the path and the name of each form field's files."""
    fields = set(files)
    if fields != {"file"} and ("edges" not in fields or not fields <= set(_PARTS)):
        raise InvalidInputError(
            "Send either `file`, or `edges` with optional `nodes`, `features` and `labels`; this "
            f"upload has {listed(sorted(fields)) or 'no file'}.",
            code="wrong_files",
        )
    if "file" in files:
        found = _read_all(files["file"], intake, None)
        return found if isinstance(found, Tables) else _combine(_sort(found, intake), intake)
    parts: Sorted = {part: [] for part in _PARTS}
    for part in _PARTS:
        for path, name in files.get(part, ()):
            parts[part] += read_part(path, name, intake, part)
    return _combine(parts, intake)


def _read_all(
    files: Sequence[tuple[Path, str]], intake: Intake, part: Part | None
) -> Tables | list[tuple[str, Table]]:
    members = [member for path, name in files for member in unpack(path, name, intake)]
    graphs: dict[str, Tables] = {}
    tables: list[tuple[str, Table]] = []
    for member, inner in members:
        found = read_file(member, inner, intake, part or (_hint(inner) if members[1:] else None))
        if isinstance(found, Tables):
            graphs[f"{inner} ({len(graphs) + 1})" if inner in graphs else inner] = found
        else:
            named = {inner: found} if isinstance(found, Table) else found
            tables += [(key, replace(table, name=_stem(key))) for key, table in named.items()]
    if len(graphs) > 1 or not (graphs or tables):
        raise InvalidInputError(
            f"{', '.join(name for _, name in files)} must hold one graph, and holds "
            f"{listed(graphs) or 'no data files'}.",
            code="wrong_files",
        )
    if graphs and tables:
        _warn_unused([table for _, table in tables], intake)
    return next(iter(graphs.values())) if graphs else tables


def read_part(path: Path, name: str, intake: Intake, part: Part) -> list[Table]:
    found = _read_all([(path, name)], intake, part)
    if isinstance(found, Tables):
        tables = found.edges if part == "edges" else found.nodes
        if found.by_position or not tables or (part == "edges" and found.nodes):
            raise InvalidInputError(
                f"{name} holds a whole graph. Send it alone, as `file`.", code="wrong_files"
            )
        return tables
    # One workbook may be sent for both fields, and then each takes its own sheet.
    chosen = [table for inner, table in found if _part_of(inner, table, intake) == part]
    if len(found) > 1 and chosen:
        unplaced = [table for inner, table in found if _part_of(inner, table, intake) is None]
        _warn_unused(unplaced, intake)
        return chosen
    return [table for _, table in found]


def _stem(name: str) -> str:
    return name.partition("/")[0].rsplit(".", 1)[0] or name


def _hint(name: str) -> Part | None:
    """The last hint counts: "edge-study-nodes.csv" holds nodes. "node_features" holds features."""
    hints = [
        (match.start(), part)
        for part, pattern in _NAME_HINTS.items()
        for match in re.finditer(pattern, name.lower())
    ]
    return max(hints)[1] if hints else None


def _part_of(name: str, table: Table, intake: Intake) -> Part | None:
    hint = _hint(name)
    if "source" in table.declared or (hint is None and named_ends(table, intake)):
        return "edges"
    if hint is None and ("tags" in table.declared or table.vector is not None):
        return "features"
    wanted = intake.options.id_column
    has_id = "id" in table.declared or table.aliases(roles.ID) or (wanted and table.find(wanted))
    return hint or ("nodes" if has_id else None)


def _sort(found: list[tuple[str, Table]], intake: Intake) -> Sorted:
    parts: Sorted = {part: [] for part in _PARTS}
    if len(found) == 1:
        return parts | {"edges": [found[0][1]]}
    unplaced: list[Table] = []
    for name, table in found:
        part = _part_of(name, table, intake)
        (parts[part] if part else unplaced).append(table)
    unused = [table for table in unplaced if table.frame.width < 2]
    unplaced = [table for table in unplaced if table.frame.width >= 2]
    # Failing names, an edge list is the table whose first column repeats.
    repeating = [table for table in unplaced if not table.frame.to_series(0).is_unique().all()]
    if not parts["edges"] and len(candidates := repeating or unplaced) == 1:
        parts["edges"] = [candidates[0]]
        unplaced = [table for table in unplaced if table is not candidates[0]]
    if not parts["nodes"] and len(unplaced) == 1:
        parts["nodes"], unplaced = unplaced, []
    if not parts["edges"]:
        raise InvalidInputError(
            f"None of {listed(name for name, _ in found)} is clearly the edges. Put 'edges' and "
            "'nodes' in their names, or send them as the fields `edges` and `nodes`.",
            code="wrong_files",
        )
    _warn_unused(unused + unplaced, intake)
    return parts


def _warn_unused(tables: list[Table], intake: Intake) -> None:
    if tables:
        intake.warn(
            "file_unused",
            f"Not used: {listed(table.title for table in tables)}. To use a table, put 'nodes', "
            "'edges' or 'features' in its name.",
        )


def _combine(parts: Sorted, intake: Intake) -> Tables:
    parts = with_spaces_apart(parts, intake)
    nodes, edges, features, labels = (_stack_alike(parts[part], intake) for part in _PARTS)
    nodes.sort(key=lambda table: -table.height)
    return Tables(nodes, edges, features=features, labels=labels)


def _stack_alike(tables: list[Table], intake: Intake) -> list[Table]:
    """Parts of one table, or a database's files for each type of node or edge, become one."""
    groups: dict[object, list[Table]] = {}
    several_types = len(spaces_of(tables)) > 1
    for position, table in enumerate(tables):
        imported = "label" in table.declared or "source" in table.declared
        imported |= several_types and bool(table.id_spaces)
        likeness = "imported" if imported else frozenset(table.names)
        groups.setdefault(position if table.vector is not None else likeness, []).append(table)
    return [_stack(group, intake) if group[1:] else group[0] for group in groups.values()]


def _stack(tables: list[Table], intake: Intake) -> Table:
    first, titles = tables[0], listed(table.title for table in tables)
    try:
        frames = [
            table.frame.rename(
                {name: first.declared.get(role, name) for role, name in table.declared.items()}
            )
            for table in tables
        ]
        frame = pl.concat(frames, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InvalidInputError(
            f"The columns of {titles} have types that do not fit together.", code="wrong_files"
        ) from error
    intake.warn("files_joined", f"Read {titles} as one table.")
    starts = [0, *accumulate(table.height for table in tables)]

    def place(row: int) -> str:
        part = bisect_right(starts, row) - 1
        return tables[part].where(row - starts[part])

    return replace(first, frame=frame, title="the upload", place=place)
