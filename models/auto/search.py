"""Train the candidates within the time budget, and keep the one that validation favours."""

import time
from dataclasses import dataclass, replace

from scipy.special import softmax

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.errors import JobError
from steadygraph.models.auto.candidates import BASELINE, Recipe, baseline, contenders
from steadygraph.models.auto.judge import Judge, Marks, choose
from steadygraph.models.auto.traits import Traits
from steadygraph.models.fitted.calibration import fit_temperature
from steadygraph.models.fitted.metrics import evaluate
from steadygraph.models.ops.view import View
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.forward import run_network
from steadygraph.models.training.loop import Fit, fit
from steadygraph.models.training.memory import require_memory
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.models.training.weighting import learn_weights
from steadygraph.schemas.metrics import Metrics
from steadygraph.schemas.selection import Candidate, Selection

FEWEST_EPOCHS = 10
"""A candidate that has started trains this long, whatever the budget."""

_BASELINE_SHARE, _CONTENDER_SHARE = 0.25, 0.6
"""The most that one candidate may take of the time that is left."""
_EPOCHS_WORTH_STARTING = 30
_ONE_CANDIDATE_FAULTS = ("insufficient_memory", "out_of_memory", "non_finite_loss")


@dataclass(frozen=True)
class _Trial:
    recipe: Recipe
    fit: Fit
    marks: Marks

    @property
    def score(self) -> float | None:
        return float(self.marks.mean()) if len(self.marks) else None


def select(
    dataset: Dataset, config: ModelConfig, runtime: Runtime | None = None
) -> tuple[Fit, Selection]:
    """The winner, which always has DVD sample weights, and the record of the search.

    Each fit keeps its own checkpoints, so a retry takes every candidate up where it was saved.
    """
    runtime, config = runtime or Runtime(), config.resolved()
    recipes = contenders(Traits.of(dataset), config)
    can_compare = len(dataset.val) > 0
    recipes = recipes if can_compare else recipes[:1]
    tries_dvd = can_compare and config.debias is None
    budget = required(config.params.time_budget_seconds)
    search = _Search(dataset, runtime, budget, 1 + len(recipes) + tries_dvd)

    plain = search.run(baseline(config), _BASELINE_SHARE)
    baseline_metrics = plain and _metrics(plain.fit, dataset, runtime.device)
    for recipe in recipes:
        search.run(recipe, _CONTENDER_SHARE)
    if tries_dvd:
        search.run(search.winner().recipe.with_dvd(), 1.0)

    winner = search.winner()
    chosen = winner.fit
    if chosen.sample_weights is None:
        runtime.on_step(Step(1.0, "learning sample weights"))
        require_memory(dataset, chosen.config.model_copy(update={"debias": "dvd"}), runtime.device)
        weights, summary = learn_weights(chosen.network, dataset, chosen.config, runtime.device)
        chosen = replace(chosen, sample_weights=weights, debias=summary)
    return chosen, Selection(
        chosen=winner.recipe.name,
        reason=search.reason(),
        metric=search.judge.metric,
        val_score=winner.score,
        baseline_val_score=plain and plain.score,
        baseline_metrics=baseline_metrics,
        candidates=search.records,
        time_budget_seconds=budget,
        cut_short=search.cut_short,
    )


class _Search:
    def __init__(self, dataset: Dataset, runtime: Runtime, budget: float, planned: int) -> None:
        self.judge = Judge(dataset.labels[dataset.val], len(dataset.classes))
        self.records: list[Candidate] = []
        self.cut_short = False
        self._dataset, self._runtime, self._planned = dataset, runtime, planned
        self._deadline = time.monotonic() + budget
        self._trials: list[_Trial] = []
        self._faults: list[JobError] = []

    def run(self, recipe: Recipe, share: float) -> _Trial | None:
        """Train for at most `share` of the time left; None if skipped or failed."""
        record = _record(recipe)
        self.records.append(record)
        left = self._deadline - time.monotonic()
        if not self._worth_starting(left):
            record.note, self.cut_short = "Too little of the time budget was left.", True
            return None
        params, until = recipe.config.params, time.monotonic() + share * left
        # Stop at a validated epoch, or the last few could never be the best.
        stride = min(required(params.validate_every), FEWEST_EPOCHS)

        def stop(epoch: int) -> bool:
            can_stop = epoch >= FEWEST_EPOCHS and epoch % stride == 0
            if can_stop and epoch < required(params.epochs) and time.monotonic() > until:
                record.status, self.cut_short = "cut_short", True
            return record.status == "cut_short"

        record.status = "trained"
        try:
            done = fit(self._dataset, recipe.config, self._part(), name=recipe.name, stop=stop)
        except JobError as fault:
            if fault.code not in _ONE_CANDIDATE_FAULTS:
                raise
            record.status, record.note = "skipped", fault.detail
            # A new error, because the caught one keeps the failed fit's tensors alive.
            self._faults.append(JobError(fault.detail, code=fault.code))
            return None
        trial = _Trial(recipe, done, self.judge.marks(done.val_logits))
        record.val_score, record.epochs, record.seconds = trial.score, done.epochs, done.seconds
        self._trials.append(trial)
        return trial

    def winner(self) -> _Trial:
        ranked = self._eligible()
        if not ranked:
            raise self._faults[0]
        return ranked[choose([trial.marks for trial in ranked])]

    def reason(self) -> str:
        winner, metric = self.winner(), self.judge.metric.replace("auroc", "AUROC")
        if winner.score is None:
            return "There are no validation nodes, so the best fit to the graph's profile was kept."
        best = max(self._eligible(), key=lambda trial: required(trial.score))
        if winner.score >= required(best.score):
            among = "" if len(self._eligible()) == len(self._trials) else " of those asked for"
            return f"It had the best validation {metric}{among}, {winner.score:.3f}."
        return (
            f"Its validation {metric}, {winner.score:.3f}, is within one standard error of the "
            f"best ({best.recipe.name}, {best.score:.3f}), and it comes earlier in the order that "
            "the graph's profile suggests."
        )

    def _eligible(self) -> list[_Trial]:
        """In the order of preference, where the baseline comes last."""
        eligible = (trial for trial in self._trials if trial.recipe.eligible)
        return sorted(eligible, key=lambda trial: trial.recipe.name == BASELINE)

    def _worth_starting(self, left: float) -> bool:
        """Always, until there is a model that the user asked for beside the baseline."""
        if all(trial.recipe.name == BASELINE for trial in self._trials):
            return True
        latest = self._trials[-1].fit
        return left > _EPOCHS_WORTH_STARTING * latest.seconds / max(latest.epochs, FEWEST_EPOCHS)

    def _part(self) -> Runtime:
        """The runtime for the latest candidate, whose progress is a part of the search's."""
        before, name = len(self.records) - 1, self.records[-1].name

        def on_step(step: Step) -> None:
            fraction = (before + step.fraction) / self._planned
            self._runtime.on_step(Step(fraction, f"training {name}", step.epoch))

        return replace(self._runtime, on_step=on_step)


def _record(recipe: Recipe) -> Candidate:
    config = recipe.config
    return Candidate(
        name=recipe.name,
        model=config.model,
        debias=required(config.debias),
        params=config.params.model_dump(exclude_unset=True),
        status="skipped",
    )


def _metrics(done: Fit, dataset: Dataset, device: str) -> Metrics:
    """Calibrated and guarded as the winner will be, so that the two compare fairly."""
    graph = dataset.graph
    view = View(dataset.features.x, graph.adjacency, guarded=dataset.guarded, device=device)
    temperature = fit_temperature(done.val_logits, dataset.labels[dataset.val])
    probabilities = softmax(run_network(done.network, view).logits / temperature, axis=1)
    return evaluate(probabilities, dataset.classes, graph, dataset.split)
