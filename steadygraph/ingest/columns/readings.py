"""How each column was read, in a form that no longer needs its table."""

from collections.abc import Container
from typing import Any

import polars as pl

from steadygraph.graphs.cells import as_text, is_plain
from steadygraph.graphs.wording import LONGEST_VALUE
from steadygraph.ingest.table import Table

MOST_COLUMNS = 200
"""So many are shown in a profile."""


def without_tables(columns: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Features come last, so that a very wide table does not crowd out the other roles."""
    order = {"attribute": 1, "ignored": 1, "feature": 2}
    edges = {id(column["table"]) for column in columns if column["role"] == "source"}
    return [
        column
        | {
            "table": "edges" if id(column["table"]) in edges else "nodes",
            "file": column["table"].title,
            "examples": examples_of(column["table"], column["name"]) if at < MOST_COLUMNS else [],
        }
        for at, column in enumerate(sorted(columns, key=lambda own: order.get(own["role"], 0)))
    ]


def let_go(table: Table, names: Container[str]) -> None:
    """Empty columns that have been read, for whoever holds the table, so as to free their memory.

    Text stays, as it tells a row's line and the table's decimal mark."""
    for at, column in enumerate(table.frame.get_columns()[:MOST_COLUMNS]):
        if column.name in names and column.dtype != pl.String:
            table.examples[column.name] = examples_of(table, column.name)
            empty = pl.Series(column.name, dtype=pl.Null).clear(len(column))
            table.frame.replace_column(at, empty)


def examples_of(table: Table, name: str) -> list[str]:
    if name in table.examples:
        return table.examples[name]
    if name not in table.frame or not is_plain(table.frame[name]):
        return []
    values = table.frame[name].head(200).drop_nulls()
    values = as_text(values) if values.dtype == pl.Categorical else values
    values = values.unique(maintain_order=True).head(3)
    texts = values.cast(pl.String) if values.dtype.is_float() else as_text(values)
    return [text[:LONGEST_VALUE] for text in texts if text is not None]
