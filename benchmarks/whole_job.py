"""Jobs as a client waits for them, from submission to result, beside a stock PyG fit.

python -m benchmarks.whole_job [--data DIR] [--graphs pubmed] [--detect [--keep DIR]]
"""

import argparse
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
    options = parser.parse_args()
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
