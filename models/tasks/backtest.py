"""A test for accounts whose labels have times: fit on what was known at a date, and count what was
found afterwards."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, VAL
from steadygraph.models.tasks.examples import Examples, Mask, Times
from steadygraph.models.tasks.periods import HELD_OUT_SHARE, Periods

_FEWEST_TIMED = 10


@dataclass(frozen=True)
class Backtest:
    periods: Periods
    """By the times at which labels became known, which are NaN where they are not used."""
    appeared: Times
    draws: NDArray[np.float64]
    """A fixed number from 0 to 1 for each node, which deals out those without such a time."""

    @classmethod
    def of(
        cls, examples: Examples, positive: str | None, test_from: float | None, draws: Times
    ) -> Self | None:
        """None unless most cases were found at known times, and some before others."""
        if examples.known_at is None:
            return None
        cases = examples.labelled if positive is None else examples.of_class(positive)
        uploaded = examples.known_at[cases & ~examples.added]
        if np.isfinite(uploaded).sum() < max(_FEWEST_TIMED, len(uploaded) / 2):
            return None
        # A verdict, or an appended label without a time, is the latest news.
        times = np.where(examples.labelled, examples.known_at, np.nan)
        times[examples.added & np.isnan(times)] = examples.now
        if (periods := Periods.of(times, cases, test_from)) is None:
            return None
        # The other class is often dated by the day of its export, which says nothing.
        if not (times[~cases & ~examples.added] <= periods.end_of_training).any():
            times[~cases & ~examples.added] = np.nan
        return cls(periods, examples.times, draws)

    def parts(self, labelled: Mask) -> NDArray[np.int8]:
        """A node that had not appeared when the test began takes no part in it."""
        ends = [1 - 2 * HELD_OUT_SHARE, 1 - HELD_OUT_SHARE]
        drawn = np.array([TRAIN, VAL, TEST], np.int8)[np.searchsorted(ends, self.draws)]
        parts = np.where(labelled & ~np.isnan(self.periods.times), self.periods.parts(), drawn)
        return np.where(self.appeared <= self.periods.start_of_test, parts, NO_SPLIT).astype(
            np.int8
        )

    def cutoffs(self, cases: Mask, parts: NDArray[np.int8]) -> Times:
        """As of when each node's own edges are read in training.

        A case is seen as it was when it was found, since what follows, such as the silence after a
        ban, is of no use in finding the next. Every other node is seen as of the day of some case
        of its part, among those days on which it existed.
        """
        timed, cutoffs = cases & ~np.isnan(self.periods.times), np.full(len(parts), np.inf)
        for part in (TRAIN, VAL):
            days = np.r_[np.sort(self.periods.times[timed & (parts == part)]), np.inf]
            first = days.searchsorted(self.appeared[parts == part])
            # The low digits, as the high ones drew the part.
            steps = (self.draws[parts == part] * 2**16 % 1) * (len(days) - 1 - first)
            cutoffs[parts == part] = days[first + steps.astype(np.intp)]
        return np.where(timed, self.periods.times, cutoffs)
