"""Streams node rows or verdicts as a file, a few megabytes at a time."""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from steadygraph.graphs.formulas import guarded
from steadygraph.schemas.verdicts import WITHDRAWN, Verdict
from steadygraph.store.node_rows import as_frame, spelled_out
from steadygraph.store.node_table import NodeTable, Positions

ExportFormat = Literal["csv", "jsonl", "parquet"]

MEDIA_TYPES: dict[ExportFormat, str] = {
    "csv": "text/csv; charset=utf-8",
    "jsonl": "application/x-ndjson",
    "parquet": "application/vnd.apache.parquet",
}

_BATCH_BYTES = 8 * 2**20
_ROW_BYTES = 500
_NUMBER_BYTES = 16
# Parquet's footer grows with row groups x columns, so its batches are longer than those of text.
_PARQUET_CELL_BYTES = 2


def export(table: NodeTable, positions: Positions, file_format: ExportFormat) -> Iterator[bytes]:
    if file_format == "parquet":
        return _parquet(_batches(table, positions, _PARQUET_CELL_BYTES * len(table.classes)))
    frames = _frames(table, positions)
    if file_format == "jsonl":
        return (frame.write_ndjson().encode() for frame in frames)
    return _csv(map(_flat, frames))


def verdicts_as_csv(pages: Iterable[Sequence[Verdict]]) -> Iterator[bytes]:
    """A withdrawal is spelled out and a mere note has no class, so the file can be sent back."""
    columns = {name: pl.String for name in Verdict.model_fields if name != "note_only"}

    def cells(entry: Verdict) -> dict[str, Any]:
        label = None if entry.note_only else entry.label or WITHDRAWN
        return entry.model_dump(mode="json") | {"label": label}

    return _csv(pl.from_dicts([cells(entry) for entry in page], columns) for page in pages)


def _csv(frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    for number, frame in enumerate(frames):
        yield guarded(frame).write_csv(include_header=number == 0).encode()


def json_items(table: NodeTable, positions: Positions) -> Iterator[bytes]:
    """The inside of a JSON array of rows, in pieces."""
    for number, frame in enumerate(_frames(table, positions)):
        yield (b"," if number else b"") + frame.write_json()[1:-1].encode()


def _frames(table: NodeTable, positions: Positions) -> Iterator[pl.DataFrame]:
    class_bytes = sum(len(name.encode()) + _NUMBER_BYTES for name in table.classes)
    return map(as_frame, _batches(table, positions, class_bytes))


def _batches(table: NodeTable, positions: Positions, class_bytes: int) -> Iterator[pa.RecordBatch]:
    """At least one, so that a file without rows still has its columns."""
    size = max(_BATCH_BYTES // (_ROW_BYTES + class_bytes), 1)
    for start in range(0, max(len(positions), 1), size):
        yield table.rows(positions[start : start + size])


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """One plain column for each field and class."""
    columns = []
    for column in frame.with_columns(pl.col("reasons").list.join(" ")):
        if column.name != "probabilities":
            columns.append(column)
        elif column.dtype == pl.Struct:
            columns += [part.alias(f"probability_{part.name}") for part in column.struct.unnest()]
    return pl.DataFrame(columns)


class Pipe(io.RawIOBase):
    """A file whose bytes are handed on as they are written."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def _parquet(batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    pipe = Pipe()
    writer = None
    for rows in map(spelled_out, batches):
        # A dictionary for each class's probabilities would only cost memory.
        writer = writer or pq.ParquetWriter(
            pa.PythonFile(pipe, "w"), rows.schema, use_dictionary=rows.schema.names
        )
        writer.write_table(rows)
        yield pipe.drain()
    if writer:
        writer.close()
    yield pipe.drain()
