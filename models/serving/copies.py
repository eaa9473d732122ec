"""Many variants of one node, scored in one pass: each gets its own copy of the nearest nodes."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from steadygraph.models.serving.rows import Positions, Reals

Links = tuple[Positions, Reals]
"""A node's neighbours, and the weights of the edges to them."""

_MOST_LINKS = 400


class Copies:
    """Stands in for a `Region`: first the variants, then each echo once for every variant.

    An echo is a neighbour that is computed again, since it sends part of a change back. Every
    other node is on the boundary, which all copies share.
    """

    def __init__(
        self,
        node: int,
        echoes: Positions,
        without: Positions,
        links_of: Callable[[int], Links],
        stored_degrees: Reals,
    ) -> None:
        """`without` has for each variant the neighbour that it lacks, or -1."""
        own, count = np.append(node, echoes), len(without)
        lists = [_sampled(links_of(each), np.append(own, without)) for each in own.tolist()]
        rows = np.repeat(np.arange(len(own)), [len(others) for others, _ in lists])
        others, weights = (np.concatenate(part) for part in zip(*lists, strict=True))
        is_own = np.isin(others, own)
        # Nothing is recorded of a new node, so one that is no echo is left out.
        on_boundary = ~is_own & (others < len(stored_degrees))
        self.inner, self.boundary = np.repeat(own, count), np.unique(others[on_boundary])

        copy, order = np.arange(count)[:, None], np.argsort(own)
        own_place = order[np.searchsorted(own, others, sorter=order).clip(max=len(own) - 1)]
        boundary_place = len(self.inner) + np.searchsorted(self.boundary, others)
        starts, ends = (
            rows * count + copy,
            np.where(is_own, own_place * count + copy, boundary_place),
        )
        gone = without[:, None]
        kept = ~(((rows == 0) & (others == gone)) | ((own[rows] == gone) & (others == node)))
        weights = np.broadcast_to(weights, kept.shape)
        degrees = np.bincount(starts[kept], weights[kept], len(self.inner))
        self.degrees: Reals = np.concatenate(
            [degrees, stored_degrees[self.boundary]], dtype=np.float64
        )
        kept &= is_own | on_boundary
        self._adjacency = sparse.csr_array(
            (
                weights[kept].astype(np.float32),
                tuple(np.array([starts[kept], ends[kept]], np.int32)),
            ),
            shape=(len(self.degrees),) * 2,
        )

    def adjacency(self) -> sparse.csr_array:
        return self._adjacency


def _sampled(links: Links, needed: Positions) -> Links:
    """Of a hub's links, those `needed` and an even sample that carries the weight of the rest."""
    others, weights = links
    rest = np.flatnonzero(~np.isin(others, needed))
    if len(rest) <= _MOST_LINKS:
        return links
    sample = rest[:: -(-len(rest) // _MOST_LINKS)]
    scaled = weights.copy()
    scaled[rest] = 0
    scaled[sample] = weights[sample] * weights[rest].sum() / weights[sample].sum()
    return others[scaled > 0], scaled[scaled > 0]
