"""Work in bands gives what the plain way gives, wherever the bands end."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadygraph.graphs import adjacency, bands
from steadygraph.graphs.edges import Incidence

NODES = 6
ROWS = st.lists(st.tuples(*[st.integers(0, NODES - 1)] * 2, st.integers(0, 3)), max_size=30)


@settings(max_examples=40)
@given(ROWS, st.integers(1, 7), st.booleans())
def test_indexes_and_pairs_equal_those_of_a_dense_matrix(rows, band, mirror):
    rows += [(b, a, weight) for a, b, weight in rows] * mirror
    source, target, weights = np.array(rows, np.int32).reshape(-1, 3).T
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bands, "BAND", band)
        patch.setattr(adjacency, "_WEIGHTED_ROWS", band)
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
