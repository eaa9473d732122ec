"""Rings: sets of risky nodes that are linked more with each other than with other risky nodes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

MOST_MEMBERS = 50
_MOST_RISKY = 200_000
_MOST_LINKS = 2_000_000
_ROUNDS = 12
_HUB_LINKS = 8
"""Past this many links, each of a node's links counts for less."""
_RESOLUTION = 200.0
"""Modularity's 2m, held fixed so that a ring is the same in a graph of any size."""
_ABSORBED_SHARE = 0.25

Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]


@dataclass(frozen=True)
class Partition:
    """Rings are numbered from 0, the riskiest first."""

    ring_of: NDArray[np.int32]
    """For each member and each node that joins members, its ring; else -1."""
    is_member: Mask
    risk: NDArray[np.float64]
    """For each ring, Σ risk / (members + 1): many risky members are surer evidence than two."""


def find_rings(
    adjacency: sparse.csr_array, risk: NDArray[np.float64], risky: Mask, judged: Mask
) -> Partition:
    """`judged` marks the nodes of the types that have a risk; `risky` is a part of it."""
    members = np.flatnonzero(risky)
    members = members[np.argsort(-risk[members], kind="stable")[:_MOST_RISKY]]
    nodes, links = _links(adjacency, members, judged)
    is_member = np.arange(len(nodes)) < len(members)
    cluster = _agglomerate(links, is_member)

    inside = cluster[links.row] == cluster[links.col]
    kept = is_member | (np.bincount(links.row[inside], minlength=len(nodes)) >= 2)
    sizes = np.bincount(cluster, is_member)
    ring_risk = np.bincount(cluster, np.where(is_member, risk[nodes], 0)) / (sizes + 1)
    rings = np.flatnonzero(sizes >= 2)
    rings = rings[np.argsort(-ring_risk[rings], kind="stable")]
    number = np.full(len(sizes), -1, np.int32)
    number[rings] = np.arange(len(rings))
    ring_of = np.full(len(risk), -1, np.int32)
    ring_of[nodes[kept]] = number[cluster[kept]]
    return Partition(ring_of, risky & (ring_of >= 0), ring_risk[rings])


def _links(
    adjacency: sparse.csr_array, members: Positions, judged: Mask
) -> tuple[Positions, sparse.coo_array]:
    """The members, then the nodes that mostly serve members; and the weighted links among them.

    A card with two risky payments among three joins them. A shop with two among a hundred does not.
    """
    count = adjacency.shape[0]
    rows = adjacency[members].tocoo()
    served = np.bincount(rows.col, minlength=count)
    served[members] = 0
    shared = np.flatnonzero(served >= 2)
    shared = shared[2 * served[shared] >= adjacency[shared].astype(bool) @ judged.astype(np.int64)]
    nodes = np.concatenate([members, shared])
    place = np.full(count, -1, np.int32)
    place[nodes] = np.arange(len(nodes))

    once = place[rows.col] > rows.row
    ends = np.stack([rows.row[once], place[rows.col[once]]])
    busiest = np.bincount(ends.ravel(), minlength=len(nodes))[ends].max(axis=0)
    weights = np.minimum(1, _HUB_LINKS / busiest) ** 2
    if len(weights) > _MOST_LINKS:
        strongest = np.argpartition(-weights, _MOST_LINKS)[:_MOST_LINKS]
        ends, weights = ends[:, strongest], weights[strongest]
    both_ways = (np.tile(weights, 2), tuple(np.hstack([ends, ends[::-1]])))
    return nodes, sparse.coo_array(both_ways, shape=(len(nodes), len(nodes)))


def _agglomerate(links: sparse.coo_array, is_member: Mask) -> Positions:
    """Round after round, each cluster joins its closest neighbour if that is close enough.

    Two clusters are close enough if joining them raises modularity, or if a good share of the
    smaller one's links lead to the other.
    """
    cluster = np.arange(links.shape[0])
    sizes = is_member.astype(np.float64)
    volumes = np.bincount(links.row, links.data, len(cluster)).astype(np.float64)
    for _ in range(_ROUNDS):
        own, other = volumes[links.row], volumes[links.col]
        needed = np.minimum(own * other / _RESOLUTION, _ABSORBED_SHARE * np.minimum(own, other))
        fits = sizes[links.row] + sizes[links.col] <= MOST_MEMBERS
        usable = (links.data >= needed) & fits & (own <= other)
        if not usable.any():
            break
        closeness = (links.data / np.sqrt(own * other))[usable]
        merged = _join(links.row[usable], links.col[usable], closeness, sizes)
        cluster, count = merged[cluster], merged.max() + 1
        sizes, volumes = (np.bincount(merged, each).astype(np.float64) for each in (sizes, volumes))
        row, col = merged[links.row], merged[links.col]
        apart = row != col
        links = sparse.csr_array((links.data[apart], (row[apart], col[apart])), (count, count))
        links = links.tocoo()
    return cluster


def _join(
    joiners: Positions, hosts: Positions, closeness: NDArray[np.float64], sizes: NDArray[np.float64]
) -> Positions:
    """New cluster numbers. The closest pairs go first, and in one round a host does not move."""
    order = np.argsort(-closeness, kind="stable")
    best = order[np.sort(np.unique(joiners[order], return_index=True)[1])]
    goes_to, size, is_host = list(range(len(sizes))), sizes.tolist(), [False] * len(sizes)
    for joiner, host in zip(joiners[best].tolist(), hosts[best].tolist(), strict=True):
        stays = is_host[joiner] or goes_to[host] != host
        if not stays and size[joiner] + size[host] <= MOST_MEMBERS:
            goes_to[joiner], is_host[host] = host, True
            size[host] += size[joiner]
    return np.unique(goes_to, return_inverse=True)[1]
