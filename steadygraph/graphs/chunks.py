"""Work on arrays as long as the edge list, a chunk at a time, so that no temporary is that long."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

CHUNK = 2**16
"""So many values stay in the cache from one step to the next."""


def chunks(count: int, size: int | None = None) -> Iterator[slice]:
    size = size or CHUNK
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def gathered(
    values: NDArray[Any], positions: NDArray[np.integer], out: NDArray[Any] | None = None
) -> NDArray[Any]:
    """`values[positions]`, for positions that are known to be in range and not negative."""
    out = np.empty(len(positions), values.dtype) if out is None else out
    for chunk in chunks(len(positions)):
        values.take(positions[chunk], out=out[chunk], mode="clip")
    return out


class SortedPairs:
    """Pairs of a node and a value, packed into 64 bits, in which they sort several times quicker
    than by SciPy's merge and transpose. They are thinned out and unpacked within their memory."""

    def __init__(self, count: int) -> None:
        self._halves = np.empty(2 * count, "<i4")
        self._count = 0

    def add(self, nodes: NDArray[np.integer], values: NDArray[np.integer]) -> None:
        start, self._count = self._count, self._count + len(nodes)
        own = self._halves[2 * start : 2 * self._count]
        own[0::2], own[1::2] = values, nodes

    def by_node(
        self, node_count: int, *, distinct: bool = False
    ) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """Where each node's values start, and the values, ascending. This uses the pairs up."""
        halves = self._halves
        del self._halves
        keys = halves[: 2 * self._count].view("<i8")
        keys.sort()
        keys = _without_repeats(keys) if distinct else keys
        count = len(keys)
        starts = np.searchsorted(keys, np.arange(node_count + 1, dtype=np.int64) << 32)
        for chunk in chunks(count):
            halves[chunk] = keys[chunk].astype(np.int32)
        del keys
        halves.resize(count, refcheck=False)  # A debugger's reference would fail the check.
        return starts, halves


def _without_repeats(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    count = min(1, len(keys))
    for chunk in chunks(len(keys) - 1):
        later = keys[1:][chunk]
        fresh = later[later != keys[chunk]]
        keys[count : count + len(fresh)] = fresh
        count += len(fresh)
    return keys[:count]
