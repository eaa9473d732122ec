"""Features with their rows rescaled, a block at a time, so that mapped ones stay out of memory."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.chunks import chunks
from steadygraph.graphs.graph import Matrix
from steadygraph.graphs.scratch import scratch_array

_BLOCK_ROWS = 16_384


def unit_rows(features: Matrix) -> Matrix:
    """Each row at length 1. A row of zeros stays as it is."""

    def scaled(x: Matrix, rows: slice) -> NDArray[Any]:
        lengths = np.sqrt(x.astype(np.float64) ** 2 @ np.ones(x.shape[1]))
        lengths[lengths == 0] = 1
        return np.asarray(np.divide(*_beside_values(x, lengths)))

    return _by_blocks(features, scaled)


def without_rows(features: Matrix, dropped: NDArray[np.bool_]) -> Matrix:
    """With zeros in the `dropped` rows."""

    def emptied(x: Matrix, rows: slice) -> NDArray[Any]:
        values, gone = _beside_values(x, dropped[rows])
        return np.where(gone, 0, values)

    return _by_blocks(features, emptied)


def _by_blocks(features: Matrix, change: Callable[[Matrix, slice], NDArray[Any]]) -> Matrix:
    """With new values, which `change` gives for a block of rows."""
    count, dense = features.shape[0], isinstance(features, np.ndarray)
    values = scratch_array(features.shape if dense else features.size, np.float32)
    filled = 0
    for rows in chunks(count, _BLOCK_ROWS):
        block = change(features if count <= _BLOCK_ROWS else features[rows], rows)
        values[filled : filled + len(block)] = block
        filled += len(block)
    if isinstance(features, np.ndarray):
        return values
    return sparse.csr_array((values, features.indices, features.indptr), features.shape)


def _beside_values(x: Matrix, by_row: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The stored values, and `by_row` in a shape that broadcasts against them."""
    if isinstance(x, np.ndarray):
        return x, by_row[:, None]
    return x.data, np.repeat(by_row, np.diff(x.indptr))
