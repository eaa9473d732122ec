"""Rows as a data frame, or as they are in an install without Polars."""

from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeAlias, cast, get_args

from steadygraph.schemas.nodes import NodeRow

if TYPE_CHECKING:
    import polars as pl

    Table: TypeAlias = pl.DataFrame
else:
    Table = Any

Row: TypeAlias = dict[str, Any]
_CHUNK_ROWS = 50_000


def frame(rows: Iterable[Row], columns: Sequence[str] = ()) -> Table:
    """`columns` are those of a frame without rows."""
    rows = list(rows)
    if not find_spec("polars"):
        return cast(Table, rows)
    import polars as pl

    return pl.DataFrame(rows, None if rows else columns, strict=False, infer_schema_length=None)


def node_frame(rows: Iterable[Row], texts: Sequence[str] = ()) -> Table:
    """The types of the columns do not depend on the values. `texts` are further columns."""
    if not find_spec("polars"):
        return cast(Table, list(rows))
    import polars as pl

    plain: dict[Any, Any] = {
        float: pl.Float64,
        int: pl.Int64,
        bool: pl.Boolean,
        list[str]: pl.List(pl.String),
    }
    types: dict[str, Any] = {
        name: plain.get((get_args(field.annotation) or [field.annotation])[0], pl.String)
        for name, field in NodeRow.model_fields.items()
        if name != "explanation"
    }
    types |= {"probabilities": pl.Null} | dict.fromkeys(texts, pl.String)
    remaining = iter(rows)
    frames = []
    while chunk := list(islice(remaining, _CHUNK_ROWS)):
        if classes := chunk[0]["probabilities"]:
            types["probabilities"] = pl.Struct(dict.fromkeys(classes, pl.Float64))
        if chunk[0].get("explanation"):
            types["explanation"] = _explanation_type()
        if "event" in chunk[0]:
            events = (row["event"] for row in chunk if row["event"])
            types.setdefault("event", _event_type(next(events, {})))
        frames.append(pl.from_dicts(chunk, types, strict=False))
    return pl.concat(frames) if frames else pl.DataFrame(schema=types)


def _event_type(example: Row) -> "pl.Struct":
    import polars as pl

    time = pl.Float64 if isinstance(example.get("time"), int | float) else pl.String
    entities = pl.Struct(dict.fromkeys(example.get("entities", ()), pl.String))
    return pl.Struct(
        {"time": time, "amount": pl.Float64, "currency": pl.String, "entities": entities}
    )


def _explanation_type() -> "pl.Struct":
    import polars as pl

    # A column has one type, and values are numbers, flags and categories.
    contribution = {"name": pl.String, "value": pl.String, "effect": pl.Float64, "text": pl.String}
    finding: dict[str, Any] = dict.fromkeys(("kind", "about", "title", "text"), pl.String)
    finding |= dict.fromkeys(("effect", "value", "typical"), pl.Float64)
    finding |= {"rows": pl.List(pl.Int64), "row_count": pl.Int64, "nodes": pl.List(pl.String)}
    return pl.Struct(
        {
            "toward": pl.String,
            "baseline": pl.Float64,
            "findings": pl.List(pl.Struct(finding)),
            "contributions": pl.List(pl.Struct(contribution)),
            "neighbours": pl.List(pl.Struct({"id": pl.String, "effect": pl.Float64})),
            "paths": pl.List(pl.List(pl.String)),
        }
    )
