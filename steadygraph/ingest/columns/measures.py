"""Long columns as numbers, dates or categories, without refusing any cell."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.cells import (
    are_floated_integers,
    as_text,
    clean,
    parse_booleans,
    without,
    without_missing_words,
    without_point,
)
from steadygraph.graphs.chunks import chunks
from steadygraph.graphs.edges import NO_CATEGORY, Categories
from steadygraph.graphs.values import LARGEST_NUMBER
from steadygraph.ingest.columns.dates import as_datetime, parse_dates
from steadygraph.ingest.columns.kinds import FEW_VALUES, are_booleans, are_codes
from steadygraph.ingest.columns.numbers import holds_money, parse_amounts
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

Measure = Literal["number", "boolean", "date"]
_SAMPLE = 1000
_CHUNK = 2**20


@dataclass(frozen=True)
class Measured:
    values: NDArray[np.float64]
    """Dates are seconds since 1970. NaN marks a cell that is empty or at fault."""
    faults: pl.Series | None
    """The cells that could not be read, and null for the others; None if there are none."""
    currencies: pl.Series | None = None
    """Those that stood in the cells."""


def aside(intake: Intake) -> Intake:
    """For trying a reading on a sample, which must leave no trace."""
    return replace(intake, warnings=[], habits={}, column_habits={}, appending=False, _kinds={})


def sample_of(column: pl.Series) -> pl.Series:
    present = column.drop_nulls()
    return present.gather(np.arange(0, len(present), max(1, len(present) // _SAMPLE))).rechunk()


def measure_of(column: pl.Series, table: Table, intake: Intake) -> Measure | None:
    """What most of a plain column's values are, if they are not just text."""
    if column.dtype == pl.Boolean:
        return "boolean"
    if column.dtype.is_numeric():
        return "number"
    if column.dtype in (pl.Datetime, pl.Date):
        return "date"
    sample = without_missing_words(clean(sample_of(column))).drop_nulls()
    are_ids = are_codes(sample) or sample.str.contains(r"^\p{L}+[_-]?\d+$").all()
    if not len(sample) or (are_ids and not holds_money(column.name, table, intake)):
        return None
    if are_booleans(sample):
        return "boolean"
    measures: tuple[Measure, ...] = ("date",) if column.name in table.texts else ("number", "date")
    for measure in measures:
        odd = sample.filter(_parse(sample, measure, table, aside(intake))[0].is_null())
        graded = sample.n_unique() <= FEW_VALUES and len(odd) >= 3 * odd.n_unique()  # 1, 2, "3+"
        if not len(odd) or (len(odd) * 2 < len(sample) and not graded):
            return measure
    return None


def measured(column: pl.Series, measure: Measure, table: Table, intake: Intake) -> Measured:
    if measure == "date" and column.dtype in (pl.Datetime, pl.Date):
        return Measured(_floats(as_datetime(column)), None)
    currencies = None
    if measure != "date" and (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        column = column.cast(pl.Float64)
        column = parsed = without(column, column.is_nan())
    else:
        column = as_text(column)
        sample = sample_of(column)
        # Cleaning takes longer than parsing, so it waits for a sign that it is needed.
        tidy = len(column) > _SAMPLE and sample.equals(without_missing_words(clean(sample)))
        go_back = intake.checkpoint()
        if tidy:
            parsed, currencies = _parse(column, measure, table, intake)
        if not tidy or parsed.count() < column.count():
            go_back()
            column = without_missing_words(clean(column))
            parsed, currencies = _parse(column, measure, table, intake)
    values = _floats(parsed)
    sound = (values <= LARGEST_NUMBER) & (values >= -LARGEST_NUMBER)
    if np.count_nonzero(sound) == column.count():
        return Measured(values, None, currencies)
    faults = without(as_text(column), pl.Series(sound))
    return Measured(np.where(sound, values, np.nan), faults, currencies)


def categories_of(column: pl.Series, most: int) -> Categories | None:
    """None if a plain column has more than `most` values."""
    text = column if column.dtype == pl.Categorical else as_text(column)
    spellings = as_text(sample_of(text)).unique()
    if len(spellings) > most or len(spellings) >= 0.99 * _SAMPLE:
        return None
    codes = text.cast(pl.Enum(spellings), strict=False)
    if codes.count() < text.count():
        rest = text.filter(codes.is_null()).drop_nulls().unique()
        spellings = pl.concat([spellings, as_text(rest)])
        if len(spellings) > most:
            return None
        codes = text.cast(pl.Enum(spellings))
    values = clean(spellings)
    values = without_point(values) if are_floated_integers(values) else values
    read = Categories.of(values.extend_constant(None, 1))
    places = codes.to_physical()
    return read.take(
        (places.cast(pl.Int32).fill_null(NO_CATEGORY) if places.has_nulls() else places).to_numpy()
    )


def _parse(
    text: pl.Series, measure: str, table: Table, intake: Intake
) -> tuple[pl.Series, pl.Series | None]:
    if measure == "number":
        return parse_amounts(text, table, intake)
    return parse_dates(text, table, intake) if measure == "date" else parse_booleans(text), None


def _floats(parsed: pl.Series) -> NDArray[np.float64]:
    if parsed.dtype == pl.Datetime:
        seconds = np.empty(len(parsed))
        for chunk in chunks(len(parsed), _CHUNK):
            np.divide(parsed[chunk].dt.epoch("us").to_numpy(), 1e6, out=seconds[chunk])
        return seconds
    return parsed.to_numpy()
