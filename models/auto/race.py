"""Drop a candidate that cannot catch up. Only epochs and validation figures count, never time."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.models.auto.judge import Judge
from steadygraph.models.nn.methods.consistency import LONGEST_RAMP, RAMP_SHARE
from steadygraph.schemas.jobs import Epoch

_FIRST_LOOK, _EPOCHS_BETWEEN_LOOKS = 30, 10
_MARGIN = 3.0
"""In relative standard errors of the loss, each about 1 / sqrt(nodes outside the largest class).
It is wide because a close second still improves a blend."""

Figures = Sequence[float | None]
"""One for each epoch, if that was validated. Lower is better."""


class Race:
    """A candidate has lost if it would stay clearly behind the best finished one, even if each
    doubling of its epochs brought as much as the last one did."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._losses: dict[str, float] = {}
        self._least_error = math.inf
        rare = len(judge.labels) - np.bincount(judge.labels).max(initial=0)
        self._tolerance = 1 + _MARGIN / math.sqrt(rare) if rare else math.inf

    def finished(self, name: str, curve: Sequence[Epoch], val_logits: NDArray[np.float32]) -> None:
        if len(val_logits):
            self._losses[name] = _least([each.val_loss for each in curve])
            error = float(np.mean(val_logits.argmax(axis=1) != self._judge.labels))
            self._least_error = min(self._least_error, error)

    def lost(self, config: ModelConfig, curve: Sequence[Epoch]) -> str | None:
        """Why, if this epoch should be its last."""
        epoch, params = len(curve), config.params
        most = required(params.epochs)
        # Consistency training pays only once it has been phased in.
        ramp = min(RAMP_SHARE * most, LONGEST_RAMP) if params.consistency else 0
        is_due = max(_FIRST_LOOK, ramp) <= epoch < most and not epoch % _EPOCHS_BETWEEN_LOOKS
        # Trees cost little, and stop by themselves.
        if not (is_due and self._losses) or config.model == "trees":
            return None
        losses, leader = (
            [each.val_loss for each in curve],
            min(self._losses, key=self._losses.__getitem__),
        )
        if not _hope(losses, most) > self._losses[leader] * self._tolerance:
            return None
        if params.patience and _least(losses[: -params.patience]) == _least(losses):
            return None  # It stops here anyway.
        # Under strong decay a network is unsure, and so has a high loss, but may be right.
        errors = [None if each.val_accuracy is None else 1 - each.val_accuracy for each in curve]
        if self._judge.metric == "accuracy" and not _hope(errors, most) > self._least_error:
            return None
        return (
            f"After {epoch} epochs its validation loss, {_least(losses):.3g}, was falling too "
            f"slowly to come near that of {leader}, {self._losses[leader]:.3g}."
        )


def _hope(figures: Figures, most_epochs: int) -> float:
    """NaN or minus infinity, which lose to nothing, if too few epochs were validated."""
    epochs, now = len(figures), _least(figures)
    # The last quarter shows a network that has only just left its first plateau.
    earlier = (epochs // 2, 3 * epochs // 4)
    gain = max((_least(figures[:end]) - now) / math.log2(epochs / end) for end in earlier)
    return now - gain * max(math.log2(most_epochs / epochs), 1)


def _least(figures: Figures) -> float:
    return min((each for each in figures if each is not None), default=math.inf)
