"""What sample weights gain on the citation graphs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.datasets import PLANETOID, load
from benchmarks.report import table
from steadygraph.config.model import ModelConfig
from steadygraph.graphs.graph import TEST, UNLABELLED, VAL, Graph
from steadygraph.models.experiments.selection import UNBIASED, select_labels, selection_odds
from steadygraph.models.jobs.fitting import fit_model
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.runtime import Runtime

LEVELS = {"Heavy bias": 0.9, "Unbiased": UNBIASED}
TOLD = "`ipw-dvd`, told the true chances"
MODELS: dict[str, dict[str, Any]] = {
    "GCN": {"model": "gcn"},
    "`dvd`, as published": {"model": "dgnn"},
    "`dvd`, control": {"model": "dgnn", "params": {"weighting": "uniform"}},
    "`ipw-dvd`": {"model": "dgnn", "debias": "ipw-dvd"},
    "`ipw-dvd`, control": {
        "model": "dgnn",
        "debias": "ipw-dvd",
        "params": {"weighting": "uniform"},
    },
    TOLD: {"model": "dgnn", "debias": "ipw-dvd"},
}


def report(data: Path | None, script: object = None, seeds: int = 10) -> str:
    """Mean test accuracy, in percent. The tree `script` has no part in this study."""
    runs = pd.DataFrame(
        {"level": level, "graph": name, "seed": seed, "model": model, "accuracy": accuracy}
        for name, graph in ((name, load(name, data)) for name in PLANETOID)
        for level, epsilon in LEVELS.items()
        for seed in range(seeds)
        for model, accuracy in _accuracies(graph, epsilon, seed)
    )
    return "\n\n".join(_table(level, runs[runs.level == level]) for level in LEVELS)


def _accuracies(graph: Graph, epsilon: float, seed: int) -> Iterator[tuple[str, float]]:
    drawn = select_labels(graph, np.random.default_rng(seed), epsilon=epsilon)
    dataset = prepare(drawn, seed, inductive=True)
    told = replace(drawn, label_chances=_true_chances(graph, epsilon, dataset.known))
    test = np.flatnonzero((dataset.split == TEST) & (dataset.labels != UNLABELLED))
    for name, settings in MODELS.items():
        config = ModelConfig(seed=seed, inductive=True, **settings).resolved()
        fit = fit_model(
            replace(dataset, graph=told) if name == TOLD else dataset, config, Runtime()
        )
        batch = fit.classifier.batch(drawn, dataset.features, None, "cpu")
        predicted = fit.classifier.estimate(batch).logits.argmax(axis=1)
        yield name, 100 * float((predicted == dataset.labels)[test].mean())


def _true_chances(graph: Graph, epsilon: float, known: np.ndarray) -> np.ndarray:
    """A class's quota of labels is shared among its nodes by their odds."""
    visible = ~np.isin(np.asarray(graph.split), (VAL, TEST))
    odds, among = selection_odds(graph, visible, epsilon), visible & (graph.labels != UNLABELLED)
    scale = np.bincount(known[known != UNLABELLED]) / np.bincount(graph.labels[among], odds[among])
    return np.where(known != UNLABELLED, odds * scale[known], np.nan)


def _table(level: str, runs: pd.DataFrame) -> str:
    by_graph = runs.pivot_table("accuracy", "model", "graph")[list(PLANETOID)]
    by_seed = runs.pivot_table("accuracy", "seed", "model")
    gains = by_seed.sub(by_seed["GCN"], axis=0)
    rows = [
        [
            model,
            *(f"{each:.1f}" for each in (*by_graph.loc[model], by_seed[model].mean())),
            "" if model == "GCN" else f"{gains[model].mean():+.1f} ± {gains[model].sem():.1f}",
        ]
        for model in MODELS
    ]
    return table([level, *map(str.title, PLANETOID), "Mean", "Over GCN"], rows)
