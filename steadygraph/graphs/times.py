"""What the times of a column say of themselves: their unit, and which are placeholders."""

import numpy as np
from numpy.typing import NDArray

_UNIX_SECONDS = (6e8, 4.2e9)  # From 1989 to 2103.
_DECADE = 10 * 365 * 86_400
_SAMPLE = 10_000


def unix_units(times: NDArray[np.float64]) -> NDArray[np.float64]:
    """Ticks to the second, from 1 to a billion, of each that may be a Unix time; else NaN."""
    units = np.full(len(times), np.nan)
    for unit in (1, 1e3, 1e6, 1e9):
        units[(times >= _UNIX_SECONDS[0] * unit) & (times < _UNIX_SECONDS[1] * unit)] = unit
    return units


def unix_unit(times: NDArray[np.float64]) -> float | None:
    """That of most times, if they are Unix times. A mere counter has values between the units."""
    sample = _sample(times)
    units = unix_units(sample[sample > 0])
    known = units[~np.isnan(units)]
    if 2 * len(known) <= len(sample) or len(known) < 0.95 * len(units) - 1:
        return None
    return float(np.quantile(known, 0.5, method="higher"))


def usual_period(times: NDArray[np.float64], dated: bool) -> tuple[float, float]:
    """Beyond it lie times such as 1970-01-01 and 9999-12-31, which exports put for "unknown"."""
    sample, unit = _sample(times), 1 if dated else unix_unit(times)
    if unit is None or len(sample) < 5:
        return -np.inf, np.inf
    low, high = np.quantile(sample, [0.25, 0.75], method="nearest")
    reach = max(20 * (high - low), 2 * _DECADE * unit)
    return float(low - reach), float(high + reach)


def _sample(times: NDArray[np.float64]) -> NDArray[np.float64]:
    sample = times[:: 1 + len(times) // _SAMPLE]
    return sample[~np.isnan(sample)]
