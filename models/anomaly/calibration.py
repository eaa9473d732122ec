"""Signals as robust z-scores among comparable nodes: those of like degree and of one class."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.anomaly.evidence import Floats, Mask

IQR_OF_NORMAL = 1.349
_FEWEST_PEERS = 40
_FEWEST_IN_A_CLASS = 8


@dataclass(frozen=True)
class Scales:
    """Each signal's median and spread at some degrees, and straight lines between them."""

    log_degrees: Floats
    centres: Floats
    spreads: Floats

    @classmethod
    def fit(cls, signals: Floats, degrees: Floats, least_spreads: Floats) -> Self:
        groups = _degree_groups(degrees)
        knots = [np.median(np.log1p(degrees[group])) if group.any() else 0 for group in groups]
        centres = np.zeros((signals.shape[1], len(groups)), np.float32)
        spreads = np.ones_like(centres)
        for signal, values in enumerate(signals.T):
            known = ~np.isnan(values)
            overall = _centre_and_spread(values[known])
            for knot, group in enumerate(groups):
                peers = values[group & known]
                centre, spread = _centre_and_spread(peers) if len(peers) else overall
                centres[signal, knot] = centre
                spreads[signal, knot] = max(spread, overall[1] / 4, least_spreads[signal])
        return cls(np.array(knots, np.float32), centres, spreads)

    def apply(self, signals: Floats, degrees: Floats) -> Floats:
        """An unknown signal counts as typical."""
        scores, log_degrees = np.empty_like(signals), np.log1p(degrees)
        for signal, values in enumerate(signals.T):
            centre = np.interp(log_degrees, self.log_degrees, self.centres[signal])
            spread = np.interp(log_degrees, self.log_degrees, self.spreads[signal])
            scores[:, signal] = (values - centre) / spread
        scores[np.isnan(scores)] = 0
        return scores


@dataclass(frozen=True)
class Allowances:
    """Classes x signals: what is taken off the z-scores of a class that stands out as a whole."""

    offsets: Floats
    spreads: Floats

    @classmethod
    def fit(cls, scores: Floats, groups: NDArray[np.integer], count: int) -> Self:
        offsets = np.zeros((count, scores.shape[1]), np.float32)
        spreads = np.ones_like(offsets)
        for group in np.flatnonzero(np.bincount(groups, minlength=1) >= _FEWEST_IN_A_CLASS):
            lower, median, upper = np.quantile(scores[groups == group], [0.25, 0.5, 0.75], axis=0)
            offsets[group] = np.maximum(median - 0.5, 0)
            spreads[group] = np.maximum((upper - lower) / IQR_OF_NORMAL - 0.25, 1)
        return cls(offsets, spreads)

    def apply(self, scores: Floats, groups: NDArray[np.integer]) -> Floats:
        allowed: Floats = (scores - self.offsets[groups]) / self.spreads[groups]
        return allowed


def _centre_and_spread(values: Floats) -> tuple[float, float]:
    if not len(values):
        return 0, 1
    lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75])
    # A few rows give a spread that is often far too small.
    return median, (upper - lower) / IQR_OF_NORMAL * (1 + 10 / len(values))


def _degree_groups(degrees: Floats) -> list[Mask]:
    """Ranges of degree, each so large that a ring of anomalies cannot be most of it."""
    ordered = np.sort(degrees)
    least = max(_FEWEST_PEERS, len(ordered) // 12)
    groups, start, bottom = [], 0, -np.inf
    while len(ordered) - start >= 2 * least:
        top = ordered[start + least - 1]
        start = int(np.searchsorted(ordered, top, side="right"))
        if len(ordered) - start < least:
            break
        groups.append((degrees > bottom) & (degrees <= top))
        bottom = top
    return [*groups, degrees > bottom]
