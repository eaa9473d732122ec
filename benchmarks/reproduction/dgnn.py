"""The page's parts on debiasing."""

import statistics
from collections import Counter
from itertools import product

from benchmarks.datasets import PLANETOID
from benchmarks.report import table
from benchmarks.reproduction import published, studies
from benchmarks.reproduction.cells import ABSENT, number, percent, points, seed_count, tally
from benchmarks.reproduction.journal import Journal, Table
from benchmarks.reproduction.studies import BIAS_LEVELS

FORMS = ("GCN-VD", "GCN-DVD", "GAT-VD", "GAT-DVD")
_BIASED = list(BIAS_LEVELS)[1:]
_CHECKED = ("GCN", "GAT", *FORMS, "SGC", "APPNP")
_ALLOWED_SHORTFALL = 2.0


def sections(journal: Journal) -> dict[str, str]:
    others = {graph: journal.table(studies.baselines(graph)) for graph in PLANETOID}
    to_base, to_control = (
        {graph: _weighted(journal, graph, against_control) for graph in PLANETOID}
        for against_control in (False, True)
    )
    rows = {graph: others[graph] | to_base[graph] for graph in PLANETOID}
    grids = {graph: journal.table(studies.sensitivity(graph)) for graph in PLANETOID}
    nell = journal.table(studies.nell())
    return {
        "weighted_seeds": seed_count(to_base.values()),
        "baseline_seeds": seed_count(others.values()),
        "nell_seeds": seed_count([nell]),
        "sensitivity_seeds": seed_count(grids.values()),
        "unbiased_check": _unbiased_check(rows),
        "effect_summary": _effect_summary(to_base, to_control),
        "bias_tables": "\n\n".join(_bias_table(graph, rows[graph]) for graph in PLANETOID),
        "paired_table": _paired_table(to_base, to_control),
        "nell_table": _nell_table(nell, journal.table(studies.nell(against_control=True))),
        "correlation_table": _correlation_table(to_base),
        "correlation_check": _correlation_check(to_base),
        "chosen_lambdas": _chosen_lambdas(grids),
    }


def _weighted(journal: Journal, graph: str, against_control: bool) -> Table:
    gcn, gat = (
        journal.table(studies.weighted(graph, backbone, against_control=against_control))
        for backbone in ("gcn", "gat")
    )
    return gcn | gat


def _models(rows: Table) -> list[str]:
    return list(dict.fromkeys(model for model, _ in rows))


def _bias_table(graph: str, rows: Table) -> str:
    lines = []
    for model in _models(rows):
        cells = [percent(rows[model, level].accuracy) for level in BIAS_LEVELS]
        if paper := published.BIAS.get((model, graph)):
            cells = [f"{cell} ({figure})" for cell, figure in zip(cells, paper, strict=True)]
        lines.append([model, *cells])
    return table([graph.title(), *BIAS_LEVELS], lines)


def _unbiased_check(rows: dict[str, Table]) -> str:
    gaps = {
        f"{model} on {graph.title()}": 100 * accuracy.mean - published.BIAS[model, graph][0]
        for graph, model in product(PLANETOID, _CHECKED)
        if (accuracy := rows[graph][model, "unbiased"].accuracy)
    }
    if not gaps:
        return ABSENT
    close = sum(gap >= -_ALLOWED_SHORTFALL for gap in gaps.values())
    worst = min(gaps, key=gaps.__getitem__)
    return (
        f"{close} of {len(gaps)} figures for GCN, GAT, their VD and DVD forms, SGC and APPNP are "
        f"no more than {_ALLOWED_SHORTFALL:.0f} points below the paper's. The mean difference is "
        f"{statistics.fmean(gaps.values()):+.1f} and the lowest {gaps[worst]:+.1f} ({worst})"
    )


def _effect_summary(to_base: dict[str, Table], to_control: dict[str, Table]) -> str:
    lines = []
    for form in FORMS:
        claimed = statistics.fmean(
            published.BIAS[form, graph][level] - published.BIAS[form[:3], graph][level]
            for graph, level in product(PLANETOID, (1, 2, 3))
        )
        measured = [
            tally(each[graph][form, level].accuracy for graph, level in product(PLANETOID, _BIASED))
            for each in (to_base, to_control)
        ]
        lines.append([form, f"{claimed:+.1f}", *measured])
    return table(["", "Paper, over the base", "Over the base", "Over the control"], lines)


def _paired_cell(to_base: Table, to_control: Table, key: tuple[str, str]) -> str:
    return f"{points(to_base[key].accuracy)} / {points(to_control[key].accuracy)}"


def _paired_table(to_base: dict[str, Table], to_control: dict[str, Table]) -> str:
    lines = [
        [f"{form}, {graph.title()}"]
        + [_paired_cell(to_base[graph], to_control[graph], (form, level)) for level in BIAS_LEVELS]
        for form, graph in product(FORMS, PLANETOID)
    ]
    return table(["Over base / over control", *BIAS_LEVELS], lines)


def _nell_table(to_base: Table, to_control: Table) -> str:
    counts = [str(count) for count in studies.NELL_LABELS]
    lines = []
    for model in _models(to_base):
        cells = [percent(to_base[model, count].accuracy) for count in counts]
        if paper := published.NELL.get(model):
            cells = [f"{cell} ({figure})" for cell, figure in zip(cells, paper, strict=True)]
        lines.append([model, *cells])
    for form in FORMS[:2]:
        cells = [_paired_cell(to_base, to_control, (form, count)) for count in counts]
        lines.append([f"{form} over base / over control", *cells])
    sizes = [number(to_base["GCN", count].training_nodes, ".0f") for count in counts]
    return table(["Labels a class", *counts], [*lines, ["Training nodes", *sizes]])


def _correlation_table(to_base: dict[str, Table]) -> str:
    lines = []
    for form, graph in product(FORMS, PLANETOID):
        row = to_base[graph][form, "heavy"]
        before, after = row.correlation_before, row.correlation_after
        effective = number(row.effective_sample_size, ".1f")
        lines.append(
            [
                f"{form}, {graph.title()}",
                number(before, ".3g"),
                number(after, ".3g"),
                f"{after.mean / before.mean - 1:+.2%}" if before and after else ABSENT,
                number(row.raw_mean_weight, ".2f"),
                f"{effective} of {number(row.training_nodes, '.0f')}",
            ]
        )
    header = ["Heavy bias", "Unweighted", "Weighted", "Change", "Mean weight", "Effective nodes"]
    return table(header, lines)


def _correlation_check(to_base: dict[str, Table]) -> str:
    rows = [to_base[g][form, level] for g, form, level in product(PLANETOID, FORMS, BIAS_LEVELS)]
    falls = [
        1 - row.correlation_after.mean / row.correlation_before.mean
        for row in rows
        if row.correlation_before and row.correlation_after
    ]
    if not falls:
        return ABSENT
    return (
        f"The learned weights lower ‖C‖² in {sum(fall > 0 for fall in falls)} of {len(falls)} "
        f"combinations of form, graph and bias; the fall ranges from {min(falls):.3%} to "
        f"{max(falls):.1%}"
    )


def _chosen_lambdas(grids: dict[str, Table]) -> str:
    lines = []
    for graph, rows in grids.items():
        row = rows["chosen", "heavy"]
        pairs = Counter(f"({each['lambda1']:g}, {each['lambda2']:g})" for each in row.chosen)
        lines.append([graph.title(), ", ".join(pairs), percent(row.accuracy), points(row.accuracy)])
    return table(["", "(λ1, λ2) chosen, by seed", "Test accuracy", "Over GCN"], lines)
