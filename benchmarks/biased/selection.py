"""Labels chosen by a review rule, by class, or by both: what a job states, and what it delivers."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit
from scipy.stats import rankdata

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.config.upload import Limits, UploadOptions
from steadygraph.graphs.graph import SPLIT_NAMES, UNLABELLED, Graph
from steadygraph.ingest.upload import UploadedFile, read_upload
from steadygraph.models.evaluation.alerts import threshold_on
from steadygraph.models.evaluation.calibration import Calibration
from steadygraph.models.evaluation.metrics import ranking_quality
from steadygraph.models.jobs.train import train

GRAPHS = ("amlsim", "telecom", "weibo", "medicare")
BIASED = ("rule", "cases", "both")
SCHEMES = ("random", *BIASED, "smooth", "positives")
PARTS = ("nodes", "edges")
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def read_field_graph(folder: Path) -> Graph:
    files = {part: UploadedFile(folder / f"{part}.csv.gz", f"{part}.csv.gz") for part in PARTS}
    return read_upload(files, UploadOptions(), Limits()).graph


def chances_of(graph: Graph, nodes: NDArray[np.intp], fraud: Mask) -> dict[str, Floats]:
    """Each node's chance of a label. The rule is the crude column whose AUROC is nearest 0.75."""
    edges, numbers = graph.edges, np.nan_to_num(np.asarray(graph.attributes.numbers))
    degrees = [graph.degrees, np.diff(edges.leaving.starts), np.diff(edges.arriving.starts)]
    columns = [
        sign * each[nodes].astype(float) for each in (*degrees, *numbers.T) for sign in (1, -1)
    ]
    column = min(columns, key=lambda each: abs(ranking_quality(each, fraud)[0] - 0.75))
    flagged = column > np.quantile(column, 0.85)
    return {
        "random": np.full(len(nodes), 0.15),
        "rule": np.where(flagged, 0.8, 0.03),
        "cases": np.where(fraud, 0.4, 0.4 * fraud.sum() / (~fraud).sum()),
        "both": expit(np.where(flagged, -0.5, -3.5) + 2 * fraud),
        "smooth": expit(4 * rankdata(column) / len(column) - 4 + fraud),
        "positives": np.where(fraud, 0.5, 0),
    }


def trials(
    data: Path,
    script: dict[str, Any] | None,
    graphs: list[str],
    schemes: list[str],
    seeds: int,
    effort: str,
) -> Iterator[dict[str, Any]]:
    for name in graphs:
        graph = read_field_graph(data / "field" / name)
        nodes = np.flatnonzero(graph.labels != UNLABELLED)
        fraud = graph.labels == graph.classes.index("fraud")
        for scheme, chances in chances_of(graph, nodes, fraud[nodes]).items():
            for seed in range(seeds if scheme in schemes else 0):
                chance = np.zeros(graph.node_count)
                chance[nodes] = chances
                kept = np.random.default_rng(seed).random(graph.node_count) < chance
                hidden = (graph.labels != UNLABELLED) & ~kept
                labels = np.where(kept, graph.labels, UNLABELLED).astype(np.int32)
                config = ModelConfig.model_validate({"seed": seed, "effort": effort}).resolved()
                outcome = train(replace(graph, labels=labels, split=None), config)
                result, scores = outcome.result, outcome.nodes
                case = {"graph": name, "scheme": scheme, "seed": seed}
                expected, alerts = required(result.expected), required(scores.alert)[hidden]
                row = _judged(required(scores.risk)[hidden], alerts, fraud[hidden])
                stated = required(result.operating_point).precision or 0
                truths = (fraud[hidden].sum(), row["precision"], alerts[fraud[hidden]].mean())
                intervals = (expected.positives_left, expected.precision, expected.recall)
                for figure, truth, interval in zip(
                    ("count", "precision", "recall"), truths, intervals, strict=True
                ):
                    row[f"holds {figure}"] = bool(
                        interval and interval.low <= truth <= interval.high
                    )
                weights = required(scores.sample_weight)
                if np.ptp(chance[weighted := ~np.isnan(weights) & kept]) > 0:
                    row["r"] = np.corrcoef(np.log(weights[weighted]), -np.log(chance[weighted]))[
                        0, 1
                    ]
                width = expected.positives_left.high / max(expected.positives_left.low, 1)
                yield case | row | {"run": "ours", "stated": stated, "width": width}
                if script and scheme != "positives":
                    split = np.where(kept, required(scores.split), 0)
                    for run, found in _of_the_script(
                        script, data / "field" / name, graph, split, hidden, fraud
                    ):
                        yield case | found | {"run": run}


def _of_the_script(
    script: dict[str, Any],
    folder: Path,
    graph: Graph,
    split: NDArray[np.integer],
    hidden: Mask,
    fraud: Mask,
) -> Iterator[tuple[str, dict[str, Any]]]:
    """On our split: as it is, and with its prior moved by EM (Saerens et al., 2002)."""
    nodes, edges = (pd.read_csv(folder / f"{part}.csv.gz", low_memory=False) for part in PARTS)
    assert nodes["id"].astype(str).tolist() == graph.ids.to_list()
    nodes["split"] = np.array(SPLIT_NAMES)[split]
    nodes["label"] = nodes["label"].where(split > 0)
    risks = np.clip(np.asarray(script["probabilities"](nodes, edges))[:, 0], 1e-9, 1 - 1e-9)
    val, test, prior = split == 2, split == 3, fraud[split == 2].mean()
    threshold = threshold_on(risks[val], fraud[val], None)
    stated = fraud[test & (risks >= threshold)].mean()
    yield (
        "script",
        _judged(risks[hidden], risks[hidden] >= threshold, fraud[hidden]) | {"stated": stated},
    )
    # EM needs calibrated probabilities (Alexandari et al., 2020).
    logits = np.column_stack([np.zeros(len(risks)), logit(risks)])
    risks = Calibration.fit(logits[val], fraud[val].astype(int)).risks(logits, 1)
    shifted = risks[hidden]
    for _ in range(200):
        shifted = expit(logit(risks[hidden]) + logit(shifted.mean()) - logit(prior))
    alerts = shifted >= threshold_on(shifted, shifted, None)
    yield (
        "prior shift",
        _judged(shifted, alerts, fraud[hidden]) | {"stated": shifted[alerts].mean()},
    )


def _judged(risks: Floats, alerts: Mask, fraud: Mask) -> dict[str, Any]:
    return {
        "ratio": max(risks.sum(), 1) / fraud.sum(),
        "precision": fraud[alerts].mean() if alerts.any() else 0,
        "AP": ranking_quality(risks, fraud)[1],
    }


def report(data: Path, script: dict[str, Any] | None, **chosen: Any) -> str:
    found = []
    for row in trials(data, script, **chosen):
        found.append(row)
        print(json.dumps(row, default=float), flush=True)
    return str(summary(pd.DataFrame(found)).round(3).to_string())


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(
        factor=np.exp(np.abs(np.log(rows["ratio"]))),
        error=(rows["stated"] - rows["precision"]).abs(),
        schemes=rows["scheme"].where(~rows["scheme"].isin(BIASED), "rule, cases, both"),
        r=rows.get("r", np.nan),
    )
    holds = {name: (name, "mean") for name in rows.columns if name.startswith("holds")}
    return rows.groupby(["schemes", "run"], sort=False).agg(
        factor=("factor", "median"),
        worst=("factor", "max"),
        precision_error=("error", "mean"),
        r=("r", "median"),
        **holds,
        width=("width", "median"),
        AP=("AP", "mean"),
    )
