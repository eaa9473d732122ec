"""Deciding what one feature column holds, and reading it as that."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.config.money import is_money
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import (
    are_floated_integers,
    clean,
    is_plain,
    is_text,
    parse_booleans,
    without_missing_words,
    without_point,
)
from steadygraph.graphs.wording import quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.dates import as_datetime, parse_dates
from steadygraph.ingest.columns.lists import parse_lists, read_list
from steadygraph.ingest.columns.numbers import parse_numbers
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

FEW_VALUES = 20
_NAMES = {"name", "title", "description", "desc", "email", "url", "notes", "comment", "text", "bio"}
_PROSE = re.compile("title|desc|note|comment|text|bio|summary|subject|headline|memo|message")
_HELD = {
    "number": "numbers",
    "date": "dates",
    "category": "categories",
    "tags": "lists of tags",
    "vector": "lists of numbers",
}
_DATED = re.compile(r"(?i)(^|[\W_])(date|datetime|timestamp)$|(?-i:[a-z]Date)$|_at$")
_PERSONAL = re.compile("name$|address|street|label")
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


@dataclass(frozen=True)
class TypedColumn:
    kind: str
    """number, boolean, vector, category, date, tags or text; or, left out: id, empty or other."""
    values: pl.Series | NDArray[np.float32] | None = None


def read_column(
    column: pl.Series, table: Table, intake: Intake, *, wanted: bool, categorical: bool
) -> TypedColumn:
    """`wanted` columns are kept even if they look like ids or prose."""
    dtype = column.dtype
    if dtype in (pl.List, pl.Array):
        as_tags = categorical or column.name in {table.declared.get("tags"), *table.texts}
        return _list_column(column, table, intake, as_tags)
    if dtype == pl.Duration:
        return TypedColumn("number", column.dt.total_milliseconds() / 1000)
    if not is_plain(column):
        return TypedColumn("other")
    if categorical:
        return _forced_categories(clean(column), table, intake)
    if dtype == pl.Boolean:
        return TypedColumn("boolean", column)
    if dtype.is_numeric():
        return _number_column(column.cast(pl.Float64) if dtype.is_decimal() else column, wanted)
    if dtype == pl.Datetime:
        return TypedColumn("date", as_datetime(column))
    if dtype == pl.Time:
        return TypedColumn("number", column.to_physical() / 1e9)
    return _text_column(clean(column), table, intake, wanted)


def read_as(kind: str, column: pl.Series, table: Table, intake: Intake) -> TypedColumn:
    """A column that adds to a stored one, whose kind it must have."""
    if not column.count():
        return TypedColumn("absent")
    if kind == "text":
        return read_prose(column, table)
    if is_text(column) and kind in ("number", "date"):
        text = without_missing_words(clean(column))
        values = (parse_dates if kind == "date" else parse_numbers)(text, table, intake)
        values = values if kind == "date" else values.fill_null(parse_booleans(text))
        bad, read = values.is_null() & text.is_not_null(), TypedColumn(kind, values)
    else:
        if kind == "category" and is_plain(column):
            text = clean(column)
            return TypedColumn(kind, without_point(text) if are_floated_integers(text) else text)
        read = read_column(column, table, intake, wanted=True, categorical=kind == "tags")
        if kind == "tags" and read.kind == "other" and column.dtype != pl.Struct:
            return TypedColumn("absent")  # only empty lists
        bad = column.is_not_null() & (read.kind.replace("boolean", "number") != kind)
    if bad.any():
        currency = intake.habit(table, column.name, "currency")
        held = f"amounts in {currency}" if currency else _HELD[kind]
        problem = f", but the graph holds {held} there. Correct or empty it."
        raise table.refuse(column, bad, problem, "invalid_number")
    return read


def read_prose(column: pl.Series, table: Table) -> TypedColumn:
    if not is_plain(column):
        raise InvalidInputError(
            f"Column {quote(column.name)} of {table.title} is in text_columns, but holds no text.",
            code="invalid_text",
        )
    return TypedColumn("text", clean(column))


def _list_column(column: pl.Series, table: Table, intake: Intake, as_tags: bool) -> TypedColumn:
    values = read_list(column, table, intake, as_tags=as_tags)
    if values is None:
        return TypedColumn("other")
    return TypedColumn("tags" if isinstance(values, pl.Series) else "vector", values)


def _forced_categories(text: pl.Series, table: Table, intake: Intake) -> TypedColumn:
    if text.count() and (lists := parse_lists(text)) is not None:
        return _list_column(lists, table, intake, as_tags=True)
    return TypedColumn("category", without_point(text) if are_floated_integers(text) else text)


def _number_column(numbers: pl.Series, wanted: bool) -> TypedColumn:
    if not wanted and roles.is_id_like(numbers.name):
        whole = not numbers.dtype.is_float() or (numbers == numbers.round()).all()
        if whole and numbers.n_unique() >= 0.9 * len(numbers):
            return TypedColumn("id")
    return TypedColumn("number", numbers)


def _text_column(text: pl.Series, table: Table, intake: Intake, wanted: bool) -> TypedColumn:
    present = without_missing_words(text)
    if not (count := present.count()):
        return TypedColumn("number", present.cast(pl.Float64))
    sample = present.drop_nulls()
    sample = sample.gather_every(max(1, count // 500))
    if are_booleans(sample) and are_booleans(present.drop_nulls()):
        return TypedColumn("boolean", parse_booleans(present))
    if parse_lists(sample) is not None and (lists := parse_lists(present)) is not None:
        return _list_column(lists, table, intake, as_tags=False)
    if sample.str.contains(r"\d|(?i:inf)").sum() * 2 > len(sample) and not are_codes(sample):
        numbers = parse_numbers(present, table, intake)
        money = not (wanted or _DATED.search(text.name)) and is_money(text.name, surely=True)
        if text.name not in table.texts and _fits(numbers, present, table, "a number", money):
            return _number_column(numbers, wanted)
        dates = parse_dates(present, table, intake)
        if _fits(dates, present, table, "a date", bool(_DATED.search(text.name)) and not wanted):
            return TypedColumn("date", dates)
    return TypedColumn("category", text) if wanted else _categories(text)


def are_booleans(words: pl.Series) -> bool:
    words = words.unique()
    lone_letter = len(words) == 1 and len(words[0]) == 1  # "F" alone is more likely a sex
    return not (lone_letter or words.is_in(["0", "1"]).all() or parse_booleans(words).has_nulls())


def are_codes(text: pl.Series) -> bool:
    """Postcodes and account numbers: digits alone, some of them with a leading zero."""
    return bool(text.str.contains(r"^\d+$").all() and text.str.contains(r"^0\d\d").any())


def _fits(parsed: pl.Series, text: pl.Series, table: Table, expected: str, named: bool) -> bool:
    """Whether all values parsed. If nearly all did, or the column is `named` as what is expected,
    the rest are faults, not categories."""
    bad = parsed.is_null() & text.is_not_null()
    if not bad.any():
        return True
    odd, count = text.filter(bad), text.count()
    kinds = parsed.n_unique() + odd.n_unique()
    graded = kinds <= FEW_VALUES and len(odd) >= 3 * odd.n_unique()  # such as 1, 2, "3+"
    nearly_all = parsed.count() * 2 > count and odd.n_unique() <= max(2, 0.05 * count)
    if (nearly_all or named) and not graded:
        advice = (
            f", which is not {expected}. Correct or empty it, or name the column in "
            "categorical_columns or ignore_columns."
        )
        raise table.refuse(text, bad, advice, "invalid_number")
    return False


def _categories(text: pl.Series) -> TypedColumn:
    values = text.drop_nulls()
    count, distinct = len(values), values.n_unique()
    named = roles.is_id_like(text.name) or roles.key(text.name) in _NAMES
    wordy = values.head(1000).str.count_matches(" ").sum() >= 4 * min(count, 1000)
    serial = distinct == count and count >= (4 if values.str.contains(r"[\d@]").all() else 8)
    if distinct > count / 2 and (distinct > FEW_VALUES or named or wordy or serial):
        return (
            TypedColumn("text", text)
            if wordy or _are_titles(values.head(1000))
            else TypedColumn("id")
        )
    return TypedColumn("category", text)


def _are_titles(values: pl.Series) -> bool:
    """A few words each, or a script without spaces. Two words are more often someone's name."""
    key = roles.key(values.name)
    if roles.is_id_like(values.name) or _PERSONAL.search(key):
        return False
    words = int(values.str.count_matches(r"(^|\s)\p{L}{2}").sum()) / len(values)
    words += int(values.str.count_matches(_UNSPACED).sum()) / len(values) / 2
    return words >= (1.5 if _PROSE.search(key) else 2.5)
