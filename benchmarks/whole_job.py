"""Jobs as a client waits for them, from submission to result, beside a stock PyG fit.

python -m benchmarks.whole_job [--data DIR] [--graphs pubmed] [--detect [--keep DIR]]
python -m benchmarks.whole_job --run [--cold]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.baselines import stock
from benchmarks.datasets import PLANETOID, load, locate
from benchmarks.queries import large_result
from benchmarks.report import hardware, table
from benchmarks.speed import config_of
from steadygraph.cli.embedded import embedded_service
from steadygraph.client import Client
from steadygraph.config.params import required

JOBS = 5
EPOCHS = 200


def against_stock(client: Client, name: str, data: Path | None) -> list[str]:
    graph, runs = client.upload(locate(name, data)), []
    for seed in range(JOBS + 1):
        started = time.perf_counter()
        params = {"epochs": EPOCHS, "patience": None}
        result = client.result(
            client.train(graph, model="dgnn", seed=seed, params=params, progress=False)
        )
        waited, test = time.perf_counter() - started, required(required(result.metrics).test)
        timing = result.timing
        runs.append((waited, timing.train_seconds, required(timing.fit_seconds), test.accuracy))
    waited, computing, fitting, accuracy = np.median(runs[1:], axis=0)  # The first warms up.

    in_memory = load(name, data)
    stock.train(in_memory, config_of("gcn", "none", 0, 2))
    started = time.perf_counter()
    stock.train(in_memory, config_of("gcn", "none", 0, EPOCHS))
    theirs = time.perf_counter() - started
    seconds = (f"{each:.2f}" for each in (waited, computing, fitting))
    return [name, *seconds, f"{accuracy:.3f}", f"{theirs:.1f}", f"{theirs / waited:.0f}"]


def run_on_the_example(cold: bool) -> str:
    """`steadygraph run` from its start to its end. `cold` adds a run without compiled kernels."""
    command = [sys.executable, "-m", "steadygraph"]
    rows: list[tuple[str, float, float]] = []
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*command, "example", folder], check=True, capture_output=True)

        def run(*arguments: str, **variables: str) -> tuple[float, float]:
            started, asked = time.perf_counter(), [*command, "run", *arguments, "--json"]
            printed = subprocess.check_output(asked, cwd=folder, env=os.environ | variables)
            whole = time.perf_counter() - started
            return whole, json.loads(printed)["result"]["timing"]["train_seconds"]

        for arguments in ("payments.csv", "payments.csv --effort fast", "nodes.csv edges.csv"):
            runs = [run(*arguments.split()) for _ in range(4)]  # The first may compile.
            whole, own = np.median(runs[1:], axis=0)
            rows.append((f"`{arguments}`", whole, own))
        if cold:
            rows.append(
                ("`payments.csv`, first ever", *run("payments.csv", NUMBA_CACHE_DIR=folder))
            )
    return table(
        ("`steadygraph run`", "Whole process", "`train_seconds`", "Ratio"),
        [(name, f"{whole:.1f}", f"{own:.1f}", f"{whole / own:.1f}") for name, whole, own in rows],
    )


def detect_seconds(client: Client) -> float:
    graph_id = large_result(client).graph_id
    started = time.perf_counter()
    client.result(client.detect(graph_id, progress=False))
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--graphs", nargs="*", default=PLANETOID)
    parser.add_argument("--detect", action="store_true", help="also `detect` at a million nodes")
    parser.add_argument("--keep", type=Path, help="a data folder in which the large graph is kept")
    parser.add_argument("--run", action="store_true", help="only `steadygraph run` on the example")
    parser.add_argument("--cold", action="store_true", help="also without compiled kernels")
    options = parser.parse_args()
    if options.run:
        print(run_on_the_example(options.cold), hardware(), sep="\n")
        return
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded_service(options.keep or Path(folder)) as url,
        Client(url) as client,
    ):
        rows = [against_stock(client, name, options.data) for name in options.graphs]
        header = "Graph", "Submit to result", "`train_seconds`", "`fit_seconds`", "Accuracy"
        print(table((*header, "Stock GCN", "Ratio"), rows), flush=True)
        if options.detect:
            print(f"`detect` on a million nodes: {detect_seconds(client):.1f} s")
    print(hardware())


if __name__ == "__main__":
    main()
