"""Turns a trainer's steps into a job's progress and curves, a few writes a second."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from steadygraph.schemas.jobs import Epoch, Progress
from steadygraph.store.attempts import Attempt

_NEARLY_DONE = 0.999  # Only success makes it 1.


class ProgressLog:
    def __init__(self, attempt: Attempt, stored: Iterable[Epoch]) -> None:
        self._attempt = attempt
        # A retry repeats or replays epochs that are in the curves already.
        self._repeats = Counter((point.candidate, point.epoch) for point in stored)
        self._epochs = self._repeats.total()
        self._points: list[dict[str, Any]] = []
        self._unsaved: Progress | None = None
        self._fraction, self._started = 0.0, time.monotonic()
        self._pace_from: tuple[float, float] | None = None

    def add(
        self,
        fraction: float,
        stage: str,
        points: list[dict[str, Any]],
        limit: Sequence[float] | None = None,
    ) -> None:
        for point in points:
            key = (point["candidate"], point["epoch"])
            if self._repeats[key]:
                self._repeats[key] -= 1
                self._pace_from = None  # A replay says nothing about the pace.
            else:
                self._points.append({name: _finite(value) for name, value in point.items()})
                self._epochs += 1
        self._fraction = min(max(self._fraction, fraction), _NEARLY_DONE)
        self._unsaved = Progress(
            epoch=self._epochs, fraction=self._fraction, eta_seconds=self._eta(limit), stage=stage
        )

    def save(self) -> bool:
        """Write what is new, and return whether there was anything."""
        if self._unsaved is None:
            return False
        self._attempt.report(self._unsaved, self._points)
        self._unsaved, self._points = None, []
        return True

    def _eta(self, limit: Sequence[float] | None) -> float | None:
        now = time.monotonic()
        # Timed from the first real step, so that loading the graph does not count as pace.
        if self._pace_from is None or not self._pace_from[1]:
            self._pace_from = (now, self._fraction)
        since, fraction = self._pace_from
        if self._fraction <= fraction:
            return None
        eta = (now - since) * (1 - self._fraction) / (self._fraction - fraction)
        if limit is not None:
            # What follows the budget gets its share of the time that the job will have taken.
            seconds, reached = limit
            eta = min(eta, seconds + (now - self._started + seconds) * (1 - reached) / reached)
        return round(eta, 2)


def _finite(value: Any) -> Any:
    """JSON has no NaN. Training stops on such a training loss; other figures become null."""
    return None if isinstance(value, float) and not math.isfinite(value) else value
