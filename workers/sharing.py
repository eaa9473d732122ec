"""The leader's side of a job whose parts idle workers may volunteer for."""

import shutil
from collections.abc import Callable
from contextlib import suppress

from steadygraph.errors import SteadygraphError
from steadygraph.store.attempts import Attempt, AttemptLostError
from steadygraph.store.store import Store
from steadygraph.workers.assignment import PART_PREFIX, Assignment


def has_parts_to_share(attempt: Attempt, store: Store) -> bool:
    """A lone worker is spared all of it."""
    config = attempt.config
    searches = config.kind == "train" and config.model == "auto" and config.effort != "fast"
    return searches and len(store.workers.list()) > 1


class Sharing:
    """Nothing here is vital, so a fault only leaves the leader more to do itself."""

    def __init__(
        self, attempt: Attempt, assignment: Assignment, wake_idle: Callable[[int], None]
    ) -> None:
        self._attempt = attempt
        self._assignment = assignment
        self._wake_idle = wake_idle
        self._awaited: list[int] = []

    def offer(self, parts: list[int]) -> None:
        with suppress(SteadygraphError, AttemptLostError):
            self._attempt.offer_parts(parts, "cpu" if self._assignment.device == "cpu" else "cuda")
            self._awaited = parts
            self._wake_idle(len(parts))

    def reach(self, part: int) -> None:
        if self._awaited:
            self._awaited = [each for each in self._awaited if each >= part]
            with suppress(SteadygraphError, AttemptLostError):
                self._attempt.reach_part(part)

    def collect(self) -> None:
        """Put what volunteers have finished where the trainer looks for it."""
        names = {f"{PART_PREFIX}{part}": part for part in self._awaited}
        if not names:
            return
        with suppress(SteadygraphError, OSError):
            for name, stored in self._attempt.checkpoints(list(names)).items():
                self._awaited.remove(names[name])
                # Renamed, so that the trainer never reads half of it.
                arriving = shutil.copytree(stored, self._assignment.scratch / name)
                self._assignment.checkpoint_folder.mkdir(exist_ok=True)
                arriving.rename(self._assignment.checkpoint_folder / name)
