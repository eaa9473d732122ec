"""Adjacency matrices, with names along their sides or without."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain
from steadygraph.graphs.graph import Matrix
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest.edge_columns import named_ends
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.failures import not_this_layout
from steadygraph.ingest.readers.tidying import is_total
from steadygraph.ingest.readers.vectors import matrix_of
from steadygraph.ingest.table import ENDS, Table

_WEIGHTS = "Cells of a matrix are weights."


def matrix_edges(table: Table, intake: Intake) -> Table | None:
    """None if the table is no matrix, and `layout` does not say that it is."""
    told, width = intake.options.layout == "adjacency_matrix", table.frame.width
    if table.vector is not None and not width:
        if table.vector.shape[1] != table.height:
            raise not_this_layout(table, "a square matrix")
        return _bare_matrix(table.vector, table, intake)
    if not all(map(is_plain, table.frame.head(0))) or not (told or table.height <= 2 * width):
        return None
    side = _side(table) if table.headed else None
    if side is not None or (table.headed and told and width != table.height):
        return _named_matrix(table, side or table.names[0], told, intake)
    if width != table.height or (not told and named_ends(table, intake)):
        if told:
            raise not_this_layout(table, "a square matrix, or one with names along two sides")
        return None
    return _square_matrix(table, told, intake)


def _side(table: Table) -> str | None:
    """The column that repeats most of the names across the top."""
    names = {name.casefold() for name in table.names}
    for name in dict.fromkeys(table.names[:2] + table.names[-1:]):
        cells = set(clean(table.frame[name]).drop_nulls().str.to_lowercase())
        shared = len(cells & (names - {name.casefold()}))
        if shared > max(1, (len(names) - 1) / 2) and len(cells) > 0.9 * table.frame[name].count():
            return name
    return None


def _named_matrix(table: Table, side: str, told: bool, intake: Intake) -> Table:
    top = [name for name in table.names if name != side]
    if len(top) > 2 and is_total(top[-1]):
        top.pop()
    rows = clean(table.frame[side])
    if rows.has_nulls():
        raise table.refuse(rows, rows.is_null(), ", but must name a node.", "missing_id")
    own = set(rows)
    spelt = {name.casefold(): name for name in own}
    columns = [name if name in own else spelt.get(name.casefold(), name) for name in top]
    if not told and (odd := sorted(own ^ set(columns))):
        raise InvalidInputError(
            f"{table.title} looks like an adjacency matrix, but only one of its sides has "
            f"{listed(odd)}. Correct that, or set layout=adjacency_matrix or layout=edge_list.",
            code="ambiguous_layout",
        )
    columns = columns if len(set(columns)) == len(columns) else top
    cells = matrix_of(replace(table, frame=table.frame[top]), _WEIGHTS)
    return _entries(cells, rows, pl.Series(columns, dtype=pl.String), table, intake)


def _square_matrix(table: Table, told: bool, intake: Intake) -> Table | None:
    try:
        matrix = np.nan_to_num(matrix_of(table, _WEIGHTS), posinf=np.inf)
    except InvalidInputError:
        if told:
            raise
        return None
    plausible = not matrix.diagonal().any() or (matrix == matrix.T).all()
    if not told and not (plausible and len(matrix) > (2 if np.isin(matrix, (0, 1)).all() else 3)):
        return None
    if not table.headed:
        if not told and len(matrix) < 5 and matrix[:, :2].max() > 1:
            intake.warn(
                "columns_guessed",
                f"{table.title} is read as an adjacency matrix. If each line is one edge, set "
                "layout=edge_list.",
            )
        return _bare_matrix(matrix, table, intake)
    return _entries(matrix, pl.Series(table.names), pl.Series(table.names), table, intake)


def _bare_matrix(matrix: Matrix, table: Table, intake: Intake) -> Table:
    numbers = pl.int_range(matrix.shape[0], eager=True) + (intake.options.first_row or 0)
    return _entries(matrix, numbers, numbers, table, intake)


def _entries(
    matrix: Matrix, rows: pl.Series, columns: pl.Series, table: Table, intake: Intake
) -> Table:
    """An edge for each cell that is not 0. Two cells of a symmetric matrix are one edge."""
    if (twice := rows.is_duplicated()).any():
        raise InvalidInputError(
            f"{table.title} has more than one row for {quote(rows.filter(twice)[0])}.",
            code="duplicate_id",
        )
    cells, directed = sparse.csr_array(matrix), None
    cells.data[np.isnan(cells.data)] = 0  # An empty cell is no edge.
    if set(rows) == set(columns):
        in_order_of_rows = columns.arg_sort().gather(rows.rank("ordinal") - 1).to_numpy()
        cells, columns = cells[:, in_order_of_rows], rows
        directed = bool((cells != cells.T).nnz or intake.options.directed)
    entries = cells.tocoo() if directed is not False else sparse.triu(cells, format="coo")
    entries.eliminate_zeros()
    intake.check("edges", entries.nnz, table.title)
    ends = pl.DataFrame([rows[entries.row].rename("source"), columns[entries.col].rename("target")])
    return Table(
        with_values(ends, entries.data),
        table.title,
        lambda row: table.place(int(entries.row[row])),
        ENDS,
        name=table.name,
        directed=directed,
        nodes=None if directed is None else rows,
    )


def with_values(ends: pl.DataFrame, cells: NDArray[np.number]) -> pl.DataFrame:
    """Cells other than 1 are weights, or plain values if some are negative, as no weight is."""
    name = "value" if (cells < 0).any() else "weight"
    return ends if (cells == 1).all() else ends.with_columns(pl.Series(name, cells, pl.Float64))
