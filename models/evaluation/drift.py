"""Which features have moved between the training graph and another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import Matrix
from steadygraph.models.features.lazy_table import Table
from steadygraph.schemas.drift import FeatureDrift

MOST_LISTED = 50

# A change must be both large enough to matter and too large for chance, even among thousands
# of features.
_LEAST_SHIFT = 0.25
_LEAST_SPREAD_FACTOR = 2.0
_LEAST_BLANK_CHANGE = 0.1
_STANDARD_ERRORS = 5.0
_VALUES_FOR_A_MEAN = 10
_VALUES_FOR_A_SPREAD = 100

_LEAST_DEVIATION = 1e-6
_CELLS_AT_ONCE = 2**22
_MOST_DESCRIBED = 10_000
"""So many nodes show the least shift that counts at over fifteen standard errors."""


@dataclass(frozen=True)
class Moments:
    """A summary of each feature over `nodes` nodes."""

    nodes: int
    mean: NDArray[np.float64]
    deviation: NDArray[np.float64]
    non_zero: NDArray[np.float64]
    """How many values are not zero: a few uses of a rare word say nothing."""
    present: NDArray[np.float64] | None = None
    """How many values are not missing. None in format 1, which measured after imputation."""

    @classmethod
    def of(cls, x: Matrix) -> Self:
        """NaN marks a missing value."""
        total, squares, non_zero, present = (
            _sparse_sums(x) if sparse.issparse(x) else _dense_sums(x)
        )
        counts = np.maximum(present, 1)
        deviation = np.sqrt(np.maximum(squares / counts - (total / counts) ** 2, 0))
        return cls(x.shape[0], total / counts, deviation, non_zero, present)

    @property
    def counts(self) -> NDArray[np.float64]:
        return np.full(len(self.mean), float(self.nodes)) if self.present is None else self.present


def watched_moments(features: Features, table: Table | None, activity: list[int]) -> Moments:
    """Of the features, with the imputed values taken out again, and of these table columns."""
    parts, gaps = [Moments.of(features.raw)], np.isnan(features.values)
    if table is not None:
        parts.append(_of_table(table, activity))
    sums = np.hstack([(part.mean, part.deviation, part.non_zero, part.counts) for part in parts])
    if len(holed := np.flatnonzero(gaps.any(axis=0))):
        block = features.raw[:, holed]
        block = block if isinstance(block, np.ndarray) else block.toarray()
        part = Moments.of(np.where(gaps[:, holed], np.nan, block))
        sums[:, holed] = part.mean, part.deviation, part.non_zero, part.counts
    return Moments(len(gaps), *sums)


def _of_table(table: Table, columns: list[int]) -> Moments:
    """A large graph's are estimated from a sample, as its rows are costly to make."""
    count = len(table)
    if count <= _MOST_DESCRIBED:
        return Moments.of(table[:][:, columns])
    nodes = np.sort(np.random.default_rng(0).choice(count, _MOST_DESCRIBED, replace=False))
    part, scale = Moments.of(table[nodes].take(columns, axis=1)), count / len(nodes)
    return Moments(count, part.mean, part.deviation, part.non_zero * scale, part.counts * scale)


def _share_read(moments: Moments, described: int) -> NDArray[np.float64]:
    """For each column. A sample's counts are scaled up, but only what was read is evidence."""
    shares = np.ones(len(moments.mean))
    shares[len(shares) - described :] = min(_MOST_DESCRIBED / moments.nodes, 1)
    return shares


def find_drift(
    before: Moments,
    now: Moments,
    names: Sequence[str],
    described: int = 0,
    ages: Sequence[int] = (),
) -> list[FeatureDrift]:
    """The features that moved, the clearest first. The last `described` are the table's.

    Time alone moves the columns in `ages`, so only their blanks are watched.
    """
    read_before, read_now = _share_read(before, described), _share_read(now, described)
    pooled = np.maximum(np.hypot(before.deviation, now.deviation) / np.sqrt(2), _LEAST_DEVIATION)
    shift = (now.mean - before.mean) / pooled
    scarcity = 1 / np.maximum(before.counts * read_before, 1)
    scarcity += 1 / np.maximum(now.counts * read_now, 1)
    shift[(before.counts == 0) | (now.counts == 0)] = 0
    chance = np.maximum(before.deviation, now.deviation) * np.sqrt(scarcity)
    least_shift = np.maximum(_LEAST_SHIFT, _STANDARD_ERRORS * chance / pooled)
    values = np.maximum(now.non_zero, before.non_zero * now.nodes / before.nodes) * read_now
    by_mean = np.where(values >= _VALUES_FOR_A_MEAN, np.abs(shift) / least_shift, 0)

    varied = before.deviation > _LEAST_DEVIATION
    ratio = now.deviation / np.where(varied, before.deviation, 1)
    fewest = np.minimum(before.non_zero * read_before, now.non_zero * read_now)
    measurable = varied & (fewest >= _VALUES_FOR_A_SPREAD)
    factor = np.abs(np.log(np.maximum(ratio, _LEAST_DEVIATION))) / np.log(_LEAST_SPREAD_FACTOR)
    by_spread = np.where(measurable, factor, 0)
    by_mean[list(ages)] = by_spread[list(ages)] = 0

    blank_before, blank_now = 1 - before.counts / before.nodes, 1 - now.counts / now.nodes
    blank_error = 0.5 * np.sqrt(1 / before.nodes + 1 / now.nodes)
    by_blanks = np.abs(blank_now - blank_before) / max(
        _LEAST_BLANK_CHANGE, _STANDARD_ERRORS * blank_error
    )

    def in_words(column: int) -> str:
        name = names[column]
        if by_blanks[column] >= 1:
            shares = blank_now[column], blank_before[column]
            return f"{name!r} is {shares[0]:.0%} blank, and was {shares[1]:.0%} blank in training."
        if by_mean[column] >= 1:
            return _shift_in_words(name, shift[column])
        return f"{name!r} is spread {ratio[column]:.2g} times as widely as in training."

    clarity = np.max([by_mean, by_spread, by_blanks], axis=0)
    moved = np.flatnonzero(clarity >= 1)
    return [
        FeatureDrift(
            feature=names[column],
            shift=float(shift[column]),
            spread_ratio=float(ratio[column]) if varied[column] else None,
            blank_change=float(blank_now[column] - blank_before[column]),
            message=in_words(column),
        )
        for column in moved[np.argsort(-clarity[moved], kind="stable")][:MOST_LISTED]
    ]


def _shift_in_words(name: str, shift: float) -> str:
    amount = f"{abs(shift):.1f} standard deviations" if abs(shift) < 100 else "far"
    return f"{name!r} is {amount} {'higher' if shift > 0 else 'lower'} than in training."


def _sparse_sums(x: sparse.csr_array) -> NDArray[np.float64]:
    values = x.data.astype(np.float64)
    terms = (values, values**2, values != 0)
    sums = [np.bincount(x.indices, term, x.shape[1]) for term in terms]
    return np.array([*sums, np.full(x.shape[1], x.shape[0])], np.float64)


def _dense_sums(x: Matrix) -> NDArray[np.float64]:
    sums = np.zeros((4, x.shape[1]))
    rows = max(1, _CELLS_AT_ONCE // max(x.shape[1], 1))
    for start in range(0, x.shape[0], rows):
        block = x[start : start + rows].astype(np.float64)
        gaps = np.isnan(block)
        block[gaps] = 0
        squares, present = np.einsum("ij,ij->j", block, block), len(block) - gaps.sum(0)
        sums += (block.sum(0), squares, np.count_nonzero(block, 0), present)
    return sums
