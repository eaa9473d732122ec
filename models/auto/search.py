"""Try the plan's candidates, and combine those that validation favours."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.backbones import DECORRELATING
from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.models.auto.blend import blend
from steadygraph.models.auto.candidates import BASELINE, Candidates, with_another_seed, with_dvd
from steadygraph.models.auto.judge import Judge, choose, level_with_best
from steadygraph.models.auto.plan import SearchPlan
from steadygraph.models.auto.trials import Trial, Trials
from steadygraph.models.estimators.ensemble import weighted_sum
from steadygraph.models.estimators.estimator import Fitted
from steadygraph.models.evaluation.calibration import fit_temperature
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.runtime import Runtime
from steadygraph.schemas.selection import Selection

_SEEDS_AT_BEST = 4
"""With four members in a blend, this makes as many as a stored ensemble may have."""
_MOST_IN_EQUAL_SHARES = 3
_ERRORS_TO_REPLACE = 3
"""A blend of more candidates is fitted to the nodes that judge it, so part of its lead is luck."""

Kept = tuple[Trial, float, float]
"""A candidate in the final model, its share, and the weight of its logits."""


@dataclass(frozen=True)
class Search:
    dataset: Dataset
    """With the featurizer's table, if a candidate needed it."""
    members: list[Fitted]
    """The one with the largest share first."""
    selection: Selection | None = None
    baseline: Fitted | None = None
    """Only if it was trained to the end."""


def val_logits_of(members: list[Fitted]) -> NDArray[np.float32]:
    weights = (member.weight for member in members)
    return weighted_sum(weights, [member.val_logits for member in members])


def select(dataset: Dataset, config: ModelConfig, runtime: Runtime) -> Search:
    """Each network keeps its own checkpoints, so a retry takes it up where it was saved."""
    plan, budget = SearchPlan.of(dataset, config), required(config.params.time_budget_seconds)
    judge = Judge(dataset.labels[dataset.val], len(dataset.classes))
    trials, averages = Trials(dataset, budget, runtime), config.effort == "best"
    searching, count = 0.4 if averages else 1.0, len(plan.candidates)
    trials.run(plan.candidates, searching * count / (count + plan.tries_dvd))
    if plan.tries_dvd:
        leader = _leader(_eligible(trials, config), judge)
        again = with_dvd(leader.name, leader.config)
        if leader.config.debias == "none" and again.keys().isdisjoint(trials.all):
            trials.run(again, searching)

    eligible = _eligible(trials, config)
    kept = [(_leader(eligible, judge), 1.0, 1.0)]
    if plan.blends:
        kept = _blended(eligible, plan, judge)
    elif averages and len(dataset.val):
        kept = _in_equal_shares(eligible, judge)
    for trial, share, _ in kept:
        trial.record.share = share
    _score(trials, judge)
    members = [_member(trial, weight) for trial, _, weight in kept]
    reason = _reason(eligible, trials, judge, _score_of(val_logits_of(members), judge), plan.blends)
    if averages:
        members = _averaged(kept, trials)
        _score(trials, judge)

    if len(members) > len(kept):
        reason += " Each member is the mean of fits with several seeds."
    if config.effort == "fast":
        reason += " Effort 'fast' leaves out the other candidates."
    if skipped := [name for name, each in trials.all.items() if each.record.status == "skipped"]:
        reason += f" Left out, for the cause in each one's note: {', '.join(skipped)}."
    plain = trials.all.get(BASELINE)
    plain = plain if plain and plain.record.status == "trained" else None
    selection = Selection(
        chosen=kept[0][0].name,
        reason=reason,
        metric=judge.metric,
        val_score=_score_of(val_logits_of(members), judge),
        baseline_val_score=plain.record.val_score if plain else None,
        candidates=sorted(
            (trial.record for trial in trials.all.values()), key=lambda each: each.name != BASELINE
        ),
        time_budget_seconds=budget,
        cut_short=trials.cut_short,
    )
    return Search(trials.dataset, members, selection, plain.fitted if plain else None)


def _eligible(trials: Trials, job: ModelConfig) -> list[Trial]:
    """In the order of preference. The baseline is last, or out if it lacks what was asked."""
    lacking = job.debias in DECORRELATING or job.params.consistency or trials.dataset.as_of
    fitted = [each for each in trials.all.values() if each.fitted]
    found = [trial for trial in fitted if trial.name != BASELINE]
    found += [trial for trial in fitted if trial.name == BASELINE and not lacking]
    if not found:
        raise trials.faults[0]
    return found


def _leader(eligible: list[Trial], judge: Judge) -> Trial:
    return eligible[choose([judge.marks(required(each.fitted).val_logits) for each in eligible])]


def _blended(eligible: list[Trial], plan: SearchPlan, judge: Judge) -> list[Kept]:
    usual = [each for each in eligible if each.name in plan.usual]
    pools = [usual, eligible] if 0 < len(usual) < len(eligible) else [eligible]
    blends = [_blend_of(among, plan, judge) for among in pools]
    members = ([_member(trial, weight) for trial, _, weight in kept] for kept in blends)
    marks = [judge.marks(val_logits_of(each)) for each in members]
    return blends[level_with_best(marks, _ERRORS_TO_REPLACE)[0]]


def _blend_of(among: list[Trial], plan: SearchPlan, judge: Judge) -> list[Kept]:
    if plan.favours_trees:
        marks = [judge.marks(required(each.fitted).val_logits) for each in among]
        if any(among[place].config.model == "trees" for place in level_with_best(marks)):
            among = [each for each in among if each.config.model == "trees"]
    shares, weights = blend([required(each.fitted).val_logits for each in among], judge.labels)
    order = (place for place in np.argsort(-shares, kind="stable") if shares[place])
    return [(among[place], float(shares[place]), float(weights[place])) for place in order]


def _in_equal_shares(eligible: list[Trial], judge: Judge) -> list[Kept]:
    """Too few or too biased to set shares, validation nodes still tell who is not worse."""
    logits = [required(each.fitted).val_logits for each in eligible]
    places = level_with_best([judge.marks(each) for each in logits])[:_MOST_IN_EQUAL_SHARES]
    share = 1 / len(places)
    return [
        (eligible[place], share, share / fit_temperature(logits[place], judge.labels))
        for place in places
    ]


def _averaged(kept: list[Kept], trials: Trials) -> list[Fitted]:
    """Each member again with other seeds. Validation is not asked: a mean only lowers variance."""
    fits_of = {name: [name] for name, trial in trials.all.items() if trial.record.share}
    # Every member gets its second seed before any its third, in case the budget ends.
    copies: Candidates = {}
    for copy in range(1, _SEEDS_AT_BEST):
        for name, names in fits_of.items():
            copies |= (another := with_another_seed(name, trials.all[name].config, copy))
            names.extend(another)
    trials.run(copies, 1.0)
    members = []
    for trial, share, weight in kept:
        others = (trials.all[name] for name in fits_of[trial.name][1:])
        fits = [trial, *(each for each in others if each.record.status == "trained")]
        for each in fits:
            each.record.share = share / len(fits)
            members.append(_member(each, weight / len(fits)))
    return members


def _member(trial: Trial, weight: float) -> Fitted:
    return replace(required(trial.fitted), weight=weight)


def _score(trials: Trials, judge: Judge) -> None:
    for trial in trials.all.values():
        if trial.fitted and trial.record.val_score is None:
            trial.record.val_score = _score_of(trial.fitted.val_logits, judge)


def _score_of(logits: NDArray[np.float32], judge: Judge) -> float | None:
    return float(judge.marks(logits).mean()) if len(logits) else None


def _reason(
    eligible: list[Trial], trials: Trials, judge: Judge, score: float | None, blended: bool
) -> str:
    metric = judge.metric.replace("auroc", "AUROC")
    if score is None:
        return "There are no validation nodes, so the best fit to the graph's profile was kept."
    records = [trial.record for trial in eligible]
    members = sorted((each for each in records if each.share), key=lambda each: -each.share)
    if len(members) > 1 and not blended:
        names = ", ".join(each.name for each in members)
        return (
            f"Within one standard error of the best were {names}; together, {metric} {score:.3f}."
        )
    if len(members) > 1:
        parts = ", ".join(f"{each.share:.0%} {each.name}" for each in members)
        return f"The validation labels were likeliest under {parts}; {metric} {score:.3f}."
    best = max(records, key=lambda each: required(each.val_score))
    if score >= required(best.val_score) - 1e-9:
        fitted = sum(bool(each.fitted) for each in trials.all.values())
        among = "" if len(records) == fitted else " of those asked for"
        return f"It had the best validation {metric}{among}, {score:.3f}."
    if blended:
        return f"The validation labels were likeliest under it alone; {metric} {score:.3f}."
    return (
        f"Its validation {metric}, {score:.3f}, is within one standard error of the best "
        f"({best.name}, {best.val_score:.3f}), and it comes earlier in the order that the "
        "graph's profile suggests."
    )
