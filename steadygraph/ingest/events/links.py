"""The entities that the cells of a table name, and the edge rows that tie the events to them."""

from dataclasses import replace

import numpy as np
import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain, without_missing_words, without_point
from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.ingest.columns.ids import id_text, in_one_spelling, locate
from steadygraph.ingest.columns.lookup import encoded
from steadygraph.ingest.linking.ends import Positions, in_order_with_places
from steadygraph.ingest.table import Table

Named = tuple[pl.Series, Positions]
"""The values that a column names, and each row's position among them; -1 for a blank."""


def named_in(table: Table, name: str, bank: str | None = None) -> Named:
    """Text is cleaned once for each distinct value, however many rows have it."""
    column, codes = table.frame[name], np.full(table.height, -1, np.int32)
    column = column.fill_nan(None) if column.dtype.is_float() else column
    if not column.count():
        return pl.Series(name, [], pl.String), codes
    filled = slice(None) if not column.has_nulls() else column.is_not_null().to_numpy()
    present = column.drop_nulls()
    if column.dtype == pl.Float64 and ((present.abs() < 2**53) & (present % 1 == 0)).all():
        present = present.cast(pl.Int64)  # As pandas holds whole numbers with gaps.
    values, codes[filled] = encoded(present)
    kept = without_missing_words(clean(values)).is_not_null() if is_plain(values) else None
    if kept is not None and not kept.all():
        places = np.where(kept, kept.cum_sum().cast(pl.Int32) - 1, -1)
        values, codes = values.filter(kept), np.append(places, -1).astype(np.int32)[codes]
    try:
        text = id_text(replace(table, frame=values.to_frame()), name, "entity")
    except InvalidInputError:  # The whole column knows the line.
        text = id_text(table.take(np.flatnonzero(codes >= 0)), name, "entity")
    text = without_point(clean(text))
    if bank is None or bank not in table.frame:
        return text, codes
    banks, at = named_in(table, bank)
    banks = pl.concat([pl.Series(bank, [""]), banks.str.replace(r"^0+(.)", "$1") + "/"])
    rows = np.flatnonzero(codes >= 0)
    pairs, codes[rows] = np.unique(
        codes[rows].astype(np.int64) * len(banks) + at[rows] + 1, return_inverse=True
    )
    return banks.gather(pairs % len(banks)) + text.gather(pairs // len(banks)), codes


def place_entities(
    named: list[tuple[str, Named]], known: pl.Series, first: int
) -> tuple[list[Positions], dict[str, pl.Series]]:
    """For columns and their spaces, each row's node; and by space, the ids that are not `known`,
    whose nodes are numbered from `first`."""
    nodes: dict[int, Positions] = {}
    created: dict[str, pl.Series] = {}
    for space in dict.fromkeys(space for space, _ in named):
        own = {at: column for at, (its, column) in enumerate(named) if its == space}
        names = pl.concat([values.rename("id") for values, _ in own.values()])
        distinct, places = in_order_with_places(in_one_spelling(names))
        ids = (f"{space}:" + distinct).rename("id")
        found = locate(ids, known) if len(known) else np.full(len(ids), -1, np.int32)
        fresh = found < 0
        found[fresh] = first + sum(map(len, created.values())) + np.arange(fresh.sum())
        created[space] = ids.filter(fresh)
        for at, (values, codes) in own.items():
            nodes[at] = np.append(found[places[: len(values)]], np.int32(-1))[codes]
            places = places[len(values) :]
    return [nodes[at] for at in sorted(nodes)], created


def edge_rows(events: EdgeRows, entities: dict[str, Positions], receiver: str | None) -> EdgeRows:
    """One for each filled cell, event by event. `events` has a row for each, with its node as the
    target."""
    names = tuple(sorted(entities))
    cells = np.stack(list(entities.values()), axis=1)
    filled = cells >= 0
    rows = events.take(np.repeat(np.arange(len(events), dtype=np.int32), filled.sum(axis=1)))
    codes = np.array([names.index(name) for name in entities], np.int32)
    types, source, target = np.broadcast_to(codes, cells.shape)[filled], cells[filled], rows.target
    if receiver in names:
        back = types == names.index(receiver)
        source[back], target[back] = target[back], source[back]
    return replace(rows, source=source, types=Categories(types, names), directed=True)
