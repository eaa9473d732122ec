"""What a node's anomaly score is computed from."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import Matrix

Floats = NDArray[np.floating]
Mask = NDArray[np.bool_]
Nodes = NDArray[np.integer]

_FITTED_NODES = 20_000
_FITTED_VALUES = 8_000_000


@dataclass(frozen=True)
class Evidence:
    """Arrays with m rows: first the k nodes to score, then their other neighbours.

    For a whole graph k = m. Without a model there are no logits.
    """

    features: Features
    adjacency: sparse.csr_array
    """k x m. Weights are not used."""
    ids: pl.Series
    guarded: Mask | None = None
    """The rows that the model kept out of propagation; None if the guard is off."""
    own_logits: Floats | None = None
    """What each row's features say alone."""
    logits: Floats | None = None
    """The model's output, which brings in what lies beyond the neighbours."""
    residual: Floats | None = None
    """How far adaptive message passing moved each row, for at least the first k rows."""
    triangles: Floats | None = None
    """Neighbours shared per edge, for the first k rows."""
    groups: Nodes | None = None
    """For the first k rows, the class among which each is judged; by default the predicted one."""
    uses_edges: bool = True
    """Whether the model's output for a node depends on its neighbours."""

    @property
    def count(self) -> int:
        return int(self.adjacency.shape[0])

    def sample(self) -> Self:
        """Enough of a whole graph to calibrate on."""
        nodes = sampled_rows(self.features.raw)
        return self if len(nodes) == self.count else self.around(nodes)

    def around(self, nodes: Nodes) -> Self:
        """The evidence on these distinct nodes alone."""
        edges = self.adjacency[nodes]
        rows = np.concatenate([nodes, np.setdiff1d(edges.indices, nodes)])
        arrays: dict[str, Any] = {
            name: each[rows] for name, each in vars(self).items() if isinstance(each, np.ndarray)
        }
        features, ids = take(self.features, rows), self.ids.gather(rows)
        return replace(self, features=features, adjacency=edges[:, rows], ids=ids, **arrays)


def sampled_rows(raw: Matrix) -> Nodes:
    """All rows of a small matrix, and always the same sorted draw from a large one."""
    count = raw.shape[0]
    size = int(np.clip(_FITTED_VALUES * count // max(raw.size, 1), 5000, _FITTED_NODES))
    if count <= size:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, size, replace=False))


def take(features: Features, rows: Nodes) -> Features:
    raw = features.raw[rows]
    return replace(
        features,
        x=raw if features.x is features.raw else features.x[rows],
        raw=raw,
        missing=features.missing[rows],
        blank=features.blank[rows],
        values=features.values[rows],
    )
