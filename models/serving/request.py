"""The body of an online prediction, checked and read as an upload's JSON would be."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from steadygraph.errors import InvalidInputError, TooLargeError
from steadygraph.graphs.values import id_of, number_of
from steadygraph.graphs.wording import listed, quote
from steadygraph.schemas.review import MOST_EXPLAINED

_FIELDS = ("nodes", "edges", "standalone", "explain")
_EDGE_FIELDS = ("source", "target", "weight")


class Edge(NamedTuple):
    source: str
    target: str
    weight: float | None
    details: dict[str, Any]
    """Its type, its time and its attributes."""


@dataclass(frozen=True)
class Request:
    ids: list[str]
    records: list[dict[str, Any]]
    """Each node's fields other than its id."""
    edges: list[Edge]
    standalone: bool
    explain: bool = False


def read_request(body: str | bytes, max_nodes: int, max_edges: int) -> Request:
    fields = _read_object(body)
    nodes, edges = _list(fields, "nodes", max_nodes), _list(fields, "edges", max_edges)
    read = [_edge(edge, number) for number, edge in enumerate(edges, 1)]
    if "nodes" not in fields:  # A payment alone asks about both of its ends.
        ends = dict.fromkeys(end for edge in read for end in edge[:2])
        nodes = _list({"nodes": [{"id": end} for end in ends]}, "nodes", max_nodes)
    if not nodes:
        raise _invalid("Send at least one node in 'nodes'.")
    standalone, explain = _flag(fields, "standalone"), _flag(fields, "explain")
    if explain and len(nodes) > MOST_EXPLAINED:
        raise TooLargeError(
            f"The request has {len(nodes):,} nodes, and at most {MOST_EXPLAINED} are explained at "
            "once. Send fewer, or leave 'explain' out."
        )

    ids = [_node_id(node, number) for number, node in enumerate(nodes, 1)]
    if repeated := [node for node, count in Counter(ids).items() if count > 1]:
        raise InvalidInputError(
            f"Several nodes have the id {listed(repeated)}. Send each node once.",
            code="duplicate_ids",
        )
    records = [{key: value for key, value in node.items() if key != "id"} for node in nodes]
    return Request(ids, records, read, standalone, explain)


def _read_object(body: str | bytes) -> dict[str, Any]:
    try:
        fields = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise InvalidInputError(
            f"The body is not valid JSON: {error.msg} at character {error.pos}.",
            code="malformed_json",
        ) from None
    try:
        orjson.dumps(fields)  # It reads deeper than it, or a message, can write.
    except orjson.JSONEncodeError:
        raise _invalid("The body's lists and objects are nested too deeply.") from None
    if not isinstance(fields, dict):
        raise _invalid('Send an object such as {"nodes": [...], "edges": [...]}.')
    if unknown := [key for key in fields if key not in _FIELDS]:
        raise InvalidInputError(
            f"The body has {listed(unknown)}, but takes only {listed(_FIELDS)}.",
            code="unknown_field",
        )
    return fields


def _flag(fields: dict[str, Any], name: str) -> bool:
    if not isinstance(flag := fields.get(name, False), bool):
        raise _invalid(f"{name!r} is {quote(flag)}; it takes true or false.")
    return flag


def _list(fields: dict[str, Any], name: str, most: int) -> list[Any]:
    entries = fields.get(name, [])
    if not isinstance(entries, list):
        raise _invalid(f"{name!r} must be a list.")
    if len(entries) > most:
        raise TooLargeError(
            f"The request has {len(entries):,} {name}, and online scoring takes at most {most:,}. "
            "Upload them as a graph and submit a predict job (kind 'predict')."
        )
    return entries


def _node_id(node: Any, number: int) -> str:
    if not isinstance(node, dict):
        raise _invalid(f"Node {number} is {quote(node)}; a node is an object with an 'id'.")
    return id_of(node.get("id"), f"The field 'id' of node {number}")


def _edge(edge: Any, number: int) -> Edge:
    if isinstance(edge, list) and len(edge) in (2, 3):
        edge = dict(zip(_EDGE_FIELDS, edge, strict=False))
    if not isinstance(edge, dict):
        raise _invalid(
            f"Edge {number} is {quote(edge)}; an edge is a pair of ids, or an object with "
            "'source' and 'target'."
        )
    details = {key: value for key, value in edge.items() if key not in _EDGE_FIELDS}
    if isinstance(details.get("attributes"), dict):  # As the graph's own edge rows are listed.
        details |= details.pop("attributes")
    return Edge(
        id_of(edge.get("source"), f"The field 'source' of edge {number}"),
        id_of(edge.get("target"), f"The field 'target' of edge {number}"),
        None if edge.get("weight") is None else _weight(edge["weight"], number),
        {key: value for key, value in details.items() if value is not None},
    )


def _weight(value: Any, number: int) -> float:
    try:
        if (weight := number_of(value)) >= 0:
            return weight
    except ValueError:
        pass
    raise InvalidInputError(
        f"The weight of edge {number} is {quote(value)}; it must be a number, 0 or more.",
        code="invalid_weight",
    )


def _invalid(detail: str) -> InvalidInputError:
    return InvalidInputError(detail, code="invalid_request")
