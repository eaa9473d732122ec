"""Columns of a large edge file that are converted as it streams past.

That uses every core while the text is still in the cache, and the text is never held whole. Each
conversion fails rather than change a value's meaning, and then the file is read as text.
"""

import re
from collections.abc import Container

import polars as pl

from steadygraph.ingest import roles
from steadygraph.ingest.columns.time_parts import is_zone_name
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.header import Row

_END_KEYS = frozenset(sum(roles.ENDS, ()))
_SMALL_WHOLE = re.compile(r"0|[1-9]\d{0,8}")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([ T])\d\d:\d\d:\d\d(Z?))?")


def conversions(
    names: list[str], rows: list[Row], typed: Container[str], intake: Intake
) -> list[pl.Expr]:
    """`rows` are a sample. The `typed` columns are not read as text in the first place."""
    found = []
    as_written = set(map(roles.key, roles.column_names(intake.options.categorical_columns)))
    columns = zip(*(row for row in rows if len(row) == len(names)), strict=True)
    for at, (name, cells) in enumerate(zip(names, columns, strict=False)):
        key, text = roles.key(name), pl.col(name)
        if name in typed or key in as_written or ":" in name:
            continue
        if (at < 2 or key in _END_KEYS) and all(map(_SMALL_WHOLE.fullmatch, cells)):
            # 007 and +7 are other ids than 7.
            plain = (text >= "1") | (text == "0") | text.is_null()
            found.append(pl.when(plain).then(text).otherwise(pl.lit("?")).cast(pl.Int32))
        elif (
            key in roles.TIME
            and not any(map(is_zone_name, names))  # That needs to know which times end in Z.
            and (first := _ISO.fullmatch(cells[0]))
            and all(map(_ISO.fullmatch, cells))
        ):
            clock = f"{first[1]}%H:%M:%S{first[2]}" if first[1] else ""
            found.append(text.str.to_datetime(f"%Y-%m-%d{clock}", time_unit="us", cache=False))
    return found
