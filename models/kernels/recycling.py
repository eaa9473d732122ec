"""Reuse of arrays from one epoch to the next.

The C library returns freed blocks to the system, which must map and zero their pages again for the
next one. On a large graph, that takes a fifth of an epoch or more.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from numpy.typing import NDArray

Block = tuple[NDArray[np.float32], int]
"""Memory, and how many bytes into it a cache line starts."""

_LINE = 64

_blocks: ContextVar[defaultdict[int, list[Block]] | None] = ContextVar("blocks", default=None)


@contextmanager
def recycling() -> Iterator[None]:
    """Within this, `allocate` hands out again the blocks that nothing refers to any more."""
    token = _blocks.set(defaultdict(list))
    try:
        yield
    finally:
        _blocks.reset(token)


def allocate(size: int) -> Block:
    """At least `size` floats, with any content."""
    if (blocks := _blocks.get()) is None:
        return _new(size)
    alike, too_small = blocks[size.bit_length()], None
    for place, block in enumerate(alike):
        # Every view refers to the memory. Without any, only the block and this call do.
        if sys.getrefcount(block[0]) == 2:
            if len(block[0]) >= size + _LINE // 4:
                return block
            too_small = place
    # Batches vary in size. So that blocks do not pile up, a larger one replaces a smaller one.
    if too_small is not None:
        del alike[too_small]
    alike.append(_new(size + size // 16))
    return alike[-1]


def _new(size: int) -> Block:
    memory = np.empty(size + _LINE // 4, np.float32)
    return memory, -memory.__array_interface__["data"][0] % _LINE
