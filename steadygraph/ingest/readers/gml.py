"""GML. Read here because networkx refuses repeated edges and labels, which real files have."""

import html
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from steadygraph.graphs.wording import quote
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.failures import malformed
from steadygraph.ingest.readers.records import graph_tables
from steadygraph.ingest.table import Part, Tables

Pairs = list[tuple[str, Any]]

_TOKEN = re.compile(r'"[^"]*"?|#[^\n]*|[\[\]]|[^\s\[\]"]+')
_KEY = re.compile(r"[^\W\d][\w.-]*")
_ENTITY = re.compile(r"&#?\w{1,8};")
_DRAWING = ("graphics", "LabelGraphics")
_LIST_START = "_networkx_list_start"


def read_gml(path: Path, title: str, intake: Intake, part: Part | None) -> Tables:
    document = _parse(path.read_text(encoding="utf-8"), title, intake)
    graphs = [value for key, value in document if key == "graph" and isinstance(value, list)]
    if len(graphs) != 1:
        raise malformed(title, "GML", f"it must hold one graph, and holds {len(graphs)}.")
    nodes, edges = (
        [
            dict.fromkeys(required) | _record(value)
            for key, value in graphs[0]
            if key == kind and isinstance(value, list)
        ]
        for kind, required in (("node", ["id"]), ("edge", ["source", "target"]))
    )
    flags = {key for key, value in graphs[0] if value == "1"}
    for edge in edges if "multigraph" in flags else ():
        edge.pop("key", None)  # networkx numbers the edges between each pair
    tables = graph_tables(nodes, edges, "directed" in flags, title, intake)
    node_table, edge_table = tables.nodes[0], tables.edges[0]
    if "value" in edge_table.frame and "weight" not in edge_table.frame:
        edge_table = replace(edge_table, declared=edge_table.declared | {"weight": "value"})
    if len(document) == 1 and intake.options.label_column != "label" and _is_renumbered(nodes):
        node_table = replace(node_table, declared={"id": "label", "key": "id"})
    return replace(tables, nodes=[node_table], edges=[edge_table])


def _is_renumbered(nodes: list[dict[str, Any]]) -> bool:
    """networkx, which writes nothing before the graph, counts nodes and keeps ids in `label`."""
    counting = all(node["id"] == str(position) for position, node in enumerate(nodes))
    labels = {node["label"] for node in nodes if isinstance(node.get("label"), str)}
    return counting and len(labels - {""}) == len(nodes)


def _parse(text: str, title: str, intake: Intake) -> Pairs:
    stack: list[Pairs] = [[]]
    key = None
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token[0] == "#":
            continue
        if key is None and token == "]" and len(stack) > 1:
            stack.pop()
        elif key is None and _KEY.fullmatch(token):
            key = token
        elif key is None or token == "]" or token.count('"') == 1:
            line = text.count("\n", 0, match.start()) + 1
            raise malformed(title, "GML", f"{quote(token)} is not expected on line {line}.")
        else:
            value = [] if token == "[" else _unescape(token.strip('"'))
            stack[-1].append((key, value))
            key = None
            if isinstance(value, list):
                stack.append(value)
                intake.check("nesting", len(stack) - 1, title)
    if key is not None or len(stack) > 1:
        raise malformed(title, "GML", "it ends before its brackets are closed.")
    return stack[0]


def _unescape(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def _record(pairs: Pairs) -> dict[str, Any]:
    """A key that is repeated is a list."""
    grouped: dict[str, list[Any]] = {}
    for key, value in pairs:
        if key not in _DRAWING:
            grouped.setdefault(key, []).append(_record(value) if isinstance(value, list) else value)
    return {
        key: values[0] if len(values) == 1 else [item for item in values if item != _LIST_START]
        for key, values in grouped.items()
    }
