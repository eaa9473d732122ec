"""The entities that the cells of a table name, and the edge rows that tie the events to them."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain, without_missing_words, without_point
from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.graphs.schema import EventColumns
from steadygraph.graphs.wording import listed
from steadygraph.ingest import roles
from steadygraph.ingest.columns.ids import id_text, in_one_spelling, locate, share_found
from steadygraph.ingest.columns.lookup import encoded
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.banks import banks_among
from steadygraph.ingest.linking.ends import Positions, in_order_with_places
from steadygraph.ingest.table import Table

Named = tuple[pl.Series, Positions]
"""The values that a column names, and each row's position among them; -1 for a blank."""
LEADING_ZEROS = re.compile(r"^0+(.)")


def named_in(table: Table, name: str, bank: str | None = None) -> Named:
    """Text is cleaned once for each distinct value, however many rows have it."""
    column, codes = table.frame[name], np.full(table.height, -1, np.int32)
    column = column.fill_nan(None) if column.dtype.is_float() else column
    if not column.count():
        return pl.Series(name, [], pl.String), codes
    filled = slice(None) if not column.has_nulls() else column.is_not_null().to_numpy()
    present = column.drop_nulls()
    if column.dtype.is_float() and (present.abs() < 2**24).all() and (present % 1 == 0).all():
        present = present.cast(pl.Int32)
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
    banks = pl.concat([pl.Series(bank, [""]), banks.str.replace(LEADING_ZEROS.pattern, "$1") + "/"])
    rows = np.flatnonzero(codes >= 0)
    pairs, codes[rows] = np.unique(
        codes[rows].astype(np.int64) * len(banks) + at[rows] + 1, return_inverse=True
    )
    return banks.gather(pairs % len(banks)) + text.gather(pairs // len(banks)), codes


def place_entities(
    named: list[tuple[str, Named]], known: pl.Series, first: int
) -> tuple[list[Positions], pl.Series, list[str], list[int]]:
    """For columns and their spaces, each row's node. Those that are not `known` are numbered
    from `first`: their ids come next, and then each space with how many of them it has."""
    nodes: dict[int, Positions] = {}
    created, spaces = [known.clear()], list(dict.fromkeys(space for space, _ in named))
    for space in spaces:
        own = {at: column for at, (its, column) in enumerate(named) if its == space}
        names = pl.concat([values.rename("id") for values, _ in own.values()])
        distinct, places = in_order_with_places(in_one_spelling(names))
        ids = (f"{space}:" + distinct).rename("id")
        found = locate(ids, known) if len(known) else np.full(len(ids), -1, np.int32)
        fresh = found < 0
        found[fresh] = first + sum(map(len, created)) + np.arange(fresh.sum())
        created.append(ids.filter(fresh))
        for at, (values, codes) in own.items():
            nodes[at] = np.append(found[places[: len(values)]], np.int32(-1))[codes]
            places = places[len(values) :]
    sizes = list(map(len, created[1:]))
    return [nodes[at] for at in sorted(nodes)], pl.concat(created), spaces, sizes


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


def entity_key(
    table: Table, columns: EventColumns, used: dict[str, pl.Series], intake: Intake
) -> tuple[str, str, str | None]:
    """The space that a table is about, the column of its ids, and that of their banks.

    `used` are the values of each space. Small numbers fit any, so names count for more."""
    scores = {}
    for name in table.names[:20]:
        column = table.frame[name]
        if not is_plain(column) or column.n_unique() < 0.9 * len(column):
            continue
        for entity, space in columns.entities.items():
            by_column = roles.thing(name) == roles.thing(entity)
            by_file = roles.thing(table.name) in roles.thing(entity) and (
                roles.key(name) in roles.ID or name == table.names[0]
            )
            values = used[space].str.replace("^[^/]*/", "") if columns.banks else used[space]
            share = max(share_found(values, column), share_found(column, values))
            score = share + 2 * by_column + by_file
            scores[space, name] = max(score, scores.get((space, name), 0))
    best = sorted(scores, key=scores.__getitem__, reverse=True)
    rivals = [key for key in best[1:] if key[0] != best[0][0] and scores[key] > 0.5]
    if not best or scores[best[0]] <= 0.5 or (rivals and scores[best[0]] <= 1):
        raise InvalidInputError(
            f"Cannot tell what {table.title} is about. It needs one row for each id, under the "
            f"name of one of {listed(columns.entities)}.",
            code="no_id_column",
        )
    has_banks = any(columns.entities[name] == best[0][0] for name in columns.banks)
    return *best[0], next(iter(banks_among(table.names, intake)), None) if has_banks else None
