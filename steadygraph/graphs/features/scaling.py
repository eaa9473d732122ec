"""Numeric columns brought to one scale, by statistics that a few corrupt rows cannot move."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.scratch import scratch_array

LINEAR_RANGE = 5.0
"""Beyond this many standard deviations values grow logarithmically: far, but not crushing."""
HEAVY_SKEW = 3.0
"""A tail is heavy if the 90th percentile lies this much further from the median than the 10th."""
_FEWEST_FOR_A_SCALE = 6
_BLOCK_CELLS = 2**18


@dataclass(frozen=True)
class Scaler:
    """Per column: `(v - origin) / unit`, then asinh if `heavy`, then `(. - centre) / spread`."""

    fill: NDArray[np.float32]
    origin: NDArray[np.float32]
    unit: NDArray[np.float32]
    heavy: NDArray[np.float32]
    centre: NDArray[np.float32]
    spread: NDArray[np.float32]

    @classmethod
    def fit(cls, sample: NDArray[np.float32]) -> Self:
        columns = [_fit_column(column[~np.isnan(column)].astype(float)) for column in sample.T]
        table = np.array(columns, dtype=np.float32).reshape(-1, len(fields(cls)))
        return cls(*table.T.copy())

    @property
    def unchanged(self) -> NDArray[np.bool_]:
        """The 0/1 columns."""
        unmoved = (self.origin == 0) & (self.centre == 0) & (self.heavy == 0)
        return np.asarray(unmoved & (self.unit == 1) & (self.spread == 1))

    def apply(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        scaled = scratch_array(values.shape, np.float32)
        step = max(1, _BLOCK_CELLS // max(1, values.shape[1]))
        for start in range(0, len(values), step):
            scaled[start : start + step] = self._apply_block(values[start : start + step])
        return scaled

    def _apply_block(self, values: NDArray[np.float32]) -> NDArray[np.float64]:
        block = np.where(np.isnan(values), self.fill, values).astype(np.float64)
        block -= self.origin
        block /= self.unit
        if (heavy := self.heavy > 0).any():
            block[:, heavy] = np.arcsinh(block[:, heavy])
        block -= self.centre
        block /= self.spread
        far = np.abs(block) > LINEAR_RANGE
        tails = block[far]
        block[far] = np.sign(tails) * (LINEAR_RANGE + np.log1p(np.abs(tails) - LINEAR_RANGE))
        return block

    def invert(self, column: int, scaled: float) -> float:
        if (excess := abs(scaled) - LINEAR_RANGE) > 0:
            scaled = np.sign(scaled) * (LINEAR_RANGE + np.expm1(excess))
        shaped = scaled * float(self.spread[column]) + float(self.centre[column])
        plain = np.sinh(shaped) if self.heavy[column] else shaped
        return float(plain * float(self.unit[column]) + float(self.origin[column]))

    def to_json(self) -> dict[str, list[float]]:
        return {field.name: getattr(self, field.name).tolist() for field in fields(self)}

    @classmethod
    def from_json(cls, stored: dict[str, list[float]]) -> Self:
        table = np.array([stored[field.name] for field in fields(cls)], dtype=np.float32)
        scaler = cls(*table)
        if not (np.isfinite(table).all() and scaler.unit.all() and scaler.spread.all()):
            raise ValueError("a scale is zero or not finite")
        return scaler


def _fit_column(values: NDArray[np.float64]) -> tuple[float, ...]:
    if not len(values):
        return 0, 0, 1, False, 0, 1
    lower, median, upper = np.quantile(values, [0.1, 0.5, 0.9])
    if _is_flag(values):
        return median, 0, 1, False, 0, 1
    if lower == upper:
        # Nearly constant: the usual departure from the constant counts as one unit.
        departures = np.abs(values[values != median] - median)
        unit = np.median(departures) if len(departures) else np.inf
        if len(departures) < _FEWEST_FOR_A_SCALE:  # Or a wild value would set its own scale.
            unit = min(unit, abs(median) or 1)
        return median, median, _storable(unit), False, 0, 1

    heavy = upper - median > HEAVY_SKEW * (median - lower)
    if heavy:
        origin, unit = lower, _storable(np.median(values[values > lower] - lower) / 2)
        shaped = np.arcsinh((values - origin) / unit)
    else:
        origin, unit = median, _storable(upper - lower)
        shaped = (values - origin) / unit
    # Corrupt rows fall outside these fences, or else are too mild to matter.
    bottom, top = np.quantile(shaped, [0.1, 0.9])
    usual = shaped[(shaped >= 2 * bottom - top) & (shaped <= 2 * top - bottom)]
    return median, origin, unit, heavy, usual.mean(), _storable(usual.std() or 1)


def _is_flag(values: NDArray[np.float64]) -> bool:
    """Whether a column holds 0 and 1, but for a few rows; such a column is left as it is."""
    ones = int((values == 1).sum())
    strays = len(values) - ones - int((values == 0).sum())
    return strays <= min(0.15 * len(values), ones)


def _storable(scale: float) -> float:
    single = np.finfo(np.float32)
    return float(np.clip(scale, single.tiny, single.max))
