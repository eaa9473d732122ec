"""Whether a table holds events, and what each of its columns stands for."""

import re
from dataclasses import replace

from steadygraph.config.money import find_amount, find_currency, words_of
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain
from steadygraph.graphs.schema import EventColumns
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.choices import find_columns
from steadygraph.ingest.columns.edge_attributes import has_digits, likely_times
from steadygraph.ingest.columns.ids import share_found
from steadygraph.ingest.columns.measures import aside, measure_of
from steadygraph.ingest.columns.time_parts import is_date_name
from steadygraph.ingest.edge_columns import find_ends, likely_ends
from steadygraph.ingest.events.entities import (
    find_entities,
    find_spaces,
    names_a_thing,
    names_an_id,
)
from steadygraph.ingest.events.label import is_evident, label_candidates, unclear_label
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.banks import banks_of_ends
from steadygraph.ingest.readers.stacking import each_file
from steadygraph.ingest.table import Table, Tables, stacked

_NOUNS = re.compile(
    "(payment|transaction|transfer|order|purchase|click|claim|declaration|login|rating|review|call|"
    "invoice|booking|trade|application|withdrawal|message|shipment|event)s?"
)
_OTHER_TIMES = re.compile(
    "birth|dob|sign|regist|open|join|since|expir|first|last|prev|account|report|chargeback|fraud|"
    "label|dispute|settle|updat"
)
_FOR_EDGES = (
    *("weight_column", "edge_type_column", "edge_time_column", "edge_columns"),
    *("source_type", "target_type", "layout"),
)


def with_events(tables: Tables, sent_as_file: bool, intake: Intake) -> Tables:
    """With the table of events in its place, if one of these is that."""
    known, options = intake.schema.events, intake.options
    if known:
        others = [*tables.nodes, *tables.edges] if sent_as_file else []
        own = tables.events + [table for table in others if _is_like(table, known)]
        nodes, edges = (
            [table for table in part if not any(table is taken for taken in own)]
            for part in (tables.nodes, tables.edges)
        )
        tables = replace(tables, events=own, nodes=nodes, edges=edges)
    elif sent_as_file and not intake.appending and _holds_events(tables, intake):
        tables = replace(tables, events=tables.edges, edges=[])
    if not (known or tables.events):
        if options.entity_columns is not None:
            raise _wrong("entity_columns is set, so send the table as `events`.")
        return tables
    if intake.appending and not known:
        raise _wrong("This graph was not made from a table of events. Send these rows as `edges`.")
    if any(table.height for table in tables.edges):
        raise _wrong(
            f"{tables.edges[0].title} cannot go with a table of events, whose columns give all the "
            "links. Send rows like those of that table as `events`, and facts about cards or "
            "merchants as `nodes`."
        )
    given = options.model_dump(include=set(_FOR_EDGES), exclude_none=True)
    if given:
        raise _wrong(f"{listed(given)} is for an edge list, and this is a table of events.")
    events = [stacked(tables.events)] if tables.events[1:] else tables.events
    return replace(tables, events=events, nodes=each_file(tables.nodes + tables.features))


def _wrong(detail: str) -> InvalidInputError:
    return InvalidInputError(detail, code="wrong_files")


def _is_like(table: Table, known: EventColumns) -> bool:
    """A table about one entity has its column too, but not most of the others."""
    names = [name for name in known.columns if name != known.label]
    return 2 * sum(table.find(name) is not None for name in names) > len(names)


def _holds_events(tables: Tables, intake: Intake) -> bool:
    options = intake.options
    if len(tables.edges) != 1 or tables.by_position or "source" in tables.edges[0].declared:
        return False
    table, others = tables.edges[0], [*tables.nodes, *tables.features]
    if options.entity_columns is not None:
        return True
    if options.model_dump(include=set(_FOR_EDGES), exclude_none=True) or not table.height:
        return False
    free = _free(table, intake)
    if tables.labels:
        key = _id_column(table, free, intake)
        ids = [column for labels in tables.labels for column in labels.frame[:, :20]]
        return key is not None and any(share_found(own, table.frame[key]) > 0.5 for own in ids)
    if options.label_column:
        return not any(own.find(options.label_column) for own in others) and bool(
            table.find(options.label_column)
        )
    if not table.headed or any(label_candidates(own, own.names)[1] for own in others):
        return False
    if any(own.aliases(roles.LABEL + roles.MAYBE_LABEL) for own in others):
        return False
    ends = likely_ends(table, intake)
    candidates, named = label_candidates(table, [name for name in free if name not in ends])
    if named or others or ends:
        return named
    try:
        find_ends(table, [], aside(intake))
    except InvalidInputError:
        return bool(find_entities(table, free, aside(intake))[0])
    return table.frame.width > 2 and is_evident(table, candidates)


def _free(table: Table, intake: Intake) -> list[str]:
    """The columns that no option has a use for."""
    options = intake.options
    lists = (options.ignore_columns, options.categorical_columns, options.text_columns or ())
    given = [name for own in lists for name in (*own, *roles.column_names(own))]
    taken, keys = set(map(table.find, given)), roles.named_keys(options)
    return [
        name
        for name in table.names
        if name not in taken and roles.key(name) not in keys and not roles.is_index(name)
    ]


def _given(table: Table, option: str, intake: Intake) -> str | None:
    return next(iter(find_columns([table], option, intake)), None)


def time_guesses(table: Table, intake: Intake) -> list[str]:
    """The likeliest first. A date of birth or of a chargeback is no time of the event."""
    free = _free(table, intake)
    numbered = [name for name in free if is_date_name(name) or words_of(name)[-1:] == ["time"]]
    names = [*table.aliases(roles.TIME), *likely_times(table, free, intake), *numbered]
    return [
        name
        for name in dict.fromkeys(names)
        if name in free and not _OTHER_TIMES.search(roles.key(name))
        if 2 * table.frame[name].count() > table.height
    ]


def find_label(table: Table, taken: list[str], has_labels: bool, intake: Intake) -> str | None:
    """`has_labels` if they come in another table, or came earlier."""
    if (given := intake.options.label_column) is not None:
        if has_labels or not given:
            return table.find(given) if given else None
        return _given(table, "label_column", intake)
    free = [name for name in _free(table, intake) if name not in taken]
    candidates, named = label_candidates(table, free)
    if not candidates or (has_labels and not named):
        return None
    if candidates[1:] or not (named or is_evident(table, candidates)):
        raise unclear_label(table, candidates)
    if not named:
        message = f"{quote(candidates[0])} is taken for the label, as no other column could be."
        intake.warn("columns_guessed", f"{message} Set label_column to change that.")
    return candidates[0]


def find_event_columns(
    table: Table, times: list[str], has_labels: bool, intake: Intake
) -> tuple[EventColumns, list[str]]:
    """Also the columns whose numbers are codes. `times` are the time's column and its parts."""
    ends = likely_ends(table, intake)
    for option in ("source_column", "target_column"):
        _given(table, option, intake)
    given = find_columns([table], "entity_columns", intake)
    label = find_label(table, [*times, *ends, *given], has_labels, intake)
    taken = {label, *times, *given, *find_columns([table], "feature_columns", intake)}
    free = [name for name in _free(table, intake) if name not in taken]
    key = _id_column(table, [name for name in free if name not in ends], intake)
    numbers = [name for name in table.names if name not in (label, key, *times, *given, *ends)]
    amount, currency = _money(table, numbers, intake)
    free = [name for name in free if name not in (key, amount, currency)]
    entities, codes = find_entities(table, free, intake)
    if intake.options.entity_columns is not None:
        codes += [name for name in entities if measure_of(table.frame[name], table, intake)]
        entities = [name for name in table.names if name in given]
    elif ends and not {*ends} & {label, key, *find_columns([table], "ignore_columns", intake)}:
        entities = [name for name in table.names if name in (*entities, *ends)]
    if not entities:
        raise InvalidInputError(
            f"No column of {table.title} names something that recurs, such as a card or a "
            f"merchant; it has {listed(table.names, 20)}. Set entity_columns. If it is a table of "
            "nodes, send it as `nodes`, with the edges as `edges`.",
            code="no_entity_columns",
            fields={"columns": table.names},
        )
    ends = ends if len(ends) == 2 and {*ends} <= {*entities} else []
    spaces, ends = find_spaces(table, entities, ends)
    banks = banks_of_ends(table, aside(intake))
    columns = EventColumns(
        noun=_noun(table, key, amount),
        id=key,
        time=next(iter(times), None),
        amount=amount,
        currency=currency,
        label=label,
        entities=spaces,
        sender=ends[0] if ends else None,
        receiver=ends[1] if ends else None,
        banks={name: bank for name, bank in banks.items() if name in spaces},
        columns=table.names,
    )
    return columns, [name for name in codes if name not in spaces]


def _id_column(table: Table, free: list[str], intake: Intake) -> str | None:
    """A card's number is no id of a payment, even where no card has two yet."""
    if intake.options.id_column is not None:
        return table.find(intake.options.id_column) and _given(table, "id_column", intake)
    named = [name for name in free[:100] if names_an_id(name) and not names_a_thing(name)]
    nouns = [name for name in free[:100] if _NOUNS.fullmatch(roles.key(name))]
    for name in dict.fromkeys([*table.aliases(roles.ID), *named, *nouns]):
        column = table.frame[name]
        if name not in free or not is_plain(column) or column.has_nulls():
            continue
        if (top := column.head(1000)).n_unique() < 0.5 * len(top) or clean(top).has_nulls():
            continue
        # Overlapping exports repeat whole rows.
        repeats = (
            table.frame.filter(column.is_duplicated()) if column.n_unique() < len(column) else None
        )
        if repeats is None or repeats.n_unique() == repeats[name].n_unique():
            return name
        if column.n_unique() > 0.98 * len(column):
            intake.warn(
                "columns_guessed",
                f"Different rows of {table.title} share the {quote(name)} "
                f"{quote(clean(repeats[name])[0])}, so it is not taken for their id.",
            )
    return None


def _money(table: Table, names: list[str], intake: Intake) -> tuple[str | None, str | None]:
    ignored = find_columns([table], "ignore_columns", intake)
    names = [name for name in names if name not in ignored and is_plain(table.frame[name])]
    amount = _given(table, "amount_column", intake)
    likely = (name for name in names if find_amount([name]) and has_digits(table.frame[name]))
    amount = amount or find_amount(likely)
    if amount is None:
        prices = (name for name in names if words_of(name)[-1:] in (["price"], ["value"]))
        amount = next((n for n in prices if measure_of(table.frame[n], table, intake)), None)
    currency = _given(table, "currency_column", intake)
    return amount, currency or (amount and find_currency(amount, names, names))


def _noun(table: Table, key: str | None, amount: str | None) -> str:
    words = [word for name in (key or "", table.name, *table.names) for word in words_of(name)]
    nouns = [match[1] for word in words if (match := _NOUNS.fullmatch(word))]
    free = [noun for noun in (*nouns, "payment" if amount else "event") if noun not in table.frame]
    return nouns[0] if key in nouns else next(iter(free), "row")
