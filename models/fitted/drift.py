"""Which features have moved between the training graph and another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.graph import Matrix
from steadygraph.schemas.drift import FeatureDrift

MOST_LISTED = 50

# A change must be both large enough to matter and too large for chance, even among thousands
# of features.
_LEAST_SHIFT = 0.25
_LEAST_SPREAD_FACTOR = 2.0
_STANDARD_ERRORS = 5.0
_VALUES_FOR_A_MEAN = 10
_VALUES_FOR_A_SPREAD = 100

_LEAST_DEVIATION = 1e-6
_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Moments:
    """A summary of each feature over `nodes` nodes."""

    nodes: int
    mean: NDArray[np.float64]
    deviation: NDArray[np.float64]
    non_zero: NDArray[np.float64]
    """How many values are not zero: a few uses of a rare word say nothing."""

    @classmethod
    def of(cls, x: Matrix) -> Self:
        nodes = x.shape[0]
        total, squares, non_zero = _sparse_sums(x) if sparse.issparse(x) else _dense_sums(x)
        mean = total / nodes
        return cls(nodes, mean, np.sqrt(np.maximum(squares / nodes - mean**2, 0)), non_zero)


def find_drift(before: Moments, now: Moments, names: Sequence[str]) -> list[FeatureDrift]:
    """The features that moved, the clearest first."""
    pooled = np.maximum(np.hypot(before.deviation, now.deviation) / np.sqrt(2), _LEAST_DEVIATION)
    shift = (now.mean - before.mean) / pooled
    chance = np.maximum(before.deviation, now.deviation) * np.sqrt(1 / before.nodes + 1 / now.nodes)
    least_shift = np.maximum(_LEAST_SHIFT, _STANDARD_ERRORS * chance / pooled)
    values = np.maximum(now.non_zero, before.non_zero * now.nodes / before.nodes)
    by_mean = np.where(values >= _VALUES_FOR_A_MEAN, np.abs(shift) / least_shift, 0)

    varied = before.deviation > _LEAST_DEVIATION
    ratio = now.deviation / np.where(varied, before.deviation, 1)
    measurable = varied & (np.minimum(before.non_zero, now.non_zero) >= _VALUES_FOR_A_SPREAD)
    factor = np.abs(np.log(np.maximum(ratio, _LEAST_DEVIATION))) / np.log(_LEAST_SPREAD_FACTOR)
    by_spread = np.where(measurable, factor, 0)

    clarity = np.maximum(by_mean, by_spread)
    moved = np.flatnonzero(clarity >= 1)
    return [
        FeatureDrift(
            feature=names[column],
            shift=float(shift[column]),
            spread_ratio=float(ratio[column]) if varied[column] else None,
            message=_shift_in_words(names[column], shift[column])
            if by_mean[column] >= 1
            else f"{names[column]!r} is spread {ratio[column]:.2g} times as widely as in training.",
        )
        for column in moved[np.argsort(-clarity[moved], kind="stable")][:MOST_LISTED]
    ]


def _shift_in_words(name: str, shift: float) -> str:
    amount = f"{abs(shift):.1f} standard deviations" if abs(shift) < 100 else "far"
    return f"{name!r} is {amount} {'higher' if shift > 0 else 'lower'} than in training."


def _sparse_sums(x: sparse.csr_array) -> NDArray[np.float64]:
    values = x.data.astype(np.float64)
    terms = (values, values**2, values != 0)
    return np.array([np.bincount(x.indices, term, x.shape[1]) for term in terms], np.float64)


def _dense_sums(x: Matrix) -> NDArray[np.float64]:
    sums = np.zeros((3, x.shape[1]))
    rows = max(1, _CELLS_AT_ONCE // max(x.shape[1], 1))
    for start in range(0, x.shape[0], rows):
        block = x[start : start + rows].astype(np.float64)
        sums += (block.sum(0), np.einsum("ij,ij->j", block, block), np.count_nonzero(block, 0))
    return sums
