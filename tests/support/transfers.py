"""A small payment graph as a JSON upload, in which only the edges tell the fraud."""

import json
import tempfile
from pathlib import Path

import numpy as np

from steadygraph.config.model import ModelConfig
from steadygraph.ingest.upload import read_graph
from steadygraph.models.jobs.train import train


def transfers(accounts=400, seed=0):
    """Every eighth account collects several small payments within a day of its opening."""
    random = np.random.default_rng(seed)
    opened = np.sort(random.uniform(0, 100, accounts)).round(2)
    nodes, edges = [], []
    for n in range(accounts):
        fraud = n % 8 == 7
        label = "fraud" if fraud else "good"
        nodes.append({"id": f"a{n}", "balance": round(random.lognormal(4), 2), "label": label})
        for _ in range(random.integers(2, 6) if n else 0):
            ends = [f"a{random.integers(max(n - 60, 0), n)}", f"a{n}"]
            source, target = ends if fraud or random.random() < 0.5 else ends[::-1]
            edges.append(
                {
                    "source": source,
                    "target": target,
                    "type": ["card", "wire"][random.integers(2)],
                    "amount": round(random.lognormal(2.5 if fraud else 4, 0.6), 2),
                    "time": round(opened[n] + random.uniform(0, 1 if fraud else 8), 2),
                }
            )
    return {"directed": True, "nodes": nodes, "edges": edges}


def graph_of(upload):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "graph.json"
        path.write_text(json.dumps(upload))
        return read_graph(path)


def trained_on(graph, **fields):
    graph = graph_of(graph) if isinstance(graph, dict) else graph
    return train(graph, ModelConfig.model_validate({"model": "trees"} | fields).resolved())


def codes(outcome):
    return [warning.code for warning in outcome.result.warnings]
