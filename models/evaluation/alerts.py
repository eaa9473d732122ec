"""The class that is looked for: each node's risk, and from which risk it is an alert."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.graphs.edges import Categories
from steadygraph.models.evaluation.calibration import Calibration, Logits
from steadygraph.models.evaluation.metrics import hits_by_rank
from steadygraph.schemas.common import Message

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
    other_risk: float | None = None
    """A model stored by release 0.2 gives them 0, and keeps its answers."""

    @classmethod
    def from_json(cls, stored: dict[str, Any], classes: int) -> Self:
        positive, threshold = int(stored["positive"]), float(stored["threshold"])
        if not (0 <= positive < classes and 0 <= threshold <= 1):
            raise ValueError("its threshold is wrong")
        types = tuple(map(str, stored["other_types"]))
        calibration = Calibration(**stored["calibration"])
        return cls(positive, calibration, threshold, types, None if "other_risk" in stored else 0)

    def risks(self, logits: Logits, types: Categories | None) -> Risks:
        risks = self.calibration.risks(logits, self.positive)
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


def threshold_on(
    risks: Risks, truth: Mask, target_precision: float | None
) -> tuple[float, list[Message]]:
    """The one with the best F1 on these held-out nodes, or the lowest that has this precision."""
    if not truth.any():
        message = "No validation node has the positive class, so the threshold is a risk of 0.5."
        return 0.5, [Message(code="default_threshold", message=message)]
    taken, hits = (counts[1:] for counts in hits_by_rank(risks, truth))
    falling, precision, warnings = -np.sort(-risks), hits / taken, []
    if target_precision is None:
        best = int(np.argmax(hits / (taken + hits[-1])))
    else:
        reached = np.flatnonzero(precision >= min(target_precision, precision.max()))
        best = int(reached[np.argmax(hits[reached])])
        if precision[best] < target_precision:
            message = (
                f"No threshold reaches a precision of {target_precision:g} on validation, so the "
                f"most precise one is used: {precision[best]:.2f}."
            )
            warnings.append(Message(code="precision_not_reached", message=message))
    # Halfway to the next risk, as unseen nodes may fall anywhere in the gap.
    return float(falling[taken[best] - 1 : taken[best] + 1].mean()), warnings
