"""Work in chunks gives what the plain way gives, wherever the chunks end."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from steadygraph.graphs import adjacency, chunks, components
from steadygraph.graphs.edges import Incidence

NODES = 6
ROWS = st.lists(st.tuples(*[st.integers(0, NODES - 1)] * 2, st.integers(0, 3)), max_size=30)


@settings(max_examples=40)
@given(ROWS, st.integers(1, 7), st.booleans())
def test_indexes_and_pairs_equal_those_of_a_dense_matrix(rows, chunk, mirror):
    rows += [(b, a, weight) for a, b, weight in rows] * mirror
    source, target, weights = np.array(rows, np.int32).reshape(-1, 3).T
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK", chunk)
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
@given(st.lists(st.tuples(*[st.integers(0, 24)] * 2), max_size=40))
def test_components_are_scipys(rows):
    pairs = adjacency.build_adjacency(*np.array(rows, np.int32).reshape(-1, 2).T, None, 25)[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK", 4)
        roots = components.components_of(pairs)
    pieces = connected_components(pairs)[1]
    assert roots.tolist() == [np.flatnonzero(pieces == piece)[0] for piece in pieces]
