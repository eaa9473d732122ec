"""Node ids: always text, never numbers that could be rounded or lose a zero."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import are_integers, as_text, clean, is_plain, without, without_point
from steadygraph.graphs.values import LARGEST_EXACT_FLOAT, PADDING
from steadygraph.graphs.wording import quote
from steadygraph.ingest.columns.lookup import positions_in
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

_ROUNDED = r"^\d(([.,]\d+)?E\+\d\d|([.,]\d{1,9})?e\+(1[2-9]|[2-9]\d))$"
"""As a spreadsheet or R shortens a long number. R's 1e+05 has lost nothing."""
_WRITTEN_BY_R = r"^-?\d(\.\d+)?e\+\d\d$"
_CODES = (
    r"(0x|\\x)[\da-f]{8,}|[\da-f]{32,}",  # addresses and hashes
    r"(urn:uuid:|\{)?[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\}?",
    r"[\da-f]{2}([:-][\da-f]{2}){5}",  # MAC addresses
    r"(?-i:(bc|ltc)1[02-9ac-hj-np-z]{30,}|(BC|LTC)1[02-9AC-HJ-NP-Z]{30,})",  # bech32
    r"(iban:? ?)?[a-z]{2} ?\d\d([ .-]?[a-z\d]){4,12}([ .-]?\d){7}([ .-]?[a-z\d]){0,19}",
    r"\d{4}([ -][\d*x]{4}){2,3}[ -]\d{1,4}|\d{4}[ -]\d{6}[ -]\d{4,5}",  # cards
    r"\+\d([ ().-]{0,2}\d){7,14}|\(?\d{3}\)?[ .-]?\d{3}[ .-]\d{4}",  # phones
    r"\d{3}-\d\d-\d{4}|\d{3}\.\d{3}\.\d{3}-\d\d",  # SSN and CPF
)
_CODE = "^(?:[^:]*:)?(?i-u:{})$".format("|".join(_CODES))
"""Ids whose form says that case and grouping mean nothing, perhaps after their id space."""
_GROUPING = r"^(0x|urn:uuid:|iban)|:0x|\\x|[ (){}.:-]"
_EMAIL = r"^[^@\s]+@[^@\s]+$"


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
        way_out = "remove a row that is no data" if role == "id" else "set unknown_nodes=drop"
        problem = f", but every row needs its {role}. Fill it in, or {way_out}."
        raise table.refuse(without(text, blank), blank, problem, "missing_id")
    if (rounded := text.str.contains(_ROUNDED)).any():
        problem = ": a spreadsheet has rounded this id. Format the column as text and export again."
        raise table.refuse(text, rounded, problem, "invalid_id")
    return text


def identities(text: pl.Series) -> pl.Series:
    """The same for every spelling of one id. Any other id, such as base58, is its own."""
    if text.str.contains(r"[^\x00-\x7f]").any():  # Accents apart, and no-break spaces.
        text = text.str.normalize("NFC").str.replace_all(r"\p{Zs}", " ")
    coded = text.str.contains(_CODE).fill_null(False)
    if not (folded := coded | text.str.contains(_EMAIL).fill_null(False)).any():
        return text
    lower = text.str.to_lowercase()
    return lower.str.replace_all(_GROUPING, "").zip_with(coded, lower.zip_with(folded, text))


def in_one_spelling(text: pl.Series) -> pl.Series:
    """An id that is spelt in several ways gets the shortest, whatever the order of the rows."""
    keys = identities(text)
    if keys is text or keys.n_unique() == text.n_unique():
        return text
    name = pl.col("name")
    shortest = name.sort_by(name.str.len_bytes(), name).first().over("key")
    return pl.DataFrame({"name": text, "key": keys}).select(shortest.alias(text.name)).to_series()


def without_float_points(text: pl.Series, table: Table, intake: Intake) -> pl.Series:
    """Whole numbers that a float type wrote as 12.0 or 1e+05, in their digits."""
    if not are_integers(_whole(text.head(100))) or not text.str.contains_any(list(".,+")).any():
        return text
    whole = _whole(text)
    if not are_integers(whole) or whole.equals(text):
        return text
    if len(short := text.filter(text.str.contains(r"^\d(\.\d{1,5})?e\+"))):
        intake.warn(
            "float_ids",
            f"Column {quote(text.name)} of {table.title} has ids such as {short.sort()[0]}, which "
            "were read as whole numbers. Export the ids as text if digits were lost.",
        )
    return whole


def _whole(text: pl.Series) -> pl.Series:
    if (short := text.str.contains(_WRITTEN_BY_R).fill_null(False)).any():
        text = as_text(text.cast(pl.Float64, strict=False)).zip_with(short, text)
    return without_point(text)


def shapes_of(text: pl.Series) -> pl.Series:
    return text.str.replace_all(r"\d+", "0")


def locate(names: pl.Series, ids: pl.Series) -> NDArray[np.int32]:
    """Each name's position among distinct ids, or -1."""
    positions = positions_in(names, ids)
    if not (len(ids) and len(unmatched := np.flatnonzero(positions < 0))):
        return positions
    rest = names.gather(unmatched)
    loose_names, loose_ids = loosely(rest), loosely(ids)
    if loose_names is not rest or loose_ids is not ids:
        # Nodes that differ only in spelling, as 1 and 1.0 do, must be named exactly.
        clear = np.flatnonzero(loose_ids.is_unique())
        positions[unmatched] = np.append(clear, -1)[positions_in(loose_names, loose_ids[clear])]
    return positions


def share_found(names: pl.Series, ids: pl.Series) -> float:
    """How many of a sample of the names are among the ids; neither need be distinct or text."""
    if not is_plain(names) or not is_plain(ids) or not len(names):
        return 0.0
    sample = loosely(names.gather_every(max(1, len(names) // 2000)))
    return float(sample.is_in(loosely(ids).implode()).sum()) / len(sample)


def loosely(column: pl.Series) -> pl.Series:
    """What is compared when names are not the ids as written. A spreadsheet's ' is no part."""
    is_text = column.dtype == pl.String and not column.has_nulls()
    if is_text and not column.str.contains("[^0-9]").any():  # The usual case, in one pass.
        return column
    if not is_text or column.str.contains(r"[^!-~]|[.,+']").any():
        column = _whole(clean(column).str.replace(r"^'(.+?)'?$", "$1")).fill_null("")
    return identities(column)


def duplicate_error(ids: pl.Series, table: Table) -> InvalidInputError:
    repeats = (~ids.is_first_distinct()).arg_true()
    first = (ids == ids[repeats[0]]).arg_true()[0]
    others = f" {len(repeats) - 1:,} more rows repeat an id." if len(repeats) > 1 else ""
    return InvalidInputError(
        f"The id {quote(ids[first])} is on both {table.place(first)} and {table.where(repeats[0])}."
        f"{others} Give each node one row, or set id_column if {quote(ids.name)} is not the id.",
        code="duplicate_id",
    )
