"""Models of a release with their answers, on graphs that can be generated again.

python -m tests.support.recorded tests/models/serving/recorded/NAME.zip
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from steadygraph.models.jobs.predict import predict
from tests.support.changes import accounts
from tests.support.transfers import graph_of, trained_on, transfers

ANSWERS = ("probabilities", "risk", "beta", "anomaly_score")


def events():
    """Payments with times of their own, each between a card and a shop."""
    random = np.random.default_rng(0)
    nodes = [{"id": f"{kind}{n}", "type": kind} for kind in ("card", "shop") for n in range(25)]
    edges = []
    for n in range(300):
        card, shop = random.integers(25, size=2).tolist()
        fraud = card % 5 == 0 and random.random() < 0.8
        size = round(random.lognormal(3 + fraud), 2)
        label = "fraud" if fraud else "good"
        nodes.append({"id": f"p{n}", "type": "payment", "time": n, "size": size, "label": label})
        edges.append({"source": f"card{card}", "target": f"p{n}", "time": n})
        edges.append({"source": f"p{n}", "target": f"shop{shop}", "time": n})
    return {"directed": True, "nodes": nodes, "edges": edges}


def known_cases():
    upload = transfers(300)
    nodes = [{"id": node["id"]} for node in upload["nodes"]]
    for node in nodes[7::16]:
        node["label"] = "fraud"
    return upload | {"nodes": nodes}


CASES = {
    "transfers": (lambda: transfers(300), {"model": "auto"}),
    "known-cases": (known_cases, {"model": "trees"}),
    "events-auto": (events, {"model": "auto", "split_by": "time"}),
    "events-airgnn": (
        events,
        {"model": "airgnn", "split_by": "time", "params": {"edge_activity": True}},
    ),
    "accounts-airgnn": (accounts, {"model": "airgnn"}),
    "accounts-dgnn": (accounts, {"model": "dgnn"}),
    "accounts-gat": (accounts, {"model": "gat"}),
}


def record(archive):
    with tempfile.TemporaryDirectory() as scratch:
        for name, (make, fields) in CASES.items():
            folder, graph = Path(scratch) / name, graph_of(make())
            params = {"epochs": 15} | fields.get("params", {})
            model = trained_on(graph, **fields | {"params": params}).model
            folder.mkdir()
            model.save(folder)
            nodes = vars(predict(model, graph).nodes)
            answers = {field: nodes[field] for field in ANSWERS if nodes[field] is not None}
            np.savez(Path(scratch) / f"{name}.npz", **answers)
        shutil.make_archive(str(archive.with_suffix("")), "zip", scratch)


if __name__ == "__main__":
    record(Path(sys.argv[1]))
