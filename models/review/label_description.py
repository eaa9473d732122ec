"""Each node's own features, its neighbours' and its wider area's, centred, in few columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.graph import Matrix
from steadygraph.models.kernels.jit import Floats
from steadygraph.models.nn.ops.blocks import CACHED_ROWS, in_blocks, product, row_blocks

_SMOOTHING_STEPS = 5
_RESTART = 0.1
_WIDEST, _NARROWEST = 96, 16
_CELLS_PER_BLOCK = 16_000_000
_SAMPLED_ROWS = 20_000


class Description:
    """Read like an array, whose rows are put together on demand.

    `mean` averages over a node's neighbours. No label is read.
    """

    def __init__(
        self, x: Matrix, mean: sparse.csr_array, rng: np.random.Generator, of_events: bool = False
    ) -> None:
        width = int(np.clip(_CELLS_PER_BLOCK // x.shape[0], _NARROWEST, _WIDEST))
        # Events are many and have few columns, and their neighbours have none.
        width = min(width, _WIDEST // 3) if of_events else width
        own = _standardise(_compress(x, width, rng))
        area = near = product(mean, own)
        for _ in range(_SMOOTHING_STEPS):
            before, area = area, product(mean, area)
            for rows in row_blocks(len(area), CACHED_ROWS):
                area[rows] = (1 - _RESTART) / 2 * (before[rows] + area[rows]) + _RESTART * own[rows]
        degree = np.log1p(np.diff(mean.indptr), dtype=np.float32)[:, None]
        own /= 2
        # The area counts most: where it tells the classes apart, it does so from the fewest labels.
        self._parts = (
            own,
            _standardise(near, 1 / 2),
            _standardise(area),
            _standardise(degree, 1 / 8),
        )

        # A narrow table leaves room for random ReLU features, which let the regression bend.
        linear = sum(part.shape[1] for part in self._parts)
        spare = 3 * width - linear if 2 * width >= linear else 0
        self._directions = rng.standard_normal((linear, spare), dtype=np.float32)
        self._offsets = rng.standard_normal(spare, dtype=np.float32)
        self._centre, self._factor = np.zeros(spare, np.float32), 1.0
        if spare:
            nodes = np.arange(0, len(own), 1 + len(own) // _SAMPLED_ROWS)
            sample = in_blocks(lambda rows: self[nodes[rows]][:, linear:], len(nodes), CACHED_ROWS)
            self._centre, self._factor = _centre_and_factor(sample)

    def __len__(self) -> int:
        return len(self._parts[0])

    def __getitem__(self, rows: slice | NDArray[Any]) -> Floats:
        linear = np.hstack([part[rows] for part in self._parts])
        if not len(self._offsets):
            return linear
        bent = np.maximum(linear @ self._directions + self._offsets, 0)
        return np.hstack([linear, (bent - self._centre) * self._factor])


def _compress(x: Matrix, width: int, rng: np.random.Generator) -> Floats:
    """A new array: `x` on about its first `width` principal axes, found by subspace iteration."""
    if x.shape[1] <= width:
        return np.array(x, np.float32) if isinstance(x, np.ndarray) else x.toarray()
    axes = rng.standard_normal((x.shape[1], width), dtype=np.float32)
    if isinstance(x, np.ndarray):
        for _ in range(2):
            axes = _orthonormal(x.T @ (x @ axes))
        return np.asarray(x @ axes, dtype=np.float32)
    lengths = np.sqrt((x**2).sum(axis=1))
    x = sparse.csr_array(sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ x)
    columns = x.T.tocsr()
    for _ in range(2):
        axes = _orthonormal(product(columns, product(x, axes)))
    return product(x, axes)


def _orthonormal(axes: Floats) -> Floats:
    """Spans the same space. For a tall matrix this is many times faster than a QR decomposition."""
    tall = axes.astype(np.float64)
    squares, turns = np.linalg.eigh(tall.T @ tall)
    lengths = np.sqrt(np.maximum(squares, 1e-12 * squares[-1] + 1e-30))
    return np.asarray(axes @ (turns / lengths).astype(np.float32))


def _standardise(block: Floats, length: float = 1) -> Floats:
    """In place: centred, with rows of this root mean square length, so that blocks weigh alike."""
    centre, factor = _centre_and_factor(block)
    block -= centre
    block *= factor * length
    return block


def _centre_and_factor(block: Floats) -> tuple[Floats, float]:
    centre = block.mean(axis=0, dtype=np.float64).astype(np.float32)
    squares = sum(
        float(np.square(block[rows] - centre).sum(dtype=np.float64))
        for rows in row_blocks(len(block), CACHED_ROWS)
    )
    length = float(np.sqrt(squares / len(block)))
    return centre, 1 / length if length > 1e-6 else 0.0
