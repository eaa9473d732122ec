"""Taking the blocks of model input out of the uploaded numbers, and putting them side by side."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.features.words import normalise_rows
from steadygraph.graphs.graph import Matrix
from steadygraph.graphs.scratch import scratch_array

WIDEST_DENSE_CATEGORIES = 128


def beside(left: NDArray[np.float32], right: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.hstack([left, right]) if right.shape[1] else left


def dense_columns(numbers: Matrix, columns: NDArray[np.intp]) -> NDArray[np.float32]:
    if not len(columns):
        return np.empty((numbers.shape[0], 0), np.float32)
    chosen = numbers if len(columns) == numbers.shape[1] else numbers[:, columns]
    return chosen if isinstance(chosen, np.ndarray) else chosen.toarray()


def sparse_columns(
    numbers: Matrix, columns: NDArray[np.intp]
) -> tuple[sparse.csr_array, NDArray[np.intp]]:
    """The columns with missing values as zeros, and how many each row had."""
    words = sparse.csr_array(numbers if len(columns) == numbers.shape[1] else numbers[:, columns])
    gaps = np.flatnonzero(np.isnan(words.data))
    gap_rows = np.searchsorted(words.indptr, gaps, side="right") - 1
    if len(gaps) or not words.data.all():
        words = words.copy()
        words.data[gaps] = 0
        words.eliminate_zeros()
    return words, np.bincount(gap_rows, minlength=words.shape[0])


def join(
    table: NDArray[np.float32],
    categories: list[sparse.csr_array],
    bags: list[sparse.csr_array],
    weighted: list[sparse.csr_array],
    has_prose: bool,
) -> tuple[Matrix, Matrix]:
    if not bags and sum(block.shape[1] for block in categories) <= WIDEST_DENSE_CATEGORIES:
        x = _dense(table, categories) if categories else table
        return x, x
    front = [sparse.csr_array(table), *categories] if table.shape[1] else categories
    # Beside standardised columns, a bag that sums to 1 would be too faint to be learned from.
    order = 2 if front or has_prose else 1
    raw = _side_by_side([*front, *bags])
    if not bags:
        return raw, raw
    return _side_by_side([*front, *(normalise_rows(bag, order) for bag in weighted)]), raw


def _dense(table: NDArray[np.float32], categories: list[sparse.csr_array]) -> NDArray[np.float32]:
    """Without first making each block dense, which would take the result's memory once more."""
    start = table.shape[1]
    x = scratch_array((len(table), start + sum(block.shape[1] for block in categories)), np.float32)
    x[:, :start], x[:, start:] = table, 0
    for block in categories:
        rows = np.repeat(np.arange(len(x), dtype=np.int32), np.diff(block.indptr))
        x[rows, start + block.indices] = block.data
        start += block.shape[1]
    return x


def _side_by_side(blocks: list[sparse.csr_array]) -> sparse.csr_array:
    return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")
