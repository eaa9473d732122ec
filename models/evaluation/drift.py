"""Which features have moved between the training graph and another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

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
        return cls.of_sums(_sums(x), x.shape[0])

    @classmethod
    def of_sums(cls, sums: NDArray[np.float64], nodes: int) -> Self:
        total, squares, non_zero, present = sums
        counts = np.maximum(present, 1)
        deviation = np.sqrt(np.maximum(squares / counts - (total / counts) ** 2, 0))
        return cls(nodes, total / counts, deviation, non_zero, present)

    @property
    def counts(self) -> NDArray[np.float64]:
        return np.full(len(self.mean), float(self.nodes)) if self.present is None else self.present


def watched_moments(features: Features, table: Table | None, activity: list[int]) -> Moments:
    """Of the features, with the imputed values taken out again, and of these table columns."""
    count = len(features.values)
    # A large graph's table is sampled, as its rows are costly to make.
    nodes = np.sort(np.random.default_rng(0).choice(count, min(count, _MOST_DESCRIBED), False))
    sums = watched_sums(features, None if table is None else table[nodes], activity)
    return Moments.of_sums(sums[1:], count)


def watched_sums(
    features: Features, rows: Matrix | None, activity: list[int]
) -> NDArray[np.float64]:
    """The number of nodes, and below it what `Moments.of_sums` takes. Those of several sets of
    nodes add up. `rows` are the table's, for the nodes or for a sample of them."""
    sums, gaps = _sums(features.raw), np.isnan(features.values)
    if len(holed := np.flatnonzero(gaps.any(axis=0))):
        block = features.raw[:, holed]
        block = block if isinstance(block, np.ndarray) else block.toarray()
        sums[:, holed] = _sums(np.where(gaps[:, holed], np.nan, block))
    if rows is not None:
        sums = np.hstack([sums, _sums(rows[:, activity]) * (len(gaps) / len(rows))])
    return np.vstack([np.full(sums.shape[1], len(gaps)), sums])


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


def _sums(x: Matrix) -> NDArray[np.float64]:
    if isinstance(x, np.ndarray):
        return _dense_sums(x)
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
