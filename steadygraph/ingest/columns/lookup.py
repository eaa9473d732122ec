"""Finding tens of millions of names among the node ids.

This is most of the work in a large upload, so a long column is first reduced to its distinct
names. Sorting does that several times quicker than a hash table, which misses the cache.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.chunks import chunks, gathered

Encoded = tuple[pl.Series, NDArray[np.int32]]
_CHUNK = 2**18
_FEWEST_TO_SORT = 10_000


def positions_in(names: pl.Series, ids: pl.Series) -> NDArray[np.int32]:
    """Each name's position among distinct ids, or -1."""
    if min(len(names), len(ids)) < _FEWEST_TO_SORT:
        return _positions_by_join(names, ids)
    bits = max(len(names), len(ids)).bit_length()
    (known, places), (hashes, rows) = in_hash_order(ids, bits), in_hash_order(names, bits)
    positions = np.empty(len(names), np.int32)
    for chunk in chunks(len(names)):
        at = known.searchsorted(hashes[chunk]).clip(max=len(known) - 1)
        positions[rows[chunk]] = np.where(known[at] == hashes[chunk], places[at], -1)
    del known, places, hashes, rows
    wrong = _differing(names, ids.rechunk(), positions)
    if len(wrong := wrong[positions[wrong] >= 0]):
        positions[wrong] = _positions_by_join(names.gather(wrong), ids)
    return positions


def _positions_by_join(names: pl.Series, ids: pl.Series) -> NDArray[np.int32]:
    known = pl.DataFrame({"id": ids}).with_row_index("position")
    if 8 * len(names) < len(ids):
        known = known.filter(ids.is_in(names.implode()))
    joined = pl.DataFrame({"id": names}).join(known, "id", "left", maintain_order="left")
    return joined["position"].cast(pl.Int32).fill_null(-1).to_numpy(writable=True)


def encoded(column: pl.Series) -> Encoded:
    """A plain column's distinct values, and each row's position among them."""
    if column.dtype == pl.Categorical and len(column) and not column.has_nulls():
        used, codes = _used_numbers(column.to_physical().to_numpy())
        return pl.Series(column.name, used, pl.UInt32).cat.to(column.dtype).cast(pl.String), codes
    if column.dtype.is_integer() or column.dtype == pl.String:
        if whole := _encode_small_numbers(column):
            return whole
        if len(column) and not column.has_nulls():
            return _encode_by_hash(column)
    return column, np.arange(len(column), dtype=np.int32)


def _encode_small_numbers(column: pl.Series) -> Encoded | None:
    if not len(column) or column.head(100).cast(pl.Int32, strict=False).has_nulls():
        return None
    parsed = column.cast(pl.Int32, strict=False)
    # 007 and +7 are other ids than 7.
    if parsed.has_nulls() or (
        column.dtype == pl.String and (column.filter(column < "1") != "0").any()
    ):
        return None
    numbers = parsed.to_numpy()
    lowest, highest = int(numbers.min()), int(numbers.max())
    if lowest < 0 or highest - lowest > 4 * len(numbers):
        return None
    used, codes = _used_numbers(numbers - np.int32(lowest) if lowest else numbers)
    return pl.Series(column.name, used + lowest).cast(pl.String), codes


def _used_numbers(numbers: NDArray[np.integer]) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    present = np.zeros(int(numbers.max()) + 1, bool)
    for chunk in chunks(len(numbers)):
        present[numbers[chunk].astype(np.intp)] = True
    return np.flatnonzero(present), gathered(np.cumsum(present, dtype=np.int32) - 1, numbers)


def in_hash_order(column: pl.Series, bits: int) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """The values' hashes, ascending, and the row of each. The rows take `bits` of the 64."""
    keys = np.empty(len(column), np.int64)
    for chunk in chunks(len(column), _CHUNK):
        np.left_shift(_hashes(column[chunk]), bits, out=keys[chunk])
        keys[chunk] |= np.arange(chunk.start, chunk.stop)
    keys.sort()
    rows = keys.astype(np.int32)
    rows &= 2**bits - 1
    keys >>= bits
    return keys, rows


def _encode_by_hash(column: pl.Series) -> Encoded:
    hashes, rows = in_hash_order(column, len(column).bit_length())
    first = np.r_[True, hashes[1:] != hashes[:-1]]
    del hashes
    codes, count = np.empty(len(column), np.int32), 0
    for chunk in chunks(len(column)):
        own = np.cumsum(first[chunk], dtype=np.int32) + np.int32(count - 1)
        codes[rows[chunk].astype(np.intp)], count = own, int(own[-1]) + 1
    # The copy lets go of the file's text, and brings the values close together.
    distinct = column.gather(rows[first])
    distinct = (distinct + "" if distinct.dtype == pl.String else distinct).rechunk()
    if len(left := _differing(column, distinct, codes)):
        rest = column.gather(left)
        more = rest.unique()
        codes[left] = len(distinct) + positions_in(rest, more)
        distinct = pl.concat([distinct, more])
    return distinct, codes


def _differing(column: pl.Series, values: pl.Series, codes: NDArray[np.int32]) -> NDArray[np.intp]:
    """The rows that are not the value at their code, as when two share a hash."""

    def rows_in(chunk: slice) -> NDArray[np.intp]:
        differ = (values.gather(codes[chunk]) != column[chunk]).fill_null(True)
        return np.flatnonzero(differ.to_numpy()) + int(chunk.start)

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return np.concatenate(list(pool.map(rows_in, chunks(len(column), _CHUNK))))


def _hashes(column: pl.Series) -> NDArray[np.int64]:
    return column.hash().to_numpy().view(np.int64)
