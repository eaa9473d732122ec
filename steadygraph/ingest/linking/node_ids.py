"""Which column of a node table holds the ids that the edges use."""

from dataclasses import replace

import numpy as np
import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import (
    are_floated_integers,
    are_integers,
    clean,
    is_plain,
    without_point,
)
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.choices import find_column
from steadygraph.ingest.columns.ids import (
    duplicate_error,
    id_text,
    in_one_spelling,
    share_found,
    without_float_points,
)
from steadygraph.ingest.earlier import Earlier
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

ROW_NUMBER = "(row number)"
_MOST_CANDIDATES = 100


def named_id(table: Table, intake: Intake) -> str | None:
    if intake.options.id_column is not None:
        return find_column([table], intake.options.id_column, "id_column")[1]
    return table.id_column(None)


def guess_id(
    table: Table, ends: list[pl.Series], earlier: Earlier, intake: Intake
) -> tuple[Table, str]:
    """The column that holds the `ends` of the edges, or else the row numbers if those do."""
    first = table.names[0] if table.names else None
    sources = ends[0] if ends else pl.Series([], dtype=pl.String)
    numbers, doubtful = _row_numbers(table, ends, earlier, intake)
    name = None if intake.options.first_row is not None else best_column(table, sources, 0.5)
    # A feature of small whole numbers can hold the ends by chance.
    unlikely = name not in (None, first) and not roles.is_id_like(name or "")
    numbered = pl.concat([earlier.ids, numbers.rename("id")])
    by_number = not len(sources) or share_found(sources, numbered) == 1
    if intake.appending:  # only a graph that has numbered its nodes goes on doing so
        earlier_tables = earlier.notes.tables.get("nodes", {}).values()
        by_number = any(roles.key(ROW_NUMBER) in keys for keys in earlier_tables)
    if name and unlikely and share_found(sources, table.frame[name]) < 1 and by_number:
        name = None
    if name is None and first and (not table.headed or roles.is_id_like(first)):
        column = table.frame[first]
        if is_plain(column) and column.is_unique().all() and intake.options.first_row is None:
            name = None if by_number and not table.headed and _has_fractions(column) else first
    what = "no column named 'id'" if table.headed else "no header"
    if name is not None:
        # Small numbers can fit the edges by chance, and names cannot.
        is_sure = roles.may_name_nodes(name) or not are_integers(clean(sources.head(1000)))
        if not (is_sure and share_found(sources, table.frame[name]) > 0.9):
            message = f"{table.title} has {what}, so the ids are in {quote(name)}."
            intake.warn("columns_guessed", f"{message} Set id_column to change that.")
        return table, name
    if not by_number and intake.options.first_row is None:
        raise InvalidInputError(
            f"No column of {table.title} holds distinct ids that the edges use, nor are those its "
            f"row numbers; it has {listed(table.names, 20) or 'no named column'}. Name one 'id', "
            "or set id_column or first_row.",
            code="no_id_column",
        )
    if intake.options.first_row is None and (doubtful or table.names):
        advice = (
            "The edges would also fit rows from 1: set first_row to say which."
            if doubtful
            else "Set id_column or first_row to change that."
        )
        message = f"{table.title} has {what}, so the ids are row numbers, from {numbers[0]}."
        intake.warn("columns_guessed", f"{message} {advice}")
    frame = table.frame.with_columns(numbers) if table.names else numbers.to_frame()
    return replace(table, frame=frame), ROW_NUMBER


def _row_numbers(
    table: Table, ends: list[pl.Series], earlier: Earlier, intake: Intake
) -> tuple[pl.Series, bool]:
    """The ids that its rows would have, and whether the edges leave the first in doubt."""
    first, doubtful = intake.options.first_row or 0, False
    if len(earlier.ids):
        first = 1 + int(earlier.ids.cast(pl.Int64, strict=False).fill_null(-1).to_numpy().max())
    elif intake.options.first_row is None:
        whole = (clean(end).cast(pl.Float64, strict=False) for end in ends if is_plain(end))
        used = pl.concat([pl.Series([], dtype=pl.Float64), *whole])
        from_one = not (used < 1).any()
        first = int(from_one and (used == table.height).any())
        doubtful = from_one and not first and used.count() > 0
    return pl.Series(ROW_NUMBER, first + np.arange(table.height)).cast(pl.String), doubtful


def _has_fractions(column: pl.Series) -> bool:
    return without_point(clean(column.head(1000))).str.contains(r"^-?\d*[.,]\d").any()


def best_column(table: Table, ends: pl.Series, to_beat: float) -> str | None:
    """The column of mostly distinct values that holds the greatest share of `ends`."""
    best = None
    for column in table.frame.get_columns()[: _MOST_CANDIDATES if table.headed else 1]:
        head = column.head(1000)
        if not is_plain(column) or head.n_unique() < 0.7 * len(head):
            continue
        share = share_found(ends, column)
        # A row index holds any small number, so it yields to a later column that does as well.
        if share > to_beat or (
            share == to_beat and best and roles.is_index(best) and roles.is_id_like(column.name)
        ):
            best, to_beat = column.name, share
    return best


def check_id_column(table: Table, ids: pl.Series, ends: pl.Series, intake: Intake) -> None:
    """Refuse if the edges clearly use another column, before they are dropped as unknown."""
    if "key" in table.declared:
        return
    # Ends that only lost their leading zeros still mean these ids.
    own = max(share_found(ends, ids), share_found(ends, ids.str.strip_chars_start("0")))
    better = best_column(table, ends, max(0.9, own))
    chosen = intake.options.id_column is not None and intake.options.unknown_nodes != "error"
    if better is not None and better != ids.name and not chosen:
        raise InvalidInputError(
            f"The edges use the values in column {quote(better)} of {table.title}, not those in "
            f"{quote(ids.name)}. Set id_column={better}.",
            code="wrong_id_column",
        )


def distinct_ids(table: Table, name: str, intake: Intake) -> tuple[Table, pl.Series]:
    """The table, less rows of a text table that repeat another exactly, and its ids."""
    ids = in_one_spelling(id_text(table, name, "id"))
    if ids.n_unique() < len(ids):
        firsts = ids.is_first_distinct()
        repeated = table.frame.with_columns(ids.alias(name)).filter(ids.is_duplicated())
        if not table.typed_by_hand or repeated.n_unique() != repeated[name].n_unique():
            raise duplicate_error(ids, table)
        table, ids = table.keep(firsts), ids.filter(firsts)
    if not are_floated_integers(ids) or not (twins := without_point(ids).is_duplicated()).any():
        whole = without_float_points(ids, table, intake)
        return table, whole if whole is ids or whole.is_unique().all() else ids
    intake.warn(
        "similar_ids",
        f"Ids are text, so {listed(ids.filter(twins).sort(), 4)} in {table.title} are separate "
        "nodes. If a float column changed some of them, export the ids as text.",
    )
    return table, ids


def without_totals(table: Table, name: str, ends: list[pl.Series]) -> Table:
    """Drop a last row that says "Total" in its first or id column, unless an edge leads to it."""
    if not table.typed_by_hand or table.height < 2:
        return table
    last = table.frame.tail(1)
    cells = [clean(last[column])[0] for column in (name, table.names[0]) if is_plain(last[column])]
    own = cells[0] if cells else None
    word = own or next(filter(None, cells), "")
    if roles.key(word) not in roles.TOTALS:
        return table
    if own and any((names == own).any() for names in ends):
        return table
    return table.take(np.arange(table.height - 1))
