"""A column's cells as text, read alike in an upload and by a stored model."""

import polars as pl

from steadygraph.graphs.values import (
    FALSE_WORDS,
    LARGEST_EXACT_FLOAT,
    MISSING_WORDS,
    PADDING,
    TRUE_WORDS,
    text_of,
)

_BOOLEANS = dict.fromkeys(TRUE_WORDS | {"1"}, 1.0) | dict.fromkeys(FALSE_WORDS | {"0"}, 0.0)
_WHOLE_WITH_POINT = r"^(-?\d+)[.,]0+$"
_SAVED_BY_NUMPY = r"^-?\d\.\d{6,}e\+\d\d$"


def is_plain(column: pl.Series) -> bool:
    """Whether the column holds single values that can be written as text."""
    return not column.dtype.is_nested() and column.dtype not in (pl.Object, pl.Duration)


def is_text(column: pl.Series) -> bool:
    """Parquet's text may be held as categories, which `as_text` undoes."""
    return column.dtype in (pl.String, pl.Categorical)


def as_text(column: pl.Series) -> pl.Series:
    """Exactly as written; a typed 12.0 is "12", and bytes that are not UTF-8 are hexadecimal."""
    if not is_plain(column):
        return pl.Series(column.name, map(text_of, column.to_list()), pl.String)
    if column.dtype == pl.Binary:
        try:
            return column.cast(pl.String)
        except pl.exceptions.PolarsError:
            return column.bin.encode("hex")
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = (column == column.round()) & (column.abs() <= LARGEST_EXACT_FLOAT)
        digits = column.cast(pl.Int64, strict=False).cast(pl.String)
        return digits.zip_with(whole.fill_null(False), column.cast(pl.String))
    return (
        without_point(column.cast(pl.String))
        if column.dtype.is_decimal()
        else column.cast(pl.String)
    )


def clean(column: pl.Series) -> pl.Series:
    """Text without padding, with accents composed, and null where it is blank."""
    text = as_text(column).str.strip_chars(PADDING)
    if text.str.contains(r"[^\x00-\x7f]").any():
        text = text.str.normalize("NFC")
    return without(text, text == "")


def without(column: pl.Series, unwanted: pl.Series) -> pl.Series:
    unwanted = unwanted.fill_null(False)
    return column.zip_with(~unwanted, column.clear(len(column))) if unwanted.any() else column


def without_missing_words(text: pl.Series) -> pl.Series:
    return without(text, text.str.to_lowercase().is_in(MISSING_WORDS))


def without_point(text: pl.Series) -> pl.Series:
    """Undo what a float column does to whole numbers: "12.0" and "1.200000e+01" become "12"."""
    if (saved := text.str.contains(_SAVED_BY_NUMPY).fill_null(False)).any():
        text = as_text(text.cast(pl.Float64, strict=False)).zip_with(saved, text)
    return text.str.replace(_WHOLE_WITH_POINT, "${1}")


def are_floated_integers(text: pl.Series) -> bool:
    """Whether all values are whole numbers and some have a ".0". Beside "1.1", "1.0" stays."""
    head = text.head(100)
    if not are_integers(without_point(head)):
        return False
    changed = text.str.ends_with(".0").any() or not without_point(head).equals(head)
    return changed and are_integers(without_point(text))


def are_integers(text: pl.Series) -> bool:
    return text.str.contains(r"^-?\d+$").all()


def parse_booleans(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().replace_strict(_BOOLEANS, default=None, return_dtype=pl.Float64)
