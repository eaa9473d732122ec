"""Dropping what a text table or a sheet holds beside its data."""

from dataclasses import replace

import numpy as np
import polars as pl

from steadygraph.graphs.cells import as_text, is_plain
from steadygraph.graphs.values import PADDING, text_of
from steadygraph.ingest import roles
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.database_exports import with_import_headers
from steadygraph.ingest.readers.header import IN_LABELS
from steadygraph.ingest.table import Table, plain_name

_WRAPPED = r"""^\s*(?:'((?:[^']|'')*|[^,]*)'|="([^"]*)")\s*$"""
_DATABASE_DECORATION = r"^(--[-+ ]*|\(\d+ rows?( affected)?\) *)$"
"""What psql and sqlcmd print under the header and after the last row."""


def as_list_of_ids(table: Table) -> Table:
    """One column with its first line as data: only the nodes' ids can tell if that is a header."""
    if table.frame.width != 1 or not (table.headed and table.typed_by_hand):
        return table
    if roles.key(plain_name(table.names[0])) in roles.KNOWN | IN_LABELS or table.declared:
        return table
    return as_lines(table, table.frame.to_series().cast(pl.String))


def as_lines(table: Table, lines: pl.Series) -> Table:
    """The table as one column without a header. What was taken for its header comes first."""
    if table.headed:
        lines, place = (
            pl.concat([pl.Series(lines.name, [" ".join(table.names)]), lines]),
            table.place,
        )
        table = replace(table, place=lambda row: place(row - 1) if row else "the first line")
    return replace(table, frame=lines.to_frame("column_1"), headed=False)


def unquoted(table: Table) -> Table:
    """Without the quotes of columns written as 'C7', as SQL does, or as ="007", for Excel."""
    top = table.frame.head(100).select(pl.col(pl.String, pl.Categorical).cast(pl.String))
    shares = top.select(pl.all().str.contains(_WRAPPED).mean())
    names = [share.name for share in shares if (share[0] or 0) > 0.5]
    bare = [as_text(table.frame[name]).str.replace(_WRAPPED, "$1$2") for name in names]
    bare = [text.str.replace_all("''", "'", literal=True) for text in bare]
    return replace(table, frame=table.frame.with_columns(bare)) if bare else table


def tidy(table: Table, intake: Intake) -> Table:
    first = table.frame.to_series(0).cast(pl.String)
    # For speed, only rows that begin like a stray one are looked at in full. Spaces, control
    # characters and the comment marks # and % all sort before &.
    doubtful = first.is_null() | (first == table.names[0]) | (first < "&")
    for start in ("```", "(", "--"):
        doubtful |= first.str.starts_with(start)
    if doubtful.any():
        rows = doubtful.arg_true()
        stray = _stray_rows(table, table.frame[rows])
        table = table.keep(~doubtful.scatter(rows, stray))
    unnamed = (name for name in table.names if not table.headed or name.startswith("Unnamed: "))
    empty = [name for name in unnamed if _is_empty(table.frame[name])]
    if empty and len(empty) < table.frame.width:
        table = replace(table, frame=table.frame.drop(pl.selectors.by_name(empty)))
    return with_import_headers(table)


def _is_empty(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return not column.count()
    return all((part.str.strip_chars(PADDING) == "").all() for part in (column.head(10), column))


def _stray_rows(table: Table, rows: pl.DataFrame) -> pl.Series:
    cells = rows.select(pl.all().cast(pl.String).str.strip_chars(PADDING).fill_null(""))
    first = cells.to_series(0)
    alone = cells.select(pl.sum_horizontal(pl.all() != "")).to_series() == (first != "")
    comment = first.str.contains(r"^([#%]\s|```)") & alone
    if table.separator == " ":
        comment |= first.is_in(["#", "%"])
    line = cells.select(pl.concat_str(pl.all(), separator=" ")).to_series()
    comment |= line.str.contains(r"^\x1a *$")  # DOS ends a file so
    comment |= line.str.contains(_DATABASE_DECORATION)
    repeated = first == table.names[0]
    for column in cells.get_columns()[1:3]:
        repeated &= column == column.name
    return comment | repeated | (alone & (first == ""))


def is_total(cell: str) -> bool:
    return roles.key(cell) in roles.TOTALS


def without_total(edges: Table) -> Table:
    """A last row that says "Total" is no edge, if no other row names such a node."""
    if not edges.typed_by_hand or edges.height < 2:
        return edges
    last = [text_of(cell[0]) for cell in edges.frame.tail(1) if is_plain(cell)]
    word = next(filter(None, last), "")
    is_gappy_or_square = None in last or edges.height <= edges.frame.width
    if not is_total(word) or not is_gappy_or_square or edges.frame.width < 3:
        return edges
    if any((column == word).any() for column in edges.frame.head(-1).select(pl.col(pl.String))):
        return edges
    return edges.take(np.arange(edges.height - 1))
