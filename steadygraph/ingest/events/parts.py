"""From a table of events, with any tables of entities and labels, to the parts of a graph."""

from dataclasses import replace

import numpy as np
import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean
from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.graphs.event_cells import packed
from steadygraph.graphs.graph import Attributes, Graph
from steadygraph.graphs.history import blank_rows
from steadygraph.graphs.joining import joined_attributes, padded
from steadygraph.graphs.meaning import meaning
from steadygraph.graphs.money import from_cells
from steadygraph.graphs.schema import EventColumns
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.assembly import Parts, all_labels, note_columns, own_labels
from steadygraph.ingest.columns.amounts import with_money
from steadygraph.ingest.columns.attributes import read_attributes
from steadygraph.ingest.columns.choices import Choices, EdgeChoices, find_columns
from steadygraph.ingest.columns.edge_attributes import unreadable
from steadygraph.ingest.columns.ids import locate, share_found
from steadygraph.ingest.columns.known import as_before
from steadygraph.ingest.columns.label_copies import leave_out_copies
from steadygraph.ingest.columns.measures import categories_of, measured
from steadygraph.ingest.columns.split import read_split
from steadygraph.ingest.columns.type_and_time import Times, in_one_unit, read_times
from steadygraph.ingest.earlier import Earlier
from steadygraph.ingest.events.columns import find_event_columns, find_label, time_guesses
from steadygraph.ingest.events.links import (
    Named,
    edge_rows,
    entity_key,
    named_in,
    place_entities,
)
from steadygraph.ingest.events.repeats import earlier_nodes
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.link import Linked
from steadygraph.ingest.linking.node_ids import distinct_ids
from steadygraph.ingest.linking.spaces import Spaces
from steadygraph.ingest.readers.stacking import each_file
from steadygraph.ingest.readers.tidying import without_total
from steadygraph.ingest.table import Table, Tables, numbered

_FEWEST_CASES = 4


def assemble_events(
    tables: Tables, earlier: Earlier, intake: Intake, parent: Graph | None = None
) -> Parts:
    """The new events come first, in the order of their rows, and then the new entities."""
    table, times, columns, codes = _with_columns(tables, intake)
    ids = None
    if columns.id:
        rows = table.height
        table, ids = distinct_ids(table, columns.id, intake)
        times = times if table.height == rows else _times(table, columns.time, intake)
    sent = table.frame
    table, events = _with_amounts(table, columns, times, intake)
    every = [table, *tables.nodes, *tables.labels]
    choices = Choices([table, *tables.nodes], EdgeChoices(every, [], intake), intake)
    choices.categorical |= {*codes, *filter(None, [columns.currency])}
    if choices.only is not None:
        choices.only |= set(filter(None, (columns.amount, columns.currency)))
    if columns.id:
        choices.take(table, columns.id, "id")
    for name in (times.column, *times.parts) if times else ():
        choices.take(table, name, "time" if name == columns.time else "time_part")

    given_split = read_split([table], choices, intake)
    labelled = [table] if columns.label and columns.label in table.frame else []
    own = own_labels(labelled, earlier.ids.clear(), choices, earlier, intake, True)
    named = {name: named_in(table, name, columns.banks.get(name)) for name in columns.entities}
    if own and not intake.appending:
        leave_out_copies(own[1], [table], choices)
        _leave_out_cases(table, own[1], named, columns, choices)
    for name in named:
        _take_entity(table, name, named[name], columns, choices)
    if columns.amount in table.frame:
        choices.kinds = choices.kinds | {columns.amount: "number"}
    attributes = read_attributes([table], [table], choices, intake)

    known = len(earlier.ids)
    nodes = np.full(table.height, -1, np.int32)
    if parent is not None and table.height:
        nodes = earlier_nodes(parent, table, ids, events.times, attributes, columns, intake)
    fresh = np.flatnonzero(nodes < 0)
    nodes[fresh] = known + np.arange(len(fresh))
    if len(fresh) < table.height:
        events, attributes, sent = events.take(fresh), attributes.take(fresh), sent[fresh]
        named = {name: (values, rows[fresh]) for name, (values, rows) in named.items()}
    count = parent.node_types.counts()[columns.noun] if parent and parent.node_types else 0
    if columns.time is None:  # The order of arrival is all that there is.
        events = replace(events, times=count + np.arange(len(fresh), dtype=np.float64))
    if ids is None:
        first = count + (intake.options.first_row or 0)
        ids = pl.int_range(first, first + len(fresh), eager=True).cast(pl.String)
    elif len(fresh) < table.height:
        ids = ids.gather(fresh)

    spaced = [(columns.entities[name], values) for name, values in named.items()]
    about = [_about(other, columns, spaced, earlier, choices, intake) for other in tables.nodes]
    places, created, spaces, sizes = place_entities(
        spaced + [key for key, _ in about], earlier.ids, known + len(fresh)
    )
    _check_apart(ids, created, earlier.ids, spaces)
    every_id = pl.concat([earlier.ids, ids.rename("id"), created]).rechunk()
    intake.check("nodes", len(every_id), "The graph")
    links = sum(int((cells >= 0).sum()) for cells in places[: len(named)])
    intake.check("edges", earlier.edge_count + links, "The graph")

    split = np.zeros(len(every_id), np.int8)
    if given_split is not None:
        split[nodes] = given_split
    no_spaces, entities = Spaces([], [], earlier, intake), len(every_id) - count - len(fresh)
    linked = Linked(every_id, nodes, len(nodes), [], [], [], [], no_spaces, entities)
    lists = [_with_id(file, columns, every_id) for file in each_file(tables.labels)]
    earlier.notes.open_prefixes = [""]
    labels = all_labels(own, lists, split, linked, choices, earlier, intake)

    listing = np.concatenate([nodes[fresh], *places[len(named) :]])
    described = np.r_[listing, np.setdiff1d(np.arange(known + len(fresh), len(every_id)), listing)]
    unlisted = blank_rows(len(described) - len(listing))
    attributes = joined_attributes([attributes, *(facts for _, facts in about), unlisted])
    if len(described) > len(np.unique(listing[len(fresh) :])) + len(fresh) + len(unlisted.numbers):
        described, attributes = _merged(described, attributes)
    if parent is None and about:
        attributes, described = attributes.take(np.argsort(described)), np.sort(described)
    names = tuple(sorted({columns.noun, *spaces}))
    kinds = [-1, *map(names.index, (columns.noun, *spaces))]
    types = np.repeat(np.array(kinds, np.int32), [known, len(fresh), *sizes])[described]

    for read in intake.columns:
        if read["table"] is table and read["name"] in (columns.amount, columns.currency):
            read["role"] = "amount" if read["name"] == columns.amount else "currency"
    note_columns(attributes, intake)
    cells = {known: packed(sent)} if len(fresh) else {}
    # The text of a long table takes as much memory as the edge rows that are about to be made.
    tables.events.clear()
    del table, sent, every, labelled, own, choices
    events = replace(events, node_count=len(every_id), target=nodes[fresh])
    edges = edge_rows(events, dict(zip(named, places, strict=False)), columns.receiver)
    intake.schema.note_edges(edges)
    intake.schema.events = columns
    return Parts(
        ids=every_id,
        labels=labels,
        split=split,
        edges=edges,
        described=described.astype(np.int32),
        listed=len(described),
        attributes=attributes,
        types=Categories(types, names),
        times=None if events.times is None else padded(events.times, len(described), np.nan),
        type_column=None,
        time_column=None,
        directed=True,
        cells=cells,
    )


def _with_columns(
    tables: Tables, intake: Intake
) -> tuple[Table, Times | None, EventColumns, list[str]]:
    """The table, its times, its columns' roles, and the columns whose numbers are codes."""
    schema, codes = intake.schema, list[str]()
    if (known := schema.events) is None:
        table = without_total(tables.events[0])
        if not table.height:
            raise InvalidInputError(f"{table.title} has no rows.", code="empty_graph")
        find_columns([table], "time_column", intake)
        find_columns([table, *tables.labels], "label_column", intake)
        find_columns([table], "id_column", intake)
        times = _times(table, None, intake)
        used = [times.column, *times.parts] if times else []
        columns, codes = find_event_columns(table, used, bool(tables.labels), intake)
    else:
        needed = [*filter(None, (known.id, known.time, known.amount)), *known.entities]
        empty = Table(pl.DataFrame(schema=dict.fromkeys(needed, pl.String)), "", numbered("row"))
        table = without_total(tables.events[0]) if tables.events else empty
        table = as_before(table, schema.nodes, {}, intake.options, known.columns)
        table = _with_all(table, known, needed, intake)
        times = _times(table, known.time, intake) if known.time and table.height else None
        label = known.label if known.label in table.frame else None
        label = label or find_label(table, known.columns, True, intake)
        names = list(dict.fromkeys([*known.columns, *table.names]))
        columns = known.model_copy(update={"label": label or known.label, "columns": names})
    if columns.label:
        intake.options = intake.options.model_copy(update={"label_column": columns.label})
    return table, times, columns, codes


def _with_all(table: Table, known: EventColumns, needed: list[str], intake: Intake) -> Table:
    """Rows in JSON leave out what is blank, so a few may all lack an entity or the amount."""
    lacking = [name for name in needed if name not in table.frame]
    if {known.id, known.time} & {*lacking} or {*known.entities} <= {*lacking}:
        raise InvalidInputError(
            f"{table.title} lacks {listed(lacking)}, which the graph's {known.noun}s have. Send "
            "the same columns as before.",
            code="unknown_column",
        )
    if lacking:
        intake.warn("missing_values", f"{table.title} lacks {listed(lacking)}.")
    blanks = (pl.lit(None, pl.String).alias(name) for name in lacking)
    return replace(table, frame=table.frame.with_columns(blanks))


def _times(table: Table, name: str | None, intake: Intake) -> Times | None:
    guesses = [name] if name else time_guesses(table, intake)
    times = read_times(table, "time_column", guesses, guesses, intake)
    if times is None:
        sure = [own for own in guesses if own == name or roles.key(own) in roles.TIME[:4]]
        if sure and table.frame[sure[0]].count():
            raise unreadable(
                table.frame[sure[0]], "time such as 2026-03-01 09:30", "invalid_time", table
            )
        return None
    if (faults := times.read.faults) is not None:
        raise unreadable(faults, "time such as 2026-03-01 09:30", "invalid_time", table)
    times.note_roles(intake.schema.nodes)
    intake.schema.dated = times.dated
    return times if times.dated else in_one_unit(times, intake.schema.time_unit, table, intake)


def _with_amounts(
    table: Table, columns: EventColumns, times: Times | None, intake: Intake
) -> tuple[Table, EdgeRows]:
    """The table with its money read; and for each event, what its edge rows will have."""
    rows = np.zeros(table.height, np.int32)
    events = EdgeRows(0, rows, rows, times=times.read.values if times else None)
    if (amount := columns.amount) is None:
        return table, events
    intake.options = intake.options.model_copy(update={"amount_column": amount})
    read, units = measured(table.frame[amount], "number", table, intake), {}
    if read.faults is not None:
        raise unreadable(read.faults, "amount such as 1234.50", "invalid_number", table)
    if (name := columns.currency) in table.frame and name:
        intake.options = intake.options.model_copy(update={"currency_column": name})
        column = table.frame[name]
        units[name] = categories_of(column, len(column)) or Categories.of(clean(column))
    elif read.currencies is not None:
        units[from_cells(amount)] = Categories.of(read.currencies)
    events = with_money(
        replace(events, numbers={amount: read.values}, categories=units), table, intake
    )
    cells = [pl.Series(amount, read.values, nan_to_null=True)]
    cells += [
        own.as_text().rename(name) for name, own in events.categories.items() if name in table.frame
    ]
    return replace(table, frame=table.frame.with_columns(cells)), events


def _leave_out_cases(
    table: Table,
    labels: pl.Series,
    named: dict[str, Named],
    columns: EventColumns,
    choices: Choices,
) -> None:
    """An id that only the known cases have, such as a dispute's, would give them away."""
    counts = labels.drop_nulls().rename("label").value_counts().sort("count")
    if len(counts) < 2 or choices.intake.options.entity_columns is not None:
        return
    cases = (labels == counts["label"][0]).fill_null(False).to_numpy()
    for name, (_, codes) in list(named.items()):
        marked = int((cases & (codes >= 0)).sum())
        others = int((labels.is_not_null().to_numpy() & (codes >= 0)).sum()) - marked
        if marked >= max(_FEWEST_CASES, 9 * others) and named.keys() - {name}:
            choices.leave_out(table, name, "only the known cases have one")
            del named[name], columns.entities[name]


def _take_entity(
    table: Table, name: str, named: Named, columns: EventColumns, choices: Choices
) -> None:
    side = {columns.sender: "The sender.", columns.receiver: "The receiver."}.get(name, "")
    notes = [side]
    if (space := columns.entities[name]) != name:
        notes.append(f"It shares the ids of {quote(space)}.")
    if name in columns.banks:
        notes.append(f"Each id begins with its {quote(columns.banks[name])}.")
    choices.take(table, name, "entity", " ".join(notes).strip() or None)
    choices.intake.columns[-1] |= {"distinct": len(named[0]), "missing": int((named[1] < 0).sum())}


def _about(
    table: Table,
    columns: EventColumns,
    spaced: list[tuple[str, Named]],
    earlier: Earlier,
    choices: Choices,
    intake: Intake,
) -> tuple[tuple[str, Named], Attributes]:
    """The entities that a table lists, and what it says of them."""
    used = {}
    for space in columns.entities.values():
        stored = earlier.ids.filter(earlier.ids.str.starts_with(f"{space}:"))
        new = [values.rename("id") for own, (values, _) in spaced if own == space]
        used[space] = pl.concat([stored.str.strip_prefix(f"{space}:"), *new])
    space, key, bank = entity_key(table, columns, used, intake)
    if bank is None:
        table = distinct_ids(table, key, intake)[0]
    table = table.keep(pl.Series(named_in(table, key, bank)[1] >= 0))
    named = named_in(table, key, bank)
    # A customer's country is not that of the payment.
    taken = {*columns.columns, *(read["name"] for read in intake.columns)} - {key, *choices.ignored}
    frame = table.frame.rename({name: f"{space} {name}" for name in table.names if name in taken})
    table = as_before(replace(table, frame=frame), intake.schema.nodes, {}, intake.options)
    choices.take(table, key, "id", f"The ids of {quote(space)}.")
    for name in table.names:
        if choices.is_free(table, name) and meaning(name) is not None and roles.is_outcome(name):
            choices.leave_out(table, name, "it is named like the outcome of a review")
    return (space, named), read_attributes([table], [table], choices, intake)


def _merged(nodes: np.ndarray, rows: Attributes) -> tuple[np.ndarray, Attributes]:
    """With one row for an entity that several tables describe."""
    _, firsts, groups = np.unique(nodes, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return nodes[firsts[order]], rows.take(firsts).updated(groups, rows).take(order)


def _check_apart(ids: pl.Series, created: pl.Series, known: pl.Series, spaces: list[str]) -> None:
    odd = ids.filter(ids.str.contains(":", literal=True))
    clashes = [*odd.filter(odd.is_in(created.implode())), *odd.filter(locate(odd, known) >= 0)]
    if clashes:
        raise InvalidInputError(
            f"The id {quote(clashes[0])} is also that of an entity, as it begins with one of "
            f"{listed(spaces)}. Rename that column.",
            code="duplicate_id",
        )


def _with_id(labels: Table, columns: EventColumns, ids: pl.Series) -> Table:
    """A list of chargebacks may have an id of its own, beside that of the payment."""
    wanted = (f"{columns.noun}id", roles.key(columns.id or ""))
    names = labels.aliases(filter(None, wanted)) or labels.names[:20]
    if labels.frame.width < 2 or not labels.headed:
        return labels
    shares = {name: share_found(labels.frame[name], ids) for name in names}
    best = max(shares, key=lambda name: (shares[name] > 0.5, roles.is_id_like(name), shares[name]))
    return replace(labels, declared=labels.declared | {"id": best}) if shares[best] else labels
