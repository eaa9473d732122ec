"""Fit candidates one after another within the time budget, or take them from volunteers.

A volunteer's fit is replayed epoch by epoch, so who made it shows in nothing but the time.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from steadygraph.config.params import required
from steadygraph.errors import JobError
from steadygraph.models.auto import forecast
from steadygraph.models.auto.candidates import BASELINE
from steadygraph.models.auto.handover import Handover, conditions_of, unpacked
from steadygraph.models.auto.plan import Part
from steadygraph.models.auto.race import Race
from steadygraph.models.estimators.ensemble import fitting_of
from steadygraph.models.estimators.estimator import Fitted
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.memory import free_bytes
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.models.training.table import DESCRIBING, described
from steadygraph.schemas.jobs import Epoch
from steadygraph.schemas.selection import Candidate

FEWEST_EPOCHS = 10
"""The first candidate trains this long, whatever the budget."""

_EPOCHS_WORTH_STARTING = 30
"""For the first candidate, which is better cut short than replaced by the MLP."""
_EPOCHS_TO_TELL_THE_PACE = 3
_ONE_CANDIDATE_FAULTS = ("insufficient_memory", "out_of_memory", "non_finite_loss")


@dataclass
class Trial:
    part: Part
    record: Candidate
    curve: list[Epoch] = field(default_factory=list)
    fitted: Fitted | None = None


class _LeftError(Exception):
    """Ends a fit of which nothing is kept, once its record says why."""


class _OvertakenError(Exception):
    def __init__(self, handover: Handover) -> None:
        self.handover = handover


class Trials:
    def __init__(self, dataset: Dataset, budget: float, runtime: Runtime) -> None:
        self.dataset = dataset
        self.all: dict[str, Trial] = {}
        self.cut_short = False
        self.faults: list[JobError] = []
        self._budget, self._runtime = budget, runtime
        self._deadline = time.monotonic() + budget
        self._conditions = conditions_of(dataset, runtime.device) if runtime.volunteers else ""
        self._refused: set[int] = set()
        self._fraction = 0.0
        self._share = (0.0, 0.0)
        """The fractions of the search between which the current trial runs."""

    def run(self, parts: Sequence[Part], until: float, race: Race | None = None) -> None:
        """`until` is the fraction of the search that is done afterwards."""
        volunteers, start = self._runtime.volunteers, self._share[1]
        if volunteers and (offered := self._to_offer(parts[1:])):
            volunteers.offer(offered)
        for place, part in enumerate(parts):
            each = (until - start) / len(parts)
            self._share = (start + place * each, until - (len(parts) - 1 - place) * each)
            if volunteers:
                volunteers.reach(part.number)
            trial = self.all[part.name] = Trial(part, _record_of(part))
            self._try(trial, parts[place + 1 :], None if part.name == BASELINE else race)
            if race and trial.fitted and not trial.record.dropped:
                race.finished(part.name, trial.curve, trial.fitted.val_logits)
            self._report(Step(1.0, "training"), part)
        if volunteers and parts:
            volunteers.reach(parts[-1].number + 1)

    def _to_offer(self, parts: Sequence[Part]) -> list[int]:
        """Volunteers may share this machine, and must not take the memory that the job needs."""
        room, offered = free_bytes("cpu") // 2, []
        for part in reversed(parts):
            if (needed := forecast.volunteer_bytes(self.dataset, part.config)) <= room:
                room -= needed
                offered.append(part.number)
        return offered

    def _try(self, trial: Trial, later: Sequence[Part], race: Race | None) -> None:
        part, record, started = trial.part, trial.record, time.monotonic()
        has_model = any(each.fitted for each in self.all.values())
        is_vital = not has_model and part.name != BASELINE
        try:
            if not self._arrived(part):
                self._check_time(trial, is_vital, later)
            self._describe(part)
            started = time.monotonic()
            self._check_memory(part)
            record.status = "trained"
            try:
                self._look_for_handover(part, race)
                trial.fitted = self._fit(trial, is_vital, race)
            except _OvertakenError as overtaken:
                trial.fitted = self._replay(trial, overtaken.handover)
        except _LeftError:
            pass
        except JobError as fault:
            if fault.code not in _ONE_CANDIDATE_FAULTS:
                raise
            record.status, record.note = "skipped", fault.detail
            # A new error, because the caught one keeps the failed fit's tensors alive.
            self.faults.append(JobError(fault.detail, code=fault.code))
        record.epochs = len(trial.curve)
        record.seconds = trial.fitted.seconds if trial.fitted else time.monotonic() - started

    def _check_time(self, trial: Trial, is_vital: bool, later: Sequence[Part]) -> None:
        def needs(part: Part) -> float:
            epochs = forecast.least_epochs(part.config)
            epochs = min(epochs, _EPOCHS_WORTH_STARTING) if is_vital else epochs
            return forecast.least_seconds(self.dataset, part.config, self._runtime.device, epochs)

        left, others = self._left(), [part for part in later if part.name != BASELINE]
        if needs(trial.part) >= left and (not is_vital or any(needs(p) < left for p in others)):
            self._leave_for_time(trial, needs(trial.part))

    def _leave_for_time(self, trial: Trial, seconds: float) -> None:
        left, record = self._left(), trial.record
        record.status, record.note, self.cut_short = "skipped", "The time budget was spent.", True
        if left > 0:
            record.note = (
                f"It would take at least {math.ceil(seconds):,} s, and {int(left):,} s of the "
                "time budget were left."
            )
        raise _LeftError

    def _describe(self, part: Part) -> None:
        """Off the budget, or a large graph would leave its trees no time."""
        if part.config.reads_table and self.dataset.featurizer is None:
            waiting = Step(self._fraction, DESCRIBING, limit=(max(self._left(), 0), 1.0))
            runtime = replace(self._runtime, on_step=lambda _: self._runtime.on_step(waiting))
            runtime.on_step(waiting)
            started = time.monotonic()
            self.dataset = described(self.dataset, bool(part.config.params.edge_activity), runtime)
            self._deadline += time.monotonic() - started

    def _check_memory(self, part: Part) -> None:
        needed = forecast.table_bytes(self.dataset, part.config)
        if needed and needed > (free := free_bytes("cpu")):
            raise JobError(
                f"A network on the table of all nodes needs about {needed / 1e9:,.1f} GB of "
                f"memory, and {free / 1e9:,.1f} GB is free.",
                code="insufficient_memory",
            )

    def _fit(self, trial: Trial, is_vital: bool, race: Race | None) -> Fitted:
        part, params = trial.part, trial.part.config.params
        # Stop at a validated epoch, or the last few could never be the best.
        stride = min(params.validate_every or 1, FEWEST_EPOCHS)
        times: list[float] = []

        def stop(epoch: int) -> bool:
            if race and (reason := race.lost(part.config, trial.curve)):
                trial.record.dropped, trial.record.note = True, reason
                return True
            self._look_for_handover(part, race)
            times.append(time.monotonic())
            if len(times) == _EPOCHS_TO_TELL_THE_PACE and not is_vital:
                pace = min(after - before for before, after in pairwise(times))
                if (needs := pace * (forecast.least_epochs(part.config) - epoch)) > self._left():
                    self._leave_for_time(trial, needs)
            can_stop = epoch >= FEWEST_EPOCHS and epoch % stride == 0
            if late := can_stop and epoch < required(params.epochs) and self._left() < 0:
                trial.record.status, self.cut_short = "cut_short", True
            return late

        runtime = replace(self._runtime, on_step=lambda step: self._follow(trial, step))
        return fitting_of(part.config)(self.dataset, part.config, runtime, part.name, stop)

    def _arrived(self, part: Part) -> bytes | None:
        return self._runtime.volunteers.finished(part.number) if self._runtime.volunteers else None

    def _look_for_handover(self, part: Part, race: Race | None) -> None:
        """A fit that the race would have ended is of no use, but then it is soon made here."""
        if part.number in self._refused or not (state := self._arrived(part)):
            return
        if handover := unpacked(state, self.dataset, part.config, self._conditions):
            curves = (handover.curve[:end] for end in range(1, len(handover.curve) + 1))
            if not (race and any(race.lost(part.config, curve) for curve in curves)):
                raise _OvertakenError(handover)
        self._refused.add(part.number)

    def _replay(self, trial: Trial, handover: Handover) -> Fitted:
        for epoch in handover.curve[len(trial.curve) :]:
            self._follow(trial, Step(epoch.epoch / len(handover.curve), "training", epoch))
        return handover.fitted

    def _follow(self, trial: Trial, step: Step) -> None:
        self._report(step, trial.part)
        if step.epoch is not None:
            # A fit that ran out of memory starts again from its first epoch, in batches.
            trial.curve[step.epoch.epoch - 1 :] = [step.epoch]

    def _report(self, step: Step, part: Part) -> None:
        """The search is as far as its plan or its budget."""
        (start, end), left = self._share, max(self._left(), 0)
        planned = end - (1 - step.fraction) * (end - start)
        self._fraction = max(self._fraction, planned, 1 - left / self._budget)
        stage = f"training {part.name}" if step.stage == "training" else step.stage
        self._runtime.on_step(Step(self._fraction, stage, step.epoch, (left, 1.0)))

    def _left(self) -> float:
        return self._deadline - time.monotonic()


def _record_of(part: Part) -> Candidate:
    return Candidate(
        name=part.name,
        model=part.config.model,
        debias=required(part.config.debias),
        seed=part.config.seed,
        params=part.config.params.model_dump(exclude_unset=True),
        status="skipped",
    )
