"""Labels with times: accounts that are found one after another, and chargebacks that come late."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.biased.payments import DAYS, as_reported, payments
from benchmarks.biased.selection import PARTS, read_field_graph
from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.graphs.graph import SPLIT_NAMES, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.models.evaluation.metrics import ranking_quality
from steadygraph.models.jobs.outcome import Outcome
from steadygraph.models.jobs.predict import predict
from steadygraph.models.jobs.train import train
from steadygraph.models.tasks.examples import Examples, Mask, Times
from steadygraph.models.tasks.periods import past

Script = dict[str, Any] | None
Rows = Iterator[dict[str, Any]]

ACCOUNTS = ("wiki-bans", "amlsim")
PAYMENTS = 20_000


def report(data: Path, script: Script, effort: str = "balanced", seeds: int = 3) -> str:
    accounts = pd.DataFrame(
        row
        for name in ACCOUNTS
        for row in found_later(data / "field" / name, script, effort, seeds)
    )
    tables = [accounts.groupby(["graph", "run"], sort=False).mean()]
    for trial in (late_labels, new_labels):
        rows = pd.DataFrame(row for seed in range(seeds) for row in trial(effort, seed))
        tables.append(rows.groupby("run", sort=False).mean())
    return "\n\n".join(table.round(3).to_string() for table in tables)


def _trained(graph: Graph, effort: str, **fields: Any) -> Outcome:
    return train(graph, ModelConfig.model_validate({"effort": effort, **fields}).resolved())


def found_later(folder: Path, script: Script, effort: str, seeds: int) -> Rows:
    """Each bad account is dated by its last edge. A job gets the first half of them and the edges
    until then, and is scored on the others that have appeared by then."""
    whole = read_field_graph(folder)
    edges, found_at = whole.edges, np.full(whole.node_count, -np.inf)
    for end in (edges.source, edges.target):
        np.maximum.at(found_at, end, required(edges.times))
    bad = Examples(whole).of_class("fraud")
    today, appeared = float(np.median(found_at[bad])), Examples(whole).times
    graph, nodes = past(whole, appeared, today)
    bad, found_at = bad[nodes], found_at[nodes]
    known = bad & (found_at <= today)
    queue = (graph.labels != UNLABELLED) & ~known
    labels = np.where(known, 0, UNLABELLED).astype(np.int32)
    graph = replace(graph, labels=labels, classes=("fraud",), split=None)
    dated = replace(graph, label_times=np.where(known, found_at, np.nan), labels_dated=graph.dated)
    for seed in range(seeds):
        for run, given in (("with found_at", dated), ("without", graph)):
            outcome = _trained(given, effort, seed=seed)
            stated = required(required(outcome.result.metrics).test).auprc
            row = _judged(required(outcome.nodes.risk)[queue], bad[queue]) | {"stated AP": stated}
            yield {"graph": folder.name, "run": run} | row
        if script:
            split = required(outcome.nodes.split)
            risks = _of_the_script(script, folder, graph, split, known, today)
            stated = ranking_quality(risks[split > VAL], known[split > VAL])[1]
            row = _judged(risks[queue], bad[queue]) | {"stated AP": stated}
            yield {"graph": folder.name, "run": "script"} | row


def _of_the_script(
    script: dict[str, Any], folder: Path, graph: Graph, split: Any, known: Mask, today: float
) -> Times:
    """On our random split, with the unlabelled nodes as good ones."""
    nodes, edges = (pd.read_csv(folder / f"{part}.csv.gz", low_memory=False) for part in PARTS)
    nodes = nodes[nodes["id"].astype(str).isin(graph.ids.to_list())].reset_index(drop=True)
    nodes["split"] = np.array(SPLIT_NAMES)[split]
    nodes["label"] = pd.Series(np.where(known, "fraud", "good")).where(split >= TRAIN)
    edges = edges[edges["time"] <= today].reset_index(drop=True)
    return np.asarray(script["probabilities"](nodes, edges))[:, 0]


def _judged(risks: Times, bad: Mask) -> dict[str, Any]:
    top = np.argsort(-risks)[:100]
    return {
        "real AP": ranking_quality(risks, bad)[1],
        "top 100: risk": risks[top].mean(),
        "top 100: bad": bad[top].mean(),
        "sum of risks": risks.sum(),
        "bad": bad.sum(),
    }


def late_labels(effort: str, seed: int) -> Rows:
    """Chargebacks take 3 to 14 days. The payments of the last 14 that have none are scored."""
    truth, charged_at = payments(PAYMENTS, seed)
    fraud, times = Examples(truth).of_class("fraud"), Examples(truth).times
    recent = (times > DAYS - 14) & ~(fraud & (charged_at <= DAYS))
    for run, timed, delay in (
        ("label_delay 0", False, 0),
        ("estimated", False, None),
        ("from label times", True, None),
        ("label_delay 14", False, 14),
    ):
        outcome = _trained(as_reported(truth, charged_at, timed=timed), effort, label_delay=delay)
        stated = required(required(outcome.result.metrics).test).auprc
        row = {"run": run, "days": outcome.result.label_delay or 0, "stated AP": stated}
        yield row | _judged(required(outcome.nodes.risk)[recent], fraud[recent])


def new_labels(effort: str, seed: int) -> Rows:
    """A model of the first 60 days scores the last 10, without and with the labels between."""
    graph = payments(PAYMENTS, seed)[0]
    fraud, times = Examples(graph).of_class("fraud"), Examples(graph).times
    model, queue = required(_trained(past(graph, times, 60)[0], effort).model), times > 80
    for until in (60, 80):
        labels = np.where(times <= until, graph.labels, UNLABELLED).astype(np.int32)
        risks = required(predict(model, replace(graph, labels=labels)).nodes.risk)
        yield {"run": f"labels of {until} days"} | _judged(risks[queue], fraud[queue])
