"""The parts of a first upload, made into a graph."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import polars as pl

from steadygraph.config.upload import UploadOptions
from steadygraph.graphs.adjacency import build_adjacency
from steadygraph.graphs.edges import EdgeRows
from steadygraph.graphs.graph import Graph
from steadygraph.ingest.assembly import Parts
from steadygraph.ingest.columns.labels import as_classes
from steadygraph.ingest.earlier import Notes
from steadygraph.ingest.intake import Intake
from steadygraph.schemas.common import Message

_FOR_ONE_REQUEST = {"name", "dry_run", "allow_repeat", "branch", "sheets"}


def build_graph(parts: Parts, notes: Notes, intake: Intake) -> Graph:
    rows = parts.edges
    # NumPy sorts without holding the interpreter, so the indexes are made meanwhile.
    with ThreadPoolExecutor(1) as pool:
        pairs = pool.submit(build_adjacency, rows.source, rows.target, rows.weights, len(parts.ids))
        labels = label_fields(parts.labels, notes, intake)
        if intake.options.directed is None and parts.directed is not None:
            intake.options = intake.options.model_copy(update={"directed": parts.directed})
        rows = with_direction(rows, intake.options.directed)
        adjacency, warnings = pairs.result()
    warn_of_pairs(rows, warnings, intake)
    notes.listed = parts.listed
    return Graph(
        ids=parts.ids,
        adjacency=adjacency,
        attributes=parts.attributes,
        **labels,
        split=parts.split if parts.split.any() else None,
        edge_rows=rows,
        node_types=parts.types,
        node_times=parts.times,
        dated=bool(intake.dated),
        type_column=parts.type_column,
        time_column=parts.time_column,
        cells=parts.cells,
        provenance=provenance(notes, intake),
    )


def label_fields(rows: pl.DataFrame, notes: Notes, intake: Intake) -> dict[str, Any]:
    labels, classes = as_classes(rows["label"].rename(notes.label_column or "label"), intake)
    return {
        "labels": labels,
        "classes": classes,
        **{
            f"label_{name}s": rows[name].to_numpy(writable=True) if rows[name].count() else None
            for name in ("time", "chance")
        },
        "labels_dated": bool(notes.labels_dated),
        "label_remarks": rows["remark"] if rows["remark"].count() else None,
    }


def warn_of_pairs(rows: EdgeRows, warnings: list[Message], intake: Intake) -> None:
    """Dealings repeat by nature, and each row is learned from. In a bare list it may be a slip."""
    are_dealings = rows.times is not None or rows.types or rows.numbers or rows.categories
    if rows.weight_column or not are_dealings:
        intake.warnings += warnings


def with_direction(rows: EdgeRows, stated: bool | None) -> EdgeRows:
    directed = not rows.are_mirrored() if stated is None else stated
    return replace(rows, directed=directed).indexed(rows.leaving, rows.arriving)


def provenance(notes: Notes, intake: Intake) -> dict[str, object]:
    given = intake.options.model_dump(exclude_defaults=True, exclude=_FOR_ONE_REQUEST)
    notes.options = UploadOptions.model_validate(intake.habits | given)
    return notes.model_dump(mode="json", exclude_defaults=True)
