"""An edge table that arrives in batches, held in a fraction of the memory that its text takes."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.ingest.columns.lookup import encoded, in_hash_order
from steadygraph.ingest.edge_columns import likely_ends
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import IMPORT_HEADER, Table

_ROW_BITS = 22
BATCH_ROWS = 2**_ROW_BITS
_WORDS = r"^[\p{L} _-]*$"
_SAMPLE, _FEW_WORDS = 10_000, 1_000


class Narrowing:
    """Gives the ends, and columns of a few words, four bytes a row. No value changes."""

    def __init__(self, first: Table, intake: Intake) -> None:
        self._ends = likely_ends(first, intake)
        others = (column for column in first.frame if column.name not in self._ends)
        self._worded = [column.name for column in others if self._ends and _are_words(column)]
        self._ids = _Ids()

    def __call__(self, batch: pl.DataFrame) -> pl.DataFrame:
        ends = [self._end(batch[name]) for name in self._ends]
        return batch.with_columns(*ends, *(batch[n].cast(pl.Categorical) for n in self._worded))

    def _end(self, column: pl.Series) -> pl.Series:
        if column.dtype == pl.String:
            return column.cast(pl.Categorical) if column.has_nulls() else self._ids.coded(column)
        if column.dtype == pl.Int64:
            narrow = column.cast(pl.Int32, strict=False)
            return narrow if narrow.count() == column.count() else column
        return column


def _are_words(column: pl.Series) -> bool:
    if column.dtype != pl.String or IMPORT_HEADER.fullmatch(column.name):
        return False
    values = column.head(_SAMPLE).drop_nulls().unique()
    return 0 < len(values) <= _FEW_WORDS and values.str.contains(_WORDS).all()


class _Ids:
    """Casts text to categories. Polars looks each value up alone, which among millions misses the
    cache several times a row; so those seen before are found by their sorted hashes."""

    def __init__(self) -> None:
        self._text = pl.Series(dtype=pl.String)
        self._coded = pl.Series(dtype=pl.Categorical)
        self._hashes: NDArray[np.int64] = np.empty(0, np.int64)
        self._places: NDArray[np.int32] = np.empty(0, np.int32)
        """Where the id of each hash is in `_text` and `_coded`."""

    def coded(self, text: pl.Series) -> pl.Series:
        places, unseen = np.empty(len(text), np.int32), np.arange(len(text))
        if len(self._text):
            hashes, rows = in_hash_order(text, _ROW_BITS)
            places[rows] = self._places.take(self._hashes.searchsorted(hashes), mode="clip")
            unseen = np.flatnonzero((self._text.gather(places) != text).to_numpy())
        if len(unseen):
            distinct, codes = encoded(text.gather(unseen))
            places[unseen] = len(self._text) + codes
            self._add(distinct.rename(""))
        return self._coded.gather(places).rename(text.name)

    def _add(self, distinct: pl.Series) -> None:
        hashes, rows = in_hash_order(distinct, _ROW_BITS)
        before = self._hashes.searchsorted(hashes)
        self._hashes = np.insert(self._hashes, before, hashes)
        self._places = np.insert(self._places, before, len(self._text) + rows)
        self._text = pl.concat([self._text, distinct], rechunk=True)
        self._coded = pl.concat([self._coded, distinct.cast(pl.Categorical)], rechunk=True)
