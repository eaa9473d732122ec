"""Turns a job's scores into the columns of `schemas.nodes.NodeRow`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from steadygraph.graphs.edges import Categories
from steadygraph.graphs.graph import SPLIT_NAMES
from steadygraph.graphs.node_scores import NodeScores

_NAME = pa.dictionary(pa.int32(), pa.large_string())
_SPLITS = tuple(name for name in SPLIT_NAMES if name)
_FIELDS = {
    "id": pa.large_string(),
    "label": _NAME,
    "split": _NAME,
    "degree": pa.int32(),
    "prediction": _NAME,
    "confidence": pa.float32(),
    "probabilities": pa.null(),
    "sample_weight": pa.float32(),
    "beta": pa.float32(),
    "residual": pa.float32(),
    "anomaly_score": pa.float32(),
    "flagged": pa.bool_(),
    "guarded": pa.bool_(),
    "reasons": pa.large_list(pa.large_string()),
    "label_suspicion": pa.float32(),
    "suggested_label": _NAME,
    "type": _NAME,
    "risk": pa.float64(),
    "alert": pa.bool_(),
    "verdict": _NAME,
    "expected_loss": pa.float64(),
    "new_alert": pa.bool_(),
}
_PLAIN_SCORES = (
    "sample_weight", "beta", "residual", "anomaly_score", "flagged", "guarded", "label_suspicion",
    "risk", "alert",
)  # fmt: skip


def node_rows(
    ids: pl.Series,
    labels: NDArray[np.int32],
    label_names: Sequence[str],
    degrees: NDArray[np.int32],
    scores: NodeScores,
    types: Categories | None = None,
    amounts: pa.Array | None = None,
    earlier_alerts: Sequence[str] = (),
) -> pa.RecordBatch:
    """One row a node. `labels` holds positions in `label_names`, or -1."""
    columns = {name: getattr(scores, name) for name in _PLAIN_SCORES} | {
        "id": _to_arrow(ids),
        "label": as_names(labels, label_names),
        "split": None if scores.split is None else as_names(scores.split - 1, _SPLITS),
        "degree": degrees,
        "reasons": None if scores.reasons is None else _to_arrow(scores.reasons),
        "suggested_label": as_names(scores.suggested_label, scores.classes),
        "type": None if types is None else as_names(types.codes, types.names),
    }
    arrays = {
        name: _column(values, _FIELDS[name])
        for name, values in columns.items()
        if values is not None
    }
    if "risk" in arrays and "alert" in arrays:  # No risk is no all-clear.
        arrays["alert"] = pc.if_else(arrays["risk"].is_valid(), arrays["alert"], None)
        is_old = ids.is_in(pl.Series(earlier_alerts, dtype=pl.String).implode())
        arrays["new_alert"] = pc.and_not(arrays["alert"], _to_arrow(is_old))
        if amounts is not None:
            arrays["expected_loss"] = pc.multiply(arrays["risk"], pc.abs(amounts))
    if (probabilities := scores.probabilities) is not None:
        arrays["prediction"] = as_names(probabilities.argmax(axis=1), scores.classes)
        arrays["confidence"] = _column(probabilities.max(axis=1), pa.float32())
        arrays["probabilities"] = pa.StructArray.from_arrays(
            [_column(column, pa.float32()) for column in probabilities.T], scores.classes
        )
    return completed(pa.RecordBatch.from_pydict(arrays))


def completed(columns: pa.RecordBatch) -> pa.RecordBatch:
    """Every field in its place: null if the job, or the release that ran it, did not produce it."""
    return pa.RecordBatch.from_pydict(
        {
            name: columns[name] if name in columns.schema.names else pa.nulls(len(columns), kind)
            for name, kind in _FIELDS.items()
        }
    )


def with_verdicts(
    rows: pa.RecordBatch, positions: Sequence[int], labels: Sequence[str | None]
) -> pa.RecordBatch:
    """With these verdicts, or withdrawals, laid over those that the rows have."""
    before = rows["verdict"]
    given = (label for label in labels if label is not None)
    names = list(dict.fromkeys([*before.dictionary.tolist(), *given]))
    code_of = {name: code for code, name in enumerate([None, *names], -1)}
    codes = np.array(before.indices.fill_null(-1))
    codes[list(positions)] = [code_of[label] for label in labels]
    column = as_names(codes, names)
    return rows.set_column(rows.schema.get_field_index("verdict"), "verdict", column)


def as_frame(rows: pa.RecordBatch) -> pl.DataFrame:
    """The rows with names spelled out, ready to be written as JSON or CSV."""
    plain = [
        column.dictionary_decode() if column.type == _NAME else column for column in rows.columns
    ]
    return pl.DataFrame(pa.table(plain, names=rows.schema.names))


def _to_arrow(series: pl.Series) -> pa.Array:
    return series.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())


def as_names(positions: NDArray[np.integer] | None, names: Sequence[str]) -> pa.Array | None:
    if positions is None:
        return None
    return pa.DictionaryArray.from_arrays(
        pa.array(positions.astype(np.int32), mask=positions < 0), pa.array(names, pa.large_string())
    )


def _column(values: Any, kind: pa.DataType) -> pa.Array:
    if isinstance(values, pa.Array):
        return values.cast(kind)
    # JSON has no NaN or Infinity.
    absent = ~np.isfinite(values) if pa.types.is_floating(kind) else None
    return pa.array(np.ascontiguousarray(values), kind, mask=absent)
