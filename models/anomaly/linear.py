"""The little linear algebra that fitting needs."""

from collections.abc import Callable

import numpy as np

from steadygraph.models.anomaly.evidence import Floats


def leading_directions(
    gram_times: Callable[[Floats], Floats], width: int, count: int
) -> tuple[Floats, Floats]:
    """The top eigenvalues and eigenvectors of a Gram matrix that is known only by its products."""
    if width <= 2 * count:
        basis: Floats = np.eye(width, dtype=np.float32)
    else:
        basis = np.random.default_rng(0).standard_normal((width, count + 8), dtype=np.float32)
        for _ in range(4):
            basis = np.linalg.qr(gram_times(basis))[0].astype(np.float32)
    values, vectors = np.linalg.eigh(basis.T @ gram_times(basis))
    top = slice(None, -count - 1, -1)
    return np.maximum(values[top], 0), (basis @ vectors[:, top]).astype(np.float32)


def squared_lengths(rows: Floats) -> Floats:
    lengths: Floats = np.einsum("ij,ij->i", rows, rows)
    return lengths


def ridge(inputs: Floats, outputs: Floats) -> Floats:
    """Least-squares weights, shrunk as if by a few more rows for each input."""
    gram = inputs.T.astype(np.float64) @ inputs
    penalty = 4 * np.trace(gram) / max(len(inputs), 1) + 1e-6
    weights = np.linalg.solve(gram + penalty * np.eye(len(gram)), inputs.T @ outputs)
    return weights.astype(np.float32)
