"""Lists of Python values, as JSON and GML give them, turned into columns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.values import LARGEST_EXACT_FLOAT, id_of, number_of, text_of
from steadygraph.graphs.wording import quote
from steadygraph.ingest import roles
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.failures import check_width
from steadygraph.ingest.readers.vectors import SPARK_FIELDS
from steadygraph.ingest.table import Table, Tables, numbered, safe_name

WRAPPERS = ("features", "attributes", "properties", "data")
"""Objects of these names hold a node's own fields; the fields of others get a prefix."""
_NUMBERS = {int, float, bool, NoneType}


def records_table(
    records: Sequence[Any], title: str, place: Callable[[int], str], intake: Intake
) -> Table:
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise InvalidInputError(
                f"{place(row).capitalize()} of {title} is {quote(record)}, not an object.",
                code="invalid_record",
            )
        if type(record.get("id")) in (list, dict, float, bool):
            id_of(record["id"], f"The id of {place(row)} of {title}")
    vector = _indexed_features(records, title, place, intake)
    skipped = "features" if vector is not None else None
    columns: dict[str, list[Any]] = {}
    _collect(records, "", columns, title, intake, skipped)
    frame = pl.DataFrame([series_of(name, values) for name, values in columns.items()])
    if not frame.width:
        frame = pl.DataFrame(height=len(records))
    return Table(frame, title, place, vector=vector)


def graph_tables(
    nodes: list[dict[str, Any]],
    edges: list[dict[str, Any]],
    directed: bool | None,
    title: str,
    intake: Intake,
) -> Tables:
    """Tables for a format whose edges refer to `id`, and whose `label` may be just a caption."""
    ends = {"source": "source", "target": "target"}
    edge_table = records_table(edges, title, numbered("edge"), intake)
    if not edges:
        edge_table = replace(edge_table, frame=pl.DataFrame(schema=dict.fromkeys(ends, pl.String)))
    node_table = records_table(nodes, title, numbered("node"), intake)
    declared = {"id": "id", "key": "id", "caption": "label"}
    declared |= {"type": "labelV"} if "labelV" in node_table.frame else {}
    edge_table = replace(edge_table, declared=ends | _edge_type(edge_table))
    return Tables([replace(node_table, declared=declared)], [edge_table], directed=directed)


def _edge_type(edges: Table) -> dict[str, str]:
    """Where TinkerPop, GEXF and Neo4j keep it. A `label` that never repeats is a caption."""
    columns = (edges.frame[name] for name in ("labelE", "kind", "label") if name in edges.frame)
    for column in () if edges.aliases(roles.EDGE_TYPE) else columns:
        if column.name != "label" or column.drop_nulls().n_unique() < column.count():
            return {"type": column.name}
    return {}


def series_of(name: str, values: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {NoneType}
    if kinds <= {str}:
        return pl.Series(name, values, pl.String)
    if kinds == {bool}:
        return pl.Series(name, values, pl.Boolean)
    if kinds == {list}:
        return _list_series(name, values)
    if kinds <= {int, float}:
        largest = max((abs(value) for value in values if type(value) is int), default=0)
        if largest <= LARGEST_EXACT_FLOAT:
            return pl.Series(name, values, pl.Int64 if kinds == {int} else pl.Float64, strict=False)
    if list in kinds:
        return _list_series(name, [v if isinstance(v, list | None) else [v] for v in values])
    return pl.Series(name, [v if isinstance(v, str) else text_of(v) for v in values], pl.String)


def _collect(
    records: Sequence[Any],
    prefix: str,
    columns: dict[str, list[Any]],
    title: str,
    intake: Intake,
    skipped: str | None = None,
) -> None:
    keys = dict.fromkeys(chain.from_iterable(records))
    intake.check("features", len(keys) + len(columns) - 8, title)
    intake.check("expanded_bytes", 8 * len(records) * (len(keys) + len(columns)), title)
    check_width(len(keys) + len(columns), len(records), title)
    nested = {}
    for key in keys:
        values = [record.get(key) for record in records]
        if key == skipped:
            continue
        if set(map(type, values)) - {NoneType} == {dict}:
            if not all(map(_is_spark_vector, filter(None, values))) or not any(values):
                nested[key] = [value or {} for value in values]
                continue
            values = [(value and _spark_text(value)) or None for value in values]
        name = safe_name(prefix + key)
        while name in columns:
            name += " (again)"
        columns[name] = values
    for key, values in nested.items():
        inner = "" if not prefix and key in WRAPPERS else f"{prefix}{key}."
        _collect(values, inner, columns, title, intake)


def _is_spark_vector(value: dict[str, Any]) -> bool:
    return {"type", "values"} <= value.keys() <= SPARK_FIELDS and value["type"] in (0, 1)


def _spark_text(vector: dict[str, Any]) -> str:
    """As Spark prints it, which is read with the vectors of its other formats."""
    size, indices, values = (vector.get(key) for key in ("size", "indices", "values"))
    if size is None and isinstance(values, list):
        size, indices = len(values), list(range(len(values)))
    return f"({size},{indices},{values})"


def _list_series(name: str, lists: Sequence[list[Any] | None]) -> pl.Series:
    present = [items for items in lists if items is not None]
    kinds = set(map(type, chain.from_iterable(present)))
    if kinds <= _NUMBERS:
        try:
            if kinds and len(present) == len(lists) and len(set(map(len, present))) == 1:
                return pl.Series(name, np.array(present, dtype=np.float64))
            floats = [None if items is None else list(map(_float, items)) for items in lists]
            return pl.Series(name, floats, pl.List(pl.Float64))
        except OverflowError:
            pass
    texts = [None if items is None else list(map(text_of, items)) for items in lists]
    return pl.Series(name, texts, pl.List(pl.String))


def _float(value: float | None) -> float | None:
    return None if value is None else float(value)


def _indexed_features(
    records: Sequence[Any], title: str, place: Callable[[int], str], intake: Intake
) -> sparse.csr_array | None:
    """`"features": {"12": 1, "40": 0.5}` lists a sparse vector's entries that are not zero."""
    rows = [record.get("features") or {} for record in records]
    if not all(isinstance(row, dict) for row in rows) or not any(rows):
        return None
    if not all(key.isascii() and key.isdigit() and len(key) < 18 for row in rows for key in row):
        return None
    indices = np.array([int(key) for row in rows for key in row])
    intake.check("features", int(indices.max()) + 1, title)
    data: list[float] = []
    for position, row in enumerate(rows):
        try:
            data += map(number_of, row.values())
        except ValueError as error:
            raise InvalidInputError(
                f"The features of {place(position)} of {title} hold a value that is not a finite "
                "number. Use null for a missing value.",
                code="invalid_number",
            ) from error
    indptr = np.cumsum([0, *map(len, rows)])
    matrix = sparse.csr_array((np.array(data, np.float32), indices, indptr))
    matrix.sum_duplicates()
    return matrix
