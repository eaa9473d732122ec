"""What each column of a table of events stands for."""

import re
from collections.abc import Iterator
from itertools import chain

import polars as pl

from steadygraph.config.money import find_amount, find_currency, words_of
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain
from steadygraph.graphs.schema import EventColumns
from steadygraph.graphs.times import unix_unit
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.choices import find_columns
from steadygraph.ingest.columns.edge_attributes import has_digits, likely_times
from steadygraph.ingest.columns.kinds import FEW_VALUES
from steadygraph.ingest.columns.measures import aside, measure_of, sample_of
from steadygraph.ingest.columns.time_parts import is_date_name
from steadygraph.ingest.edge_columns import likely_ends
from steadygraph.ingest.events.entities import MOST_ENTITIES, find_entities, find_spaces, recurs
from steadygraph.ingest.events.label import is_evident, label_candidates, unclear_label
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.banks import banks_of_ends
from steadygraph.ingest.table import Table

_NOUNS = re.compile(
    "(payment|transaction|transfer|order|purchase|click|claim|declaration|login|rating|review|call|"
    "invoice|booking|trade|application|withdrawal|message|shipment)s?"
)
_OTHER_TIMES = re.compile(
    "birth|dob|sign|regist|open|join|since|expir|first|last|prev|account|report|chargeback|fraud|"
    "label|dispute|settle|updat"
)


def free_columns(table: Table, intake: Intake) -> list[str]:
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


def parties(table: Table, intake: Intake) -> list[str]:
    """The sender and the receiver, by their names. A `source` may also be just web or app."""
    ends = likely_ends(table, intake)
    columns = (table.frame[name].gather_every(1 + table.height // 10_000) for name in ends)
    are_kinds = table.height > FEW_VALUES and any(column.n_unique() <= 2 for column in columns)
    return [] if are_kinds and intake.options.source_column is None else ends


def _given(table: Table, option: str, intake: Intake) -> str | None:
    return next(iter(find_columns([table], option, intake)), None)


def time_guesses(table: Table, intake: Intake) -> Iterator[str]:
    """The likeliest first. A date of birth or of a chargeback is no time of the event."""
    free = [
        name
        for name in free_columns(table, intake)
        if not _OTHER_TIMES.search(roles.key(name)) and 2 * table.frame[name].count() > table.height
    ]
    numbered = [name for name in free if is_date_name(name) or words_of(name)[-1:] == ["time"]]
    others = [name for name in free if not roles.names_a_thing(name)]
    rising = (name for name in others[:50] if _counts_time(table.frame[name]))
    names = chain(table.aliases(roles.TIME), likely_times(table, others, intake), numbered, rising)
    return filter(free.__contains__, names)


def _counts_time(column: pl.Series) -> bool:
    """Unix times under a name such as `paid_at`; or those, or days, that the rows are sorted by."""
    if not is_plain(column) or roles.names_an_id(column.name):
        return False
    numbers, last = (
        clean(sample_of(column)).cast(pl.Float64, strict=False),
        words_of(column.name)[-1:],
    )
    is_unix = unix_unit(numbers.to_numpy()) is not None
    if is_unix and last in (["at"], ["on"], ["when"]):
        return True
    is_sorted = numbers.n_unique() > 1 and (numbers.is_sorted() or numbers.reverse().is_sorted())
    return is_sorted and (is_unix or roles.key(column.name) in ("day", "week", "period"))


def find_label(table: Table, taken: list[str], has_labels: bool, intake: Intake) -> str | None:
    """`has_labels` if they come in another table, or came earlier."""
    if (given := intake.options.label_column) is not None:
        if has_labels or not given:
            return table.find(given) if given else None
        return _given(table, "label_column", intake)
    free = [name for name in free_columns(table, intake) if name not in taken]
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
    ends = parties(table, intake)
    for option in ("source_column", "target_column"):
        _given(table, option, intake)
    given = find_columns([table], "entity_columns", intake)
    label = find_label(table, [*times, *ends, *given], has_labels, intake)
    taken = {label, *times, *given, *find_columns([table], "feature_columns", intake)}
    free = [name for name in free_columns(table, intake) if name not in taken]
    key = id_column(table, [name for name in free if name not in ends], intake)
    numbers = [name for name in table.names if name not in (label, key, *times, *given, *ends)]
    amount, currency = _money(table, numbers, intake)
    free = [name for name in free if name not in (key, amount, currency)]
    entities, codes = find_entities(table, free, intake)
    if intake.options.entity_columns is not None:
        entities = [name for name in table.names if name in given]
    elif ends and not {*ends} & {label, key, *find_columns([table], "ignore_columns", intake)}:
        entities = [name for name in table.names if name in (*entities, *ends)]
    if not entities and intake.options.entity_columns is None:
        # Bare numbers, under names that say nothing. Without a time they may describe nodes.
        bare = [name for name in free if times and recurs(table.frame[name])][:MOST_ENTITIES]
        if entities := free if len(free) == 2 and not (key or bare) else bare:
            message = f"{listed(entities)} of {table.title} are taken to name things that recur."
            intake.warn("columns_guessed", f"{message} Set entity_columns to change that.")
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


def id_column(table: Table, free: list[str], intake: Intake) -> str | None:
    """A card's number is no id of a payment, even where no card has two yet."""
    if intake.options.id_column is not None:
        return table.find(intake.options.id_column)
    named = [
        name for name in free[:100] if roles.names_an_id(name) and not roles.names_a_thing(name)
    ]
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
