"""How far each column's values reach, learned from rows of which some may be wrong."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from steadygraph.models.anomaly.evidence import Floats, Mask

_CHANCE = 1e-3


@dataclass(frozen=True)
class Ranges:
    """In arrays of two rows, the first is a distance below the centre and the second above."""

    centre: Floats
    scale: Floats
    """How far a fairly unusual value lies."""
    usual: Floats
    """The values, not distances, between which all but a percent on each side lie."""
    limit: Floats
    """Beyond this a value is far outside anything seen."""

    @classmethod
    def fit(
        cls, values: Floats, labels: NDArray[np.integer], least_scale: float, least_reach: float
    ) -> Self:
        width = values.shape[1]
        centre = np.median(values, axis=0) if len(values) else np.zeros(width)
        table = np.empty((2, 2, width), np.float32)
        for column in range(width):
            offsets = values[:, column] - centre[column]
            for side, distances in enumerate((-offsets, offsets)):
                table[:, side, column] = _fit_side(distances, labels, least_scale, least_reach)
        scale, limit = table
        sound = np.where(
            (values >= centre - limit[0]) & (values <= centre + limit[1]), values, centre
        )
        usual = np.zeros((2, width))
        if values.size:
            usual = np.quantile(sound, [0.01, 0.99], axis=0, method="nearest")
        return cls(centre.astype(np.float32), scale, usual.astype(np.float32), limit)

    def in_scales(self, values: Floats) -> Floats:
        return self._relative(values, self.scale)

    def in_limits(self, values: Floats) -> Floats:
        return self._relative(values, self.limit)

    def _relative(self, values: Floats, unit: Floats) -> Floats:
        offsets = values - self.centre
        distances: Floats = np.maximum(offsets / -unit[0], offsets / unit[1])
        return distances


def _fit_side(
    distances: Floats, labels: NDArray[np.integer], least_scale: float, least_reach: float
) -> tuple[float, float]:
    """The scale and limit on one side. From the bulk of the values it walks outward until a gap
    opens, and takes what lies beyond the gap for faults.

    Long tails have wide gaps of their own, so the gap that ends the walk widens as it goes.
    """
    ordered = np.sort(distances[distances > 0])
    if not len(ordered):
        return 2 * least_scale, 2 * least_reach
    reach = max(float(np.quantile(distances, 0.75)), least_reach)
    few_rows = 1 + 10 / len(distances)
    while True:
        sound = ordered[: np.searchsorted(ordered, reach, side="right")]
        scale = max(float(sound[int(0.8 * len(sound))]) if len(sound) else 0, least_scale)
        limit = reach * few_rows * float(np.clip(np.sqrt(reach / scale), 2, 10))
        furthest = float(ordered[ordered <= limit].max(initial=0))
        if furthest <= reach and (typical := typical_of_a_class(distances > limit, labels)).any():
            furthest = float(np.median(distances[typical]))
        if furthest <= reach:
            return scale, limit
        reach = furthest


def typical_of_a_class(odd: Mask, labels: NDArray[np.integer]) -> Mask:
    """The odd rows of classes that have more of them than chance allows.

    Faults strike all classes alike. What marks one class is information, and must not be lost.
    """
    known = labels >= 0
    if not (odd & known).any():
        return np.zeros_like(odd)
    sizes = np.bincount(labels[known])
    counts = np.bincount(labels[odd & known], minlength=len(sizes))
    rate_elsewhere = (counts.sum() - counts + 0.5) / (sizes.sum() - sizes + 1)
    marked = (
        (counts >= np.maximum(3, 0.2 * sizes))
        & (counts > 4 * rate_elsewhere * sizes)
        & (bdtrc(counts - 1, sizes, rate_elsewhere) < _CHANCE)
    )
    typical: Mask = odd & known & marked[labels]
    return typical
