"""Epoch time and peak memory as graphs grow: python -m benchmarks.scale --data DIR

Each case runs in a process of its own, from a stored graph as a worker does. Its own memory leaves
out the pages of mapped files, which the system takes back when it needs them. A generated graph has
ten edges a node, 64 features and 10 classes, and is kept in benchmarks/out.
"""

import argparse
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor, wait
from pathlib import Path

import numpy as np
import psutil

from benchmarks.datasets import load
from benchmarks.report import OUT, hardware, table
from steadygraph.config.model import ModelConfig
from steadygraph.graphs.graph import TEST
from steadygraph.graphs.storage import load_graph, save_graph
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.jobs.train import train
from steadygraph.models.nn.ops.view import View
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.forward import run_network
from steadygraph.models.training.loop import fit
from steadygraph.models.training.memory import estimate_bytes
from steadygraph.models.training.runtime import Runtime, Step

CASES = (
    "pubmed:airgnn",
    "nell:dgnn",
    "100000:airgnn",
    *(f"1000000:{model}{size}" for model in ("dgnn", "airgnn") for size in ("", ":256")),
)
_SECONDS_BETWEEN_LOOKS = 0.01


def stored(name: str, data: Path | None) -> Path:
    folder = OUT / "scale" / name
    if not (folder / "graph.json").exists():
        nodes = int(name) if name.isdigit() else 0
        save_graph(random_graph(nodes, 10 * nodes, 64, 10) if nodes else load(name, data), folder)
    return folder


def config_of(model: str, epochs: int, batch_size: int | None) -> ModelConfig:
    params = {"epochs": epochs, "patience": None, "batch_size": batch_size}
    return ModelConfig.model_validate({"model": model, "params": params}).resolved()


def measure(folder: Path, model: str, size: int | None, options: argparse.Namespace) -> list[str]:
    """Nodes, edges, an epoch's time, all the time, the test accuracy and the estimate."""
    fit(prepare(random_graph(60, 120, 8, 3)), config_of(model, 1, None))  # Loads most kernels.
    graph, config = load_graph(folder), config_of(model, options.epochs, size)
    ticks: list[float] = []

    def tick(step: Step) -> None:
        if step.epoch is not None:
            ticks.append(time.perf_counter())

    started, accuracy, estimate = time.perf_counter(), "", ""
    if options.whole_job:
        train(graph, config, Runtime(on_step=tick))
    else:
        dataset = prepare(graph)
        before = _own_bytes(psutil.Process())
        estimate = _gigabytes(before + sum(estimate_bytes(dataset, config).values()))
        network = fit(dataset, config, Runtime(on_step=tick)).network
        logits = run_network(network, View(dataset.features.x, graph.adjacency)).logits
        tested = (dataset.split == TEST) & (graph.labels >= 0)
        accuracy = f"{(logits.argmax(axis=1) == dataset.labels)[tested].mean():.3f}"
    seconds, epoch = time.perf_counter() - started, np.median(np.diff(ticks))
    sizes = f"{graph.node_count:,}", f"{graph.edge_count:,}"
    return [*sizes, f"{1000 * epoch:.1f}", f"{seconds:.1f}", accuracy, estimate]


def watched(case: str, options: argparse.Namespace) -> list[str]:
    """The case's row. Memory is read from outside, as kernels let no thread run beside them."""
    name, model, *batches = case.split(":")
    folder, size = stored(name, options.data), int(batches[0]) if batches else None
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        process, own, resident = psutil.Process(pool.submit(os.getpid).result()), 0, 0
        figures = pool.submit(measure, folder, model, size, options)
        while wait([figures], _SECONDS_BETWEEN_LOOKS).not_done:
            own, resident = max(own, _own_bytes(process)), max(resident, process.memory_info().rss)
    peaks = _gigabytes(own), _gigabytes(resident)
    return [name, model, str(size or "full"), *figures.result(), *peaks]


def _own_bytes(process: psutil.Process) -> int:
    memory = process.memory_info()
    return int(memory.rss - memory.shared)


def _gigabytes(count: int) -> str:
    return f"{count / 1e9:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--cases", nargs="+", default=CASES, help="NODES_OR_NAME:MODEL[:BATCH]")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--whole-job", action="store_true", help="add anomaly and label scores")
    options = parser.parse_args()
    header = ["Graph", "Model", "Batch", "Nodes", "Edges", "ms an epoch", "Seconds", "Accuracy"]
    header += ["Estimated GB", "Own GB", "Resident GB"]
    print(f"{hardware()}, {options.epochs} epochs\n\n{table(header, [])}")
    for case in options.cases:
        print(table(header, [watched(case, options)]).splitlines()[-1], flush=True)


if __name__ == "__main__":
    main()
