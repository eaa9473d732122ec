from itertools import combinations, pairwise

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components, shortest_path

from steadygraph.graphs.adjacency import adjacency_of
from steadygraph.graphs.edges import EdgeRows
from steadygraph.models.review.neighbourhood import neighbourhood, paths_to, rows_among
from steadygraph.models.review.rings import MOST_MEMBERS, find_rings


def rows_of(pairs, count):
    return EdgeRows(count, *np.array(pairs, np.int32).reshape(-1, 2).T)


def rings_of(pairs, risky, count=400, unjudged=()):
    mask, judged = np.isin(range(count), list(risky)), ~np.isin(range(count), list(unjudged))
    rings = find_rings(adjacency_of(rows_of(pairs, count)), mask * 0.9, mask, judged)
    return [
        tuple(set(np.flatnonzero((rings.ring_of == ring) & side).tolist()) for side in sides)
        for ring in range(len(rings.risk))
        for sides in [(rings.is_member, ~rings.is_member)]
    ]


def random_rows(seed, count=300, edges=500):
    rng = np.random.default_rng(seed)
    return rows_of(count * rng.random((edges, 2)) ** [1, 3], count), rng


def cycle(nodes):
    return list(pairwise([*nodes, nodes[0]]))


@pytest.mark.parametrize("hub_is_risky", [False, True])
def test_a_hub_does_not_join_the_rings_that_it_touches(hub_is_risky):
    rings = [range(0, 12), range(20, 30), range(40, 48), range(60, 66)]
    pairs = [*cycle(rings[0]), *combinations(rings[1], 2), *cycle(rings[3])]
    pairs += [(40, leaf) for leaf in rings[2]]
    members = [node for ring in rings for node in ring]
    found = rings_of(pairs + [(99, node) for node in members], members + [99] * hub_is_risky)
    assert sorted(sorted(ring - {99}) for ring, _ in found) == [list(ring) for ring in rings]


def test_payments_join_through_their_card_and_not_through_a_busy_shop():
    card, other_card, shop = 300, 301, 302
    pairs = [(card, n) for n in range(5)] + [(other_card, n) for n in (10, 11)]
    pairs += [(shop, n) for n in range(100)]
    found = rings_of(pairs, [0, 1, 2, 3, 10, 11, 20], unjudged=(card, other_card, shop))
    assert found == [({0, 1, 2, 3}, {card}), ({10, 11}, {other_card})]


@pytest.mark.parametrize(("pairs", "risky"), [([], []), ([], [1, 2]), ([(0, 1)], [0])])
def test_no_rings(pairs, risky):
    assert rings_of(pairs, risky) == []


@pytest.mark.parametrize("seed", range(8))
def test_rings_are_connected_bounded_and_ranked(seed):
    rows, rng = random_rows(seed, edges=300 * (1 + seed))
    adjacency, risk = adjacency_of(rows), rng.random(300)
    rings = find_rings(adjacency, risk, risk > 0.4, np.ones(300, bool))
    assert len(rings.risk)
    assert (np.diff(rings.risk) <= 0).all()
    assert (risk[rings.is_member] > 0.4).all()
    for ring in range(len(rings.risk)):
        nodes = np.flatnonzero(rings.ring_of == ring)
        assert 2 <= rings.is_member[nodes].sum() <= MOST_MEMBERS
        assert connected_components(adjacency[nodes][:, nodes])[0] == 1


@pytest.mark.parametrize("seed", range(4))
def test_a_cut_neighbourhood_keeps_the_nearest_and_then_the_riskiest(seed):
    rows, rng = random_rows(seed)
    adjacency, risk = adjacency_of(rows), rng.random(300)
    distance = shortest_path(adjacency, unweighted=True, indices=[1, 7]).min(axis=0)
    ranked = [1, 7, *(n for n in np.lexsort((-risk, distance)) if 0 < distance[n] <= 3)]
    for limit in (2, 40, len(ranked) - 1, len(ranked)):
        near = neighbourhood(adjacency, np.array([1, 7]), 3, limit, risk)
        assert near.nodes.tolist() == ranked[:limit]
        assert (near.hops == distance[near.nodes]).all()
        assert (near.cut_at is None) == (limit == len(ranked))


def test_cut_rows_keep_the_last_of_every_pair():
    rows = rows_of([(0, 1)] * 5 + [(1, 0), (2, 1), (2, 3), (2, 2)], 4)
    kept, total = rows_among(rows, np.arange(3), 4)
    assert (kept.tolist(), total) == ([4, 5, 6, 8], 8)


def test_paths_are_shortest_and_end_at_another_known_node():
    rows, rng = random_rows(0, edges=350)
    adjacency, known = adjacency_of(rows), rng.random(300) < 0.05
    distances = shortest_path(adjacency, unweighted=True)
    np.fill_diagonal(distances, np.inf)
    for start in range(0, 300, 3):
        paths = paths_to(adjacency, known, start, adjacency[[start]].indices)
        nearest = distances[start, known].min()
        assert bool(paths) == (nearest <= 4)
        for path in paths:
            assert (path[0], known[path[-1]], len(path) - 1) == (start, True, nearest)
            assert all(adjacency[step] for step in pairwise(path))
