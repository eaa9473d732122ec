"""Reuse of large arrays from one epoch to the next.

The C library returns freed blocks of 32 MiB or more to the system, which must map and zero their
pages again for the next one. On a million nodes that takes a fifth of an epoch.
"""

import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from numpy.typing import NDArray

Block = NDArray[np.float32]

LARGE = 8 * 2**20
"""In floats."""

_spares: ContextVar[defaultdict[int, list[Block]] | None] = ContextVar("spares", default=None)


@contextmanager
def recycling() -> Iterator[None]:
    """Within this, `allocate` hands out again the large blocks that nothing refers to any more."""
    spares: defaultdict[int, list[Block]] = defaultdict(list)
    token = _spares.set(spares)
    try:
        yield
    finally:
        _spares.reset(token)
        for blocks in spares.values():
            blocks.clear()


def allocate(size: int) -> Block:
    """At least `size` floats, with any content."""
    if size < LARGE or (spares := _spares.get()) is None:
        return np.empty(size, np.float32)
    # Rounded up, so that views of nearly the same size share blocks.
    step = 1 << (size.bit_length() - 4)
    capacity = -(-size // step) * step
    alike = spares[capacity]
    block = alike.pop() if alike else np.empty(capacity, np.float32)
    # Views refer to the last array before a buffer, so this one outlives all of them.
    loan = np.frombuffer(block.data, np.float32)
    weakref.finalize(loan, alike.append, block)
    return loan
