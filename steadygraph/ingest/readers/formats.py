"""Telling a file's format from its content, since names and content types are often wrong."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from steadygraph.errors import InvalidInputError
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.delimited import read_delimited, read_under
from steadygraph.ingest.readers.encoding import as_utf8
from steadygraph.ingest.readers.excel import read_workbook
from steadygraph.ingest.readers.failures import malformed
from steadygraph.ingest.readers.gml import read_gml
from steadygraph.ingest.readers.json_files import read_json
from steadygraph.ingest.readers.matrix_market import read_matrix_market
from steadygraph.ingest.readers.npz import read_npy, read_npz
from steadygraph.ingest.readers.parquet import MAGIC, read_parquet
from steadygraph.ingest.readers.xml_graphs import read_xml_graph
from steadygraph.ingest.table import Part, Table, Tables

Found = Tables | Table | dict[str, Table]
"""A whole graph, a table, or tables by name."""


@dataclass(frozen=True)
class Format:
    read: Callable[[Path, str, Intake, Part | None], Found]
    """Takes the file, its title, the intake, and the part that the file is known to hold."""
    start: bytes
    """A pattern that the file begins with."""
    suffixes: tuple[str, ...] = ()


BINARY = {
    "NPZ": Format(read_npz, rb"(?s)PK\x03\x04.{26}[^\0]*\.npy", ("npz",)),
    "Excel": Format(read_workbook, rb"PK\x03\x04|\xd0\xcf\x11\xe0", ("xlsx",)),
    "Parquet": Format(read_parquet, MAGIC, ("parquet",)),
    "NumPy": Format(read_npy, rb"\x93NUMPY"),
}
TEXT = (
    Format(read_xml_graph, rb"(?i)\s*<(\?xml|!|graphml|gexf|html)", ("graphml", "gexf", "xml")),
    Format(
        read_json,
        rb'\s*(\{\s*["}]|\[\s*([\[{"\]]|-?\d[^\]\n]*\]\s*$|-?\d+\s*,))',
        ("json", "jsonl", "ndjson"),
    ),
    Format(read_matrix_market, rb"(?i)%%?MatrixMarket"),
    Format(read_gml, rb"(.*\n)*?[ \t]*graph\s*\[", ("gml",)),
    Format(read_delimited, rb""),
)
"""These are given the file as UTF-8. The first that fits reads it."""


def is_binary(path: Path) -> bool:
    return any(re.match(known.start, _head(path)) for known in BINARY.values())


def read_headerless(path: Path, name: str, intake: Intake) -> Table:
    return read_under("", as_utf8(path, name, intake), name, intake, None)


def read_file(
    path: Path, name: str, intake: Intake, part: Part | None, header: str | None = None
) -> Found:
    """`header` is the line that heads a text table, if another file holds it."""
    head, suffix = _head(path), name.rpartition(".")[2].lower()
    for known in BINARY.values():
        if re.match(known.start, head):
            return known.read(path, name, intake, part)
    if re.match(rb"\x80[\x02-\x05]", head):
        raise InvalidInputError(
            f"{name} is a pickle, which could run code and is never read. Save it as NPZ, Parquet "
            "or CSV.",
            code="unknown_format",
        )
    head = _head(path := as_utf8(path, name, intake))
    if not head.strip():
        raise InvalidInputError(f"{name} is empty. Export it again.", code="empty_file")
    read = next(f.read for f in TEXT if suffix in f.suffixes or re.match(f.start, head))
    promised = [kind for kind, known in BINARY.items() if suffix in known.suffixes]
    if read is read_delimited and (promised or suffix == "zip"):
        kind = promised[0] if promised else "as a zip file"
        raise malformed(name, kind, "it holds plain text. Export it again.")
    if header is not None:
        return read_under(header, path, name, intake, part)
    return read(path, name, intake, part)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)
