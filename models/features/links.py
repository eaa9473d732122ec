"""Each node's edge rows in order of time, so that "as of" a time is the start of its list."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.features.layout import Times
from steadygraph.models.kernels.jit import Floats, inlined, unlocked

Positions = NDArray[np.int64]

NEW_IN_RELATION, NEW_PARTNER, MAKES_MUTUAL = 1, 2, 4
"""The marks of an entry: the first with its partner in its relation, or at all, or both ways."""


class Links(NamedTuple):
    """A row is an entry at each of its ends, and node i has entries `starts[i] : ends[i]`.

    They are ordered by `since`, by time, incoming before outgoing, and then by partner, so the
    order of the file does not matter. Self-loops are left out.
    """

    starts: Positions
    ends: Positions
    other: NDArray[np.int32]
    relation: NDArray[np.int8]
    marks: NDArray[np.int8]
    times: Times
    since: Times
    """From when the row and both its ends exist. It is `times` unless the table is as-of."""
    values: Floats


class Lists(NamedTuple):
    """Some nodes' entries side by side: those of the i-th are `starts[i] : ends[i]` of these."""

    nodes: Positions
    starts: Positions
    ends: Positions
    entries: Positions
    """Places in `Links`."""
    owner: Positions
    """Places in `nodes`."""


def lists_of(links: Links, nodes: Positions, lengths: Positions) -> Lists:
    """The first `lengths` entries of each node."""
    ends = np.cumsum(lengths)
    starts, owner = ends - lengths, np.repeat(np.arange(len(nodes)), lengths)
    entries = np.arange(len(owner)) + (links.starts[nodes] - starts)[owner]
    return Lists(nodes, starts, ends, entries, owner)


def lengths_at(links: Links, nodes: Positions, cutoffs: Times) -> Positions:
    """How many entries each node has up to its cutoff."""
    lengths = np.empty(len(nodes), np.int64)
    _lengths_at(links, nodes, cutoffs, lengths)
    return lengths


def moments(nodes: Positions, lengths: Positions) -> tuple[Positions, Positions, Positions]:
    """The distinct pairs of a node and a length, ascending, and the place of each pair given."""
    keys, places = np.unique(nodes << 32 | lengths, return_inverse=True)
    return keys >> 32, keys & 0xFFFFFFFF, places


@inlined
def end_at(links: Links, node: int, cutoff: float) -> int:
    low, high = links.starts[node], links.ends[node]
    if cutoff == np.inf:
        return int(high)
    while low < high:
        middle = (low + high) >> 1
        if links.since[middle] <= cutoff:
            low = middle + 1
        else:
            high = middle
    return int(low)


@unlocked
def _lengths_at(links: Links, nodes: Positions, cutoffs: Times, lengths: Positions) -> None:
    for at in range(len(nodes)):
        lengths[at] = end_at(links, nodes[at], cutoffs[at]) - links.starts[nodes[at]]
