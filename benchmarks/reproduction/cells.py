"""How figures are written on the page."""

import statistics
from collections.abc import Iterable

from benchmarks.reproduction.journal import Table
from steadygraph.schemas.experiments import Difference, Estimate

ABSENT = "not run"


def percent(estimate: Estimate | None) -> str:
    if estimate is None:
        return ABSENT
    spread = "" if estimate.std is None else f" ± {100 * estimate.std:.1f}"
    return f"{100 * estimate.mean:.1f}{spread}"


def number(estimate: Estimate | None, style: str) -> str:
    return ABSENT if estimate is None else format(estimate.mean, style)


def gap_of(estimate: Estimate | None) -> Difference | None:
    return estimate.difference if estimate else None


def is_clear(gap: Difference) -> bool:
    return gap.interval is not None and gap.interval[0] * gap.interval[1] > 0


def points(estimate: Estimate | None) -> str:
    """The paired difference, in bold where its 95% interval excludes zero."""
    gap = gap_of(estimate)
    if gap is None:
        return ABSENT
    text = f"{100 * gap.mean:+.1f}"
    return f"**{text}**" if is_clear(gap) else text


def tally(estimates: Iterable[Estimate | None]) -> str:
    """The mean of paired differences, and how many are clearly above and below zero."""
    gaps = [gap for estimate in estimates if (gap := gap_of(estimate))]
    if not gaps:
        return ABSENT
    clear = [gap.mean > 0 for gap in gaps if is_clear(gap)]
    mean = 100 * statistics.fmean(gap.mean for gap in gaps)
    return f"{mean:+.1f} ({sum(clear)} better, {len(clear) - sum(clear)} worse, of {len(gaps)})"


def seed_count(tables: Iterable[Table]) -> str:
    counts = [len(row.seeds) for table in tables for row in table.values()]
    return str(min(counts)) if min(counts) == max(counts) else f"{min(counts)} to {max(counts)}"
