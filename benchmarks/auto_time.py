"""How long a whole `auto` job takes: on Cora beside one stock PyG GCN fit, on a large graph,
or with many classes.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.distance import cdist

from benchmarks.datasets import load
from benchmarks.report import hardware, table
from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params, required
from steadygraph.graphs.graph import TEST, TRAIN, VAL, Graph
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.jobs.train import train


def seconds(run: Callable[[Graph, ModelConfig], object], graph: Graph, model: str) -> list[str]:
    """Wall-clock and CPU, after a short run that pays for imports and compilation."""
    run(graph, ModelConfig(model=model, params=Params(epochs=2)).resolved())
    wall, cpu = time.perf_counter(), time.process_time()
    run(graph, ModelConfig(model=model).resolved())
    return [f"{time.perf_counter() - wall:.1f}", f"{time.process_time() - cpu:.1f}"]


def beside_stock_gcn(graph: Graph) -> str:
    from benchmarks.baselines import stock  # Importing PyG takes seconds.

    rows = [
        ["auto, with scoring and label review", *seconds(train, graph, "auto")],
        ["stock PyG GCN, 200 epochs", *seconds(stock.train, graph, "gcn")],
    ]
    return table(["Cora", "seconds", "CPU seconds"], rows)


def within_budget(nodes: int, budget: float) -> str:
    graph = random_graph(nodes, 5 * nodes, features=32, classes=4)
    result = train(graph, ModelConfig(params=Params(time_budget_seconds=budget)).resolved()).result
    selection = required(result.selection)
    rows = [
        [entry.name, entry.status, entry.epochs, f"{entry.seconds:.1f}", entry.val_score or ""]
        for entry in selection.candidates
    ]
    rows.append(["the whole job", selection.chosen, "", f"{result.timing.train_seconds:.1f}", ""])
    return table([f"{nodes:,} nodes", "status", "epochs", "seconds", selection.metric], rows)


def with_classes(count: int) -> list[str]:
    """3,000 nodes around their classes' centres, with edges that say nothing of the class."""
    graph, random = random_graph(3000, 12_000, features=64, classes=count), np.random.default_rng(0)
    labels = random.permutation(graph.labels)
    x = random.normal(0, 0.75, (count, 64))[labels] + random.normal(size=(3000, 64))
    split = random.choice([TRAIN, VAL, TEST], 3000, p=[0.6, 0.2, 0.2]).astype(np.int8)
    attributes = replace(graph.attributes, numbers=x.astype(np.float32))
    graph = replace(graph, attributes=attributes, labels=labels, split=split)
    centroids = [x[(labels == each) & (split == TRAIN)].mean(axis=0) for each in range(count)]
    nearest = cdist(x, centroids).argmin(axis=1) == labels
    for _ in range(2):  # The first warms up.
        result = train(graph, ModelConfig(effort="fast").resolved()).result
    accuracy = required(required(result.metrics).test).accuracy
    figures = result.timing.train_seconds, accuracy, nearest[split == TEST].mean()
    return [str(count), *(f"{each:.3f}" for each in figures)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.auto_time", description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of NPZ graphs")
    parser.add_argument("--nodes", type=int, help="use a generated graph of this size instead")
    parser.add_argument("--budget", type=float, default=300, help="seconds, with --nodes")
    parser.add_argument("--classes", type=int, nargs="+", help="or `fast` with so many classes")
    arguments = parser.parse_args()
    print(f"{hardware()}, {torch.get_num_threads()} threads\n")
    if arguments.classes:
        header = ["classes", "seconds", "test accuracy", "nearest centroids"]
        print(table(header, [with_classes(count) for count in arguments.classes]))
    elif arguments.nodes:
        print(within_budget(arguments.nodes, arguments.budget))
    else:
        print(beside_stock_gcn(load("cora", arguments.data)))


if __name__ == "__main__":
    main()
