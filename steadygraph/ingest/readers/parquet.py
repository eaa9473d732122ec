"""Parquet files."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from steadygraph.ingest.columns.dates import as_datetime
from steadygraph.ingest.columns.time_parts import is_zone_name
from steadygraph.ingest.intake import Intake, Limit
from steadygraph.ingest.readers.database_exports import with_import_headers
from steadygraph.ingest.readers.failures import check_cells, check_width, reading_as, row_limit
from steadygraph.ingest.readers.long_edges import BATCH_ROWS, Narrowing
from steadygraph.ingest.readers.vectors import SPARK_FIELDS
from steadygraph.ingest.table import Part, Table, numbered, safe_name

MAGIC = b"PAR1"
_BUFFER_BYTES = 2**23


def read_parquet(path: Path, title: str, intake: Intake, part: Part | None) -> Table:
    # PyArrow checks a damaged file where Polars may try to allocate whatever size it claims.
    with (
        reading_as(title, "Parquet"),
        # Spark's INT96 times would wrap round after 2262 if they were read as nanoseconds.
        pq.ParquetFile(
            path, buffer_size=_BUFFER_BYTES, pre_buffer=False, coerce_int96_timestamp_unit="us"
        ) as file,
    ):
        _check_size(file.metadata, title, intake, row_limit(part, intake))
        frame = _joined(list(_frames(file, title, intake, part)))
        index = _range_index(file.schema_arrow.pandas_metadata, frame)
    pa.default_memory_pool().release_unused()
    return with_import_headers(Table(frame.with_columns(index), title, numbered("row")))


def rows_in(path: Path, title: str) -> int:
    """From the footer alone; 0 for a file in another format."""
    with path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            return 0
    with reading_as(title, "Parquet"):
        return int(pq.read_metadata(path).num_rows)


def _frames(
    file: pq.ParquetFile, title: str, intake: Intake, part: Part | None
) -> Iterator[pl.DataFrame]:
    narrowed, start = None, 0
    for batch in file.iter_batches(BATCH_ROWS):
        # Not `pa.table(batch)`, in which any one column keeps the memory of all.
        table = Table(_frame(pa.Table.from_batches([batch])), title, numbered("row", start))
        check_cells(table)
        if narrowed is None and part in ("edges", None):
            narrowed = Narrowing(table, intake)
        yield narrowed(table.frame) if narrowed else table.frame
        start += batch.num_rows
    if not start:
        yield _frame(file.schema_arrow.empty_table())


def _frame(arrow: pa.Table) -> pl.DataFrame:
    arrow.validate(full=True)
    frame = pl.DataFrame(_flatten(arrow))
    times = [as_datetime(column) for column in frame if column.dtype in (pl.Date, pl.Datetime)]
    if any(map(is_zone_name, frame.columns)):
        # Times that are already in UTC must say so, or that column would shift them again.
        zoned = {safe_name(field.name) for field in arrow.schema if getattr(field.type, "tz", None)}
        times = [own.dt.replace_time_zone("UTC") if own.name in zoned else own for own in times]
    return frame.with_columns(times)


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Each column in one piece, which NumPy can share. Only one is ever held twice."""
    if len(frames) == 1:
        return frames[0]
    columns = pl.concat(frames, how="vertical_relaxed", rechunk=False).get_columns()
    frames.clear()
    for at in range(len(columns)):
        columns[at] = columns[at].rechunk()
        pa.default_memory_pool().release_unused()
    return pl.DataFrame(columns)


def _check_size(metadata: pq.FileMetaData, title: str, intake: Intake, limit: Limit) -> None:
    intake.check(limit, metadata.num_rows, title)
    intake.check("features", metadata.num_columns - 8, title)
    check_width(metadata.num_columns, metadata.num_rows, title)
    columns = range(metadata.num_columns)
    paths = (metadata.schema.column(column).path for column in columns)
    intake.check("nesting", max((path.count(".") for path in paths), default=0), title)
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        # A run of equal values takes next to no room in the file, and four bytes each in memory.
        values = sum(group.column(column).num_values for column in columns)
        intake.expand(max(group.total_byte_size, 4 * values), title)


def _flatten(arrow: pa.Table) -> pa.Table:
    """A struct's fields become columns, unless it is one of Spark's vectors."""
    columns = list(zip(arrow.column_names, arrow.columns, strict=True))
    while any(_is_record(column) for _, column in columns):
        columns = [pair for name, column in columns for pair in _fields(name, column)]
    names = [safe_name(name.removeprefix("features.")) for name, _ in columns]
    return pa.table([_plain(column) for _, column in columns], names)


def _is_record(column: pa.ChunkedArray) -> bool:
    return pa.types.is_struct(column.type) and set(column.type.names) != SPARK_FIELDS


def _fields(name: str, column: pa.ChunkedArray) -> list[tuple[str, pa.ChunkedArray]]:
    if not _is_record(column):
        return [(name, column)]
    return list(
        zip((f"{name}.{field}" for field in column.type.names), column.flatten(), strict=True)
    )


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The types that Polars lacks, as ones that it has."""
    if pa.types.is_timestamp(column.type):  # Its zone may be a bare offset; its values are UTC.
        return column.cast(pa.timestamp(column.type.unit))
    if pa.types.is_decimal256(column.type):
        return column.cast(pa.string())
    if not isinstance(column.type, pa.BaseExtensionType):
        return column
    if column.type.extension_name == "arrow.uuid":
        return pa.chunked_array([[value and str(value) for value in column.to_pylist()]], "string")
    return column.cast(column.type.storage_type)


def _range_index(pandas: dict[str, list[object]] | None, frame: pl.DataFrame) -> list[pl.Series]:
    """pandas stores an index that counts evenly as a note, not as a column."""
    for index in (pandas or {}).get("index_columns", []):
        if isinstance(index, dict) and (index["name"] or (index["start"], index["step"]) != (0, 1)):
            name = safe_name(str(index["name"] or "__index_level_0__"))
            values = pl.int_range(frame.height, eager=True) * index["step"] + index["start"]
            return [] if name in frame else [values.rename(name)]
    return []
