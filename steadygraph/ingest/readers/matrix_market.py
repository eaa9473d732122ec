"""Matrix Market files: a graph's adjacency, or a matrix of features."""

import re
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import polars as pl

from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.adjacency_matrices import with_values
from steadygraph.ingest.readers.failures import malformed
from steadygraph.ingest.readers.vectors import single
from steadygraph.ingest.table import ENDS, Part, Table, numbered

_REAL = rb"[-+]?(?:(?:\d++\.?\d*+|\.\d+)(?:e[-+]?\d+)?|nan|inf)"


def read_matrix_market(path: Path, title: str, intake: Intake, part: Part | None) -> Table:
    from scipy import io  # It is slow to import, and few uploads need it.

    is_features = part in ("features", "nodes")
    content = path.read_bytes() + b"\n"  # SciPy crashes on a last line without a line break.
    try:
        height, width, entries, layout, field, symmetry = io.mminfo(BytesIO(content))
        intake.check("nodes", height, title)
        intake.check("features" if is_features else "nodes", width, title)
        if (
            min(height, width) < 1
            or field == "complex"
            or (symmetry != "general" and height != width)
        ):
            raise ValueError("it must hold real numbers, and be square if symmetric.")
        if layout == "array" and symmetry != "general":
            entries = height * (height + (-1 if "skew" in symmetry else 1)) // 2
        _check_entries(content, entries, layout, field)
        matrix = io.mmread(BytesIO(content), spmatrix=False)
    except (ValueError, OverflowError) as error:
        raise malformed(title, "Matrix Market", str(error)) from error
    table = Table(pl.DataFrame(), title, numbered("row"))
    if layout == "array":
        return replace(table, vector=single(matrix))
    if is_features:
        matrix.data = single(matrix.data)
        return replace(table, vector=matrix.tocsr())
    intake.check("edges", entries, title)
    # SciPy puts the mirror images of a symmetric matrix's entries after the file's own.
    frame = pl.DataFrame({"source": matrix.row + 1, "target": matrix.col + 1})
    frame = with_values(frame, matrix.data).head(entries)
    directed = None if symmetry == "general" else False
    table = Table(frame, title, numbered("entry"), ENDS, directed=directed)
    if height == width:
        return replace(table, nodes=pl.int_range(1, height + 1, eager=True))
    spaces = {} if intake.options.source_type else {"source": "row", "target": "column"}
    return replace(table, id_spaces=spaces)


def _check_entries(content: bytes, entries: int, layout: str, field: str) -> None:
    """SciPy ignores what a line has too much, so that it would read 1,5 as 1."""
    fields = [] if layout == "array" else [rb"0*[1-9]\d*"] * 2
    fields += [] if field == "pattern" else [rb"[-+]?\d+" if "integer" in field else _REAL]
    heading = rb"(?:[ \t]*+%.*\n|\s)*+.*\n"
    body = rb"(?:\s*+(?>" + rb"[ \t]+".join(fields) + rb")[ \t\r]*+\n){%d}+\s*" % entries
    if not re.fullmatch(heading + body, content, re.I):
        raise ValueError(
            f"its banner and size call for {entries:,} lines of {field} entries, in rows and "
            "columns that count from 1."
        )
