"""How `model: auto` does with its defaults: test quality beside GCN, label suspicion, and time.

Finished runs are kept in benchmarks/out/auto.jsonl and not repeated; delete it to start afresh.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import numpy as np

from benchmarks.datasets import PLANETOID, load
from benchmarks.report import OUT, hardware, table
from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params, required
from steadygraph.graphs.graph import NO_SPLIT, TRAIN, UNLABELLED, Graph
from steadygraph.models.evaluation.metrics import ranking_quality
from steadygraph.models.experiments.selection import select_labels
from steadygraph.models.jobs.train import train
from steadygraph.models.review.labels import review_labels
from steadygraph.models.tasks.split import choose_split
from steadygraph.models.training.dataset import prepare

JOURNAL = OUT / "auto.jsonl"
HEAVY_BIAS = 0.9
UNHURRIED = Params(time_budget_seconds=604_800)
"""So that a busy machine changes no figure. `cpu_seconds` shows that the default would do."""

Record = dict[str, Any]


def beside_gcn(graph: Graph, seed: int, inductive: bool = False) -> Record:
    started = time.process_time()
    result = train(
        graph, ModelConfig(seed=seed, inductive=inductive, params=UNHURRIED).resolved()
    ).result
    selection = required(result.selection)
    ours = required(required(result.metrics).test)
    plain = required(required(selection.baseline_metrics).test)
    return {
        "auto": getattr(ours, selection.metric),
        "gcn": getattr(plain, selection.metric),
        "calibration_error": ours.calibration_error,
        "bias_reported": required(result.bias_report).biased,
        "chosen": selection.chosen,
        "cpu_seconds": time.process_time() - started,
    }


def heavy_bias(graph: Graph, seed: int, biased_validation: bool = False) -> Record:
    rng = np.random.default_rng(seed)
    drawn = select_labels(graph, rng, epsilon=HEAVY_BIAS, biased_validation=biased_validation)
    return beside_gcn(drawn, seed, inductive=True)


def weighted_trees(graph: Graph, seed: int) -> Record:
    """Test accuracy of trees under heavy bias, without and with DGNN's weights."""
    drawn = replace(graph, split=choose_split(graph, seed, need_validation=True)[0])
    drawn = select_labels(drawn, np.random.default_rng(seed), epsilon=HEAVY_BIAS)
    record = {}
    for debias in ("none", "dvd"):
        config = ModelConfig(model="trees", debias=debias, seed=seed, inductive=True).resolved()
        record[debias] = required(required(train(drawn, config).result.metrics).test).accuracy
    return record | {"gain": record["dvd"] - record["none"]}


def flipped_labels(graph: Graph, seed: int) -> Record:
    """60% of the nodes are labelled, and 10% of those labels are changed to another class."""
    rng, count, classes = np.random.default_rng(seed), graph.node_count, len(graph.classes)
    labelled = rng.permutation(np.flatnonzero(graph.labels != UNLABELLED))[: round(0.6 * count)]
    flipped = np.arange(len(labelled)) < 0.1 * len(labelled)
    shift = flipped * rng.integers(1, classes, len(labelled))
    labels = np.full(count, UNLABELLED, np.int32)
    labels[labelled] = (graph.labels[labelled] + shift) % classes
    split = np.where(labels == UNLABELLED, NO_SPLIT, TRAIN).astype(np.int8)
    review = review_labels(prepare(replace(graph, labels=labels, split=split)), seed)
    suggested = review.suggested[labelled]
    restored = suggested == graph.labels[labelled]
    return {
        "auroc": ranking_quality(review.suspicion[labelled], flipped)[0],
        "suggestions_right": float(restored[suggested >= 0].mean()),
        "flips_restored": float(restored[flipped].mean()),
    }


PARTS: dict[str, tuple[Callable[[Graph, int], Record], tuple[str, ...], int]] = {
    "heavy-bias": (heavy_bias, PLANETOID, 10),
    "public-split": (beside_gcn, PLANETOID, 3),
    "weighted-trees": (weighted_trees, (*PLANETOID, "amazon_photo"), 5),
    "suspicion": (flipped_labels, (*PLANETOID, "amazon_photo", "tolokers"), 5),
    "biased-validation": (lambda graph, seed: heavy_bias(graph, seed, True), PLANETOID, 10),
}
"""What to measure, on which graphs, and with how many seeds."""


def runs(part: str, name: str, graph_named: Callable[[str], Graph], most: int) -> Iterator[Record]:
    measure, _, seeds = PARTS[part]
    lines = JOURNAL.read_text().splitlines() if JOURNAL.exists() else []
    done = {tuple(key): record for key, record in map(json.loads, lines)}
    for key in ((part, name, seed) for seed in range(min(seeds, most))):
        if key not in done:
            done[key] = measure(graph_named(name), key[2])
            with JOURNAL.open("a") as journal:
                print(json.dumps([key, done[key]]), file=journal)
        yield done[key]


def cell(values: list[Any]) -> str:
    if isinstance(values[0], bool):
        return f"{sum(values)} of {len(values)}"
    if isinstance(values[0], str):
        return ", ".join(f"{name} {count}" for name, count in Counter(values).most_common())
    return f"{mean(values):.3f}" + (f" ± {stdev(values):.3f}" if len(values) > 1 else "")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.auto", description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of NPZ graphs")
    parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--seeds", type=int, default=10, help="run at most this many of each")
    arguments = parser.parse_args()
    OUT.mkdir(exist_ok=True)
    graph_named = cache(lambda name: load(name, arguments.data))
    print(hardware())
    for part in arguments.only:
        names = [name for name in PARTS[part][1] if arguments.data or name in PLANETOID]
        if not names:
            print(f"\n{part} is left out: pass --data with a folder that holds its graphs")
            continue
        found = {name: list(runs(part, name, graph_named, arguments.seeds)) for name in names}
        columns = list(found[names[0]][0])
        rows = [
            [name, *(cell([record[column] for record in records]) for column in columns)]
            for name, records in found.items()
        ]
        print("\n" + table([part, *columns], rows), flush=True)


if __name__ == "__main__":
    main()
