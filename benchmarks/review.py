"""The review loop: what ten rounds of labelling find and teach, and rings.

python -m benchmarks.review rounds --data DIR [--seeds 5] [--replays 200] [--on test]
python -m benchmarks.review service --data DIR [--model auto]
"""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import polars as pl
from sklearn.decomposition import TruncatedSVD

from benchmarks.datasets import load
from benchmarks.report import hardware, table
from benchmarks.review_rounds import STRATEGIES, Case, Mask, Run, replay, run
from steadygraph.cli.embedded import embedded_service
from steadygraph.client import Client
from steadygraph.config.params import required
from steadygraph.config.upload import Limits, UploadOptions
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.graphs.graph import SPLIT_NAMES, TEST, TRAIN, UNLABELLED, VAL
from steadygraph.ingest.upload import UploadedFile, read_upload
from steadygraph.models.experiments.selection import select_labels
from steadygraph.models.features.featurizer import Featurizer

FIELD = ("amlsim", "weibo", "telecom")
FIRST_LABELS = {"fraud": 10, "good": 50}

Start = Callable[[np.random.Generator], Mask]


def field_case(folder: Path, on: int) -> tuple[Case, Start]:
    """The first labels favour the busiest nodes, as a rule-based system's do."""
    files = {part: folder / f"{part}.csv.gz" for part in ("nodes", "edges")}
    sent = {part: UploadedFile(path, path.name) for part, path in files.items()}
    graph = read_upload(sent, UploadOptions(), Limits()).graph
    transform = FeatureTransform.fit(graph)
    features = transform.apply(graph)
    featurizer, index = Featurizer.fit(
        graph, transform, features, 0, edge_activity=True, as_of=False
    )
    columns = featurizer.table(graph, features, np.full(graph.node_count, UNLABELLED), index)[:]
    pool = np.equal(required(graph.split), TRAIN)

    def start(rng: np.random.Generator) -> Mask:
        known = np.zeros_like(pool)
        for name, count in FIRST_LABELS.items():
            nodes = np.flatnonzero(pool & (graph.labels == graph.classes.index(name)))
            odds = (1.0 + graph.degrees[nodes]) ** 2
            known[rng.choice(nodes, count, replace=False, p=odds / odds.sum())] = True
        return known

    return Case(
        graph, columns, pool, np.equal(required(graph.split), on), 50, graph.classes.index("fraud")
    ), start


def cora_case(data: Path, on: int) -> tuple[Case, Start]:
    """The first labels are five a class, under the heavy bias of the DGNN paper."""
    graph = load("cora", data)
    columns = TruncatedSVD(32, random_state=0).fit_transform(graph.attributes.numbers)
    for _ in range(3):
        columns = (columns + graph.adjacency @ columns) / (1 + graph.degrees[:, None])

    def start(rng: np.random.Generator) -> Mask:
        return np.asarray(select_labels(graph, rng, epsilon=0.9, per_class=5).split == TRAIN)

    pool = ~np.isin(required(graph.split), (VAL, TEST))
    return Case(
        graph, columns.astype(np.float32), pool, np.equal(required(graph.split), on), 20, None
    ), start


def cases(data: Path, on: int) -> Iterator[tuple[str, Case, Start]]:
    for name in FIELD:
        case, start = field_case(data / "field" / name, on)
        yield name, case, start
    yield "cora", *cora_case(data, on)


def coverage(case: Case, runs: list[Run], replays: int) -> Iterator[list[object]]:
    for share in (1, 0.5):
        outcomes = defaultdict(list)
        for seed in range(replays):
            jobs, rng = runs[seed % len(runs)].jobs, np.random.default_rng(seed)
            for number, name, found, truth in replay(case, jobs, share, rng):
                if found is not None:
                    held = found.low - 1e-9 <= truth <= found.high + 1e-9
                    outcome = (held, found.estimate, truth, found.high - found.low)
                    outcomes[name, number].append(outcome)
        for (name, number), rows in sorted(outcomes.items()):
            held, *means = np.mean(rows, axis=0)
            yield [name, number, f"{share:.0%}", f"{held:.0%}", *(f"{mean:.3f}" for mean in means)]


def rounds(data: Path, seeds: int, replays: int, on: int) -> None:
    learned, held = [], []
    for name, case, start in cases(data, on):
        starts = [start(np.random.default_rng(seed)) for seed in range(seeds)]
        before = np.mean([case.quality(case.fit(known)) for known in starts])
        for strategy in STRATEGIES:
            runs = [
                run(case, known, strategy, np.random.default_rng(seed))
                for seed, known in enumerate(starts)
            ]
            found, after = [each.found for each in runs], [each.quality for each in runs]
            quality = f"{np.mean(after):.3f} ± {np.std(after):.3f}"
            positives = "" if case.positive is None else round(np.mean(found))
            learned.append([name, strategy, positives, f"{before:.3f}", quality])
        held += [[name, *row] for row in coverage(case, runs, replays)]
    print(table(["Graph", "Review", "Positives found", "Before", "After"], learned), end="\n\n")
    header = ["Graph", "Figure", "Round", "Reviewed", "Held", "Estimate", "Truth", "Width"]
    print(table(header, held))


def service(data: Path, model: str) -> None:
    """On amlsim without its test labels, so that a ring's test members are the model's finds."""
    nodes = pl.read_csv(data / "field/amlsim/nodes.csv.gz", infer_schema=False)
    truth, hidden = dict(zip(nodes["id"], nodes["label"], strict=True)), pl.col("split") == "test"
    test = set(nodes.filter(hidden)["id"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "nodes.csv"
        nodes.with_columns(pl.when(~hidden).then(pl.col("label", "split"))).write_csv(path)
        with embedded_service(Path(folder) / "data", keyless=True) as url, Client(url) as client:
            graph = client.upload(path, data / "field/amlsim/edges.csv.gz")
            job = client.wait(client.submit(graph, model=model))
            with httpx.Client(base_url=f"{url}/v1/jobs/{job.id}", timeout=600) as http:

                def get(route: str, **params: str | int) -> tuple[list[dict[str, Any]], float]:
                    started = time.perf_counter()
                    answer = http.get(route, params=params).raise_for_status().json()
                    return answer.get("items"), 1000 * (time.perf_counter() - started)

                rings, ring_ms = get("/groups", limit=10)
    members = [member for ring in rings for member in ring["members"]]
    for whom, some in (
        ("members", members),
        ("test members", [*filter(test.__contains__, members)]),
    ):
        frauds = sum(truth[member] == "fraud" for member in some)
        print(f"Top ten rings: {frauds} of {len(some)} {whom} are fraud.")
    print(f"First /groups: {ring_ms:.0f} ms.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("rounds", "service"))
    parser.add_argument("--data", type=Path, required=True, help="holds field/ and benchmarks/")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--replays", type=int, default=200)
    parser.add_argument("--on", choices=("val", "test"), default="test")
    parser.add_argument("--model", default="auto")
    options = parser.parse_args()
    print(hardware(), end="\n\n")
    if options.part == "rounds":
        rounds(options.data, options.seeds, options.replays, SPLIT_NAMES.index(options.on))
    else:
        service(options.data, options.model)


if __name__ == "__main__":
    main()
