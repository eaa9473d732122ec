"""Arrays as large as the graph, in pages that the system may put on disk when memory is short."""

import math
import tempfile
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

LEAST_MAPPED_BYTES = 64 * 2**20

_CHUNK_BYTES = 4 * 2**20


def scratch_array(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Like `np.empty`, but a large one maps a nameless file under `TMPDIR`, which goes with it."""
    size = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
    if size < LEAST_MAPPED_BYTES:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        # Written out, so that a full disk raises here. In a mapped page it would kill the process.
        zeros = bytes(_CHUNK_BYTES)
        file.writelines(zeros[: size - start] for start in range(0, size, _CHUNK_BYTES))
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r+", shape=shape))
