"""The class that is looked for: each node's risk, and from which risk it is an alert."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.graphs.edges import Categories
from steadygraph.models.evaluation.calibration import Calibration, Logits
from steadygraph.models.evaluation.metrics import hits_by_rank
from steadygraph.models.review.expectation import UNKNOWN_DOUBT, Doubt

Risks = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Alerts:
    positive: int
    """A position in the model's classes."""
    calibration: Calibration
    threshold: float
    other_types: tuple[str, ...]
    """Node types whose labels, if any, could not tell their nodes apart. They have no risk."""
    reason: str | None = None
    """Why this class is looked for."""
    doubt: Doubt = UNKNOWN_DOUBT
    other_risk: float | None = None
    """A model stored by release 0.2 gives `other_types` a risk of 0, and keeps its answers."""
    passed_over: tuple[float, float, float] | None = None
    """A time, a shift of the log odds of the events up to it, and a span. Their labels had been
    chosen by then, and one that was left without is less often a case than a new event that looks
    alike. The shift fades over the span after that time, whose cases are partly reported."""

    @classmethod
    def from_json(cls, stored: dict[str, Any], classes: int) -> Self:
        positive, threshold = int(stored["positive"]), float(stored["threshold"])
        calibration, (low, high) = (
            Calibration(**stored["calibration"]),
            stored.get("doubt", UNKNOWN_DOUBT),
        )
        in_range = 0 <= threshold <= 1 and 0 <= low <= high < np.inf
        if not (in_range and 0 <= positive < classes and calibration.shifted < classes):
            raise ValueError("its threshold is wrong")
        types, reason = tuple(map(str, stored["other_types"])), stored.get("reason")
        other_risk = None if "other_risk" in stored else 0
        if passed_over := stored.get("passed_over"):
            until, shift, span = map(float, passed_over)
            passed_over = until, shift, span
        reason, doubt = reason and str(reason), (low, high)
        return cls(
            positive, calibration, threshold, types, reason, doubt, other_risk, passed_over or None
        )

    def risks(self, logits: Logits, types: Categories | None, times: Risks | None) -> Risks:
        shifts: Risks | float = 0.0
        if self.passed_over is not None and times is not None:
            until, shift, span = self.passed_over
            ends = [until, np.nextafter(until + span, np.inf)]
            shifts = np.nan_to_num(
                np.log(np.interp(times[: len(logits)], ends, [np.exp(shift), 1]))
            )
        risks = self.calibration.risks(logits, self.positive, shifts)
        if types is not None and self.other_types:
            other = [code for code, name in enumerate(types.names) if name in self.other_types]
            risks[np.isin(types.codes, other)] = self.other_risk  # NumPy stores None as NaN.
        return risks


def rule_of(config: ModelConfig) -> str:
    if config.alert_budget is not None:
        return "alert_budget"
    return "best_f1" if config.target_precision is None else "target_precision"


def threshold_for_budget(risks: Risks, budget: int) -> float:
    """Nodes of equal risk are alerts together, so ties may leave some of the budget unused."""
    falling = -np.sort(-risks[risks > 0])
    if not len(falling):
        return 1.0
    within = falling[falling > falling[budget]] if budget < len(falling) else falling
    return float(within[-1] if len(within) else falling[0])


def threshold_on(risks: Risks, truth: Mask | Risks, target_precision: float | None) -> float:
    """The one with the best F1 on these nodes, or the lowest that has this precision.

    For unlabelled nodes, their risks stand in for the truth. If none is positive it is 0.5, and if
    no threshold has the precision it is the most precise.
    """
    if not truth.any():
        return 0.5
    taken, hits = (counts[1:] for counts in hits_by_rank(risks, truth))
    falling, precision = -np.sort(-risks), hits / taken
    if target_precision is None:
        best = int(np.argmax(hits / (taken + hits[-1])))
    else:
        reached = np.flatnonzero(precision >= min(target_precision, precision.max()))
        best = int(reached[np.argmax(hits[reached])])
    # Halfway to the next risk, as unseen nodes may fall anywhere in the gap.
    return float(falling[taken[best] - 1 : taken[best] + 1].mean())
