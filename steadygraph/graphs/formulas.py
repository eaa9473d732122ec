"""Keeps text in a CSV file from running as a spreadsheet's formula, and reads such text back."""

import polars as pl

_FORMULA_START = r"(\s*[=+\-@＝＋－＠]|[\t\r\n])"
_PLAIN_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def guarded(frame: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String)
    risky = text.str.contains(f"^{_FORMULA_START}") & ~text.str.contains(_PLAIN_NUMBER)
    return frame.with_columns(pl.when(risky).then("'" + text).otherwise(text).name.keep())


def unguarded(text: pl.Series) -> pl.Series:
    return text.str.replace(f"^'{_FORMULA_START}", "$1")
