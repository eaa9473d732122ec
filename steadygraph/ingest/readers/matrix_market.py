"""Matrix Market files: a graph's adjacency, or a matrix of features."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from steadygraph.graphs.graph import Matrix
from steadygraph.graphs.wording import counted
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.delimited import read_rows
from steadygraph.ingest.readers.dialect import FirstLines
from steadygraph.ingest.readers.failures import malformed
from steadygraph.ingest.readers.vectors import matrix_of, single
from steadygraph.ingest.table import ENDS, Part, Table, numbered

_KIND = "Matrix Market"
_SIZES = re.compile(r"\s*(\d{1,18})\s+(\d{1,18})(?:\s+(\d{1,18}))?\s*", re.A)


def read_matrix_market(path: Path, title: str, intake: Intake, part: Part | None) -> Table:
    with path.open(encoding="utf-8") as file:
        banner = file.readline().lower().split()
        content = ((at, line) for at, line in enumerate(file, 2) if line.strip()[:1] not in "%")
        start, line = next(content, (0, ""))
        first = [line for _, (_, line) in zip(range(100), content, strict=False)]
    if not (sizes := _SIZES.fullmatch(line)):
        raise malformed(title, _KIND, "its first line below the comments must give its size.")
    height, width = int(sizes[1]), int(sizes[2])
    is_features, is_dense = part in ("features", "nodes"), "array" in banner
    mirror = 0 if "general" in banner or len(banner) < 5 else -1 if "skew" in banner[4] else 1
    intake.check("nodes", height, title)
    intake.check("features" if is_features else "nodes", width, title)
    if "complex" in banner or (mirror and height != width):
        raise malformed(title, _KIND, "it must hold real numbers, and be square if symmetric.")

    weighted = any(len(line.split()) > 2 for line in first)
    names = ["value"] if is_dense else [*ENDS, "weight"][: 2 + weighted]
    sample = FirstLines([""] * start + first, " ", start, None)
    table = read_rows(path, title, intake, "edges", sample, names)
    if is_dense:
        vector = _dense(table, height, width, mirror)
        return Table(pl.DataFrame(), title, numbered("row"), vector=vector)
    if sizes[3] and int(sizes[3]) != table.height:
        found = counted(table.height, "row")
        intake.warn("rows_missing", f"{title} states {int(sizes[3]):,} entries, and has {found}.")
    ends = [table.frame[name].cast(pl.Int64, strict=False) for name in ENDS]
    if is_features:
        vector = _sparse(table, ends, (height, width), mirror)
        return Table(pl.DataFrame(), title, numbered("row"), vector=vector)
    if weighted and (table.frame["weight"].cast(pl.Float64, strict=False) < 0).any():
        table = replace(table, frame=table.frame.rename({"weight": "value"}))
    table = replace(table, declared=ENDS, directed=False if mirror else None)
    if height != width:  # Rows and columns are different things.
        spaces = {} if intake.options.source_type else {"source": "row", "target": "column"}
        return replace(table, id_spaces=spaces)
    # Some writers count from 0 or state too small a size, and then the entries name the nodes.
    if not all(end.is_between(1, height).fill_null(False).all() for end in ends):
        return table
    nodes = pl.int_range(1, height + 1, eager=True)
    return replace(table, frame=table.frame.with_columns(ends), nodes=nodes)


def _dense(table: Table, height: int, width: int, mirror: int) -> Matrix:
    """Values run down the columns; of a symmetric matrix, only those of the lower half."""
    values = single(matrix_of(table)[:, 0])
    expected = height * (height + mirror) // 2 if mirror else height * width
    if len(values) != expected:
        problem = f"it has {counted(len(values), 'value')}, and its size calls for {expected:,}."
        raise malformed(table.title, _KIND, problem)
    if not mirror:
        return np.ascontiguousarray(values.reshape(width, height).T)
    matrix = np.zeros((height, width), np.float32)
    columns, rows = np.triu_indices(height, int(mirror < 0))
    matrix[columns, rows], matrix[rows, columns] = mirror * values, values
    return matrix


def _sparse(table: Table, ends: list[pl.Series], shape: tuple[int, int], mirror: int) -> Matrix:
    for end, size in zip(ends, shape, strict=True):
        if (outside := ~end.is_between(1, size).fill_null(False)).any():
            problem = f", but must be a position from 1 to {size:,}."
            raise table.refuse(table.frame[end.name], outside, problem, "invalid_array")
    values = matrix_of(table)[:, 2] if "weight" in table.frame else np.ones(table.height)
    matrix = sparse.csr_array((single(values), [end.to_numpy() - 1 for end in ends]), shape=shape)
    if mirror:
        matrix = matrix + mirror * (sparse.tril(matrix, -1) + sparse.triu(matrix, 1)).T
    return sparse.csr_array(matrix)
