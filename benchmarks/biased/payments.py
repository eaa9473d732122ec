"""Card payments over 90 days, in which a stolen card or a hacked shop makes a run of fraud."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from steadygraph.graphs.graph import Graph
from steadygraph.ingest.upload import read_graph
from steadygraph.models.tasks.examples import Examples, Times

DAYS = 90


def payments(count: int, seed: int = 0) -> tuple[Graph, Times]:
    """Gives the graph, with every payment's true label, and the day of each one's chargeback."""
    random = np.random.default_rng(seed)
    cards, shops = count // 25, count // 60
    days = np.sort(random.uniform(0, DAYS, count)).round(3)
    card, shop = random.integers(cards, size=count), random.integers(shops, size=count)
    stolen, hacked = random.uniform(-20, 8 * DAYS, cards), random.uniform(-30, 12 * DAYS, shops)
    by_thief = (days > stolen[card]) & (days < stolen[card] + 20) & (random.random(count) < 0.9)
    skimmed = (days > hacked[shop]) & (days < hacked[shop] + 30)
    lone = random.random(count) < 0.03
    amounts = random.lognormal(3 + 1.5 * by_thief + 2.5 * lone, 0.6).round(2)
    labels = np.where(by_thief | skimmed | lone, "fraud", "good")
    nodes = [
        {
            "id": f"p{n}",
            "type": "payment",
            "time": days[n],
            "amount": amounts[n],
            "label": labels[n],
        }
        for n in range(count)
    ]
    nodes += [{"id": f"card{n}", "type": "card"} for n in range(cards)]
    nodes += [{"id": f"shop{n}", "type": "shop"} for n in range(shops)]
    edges = [
        {"source": source, "target": target, "time": days[n]}
        for n in range(count)
        for source, target in ((f"card{card[n]}", f"p{n}"), (f"p{n}", f"shop{shop[n]}"))
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "payments.json"
        path.write_text(json.dumps({"directed": True, "nodes": nodes, "edges": edges}))
        graph = read_graph(path)
    return graph, Examples(graph).times + random.uniform(3, 14, graph.node_count)


def as_reported(graph: Graph, charged_at: Times, *, timed: bool) -> Graph:
    """On the last day. A fraud reads as good until its chargeback, whose day `timed` records."""
    fraud, due = Examples(graph).of_class("fraud"), charged_at <= DAYS
    labels = np.where(fraud & ~due, graph.classes.index("good"), graph.labels).astype(np.int32)
    times = np.where(fraud & due, charged_at, np.nan) if timed else None
    return replace(graph, labels=labels, label_times=times)
