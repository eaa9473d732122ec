"""Time to describe generated payments, beside the aggregates that pandas makes of them.

    python -m benchmarks.activity [--rows N]

The local columns cover those of pandas, with geometric mean gaps for its medians, and add bursts
and flow. The whole table adds peers, cycles, neighbours and labels.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.report import hardware, table
from steadygraph.graphs.adjacency import adjacency_of
from steadygraph.graphs.edges import EdgeRows
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.graphs.graph import Attributes, Graph
from steadygraph.models.activity.describer import Describer

EDGES_PER_NODE = 10


def payments(rows: int) -> Graph:
    """Unsorted, with hubs among the receivers, and a label on one account in a hundred."""
    random, nodes = np.random.default_rng(0), rows // EDGES_PER_NODE
    edges = EdgeRows(
        nodes,
        random.integers(nodes, size=rows, dtype=np.int32),
        random.permutation(nodes).astype(np.int32)[(nodes * random.random(rows) ** 2).astype(int)],
        directed=True,
        times=random.integers(365 * 86_400, size=rows).astype(float),
        numbers={"amount": random.lognormal(4, 1.5, rows).round(2)},
    )
    labels = np.where(random.random(nodes) < 0.01, random.integers(2, size=nodes), -1)
    return Graph(
        pl.Series(np.arange(nodes)).cast(pl.String),
        adjacency_of(edges),
        Attributes(random.random((nodes, 1), np.float32), ("balance",)),
        labels.astype(np.int32),
        ("fraud", "good"),
        edge_rows=edges,
    )


def with_pandas(frame: pd.DataFrame) -> pd.DataFrame:
    parts = []
    for end, partner in (("source", "target"), ("target", "source")):
        grouped = frame.groupby(end)
        gaps = frame.sort_values("time").groupby(end)["time"].diff()
        parts += [
            grouped[partner].agg(["size", "nunique"]),
            grouped["amount"].agg(["sum", "mean", "min", "max", "std"]),
            grouped["time"].max() - grouped["time"].min(),
            grouped["time"].std(),
            gaps.groupby(frame[end]).agg(["min", "median", "max"]),
        ]
    return pd.concat(parts, axis=1)


def measure(rows: int) -> list[list[str]]:
    graph = payments(rows)
    edges, transform = graph.edges, FeatureTransform.fit(graph)
    features = transform.apply(graph)
    ends = {"source": edges.source, "target": edges.target}
    frame = pd.DataFrame(ends | {"time": edges.times} | edges.numbers)
    describer = Describer.fit(graph, transform, features, 2, edge_activity=True, as_of=False)
    works: dict[str, Callable[[], np.ndarray | pd.DataFrame]] = {
        "pandas": lambda: with_pandas(frame),
        "Local columns": lambda: describer.local_table(graph, features),
        "Whole table": lambda: describer.table(graph, features, graph.labels),
    }
    results = []
    for name, work in works.items():
        wall, processor = time.perf_counter(), time.process_time()
        columns = work().shape[1]
        seconds = time.perf_counter() - wall, time.process_time() - processor
        results.append([name, str(columns), *(f"{each:.2f}" for each in seconds)])
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows = parser.parse_args().rows
    measure(2000)  # Loads the kernels.
    print(f"{rows:,} edge rows. {hardware()}")
    print(table(["Work", "Columns", "Seconds", "CPU seconds"], measure(rows)))


if __name__ == "__main__":
    main()
