"""The ways in which JSON holds one table: as rows, as columns, or keyed by node id."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.wording import quote
from steadygraph.ingest import roles
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.database_exports import with_import_headers
from steadygraph.ingest.readers.records import records_table, series_of
from steadygraph.ingest.table import Part, Table, numbered


def data_frame_rows(document: dict[str, Any]) -> list[Any] | None:
    """The records of pandas' `orient="table"` or `orient="split"`."""
    rows, names = document.get("data"), document.get("columns")
    if not isinstance(rows, list) or not set(document) <= {"data", "schema", "columns", "index"}:
        return None
    if isinstance(document.get("schema"), dict):
        return rows
    if not isinstance(names, list) or len(set(map(str, names))) < len(names):
        return None
    if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        return None
    records = [dict(zip(map(str, names), row, strict=True)) for row in rows]
    index = document.get("index")
    if isinstance(index, list) and len(index) == len(rows):
        return [{"index": name} | record for name, record in zip(index, records, strict=True)]
    return records


def labels_table(labels: list[Any] | dict[str, Any], title: str, intake: Intake) -> Table:
    """A list of ids or of records, each id's class, or each class's ids."""
    if isinstance(labels, dict):
        if not all(isinstance(value, list | dict) for value in labels.values()):
            return keyed_labels(labels, title, intake, "labels")
        first, *others = labels.values()
        if isinstance(first, list) and not others:
            labels = first
        elif any(roles.key(key) in roles.ID for key in labels) or not all(
            type(ids) is list for ids in labels.values()
        ):
            return keyed_table(labels, title, intake, "labels")
        else:
            labels = [{"id": node, "label": name} for name, ids in labels.items() for node in ids]
    return rows_table(labels, title, numbered("label"), intake)


def edges_table(edges: list[Any], title: str, place: Callable[[int], str], intake: Intake) -> Table:
    if all(type(edge) is list and len(edge) == 2 for edge in edges):
        ends = [
            series_of(name, [edge[at] for edge in edges]) for at, name in enumerate(roles.ENDS[0])
        ]
        return Table(pl.DataFrame(ends), title, place)
    records = list(edges)
    for row, edge in enumerate(edges):
        if isinstance(edge, list) and len(edge) in (2, 3):
            extra = edge[2] if edge[2:] else {}
            fields = extra if isinstance(extra, dict) else {"weight": extra}
            records[row] = fields | {"source": edge[0], "target": edge[1]}
        elif not isinstance(edge, dict):
            raise InvalidInputError(
                f"{place(row).capitalize()} of {title} is {quote(edge)}. An edge is [source, "
                'target], [source, target, weight] or {"source": ..., "target": ...}.',
                code="invalid_record",
            )
    return records_table(records, title, place, intake)


def rows_table(rows: list[Any], title: str, place: Callable[[int], str], intake: Intake) -> Table:
    if rows and not isinstance(rows[0], dict | list):
        return Table(series_of("id", rows).to_frame(), title, place)
    if not rows or isinstance(rows[0], list):
        return edges_table(rows, title, place, intake)
    return with_import_headers(records_table(rows, title, place, intake))


def keyed_table(document: dict[str, Any], title: str, intake: Intake, part: Part | None) -> Table:
    """Keys are node ids, or else column names as pandas writes them."""
    known = intake.known_keys
    if any(roles.key(key) in known for key in document) and (rows := _as_records(document)):
        return rows_table(rows, title, numbered("entry"), intake)
    if part == "edges":
        pairs = [
            [key, other, *([others[other]] if isinstance(others, dict) else [])]
            for key, others in document.items()
            for other in others
        ]
        return edges_table(pairs, title, numbered("edge"), intake)
    keys = list(document)
    records = [{"id": key, "features": value} for key, value in document.items()]
    table = records_table(records, title, lambda row: f"key {quote(keys[row])}", intake)
    table = replace(table, declared={"id": "id"})
    if "features" in table.frame and _are_indices(list(document.values())):
        tags = table.frame["features"].cast(pl.List(pl.Int64)).cast(pl.List(pl.String))
        return replace(
            table, frame=table.frame.with_columns(tags), declared={"id": "id", "tags": "features"}
        )
    return table


def keyed_labels(document: dict[str, Any], title: str, intake: Intake, part: Part) -> Table:
    """One line of JSON Lines, or a mapping from node ids to classes."""
    if part == "edges" or any(roles.key(key) in roles.KNOWN for key in document):
        return rows_table([document], title, numbered("line"), intake)
    records = [{"id": key, "label": value} for key, value in document.items()]
    return records_table(records, title, numbered("entry"), intake)


def _as_records(document: dict[str, Any]) -> list[dict[str, Any]]:
    """Columns as lists of one length, or as objects with the same row names."""
    first = next(iter(document.values()))
    if all(type(value) is list and len(value) == len(first) for value in document.values()):
        columns, rows = document, range(len(first))
    elif all(type(value) is dict and value.keys() == first.keys() for value in document.values()):
        columns, rows = {"index": {key: key for key in first}} | document, first
    else:
        return []
    return [{name: cells[row] for name, cells in columns.items()} for row in rows]


def _are_indices(lists: list[Any]) -> bool:
    """Whether lists name the features that each node has, rather than giving every value."""
    if not all(type(items) is list for items in lists):
        return False
    if not all(type(item) is int and 0 <= item < 2**53 for items in lists for item in items):
        return False
    _, count = Counter(map(len, lists)).most_common(1)[0]
    distinct = sum(len(set(items)) for items in lists) / max(1, sum(map(len, lists)))
    return count < 0.9 * len(lists) and distinct > 0.8
