"""A small graph with every kind of column, models of it, and requests to them."""

import json
from pathlib import Path
from random import Random
from typing import Any

from steadygraph.graphs.graph import Graph
from steadygraph.ingest.upload import read_graph

_NODES = 60
_NOTE = "the card was used twice at night in a shop far from home and then blocked"
_NEW = {"id": "new", "age": 30, "country": "DE", "joined": "2024-02-01", "v": [1, 2, 3]}
_PAYMENT = {"source": "new", "target": "a3", "amount": 9.5, "time": "2024-01-09", "type": "card"}
REQUESTS: list[dict[str, Any]] = [
    {"nodes": [_NEW | {"type": "shop", "note": "a shop at night"}], "edges": [_PAYMENT]},
    {
        "nodes": [{"id": "a5", "age": 90, "label": "bad"}],
        "edges": [["a5", "a7", 0]],
        "explain": True,
    },
    {"nodes": [_NEW, _NEW | {"id": "a3"}], "edges": [_PAYMENT], "standalone": True},
    {"edges": [{"source": "a1", "target": "a2", "weight": 2, "attributes": {"channel": "web"}}]},
    {"nodes": [{"id": "a1", "time": "2024-01-02T03:04:05Z", "features": [1, 2, 3, 4]}, {"id": 7}]},
]


def accounts(folder: Path, bare: bool = False) -> Graph:
    """A `bare` one has no attributes, so its models know a node by its neighbours."""
    random = Random(0)
    nodes: list[dict[str, Any]] = [
        {"id": f"a{n}", "label": "good" if n % 3 else "bad"} for n in range(_NODES)
    ]
    edges: list[dict[str, Any]] = [
        {"source": f"a{n % _NODES}", "target": f"a{random.randrange(_NODES)}"} for n in range(200)
    ]
    for node in [] if bare else nodes:
        node["age"] = random.randrange(18, 60) + 20 * (node["label"] == "bad")
        node["country"], node["type"] = random.choice(["DE", "FR"]), random.choice(["a", "shop"])
        node["joined"], node["time"] = (f"2024-01-{random.randint(10, 28)}" for _ in range(2))
        node["v"] = [random.random() for _ in range(3)]
        node["note"] = " ".join(random.sample(_NOTE.split(), 9))
    for edge in [] if bare else edges:
        edge["amount"], edge["time"] = 99 * random.random(), f"2024-01-{random.randint(1, 28):02}"
        edge["type"], edge["channel"] = (
            random.choice(["card", "wire"]),
            random.choice(["web", "app"]),
        )
    path = folder / "graph.json"
    path.write_text(json.dumps({"directed": not bare, "nodes": nodes, "edges": edges}))
    return read_graph(path)
