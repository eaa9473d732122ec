"""How many of the nodes without a verdict have some property, from the batches reviewed so far.

Each batch is a stratified sample of the nodes that were unlabelled when it was drawn. Its
Horvitz-Thompson total, less what has been found since, is unbiased whatever came before it, and
its error is uncorrelated with the errors of earlier batches. So the batches can be averaged.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.review.scored import Mask
from steadygraph.schemas.review import DrawnBatch

DRAWS = 2000
_UNSEEN = 0.5
"""Jeffreys' half of a find, for what a stratum may hold although its sample shows none."""

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class ReviewedDraw:
    """The verdicts of one batch."""

    number: int
    batch: DrawnBatch
    reviewed: list[NDArray[np.intp]]
    """The nodes of each stratum that count as its sample."""
    since: NDArray[np.intp]
    """The other nodes that have been labelled since the draw."""

    @classmethod
    def of(
        cls, number: int, batch: DrawnBatch, reviewed_at: Floats, retrained_at: float
    ) -> "ReviewedDraw":
        """`reviewed_at` and `retrained_at` are places in the log; NaN for a node without a verdict.

        Once a later model has ranked what was left of a stratum, a verdict there is likelier on a
        positive. So such verdicts count only if they complete the stratum.
        """
        nodes, stratum_of = np.array(batch.nodes, np.intp), np.array(batch.stratum_of)
        since = reviewed_at >= batch.verdicts
        reviewed = []
        for stratum in range(len(batch.strata)):
            drawn = nodes[stratum_of == stratum]
            in_time = since[drawn] & (reviewed_at[drawn] < retrained_at)
            reviewed.append(drawn if since[drawn].all() else drawn[in_time])
            since[reviewed[-1]] = False
        return cls(number, batch, reviewed, np.flatnonzero(since))

    def strata(self, only_alerts: bool = False) -> list[int]:
        return [at for at, one in enumerate(self.batch.strata) if one.alert or not only_alerts]

    def covers(self, only_alerts: bool = False) -> bool:
        return all(len(self.reviewed[stratum]) for stratum in self.strata(only_alerts))

    @property
    def count(self) -> int:
        return sum(map(len, self.reviewed))


@dataclass(frozen=True)
class Total:
    estimate: float
    low: Floats
    high: Floats
    """Random draws whose lower and upper quantiles bound it. Totals from one stratum share them."""


def total_left(samples: Sequence[ReviewedDraw], has: Mask, only_alerts: bool = False) -> Total:
    """`has` is read at reviewed nodes only. With `only_alerts` it must be false outside them."""
    estimate, noise = 0.0, np.zeros(DRAWS)
    heaviest = {True: 0.0, False: 0.0}
    shares = np.array([max(sample.count, 1) for sample in samples], np.float64)
    for sample, share in zip(samples, shares / shares.sum(), strict=True):
        estimate -= share * has[sample.since].sum()
        for stratum in sample.strata(only_alerts):
            size, seen = sample.batch.strata[stratum].size, len(sample.reviewed[stratum])
            found = int(has[sample.reviewed[stratum]].sum())
            weight = share * (size - seen) / seen
            estimate += weight * found
            rng = np.random.default_rng([sample.number, stratum])
            noise += share * _error(size, seen, found, rng)
            is_rare = 2 * found <= seen
            heaviest[is_rare] = max(heaviest[is_rare], weight)
    unseen = np.random.default_rng(0).gamma(_UNSEEN, size=DRAWS)
    draws = estimate + noise
    return Total(estimate, draws - heaviest[False] * unseen, draws + heaviest[True] * unseen)


def _error(size: int, seen: int, found: int, rng: np.random.Generator) -> Floats:
    """Errors with the variance of a stratum's total, as skewed as a count of rare events."""
    is_rare = 2 * found <= seen or seen == 1
    rare = found if is_rare else seen - found
    if not rare or size == seen:
        return np.zeros(DRAWS)
    spread = rare * (seen - rare) / (seen - 1) if seen > 1 else 1
    mean, variance = (size - seen) * rare / seen, size * (size - seen) * spread / seen**2
    errors = rng.gamma(mean**2 / variance, variance / mean, DRAWS) - mean
    return errors if is_rare else -errors
