"""Train on clean rows, spoil half of the held-out ones: what that costs, and what β finds."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.biased.selection import Mask, read_field_graph
from benchmarks.datasets import load
from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.graphs.graph import SPLIT_NAMES, TEST, Graph
from steadygraph.models.evaluation.metrics import ranking_quality
from steadygraph.models.jobs.predict import predict
from steadygraph.models.jobs.train import train

KINDS = ("clean", "copied", "missing", "noise")
Scoring = Callable[[Graph], tuple[Any, Any]]
"""Gives each node's risk, and its β or None."""


def spoil(graph: Graph, kind: str, among: Mask, fraud: Mask) -> tuple[Graph, Mask]:
    """Half of those nodes lose their columns or get noise, or half of their fraud copies a row."""
    # Not seed 0, whose first draws made the splits of the field graphs.
    rng, numbers = np.random.default_rng(77), np.array(graph.attributes.numbers)
    spoiled = among & (rng.random(graph.node_count) < 0.5) & (kind != "clean")
    if kind == "copied":
        spoiled &= fraud
        numbers[spoiled] = rng.choice(numbers[~fraud], spoiled.sum())
    elif kind == "noise":
        moments = np.nanmean(numbers, axis=0), np.nanstd(numbers, axis=0)
        numbers[spoiled] = rng.normal(*moments, numbers[spoiled].shape)
    else:
        numbers[spoiled] = np.nan
    return replace(graph, attributes=replace(graph.attributes, numbers=numbers)), spoiled


def figures(graph: Graph, scoring: Scoring, part: int = TEST) -> dict[str, float]:
    """Average precision on that part of the split, and the AUROC of β among its fraud."""
    among, fraud, found = np.asarray(graph.split == part), graph.labels == _rarer(graph), {}
    for kind in KINDS:
        changed, spoiled = spoil(graph, kind, among, fraud)
        risks, beta = scoring(changed)
        found[kind] = ranking_quality(risks[among], fraud[among])[1]
        if kind == "copied" and beta is not None:
            found["β finds copies"] = ranking_quality(beta[among & fraud], spoiled[among & fraud])[
                0
            ]
    return found


def ours(graph: Graph, effort: str) -> Scoring:
    model = train(graph, ModelConfig.model_validate({"effort": effort}).resolved()).model

    def scoring(changed: Graph) -> tuple[Any, Any]:
        nodes = predict(required(model), changed).nodes
        return required(nodes.probabilities)[:, _rarer(graph)], nodes.beta

    return scoring


def of_the_script(script: dict[str, Any]) -> Scoring:
    """It keeps no model, so it is fitted each time, on training rows that are still clean."""

    def scoring(graph: Graph) -> tuple[Any, Any]:
        nodes = pd.DataFrame(graph.attributes.numbers).add_prefix("x")
        split = np.array(SPLIT_NAMES)[required(graph.split)]
        nodes = nodes.assign(id=nodes.index, label=graph.labels, split=split)
        edges = pd.DataFrame({"source": graph.edges.source, "target": graph.edges.target})
        return script["probabilities"](nodes, edges)[:, _rarer(graph)], None

    return scoring


def trials(data: Path, script: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    telecom = read_field_graph(data / "field" / "telecom")
    for name, graph in (("telecom", telecom), ("tolokers", load("tolokers", data))):
        runs = {"default": ours(graph, "balanced"), "fast": ours(graph, "fast")}
        for run, scoring in (runs | ({"script": of_the_script(script)} if script else {})).items():
            yield {"graph": name, "run": run} | figures(graph, scoring)


def report(data: Path, script: dict[str, Any] | None) -> str:
    table = pd.DataFrame(trials(data, script)).set_index(["graph", "run"])
    table["mean spoiled"] = table[list(KINDS[1:])].mean(axis=1)
    return str(table[[*KINDS, "mean spoiled", "β finds copies"]].round(3).to_string(na_rep=""))


def _rarer(graph: Graph) -> int:
    return int(np.bincount(graph.labels).argmin())
