"""Workbooks: each sheet that holds something is a table."""

import zipfile
from dataclasses import replace
from pathlib import Path

import fastexcel
import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.wording import quote
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.archives import check_workbook
from steadygraph.ingest.readers.failures import check_width, reading_as
from steadygraph.ingest.readers.header import find_header
from steadygraph.ingest.readers.tidying import tidy
from steadygraph.ingest.table import Part, Table

_SAMPLE_ROWS = 300


def read_workbook(path: Path, title: str, intake: Intake, part: Part | None) -> dict[str, Table]:
    if zipfile.is_zipfile(path):
        check_workbook(path, title, intake)
    with reading_as(title, "Excel"):
        book = fastexcel.read_excel(path.read_bytes())
        grids = {name: _cells(book, name) for name in book.sheet_names}
    tables = {
        name: replace(
            _sheet_table(grid, f"sheet {quote(name)} in {title}", intake, part), name=name
        )
        for name, grid in grids.items()
        if grid.height and grid.width
    }
    if not tables:
        raise InvalidInputError(f"{title} has no sheet with data.", code="empty_file")
    return tables


def _cells(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """A visible sheet as text. The library rounds to nine decimals there, so those are put back."""
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if sheet.visible != "visible":
        return pl.DataFrame()
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = []
    for text, exact in zip(sheet.to_polars(), numbers, strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
        text = text.str.replace(r"^1899-12-31 (\d\d:)", "$1")  # A time of day has no date.
        columns.append(exact.cast(pl.String).zip_with(rounded, text) if rounded.any() else text)
    return pl.DataFrame(columns)


def _sheet_table(grid: pl.DataFrame, title: str, intake: Intake, part: Part | None) -> Table:
    grid = pl.DataFrame([column for column in grid if column.count()] or grid)
    check_width(grid.width, grid.height, title)
    rows = [[cell or "" for cell in row] for row in grid.head(_SAMPLE_ROWS).rows()]
    header = find_header(rows, title, intake, part=part)
    frame = grid.slice(header.first_row)
    frame.columns = header.names
    table = Table(
        frame,
        title,
        lambda row: f"row {header.first_row + row + 1}",
        headed=header.present,
        typed_by_hand=True,
    )
    return tidy(table, intake)
