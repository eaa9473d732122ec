"""Time to store large CSV files, beside the time that Polars takes just to read them.

    python -m benchmarks.ingest [--graph payments|features] [--ids numbers|text] [--rows N ...]

`payments` is one file of edge rows with an amount, a type and a time, to which 1% more is then
appended. `features` is a table of nodes with 64 features, and bare edges. Each measurement runs
in a fresh process, so that its peak memory is its own. As a parser of the service does, that
process has read a small upload before.

For `payments`, a second table gives the disk after 30 appends of 1% to `--log` rows, and the
time to read the version of 365 appends, each against one upload.
"""

import argparse
import multiprocessing
import resource
import shutil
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
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.graphs.storage import load_graph, load_log, save_graph, store_log
from steadygraph.graphs.synthetic import random_edges
from steadygraph.ingest.upload import Upload, UploadedFile, read_append, read_upload
from steadygraph.schemas.graphs import GraphInfo

ROWS = (1_000_000, 10_000_000)
EDGES_PER_NODE = 10
APPENDS = 365
FEATURES = 64
CLASSES = 8


def shuffled_ids(count: int, text: bool, random: np.random.Generator) -> pl.Series:
    """Ids are shuffled and edges unsorted, so that nothing is in a convenient order."""
    ids = pl.Series("id", random.permutation(count))
    return "acct-" + ids.cast(pl.String).str.zfill(9) if text else ids


def generate_payments(folder: Path, rows: int, text_ids: bool, appends: int = 1) -> None:
    """The later rows bring new accounts too."""
    random, nodes = np.random.default_rng(0), rows // EDGES_PER_NODE
    ids = shuffled_ids(nodes + appends * (nodes // 100), text_ids, random)
    later = [
        (f"later{at}", rows // 100, nodes + at * (nodes // 100)) for at in range(1, appends + 1)
    ]
    for name, count, known in (("edges", rows, nodes), *later):
        seconds = random.integers(1_735_689_600, 1_767_225_600, count)
        columns = {
            "source": ids.gather(random.integers(known, size=count)),
            "target": ids.gather(random.integers(known, size=count)),
            "amount": random.lognormal(4, 1.5, count).round(2),
            "type": pl.Series(["card", "cash", "transfer"]).gather(random.integers(3, size=count)),
            "time": pl.from_epoch(pl.Series(seconds)),
        }
        pl.DataFrame(columns).write_csv(folder / f"{name}.csv", datetime_format="%F %T")


def generate_features(folder: Path, rows: int, text_ids: bool) -> None:
    random, nodes = np.random.default_rng(0), rows // EDGES_PER_NODE
    labels = random.integers(CLASSES, size=nodes, dtype=np.int32)
    ids = shuffled_ids(nodes, text_ids, random)
    edges = random.permutation(random_edges(labels, rows, 0.7, random), axis=1)
    features = {f"f{at}": random.standard_normal(nodes, np.float32) for at in range(FEATURES)}
    pl.DataFrame({"id": ids, **features, "label": "c" + pl.Series(labels).cast(str)}).write_csv(
        folder / "nodes.csv", float_precision=5
    )
    ends = {"source": ids.gather(edges[0]), "target": ids.gather(edges[1])}
    pl.DataFrame(ends).write_csv(folder / "edges.csv")


def sent(folder: Path) -> dict[str, UploadedFile]:
    paths = (folder / f"{part}.csv" for part in ("nodes", "edges"))
    return {path.stem: UploadedFile(path, path.name) for path in paths if path.exists()}


def just_read(folder: Path) -> None:
    for file in sent(folder).values():
        pl.read_csv(file.path)


def store(folder: Path) -> None:
    """All that the parser process does for an upload."""
    _keep(read_upload(sent(folder), UploadOptions(), Limits()), folder / "store")


def append(folder: Path, number: int = 1, onto: str = "store", name: str = "append") -> None:
    info = GraphInfo.model_validate_json((folder / f"{onto}.json").read_text())
    files = {"edges": UploadedFile(folder / f"later{number}.csv", "later.csv")}
    _keep(
        read_append(load_log(folder / onto), info, files, UploadOptions(), Limits()), folder / name
    )


def _keep(upload: Upload, folder: Path) -> None:
    store_log(upload.log, folder)
    fields: dict[str, object] = {"id": None, "name": "", "created_at": 0, "warnings": []}
    info = GraphInfo.model_validate(fields | {"profile": upload.profile})
    folder.with_suffix(".json").write_text(info.model_dump_json())


def grow(folder: Path, rows: int) -> float:
    """Store the versions `v0` to `v365`, and the last as `whole`. Returns the ratio of disk."""
    generate_payments(folder, rows, False, APPENDS)
    _keep(read_upload(sent(folder), UploadOptions(), Limits()), folder / "v0")
    for number in range(1, APPENDS + 1):
        append(folder, number, f"v{number - 1}", f"v{number}")
    save_graph(load_graph(folder / f"v{APPENDS}"), folder / "whole")
    sizes = [sum(file.stat().st_size for file in folder.glob(f"v{at}/*")) for at in range(31)]
    return sum(sizes) / sizes[0]


def read(folder: Path) -> tuple[float, float, float, float]:
    """Seconds and CPU seconds to open a graph, and then until its table of features is made."""
    from steadygraph.models.features.featurizer import Featurizer

    def use(graph: Graph) -> None:
        transform = FeatureTransform.fit(graph)
        features = transform.apply(graph)
        featurizer, index = Featurizer.fit(
            graph, transform, features, 0, edge_activity=True, as_of=False
        )
        featurizer.table(graph, features, np.full(graph.node_count, UNLABELLED), index)[:]

    use(load_graph(folder.with_name("v0")).subgraph(np.arange(200)))  # Loads the kernels.
    start = np.array([time.perf_counter(), time.process_time()])
    graph = load_graph(folder)
    opened = [time.perf_counter(), time.process_time()] - start
    use(graph)
    return *opened, *([time.perf_counter(), time.process_time()] - start)


def log_table(rows: int, repeats: int, cpu: bool) -> str:
    folder = OUT / f"ingest-log-{rows}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    disk = in_fresh_process(grow, folder, rows)
    runs = [
        [in_fresh_process(read, folder / name) for name in ("whole", f"v{APPENDS}")]
        for _ in range(repeats)
    ]
    whole, grown = np.median(np.array(runs), axis=0)[:, int(cpu) :: 2]
    header = ["Uploaded rows", "Disk after 30 appends", "Opening 365 appends"]
    header += ["With features", "Of one upload", "Ratio"]
    times = [f"{seconds:.2f} s" for seconds in (*grown, whole[1])]
    return table(header, [[f"{rows:,}", f"{disk:.2f}", *times, f"{grown[1] / whole[1]:.2f}"]])


def _warm_up() -> None:
    with tempfile.TemporaryDirectory() as name:
        generate_payments(Path(name), 1000, False)
        store(Path(name))


def _timed(work: Callable[[Path], None], folder: Path) -> tuple[float, float, float]:
    shutil.rmtree(folder / work.__name__, ignore_errors=True)
    _warm_up()
    start, cpu = time.perf_counter(), time.process_time()
    work(folder)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, cpu, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def in_fresh_process(work: Callable[..., object], *arguments: object) -> object:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def measure(
    work: Callable[[Path], None], folder: Path, repeats: int, cpu: bool
) -> tuple[float, float]:
    """The median time in seconds, and the highest peak memory in GB."""
    runs = np.array([in_fresh_process(_timed, work, folder) for _ in range(repeats)])
    return float(np.median(runs[:, int(cpu)])), max(runs[:, 2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graph", choices=["payments", "features"], default="payments")
    parser.add_argument("--ids", choices=["numbers", "text"], action="append")
    parser.add_argument("--rows", type=int, nargs="+", default=ROWS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="CPU seconds, for a busy machine")
    parser.add_argument("--log", type=int, metavar="ROWS", default=1_000_000, help="0 for none")
    parser.add_argument("--generate-only", action="store_true")
    arguments = parser.parse_args()
    payments, timing = arguments.graph == "payments", (arguments.repeats, arguments.cpu)
    lines = []
    for ids in arguments.ids or ["numbers", "text"]:
        for rows in arguments.rows:
            folder = OUT / f"ingest-{arguments.graph}-{ids}-{rows}"
            if not (folder / ("later1.csv" if payments else "edges.csv")).exists():
                folder.mkdir(parents=True, exist_ok=True)
                generate = generate_payments if payments else generate_features
                in_fresh_process(generate, folder, rows, ids == "text")
            if arguments.generate_only:
                continue
            baseline, _ = measure(just_read, folder, *timing)
            seconds, peak = measure(store, folder, *timing)
            megabytes = sum(file.path.stat().st_size for file in sent(folder).values()) / 1e6
            line = [
                ids,
                f"{rows:,}",
                f"{megabytes:.0f} MB",
                f"{baseline:.2f} s",
                f"{seconds:.2f} s",
            ]
            line += [f"{seconds / baseline:.1f}", f"{peak:.2f} GB"]
            if payments:
                added, _ = measure(append, folder, *timing)
                line += [f"{added:.2f} s", f"{added / seconds:.1%}"]
            lines.append(line)
    if lines:
        header = ["Ids", "Edge rows", "CSV", "Polars reads", "Stored", "Ratio", "Peak memory"]
        header += ["Append 1%", "Of an upload"] * payments
        print(table(header, lines), end="\n\n")
        if payments and arguments.log:
            print(log_table(arguments.log, *timing), end="\n\n")
        print(hardware())


if __name__ == "__main__":
    main()
