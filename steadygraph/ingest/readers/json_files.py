"""JSON and JSON Lines: a whole graph, one table, or features keyed by node id."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json

from steadygraph.config.upload import UploadOptions
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.failures import malformed
from steadygraph.ingest.readers.json_tables import (
    data_frame_rows,
    edges_table,
    keyed_labels,
    keyed_table,
    labels_table,
    rows_table,
)
from steadygraph.ingest.readers.records import records_table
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
        return rows_table(rows, title, lambda row: f"line {numbers[row]}", intake)
    document = _parse(text, title, 1)
    if isinstance(document, dict):
        if list(document) == ["events"] and isinstance(document["events"], list):
            return rows_table(document["events"], title, numbered("event"), intake)
        inner = document.get("elements", document.get("graph"))
        if isinstance(inner, dict) and "nodes" in inner and "nodes" not in document:
            document = {"directed": document.get("directed")} | inner
        if (frame_rows := data_frame_rows(document)) is not None:
            return rows_table(frame_rows, title, numbered("entry"), intake)
        if any(isinstance(document.get(key), list | dict) for key in NODE_KEYS + EDGE_KEYS) or (
            intake.appending and set(document) == {"labels"}
        ):
            return _graph(document, title, intake)
        if part == "labels" and document:
            return labels_table(document, title, intake)
        if document and all(isinstance(value, list | dict) for value in document.values()):
            return keyed_table(document, title, intake, part)
        if part is None or not document:
            raise InvalidInputError(
                f'{title} needs a list of "nodes" and a list of "edges"; it has '
                f"{listed(document) or 'no fields'}.",
                code="not_a_graph",
            )
        return keyed_labels(document, title, intake, part)
    if not isinstance(document, list):
        raise InvalidInputError(f"{title} must hold an object or a list.", code="not_a_graph")
    return rows_table(document, title, numbered("entry"), intake)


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
    edge_table = edges_table(edges or [], title, numbered("edge"), intake)
    if document.get("multigraph") is True:  # networkx numbers the edges between each pair
        edge_table = replace(edge_table, frame=edge_table.frame.drop("key", strict=False))
    records = [node if isinstance(node, dict | list) else {"id": node} for node in nodes or ()]
    labels = _member(document, ("labels",), title)
    return Tables(
        [] if nodes is None else [records_table(records, title, numbered("node"), intake)],
        [edge_table],
        labels=[labels_table(labels, title, intake)] if labels else [],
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


def _member(document: dict[str, Any], keys: tuple[str, ...], title: str) -> Any:
    present = [key for key in keys if document.get(key) is not None]
    if len(present) > 1:
        raise InvalidInputError(
            f"{title} has both {listed(present)}; keep one.", code="not_a_graph"
        )
    if present and not isinstance(document[present[0]], list | dict):
        raise InvalidInputError(f"{quote(present[0])} must be a list.", code="not_a_graph")
    return document[present[0]] if present else None
