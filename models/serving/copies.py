"""Many variants of one node, scored in one pass: each gets its own copy of the nearest nodes."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from steadygraph.models.serving.region import Region
from steadygraph.models.serving.rows import Positions, Reals, SparseRows

Messages = tuple[Positions, Positions, Reals]
"""Whom a node hears, through which of its neighbours, and with what weights."""

_MOST_MESSAGES = 400


def copies(
    own: Positions, without: Positions, heard_by: Callable[[int], Messages], stored_degrees: Reals
) -> Region:
    """The variants of the first of `own`, then each of the others once for every variant.

    `without` has for each variant the neighbour that it lacks, or -1. All other nodes are on the
    boundary, which the copies share.
    """
    count = len(without)
    lists = [_sampled(heard_by(each), np.append(own, without)) for each in own.tolist()]
    rows = np.repeat(np.arange(len(own)), [len(each[0]) for each in lists])
    senders, through, weights = map(np.concatenate, zip(*lists, strict=True))
    is_own = np.isin(senders, own)
    # Nothing is recorded of a new node, so one that has no copies is left out.
    on_boundary = ~is_own & (senders < len(stored_degrees))
    inner, boundary = np.repeat(own, count), np.unique(senders[on_boundary])

    copy, gone, order = np.arange(count)[:, None], without[:, None], np.argsort(own)
    own_place = order[np.searchsorted(own, senders, sorter=order).clip(max=len(own) - 1)]
    boundary_place = len(inner) + np.searchsorted(boundary, senders)
    starts, ends = rows * count + copy, np.where(is_own, own_place * count + copy, boundary_place)
    kept = ~(((rows == 0) & (through == gone)) | ((own[rows] == gone) & (through == own[0])))
    weights = np.broadcast_to(weights, kept.shape)
    degrees = np.append(
        np.bincount(starts[kept], weights[kept], len(inner)), stored_degrees[boundary]
    )
    kept &= is_own | on_boundary
    cells = weights[kept].astype(np.float32), (starts[kept], ends[kept])
    edges = sparse.csr_array(cells, shape=(len(inner), len(degrees)))
    return Region(inner, boundary, SparseRows(edges.indptr, edges.indices, edges.data), degrees)


def _sampled(messages: Messages, needed: Positions) -> Messages:
    """Of a hub's, those `needed` and an even sample that carries the weight of the rest."""
    senders, through, weights = messages
    rest = np.flatnonzero(~np.isin(senders, needed))
    if len(rest) <= _MOST_MESSAGES:
        return messages
    sample = rest[:: -(-len(rest) // _MOST_MESSAGES)]
    scaled = weights.copy()
    scaled[rest] = 0
    scaled[sample] = weights[sample] * weights[rest].sum() / weights[sample].sum()
    return senders[scaled > 0], through[scaled > 0], scaled[scaled > 0]
