"""Turns a trainer's steps into a job's progress and curves, a few writes a second."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from steadygraph.schemas.jobs import Epoch, Progress
from steadygraph.store.attempts import Attempt

_NEARLY_DONE = 0.999  # Only success makes it 1.
# A curve flattens, so its points may lie further and further apart: by this share of the epoch.
_GAP, _GAP_OF_A_CANDIDATE = 1 / 50, 1 / 8

Point = dict[str, Any]


class ProgressLog:
    def __init__(self, attempt: Attempt, stored: Sequence[Epoch]) -> None:
        self._attempt = attempt
        # A retry repeats or replays epochs that are in the curves already.
        self._repeats = Counter((point.candidate, point.epoch) for point in stored)
        self._earlier_epochs = sum({point.candidate: point.epoch for point in stored}.values())
        self._epochs = 0
        self._points: list[Point] = []
        self._latest: Point | None = None
        self._kept_at: dict[bool, int] = {}
        self._progress, self._is_saved = Progress(), True
        self._fraction, self._started = 0.0, time.monotonic()
        self._pace_from: tuple[float, float] | None = None

    def add(
        self,
        fraction: float,
        stage: str,
        points: list[Point],
        limit: Sequence[float] | None = None,
    ) -> None:
        for point in points:
            self._follow(point)
        self._epochs += len(points)
        self._fraction = min(max(self._fraction, fraction), _NEARLY_DONE)
        epoch, eta = max(self._epochs, self._earlier_epochs), self._eta(limit)
        self._progress = Progress(
            epoch=epoch, fraction=self._fraction, eta_seconds=eta, stage=stage
        )
        self._is_saved = False

    def end_curve(self) -> None:
        """Its last point is always kept."""
        if self._latest and self._latest["epoch"] not in self._kept_at.values():
            self._keep(self._latest)
        self._latest, self._kept_at = None, {}

    def save(self) -> bool:
        """Write what is new, and return whether there was anything."""
        if self._is_saved:
            return False
        self._attempt.report(self._progress, self._points)
        self._is_saved, self._points = True, []
        return True

    def _follow(self, point: Point) -> None:
        """The choice rests on the epochs alone, so that a retry makes the same one."""
        epoch, latest = point["epoch"], self._latest
        if latest and (latest["candidate"] != point["candidate"] or latest["epoch"] >= epoch):
            self.end_curve()
        self._latest = point
        # Validated epochs are spaced on their own, as they may be few.
        is_validated = point["val_loss"] is not None
        gap = _GAP if point["candidate"] is None else _GAP_OF_A_CANDIDATE
        if epoch - self._kept_at.get(is_validated, 0) >= gap * epoch:
            self._kept_at[is_validated] = epoch
            self._keep(point)

    def _keep(self, point: Point) -> None:
        key = (point["candidate"], point["epoch"])
        if self._repeats[key]:
            self._repeats[key] -= 1
            self._pace_from = None  # A replay says nothing about the pace.
        else:
            self._points.append({name: _finite(value) for name, value in point.items()})
            self._is_saved = False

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
