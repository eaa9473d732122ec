"""How unusual a row's numbers are together: a robust Mahalanobis distance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steadygraph.models.anomaly.evidence import Floats
from steadygraph.models.anomaly.linear import leading_directions, squared_lengths

_DIRECTIONS = 64


@dataclass(frozen=True)
class Combination:
    """The leading directions have their own variance; all the others share one."""

    centre: Floats
    directions: Floats
    spreads: Floats
    """One for each direction, then the shared one."""
    units: Floats

    @classmethod
    def fit(cls, numbers: Floats) -> Self:
        """Refits on the rows that the last fit found near, so that far ones cannot hide."""
        centre = np.median(numbers, axis=0)
        offsets = numbers - centre
        # In a column that is mostly one value, any other would count as infinitely far.
        tied = (offsets == 0).mean(axis=0)
        departure = (offsets**2).sum(axis=0) / np.maximum((offsets != 0).sum(axis=0), 1)
        slack = 0.02 + 0.1 * tied * np.clip(departure, 1, 10) + numbers.shape[1] / len(numbers)
        units = np.sqrt(slack).astype(np.float32)

        distances = np.sqrt(squared_lengths(offsets))
        near = distances <= np.quantile(distances, 0.75)
        for _ in range(3):
            fitted = cls._of_rows(numbers[near], units)
            distances = fitted.distances(numbers)
            near = distances <= near_limit(distances)
        return fitted

    @classmethod
    def _of_rows(cls, numbers: Floats, units: Floats) -> Self:
        centre = numbers.mean(axis=0)
        rows = (numbers - centre) / (units * np.float32(np.sqrt(len(numbers))))
        width = rows.shape[1]
        variances, directions = leading_directions(
            lambda basis: rows.T @ (rows @ basis), width, _DIRECTIONS
        )
        rest = max(squared_lengths(rows).sum() - variances.sum(), 0)
        variances = np.append(variances, rest / max(width - len(variances), 1))
        return cls(centre, directions, np.sqrt(variances + 1).astype(np.float32), units)

    def distances(self, numbers: Floats) -> Floats:
        rows = (numbers - self.centre) / self.units
        along = rows @ self.directions
        squares = squared_lengths(along / self.spreads[:-1])
        if along.shape[1] < rows.shape[1]:
            rest = np.maximum(squared_lengths(rows) - squared_lengths(along), 0)
            squares = squares + rest / self.spreads[-1] ** 2
        return np.sqrt(squares + 1)

    def shares(self, numbers: Floats) -> Floats:
        """Each column's part in one row's squared distance."""
        row = (numbers - self.centre) / self.units
        along = row @ self.directions
        rest = (row - self.directions @ along) / self.spreads[-1] ** 2
        shares: Floats = row * (self.directions @ (along / self.spreads[:-1] ** 2) + rest)
        return shares


def near_limit(distances: Floats) -> float:
    """The distance within which nearly all sound rows lie."""
    lower, median, upper = np.log(np.quantile(distances, [0.25, 0.5, 0.75]))
    return float(np.exp(median + max(2 * (upper - lower), 0.1)))
