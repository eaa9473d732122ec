"""`auto` beside a practitioner's tree script, on graphs as their users would send them.

    python -m benchmarks.field --data DIR --peer trees.py [--seeds 3] [--runs auto fast ...]

DIR has a folder for each graph, with nodes.csv.gz and edges.csv.gz, or a graph as NAME.npz. The
script is any module with `probabilities(nodes, edges)` and `figures(nodes, probabilities)`. Both
sides are timed from the files to the result; ours by a client of a warm service.
"""

import argparse
import json
import runpy
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from steadygraph.cli.embedded import embedded_service
from steadygraph.client import Client
from steadygraph.config.params import required
from steadygraph.graphs.graph import SPLIT_NAMES
from steadygraph.ingest.example import generate_example
from steadygraph.ingest.upload import read_graph

ACTIVE = {"params": {"edge_activity": True}}
PLAIN = {"params": {"edge_activity": False}}
RUNS: dict[str, dict[str, Any]] = {
    "auto": {},
    "fast": {"effort": "fast"},
    "best": {"effort": "best"},
    "trees": {"model": "trees"},
    "trees, no activity": {"model": "trees"} | PLAIN,
    "trees, dvd": {"model": "trees", "debias": "dvd"},
    "dgnn": {"model": "dgnn"} | PLAIN,
    "dgnn, activity": {"model": "dgnn"} | ACTIVE,
    "airgnn": {"model": "airgnn"} | PLAIN,
    "airgnn, activity": {"model": "airgnn"} | ACTIVE,
}
PARTS = ("nodes", "edges")


def as_tables(path: Path, scratch: Path) -> Path:
    """The folder of a graph's two files. Of two classes, the rarer is named to sort first."""
    if path.is_dir():
        return path
    graph, folder = read_graph(path), scratch / path.stem
    folder.mkdir()
    nodes = pd.DataFrame(graph.attributes.numbers).add_prefix("x")
    rarer = np.bincount(graph.labels).argmin()
    nodes["id"], nodes["label"] = nodes.index, np.where(graph.labels == rarer, "fraud", "good")
    nodes["split"] = np.array(SPLIT_NAMES)[required(graph.split)]
    edges = pd.DataFrame({"source": graph.edges.source, "target": graph.edges.target})
    for part, table in zip(PARTS, (nodes, edges), strict=True):
        table.to_csv(folder / f"{part}.csv.gz", index=False)
    return folder


def theirs(script: dict[str, Any], folder: Path) -> dict[str, float]:
    nodes, edges = (pd.read_csv(folder / f"{part}.csv.gz", low_memory=False) for part in PARTS)
    return dict(script["figures"](nodes, script["probabilities"](nodes, edges)))


def ours(client: Client, folder: Path, **fields: Any) -> dict[str, float]:
    graph = client.upload(*(folder / f"{part}.csv.gz" for part in PARTS))
    test = required(required(client.result(client.train(graph, **fields)).metrics).test)
    if test.positive_class is None:
        return {"accuracy": test.accuracy}
    return {"auroc": required(test.auroc), "auprc": required(test.auprc)}


def timed(runs: Sequence[Callable[[], dict[str, float]]]) -> dict[str, float]:
    started, found = time.perf_counter(), [run() for run in runs]
    seconds = (time.perf_counter() - started) / len(runs)
    quality = np.array([figures.get("auprc", figures.get("accuracy")) for figures in found])
    means = {name: float(np.mean([figures[name] for figures in found])) for name in found[0]}
    return means | {"quality": quality.mean(), "spread": quality.std(), "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--graphs", nargs="*", help="by default every folder")
    parser.add_argument("--peer", help="the script's path")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--runs", nargs="*", default=["auto", "fast"], choices=RUNS)
    options = parser.parse_args()
    names = options.graphs or sorted(path.name for path in options.data.iterdir() if path.is_dir())
    script, rows = options.peer and runpy.run_path(options.peer), []
    with (
        tempfile.TemporaryDirectory() as scratch,
        embedded_service(Path(scratch) / "service") as url,
        Client(url) as client,
    ):
        example = generate_example()
        client.train(client.upload(example.nodes, example.edges), params={"epochs": 5})
        for name in names:
            folder = as_tables(options.data / name, Path(scratch))
            runs = {"script": [partial(theirs, script, folder)] * options.seeds} if script else {}
            for run in options.runs:
                job = partial(ours, client, folder, **RUNS[run])
                runs[run] = [partial(job, seed=seed) for seed in range(options.seeds)]
            for run, repeats in runs.items():
                rows.append({"graph": folder.name, "run": run} | timed(repeats))
                print(json.dumps(rows[-1]), flush=True)
    for figure, total in (("quality", "mean"), ("seconds", "sum")):
        table = pd.DataFrame(rows).pivot_table(figure, "run", "graph", sort=False)
        table[total] = table.agg(total, axis=1)
        if script and figure == "seconds":
            table["against the script"] = table[total] / table[total]["script"]
        print(f"\n{figure}\n{table.round(3).to_string()}")


if __name__ == "__main__":
    main()
