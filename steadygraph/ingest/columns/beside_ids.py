"""What the columns beside the ids of a `labels` part are: the classes, a remark, or a time."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain, without_missing_words
from steadygraph.graphs.edges import EdgeRows
from steadygraph.graphs.meaning import answer, meaning, words_of
from steadygraph.graphs.schema import Schema
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.choices import Choices
from steadygraph.ingest.columns.ids import share_found
from steadygraph.ingest.columns.measures import measure_of
from steadygraph.ingest.columns.numbers import parse_amounts
from steadygraph.ingest.columns.time_parts import TimeParts
from steadygraph.ingest.columns.type_and_time import read_times
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table


def _any_word(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b({words})s?\b")


_KIND = _any_word("(fraud|scam|sub)?(type|kind|category)|typology|scheme|pattern|method|reason")
_ONLY_OF_FRAUD = _any_word("typology|modus|scheme")
_OF_A_CASE = _any_word(
    "reason|note|comment|remark|descr\\w*|analyst|reviewer|investigator|by|name|case|ticket|ref\\w*"
    "|amount|loss|lost|score|source|origin|priority|severity|confidence|team|country|currency|rule"
    "|channel|branch|product|reported|active|closed|recovered|(account|customer|entity) type"
)
_ENDS_AS_CLASSES = re.compile(r"(outcome|verdict|(label|class)( name)?)$")
_STAGE = _any_word(
    "open|closed|new|(in)?active|pending|confirmed|reported|resolved|frozen|suspended|review"
    "|escalated|investigat\\w+"
)
_LIST = _any_word("known|\\w*list|case|bad")
_WHEN_FOUND = _any_word("found|reported|report|detected|confirmed|flagged|labell?ed|label|known")
_WHEN_A_CASE = _any_word("found|reported|detected|labell?ed|label|fraud|chargeback|disputed?")
_WHEN = _any_word("(at|on)$|when|since|date|time|timestamp|ts|day|week|month|step|period")
_NOT_WHEN_FOUND = _any_word("birth|dob|opened|opening|expiry|expires|per|count")
_FEW = 10


@dataclass(frozen=True)
class _Column:
    name: str
    title: str
    """The name as separate words."""
    is_flag: bool
    """Whether it holds only yes and no."""
    senses: list[bool | None]
    """What its commonest values mean."""
    values: str
    """Those values, in one lower-case text."""
    repeats: bool
    """Whether its values are few enough to be classes."""

    @classmethod
    def of(cls, column: pl.Series) -> "_Column":
        cells = clean(column).rename("cell")
        counts = without_missing_words(cells).drop_nulls().value_counts().sort("count", "cell")
        values, title = counts["cell"].tail(50), " ".join(words_of(column.name))
        is_flag = len(values) > 0 and all(answer(value) is not None for value in values)
        told = [meaning(value) if answer(value) is None else None for value in values]
        if meaning(column.name) and not is_flag and (cells.str.to_lowercase() == "none").any():
            told.append(False)  # A fraud_type of "none" is no fraud.
        repeats = len(counts) <= max(_FEW, cells.count() // 2)
        return cls(column.name, title, is_flag, told, " ".join(values).lower(), repeats)

    @property
    def holds_kinds(self) -> bool:
        """Whether it says what kind of case each is, as fraud_type does."""
        if False in self.senses or self.is_flag:
            return False
        if (meaning(self.name) and _KIND.search(self.title)) or _ONLY_OF_FRAUD.search(self.title):
            return True
        return 2 * self.senses.count(True) > len(self.senses)

    @property
    def is_of_a_case(self) -> bool:
        is_outcome = roles.is_outcome(self.name)
        if _ENDS_AS_CLASSES.search(self.title) or (is_outcome and self.is_flag):
            return False
        return bool(
            _OF_A_CASE.search(self.title) or (_STAGE.search(self.values) and not is_outcome)
        )


def remark_column(table: Table, names: list[str]) -> str | None:
    """The column that best says what kind of case each is, if any does."""
    ranks = {
        column.name: (column.holds_kinds, bool(_KIND.search(column.title)), not column.is_of_a_case)
        for column in _columns(table, names)
    }
    return max(
        (name for name in ranks if any(ranks[name][:2])), key=ranks.__getitem__, default=None
    )


def _columns(table: Table, names: list[str]) -> list[_Column]:
    return [_Column.of(table.frame[name]) for name in names if is_plain(table.frame[name])]


def class_column(
    table: Table,
    names: list[str],
    has_every_node: bool,
    edges: Callable[[], list[EdgeRows]],
    intake: Intake,
) -> str | None:
    """None if all the table's ids are positives."""
    columns = _columns(table, names)
    kinds = [column for column in columns if column.holds_kinds]
    rest = [
        column
        for column in columns
        if column.repeats and column not in kinds
        if column.is_flag or not _is_time(table.frame[column.name], table, intake)
    ]
    free = [column for column in rest if not column.is_of_a_case]
    # A column of verdicts that nobody has filled in must not make every id a positive.
    outcomes = [column for column in free if roles.is_outcome(column.name)]
    flags = [column for column in free if column.is_flag]
    is_full = any(not clean(table.frame[column.name]).has_nulls() for column in kinds)
    sure = (
        [column for column in outcomes if column in flags]
        or [column for column in rest if True in column.senses and False in column.senses]
        or outcomes
        or [column for column in flags if meaning(column.name) is not None and not is_full]
    )
    unsure = [
        column
        for column in free
        if column in flags
        or (column.senses and not _is_in_edges(table.frame[column.name], intake.schema, edges))
    ]
    doubts = [
        column for column in rest if False in column.senses or (column in unsure and not kinds)
    ]
    is_named_so = meaning(table.name) and _LIST.search(" ".join(words_of(table.name)))
    if has_every_node and not kinds:  # Not every node can be a case.
        unsure = unsure or [column for column in rest if len(column.senses) > 1]
    elif kinds or is_named_so or any(_OF_A_CASE.search(column.title) for column in columns):
        # Beside such signs of a list of cases, only what could say "no" is taken for classes.
        unsure = [c for c in unsure if not is_full and (c in flags or False in c.senses)]
    found = [column.name for column in sure or unsure]
    if found[1:]:
        raise InvalidInputError(
            f"Any of {listed(found)} in {table.title} could hold the classes. Set "
            "label_column; if all its ids are positives, send only their column.",
            code="invalid_label",
        )
    if found and not sure:
        intake.warn(
            "columns_guessed",
            f"Read column {quote(found[0])} of {table.title} as the classes. Set label_column to "
            "confirm it; if all the file's ids are positives, name it in ignore_columns.",
        )
    elif not found and doubts:
        intake.warn(
            "columns_guessed",
            f"Read all the ids of {table.title} as positives. If column {quote(doubts[0].name)} "
            "holds their classes, set label_column.",
        )
    return next(iter(found), None)


def _is_in_edges(column: pl.Series, schema: Schema, edges: Callable[[], list[EdgeRows]]) -> bool:
    """Whether edges have such a column with such values, as From Bank is to Bank."""
    key, values = roles.key(column.name), clean(column).drop_nulls().unique()
    for rows in (
        edges() if key and any(key in roles.key(name) for name in schema.edges.kinds) else ()
    ):
        named = {name: own.names for name, own in rows.categories.items()}
        for name, own in (named | rows.numbers | rows.unused.to_dict()).items():
            if key in roles.key(name) and share_found(values, pl.Series(own).unique()) > 0.5:
                return True
    return False


def read_label_times(
    table: Table, names: list[str], dated: bool | None, intake: Intake
) -> tuple[str, NDArray[np.float64], bool] | None:
    """When each label became known: the column, its values, and whether they are dates.

    `dated` is that of the labels so far. Edges may have dates where labels have day numbers."""
    titles = {name: " ".join(words_of(name)) for name in names if is_plain(table.frame[name])}
    guesses = [
        name
        for name, title in titles.items()
        if not _NOT_WHEN_FOUND.search(title)
        and (
            _is_time(table.frame[name], table, intake)
            or (not _OF_A_CASE.search(title) and _is_within(table.frame[name], intake.schema))
        )
    ]
    guesses.sort(key=lambda name: not _WHEN_FOUND.search(titles[name]))
    times = read_times(table, "label_time_column", guesses, names, replace(intake, dated=dated))
    if times is None:
        lost = [n for n in guesses if _WHEN_FOUND.search(titles[n]) and table.frame[n].count()]
        if lost and dated is None:  # A clash with earlier labels' unit has had its own warning.
            intake.warn(
                "time_unused",
                f"Column {quote(lost[0])} of {table.title} is not read as the labels' time: it "
                "holds something other than dates or numbers. Correct those cells, or empty them.",
            )
        return None
    missing = int(np.isnan(times.read.values).sum())
    kind = "date" if times.dated else "number"
    intake.record(table, times.column, "label_time", kind, missing=missing)
    if (faults := times.read.faults) is not None:
        row = faults.is_not_null().arg_true()[0]
        intake.warn(
            "unreadable_values",
            f"Column {quote(times.column)} on {table.where(row)} is {quote(faults[row])}, which is "
            f"not a {kind}. Such labels ({faults.count():,}) count, without a time.",
        )
    return times.column, times.read.values, times.dated


def own_label_times(table: Table, labels: pl.Series, choices: Choices) -> list[str]:
    """The columns of a table of nodes or events that may say when its labels became known: the one
    that is named, or a date such as `chargeback_date` that only one class has."""
    intake = choices.intake
    given = intake.options.label_time_column
    if named := [given] if given else intake.schema.nodes.named("label_time"):
        return [name for name in map(table.find, named) if name]
    titles = {
        name: " ".join(words_of(name)) for name in table.names if choices.is_free(table, name)
    }
    return [
        name
        for name, title in titles.items()
        if _WHEN.search(title) and _WHEN_A_CASE.search(title) and not intake.appending
        if TimeParts(table, intake).dates(name) is not None
        if (dated := labels.filter(clean(table.frame[name]).is_not_null())).n_unique() == 1
        if 0 < dated.count() < len(labels)
    ]


def read_chances(table: Table, name: str, intake: Intake) -> NDArray[np.float64]:
    """The `selection_column`. A chance of 0 is that of a node that nobody reviewed."""
    text = without_missing_words(clean(table.frame[name]))
    numbers, _ = parse_amounts(text.str.strip_chars("% "), table, intake)
    numbers = numbers / (1 + 99 * text.str.ends_with("%").cast(pl.Float64))
    if (wrong := text.is_not_null() & ~numbers.is_between(0, 1).fill_null(False)).any():
        problem = ", which is no chance from 0 to 1, such as 0.03 or 3%. Correct or empty it."
        raise table.refuse(text, wrong, problem, "invalid_number")
    return numbers.replace(0, None).to_numpy()


def _is_time(column: pl.Series, table: Table, intake: Intake) -> bool:
    title, values = " ".join(words_of(column.name)), clean(column).drop_nulls()
    # Under a name such as `detected`, long numbers are dates, where 0 and 1 are an answer.
    is_named_so = _WHEN.search(title) or (
        _WHEN_FOUND.search(title) and len(values) and values.str.contains(r"^\d{5}").all()
    )
    return bool(is_named_so) or measure_of(column, table, intake) == "date"


def _is_within(column: pl.Series, schema: Schema) -> bool:
    """Whether it holds many numbers, all in the span of the edges' times, whatever its name."""
    values = clean(column).drop_nulls().cast(pl.Float64, strict=False)
    if values.has_nulls() or values.n_unique() <= _FEW or roles.is_id_like(column.name):
        return False
    return schema.period is not None and values.is_between(*schema.period).all()
