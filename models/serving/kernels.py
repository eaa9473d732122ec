"""The loops behind `Region`. Their cost follows the region's edges, never the graph's size."""

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.kernels.jit import Floats, allocating, inlined
from steadygraph.models.serving.rows import Positions, Reals

Csr = tuple[NDArray[np.integer], NDArray[np.integer], Floats]


@inlined
def _slot_of(node: int, slots: Positions, nodes: Positions) -> int:
    """Where a hash table of places in `nodes` has this node, or else has room for it."""
    mask = len(slots) - 1
    slot = (node * 2654435761 >> 8) & mask
    while slots[slot] >= 0 and nodes[slots[slot]] != node:
        slot = (slot + 1) & mask
    return slot


@allocating
def cut_out(
    stored: Csr, changed: Csr, inner: Positions
) -> tuple[Positions, Positions, Positions, Floats]:
    """`inner` followed by its other neighbours, and the rows of `inner` in that numbering.

    The first rows come from `changed`, and the others from `stored`.
    """
    first = len(changed[0]) - 1
    starts = np.zeros(len(inner) + 1, np.int64)
    for row, node in enumerate(inner):
        if row < first:
            starts[row + 1] = changed[0][row + 1]
        else:
            starts[row + 1] = starts[row] + stored[0][node + 1] - stored[0][node]
    columns, weights = np.empty(starts[-1], np.int64), np.empty(starts[-1], np.float32)
    for cell in range(starts[first]):
        columns[cell], weights[cell] = changed[1][cell], changed[2][cell]
    for row in range(first, len(inner)):
        offset = stored[0][inner[row]] - starts[row]
        for cell in range(starts[row], starts[row + 1]):
            columns[cell], weights[cell] = stored[1][cell + offset], stored[2][cell + offset]

    nodes, count = np.empty(len(inner) + len(columns), np.int64), len(inner)
    slots = np.full(2 << int(np.log2(len(nodes)) + 1), -1, np.int64)
    for row, node in enumerate(inner):
        nodes[row] = node
        slots[_slot_of(node, slots, nodes)] = row
    for cell, node in enumerate(columns):
        slot = _slot_of(node, slots, nodes)
        if slots[slot] < 0:
            slots[slot], nodes[count] = count, node
            count += 1
        columns[cell] = slots[slot]
    return nodes[:count], starts, columns, weights


@allocating
def follow_walks(
    rows: Csr, degrees: Reals, loop: float, sizes: Reals, hops: int
) -> tuple[float, Reals]:
    """The most that returns to a changed node in `hops`, and each boundary node's part in it.

    What leaves is taken to wait at the boundary, where in truth most would wander further off.
    """
    starts, columns, weights = rows
    inner, count = len(starts) - 1, len(degrees)
    inverse = np.ones(count)
    for node in range(count):
        if degrees[node] + loop > 0:
            inverse[node] = 1 / (degrees[node] + loop)
    # Values are kept divided by the root of the degree, so that edges need no normalising.
    stayed, left, importance = np.zeros(inner), np.zeros(count), np.zeros(count - inner)
    for node, size in enumerate(sizes):
        stayed[node] = size * np.sqrt(inverse[node])
    for step in range(hops):
        arriving, returning = np.zeros(count), np.zeros(inner)
        for node in range(inner):
            here, total = stayed[node], loop * left[node]
            arriving[node] += loop * here
            for cell in range(starts[node], starts[node + 1]):
                total += weights[cell] * left[columns[cell]]
                arriving[columns[cell]] += weights[cell] * here
            returning[node] = total
        for node in range(inner):
            stayed[node], left[node] = (
                arriving[node] * inverse[node],
                returning[node] * inverse[node],
            )
        for node in range(inner, count):
            left[node] += arriving[node] * inverse[node]
            if step < hops // 2:  # Of its way there and its way back, one is at most this long.
                importance[node - inner] = left[node] ** 2 / inverse[node]
    leak = 0.0
    for node, size in enumerate(sizes):
        leak = max(leak, size * left[node] / np.sqrt(inverse[node]))
    return leak, importance
