"""Nameless features: from a table of bare numbers, and from Spark's vectors."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain, without_missing_words
from steadygraph.graphs.wording import quote
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

SPARK_FIELDS = frozenset({"type", "size", "indices", "values"})
_SPARK_TEXT = r"^(?:\((?<size>\d+), ?\[(?<indices>[^\]]*)\], ?)?\[(?<values>[^\]]*)\]\)?$"
_WIDEST_SEARCHED = 200


def matrix_of(table: Table, advice: str = "") -> NDArray[np.float64]:
    """Every cell as a number, with NaN for an empty one."""
    matrix = np.empty((table.frame.width, table.height))
    for at, column in enumerate(table.frame):
        numbers = column.cast(pl.Float64, strict=False) if is_plain(column) else None
        if numbers is None or numbers.count() < column.count():
            text = without_missing_words(clean(column)) if is_plain(column) else column.is_null()
            numbers = text.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
            if (bad := numbers.is_null() & text.is_not_null()).any():
                problem = f", which is not a number. {advice}".rstrip()
                raise table.refuse(column, bad, problem, "invalid_number")
        matrix[at] = numbers.to_numpy()
    return matrix.T


def single(values: NDArray[np.generic]) -> NDArray[np.float32]:
    # A value too large becomes infinite, and is refused later with its place.
    with np.errstate(over="ignore", invalid="ignore"):
        return np.ascontiguousarray(values, dtype=np.float32)


def with_spark_vectors(table: Table, intake: Intake) -> Table:
    """Spark ML's vectors are structs, or text such as `(7,[0,3],[2.5,1.0])`; rows may be dense."""
    blocks = {
        column.name: _spark_matrix(fields, column.name, table, intake)
        for column in table.frame.get_columns()[:_WIDEST_SEARCHED]
        if (fields := _spark_fields(column)) is not None
    }
    if not blocks:
        return table
    earlier = [] if table.vector is None else [sparse.csr_array(table.vector)]
    vector = sparse.hstack([*earlier, *blocks.values()], format="csr")
    return replace(table, frame=table.frame.drop(pl.selectors.by_name(blocks)), vector=vector)


def _spark_fields(column: pl.Series) -> pl.DataFrame | None:
    if column.dtype == pl.Struct and set(column.struct.fields) == SPARK_FIELDS:
        return column.struct.unnest()
    if column.dtype != pl.String or not column.head(100).str.contains(r"^\(\d+, ?\[").any():
        return None
    if not column.str.contains(_SPARK_TEXT).all():
        return None
    fields = column.str.extract_groups(_SPARK_TEXT).struct.unnest()
    return fields.with_columns(pl.col("indices", "values").str.extract_all(r"[^,\s]+"))


def _spark_matrix(
    fields: pl.DataFrame, name: str, table: Table, intake: Intake
) -> sparse.csr_array:
    def broken(row: int, problem: str) -> InvalidInputError:
        return InvalidInputError(
            f"The vector {quote(name)} on {table.where(row)} {problem}.", code="ragged_features"
        )

    try:
        values = fields["values"].cast(pl.List(pl.Float64))
        indices, sizes = fields["indices"].cast(pl.List(pl.Int64)), fields["size"].cast(pl.Int64)
    except pl.exceptions.PolarsError as error:
        raise broken(0, "or below it holds something other than numbers") from error
    lengths = values.list.len().cast(pl.Int64)
    counting = pl.select(pl.int_ranges(0, lengths)).to_series()
    indices, sizes = indices.zip_with(sizes.is_not_null(), counting), sizes.fill_null(lengths)
    width = max(0, *sizes.drop_nulls().head(1), 0)
    intake.check("features", width, table.title)
    if (odd := sizes != width).any():
        raise broken(odd.arg_true()[0], f"has another size than the first, {width:,}")
    sound = indices.list.eval(pl.element().is_between(0, width - 1).fill_null(False)).list.all()
    if (odd := ~sound | indices.list.len().ne_missing(lengths)).any():
        raise broken(odd.arg_true()[0], "has indices that do not fit its size or its values")
    filled, counts = lengths.fill_null(0) > 0, lengths.fill_null(0).to_numpy()
    data, columns = (part.filter(filled).explode().to_numpy() for part in (values, indices))
    rows = np.repeat(np.arange(len(counts)), counts)
    return sparse.csr_array((single(data), (rows, columns)), shape=(len(counts), width))
