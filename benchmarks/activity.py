"""Time to make the columns of edge activity, beside a tree script's pandas code for the same ones.

    python -m benchmarks.activity --peer trees.py [--rows N] [--types 1 3]

The script is any module with `activity(edges, node_count)`, and runs as it is. Both sides start
from rows in memory whose ends are positions. Ours also has the indexes by end that an upload
stores, and is timed again with making them. The columns are checked to agree, but for one in
twelve: where the script has the median gap, ours has the geometric mean.
"""

import argparse
import runpy
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from benchmarks.report import hardware, table
from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.graphs.graph import Attributes, Graph
from steadygraph.models.features.activity import Activity
from steadygraph.models.features.columns import Column
from steadygraph.models.features.edge_lists import build_edge_lists
from steadygraph.models.features.plan import layout_of

EDGES_PER_NODE = 10
SAME = (
    *("number", "partners"),
    *("total amount", "mean amount", "lowest amount", "highest amount", "spread of amount"),
    *("time from first to last", "spread in time", "shortest gap", "typical gap", "longest gap"),
)
"""Our names for the script's columns of one relation, in its order."""

Described = tuple[list[Column], NDArray[np.float32]]


def payments(rows: int, types: int) -> Graph:
    """Unsorted, with hubs among the receivers, and without self-loops, which we do not read."""
    random, nodes = np.random.default_rng(0), rows // EDGES_PER_NODE
    target = random.permutation(nodes)[(nodes * random.random(rows) ** 2).astype(int)]
    names = tuple(f"type{number}" for number in range(types))
    edges = EdgeRows(
        nodes,
        ((target + random.integers(1, nodes, rows)) % nodes).astype(np.int32),
        target.astype(np.int32),
        directed=True,
        types=Categories(random.integers(types, size=rows, dtype=np.int32), names),
        times=random.integers(365 * 86_400, size=rows).astype(float),
        numbers={"amount": random.lognormal(4, 1.5, rows).round(2)},
    )
    return Graph(
        pl.Series(np.arange(nodes)).cast(pl.String),
        sparse.csr_array((nodes, nodes), dtype=np.float32),
        Attributes(np.empty((nodes, 0), np.float32), ()),
        np.full(nodes, -1, np.int32),
        (),
        edge_rows=edges,
    )


def frame_of(edges: EdgeRows) -> pd.DataFrame:
    """The types are a categorical column, which pandas groups faster than text."""
    columns = {"source": edges.source, "target": edges.target, "time": edges.times}
    frame = pd.DataFrame(columns | edges.numbers)
    if edges.types is not None and len(edges.types.names) > 1:
        frame["type"] = pd.Categorical.from_codes(edges.types.codes, list(edges.types.names))
    return frame


def ours(graph: Graph, wanted: list[str] | None = None) -> Described:
    rows, layout = graph.edges, layout_of(graph, np.empty(0, np.int64), detailed=True)
    columns = Activity(layout).columns
    local = Activity(
        layout, [at for at, c in enumerate(columns) if wanted and c.name not in wanted]
    )
    by_end, times = (rows.leaving, rows.arriving), layout.ticks(None, graph.node_count)
    edges = build_edge_lists(layout.code(rows), by_end, times, directed=True, as_of=False)
    nodes = np.arange(graph.node_count)
    return local.columns, local.table(edges, nodes, edges.ends - edges.starts)


def names_of(types: list[str]) -> list[str]:
    names = []
    for kind in types if len(types) > 1 else [""]:
        for way, who in (("outgoing", "receivers"), ("incoming", "senders")):
            edges = " ".join(filter(None, (way, kind, "edges")))
            partners = f"number of {who} ({kind})" if kind else f"number of {who}"
            names += [partners if name == "partners" else f"{edges}: {name}" for name in SAME]
    return names


def check(theirs: NDArray[np.float64], described: Described, names: list[str]) -> None:
    """On the first nodes. Our spread divides by n where pandas divides by n - 1."""
    columns, rows, theirs = described[0], described[1][:2000], theirs[:2000]
    places = {column.name: place for place, column in enumerate(columns)}
    for place, name in enumerate(names):
        expected, counts = theirs[:, place], theirs[:, place - place % len(SAME)]
        expected = expected * np.sqrt(1 - 1 / counts) if "spread" in name else expected
        found = np.array(
            [columns[places[name]].plain(cell) for cell in rows[:, places[name]].tolist()]
        )
        if "typical" not in name:
            np.testing.assert_allclose(np.nan_to_num(found), np.nan_to_num(expected), 1e-4, 0.1)


def timed(work: Callable[[], Any], repeats: int) -> tuple[Any, float, float]:
    """The result, and the medians of the seconds and the CPU seconds."""
    times = []
    for _ in range(repeats):
        wall, processor, result = time.perf_counter(), time.process_time(), work()
        times.append((time.perf_counter() - wall, time.process_time() - processor))
    return result, *np.median(times, axis=0).tolist()


def measure(activity: Callable[..., Any], rows: int, types: int, repeats: int) -> list[list[str]]:
    graph = payments(rows, types)
    edges, names = graph.edges, names_of([f"type{number}" for number in range(types)])
    theirs, their_seconds, processor = timed(
        partial(activity, frame_of(edges), graph.node_count), repeats
    )
    results = [("The script", theirs.shape[1], their_seconds, processor)]
    check(theirs, ours(graph, names), names)
    works: dict[str, Callable[[], Described]] = {
        "The same columns": partial(ours, graph, names),
        "The same, and the indexes": lambda: ours(replace(graph, edge_rows=replace(edges)), names),
        "All local columns": partial(ours, graph),
    }
    for name, work in works.items():
        (columns, _), seconds, processor = timed(work, repeats)
        results.append((name, len(columns), seconds, processor))
    return [
        [str(types), name, str(width), f"{wall:.2f}", f"{cpu:.2f}", f"{their_seconds / wall:.1f}"]
        for name, width, wall, cpu in results
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, help="the script's path")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--types", type=int, nargs="+", default=[1, 3], choices=range(1, 6))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    activity = runpy.run_path(options.peer)["activity"]
    measure(activity, 2000, 1, 1)  # Loads the kernels.
    rows = [
        row
        for types in options.types
        for row in measure(activity, options.rows, types, options.repeats)
    ]
    header = ["Edge types", "Work", "Columns", "Seconds", "CPU seconds", "Times as fast"]
    print(f"{options.rows:,} edge rows. {hardware()}", table(header, rows), sep="\n\n")


if __name__ == "__main__":
    main()
