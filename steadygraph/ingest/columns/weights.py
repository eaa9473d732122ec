"""The edge column that weighs the pairs of neighbours."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain
from steadygraph.graphs.values import LARGEST_NUMBER
from steadygraph.graphs.wording import counted, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.choices import EdgeChoices
from steadygraph.ingest.columns.numbers import read_numbers
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

_EARLIEST_TIMESTAMP = 1e8


def read_weights(
    table: Table, ends: tuple[str, str], free: list[str], choices: EdgeChoices, intake: Intake
) -> tuple[str, NDArray[np.float64]] | None:
    """The column's name and its values, with NaN for a missing one."""
    if (column := _weight_column(table, free, intake)) is None:
        return None
    advice = "Correct it, or name the column in ignore_columns to have no weights."
    if not is_plain(column) or column.name in ends:
        raise InvalidInputError(
            f"Column {quote(column.name)} of {table.title} cannot be the weight. {advice}",
            code="invalid_weight",
        )
    weights = read_numbers(column, table, intake, f"It is the edge's weight. {advice}")
    if (bad := (weights < 0) | (weights > LARGEST_NUMBER)).any():
        if intake.options.weight_column is None and column.name in (choices.only or ()):
            return None
        problem = (
            f", but a weight must be finite and not negative. {advice} To learn from signed "
            "values, name the column in edge_columns, and not as the weight_column."
        )
        raise table.refuse(column, bad, problem, "invalid_weight")
    if weights.has_nulls():
        lacking = counted(weights.null_count(), "edge")
        intake.warn("missing_weights", f"Gave weight 1 to {lacking} without one.")
    if not weights.count():
        return None
    intake.record(table, column.name, "weight", "number", missing=weights.null_count())
    return column.name, weights.to_numpy()


def looks_like_timestamps(column: pl.Series) -> bool:
    numbers = clean(column).cast(pl.Float64, strict=False)
    return 0 < len(numbers) == (numbers >= _EARLIEST_TIMESTAMP).sum()


def _weight_column(table: Table, free: list[str], intake: Intake) -> pl.Series | None:
    options = intake.options
    if options.weight_column is not None:
        name = table.find(options.weight_column)
        return None if name is None else table.frame[name]
    named = [
        table.find(name) for name in (options.edge_type_column, options.edge_time_column) if name
    ]
    for name in (*table.aliases(roles.WEIGHT), table.declared.get("weight")):
        if name in free and name not in named:
            return table.frame[name]
    if table.headed or len(free) != 1 or free[0] in named:
        return None
    text = clean(table.frame[free[0]])
    if text.str.contains(r"^\{.*\}$").all():  # as networkx writes an edge's attributes
        return (
            text.str.extract(r"""['"]weight['"]: (?:np\.\w+\()?([^,)}]+)""")
            if text.str.contains("weight").any()
            else None
        )
    numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False)
    if numbers.has_nulls() or not numbers.is_between(0, _EARLIEST_TIMESTAMP, "none").all():
        return None
    intake.warn(
        "columns_guessed",
        f"Read the third column of {table.title} as edge weights. If it is something else, set "
        f"ignore_columns={free[0]}.",
    )
    return text
