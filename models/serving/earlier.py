"""The region of a request to a model whose nodes hear only from earlier ones.

A change reaches no node before its time, so for the newest event one ring of senders is exact.
"""

import numpy as np
from scipy import sparse

from steadygraph.config.params import required
from steadygraph.models.features.edit import Edit
from steadygraph.models.serving.change import Change
from steadygraph.models.serving.region import Region, Spread
from steadygraph.models.serving.rows import Positions, SparseRows
from steadygraph.models.tasks.timeline import Lookup, Timeline, Times, first_edges, pair_keys

_FAINTEST_SHARE = 2e-5
"""Of what a sent node hears. Fainter senders keep their recorded messages, which bounds the work
of a deep network for nodes that lie far apart in time."""


def revised(
    stored: Timeline, edges: sparse.csr_array, change: Change, edit: Edit, times: Times
) -> Timeline:
    """After a request to the graph with these `edges`. `times` are of the first changed nodes."""
    nodes = change.nodes[: len(times)]
    moved = nodes[stored.times_of(nodes) != times]

    def touched(rows: SparseRows) -> Positions:
        """A sent edge joins two changed nodes, and a new time reorders all partners' lists."""
        owners = change.nodes[rows.owners]
        chosen = np.isin(rows.columns, change.nodes) | np.isin(owners, moved)
        return np.unique(pair_keys(owners[chosen], rows.columns[chosen]))

    linked = touched(change.rows)
    since = stored.pairs.get(linked, np.inf)
    since[np.isin(linked, pair_keys(*edit.removed.T))] = np.inf
    if edit.added is not None:
        since = np.minimum(since, first_edges(edit.added).get(linked, np.inf))
    since[since == np.inf] = -np.inf  # A model that reads no edge rows is sent only pairs.
    replaced = touched(SparseRows.of(edges, change.nodes))
    return stored.revised(nodes, times, replaced, Lookup(linked, since))


def around(timeline: Timeline, changed: Positions, sent: int, spread: Spread) -> tuple[Region, int]:
    """The `changed` nodes, all that the first `sent` of them hear, and what lies on the way from a
    change to a sent node. Also how many of its first nodes have a changed row of the table."""
    revision = required(timeline.revision)
    ring, shares, reached = changed[:sent], np.ones(sent), []
    for hop in range(max(spread.hops - 1, 1)):  # The spread's last hop is the anomaly score's.
        places, senders, _ = timeline.heard(ring)
        ring, which = np.unique(senders, return_inverse=True)
        shares = np.bincount(which, shares[places] / np.bincount(places)[places]).astype(float)
        matters = (timeline.times_of(ring) >= revision.start) & (shares >= _FAINTEST_SHARE)
        reached.append(ring[matters] if hop else ring)
        ring, shares = ring[matters], shares[matters]
        if not len(ring):
            break
    others = np.setdiff1d(np.concatenate(reached), changed)
    is_partner = np.isin(others, revision.after.others)
    inner = np.concatenate([changed, others[is_partner], others[~is_partner]])

    places, senders, _ = timeline.heard(inner)
    rows = SparseRows.counting(places, senders, len(inner))
    return Region.of(inner, rows, spread.degrees), len(changed) + int(is_partner.sum())
