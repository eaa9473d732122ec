"""Workbooks: each sheet that holds something is a table."""

from pathlib import Path

import fastexcel
import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.readers.failures import reading_as
from steadygraph.graphs.readers.header import find_header, tidy
from steadygraph.graphs.reading import Reading
from steadygraph.graphs.table import Table
from steadygraph.graphs.wording import quote

_SAMPLE_ROWS = 300


def read_workbook(path: Path, title: str, reading: Reading) -> dict[str, Table]:
    with reading_as(title, "Excel"):
        book = fastexcel.read_excel(path.read_bytes())
        sheets = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in book.sheet_names
        ]
        grids = {sheet.name: sheet.to_polars() for sheet in sheets if sheet.visible == "visible"}
    tables = {
        name: _sheet_table(grid, f"sheet {quote(name)} in {title}", reading)
        for name, grid in grids.items()
        if grid.height and grid.width
    }
    if not tables:
        raise InvalidInputError(f"{title} has no sheet with data.", code="empty_file")
    return tables


def _sheet_table(grid: pl.DataFrame, title: str, reading: Reading) -> Table:
    grid = pl.DataFrame([column for column in grid if column.count()] or grid)
    rows = [[cell or "" for cell in row] for row in grid.head(_SAMPLE_ROWS).rows()]
    header = find_header(rows, title, reading)
    frame = grid.slice(header.first_row)
    frame.columns = header.names
    table = Table(
        frame,
        title,
        lambda row: f"row {header.first_row + row + 1}",
        headed=header.present,
        typed_by_hand=True,
    )
    return tidy(table, reading)
