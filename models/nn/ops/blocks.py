"""Passes over a graph outside training, in blocks of rows so that no temporary is graph-sized."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.chunks import chunks
from steadygraph.graphs.scratch import scratch_array
from steadygraph.models.kernels.jit import Floats, empty, parts_for
from steadygraph.models.nn.ops.product_kernels import gather

ROWS = 2**17
CACHED_ROWS = 2**10
"""So many rows of a few hundred floats stay in the cache from one step to the next."""


def row_blocks(count: int, size: int | None = None) -> list[slice]:
    """At least one, so that no rows still give a result of the right width."""
    return list(chunks(count, size or ROWS)) or [slice(0, 0)]


def in_blocks(
    compute: Callable[[slice], NDArray[Any]], count: int, size: int | None = None
) -> NDArray[Any]:
    """`compute(slice(0, count))`, for a function whose rows do not depend on each other."""
    first, *others = row_blocks(count, size)
    top = compute(first)
    if not others:
        return top
    whole = scratch_array((count, *top.shape[1:]), top.dtype)
    whole[first] = top
    for rows in others:
        whole[rows] = compute(rows)
    return whole


def rows_of(matrix: sparse.csr_array, rows: slice) -> sparse.csr_array:
    """Unlike SciPy's slice, this copies no entry."""
    if rows == slice(0, matrix.shape[0]):
        return matrix
    starts = matrix.indptr[rows.start : rows.stop + 1]
    block = sparse.csr_array((len(starts) - 1, matrix.shape[1]), dtype=matrix.dtype)
    entries = slice(starts[0], starts[-1])
    block.data, block.indices = matrix.data[entries], matrix.indices[entries]
    block.indptr = starts - starts[0]
    return block


def product(matrix: sparse.csr_array, dense: NDArray[np.floating]) -> Floats:
    """`matrix @ dense`, on threads, and with the rows of `dense` fetched ahead."""
    if matrix.shape[1] != len(dense):  # The kernel checks no bounds.
        raise ValueError(f"{matrix.shape[1]} columns meet {len(dense)} rows")
    dense, out = np.require(dense, np.float32, ["C", "W"]), empty(matrix.shape[0], dense.shape[1])
    for rows in row_blocks(len(out)):
        block = rows_of(matrix, rows)
        arrays = (
            block.indptr.astype(np.int64),
            np.require(block.indices, np.int32, ["C", "W"]).view(np.uint32),
            np.require(block.data, np.float32, ["C", "W"]),
        )
        gather(parts_for(len(block.data) * dense.shape[1]), arrays, dense, out[rows])
    return out
