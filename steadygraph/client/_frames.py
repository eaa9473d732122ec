"""Node rows as a data frame whose column types do not depend on the values."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import polars as pl

from steadygraph.schemas.nodes import NUMERIC_FIELDS, NodeRow

_CHUNK_ROWS = 50_000
_TYPES: dict[str, Any] = {
    **dict.fromkeys(NodeRow.model_fields, pl.String),
    **dict.fromkeys(NUMERIC_FIELDS, pl.Float64),
    "degree": pl.Int64,
    "probabilities": pl.Null,
    "flagged": pl.Boolean,
    "guarded": pl.Boolean,
    "alert": pl.Boolean,
    "reasons": pl.List(pl.String),
}


def node_frame(rows: Iterable[dict[str, Any]]) -> pl.DataFrame:
    remaining = iter(rows)
    frames = []
    while chunk := list(islice(remaining, _CHUNK_ROWS)):
        classes = chunk[0]["probabilities"]
        probabilities = pl.Struct(dict.fromkeys(classes, pl.Float64)) if classes else pl.Null
        frames.append(pl.from_dicts(chunk, _TYPES | {"probabilities": probabilities}))
    return pl.concat(frames) if frames else pl.DataFrame(schema=_TYPES)
