"""Linear discriminant analysis: the linear layer that picks the class with the nearest centroid.

With a handful of labels a class it errs less than a layer that was trained from a random start.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.graph import Matrix

_MOST_CORRELATED = 1024
"""Of a wider matrix, the columns are taken to be independent."""
_ADDED_VARIANCE = 0.01


def discriminant(
    x: Matrix, labels: NDArray[np.int32], classes: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The weight, columns x classes, and the bias."""
    x, (count, width) = x.astype(np.float64), x.shape
    sizes = np.bincount(labels, minlength=classes)
    averaging = sparse.csr_array((1 / sizes[labels], (labels, np.arange(count))), (classes, count))
    centroids = _dense(averaging @ x)
    variances = ((x * x).sum(axis=0) - sizes @ centroids**2) / count
    variances += _ADDED_VARIANCE * variances.mean() + 1e-6
    weight = centroids.T / variances[:, None]
    if width <= _MOST_CORRELATED:
        covariance = (_dense(x.T @ x) - (centroids.T * sizes) @ centroids) / count
        # The fewer the labels for the columns, the less their correlations are believed.
        believed = max(count - classes, 0) / (count + 10 * width)
        shrunk = believed * covariance + (1 - believed) * np.diag(variances)
        weight = np.linalg.solve(shrunk, centroids.T)
    return weight, np.log(sizes + 1) - (centroids.T * weight).sum(axis=0) / 2


def _dense(values: Matrix) -> NDArray[np.float64]:
    return np.asarray(values if isinstance(values, np.ndarray) else values.toarray())
