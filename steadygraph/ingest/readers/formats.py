"""Telling a file's format from its content, since names and content types are often wrong."""

import re
from pathlib import Path

from steadygraph.errors import InvalidInputError
from steadygraph.ingest.intake import Intake, Limit
from steadygraph.ingest.readers.archives import check_workbook, zip_kind
from steadygraph.ingest.readers.delimited import read_delimited
from steadygraph.ingest.readers.encoding import as_utf8
from steadygraph.ingest.readers.excel import read_workbook
from steadygraph.ingest.readers.failures import malformed
from steadygraph.ingest.readers.gml import read_gml
from steadygraph.ingest.readers.json_files import read_json
from steadygraph.ingest.readers.npz import read_npy, read_npz
from steadygraph.ingest.readers.parquet import read_parquet
from steadygraph.ingest.readers.xml_graphs import read_xml_graph
from steadygraph.ingest.table import Part, Table, Tables

_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*([\[{"\]]|-?\d[^\]\n]*\]\s*$|-?\d+\s*,))')
_XML = re.compile(r"\s*<(\?xml|!|graphml|gexf|html)", re.I)
_GML = re.compile(r"^\s*graph\s*\[", re.M)
_BINARY_SUFFIXES = {".npz": "NPZ", ".parquet": "Parquet", ".xlsx": "Excel", ".zip": "as a zip file"}


def read_file(
    path: Path, name: str, intake: Intake, part: Part | None
) -> Tables | dict[str, Table]:
    """A whole graph, or tables by name. `part` is what the file is known to hold."""
    with path.open("rb") as file:
        magic = file.read(8)
    edges_allowed = part == "edges" or (
        part is None and intake.limits.max_edges >= intake.limits.max_nodes
    )
    limit: Limit = "edges" if edges_allowed else "nodes"
    if magic.startswith(b"PK\x03\x04"):
        if zip_kind(path, name) == "npz":
            return read_npz(path, name, intake)
        check_workbook(path, name, intake)
        return read_workbook(path, name, intake)
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        return read_workbook(path, name, intake)
    if magic.startswith(b"PAR1"):
        return {name: read_parquet(path, name, intake, limit)}
    if magic.startswith(b"\x93NUMPY"):
        return {name: read_npy(path, name, intake)}
    if re.match(rb"\x80[\x02-\x05]", magic):
        raise InvalidInputError(
            f"{name} is a pickle, which could run code and is never read. Save it as NPZ, Parquet "
            "or CSV.",
            code="unknown_format",
        )
    read = _read_text(as_utf8(path, name, intake), name, intake, part, limit)
    return {name: read} if isinstance(read, Table) else read


def _read_text(
    path: Path, name: str, intake: Intake, part: Part | None, limit: Limit
) -> Tables | Table:
    with path.open(encoding="utf-8") as file:
        head = file.read(4096)
    suffix = "." + name.rpartition(".")[2].lower()
    if not head.strip():
        raise InvalidInputError(f"{name} is empty. Export it again.", code="empty_file")
    if _XML.match(head) or suffix in (".graphml", ".gexf", ".xml"):
        return read_xml_graph(path, name, intake)
    if _JSON.match(head) or suffix in (".json", ".jsonl", ".ndjson"):
        return read_json(path, name, intake, part)
    if _GML.search(head) or suffix == ".gml":
        return read_gml(path, name, intake)
    if suffix in _BINARY_SUFFIXES:
        raise malformed(name, _BINARY_SUFFIXES[suffix], "it holds plain text. Export it again.")
    return read_delimited(path, name, intake, limit)
