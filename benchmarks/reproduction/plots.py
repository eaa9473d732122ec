"""The page's plots."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.datasets import PLANETOID
from benchmarks.reproduction import studies
from benchmarks.reproduction.airgnn import RIVALS
from benchmarks.reproduction.cells import gap_of
from benchmarks.reproduction.journal import Journal, Table
from steadygraph.schemas.experiments import Estimate

_COLOURS = {
    "AirGNN": "#d55e00",
    "APPNP": "#0072b2",
    "GCN": "#009e73",
    "GAT": "#cc79a7",
    "GCNII": "#555555",
}
_GROUPS = {"abnormal_accuracy": "abnormal nodes", "normal_accuracy": "normal nodes"}


def draw_all(journal: Journal, folder: Path) -> None:
    robustness = {graph: journal.table(studies.robustness(graph)) for graph in PLANETOID}
    figures = {
        "sensitivity": _sensitivity(journal),
        "noise": _sweep(robustness, "noise", studies.NOISE_SHARES, "share of test nodes"),
        "attack": _sweep(robustness, "attack", studies.BUDGETS, "features flipped"),
        "depth": _depth(journal.table(studies.depth())),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png", dpi=80, metadata={"Software": None})


def _sensitivity(journal: Journal) -> Figure:
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    size, ticks = len(studies.LAMBDAS), [f"{each:g}" for each in studies.LAMBDAS]
    for axes, graph in zip(figure.subplots(1, 3), PLANETOID, strict=True):
        rows = journal.table(studies.sensitivity(graph))
        gains = np.full((size, size), np.nan)
        for (row, first), (column, second) in product(enumerate(studies.LAMBDAS), repeat=2):
            if gap := gap_of(rows[f"{first} {second}", "heavy"].accuracy):
                gains[row, column] = 100 * gap.mean
                axes.text(column, row, f"{100 * gap.mean:+.1f}", ha="center", va="center")
        axes.imshow(gains.clip(-7, 7), cmap="RdBu", vmin=-12, vmax=12, aspect="auto")
        axes.set_xticks(range(size), ticks)
        axes.set_yticks(range(size), ticks)
        axes.set(title=graph.title(), xlabel="λ2", ylabel="λ1")
    return figure


def _sweep(tables: dict[str, Table], kind: str, values: Sequence[float], label: str) -> Figure:
    figure = Figure(figsize=(10, 5), layout="constrained")
    grid = figure.subplots(2, 3, sharex=True, sharey="row")
    for column, (graph, rows) in enumerate(tables.items()):
        models = [model for model in ("AirGNN", *RIVALS) if (model, "clean") in rows]
        for row, (field, group) in enumerate(_GROUPS.items()):
            axes = grid[row, column]
            for model in models:
                curve = [getattr(rows[model, f"{kind} {value}"], field) for value in values]
                _line(axes, values, curve, model, _COLOURS[model])
            axes.set_title(f"{graph.title()}, {group}")
    return _finished(figure, label)


def _depth(rows: Table) -> Figure:
    figure = Figure(figsize=(10, 5), layout="constrained")
    grid = figure.subplots(2, 3, sharex=True, sharey="row")
    for column, model in enumerate(("APPNP", "GCN", "GCNII")):
        for row, (field, group) in enumerate(_GROUPS.items()):
            axes = grid[row, column]
            for form, colour in (("with", "#0072b2"), ("without", "#d55e00")):
                found = [rows[f"{model} {depth} {form}", "noise 0.1"] for depth in studies.DEPTHS]
                curve = [getattr(each, field) for each in found]
                _line(axes, studies.DEPTHS, curve, f"{form} residual", colour)
            axes.set(title=f"{model}, {group}", xticks=studies.DEPTHS)
    return _finished(figure, "layers")


def _line(
    axes: Axes, xs: Sequence[float], curve: list[Estimate | None], label: str, colour: str
) -> None:
    means = np.array([100 * each.mean if each else np.nan for each in curve])
    spread = np.array([100 * (each.std or 0) if each else 0 for each in curve])
    axes.plot(xs, means, marker=".", color=colour, label=label)
    axes.fill_between(xs, means - spread, means + spread, color=colour, alpha=0.12, linewidth=0)


def _finished(figure: Figure, label: str) -> Figure:
    figure.supxlabel(label)
    figure.supylabel("test accuracy (%)")
    handles, names = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside upper center", ncols=len(names), frameon=False)
    return figure
