"""A feature that spells out the label would make every metric look perfect."""

import polars as pl

from steadygraph.graphs.cells import clean, is_plain
from steadygraph.ingest.columns.choices import Choices
from steadygraph.ingest.table import Table

_FEWEST_FOR_A_COPY = 20
_COPY_TOLERANCE = 0.05
"""Labels get corrected after a copy of them was made."""


def leave_out_copies(text: pl.Series, tables: list[Table], choices: Choices) -> list[str]:
    copies: list[str] = []
    rows = text.is_not_null().arg_true()
    classes = text.drop_nulls().n_unique()
    if len(rows) < max(_FEWEST_FOR_A_COPY, 4 * classes) or classes < 2:
        return copies
    labelled = pl.DataFrame({"row": rows, "label": text.gather(rows)})
    labels, few = (
        labelled["label"],
        labelled.filter(pl.int_range(pl.len()).over("label") < 50)["row"],
    )
    for table in tables:
        for column in table.frame.get_columns()[:500]:
            if (
                choices.is_free(table, column.name)
                and is_plain(column)
                and _has_a_value_a_class(text.gather(few), column.gather(few))
                and clean(column.gather(rows)).ne_missing(labels).sum()
                <= _COPY_TOLERANCE * _minority(labels)
            ):
                choices.leave_out(table, column.name, "it is a copy of the label, or nearly")
                copies.append(column.name)
    return copies


def _has_a_value_a_class(labels: pl.Series, values: pl.Series) -> bool:
    """Whether a value for each class, and perhaps one for gaps, tells most of a few labels."""
    if not 0 <= values.n_unique() - labels.n_unique() <= 1:
        return False
    pairs = pl.DataFrame({"label": labels, "value": values}).group_by("value", "label").len()
    told = pairs.group_by("value").agg(pl.col("len").max())["len"].sum()
    return len(labels) - told <= 4 * _COPY_TOLERANCE * _minority(labels)


def _minority(labels: pl.Series) -> int:
    """How many labels a constant guess gets wrong. Any rare flag agrees with rare labels."""
    return len(labels) - int(labels.unique_counts().to_numpy().max())
