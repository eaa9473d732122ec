"""Turn the records of an experiment's runs into its table. Nothing here needs torch."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from scipy.special import stdtrit

from steadygraph.config.conditions import Condition
from steadygraph.config.experiment import ExperimentConfig, Metric, Run, Settings
from steadygraph.schemas.common import Message
from steadygraph.schemas.experiments import (
    Difference,
    Estimate,
    ExperimentResult,
    ExperimentRow,
    RunFailure,
    RunRecord,
)

_METRIC_WORDS = {"accuracy": "accuracy", "macro_f1": "macro F1", "auroc": "AUROC", "auprc": "AUPRC"}


@dataclass(frozen=True)
class _GridPoint:
    grid_point: Settings
    validation: float
    figures: dict[str, float]


_BySeed = dict[int, _GridPoint]


def summarise(
    config: ExperimentConfig, records: Iterable[RunRecord], failures: Mapping[int, Message]
) -> ExperimentResult:
    """The table of the runs finished so far. `failures` is keyed by run index."""
    runs = config.runs()
    finished = sorted(records, key=lambda record: record.index)
    chosen = _choose_on_validation(runs, finished, config.metric)
    rows = []
    for condition in config.conditions:
        for model in config.models:
            base = config.base_of(model)
            own = chosen[model.title, condition.title]
            paired = {} if base is None else chosen[base, condition.title]
            rows.append(_row(model.title, condition.title, base, own, paired))
    failed = _failures(runs, finished, failures)
    return ExperimentResult(
        metric=config.metric,
        findings=[text for row in rows if (text := _finding(row, config.metric))]
        + _unmeasured(rows, failed),
        rows=rows,
        runs=len(runs),
        finished_runs=len(finished),
        failures=failed,
    )


def _choose_on_validation(
    runs: list[Run], records: list[RunRecord], metric: Metric
) -> dict[tuple[str, str], _BySeed]:
    """The best grid point by model, condition and seed.

    Each seed chooses for itself: where seeds draw their own splits, one seed's validation nodes
    are another's test nodes, so a choice on the mean over seeds would have seen the test nodes.
    """
    chosen: dict[tuple[str, str], _BySeed] = defaultdict(dict)
    for record in records:
        run = runs[record.index]
        score = record.validation.get(metric, -math.inf)
        for condition, figures in zip(run.conditions, record.figures, strict=True):
            best = chosen[run.name, condition.title]
            if figures and (run.seed not in best or score > best[run.seed].validation):
                best[run.seed] = _GridPoint(run.grid_point, score, figures)
    return chosen


def _row(
    model: str, condition: str, base: str | None, own: _BySeed, paired: _BySeed
) -> ExperimentRow:
    names = {name for candidate in own.values() for name in candidate.figures}
    estimates = {name: _estimate(_column(own, name), _column(paired, name)) for name in names}
    return ExperimentRow(
        model=model,
        condition=condition,
        base=base,
        seeds=list(own),
        chosen=[candidate.grid_point for candidate in own.values() if candidate.grid_point],
        **estimates,
    )


def _column(candidates: _BySeed, name: str) -> dict[int, float]:
    return {seed: each.figures[name] for seed, each in candidates.items() if name in each.figures}


def _estimate(own: dict[int, float], base: dict[int, float]) -> Estimate:
    values = list(own.values())
    gaps = [own[seed] - base[seed] for seed in own if seed in base]
    return Estimate(
        mean=statistics.fmean(values),
        std=_std(values),
        difference=_difference(gaps) if gaps else None,
    )


def _std(values: list[float]) -> float | None:
    return statistics.stdev(values) if len(values) > 1 else None


def _difference(gaps: list[float]) -> Difference:
    mean, std = statistics.fmean(gaps), _std(gaps)
    if std is None:
        return Difference(mean=mean, pairs=1)
    margin = float(stdtrit(len(gaps) - 1, 0.975)) * std / math.sqrt(len(gaps))
    return Difference(mean=mean, std=std, pairs=len(gaps), interval=[mean - margin, mean + margin])


def _finding(row: ExperimentRow, metric: Metric) -> str | None:
    overall: Estimate | None = getattr(row, metric)
    if overall is None or overall.difference is None:
        return None
    text = (
        f"{row.condition}: {row.model} is {_verdict(overall.difference)} {row.base} "
        f"in {_METRIC_WORDS[metric]} ({_points(overall.difference)})"
    )
    if row.abnormal_accuracy and (gap := row.abnormal_accuracy.difference):
        text += f", and {_verdict(gap)} it in accuracy on the corrupted nodes ({_points(gap)})"
    return f"{text}."


def _verdict(gap: Difference) -> str:
    if gap.interval is None or gap.interval[0] <= 0 <= gap.interval[1]:
        return "not clearly different from"
    return "better than" if gap.mean > 0 else "worse than"


def _points(gap: Difference) -> str:
    if gap.interval is None:
        return f"{100 * gap.mean:+.1f} points on a single seed"
    low, high = gap.interval
    return f"{100 * gap.mean:+.1f} points, 95% interval {100 * low:+.1f} to {100 * high:+.1f}"


def _unmeasured(rows: list[ExperimentRow], failures: list[RunFailure]) -> list[str]:
    """A sentence for each condition that no model has figures for."""
    measured = {row.condition for row in rows if row.seeds}
    causes = {name: each.message for each in reversed(failures) for name in each.conditions}
    return [
        f"{name}: not measured. {cause}" for name, cause in causes.items() if name not in measured
    ]


def _failures(
    runs: list[Run], records: list[RunRecord], failed: Mapping[int, Message]
) -> list[RunFailure]:
    found = [
        _failure(runs[index], runs[index].conditions, cause) for index, cause in failed.items()
    ]
    for record in records:
        run = runs[record.index]
        found += [
            _failure(run, [run.conditions[position]], cause)
            for position, cause in record.unscored.items()
        ]
    return sorted(found, key=lambda failure: failure.index)


def _failure(run: Run, conditions: list[Condition], cause: Message) -> RunFailure:
    return RunFailure(
        index=run.index,
        model=run.name,
        conditions=[condition.title for condition in conditions],
        seed=run.seed,
        grid_point=run.grid_point,
        code=cause.code,
        message=cause.message,
    )
