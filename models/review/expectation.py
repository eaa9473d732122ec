"""What the risks of the unlabelled nodes promise, with 90% intervals."""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import expit, logit

from steadygraph.schemas.review import Expected, Interval

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Doubt = tuple[float, float]
"""The factors between which the true number of positives lies, against the sum of the risks."""

UNKNOWN_DOUBT: Doubt = (0.2, 2.0)
"""Of a model that was calibrated on its labels as they came, which mostly overstates."""
NONE = Interval(estimate=0, low=0, high=0)
_Z = 1.645
_SLOPE_DOUBT = 0.8
"""In log odds: even with the right total, the alerts may hold more or less of it."""
_MOST_RISKS = 20_000


def expect(risks: Floats, alerts: Mask, doubt: Doubt) -> Expected:
    """Each interval joins the doubt in the calibration with the chance of the outcomes."""
    total, hits, raised = float(risks.sum()), float(risks[alerts].sum()), int(alerts.sum())
    count = _interval(total, [total * factor for factor in doubt], _variance(risks), len(risks))
    expected = Expected(
        population=len(risks),
        positives_left=count,
        base_rate=_scaled(count, len(risks)),
        doubt=list(doubt),
    )
    if not raised:
        expected.recall = NONE
        return expected
    odds = _log_odds(risks)
    shifts = np.array([shift_to(odds, total * factor) for factor in doubt])
    top, rest = _thinned(odds[alerts]), _thinned(odds[~alerts])
    wider = np.hypot(shifts, _SLOPE_DOUBT) * [-1, 1]
    ends = [raised * expit(top + shift).mean() for shift in wider]
    expected.precision = _scaled(_interval(hits, ends, _variance(risks[alerts]), raised), raised)

    def recall(tilt: float) -> float:
        found = raised * expit(top + tilt).mean()
        missed = (len(risks) - raised) * expit(rest - tilt).sum() / max(len(rest), 1)
        return float(found / (found + missed))

    share = hits / total
    ends = [recall(tilt) for tilt in np.hypot(shifts, _SLOPE_DOUBT) * 0.6 * [-1, 1]]
    noise = _variance(risks[alerts]) * (1 - share) ** 2 + _variance(risks[~alerts]) * share**2
    expected.recall = _interval(share, ends, noise / total**2, 1)
    return expected


def expect_after_review(
    risks: Floats, alerts: Mask, doubt: Doubt, reviewed: Mask, confirmed: Mask
) -> Expected:
    """Reviewed nodes count as they turned out. `positives_left` is among the others."""
    if not reviewed.any():
        return expect(risks, alerts, doubt)
    rest = Expected(population=0, positives_left=NONE, base_rate=NONE)
    if not reviewed.all():
        rest = expect(risks[~reviewed], alerts[~reviewed], doubt)
    found, hits, left = int(confirmed.sum()), int(confirmed[alerts].sum()), rest.positives_left
    expected = Expected(
        population=len(risks), positives_left=left, base_rate=_scaled(left, len(risks), found)
    )
    if raised := int(alerts.sum()):
        waiting = int(alerts[~reviewed].sum())
        expected.precision = Interval(
            **{name: (hits + share * waiting) / raised for name, share in rest.precision or NONE}
        )

    def recall(share: float, count: float) -> float:
        return (hits + share * count) / (found + count) if found else share

    if found or left.estimate:
        share = rest.recall or NONE
        ends = [recall(*pair) for pair in product((share.low, share.high), (left.low, left.high))]
        middle = recall(share.estimate, left.estimate)
        expected.recall = Interval(estimate=middle, low=min(ends), high=max(ends))
    return expected


def shift_to(log_odds: Floats, total: float) -> float:
    """What must be added to these log odds for their probabilities to add up to `total`."""
    some = _thinned(log_odds)
    share = np.clip(total / len(log_odds), 1e-9, 1 - 1e-9)
    reach = np.abs(some).max() + 25
    return float(brentq(lambda shift: expit(some + shift).mean() - share, -reach, reach, xtol=1e-4))


def _thinned(values: Floats) -> Floats:
    """Evenly spaced in their order, which keeps the share of the few high ones."""
    step = 1 + len(values) // _MOST_RISKS
    return values if step == 1 else np.sort(values)[step // 2 :: step]


def _log_odds(risks: Floats) -> Floats:
    return np.asarray(logit(np.clip(risks, 1e-12, 1 - 1e-12)))


def _variance(risks: Floats) -> float:
    """With one more case than the risks allow for, as the surest of them are the least tested."""
    return float(risks @ (1 - risks)) + 1


def _interval(estimate: float, ends: list[float], variance: float, most: float) -> Interval:
    below, above = (float(np.hypot(end - estimate, _Z * variance**0.5)) for end in ends)
    low, high = max(estimate - below, 0), min(estimate + above, most)
    return Interval(estimate=estimate, low=low, high=high)


def _scaled(interval: Interval, size: int, more: int = 0) -> Interval:
    return Interval(**{name: (value + more) / size for name, value in interval})
