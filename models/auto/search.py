"""Train the candidates within the time budget, and combine those that validation favours."""

import time
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.errors import JobError
from steadygraph.models.auto.blend import blend
from steadygraph.models.auto.candidates import (
    BASELINE,
    Candidates,
    baseline,
    contenders,
    with_dvd,
)
from steadygraph.models.auto.judge import Judge, choose
from steadygraph.models.auto.traits import Traits
from steadygraph.models.fitted.ensemble import fitting_of, weighted_sum
from steadygraph.models.fitted.estimator import Fitted
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.models.training.table import described
from steadygraph.schemas.selection import Candidate, Selection

FEWEST_EPOCHS = 10
"""A candidate that has started trains this long, whatever the budget."""

_BASELINE_SHARE, _CONTENDER_SHARE = 0.25, 0.6
"""The most that one candidate may take of the time that is left."""
_EPOCHS_WORTH_STARTING = 30
_FEWEST_TO_BLEND_BY = 10
"""Validation nodes outside the largest class."""
_LEFT_OUT = " Effort 'fast' leaves out the other candidates, with trees all the networks."
_ONE_CANDIDATE_FAULTS = ("insufficient_memory", "out_of_memory", "non_finite_loss")


@dataclass(frozen=True)
class Member:
    config: ModelConfig
    fitted: Fitted
    weight: float = 1.0


@dataclass(frozen=True)
class Choice:
    dataset: Dataset
    """With the describer's table, if a candidate needed it."""
    members: list[Member]
    """The one with the largest share first."""
    selection: Selection | None = None
    baseline: Fitted | None = None


def val_logits_of(members: list[Member]) -> NDArray[np.float32]:
    weights = (member.weight for member in members)
    return weighted_sum(weights, [member.fitted.val_logits for member in members])


def select(dataset: Dataset, config: ModelConfig, runtime: Runtime) -> Choice:
    """Each network keeps its own checkpoints, so a retry takes it up where it was saved."""
    traits, budget = Traits.of(dataset), required(config.params.time_budget_seconds)
    candidates, can_compare = contenders(traits, config), len(dataset.val) > 0
    if not can_compare:
        candidates = dict([next(iter(candidates.items()))])
    labels = dataset.labels[dataset.val]
    blends = traits.suits_a_table and _enough_to_blend_by(labels)
    tries_dvd = can_compare and config.debias is None
    tries_dvd &= config.effort == "best" or (config.effort == "balanced" and not blends)
    plain = {} if config.effort == "fast" else baseline(config)
    search = _Search(dataset, config, runtime, len(plain) + len(candidates) + tries_dvd)

    search.run(plain, _BASELINE_SHARE)
    search.run(candidates, _CONTENDER_SHARE)
    if tries_dvd and search.configs[leader := search.leader()].debias == "none":
        again = with_dvd(leader, search.configs[leader])
        search.run({name: again[name] for name in again.keys() - search.configs.keys()}, 1.0)

    names, shares, weights = [search.leader()], np.ones(1), np.ones(1)
    if blends:
        # Where no plain network is a candidate, the baseline could only gain a share by chance.
        skips_plain = traits.edges_say_more and config.params.edge_activity
        names = [name for name in search.eligible() if not (skips_plain and name == BASELINE)]
        names = names or [BASELINE]
        shares, weights = blend([search.fits[name].val_logits for name in names], labels)
    order = [place for place in np.argsort(-shares, kind="stable") if shares[place]]
    members = []
    for place in order:
        search.records[names[place]].share = float(shares[place])
        name = names[place]
        members.append(Member(search.configs[name], search.fits[name], float(weights[place])))
    score = search.score(val_logits_of(members))
    selection = Selection(
        chosen=names[order[0]],
        reason=search.reason(score, blends) + _LEFT_OUT * (config.effort == "fast"),
        metric=search.judge.metric,
        val_score=score,
        baseline_val_score=search.records[BASELINE].val_score if plain else None,
        candidates=list(search.records.values()),
        time_budget_seconds=budget,
        cut_short=search.cut_short,
    )
    return Choice(search.dataset, members, selection, search.fits.get(BASELINE))


def _enough_to_blend_by(labels: NDArray[np.int32]) -> bool:
    return bool(len(labels) - np.bincount(labels).max(initial=0) >= _FEWEST_TO_BLEND_BY)


class _Search:
    def __init__(self, dataset: Dataset, job: ModelConfig, runtime: Runtime, planned: int) -> None:
        self.dataset, self.judge = dataset, Judge(dataset.labels[dataset.val], len(dataset.classes))
        self.configs: Candidates = {}
        self.records: dict[str, Candidate] = {}
        self.fits: dict[str, Fitted] = {}
        self.cut_short = False
        self._job, self._runtime, self._planned = job, runtime, planned
        self._started, self._budget = time.monotonic(), required(job.params.time_budget_seconds)
        self._faults: list[JobError] = []

    def run(self, candidates: Candidates, share: float) -> None:
        """Train each for at most `share` of the time that is left by then."""
        for name, config in candidates.items():
            self.configs[name] = config
            record = self.records[name] = Candidate(
                name=name,
                model=config.model,
                debias=required(config.debias),
                params=config.params.model_dump(exclude_unset=True),
                status="skipped",
            )
            if self._worth_starting():
                self._train(record, config, share)
            else:
                record.note, self.cut_short = "Too little of the time budget was left.", True

    def _train(self, record: Candidate, config: ModelConfig, share: float) -> None:
        params, runtime = config.params, self._part(record.name)
        if config.reads_table and self.dataset.table is None:
            runtime.on_step(Step(0, "describing nodes"))
            self.dataset = described(self.dataset, bool(params.edge_activity))
        until = time.monotonic() + share * self._left()
        # Stop at a validated epoch, or the last few could never be the best.
        stride = min(params.validate_every or 1, FEWEST_EPOCHS)

        def stop(epoch: int) -> bool:
            can_stop = epoch >= FEWEST_EPOCHS and epoch % stride == 0
            if late := can_stop and epoch < required(params.epochs) and time.monotonic() > until:
                record.status, self.cut_short = "cut_short", True
            return late

        record.status = "trained"
        try:
            done = fitting_of(config)(self.dataset, config, runtime, record.name, stop)
        except JobError as fault:
            if fault.code not in _ONE_CANDIDATE_FAULTS:
                raise
            record.status, record.note = "skipped", fault.detail
            # A new error, because the caught one keeps the failed fit's tensors alive.
            self._faults.append(JobError(fault.detail, code=fault.code))
            return
        self.fits[record.name], record.val_score = done, self.score(done.val_logits)
        record.epochs, record.seconds = done.epochs, done.seconds

    def score(self, logits: NDArray[np.float32]) -> float | None:
        return float(self.judge.marks(logits).mean()) if len(logits) else None

    def eligible(self) -> list[str]:
        """In the order of preference. The baseline is last, or out if it lacks what was asked."""
        job, names = self._job, [name for name in self.fits if name != BASELINE]
        lacking = job.debias == "dvd" or job.params.consistency or self.dataset.as_of
        names += [BASELINE] * (BASELINE in self.fits and not lacking)
        if not names:
            raise self._faults[0]
        return names

    def leader(self) -> str:
        names = self.eligible()
        return names[choose([self.judge.marks(self.fits[name].val_logits) for name in names])]

    def reason(self, score: float | None, blended: bool) -> str:
        metric = self.judge.metric.replace("auroc", "AUROC")
        if score is None:
            return "There are no validation nodes, so the best fit to the graph's profile was kept."
        records = [self.records[name] for name in self.eligible()]
        members = sorted((each for each in records if each.share), key=lambda each: -each.share)
        if len(members) > 1:
            parts = ", ".join(f"{each.share:.0%} {each.name}" for each in members)
            return f"The validation labels were likeliest under {parts}; {metric} {score:.3f}."
        best = max(records, key=lambda each: required(each.val_score))
        if score >= required(best.val_score) - 1e-9:
            among = "" if len(records) == len(self.fits) else " of those asked for"
            return f"It had the best validation {metric}{among}, {score:.3f}."
        if blended:
            return f"The validation labels were likeliest under it alone; {metric} {score:.3f}."
        return (
            f"Its validation {metric}, {score:.3f}, is within one standard error of the best "
            f"({best.name}, {best.val_score:.3f}), and it comes earlier in the order that the "
            "graph's profile suggests."
        )

    def _left(self) -> float:
        return self._started + self._budget - time.monotonic()

    def _worth_starting(self) -> bool:
        """Always, until there is a model that the user asked for beside the baseline."""
        if self.fits.keys() <= {BASELINE}:
            return True
        *_, latest = self.fits.values()
        epoch_seconds = latest.seconds / max(latest.epochs, FEWEST_EPOCHS)
        return self._left() > _EPOCHS_WORTH_STARTING * epoch_seconds

    def _part(self, name: str) -> Runtime:
        """The runtime for the latest candidate. The search is as far as its plan or its budget."""
        before = len(self.records) - 1

        def on_step(step: Step) -> None:
            spent = min(1 - self._left() / self._budget, 1)
            fraction = max((before + step.fraction) / self._planned, spent)
            stage = f"training {name}" if step.stage == "training" else step.stage
            self._runtime.on_step(Step(fraction, stage, step.epoch))

        return replace(self._runtime, on_step=on_step)
