"""Parquet files."""

from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from steadygraph.graphs.readers.failures import reading_as
from steadygraph.graphs.reading import Limit, Reading
from steadygraph.graphs.table import Table, numbered, with_import_headers


def read_parquet(path: Path, title: str, reading: Reading, limit: Limit) -> Table:
    # PyArrow checks a damaged file where Polars may try to allocate whatever size it claims.
    with reading_as(title, "Parquet"), pq.ParquetFile(path) as file:
        _check_size(file.metadata, title, reading, limit)
        arrow = file.read()
        arrow.validate(full=True)
        frame = _flatten(pl.DataFrame(arrow.replace_schema_metadata()))
        index = _range_index(file.schema_arrow.pandas_metadata, frame)
    return with_import_headers(Table(frame.with_columns(index), title, numbered("row")))


def _check_size(metadata: pq.FileMetaData, title: str, reading: Reading, limit: Limit) -> None:
    reading.check(limit, metadata.num_rows, title)
    reading.check("features", metadata.num_columns - 8, title)
    columns = range(metadata.num_columns)
    paths = (metadata.schema.column(column).path for column in columns)
    reading.check("nesting", max((path.count(".") for path in paths), default=0), title)
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        # A run of equal values takes next to no room in the file, and four bytes each in memory.
        values = sum(group.column(column).num_values for column in columns)
        reading.expand(max(group.total_byte_size, 4 * values), title)


def _flatten(frame: pl.DataFrame) -> pl.DataFrame:
    columns, pending = [], frame.get_columns()[::-1]
    while pending:
        column = pending.pop()
        if column.dtype == pl.Struct:
            prefix = "" if column.name == "features" else f"{column.name}."
            pending += [part.rename(prefix + part.name) for part in column.struct.unnest()][::-1]
        else:
            columns.append(column)
    return pl.DataFrame(columns)


def _range_index(pandas: dict[str, list[object]] | None, frame: pl.DataFrame) -> list[pl.Series]:
    """pandas stores an index that counts evenly as a note, not as a column."""
    for index in (pandas or {}).get("index_columns", []):
        if isinstance(index, dict) and (index["name"] or (index["start"], index["step"]) != (0, 1)):
            name = str(index["name"] or "__index_level_0__")
            values = pl.int_range(frame.height, eager=True) * index["step"] + index["start"]
            return [] if name in frame else [values.rename(name)]
    return []
