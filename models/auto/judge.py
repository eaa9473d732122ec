"""Which candidate the validation nodes favour."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steadygraph.schemas.selection import SelectionMetric

Marks = NDArray[np.float64]
"""One for each validation node. Their mean is the score, and their spread gives its error."""


@dataclass(frozen=True)
class Judge:
    labels: NDArray[np.int32]
    """Those of the validation nodes."""
    classes: int

    @property
    def metric(self) -> SelectionMetric:
        """Where one of two classes is rare, accuracy would favour never predicting it."""
        return "auroc" if self.classes == len(np.unique(self.labels)) == 2 else "accuracy"

    def marks(self, logits: NDArray[np.float32]) -> Marks:
        if self.metric == "accuracy":
            return np.asarray(logits.argmax(axis=1) == self.labels, dtype=np.float64)
        # Each node's influence on the AUROC (DeLong et al., 1988).
        scores, positive = logits[:, 1] - logits[:, 0], self.labels == 1
        placed = np.empty(len(scores))
        placed[positive] = _share_below(scores[~positive], scores[positive])
        placed[~positive] = 1 - _share_below(scores[positive], scores[~positive])
        auroc, class_share = placed.mean(), np.where(positive, positive.mean(), 1 - positive.mean())
        return np.asarray(auroc + (placed - auroc) / class_share)


def choose(marks: Sequence[Marks]) -> int:
    """The first candidate that is within one standard error of the best.

    Few or biased validation nodes rank close candidates almost at random, so among those the
    order of the list, which holds what is known beforehand, decides.
    """
    return level_with_best(marks)[0]


def level_with_best(marks: Sequence[Marks], errors: float = 1) -> list[int]:
    """The positions of those within so many standard errors of the best."""
    if len(marks[0]) < 2:
        return [0]
    best = max(marks, key=lambda candidate: float(candidate.mean()))
    gaps = (best - candidate for candidate in marks)
    return [
        position
        for position, gap in enumerate(gaps)
        if gap.mean() <= errors * gap.std(ddof=1) / np.sqrt(len(gap)) + 1e-9
    ]


def _share_below(others: NDArray[np.float32], scores: NDArray[np.float32]) -> Marks:
    """Ties count half."""
    ranked = np.sort(others)
    below = np.searchsorted(ranked, scores, "left") + np.searchsorted(ranked, scores, "right")
    return below / (2 * len(ranked))
