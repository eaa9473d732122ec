"""What a request changes in the stored graph's edges."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.adjacency import build_adjacency
from steadygraph.models.serving.rows import PatchedRows, Positions, Reals, SparseRows
from steadygraph.schemas.common import Message


@dataclass(frozen=True)
class Change:
    """The nodes that were sent, then the others at which a sent edge ends.

    New nodes take the positions after the stored graph's.
    """

    nodes: Positions
    rows: SparseRows
    """Their edges after the change."""
    sizes: Reals
    """How much each changed, from 0 to 1."""
    warnings: list[Message]


NO_CHANGE = Change(np.empty(0, np.int64), SparseRows.empty(0), np.empty(0), [])


def apply_edges(
    stored: PatchedRows, nodes: Positions, sent: int, ends: Positions, weights: Reals
) -> Change:
    """Lay edges over the stored ones. `ends` is edges x 2 and holds places in `nodes`.

    A weight replaces the stored one, so 0 removes the edge. An edge without one (NaN) leaves a
    stored edge as it is, and otherwise weighs 1.
    """
    before = stored[nodes]
    weighted = weights > 0
    replacing, warnings = _merged(ends[weighted], weights[weighted], nodes)
    adding, more_warnings = _merged(ends[np.isnan(weights)], None, nodes)
    removing = _merged(ends[weights == 0], None, nodes)[0]
    removing.weights[:] = 0
    after = _first_of_each([replacing, removing, before, adding])
    sizes = _relative_change(before, after)
    sizes[:sent] = 1
    return Change(nodes, after, sizes, warnings + more_warnings)


def _merged(
    ends: Positions, weights: Reals | None, nodes: Positions
) -> tuple[SparseRows, list[Message]]:
    """The edges in both directions, with repeats merged as in an upload."""
    if not len(ends):
        return SparseRows.empty(len(nodes)), []
    keys = np.concatenate([ends[:, 0] << 32 | ends[:, 1], ends[:, 1] << 32 | ends[:, 0]])
    distinct = np.unique(keys)
    if weights is None and len(distinct) == len(keys):  # The usual case, at a tenth of the cost.
        starts = np.searchsorted(distinct, np.arange(len(nodes) + 1) << 32)
        return SparseRows(starts, nodes[distinct & 0xFFFFFFFF], np.ones(len(keys), np.float32)), []
    matrix, warnings = build_adjacency(ends[:, 0], ends[:, 1], weights, len(nodes))
    return SparseRows(matrix.indptr.astype(np.int64), nodes[matrix.indices], matrix.data), warnings


def _first_of_each(layers: list[SparseRows]) -> SparseRows:
    """Each edge as the first layer that has it gives it, but for those of weight 0."""
    keys, first = np.unique(np.concatenate([_keys(rows) for rows in layers]), return_index=True)
    weights = np.concatenate([rows.weights for rows in layers])[first]
    keys, weights = keys[weights > 0], weights[weights > 0]
    starts = np.searchsorted(keys, np.arange(len(layers[0].starts)) << 32)
    return SparseRows(starts, keys & 0xFFFFFFFF, weights)


def _keys(rows: SparseRows) -> NDArray[np.int64]:
    return rows.owners << 32 | rows.columns


def _relative_change(before: SparseRows, after: SparseRows) -> Reals:
    """The share of each node's edges that differs, by weight or by number, whichever is more."""
    keys, places = np.unique(np.concatenate([_keys(before), _keys(after)]), return_inverse=True)
    signed = np.concatenate([-before.weights, after.weights])
    differences = np.abs(np.bincount(places, signed, len(keys)))
    owners, count = keys >> 32, len(after.starts) - 1
    totals = np.maximum(before.sums(before.weights), after.sums(after.weights))
    by_weight = np.bincount(owners, differences, count) / np.where(totals > 0, totals, 1)
    edges = np.maximum(np.bincount(owners, minlength=count), 1)
    by_number = np.bincount(owners, differences > 0, count) / edges
    return np.minimum(np.maximum(by_weight, by_number), 1, dtype=np.float64)
