"""Sorted numbers for each node, which are read without going through those of other nodes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.integer]


@dataclass(frozen=True)
class Lookup:
    """The i-th node has `values[starts[i] : starts[i + 1]]`, ascending."""

    starts: Positions
    values: NDArray[np.int32]
    nodes: NDArray[np.int32] | None = None
    """Those that have values, ascending. None if `starts` has a place for every node."""

    @classmethod
    def of(cls, nodes: Positions, values: Positions) -> Self:
        keys = np.sort(nodes.astype(np.int64) << 32 | values)
        owners = (keys >> 32).astype(np.int32)
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        return cls(np.r_[firsts, len(keys)], keys.astype(np.int32), owners[firsts])

    def at(self, nodes: Positions) -> tuple[Positions, NDArray[np.int32]]:
        """All the values of these nodes, each after its node."""
        low, high = self._spans(nodes)
        counts = high - low
        places = np.repeat(high - np.cumsum(counts), counts) + np.arange(counts.sum())
        return np.repeat(nodes, counts), self.values[places]

    def has(self, nodes: Positions, values: Positions) -> NDArray[np.bool_]:
        """Whether each node has the value beside it. All the binary searches advance together."""
        (low, high), found = self._spans(nodes), np.zeros(len(nodes), bool)
        rest = np.arange(len(nodes))
        while len(left := np.flatnonzero(low < high)):
            rest, low, high, values = rest[left], low[left], high[left], values[left]
            middle = low + (high - low) // 2
            there = self.values[middle]
            found[rest[there == values]] = True
            below = there < values
            low, high = np.where(below, middle + 1, low), np.where(below, high, middle)
        return found

    def _spans(self, nodes: Positions) -> tuple[Positions, Positions]:
        if self.nodes is None:
            return self.starts.take(nodes, mode="clip"), self.starts.take(nodes + 1, mode="clip")
        low, high = (self.nodes.searchsorted(np.int32(nodes + step)) for step in (0, 1))
        return self.starts[low], self.starts[high]
