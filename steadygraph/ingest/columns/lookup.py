"""Finding tens of millions of names among the node ids.

This is most of the work in a large upload. A table of 4-byte positions, probed with NumPy,
stays in the processor's cache far better than a join's does, and is two to four times quicker.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from numpy.typing import NDArray

_BATCH = 2**18


def positions_in(names: pl.Series, ids: pl.Series) -> NDArray[np.int32]:
    """Each name's position among distinct ids, or -1. Neither may have nulls."""
    positions = np.full(len(names), -1, np.int32)
    if len(names) > len(ids):
        ids = ids.rechunk()
        hashes = _hashes(ids)
        slots = _hash_table(hashes)

        def look_up(start: int) -> None:
            batch = names.slice(start, _BATCH)
            found = _probe(slots, hashes, _hashes(batch)).clip(0)
            equal = (ids.gather(found) == batch).to_numpy()
            positions[start : start + _BATCH] = np.where(equal, found, -1)

        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            list(pool.map(look_up, range(0, len(names), _BATCH)))
    # The join settles whatever is left, so two ids with one hash do no harm.
    if len(left := np.flatnonzero(positions < 0)):
        known = pl.DataFrame({"id": ids}).with_row_index("position")
        rest = pl.DataFrame({"id": names.gather(left)})
        joined = rest.join(known, "id", "left", maintain_order="left")
        positions[left] = joined["position"].cast(pl.Int32).fill_null(-1).to_numpy()
    return positions


def _hashes(text: pl.Series) -> NDArray[np.int64]:
    return text.hash().to_numpy().view(np.int64)


def _hash_table(hashes: NDArray[np.int64]) -> NDArray[np.int32]:
    """Open addressing, at most a quarter full."""
    slots = np.full(1 << (4 * len(hashes)).bit_length(), -1, np.int32)
    waiting, slot = np.arange(len(hashes), dtype=np.int32), hashes % len(slots)
    while len(waiting):
        free = slots[slot] < 0
        slots[slot[free]] = waiting[free]
        displaced = slots[slot] != waiting
        waiting, slot = waiting[displaced], (slot[displaced] + 1) % len(slots)
    return slots


def _probe(
    slots: NDArray[np.int32], known: NDArray[np.int64], wanted: NDArray[np.int64]
) -> NDArray[np.int32]:
    slot = wanted & (len(slots) - 1)
    found = slots.take(slot)
    searching = np.flatnonzero((found >= 0) & (known.take(found) != wanted))
    while len(searching):
        slot[searching] = (slot[searching] + 1) % len(slots)
        found[searching] = met = slots[slot[searching]]
        searching = searching[(met >= 0) & (known[met] != wanted[searching])]
    return found
