"""Time to store large CSV files, beside the time that Polars takes just to read them.

    python -m benchmarks.ingest [--ids numbers|text] [--repeats N] [--generate-only]

Each measurement runs in a fresh process, so that its peak memory is its own.
"""

import argparse
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.report import OUT, hardware, table
from steadygraph.config.upload import Limits, UploadOptions
from steadygraph.graphs.storage import fingerprint, save_graph
from steadygraph.graphs.synthetic import random_edges
from steadygraph.ingest.upload import UploadedFile, read_upload

SIZES = (100_000, 1_000_000)
EDGES_PER_NODE = 10
FEATURES = 64
CLASSES = 8


def generate(folder: Path, nodes: int, text_ids: bool) -> None:
    """Ids are shuffled and edges unsorted, so that nothing is in a convenient order."""
    random = np.random.default_rng(0)
    labels = random.integers(CLASSES, size=nodes, dtype=np.int32)
    ids = pl.Series("id", random.permutation(nodes))
    ids = "acct-" + ids.cast(pl.String).str.zfill(9) if text_ids else ids
    edges = random.permutation(random_edges(labels, nodes * EDGES_PER_NODE, 0.7, random), axis=1)
    features = {f"f{at}": random.standard_normal(nodes, np.float32) for at in range(FEATURES)}
    folder.mkdir(parents=True, exist_ok=True)
    pl.DataFrame({"id": ids, **features, "label": "c" + pl.Series(labels).cast(str)}).write_csv(
        folder / "nodes.csv", float_precision=5
    )
    ends = {"source": ids.gather(edges[0]), "target": ids.gather(edges[1])}
    pl.DataFrame(ends).write_csv(folder / "edges.csv")


def just_read(folder: Path) -> None:
    for name in ("nodes.csv", "edges.csv"):
        pl.read_csv(folder / name)


def store(folder: Path) -> None:
    """All that the parser process does for an upload."""
    files = {part: UploadedFile(folder / f"{part}.csv", part) for part in ("nodes", "edges")}
    graph = read_upload(files, UploadOptions(), Limits()).graph
    with tempfile.TemporaryDirectory(dir=folder) as target:
        save_graph(graph, Path(target))
        fingerprint(graph)


def _timed(work: Callable[[Path], None], folder: Path) -> tuple[float, float]:
    start = time.perf_counter()
    work(folder)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def in_fresh_process(work: Callable[..., object], *arguments: object) -> object:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def measure(work: Callable[[Path], None], folder: Path, repeats: int) -> tuple[float, float]:
    """The median time in seconds, and the highest peak memory in GB."""
    runs = np.array([in_fresh_process(_timed, work, folder) for _ in range(repeats)])
    return statistics.median(runs[:, 0]), max(runs[:, 1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ids", choices=["numbers", "text"], action="append")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--generate-only", action="store_true")
    arguments = parser.parse_args()
    rows = []
    for ids in arguments.ids or ["numbers", "text"]:
        smaller = None
        for nodes in SIZES:
            folder = OUT / f"ingest-{ids}-{nodes}"
            if not (folder / "edges.csv").exists():
                in_fresh_process(generate, folder, nodes, ids == "text")
            if arguments.generate_only:
                continue
            baseline, _ = measure(just_read, folder, arguments.repeats)
            seconds, peak = measure(store, folder, arguments.repeats)
            megabytes = sum(path.stat().st_size for path in folder.glob("*.csv")) / 1e6
            times = [f"{baseline:.2f} s", f"{seconds:.2f} s", f"{seconds / baseline:.1f}"]
            growth = f"{seconds / smaller:.1f}" if smaller else ""
            rows.append(
                [ids, f"{nodes:,}", f"{megabytes:.0f} MB", *times, growth, f"{peak:.2f} GB"]
            )
            smaller = seconds
    if rows:
        header = ["Ids", "Nodes", "CSV", "Polars reads", "Stored", "Ratio", "Growth", "Peak memory"]
        print(table(header, rows), hardware(), sep="\n\n")


if __name__ == "__main__":
    main()
