"""Turns a job's scores into the columns of `schemas.nodes.NodeRow`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from steadygraph.graphs.graph import SPLIT_NAMES
from steadygraph.graphs.node_scores import NodeScores

_NAME = pa.dictionary(pa.int32(), pa.large_string())
_SPLITS = tuple(name for name in SPLIT_NAMES if name)
_SENTENCES = pa.large_list(pa.large_string())


def node_rows(
    ids: pl.Series,
    labels: NDArray[np.int32],
    label_names: Sequence[str],
    degrees: NDArray[np.int32],
    scores: NodeScores,
) -> pa.RecordBatch:
    """One row a node. `labels` holds positions in `label_names`, or -1."""
    probabilities = scores.probabilities
    columns = {
        "id": (pa.large_string(), _to_arrow(ids)),
        "label": (_NAME, _names(labels, label_names)),
        "split": (_NAME, None if scores.split is None else _names(scores.split - 1, _SPLITS)),
        "degree": (pa.int32(), degrees),
        "prediction": (_NAME, None),
        "confidence": (pa.float32(), None),
        "probabilities": (pa.null(), None),
        "sample_weight": (pa.float32(), scores.sample_weight),
        "beta": (pa.float32(), scores.beta),
        "residual": (pa.float32(), scores.residual),
        "anomaly_score": (pa.float32(), scores.anomaly_score),
        "flagged": (pa.bool_(), scores.flagged),
        "guarded": (pa.bool_(), scores.guarded),
        "reasons": (_SENTENCES, None if scores.reasons is None else _to_arrow(scores.reasons)),
        "label_suspicion": (pa.float32(), scores.label_suspicion),
        "suggested_label": (_NAME, _names(scores.suggested_label, scores.classes)),
    }
    arrays = {name: _column(values, kind, len(ids)) for name, (kind, values) in columns.items()}
    if probabilities is not None:
        arrays["prediction"] = _names(probabilities.argmax(axis=1), scores.classes)
        arrays["confidence"] = _column(probabilities.max(axis=1), pa.float32(), len(ids))
        arrays["probabilities"] = pa.StructArray.from_arrays(
            [_column(column, pa.float32(), len(ids)) for column in probabilities.T], scores.classes
        )
    return pa.RecordBatch.from_pydict(arrays)


def as_frame(rows: pa.RecordBatch) -> pl.DataFrame:
    """The rows with names spelled out, ready to be written as JSON or CSV."""
    plain = [
        column.dictionary_decode() if column.type == _NAME else column for column in rows.columns
    ]
    return pl.DataFrame(pa.table(plain, names=rows.schema.names))


def _to_arrow(series: pl.Series) -> pa.Array:
    return series.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())


def _names(positions: NDArray[np.integer] | None, names: Sequence[str]) -> pa.Array | None:
    if positions is None:
        return None
    return pa.DictionaryArray.from_arrays(
        pa.array(positions.astype(np.int32), mask=positions < 0), pa.array(names, pa.large_string())
    )


def _column(values: Any, kind: pa.DataType, length: int) -> pa.Array:
    if values is None:
        return pa.nulls(length, kind)
    if isinstance(values, pa.Array):
        return values.cast(kind)
    # JSON has no NaN or Infinity.
    absent = ~np.isfinite(values) if kind == pa.float32() else None
    return pa.array(np.ascontiguousarray(values), kind, mask=absent)
