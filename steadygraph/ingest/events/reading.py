"""The columns of a table of events, each read as what it stands for."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean
from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.graphs.graph import Attributes
from steadygraph.graphs.money import from_cells
from steadygraph.graphs.schema import EventColumns, Kind
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.assembly import OwnLabels, own_labels
from steadygraph.ingest.columns.amounts import with_money
from steadygraph.ingest.columns.attributes import read_attributes
from steadygraph.ingest.columns.choices import Choices, EdgeChoices, find_columns
from steadygraph.ingest.columns.edge_attributes import unreadable
from steadygraph.ingest.columns.known import as_before, with_known_amount
from steadygraph.ingest.columns.label_copies import leave_out_copies
from steadygraph.ingest.columns.measures import categories_of, measured
from steadygraph.ingest.columns.split import read_split
from steadygraph.ingest.columns.time_parts import is_clock
from steadygraph.ingest.columns.type_and_time import Times, in_one_unit, read_times
from steadygraph.ingest.earlier import Earlier
from steadygraph.ingest.events.columns import (
    find_event_columns,
    find_label,
    free_columns,
    time_guesses,
)
from steadygraph.ingest.events.links import Named, named_in
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.node_ids import distinct_ids
from steadygraph.ingest.readers.stacking import Stacked
from steadygraph.ingest.readers.tidying import without_total
from steadygraph.ingest.table import Table, Tables, numbered

_FEWEST_CASES = 4
_A_TIME = "time such as 2026-03-01 09:30"


@dataclass(frozen=True)
class Events:
    """Each field but the first has an entry for each row."""

    columns: EventColumns
    table: Table
    """As it was sent."""
    ids: pl.Series | None
    rows: EdgeRows
    """The time and the money, which the event's edge rows will have."""
    entities: dict[str, Named]
    attributes: Attributes
    labels: OwnLabels | None
    split: NDArray[np.int8] | None


def read_events(tables: Tables, earlier: Earlier, intake: Intake) -> tuple[Events, Choices]:
    """An append that brings only labels or entities has a table without rows."""
    sent, times, columns, codes = _with_columns(tables, intake)
    height = sent.height
    sent, ids = _without_repeats(sent, columns, intake)
    if repeats := height - sent.height:
        times = times and _times(sent, columns.time, intake)
        message = f"Left out {counted(repeats, 'row')} of {sent.title} repeating an earlier one."
        intake.warn("repeated_rows", message)
    table, rows = _with_amounts(sent, columns, times, intake)
    shared = EdgeChoices([table, *tables.nodes, *tables.labels], [], intake)
    choices = Choices([table, *tables.nodes], shared, intake)
    money: dict[str, Kind] = {columns.amount: "number"} if columns.amount else {}
    if columns.currency:
        money[columns.currency] = "category"
    choices.categorical |= set(codes)
    if columns.id:
        choices.take(table, columns.id, "id")
    for name in (times.column, *times.parts) if times else ():
        choices.take(table, name, "time" if name == columns.time else "time_part")
    split = read_split([table], choices, intake)
    labelled = [table] if columns.label and columns.label in table.frame else []
    labels = own_labels(labelled, earlier.ids.clear(), choices, earlier, intake, True)
    named = {name: named_in(table, name, columns.banks.get(name)) for name in columns.entities}
    if labels and not intake.appending:
        leave_out_copies(labels[1], [table], choices)
        _leave_out_cases(table, labels[1], named, columns, choices)
    for name in named:
        _take_entity(table, name, named[name], columns, choices)
    choices.kinds = choices.kinds | money
    attributes = read_attributes([table], [table], choices, intake)
    for read in intake.columns:
        if read["name"] in money:
            read["role"] = "amount" if read["name"] == columns.amount else "currency"
    return Events(columns, sent, ids, rows, named, attributes, labels, split), choices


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
        if intake.options.label_column:
            find_columns([table, *tables.labels], "label_column", intake)
        find_columns([table], "id_column", intake)
        times = _times(table, None, intake)
        used = [times.column, *times.parts] if times else []
        columns, codes = find_event_columns(table, used, bool(tables.labels), intake)
    else:
        needed = [*filter(None, (known.id, known.time, known.amount)), *known.entities]
        empty = Table(pl.DataFrame(schema=dict.fromkeys(needed, pl.String)), "", numbered("row"))
        table = without_total(tables.events[0]) if tables.events else empty
        table = as_before(
            _renamed(table, known, intake), schema.nodes, {}, intake.options, known.columns
        )
        table = with_known_amount(table, schema.nodes, intake)
        table = _with_all(table, known, needed, intake)
        times = _times(table, known.time, intake) if known.time and table.height else None
        label = known.label if known.label in table.names else None
        label = label or find_label(table, known.columns, True, intake)
        names = list(dict.fromkeys([*known.columns, *table.names]))
        columns = known.model_copy(update={"label": label or known.label, "columns": names})
    if columns.label:
        intake.options = intake.options.model_copy(update={"label_column": columns.label})
    return table, times, columns, codes


def _without_repeats(
    table: Table, columns: EventColumns, intake: Intake
) -> tuple[Table, pl.Series | None]:
    """With its ids. Lacking those, equal rows of one file happened twice; of two, they overlap."""
    if columns.id:
        return distinct_ids(replace(table, typed_by_hand=True), columns.id, intake)
    if not (isinstance(table, Stacked) and columns.time) or intake.options.allow_repeat:
        return table, None
    files = np.searchsorted(table.starts, np.arange(table.height), side="right")
    rows = pl.DataFrame({"cells": table.frame.hash_rows(), "file": files})
    turns = pl.struct("cells", pl.int_range(pl.len()).over("cells", "file"))
    return table.keep(rows.select(turns.is_first_distinct()).to_series()), None


def _renamed(table: Table, known: EventColumns, intake: Intake) -> Table:
    """An append's options may say what it calls the graph's id, time, money or label."""
    names, options = {}, intake.options
    for role in ("id", "time", "amount", "currency", "label"):
        given, stored = getattr(options, f"{role}_column"), getattr(known, role)
        if given and stored and stored not in table.frame and (name := table.find(given)):
            names[name], options = stored, options.model_copy(update={f"{role}_column": stored})
    intake.options = options
    return replace(table, frame=table.frame.rename(names))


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
        intake.warn("missing_values", f"{table.title} lacks {listed(lacking)}, taken as blank.")
    blanks = (pl.lit(None, pl.String).alias(name) for name in lacking)
    return replace(table, frame=table.frame.with_columns(blanks))


def _times(table: Table, name: str | None, intake: Intake) -> Times | None:
    guesses = [name] if name else time_guesses(table, intake)
    if (times := read_times(table, "time_column", guesses, table.names, intake)) is None:
        free = free_columns(table, intake)
        sure = [name] if name else [n for n in table.aliases(roles.TIME[:4]) if n in free]
        if not sure or not (column := table.frame[sure[0]]).count():
            return None
        if name or not is_clock(column):
            raise unreadable(column, _A_TIME, "invalid_time", table)
        intake.warn("time_unused", f"{quote(column.name)} has times of day, but no dates.")
        return None
    if (faults := times.read.faults) is not None:
        raise unreadable(faults, _A_TIME, "invalid_time", table)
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
    if (name := columns.currency) and name in table.frame:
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
    """What only the known cases have, such as a dispute's id or time, would give them away."""
    counts = labels.drop_nulls().rename("label").value_counts().sort("count")
    if len(counts) < 2:
        return
    cases = (labels == counts["label"][0]).fill_null(False).to_numpy()
    rest, are_guessed = (
        labels.is_not_null().to_numpy() & ~cases,
        not choices.intake.options.entity_columns,
    )
    for column in table.frame:
        name = column.name
        if name in named and are_guessed and len(named) > 1:
            filled = named[name][1] >= 0
        elif name not in (*named, columns.amount) and choices.is_free(table, name):
            filled = column.is_not_null().to_numpy()
        else:
            continue
        if (cases & filled).sum() >= max(_FEWEST_CASES, 9 * (rest & filled).sum()):
            choices.leave_out(table, name, "only the known cases have one")
            named.pop(name, None)
            columns.entities.pop(name, None)


def _take_entity(
    table: Table, name: str, named: Named, columns: EventColumns, choices: Choices
) -> None:
    notes = [{columns.sender: "The sender.", columns.receiver: "The receiver."}.get(name, "")]
    if (space := columns.entities[name]) != name:
        notes.append(f"It shares the ids of {quote(space)}.")
    if name in columns.banks:
        notes.append(f"Each id begins with its {quote(columns.banks[name])}.")
    choices.take(table, name, "entity", " ".join(notes).strip() or None)
    choices.intake.columns[-1] |= {"distinct": len(named[0]), "missing": int((named[1] < 0).sum())}
