"""Tables about the entities of events, such as one of customers."""

from dataclasses import replace

import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import is_plain
from steadygraph.graphs.graph import Attributes
from steadygraph.graphs.meaning import meaning
from steadygraph.graphs.schema import EventColumns
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.attributes import read_attributes
from steadygraph.ingest.columns.choices import Choices
from steadygraph.ingest.columns.ids import share_found
from steadygraph.ingest.columns.known import as_before
from steadygraph.ingest.earlier import Earlier
from steadygraph.ingest.events.entities import find_entities
from steadygraph.ingest.events.links import Named, named_in
from steadygraph.ingest.events.reading import Events
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.banks import banks_among
from steadygraph.ingest.linking.node_ids import distinct_ids
from steadygraph.ingest.table import Table


def read_about(
    table: Table, events: Events, earlier: Earlier, choices: Choices, intake: Intake
) -> tuple[tuple[str, Named], Attributes]:
    """The space and the entities that a table lists, and what it says of them."""
    columns, used = events.columns, {}
    for name, space in columns.entities.items():
        if space not in used:
            stored = earlier.ids.filter(earlier.ids.str.starts_with(f"{space}:"))
            used[space] = stored.str.strip_prefix(f"{space}:")
        used[space] = pl.concat([used[space], events.entities[name][0].rename("id")])
    space, key, bank = _key(table, columns, used, intake)
    if bank is None:
        table = distinct_ids(table, key, intake)[0]
    table = table.keep(pl.Series(named_in(table, key, bank)[1] >= 0))
    named = named_in(table, key, bank)
    # A customer's country is neither the payment's nor the merchant's.
    stored_names = intake.schema.nodes.kinds
    taken = {*columns.columns, *(read["name"] for read in intake.columns)} - choices.ignored
    renamed = {
        name: own
        for name in table.names
        if name != key and ((own := f"{space} {name}") in stored_names or name in taken)
    }
    table = replace(table, frame=table.frame.rename(renamed))
    table = as_before(table, intake.schema.nodes, {}, intake.options)
    choices.take(table, key, "id", f"The ids of {quote(space)}.")
    free = [name for name in table.names if choices.is_free(table, name)]
    for name in free:
        if meaning(name) is not None and roles.is_outcome(name):
            choices.leave_out(table, name, "it is named like the outcome of a review")
    choices.categorical |= set(find_entities(table, free, intake)[1])
    return (space, named), read_attributes([table], [table], choices, intake)


def _key(
    table: Table, columns: EventColumns, used: dict[str, pl.Series], intake: Intake
) -> tuple[str, str, str | None]:
    """The space that a table is about, the column of its ids, and that of their banks.

    `used` are the values of each space. Small numbers fit any, so names count for more."""
    scores: dict[tuple[str, str], float] = {}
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
