"""Node ids: always text, never numbers that could be rounded or lose a zero."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import (
    are_integers,
    as_text,
    clean,
    is_plain,
    without,
    without_point,
)
from steadygraph.graphs.values import LARGEST_EXACT_FLOAT, PADDING
from steadygraph.graphs.wording import quote
from steadygraph.ingest.columns.lookup import positions_in
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

_SPREADSHEET_ROUNDED = r"^\d[.,]\d+E\+\d\d$"
_WRITTEN_BY_R = r"^-?\d(\.\d+)?e\+\d\d$"


def id_text(table: Table, name: str, role: str) -> pl.Series:
    """The column as text, refused unless every row has an id. `role` is id, source or target."""
    column = table.frame[name]
    if not is_plain(column) or column.dtype == pl.Boolean:
        problem = f", but the {role} must be text or a whole number."
        raise table.refuse(
            column, column.is_not_null() | column.is_null().all(), problem, "invalid_id"
        )
    if column.dtype.is_float():
        exact = 2**24 if column.dtype == pl.Float32 else LARGEST_EXACT_FLOAT
        if (rounded := column.fill_nan(None).abs() > exact).any():
            problem = ", a float too large to have kept every digit. Export the ids as text."
            raise table.refuse(column, rounded, problem, "invalid_id")
    text = as_text(column)
    if table.typed_by_hand and text.str.contains_any(list(PADDING)).any():
        text = text.str.strip_chars(PADDING)
    if (blank := (text == "").fill_null(True)).any():
        problem = f", but every row needs its {role}. Fill it in, or remove a row that is no data."
        raise table.refuse(without(text, blank), blank, problem, "missing_id")
    if (rounded := text.head(1000).str.contains(_SPREADSHEET_ROUNDED)).any():
        problem = ": a spreadsheet has rounded this id. Format the column as text and export again."
        raise table.refuse(text, rounded, problem, "invalid_id")
    return text


def without_float_points(text: pl.Series, table: Table, intake: Intake) -> pl.Series:
    """Whole numbers that a float type wrote as 12.0 or 1e+05, in their digits."""
    if not are_integers(_whole(text.head(100))) or not text.str.contains_any(list(".,+")).any():
        return text
    whole = _whole(text)
    if not are_integers(whole) or whole.equals(text):
        return text
    intake.warn(
        "float_ids",
        f"Column {quote(text.name)} of {table.title} has ids such as "
        f"{text.filter(text != whole).sort()[0]}, which were read as whole numbers.",
    )
    return whole


def _whole(text: pl.Series) -> pl.Series:
    if (short := text.str.contains(_WRITTEN_BY_R).fill_null(False)).any():
        text = as_text(text.cast(pl.Float64, strict=False)).zip_with(short, text)
    return without_point(text)


def shapes_of(text: pl.Series) -> pl.Series:
    return text.str.replace_all(r"\d+", "0")


def locate_noting_floats(
    columns: list[pl.Series], ids: pl.Series, table: Table, intake: Intake
) -> list[NDArray[np.int32]]:
    """As `locate`, with a warning if a name such as "12.0" is taken for the id "12".

    The columns are looked up together, as most of the time goes into going through `ids`."""
    names = pl.concat([column.rename("id") for column in columns])
    positions = positions_in(names, ids)
    loose = positions < 0
    if len(ids) and len(unmatched := np.flatnonzero(loose)):
        positions[unmatched] = _loose_positions(names.gather(unmatched), ids)
    cuts = np.cumsum([len(column) for column in columns[:-1]], dtype=int)
    for column, own in zip(columns, np.split(loose & (positions >= 0), cuts), strict=True):
        without_float_points(column.filter(own), table, intake)
    return np.split(positions, cuts)


def locate(names: pl.Series, ids: pl.Series) -> NDArray[np.int32]:
    """Each name's position among distinct ids, or -1."""
    positions = positions_in(names, ids)
    if len(ids) and len(unmatched := np.flatnonzero(positions < 0)):
        positions[unmatched] = _loose_positions(names.gather(unmatched), ids)
    return positions


def _loose_positions(names: pl.Series, ids: pl.Series) -> NDArray[np.int32]:
    """Of names that are not among the ids as they are written."""
    loose_names, loose_ids = _loosely(names), _loosely(ids)
    if (loose_names is names) if loose_ids is ids else loose_ids.n_unique() < len(ids):
        return np.full(len(names), -1, np.int32)
    return positions_in(loose_names, loose_ids)


def share_found(names: pl.Series, ids: pl.Series) -> float:
    """How many of a sample of the names are among the ids; neither need be distinct or text."""
    if not is_plain(names) or not is_plain(ids) or not len(names):
        return 0.0
    sample = _loosely(names.gather_every(max(1, len(names) // 2000)))
    return float(sample.is_in(_loosely(ids).implode()).sum()) / len(sample)


def _loosely(text: pl.Series) -> pl.Series:
    if (
        text.dtype == pl.String
        and not text.has_nulls()
        and not text.str.contains(r"[^!-~]|[.,+]").any()
    ):
        return text
    return _whole(clean(text)).fill_null("")


def duplicate_error(ids: pl.Series, table: Table) -> InvalidInputError:
    repeats = (~ids.is_first_distinct()).arg_true()
    first = (ids == ids[repeats[0]]).arg_true()[0]
    others = f" {len(repeats) - 1:,} more rows repeat an id." if len(repeats) > 1 else ""
    return InvalidInputError(
        f"The id {quote(ids[first])} is on both {table.place(first)} and {table.where(repeats[0])}."
        f"{others} Give each node one row, or set id_column if {quote(ids.name)} is not the id.",
        code="duplicate_id",
    )
