"""Where the labels do not reach."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.graph import UNLABELLED, Graph, Matrix

_COLUMNS = 24
_STEPS = 4


def remoteness(graph: Graph, judged: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Higher for a node with few labels around it, and for one unlike the labelled nodes."""
    labelled, nodes = graph.labels != UNLABELLED, np.flatnonzero(judged)
    remote = np.zeros(graph.node_count)
    reach = _reach(graph.adjacency, labelled, judged)[nodes]
    traits = np.column_stack([graph.degrees[nodes], _few_columns(graph.attributes.numbers, nodes)])
    for closeness in (reach, _propensity(traits.astype(np.float32), labelled[nodes])):
        remote[nodes] -= np.searchsorted(np.sort(closeness), closeness)
    return remote


def _reach(
    adjacency: sparse.csr_array, labelled: NDArray[np.bool_], judged: NDArray[np.bool_]
) -> NDArray[np.floating]:
    """The labelled share of the judged nodes that a short lazy walk ends on."""
    links = sparse.csr_array(
        (np.ones(adjacency.nnz, np.float32), adjacency.indices, adjacency.indptr), adjacency.shape
    )
    degrees = np.diff(adjacency.indptr).astype(np.float32)[:, None]
    ends = np.column_stack([labelled, judged]).astype(np.float32)
    for _ in range(_STEPS):
        ends += links @ ends / np.maximum(degrees, 1)
    return ends[:, 0] / np.maximum(ends[:, 1], 1)


def _few_columns(numbers: Matrix, nodes: NDArray[np.intp]) -> NDArray[np.floating]:
    width = numbers.shape[1]
    if isinstance(numbers, np.ndarray):
        return numbers[:, :: max(-(-width // _COLUMNS), 1)][nodes]
    return np.asarray(
        (numbers[nodes] != 0) @ np.random.default_rng(0).normal(size=(width, _COLUMNS))
    )


def _propensity(traits: NDArray[np.float32], labelled: NDArray[np.bool_]) -> NDArray[np.floating]:
    """A ridge regression of being labelled, up to a constant."""
    x = np.arcsinh(np.nan_to_num(traits))
    x -= x.mean(axis=0)
    x /= np.maximum(x.std(axis=0), 1e-6)
    ridge = x.T @ x + 0.1 * len(x) * np.eye(x.shape[1])
    return np.asarray(x @ np.linalg.solve(ridge, x.T @ labelled).astype(np.float32))
