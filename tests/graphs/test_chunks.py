"""Work in bands gives what the plain way gives, wherever the bands end."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from steadygraph.graphs import adjacency, chunks, profile
from steadygraph.graphs.edges import Incidence
from steadygraph.graphs.growth import grown_pairs

NODES = 6
ROWS = st.lists(st.tuples(*[st.integers(0, NODES - 1)] * 2, st.integers(0, 3)), max_size=30)


@settings(max_examples=40)
@given(ROWS, st.integers(1, 7), st.booleans())
def test_indexes_and_pairs_equal_those_of_a_dense_matrix(rows, chunk, mirror):
    rows += [(b, a, weight) for a, b, weight in rows] * mirror
    source, target, weights = np.array(rows, np.int32).reshape(-1, 3).T
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "BAND", chunk)
        patch.setattr(adjacency, "_WEIGHTED_ROWS", chunk)
        index = Incidence.of(source, NODES)
        plain = adjacency.build_adjacency(source, target, None, NODES)[0]
        weighted = adjacency.build_adjacency(source, target, weights.astype(float), NODES)[0]
    for node in range(NODES):
        assert index.at(node).tolist() == np.flatnonzero(source == node).tolist()
    counts, sums = np.zeros((2, NODES, NODES))
    np.add.at(counts, (source, target), source != target)
    np.add.at(sums, (source, target), weights * (source != target))
    twins = (sums > 0) & (sums.T > 0)
    mirrored = twins.any() and (sums == sums.T)[twins].all()
    assert (plain.toarray() == (counts + counts.T > 0)).all()
    assert (weighted.toarray() == (np.maximum(sums, sums.T) if mirrored else sums + sums.T)).all()
    for matrix in (plain, weighted):
        assert matrix.has_canonical_format
        assert matrix.indices.dtype == matrix.indptr.dtype == np.int32


@settings(max_examples=40)
@given(ROWS, ROWS, st.sets(st.integers(0, NODES + 2), min_size=NODES, max_size=NODES))
def test_grown_pairs_are_those_of_all_the_rows(earlier, later, places):
    def pairs(rows, count):
        return adjacency.build_adjacency(*rows, None, count)[0]

    old, new = (np.array(rows, np.int32).reshape(-1, 3).T[:2] for rows in (earlier, later))
    places, new = np.array(sorted(places), np.int32), new + 2
    grown = grown_pairs(pairs(old, NODES), pairs(new, NODES + 3), places)
    expected = pairs(np.hstack([places[old], new]), NODES + 3)
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(grown, part), getattr(expected, part), strict=True)


@settings(max_examples=40)
@given(st.lists(st.tuples(*[st.integers(0, 24)] * 2), max_size=40))
def test_components_are_scipys(rows):
    pairs = adjacency.build_adjacency(*np.array(rows, np.int32).reshape(-1, 2).T, None, 25)[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "BAND", 4)
        sizes = profile._component_sizes(pairs)
    assert sorted(sizes) == sorted(np.bincount(connected_components(pairs)[1]))
