"""List columns: a vector of numbers, or a set of tags."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain, without, without_missing_words
from steadygraph.graphs.wording import counted, quote
from steadygraph.ingest import roles
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

_QUOTED_OR_BARE = r"""'[^']*'|"[^"]*"|[^,;\s][^,;]*"""
_NUMBER = r"(-?(0|[1-9]\d*)(\.\d*)?([eE][-+]?\d+)?|nan)"
_ONE_VALUE = (
    r"^-?([^,;| ]+|[\d.]+,\d+|\d{1,3}(,\d{2,3})*,\d{3}(\.\d*)?|\d{1,3}( \d{3})+([.,]\d+)?"
    r"|\d{4}( \d{4}){2,}|\d{4} \d\d \d\d|(\d )?\d{3} \d{3} \d{4})$"
)
_FEWEST_TO_DOUBT = 8


def parse_lists(text: pl.Series) -> pl.Series | None:
    """Lists as pandas, NumPy and PostgreSQL write them into a CSV cell, or bare numbers."""
    if not text.str.contains(r"(?s)^(\[.*\]|\{[^:]*\})$").all():
        return _bare_numbers(text)
    inner = text.str.slice(1).str.head(-1)
    worded = inner.str.replace_all(r"(?i)nan|none|null|inf|\de", "").str.contains(r"[\p{L}'\"]")
    items = inner.str.extract_all(_QUOTED_OR_BARE if worded.any() else r"[^,;\s]+")
    return items.list.eval(pl.element().str.strip_chars().str.strip_chars("'\""))


def _bare_numbers(text: pl.Series) -> pl.Series | None:
    """`0,1,0,1` or `3 17 40`, unless most cells could be one number, or a card or phone number."""
    if roles.is_id_like(text.name) or not text.head(100).str.contains(r"\d[,;| ]").any():
        return None
    if 2 * text.str.contains(_ONE_VALUE).sum() > text.count():
        return None
    for mark in (", ?", "; ?", r" ?\| ?", " +"):
        if text.str.contains(rf"^{_NUMBER}({mark}{_NUMBER})*$").all():
            return text.str.extract_all(r"[^,;| ]+")
    return None


def read_list(
    column: pl.Series, table: Table, intake: Intake, *, as_tags: bool
) -> NDArray[np.float32] | pl.Series | None:
    """A matrix, or tags as lists of text, or None if the lists hold nothing usable."""
    if column.dtype == pl.Array:
        column = column.arr.to_list()
    lengths = column.list.len()
    items = column.filter(lengths > 0).explode()
    if not len(items) or not is_plain(items):
        return None
    is_vector = column.name == "features" and not as_tags
    numbers = None if as_tags else _numbers(items)
    usual = int(lengths.drop_nulls().mode().max())  # type: ignore[arg-type]
    ragged = lengths != usual
    if numbers is None and is_vector:
        raise _not_numbers(column, items, lengths, table)
    # Whole numbers in lists of many lengths are codes; a few odd lengths are a fault.
    if numbers is None:
        return _tags(column, items, lengths)
    if ragged.sum() > max(0.1 * len(column), is_vector) and _are_codes(numbers, column, is_vector):
        intake.warn(
            "columns_guessed",
            f"The lists in {quote(column.name)} of {table.title} differ in length, so their "
            "numbers are read as indices or codes. If they are vectors, give all the same length.",
        )
        return _tags(column, items, lengths)
    if ragged.any():
        row, sound = ragged.arg_true()[0], (~ragged).arg_true()[0]
        raise InvalidInputError(
            f"{quote(column.name)} has {counted(lengths[row], 'value')} on {table.where(row)}, but "
            f"{usual:,} on {table.place(sound)}. Give all the same length, with null for a missing "
            f"value; if they are indices or codes, set categorical_columns={column.name}.",
            code="ragged_features",
        )
    if usual > 1 and column.count() >= _FEWEST_TO_DOUBT and _all_rise(numbers, usual):
        intake.warn(
            "columns_guessed",
            f"The lists in {quote(column.name)} of {table.title} are read as vectors. If they are "
            f"the indices of each node's features, set categorical_columns={column.name}.",
        )
    intake.check("features", usual, table.title)
    intake.check("expanded_bytes", 4 * usual * len(column), table.title)
    matrix = np.full((len(column), usual), np.nan, np.float32)
    matrix[column.is_not_null().to_numpy()] = numbers.cast(pl.Float32).to_numpy().reshape(-1, usual)
    return matrix


def _numbers(items: pl.Series) -> pl.Series | None:
    if items.dtype.is_numeric() or items.dtype == pl.Boolean:
        return items if items.dtype.is_float() else items.cast(pl.Float64)
    text = without_missing_words(clean(items)).replace({"true": "1", "false": "0"})
    numbers = text.cast(pl.Float64, strict=False)
    return numbers if 0 < numbers.count() == text.count() else None


def _are_codes(numbers: pl.Series, column: pl.Series, strictly: bool) -> bool:
    """Indices never repeat within a list, and other codes seldom."""
    distinct = column.list.n_unique().sum() / len(numbers)
    return bool((numbers == numbers.round()).all() and distinct > (0.99 if strictly else 0.8))


def _all_rise(numbers: pl.Series, width: int) -> bool:
    """Whether the first lists are whole numbers in rising order, as indices are written."""
    rows = numbers.head(1000 * width).to_numpy().reshape(-1, width)
    return bool(
        (rows == rows.round()).all() and (rows[:, 1:] > rows[:, :-1]).all() and rows.min() >= 0
    )


def _owners(lengths: pl.Series) -> NDArray[np.int64]:
    return np.repeat(np.arange(len(lengths)), lengths.fill_null(0).to_numpy().astype(np.int64))


def _tags(column: pl.Series, items: pl.Series, lengths: pl.Series) -> pl.Series:
    tagged = pl.DataFrame({"row": _owners(lengths), "tag": clean(items)}).drop_nulls()
    rows = pl.DataFrame({"row": np.arange(len(column))})
    grouped = rows.join(tagged.group_by("row").agg("tag"), "row", "left", maintain_order="left")
    return without(grouped["tag"].fill_null([]), column.is_null()).rename(column.name)


def _not_numbers(
    column: pl.Series, items: pl.Series, lengths: pl.Series, table: Table
) -> InvalidInputError:
    text = without_missing_words(clean(items))
    bad = (text.cast(pl.Float64, strict=False).is_null() & text.is_not_null()).arg_max() or 0
    return InvalidInputError(
        f"{quote(column.name)} on {table.where(_owners(lengths)[bad])} holds {quote(items[bad])}, "
        "which is not a number. Give text a field of its own, and use null for a missing value.",
        code="invalid_number",
    )
