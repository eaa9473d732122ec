"""A neighbourhood as GraphML."""

import re
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from steadygraph.schemas.review import Cell, Subgraph

MEDIA_TYPE = "application/graphml+xml"

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_KINDS = {
    frozenset({bool}): "boolean",
    frozenset({int}): "long",
    frozenset({float}): "double",
    frozenset({int, float}): "double",
}


def as_graphml(subgraph: Subgraph) -> bytes:
    root = Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    graph = Element("graph", edgedefault="directed" if subgraph.directed else "undirected")
    cut = " ".join(warning.message for warning in subgraph.warnings)
    _describe(root, [graph], [{"truncated": subgraph.truncated, "warning": cut or None}])
    nodes = [SubElement(graph, "node", id=_text(node.id)) for node in subgraph.nodes]
    _describe(root, nodes, [node.model_dump(exclude={"id"}) for node in subgraph.nodes])
    edges = [
        SubElement(graph, "edge", id=f"e{at}", source=_text(edge.source), target=_text(edge.target))
        for at, edge in enumerate(subgraph.edges)
    ]
    rows = [
        edge.attributes | edge.model_dump(mode="json", include={"type", "time"}, exclude_none=True)
        for edge in subgraph.edges
    ]
    _describe(root, edges, rows)
    root.append(graph)
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _describe(root: Element, elements: list[Element], rows: Sequence[Mapping[str, Cell]]) -> None:
    """Declare a key for each column that has a value, and give each element its values."""
    for name in dict.fromkeys(name for row in rows for name in row if row[name] is not None):
        cells = [
            (element, row[name])
            for element, row in zip(elements, rows, strict=True)
            if row.get(name) is not None
        ]
        key, kind = f"d{len(root)}", _KINDS.get(frozenset(type(value) for _, value in cells))
        declared = {"for": elements[0].tag, "attr.name": _text(name), "attr.type": kind or "string"}
        SubElement(root, "key", declared, id=key)
        for element, value in cells:
            SubElement(element, "data", key=key).text = _text(value)


def _text(value: Cell) -> str:
    """XML cannot hold control characters, so they are spelled out, which keeps ids apart."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return _NOT_IN_XML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
