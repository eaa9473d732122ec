"""A node is told by the common entities one and two steps away."""

import numpy as np

from steadygraph.graphs.edges import Categories, EdgeRows
from tests.support.ledgers import Described, ledger


def test_an_author_is_described_by_the_venues_of_their_papers():
    authors, papers = np.arange(60, dtype=np.int32), np.arange(60, 180, dtype=np.int32)
    venues = 180 + (papers % 4 == 0).astype(np.int32)
    edges = EdgeRows(182, np.r_[authors.repeat(2), papers], np.r_[papers, venues])
    types = Categories(np.repeat(np.int32([0, 1, 2]), [60, 120, 2]), ("author", "paper", "venue"))
    described = Described(ledger(edges, np.r_[authors % 2, np.full(122, -1)], node_types=types))
    name = "share of its edges that lead to n181 in two steps"
    assert [described.values(author)[name] for author in (0, 1)] == [0.5, 0]
    order = np.arange(182)[::-1]
    moved = described.table(described.graph.subgraph(order))[order]
    assert moved[:2, described.names.index(name)].tolist() == [0.5, 0]
