"""Tables of events, beside a practitioner's script: ranking, time to the queue, and size.

    python -m benchmarks.events --data DIR --peer windows.py [--only quality speed shapes size]

DIR has a folder for each table, with table.csv.gz and roles.json. The labels of the latest 30% of
the rows are withheld, and the product is given the file with no option. The script is any module
with `risks(table, roles, known)`. Two simulated tables are ranked too: clicks and cards. They
have few cases, so each is drawn many times, and a draw is ranked with one seed.
"""

import argparse
import json
import resource
import runpy
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score

from benchmarks.ingest import in_fresh_process
from steadygraph.cli.embedded import embedded_service
from steadygraph.client import Client
from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.ingest.upload import read_graph
from steadygraph.models.jobs.train import train

DAY = 86_400
START = 1_735_689_600
TESTED = 0.3
CUSTOMS_TEST = "2021-04-01"
"""From here on, the authors of `customs` report the precision in the top 5% and 10%."""
PARTS = ("quality", "speed", "shapes", "size")
SHAPES = ("ordinary", "one large merchant", "half-blank device", "two values")

Array = NDArray[Any]
Simulated = tuple[pl.DataFrame, dict[str, Any]]


class Case(NamedTuple):
    """A file whose `late` rows have lost their labels, and the true labels of all rows."""

    path: Path
    roles: dict[str, Any]
    truth: Array
    late: Array

    @classmethod
    def of(cls, path: Path, table: pl.DataFrame, roles: dict[str, Any], late: Array) -> "Case":
        label = table[roles["label"]]
        table.with_columns(label.set(pl.Series(late), None)).write_csv(path)
        return cls(path, roles, label.cast(pl.Float64).to_numpy(), late)

    def figures(self, risks: Array) -> dict[str, float]:
        tested = np.flatnonzero(self.late & ~np.isnan(self.truth))
        truth, risks = self.truth[tested], risks[tested]
        ranked = truth[np.argsort(-risks, kind="stable")]
        tops = {f"top {share}%": ranked[: len(ranked) * share // 100].mean() for share in (5, 10)}
        return {"AP": float(average_precision_score(truth, risks))} | tops


def _zipf(random: np.random.Generator, count: int, rows: int, power: float = 1.0) -> Array:
    shares = 1 / np.arange(1, count + 1) ** power
    return random.permutation(count)[random.choice(count, rows, p=shares / shares.sum())]


def _named(prefix: str, codes: Array) -> pl.Series:
    return prefix + pl.Series(codes).cast(pl.String)


def _dates(seconds: Array) -> pl.Series:
    return pl.from_epoch(pl.Series(START + seconds.astype(np.int64))).dt.to_string("%F %T")


def clicks(seed: int, rows: int = 100_000) -> Simulated:
    """One click in 500 leads to an install, and that depends on which app and channel it names."""
    random = np.random.default_rng(seed)
    sizes = {"ip": 35_000, "app": 160, "device": 100, "os": 130, "channel": 160}
    powers = {"ip": 0.6, "app": 1.3, "device": 3.0, "os": 1.3, "channel": 0.9}
    codes = {name: _zipf(random, size, rows, powers[name]) for name, size in sizes.items()}
    odds = -0.5 * np.log(np.bincount(codes["ip"])[codes["ip"]])
    for name, spread in (("app", 2.2), ("channel", 1.2), ("device", 0.8), ("os", 0.4)):
        rarity = -0.35 * np.log(np.bincount(codes[name], minlength=sizes[name]) + 1)
        odds += (spread * random.normal(size=sizes[name]) + rarity)[codes[name]]
    drawn = odds + random.logistic(size=rows)
    table = pl.DataFrame(
        {"click_time": _dates(np.sort(random.uniform(0, 3 * DAY, rows)))}
        | {name: _named(name[0], each) for name, each in codes.items()}
        | {"label": (drawn > np.quantile(drawn, 0.998)).astype(np.int8)}
    )
    return table, {"label": "label", "time": "click_time", "entities": list(sizes)}


def cards(seed: int, rows: int = 5000) -> Simulated:
    """Stolen cards spend more, in bursts, and a few merchants draw fraud."""
    random, people, shops = np.random.default_rng(seed), rows // 25, 150
    card, merchant = random.integers(people, size=rows), _zipf(random, shops, rows, 0.7)
    times, usual = random.uniform(0, 90 * DAY, rows), random.normal(3.5, 0.7, people)
    fraud = random.random(rows) < np.where(random.random(shops) < 0.04, 0.25, 0.002)[merchant]
    stolen = random.permutation(rows)[: rows // 160 * 4].reshape(-1, 4)
    card[stolen] = card[stolen[:, :1]]
    times[stolen] = times[stolen[:, :1]] + random.exponential(DAY / 3, stolen.shape)
    amounts = random.normal(usual[card], 0.6)
    fraud[stolen], amounts[stolen] = True, amounts[stolen] + 0.8
    table = pl.DataFrame(
        {
            "time": _dates(times),
            "card": _named("c", card),
            "merchant": _named("m", merchant),
            "amount": np.exp(amounts).round(2),
            "is_fraud": fraud.astype(np.int8),
        }
    )
    roles = {"label": "is_fraud", "time": "time", "amount": "amount"}
    return table.sort("time"), roles | {"entities": ["card", "merchant"]}


SIMULATED = {"clicks": clicks, "cards": cards}


def payments(rows: int, shape: str = "ordinary") -> pl.DataFrame:
    """With four entities, of which there are more as there are more rows."""
    random = np.random.default_rng(0)
    sizes = {
        "card": rows // 20,
        "device": rows // 15,
        "merchant": rows // 500,
        "terminal": rows // 100,
    }
    codes = {name: random.integers(size, size=rows) for name, size in sizes.items()}
    if shape == "one large merchant":
        codes["merchant"][random.random(rows) < 0.8] = 0
    if shape == "two values":
        codes["terminal"] %= 2
    amounts = random.lognormal(3.5, 1, rows).round(2)
    chances = 0.002 + 0.3 * (codes["card"] % 100 == 0) + 0.05 * (amounts > 300)
    table = pl.DataFrame(
        {"time": _dates(np.sort(random.uniform(0, 180 * DAY, rows))), "amount": amounts}
        | {name: _named(name[0], each) for name, each in codes.items()}
        | {"is_fraud": (random.random(rows) < chances).astype(np.int8)}
    )
    blank = pl.Series(random.random(rows) < 0.5 * (shape == "half-blank device"))
    return table.with_columns(
        table["device"].set(blank, None), table["is_fraud"].set(pl.Series(_late(rows)), None)
    )


def _late(rows: int) -> Array:
    return np.arange(rows) >= (1 - TESTED) * rows


def cases_of(data: Path, names: list[str], scratch: Path) -> dict[str, Case]:
    cases = {}
    for name in names:
        kind, _, draw = name.partition("#")
        if draw:
            table, roles = SIMULATED[kind](int(draw))
        else:
            table = pl.read_csv(data / name / "table.csv.gz", infer_schema=False)
            roles = json.loads((data / name / "roles.json").read_text())
        cases[name] = Case.of(scratch / f"{name}.csv", table, roles, _late(len(table)))
        if name == "customs":
            late = (table[roles["time"]] >= CUSTOMS_TEST).to_numpy()
            cases["customs, April"] = Case.of(scratch / "april.csv", table, roles, late)
    return cases


def theirs(script: dict[str, Any], case: Case) -> Array:
    table = pd.read_csv(case.path, low_memory=False)
    return np.asarray(
        script["risks"](table, case.roles, table[case.roles["label"]].to_numpy(float))
    )


def ours(path: Path, **fields: Any) -> Array:
    """Events are the first nodes, in the order of the file."""
    return required(train(read_graph(path), ModelConfig(**fields).resolved()).nodes.risk)


def quality(cases: dict[str, Case], script: dict[str, Any], efforts: list[str], seeds: int) -> None:
    rows = []
    for name, case in cases.items():
        kind, _, draw = name.partition("#")
        runs: list[tuple[str, Callable[[], Array]]] = [
            (effort, partial(ours, case.path, effort=effort, seed=seed))
            for effort in efforts
            for seed in range(1 if draw else seeds)
        ]
        for run, risks in [("script", partial(theirs, script, case))] * bool(script) + runs:
            started = time.process_time()
            figures = case.figures(risks()) | {"CPU seconds": time.process_time() - started}
            rows.append({"table": kind, "run": run} | figures)
            print(json.dumps(rows[-1]), flush=True)
    print(pd.DataFrame(rows).groupby(["table", "run"], sort=False).mean().round(3).to_string())


def speed(cases: dict[str, Case], script: dict[str, Any], scratch: Path, repeats: int) -> None:
    """From the file to the queue: ours by a client of a warm service."""
    with embedded_service(scratch / "service") as url, Client(url) as client:

        def queue(case: Case) -> None:
            client.queue(client.train(client.upload(case.path), effort="fast"), explain=False)

        runs = {"fast": queue} | ({"script": partial(theirs, script)} if script else {})
        seconds: dict[str, dict[str, float]] = {run: {} for run in runs}
        for name, case in cases.items():
            for run, work in runs.items():
                times = []
                for _ in range(repeats + 1):  # The first warms up.
                    started = time.perf_counter()
                    work(case)
                    times.append(time.perf_counter() - started)
                seconds[run][name] = float(np.median(times[1:]))
    table = pd.DataFrame(seconds).T
    print(table.assign(sum=table.sum(axis=1)).round(2).to_string())


def _write(rows: int, shape: str, path: Path) -> None:
    payments(rows, shape).write_csv(path)


def _cost(path: Path) -> tuple[float, float]:
    """Seconds and peak GB, after a small job has loaded the kernels."""
    _write(5000, "ordinary", small := path.with_name("small.csv"))
    ours(small, effort="fast")
    started = time.perf_counter()
    ours(path, effort="fast")
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF)
    return seconds, peak.ru_maxrss * 1024 / 1e9


def costs(tables: list[tuple[int, str]], scratch: Path) -> None:
    """Reading the file and a `fast` job, in a process of their own."""
    path, first = scratch / "generated.csv", None
    for rows, shape in tables:
        in_fresh_process(_write, rows, shape, path)  # A child inherits its parent's peak.
        seconds, peak = cast(tuple[float, float], in_fresh_process(_cost, path))
        first = first or seconds
        ratio = f"{seconds / first:.2f} times the first"
        print(f"{rows:,} rows, {shape}: {seconds:.1f} s, {ratio}, {peak:.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peer", help="the script's path")
    parser.add_argument("--only", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--tables", nargs="+", help="by default every folder, and the simulated")
    parser.add_argument("--efforts", nargs="+", default=["balanced", "fast"])
    parser.add_argument("--seeds", type=int, default=3, help="with 1, quality takes a few minutes")
    parser.add_argument("--draws", type=int, default=10, help="of each simulated table")
    parser.add_argument("--shape-rows", type=int, default=1_000_000)
    parser.add_argument("--size-rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    options = parser.parse_args()
    folders = sorted(path.name for path in options.data.iterdir() if path.is_dir())
    script = runpy.run_path(options.peer) if options.peer else {}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        names = options.tables or [*folders, *SIMULATED]
        drawn = [f"{name}#{n}" for name in names if name in SIMULATED for n in range(options.draws)]
        stored = [name for name in names if name not in SIMULATED]
        cases = cases_of(options.data, stored + drawn, scratch)
        if "quality" in options.only:
            quality(cases, script, options.efforts, options.seeds)
        if "speed" in options.only:
            real = {name: case for name, case in cases.items() if name in folders}
            speed(real, script, scratch, options.seeds)
        if "shapes" in options.only:
            costs([(options.shape_rows, shape) for shape in SHAPES], scratch)
        if "size" in options.only:
            costs([(rows, "ordinary") for rows in options.size_rows], scratch)


if __name__ == "__main__":
    main()
