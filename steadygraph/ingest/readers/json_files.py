"""JSON and JSON Lines: a whole graph, one table, or features keyed by node id."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import from_json

from steadygraph.config.upload import UploadOptions
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.database_exports import with_import_headers
from steadygraph.ingest.readers.failures import malformed
from steadygraph.ingest.readers.records import records_table, series_of
from steadygraph.ingest.table import Part, Table, Tables, numbered

NODE_KEYS = ("nodes", "vertices")
EDGE_KEYS = ("edges", "links", "relationships")
_METADATA = {"directed", "multigraph", "graph", "name", "meta", "metadata", "options"}
_METADATA |= {"attributes", "data", "description", "version", "format_version", "generated_by"}
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


def read_json(path: Path, title: str, intake: Intake, part: Part | None) -> Tables | Table:
    text = path.read_bytes()
    intake.check("nesting", _depth(text), title)
    if _is_json_lines(text):
        lines = [(at, line) for at, line in enumerate(text.split(b"\n"), 1) if line.strip()]
        rows = [_parse(line, title, at) for at, line in lines]
        numbers = [at for at, _ in lines]
        return _table(rows, title, lambda row: f"line {numbers[row]}", intake)
    document = _parse(text, title, 1)
    if isinstance(document, dict):
        inner = document.get("elements", document.get("graph"))
        if isinstance(inner, dict) and "nodes" in inner and "nodes" not in document:
            document = {"directed": document.get("directed")} | inner
        if (frame_rows := _data_frame_rows(document)) is not None:
            return _table(frame_rows, title, numbered("entry"), intake)
        if any(isinstance(document.get(key), list | dict) for key in NODE_KEYS + EDGE_KEYS) or (
            intake.appending and set(document) == {"labels"}
        ):
            return _graph(document, title, intake)
        if part == "labels" and document:
            return _labels(document, title, intake)
        if document and all(isinstance(value, list | dict) for value in document.values()):
            return _keyed_table(document, title, intake, part)
        if part is None or not document:
            raise InvalidInputError(
                f'{title} needs a list of "nodes" and a list of "edges"; it has '
                f"{listed(document) or 'no fields'}.",
                code="not_a_graph",
            )
        return _keyed_labels(document, title, intake, part)
    if not isinstance(document, list):
        raise InvalidInputError(f"{title} must hold an object or a list.", code="not_a_graph")
    return _table(document, title, numbered("entry"), intake)


def _data_frame_rows(document: dict[str, Any]) -> list[Any] | None:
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


def _depth(text: bytes) -> int:
    """Measured before parsing, so that no parser recurses into a bottomless file."""
    if b"\\" in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(text.translate(None, _NOT_STRUCTURE).replace(b'""', b""), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~quotes & ~np.logical_xor.accumulate(quotes)]
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    return int(steps.cumsum(dtype=np.int32).max(initial=0))


def _is_json_lines(text: bytes) -> bool:
    first, _, rest = text.strip().partition(b"\n")
    return bool(rest) and first.rstrip()[-1:] in b"]}" and rest.lstrip()[:1] == first[:1] != b""


def _parse(text: bytes, title: str, first_line: int) -> Any:
    try:
        return from_json(text, allow_inf_nan=True)
    except ValueError as error:
        problem = re.sub(r"(?<=line )\d+", lambda at: str(first_line + int(at[0]) - 1), str(error))
        raise malformed(title, "JSON", f"{problem}.") from error


def _graph(document: dict[str, Any], title: str, intake: Intake) -> Tables:
    unknown = set(document) - {*NODE_KEYS, *EDGE_KEYS, "adjacency", "labels", *_METADATA}
    if isinstance(options := document.get("options"), dict):  # graphology has its own here
        unknown |= {f"options.{key}" for key in options if key in UploadOptions.model_fields}
    if unknown:
        raise InvalidInputError(
            f'{title} has unknown fields: {listed(sorted(unknown))}. A graph has "nodes" and '
            '"edges"; send options as query parameters.',
            code="unknown_field",
        )
    if isinstance(name := document.get("name"), str):
        intake.name = name
    nodes, edges = _member(document, NODE_KEYS, title), _member(document, EDGE_KEYS, title)
    if isinstance(nodes, dict):
        nodes = [{"id": key} | (v if isinstance(v, dict) else {}) for key, v in nodes.items()]
    if "adjacency" in document or isinstance(edges, dict):
        raise InvalidInputError(
            f'The "edges" of {title} must be a list of pairs, or of objects with a source and a '
            "target. From networkx, use node_link_data.",
            code="not_a_graph",
        )
    intake.check("nodes", len(nodes or ()), title)
    intake.check("edges", len(edges or ()), title)
    edge_table = _edge_table(edges or [], title, numbered("edge"), intake)
    if document.get("multigraph") is True:  # networkx numbers the edges between each pair
        edge_table = replace(edge_table, frame=edge_table.frame.drop("key", strict=False))
    records = [node if isinstance(node, dict | list) else {"id": node} for node in nodes or ()]
    labels = _member(document, ("labels",), title)
    return Tables(
        [] if nodes is None else [records_table(records, title, numbered("node"), intake)],
        [edge_table],
        labels=[_labels(labels, title, intake)] if labels else [],
        directed=_direction(document, title),
    )


def _direction(document: dict[str, Any], title: str) -> bool | None:
    directed, options = document.get("directed"), document.get("options")
    if directed is None and isinstance(options, dict):  # graphology
        return {"directed": True, "undirected": False}.get(str(options.get("type")))
    word = str(directed).lower()
    if directed is not None and word not in ("true", "false", "1", "0"):
        raise InvalidInputError(
            f'"directed" in {title} is {quote(directed)}, and must be true or false.',
            code="not_a_graph",
        )
    return None if directed is None else word in ("true", "1")


def _labels(labels: list[Any] | dict[str, Any], title: str, intake: Intake) -> Table:
    """A list of ids or of records, each id's class, or each class's ids."""
    if isinstance(labels, dict):
        if not all(isinstance(value, list | dict) for value in labels.values()):
            return _keyed_labels(labels, title, intake, "labels")
        first, *others = labels.values()
        if isinstance(first, list) and not others:
            labels = first
        elif any(roles.key(key) in roles.ID for key in labels) or not all(
            type(ids) is list for ids in labels.values()
        ):
            return _keyed_table(labels, title, intake, "labels")
        else:
            labels = [{"id": node, "label": name} for name, ids in labels.items() for node in ids]
    if all(type(pair) is list and len(pair) == 2 for pair in labels):
        labels = [{"id": node, "label": name} for node, name in labels]
    return _table(labels, title, numbered("label"), intake)


def _member(document: dict[str, Any], keys: tuple[str, ...], title: str) -> Any:
    present = [key for key in keys if document.get(key) is not None]
    if len(present) > 1:
        raise InvalidInputError(
            f"{title} has both {listed(present)}; keep one.", code="not_a_graph"
        )
    if present and not isinstance(document[present[0]], list | dict):
        raise InvalidInputError(f"{quote(present[0])} must be a list.", code="not_a_graph")
    return document[present[0]] if present else None


def _edge_table(edges: list[Any], title: str, place: Callable[[int], str], intake: Intake) -> Table:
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


def _table(rows: list[Any], title: str, place: Callable[[int], str], intake: Intake) -> Table:
    if rows and not isinstance(rows[0], dict | list):
        return Table(series_of("id", rows).to_frame(), title, place)
    if not rows or isinstance(rows[0], list):
        return _edge_table(rows, title, place, intake)
    return with_import_headers(records_table(rows, title, place, intake))


def _keyed_table(document: dict[str, Any], title: str, intake: Intake, part: Part | None) -> Table:
    """Keys are node ids, or else column names as pandas writes them."""
    known = roles.KNOWN | roles.named_keys(intake.options)
    if any(roles.key(key) in known for key in document) and (rows := _as_records(document)):
        return _table(rows, title, numbered("entry"), intake)
    if part == "edges":
        pairs = [
            [key, other, *([others[other]] if isinstance(others, dict) else [])]
            for key, others in document.items()
            for other in others
        ]
        return _edge_table(pairs, title, numbered("edge"), intake)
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


def _keyed_labels(document: dict[str, Any], title: str, intake: Intake, part: Part) -> Table:
    """One line of JSON Lines, or a mapping from node ids to classes."""
    if part == "edges" or any(roles.key(key) in roles.KNOWN for key in document):
        return _table([document], title, numbered("line"), intake)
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
