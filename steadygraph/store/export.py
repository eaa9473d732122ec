"""Streams all of a result's node rows as a file."""

import io
from collections.abc import Iterable, Iterator
from typing import Literal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from steadygraph.store.node_rows import as_frame
from steadygraph.store.node_table import NodeTable

ExportFormat = Literal["csv", "jsonl", "parquet"]

MEDIA_TYPES: dict[ExportFormat, str] = {
    "csv": "text/csv; charset=utf-8",
    "jsonl": "application/x-ndjson",
    "parquet": "application/vnd.apache.parquet",
}

_BATCH_ROWS = 20_000
_FORMULA_START = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"
_PLAIN_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def export(table: NodeTable, file_format: ExportFormat) -> Iterator[bytes]:
    frames = map(as_frame, table.batches(_BATCH_ROWS))
    if file_format == "parquet":
        return _parquet(frames)
    if file_format == "jsonl":
        return (frame.write_ndjson().encode() for frame in frames)
    return (
        _flat(frame).write_csv(include_header=number == 0).encode()
        for number, frame in enumerate(frames)
    )


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """One plain column for each field and class, in which no text can act as a formula."""
    columns = []
    for column in frame.with_columns(pl.col("reasons").list.join(" ")):
        if column.name != "probabilities":
            columns.append(_inert(column) if column.dtype == pl.String else column)
        elif column.dtype == pl.Struct:
            columns += [part.alias(f"probability_{part.name}") for part in column.struct.unnest()]
    return pl.DataFrame(columns)


def _inert(text: pl.Series) -> pl.Series:
    risky = text.str.contains(_FORMULA_START) & ~text.str.contains(_PLAIN_NUMBER)
    return ("'" + text).zip_with(risky.fill_null(False), text).alias(text.name)


class _Pipe(io.RawIOBase):
    """A file whose bytes are handed on as they are written."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def writable(self) -> bool:
        return True

    def write(self, data: pa.Buffer) -> int:
        self._pending += data
        return len(data)

    def drain(self) -> bytes:
        written = bytes(self._pending)
        self._pending.clear()
        return written


def _parquet(frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    pipe = _Pipe()
    writer = None
    for frame in frames:
        rows = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
        writer = writer or pq.ParquetWriter(pa.PythonFile(pipe, "w"), rows.schema)
        writer.write_table(rows)
        yield pipe.drain()
    if writer:
        writer.close()
    yield pipe.drain()
