"""Fit candidates one after another, within the time budget and the free memory."""

import math
import time
from dataclasses import dataclass, replace
from itertools import pairwise

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.errors import JobError
from steadygraph.models.auto.candidates import BASELINE, Candidates
from steadygraph.models.estimators.ensemble import fitting_of
from steadygraph.models.estimators.estimator import Fitted
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.memory import free_bytes
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.models.training.table import DESCRIBING, described
from steadygraph.schemas.selection import Candidate

FEWEST_EPOCHS = 10
"""The first candidate trains this long, whatever the budget."""

_EPOCHS_TO_TELL_THE_PACE = 3
_TABLE_COPIES = 6
"""The table itself, scaled, in views for training and validation, and again for scoring."""
_ONE_CANDIDATE_FAULTS = ("insufficient_memory", "out_of_memory", "non_finite_loss", "out_of_time")


@dataclass
class Trial:
    """A candidate, what the result will say of it, and its fit unless it was skipped."""

    name: str
    config: ModelConfig
    record: Candidate
    fitted: Fitted | None = None


class Trials:
    def __init__(self, dataset: Dataset, budget: float, runtime: Runtime) -> None:
        self.dataset = dataset
        self.all: dict[str, Trial] = {}
        self.cut_short = False
        self.faults: list[JobError] = []
        self._budget, self._runtime = budget, runtime
        self._deadline = time.monotonic() + budget
        self._fraction = 0.0
        self._share = (0.0, 0.0)
        """The fractions of the search between which the current trial runs."""

    def run(self, candidates: Candidates, until: float) -> None:
        """`until` is the fraction of the search that is done afterwards."""
        start, count = self._share[1], len(candidates)
        for place, (name, config) in enumerate(candidates.items()):
            each = (until - start) / count
            self._share = (start + place * each, until - (count - 1 - place) * each)
            trial = self.all[name] = Trial(name, config, _record_of(name, config))
            self._try(trial)
            self._report(Step(1.0, "training"), name)

    def _try(self, trial: Trial) -> None:
        record, started = trial.record, time.monotonic()
        # The search must end with a model, so the budget skips nothing until there is one.
        may_skip = trial.name == BASELINE or any(each.fitted for each in self.all.values())
        try:
            if may_skip:
                self._check_time(0)
            self._describe(trial.config)
            started = time.monotonic()
            self._check_memory(trial.config)
            trial.fitted = self._fit(trial, may_skip)
        except JobError as fault:
            if fault.code not in _ONE_CANDIDATE_FAULTS:
                raise
            record.status, record.note = "skipped", fault.detail
            # A new error, because the caught one keeps the failed fit's tensors alive.
            self.faults.append(JobError(fault.detail, code=fault.code))
        record.seconds = trial.fitted.seconds if trial.fitted else time.monotonic() - started

    def _fit(self, trial: Trial, may_skip: bool) -> Fitted:
        record, params = trial.record, trial.config.params
        most = required(params.epochs)
        # Early stopping seldom ends a fit before three times its patience.
        least = min(most, 3 * params.patience) if params.patience else most
        # Stop at a validated epoch, or the last few could never be the best.
        stride = min(params.validate_every or 1, FEWEST_EPOCHS)
        times: list[float] = []

        def on_step(step: Step) -> None:
            self._report(step, trial.name)
            if step.epoch:
                record.epochs = step.epoch.epoch
            elif may_skip and not record.epochs:  # On a huge graph, preparing a fit takes minutes.
                self._check_time(0)

        def stop(epoch: int) -> bool:
            times.append(time.monotonic())
            if may_skip and len(times) == _EPOCHS_TO_TELL_THE_PACE and epoch < least:
                pace = min(after - before for before, after in pairwise(times))
                self._check_time(pace * (least - epoch))
            if FEWEST_EPOCHS <= epoch < most and epoch % stride == 0 and self._left() < 0:
                record.status, self.cut_short = "cut_short", True
                return True
            return False

        runtime = replace(self._runtime, on_step=on_step)
        return fitting_of(trial.config)(self.dataset, trial.config, runtime, trial.name, stop)

    def _check_time(self, seconds: float) -> None:
        """Skips the current candidate, unless more than `seconds` of the budget are left."""
        if (left := self._left()) > seconds:
            return
        self.cut_short, cause = True, "The time budget was spent."
        if left > 0:
            cause = (
                f"It would take at least {math.ceil(seconds):,} s, and {int(left):,} s of the "
                "time budget were left."
            )
        raise JobError(cause, code="out_of_time")

    def _check_memory(self, config: ModelConfig) -> None:
        """A network needs every node's row of the table at once, and trees do not."""
        if config.model == "trees" or not config.reads_table:
            return
        cells = self.dataset.graph.node_count * len(required(self.dataset.featurizer).columns)
        if (needed := _TABLE_COPIES * 4 * cells) > (free := free_bytes("cpu")):
            raise JobError(
                f"A network on the table of all nodes needs about {needed / 1e9:,.1f} GB of "
                f"memory, and {free / 1e9:,.1f} GB is free.",
                code="insufficient_memory",
            )

    def _describe(self, config: ModelConfig) -> None:
        """Off the budget, or a large graph would leave its trees no time."""
        if config.reads_table and self.dataset.featurizer is None:
            waiting = Step(self._fraction, DESCRIBING, limit=(max(self._left(), 0), 1.0))
            runtime = replace(self._runtime, on_step=lambda _: self._runtime.on_step(waiting))
            runtime.on_step(waiting)
            started = time.monotonic()
            self.dataset = described(self.dataset, bool(config.params.edge_activity), runtime)
            self._deadline += time.monotonic() - started

    def _report(self, step: Step, name: str) -> None:
        """The search is as far as its plan or its budget."""
        (start, end), left = self._share, max(self._left(), 0)
        planned = end - (1 - step.fraction) * (end - start)
        self._fraction = max(self._fraction, planned, 1 - left / self._budget)
        stage = f"training {name}" if step.stage == "training" else step.stage
        self._runtime.on_step(Step(self._fraction, stage, step.epoch, (left, 1.0)))

    def _left(self) -> float:
        return self._deadline - time.monotonic()


def _record_of(name: str, config: ModelConfig) -> Candidate:
    return Candidate(
        name=name,
        model=config.model,
        debias=required(config.debias),
        seed=config.seed,
        params=config.params.model_dump(exclude_unset=True),
        status="trained",
    )
