"""Turns what a Python user has in hand into files and records that the service reads."""

import math
import os
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from steadygraph.errors import InvalidInputError

_JSON_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS


def as_file(source: Any, field: str, folder: Path) -> Path:
    """`source` itself if it is a path; otherwise a file in `folder` that holds it."""
    if isinstance(source, str | os.PathLike):
        if not Path(source).is_file():
            raise InvalidInputError(f"There is no file at {source}.", code="no_such_file")
        return Path(source)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        source.lazy().collect().write_parquet(path := folder / f"{field}.parquet")
    elif _comes_from(source, "pandas"):
        path = _write_pandas(source, folder / field)
    elif _comes_from(source, "torch_geometric"):
        from steadygraph.ingest.pyg import write_data_as_npz

        write_data_as_npz(source, path := folder / f"{field}.npz")
    elif _comes_from(source, "networkx"):
        (path := folder / f"{field}.json").write_bytes(to_json(_node_link(source)))
    elif isinstance(source, dict | list):
        (path := folder / f"{field}.json").write_bytes(to_json(source))
    else:
        raise InvalidInputError(
            f"Cannot upload a {type(source).__name__}. Pass a path, a pandas or Polars frame, "
            "a networkx graph, a PyG Data or a dict of nodes and edges."
        )
    return path


def as_records(source: Any) -> list[Any]:
    """The rows of a frame, one record alone, or the entries of any other collection."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect().to_dicts()
    if isinstance(source, dict):
        return [source]
    if _comes_from(source, "pandas"):
        source = source.to_frame().T if source.ndim == 1 else source
        frame = source.reset_index() if source.index.name else source
        return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))
    if source is not None and not isinstance(source, Iterable):
        raise InvalidInputError(f"Pass a frame or records, not a {type(source).__name__}.")
    return [] if source is None else list(source)


def to_json(content: Any) -> bytes:
    try:
        text = orjson.dumps(content, _plain, _JSON_OPTIONS)
    except TypeError as error:
        raise InvalidInputError(f"This cannot be sent as JSON: {error}.") from None
    # orjson writes an infinity as null, which the service would take for a missing value.
    if b"null" in text and _holds_infinity(content):
        raise InvalidInputError(
            "A number is infinite. Correct it, or make it None to have it imputed.",
            code="invalid_number",
        )
    return text


def _holds_infinity(value: Any) -> bool:
    if isinstance(value, float | Decimal):
        return math.isinf(value)
    if isinstance(value, dict | list | tuple | set | frozenset):
        return any(map(_holds_infinity, value.values() if isinstance(value, dict) else value))
    return hasattr(value, "tolist") and _holds_infinity(value.tolist())


def _plain(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return list(value)
    if isinstance(value, Decimal):  # Databases give amounts and long ids in this form.
        return orjson.Fragment(f"{value:f}") if value.is_finite() else float(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value.isoformat() if hasattr(value, "isoformat") else value.tolist()


def _comes_from(value: object, package: str) -> bool:
    # By name, because importing these packages is slow and they may not be installed.
    return any(kind.__module__.partition(".")[0] == package for kind in type(value).__mro__)


def _write_pandas(frame: Any, stem: Path) -> Path:
    import pyarrow as pa

    try:
        frame.rename(columns=str).to_parquet(path := stem.with_suffix(".parquet"), index=True)
    except (pa.ArrowException, OverflowError, ValueError):
        # Parquet cannot hold a column of mixed types, which the service can read as text.
        frame.to_csv(path := stem.with_suffix(".csv"))
    return path


def _node_link(graph: Any) -> dict[str, Any]:
    nodes = []
    for node, attributes in graph.nodes(data=True):
        record = {**attributes, "id": str(node)}
        if "id" in attributes:
            record["id_attribute"] = attributes["id"]
        nodes.append(record)
    edges = [
        {**attributes, "source": str(source), "target": str(target)}
        for source, target, attributes in graph.edges(data=True)
    ]
    return {"nodes": nodes, "edges": edges}
