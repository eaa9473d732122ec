"""The nodes' values, from those that were uploaded and the changes that appends made."""

from collections.abc import Sequence

import numpy as np

from steadygraph.graphs.graph import Attributes, Changes
from steadygraph.graphs.joining import joined_attributes


def blank_rows(count: int) -> Attributes:
    return Attributes(np.empty((count, 0), np.float32), ())


def with_changes(
    first: Attributes, node_count: int, changes: Sequence[Changes]
) -> tuple[Attributes, Changes | None]:
    """The latest values of so many nodes, and the history of those that changed at some time."""
    added = blank_rows(node_count - first.numbers.shape[0])
    joined = joined_attributes([first, added, *(part.values for part in changes)])
    rows = _in_order(changes, joined.take(slice(node_count, None)))
    is_timed = ~np.isneginf(rows.times)
    always, timed = rows.take(np.flatnonzero(~is_timed)), rows.take(np.flatnonzero(is_timed))
    values = joined.take(slice(node_count)).updated(always.nodes, always.values)
    if not len(timed.nodes):
        return values, None
    changed = np.unique(timed.nodes)
    nodes = np.r_[changed, timed.nodes]
    places, whole = np.arange(len(changed), len(nodes)), np.ones(len(timed.nodes), bool)
    times = np.r_[np.full(len(changed), -np.inf), timed.times]
    history = Changes(nodes, times, values.take(nodes).updated(places, timed.values, whole))
    return values.updated(timed.nodes, timed.values), history


def merged_changes(changes: Sequence[Changes]) -> Changes:
    """With one row for each node and time, so that values that were overwritten take no room."""
    rows = _in_order(changes, joined_attributes([part.values for part in changes]))
    rows = rows.take(np.lexsort((rows.nodes, rows.times)))
    is_first = np.ones(len(rows.nodes), bool)
    is_first[1:] = (rows.nodes[1:] != rows.nodes[:-1]) | (rows.times[1:] != rows.times[:-1])
    kept = rows.take(np.flatnonzero(is_first))
    return Changes(kept.nodes, kept.times, kept.values.updated(is_first.cumsum() - 1, rows.values))


def _in_order(changes: Sequence[Changes], values: Attributes) -> Changes:
    """By time and then by arrival. `values` are theirs, joined."""
    nodes = np.concatenate([part.nodes for part in changes])
    times = np.concatenate([part.times for part in changes])
    return Changes(nodes, times, values).take(np.argsort(times, kind="stable"))
