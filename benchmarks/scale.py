"""Epoch time and peak memory as graphs grow: python -m benchmarks.scale --data DIR

Each case runs in a process of its own, so that its peak is its own. A generated graph has ten
edges a node, 64 features and 10 classes.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from benchmarks.datasets import load
from benchmarks.report import hardware, table
from steadygraph.config.model import ModelConfig
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.jobs.train import train
from steadygraph.models.jobs.warm_up import warm_up
from steadygraph.models.ops.view import View
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.forward import run_network
from steadygraph.models.training.loop import fit
from steadygraph.models.training.memory import estimate_bytes
from steadygraph.models.training.runtime import Runtime, Step

CASES = ("100000:airgnn", "1000000:airgnn", "nell:dgnn", "pubmed:airgnn")


def measure(case: str, options: argparse.Namespace) -> list[object]:
    name, model = case.split(":")
    warm_up()
    graph = (
        random_graph(int(name), 10 * int(name), 64, 10)
        if name.isdigit()
        else load(name, options.data)
    )
    params = {"epochs": options.epochs, "patience": None, "batch_size": options.batch_size}
    config = ModelConfig.model_validate({"model": model, "params": params}).resolved()
    ticks: list[float] = []

    def tick(step: Step) -> None:
        if step.epoch is not None:
            ticks.append(time.perf_counter())

    started, estimate = time.perf_counter(), ""
    if options.whole_job:
        train(graph, config, Runtime(on_step=tick))
    else:
        dataset = prepare(graph)
        added = sum(estimate_bytes(dataset, config).values())
        estimate = f"{(psutil.Process().memory_info().rss + added) / 1e9:.2f}"
        network = fit(dataset, config, Runtime(on_step=tick)).network
        run_network(network, View(dataset.features.x, graph.adjacency))
    seconds, epoch = time.perf_counter() - started, np.median(np.diff(ticks))
    figures = [f"{1000 * epoch:.1f}", f"{seconds:.1f}", f"{_peak_bytes() / 1e9:.2f}", estimate]
    return [f"{name}, {model}", f"{graph.node_count:,}", f"{graph.edge_count:,}", *figures]


def _peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--cases", nargs="+", default=CASES, help="nodes or a name, ':', a model")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--batch-size", type=int, help="train on sampled batches")
    parser.add_argument("--whole-job", action="store_true", help="add anomaly and label scores")
    options = parser.parse_args()
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        rows = [pool.submit(measure, case, options).result() for case in options.cases]
    print(f"{hardware()}, {options.epochs} epochs\n")
    print(
        table(["Case", "Nodes", "Edges", "ms an epoch", "Seconds", "Peak GB", "Estimated GB"], rows)
    )


if __name__ == "__main__":
    main()
