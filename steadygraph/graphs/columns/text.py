"""Columns as text."""

import polars as pl

from steadygraph.graphs.values import LARGEST_EXACT_FLOAT, MISSING_WORDS, PADDING

_WHOLE_WITH_POINT = r"^(-?\d+)[.,]0+$"


def is_plain(column: pl.Series) -> bool:
    """Whether the column holds single values that can be written as text."""
    return not column.dtype.is_nested() and column.dtype not in (pl.Object, pl.Duration)


def as_text(column: pl.Series) -> pl.Series:
    """Exactly as written; a typed 12.0 is "12", and bytes that are not UTF-8 are hexadecimal."""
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
    """Undo what a float column does to whole numbers: "12.0" becomes "12"."""
    return text.str.replace(_WHOLE_WITH_POINT, "${1}")


def are_floated_integers(text: pl.Series) -> bool:
    """Whether all values are whole numbers and some have a ".0". Beside "1.1", "1.0" stays."""
    return bool(
        (text.str.ends_with(".0").any() or text.head(100).str.contains(_WHOLE_WITH_POINT).any())
        and text.str.contains(r"^-?\d+([.,]0+)?$").all()
    )
