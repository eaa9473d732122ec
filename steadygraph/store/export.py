"""Streams node rows or verdicts as a file, a few megabytes at a time."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from steadygraph.graphs.formulas import guarded
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.own_columns import own_columns
from steadygraph.schemas.nodes import NodeRow
from steadygraph.schemas.verdicts import WITHDRAWN, Verdict
from steadygraph.store.node_rows import as_frame
from steadygraph.store.node_table import NodeTable, Positions

ExportFormat = Literal["csv", "jsonl", "parquet"]

MEDIA_TYPES: dict[ExportFormat, str] = {
    "csv": "text/csv; charset=utf-8",
    "jsonl": "application/x-ndjson",
    "parquet": "application/vnd.apache.parquet",
}

_FIRST = ["id", "risk", "alert", "new_alert", "expected_loss", "verdict"]
_BATCH_BYTES = 8 * 2**20
_ROW_BYTES = 500
_NUMBER_BYTES = 16
# Parquet's footer grows with row groups x columns, so its batches are longer than those of text.
_PARQUET_CELL_BYTES = 2


def export(
    table: NodeTable,
    positions: Positions,
    file_format: ExportFormat,
    graph: Graph | None = None,
    why: Mapping[str, str | None] | None = None,
) -> Iterator[bytes]:
    """What a reviewer looks at comes first, with `why` by id, then the user's own columns."""
    own = pl.DataFrame() if graph is None else _beside(own_columns(graph, positions), table, graph)
    is_parquet = file_format == "parquet"
    row_bytes = _PARQUET_CELL_BYTES * len(table.classes) if is_parquet else _class_bytes(table)
    row_bytes += int(own.estimated_size()) // max(own.height, 1)

    def joined(part: slice) -> pl.DataFrame:
        rows = as_frame(table.rows(positions[part]))
        rows = rows.drop("type") if "type" in map(str.lower, own.columns) else rows
        reasons = (
            [rows["id"].replace_strict(why, default=None, return_dtype=pl.String).alias("why")]
            if why
            else []
        )
        return pl.DataFrame([*rows.select(_FIRST), *reasons, *own[part], *rows.drop(_FIRST)])

    return write(map(joined, _parts(len(positions), row_bytes)), file_format)


def _beside(own: pl.DataFrame, table: NodeTable, graph: Graph) -> pl.DataFrame:
    """Under names that the fields of a node row do not have."""
    taken = {
        *NodeRow.model_fields,
        "why",
        *(f"probability_{name}".lower() for name in table.classes),
    }
    repeats: dict[str, str | None] = {"type": graph.type_column}
    if table.of_events:
        taken.remove("type")  # That of the rows is always the same.
        repeats = {"id": table.events().columns.id, "label": table.events().columns.label}
    names: dict[str, str] = {}
    for column in own.columns:
        if repeats.get(column.lower()) != column:
            name = column
            while name.lower() in taken or name in names:
                name += " (uploaded)"
            names[name] = column
    return pl.DataFrame({name: own[column] for name, column in names.items()})


def write(frames: Iterable[pl.DataFrame], file_format: ExportFormat) -> Iterator[bytes]:
    if file_format == "parquet":
        return _parquet(frames)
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
        if number == 0:  # A column's name may be a formula too.
            header = pl.DataFrame([[name] for name in frame.columns], orient="col")
            yield guarded(header).write_csv(include_header=False).encode()
        yield guarded(frame).write_csv(include_header=False, datetime_format="%FT%T%.fZ").encode()


def json_items(table: NodeTable, positions: Positions) -> Iterator[bytes]:
    """The inside of a JSON array of rows, in pieces."""
    for part in _parts(len(positions), _class_bytes(table)):
        frame = as_frame(table.rows(positions[part]))
        if table.of_events:
            frame = frame.with_columns(table.events().described(positions[part]))
        yield (b"," if part.start else b"") + frame.write_json()[1:-1].encode()


def _class_bytes(table: NodeTable) -> int:
    return sum(len(name.encode()) + _NUMBER_BYTES for name in table.classes)


def _parts(count: int, row_bytes: int) -> Iterator[slice]:
    """At least one, so that a file without rows still has its columns."""
    size = max(_BATCH_BYTES // (_ROW_BYTES + row_bytes), 1)
    return (slice(start, start + size) for start in range(0, max(count, 1), size))


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """One plain column for each field and class."""
    columns = []
    for column in frame:
        if column.dtype == pl.List:
            columns.append(column.list.join(" " if column.name == "reasons" else ", "))
        elif column.name != "probabilities":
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


def _parquet(frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    pipe = Pipe()
    writer = None
    for frame in frames:
        rows = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
        # A dictionary for each class's probabilities would only cost memory.
        writer = writer or pq.ParquetWriter(
            pa.PythonFile(pipe, "w"), rows.schema, use_dictionary=rows.schema.names
        )
        writer.write_table(rows)
        yield pipe.drain()
    if writer:
        writer.close()
    yield pipe.drain()
