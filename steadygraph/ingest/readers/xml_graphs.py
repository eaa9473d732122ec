"""GraphML and GEXF, read element by element, with entities refused."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, iterparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.failures import malformed
from steadygraph.ingest.readers.records import graph_tables
from steadygraph.ingest.table import Part, Tables

_GEPHI_DRAWING = ("r", "g", "b", "x", "y", "z", "size")
_DIRECTED: dict[str | None, bool] = {
    "directed": True,
    "true": True,
    "undirected": False,
    "false": False,
    "mutual": False,
}


@dataclass
class _Kind:
    """Nodes or edges: the attributes declared for them, and those read so far."""

    own: tuple[str, ...]
    names: dict[str, str] = field(default_factory=dict)
    lists: set[str] = field(default_factory=set)
    defaults: dict[str, Any] = field(default_factory=dict)
    records: list[dict[str, Any]] = field(default_factory=list)

    def declare(self, element: Element, name: str | None) -> None:
        key = element.get("id", "")
        name = name or key
        # An attribute must not take the place of the element's own id or ends.
        self.names[key] = f"{name} (attribute)" if name in self.own else name
        if element.get("type", "").startswith("list"):
            self.lists.add(key)
        if (default := element.findtext("default")) is not None:
            self.defaults[self.names[key]] = self._value(key, default)

    def add(self, element: Element, optional: tuple[str, ...]) -> None:
        record = {name: element.get(name) for name in self.own} | self.defaults
        record |= {name: element.get(name) for name in optional if name in element.attrib}
        for timed in (element, *element.findall("spells/spell")[:1]):
            if (start := timed.get("timestamp", timed.get("start"))) is not None:
                record["time"] = start
        for data in element.iterfind("data"):
            if not len(data):  # yEd keeps its drawing in elements nested here.
                record[self.names.get(key := data.get("key", ""), f"key {key}")] = data.text
        for value in element.iterfind("attvalues/attvalue"):
            key = value.get("for", value.get("id", ""))
            record[self.names.get(key, f"key {key}")] = self._value(key, value.get("value", ""))
        self.records.append(record)

    def _value(self, key: str, text: str) -> Any:
        if key not in self.lists:
            return text
        return [item.strip(" '\"") for item in re.split(r"[|,;]", text.strip("[]")) if item]


def read_xml_graph(path: Path, title: str, intake: Intake, part: Part | None) -> Tables:
    nodes, edges = _Kind(own=("id",)), _Kind(own=("source", "target"))
    graphs, own_words = 0, set[str | None]()
    default = None
    for element, parent in _elements(path, title, intake):
        if element.tag in ("key", "attribute"):
            owner = element.get("for", parent.get("class", "all"))
            for kind, name in ((nodes, "node"), (edges, "edge")):
                if owner in (name, "all"):
                    kind.declare(element, element.get("attr.name", element.get("title")))
        elif element.tag == "node":
            nodes.add(element, ("label",))
            intake.check("nodes", len(nodes.records), title)
            element.clear()
        elif element.tag == "edge":
            word = element.get("directed", element.get("type"))
            # networkx writes an edge's own `type` where GEXF has its direction.
            own_type = ("type",) if word not in _DIRECTED else ()
            edges.add(element, ("weight", "kind", "label", *own_type))
            own_words.add(word)
            intake.check("edges", len(edges.records), title)
            element.clear()
        elif element.tag == "graph":
            default = element.get("edgedefault", element.get("defaultedgetype"))
        graphs += element.tag == "graph" and parent.tag != "node"
        if graphs > 1 or element.tag == "hyperedge":
            raise InvalidInputError(
                f"{title} holds several graphs, or hyperedges. Send one graph of plain edges.",
                code="not_a_graph",
            )
    _drop_drawing(nodes, title, intake)
    if any("weight" in record for record in edges.records):
        for record in edges.records:
            record.setdefault("weight", "1")
    for record in edges.records if "networkx_key" in edges.names.values() else ():
        record.pop("networkx_key", None)
    words = {_DIRECTED.get(word, _DIRECTED.get(default)) for word in own_words or [None]}
    return graph_tables(
        nodes.records, edges.records, _direction(words, title, intake), title, intake
    )


def _direction(words: set[bool | None], title: str, intake: Intake) -> bool | None:
    if {True, False} <= words:
        intake.warn(
            "mixed_direction",
            f"{title} has both directed and undirected edges, and all are read as directed. Set "
            "directed=false to read none so.",
        )
    return True if True in words else None if None in words else False


def _elements(path: Path, title: str, intake: Intake) -> Iterator[tuple[Element, Element]]:
    """Each element once it is complete, without its namespace, and its parent."""
    open_elements: list[Element] = []
    parser = DefusedXMLParser(target=TreeBuilder(), encoding="utf-8")
    try:
        with path.open("rb") as file:
            for event, element in iterparse(file, ("start", "end"), parser):
                if event == "end":
                    open_elements.pop()
                    if open_elements:
                        yield element, open_elements[-1]
                    continue
                element.tag = element.tag.rpartition("}")[2]
                if not open_elements and element.tag not in ("graphml", "gexf"):
                    raise InvalidInputError(
                        f"{title} begins with the element {quote(element.tag)}, so it is neither "
                        "GraphML nor GEXF. Export it as one of those, or as CSV.",
                        code="unknown_format",
                    )
                open_elements.append(element)
                intake.check("nesting", len(open_elements), title)
    except DefusedXmlException as error:
        raise malformed(title, "XML", "it declares entities, which are refused.") from error
    except ParseError as error:
        raise malformed(title, "XML", f"{error}.") from error


def _drop_drawing(nodes: _Kind, title: str, intake: Intake) -> None:
    """Gephi writes colours as attributes, and they usually show the very class to be learned."""
    names = set(nodes.names.values())
    if {"r", "g", "b", "size"} <= names and not intake.options.feature_columns:
        drawing = [name for name in _GEPHI_DRAWING if name in names]
        for record in nodes.records:
            for name in drawing:
                record.pop(name, None)
        intake.warn(
            "column_left_out",
            f"Left out the colours, sizes and positions in {title}: {listed(drawing, 7)}. Name "
            "them in feature_columns to use them.",
        )
