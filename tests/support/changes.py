"""Small awkward graphs, online requests, and the whole graph that a request stands for."""

import json

import numpy as np
import polars as pl
from scipy import sparse

from steadygraph.graphs.graph import Attributes, Graph, vector_names
from steadygraph.models.jobs.predict import predict
from steadygraph.models.serving.request import read_request
from steadygraph.models.serving.sent_nodes import NodeReader


def awkward_graph(features="dense", weight_scale=None, nodes=1200, seed=0):
    """Three classes, with two hubs, a long chain and isolated nodes."""
    random = np.random.default_rng(seed)
    labels = (np.arange(nodes) % 3).astype(np.int32)
    body = nodes - 40
    source = random.integers(body, size=int(1.5 * nodes))
    alike = random.integers(body // 3, size=len(source)) * 3 + labels[source]
    target = np.where(
        random.random(len(source)) < 0.8, alike, random.integers(body, size=len(source))
    )
    pairs = {*zip(source, target, strict=True), *((n, n + 1) for n in range(body - 1, nodes - 10))}
    pairs |= {(hub, n) for hub in (0, 1) for n in random.choice(body, nodes // 4)}
    upper = np.array(sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]}))
    weights = np.ones(len(upper))
    if weight_scale is not None:
        weights = weight_scale * random.lognormal(0, 1.5, len(upper))
    half = sparse.csr_array((weights, tuple(upper.T)), shape=(nodes, nodes), dtype=np.float32)

    numbers = np.empty((nodes, 0), np.float32)
    if features == "dense":
        numbers = (random.normal(size=(nodes, 6)) + 1.5 * np.eye(3, 6)[labels]).astype(np.float32)
    elif features == "words":
        chance = np.where(np.arange(150) % 3 == labels[:, None], 0.1, 0.02)
        numbers = sparse.csr_array((random.random(chance.shape) < chance).astype(np.float32))
    return Graph(
        ids=pl.Series("id", [f"n{node}" for node in range(nodes)]),
        adjacency=sparse.csr_array(half + half.T),
        attributes=Attributes(numbers, vector_names("features", numbers.shape[1])),
        labels=labels,
        classes=("a", "b", "c"),
    )


def vector_of(graph, node, factor=1.0):
    row = graph.attributes.numbers[[node]]
    return (factor * (row.toarray() if sparse.issparse(row) else row))[0].tolist()


def changed_graph(graph, body):
    """`graph` with the nodes and edges of a request. Edges are lists, and none is repeated."""
    ids = list(dict.fromkeys([*graph.ids, *(node["id"] for node in body["nodes"])]))
    place, count = {name: position for position, name in enumerate(ids)}, len(ids)
    numbers = sparse.lil_array(graph.attributes.numbers)
    numbers.resize(count, numbers.shape[1])
    for node in body["nodes"]:
        if "features" in node:
            numbers[[place[node["id"]]]] = np.array([node["features"]], np.float32)
    adjacency = sparse.lil_array(graph.adjacency)
    adjacency.resize(count, count)
    for source, target, *weight in body["edges"]:
        a, b = place[source], place[target]
        if a != b:
            adjacency[a, b] = adjacency[b, a] = weight[0] if weight else adjacency[a, b] or 1
    numbers = numbers.tocsr() if sparse.issparse(graph.attributes.numbers) else numbers.toarray()
    return Graph(
        ids=pl.Series("id", ids),
        adjacency=adjacency.tocsr(),
        attributes=Attributes(numbers, graph.attributes.number_names),
        labels=np.full(count, -1, np.int32),
        classes=(),
    )


def ask(online, body):
    return online.score(read_request(json.dumps(body), 1000, 100_000))


def as_sent(transform, records):
    """The features of new nodes in a request."""
    reader = NodeReader(transform, transform.schema, None, reads_rows=False)
    return reader.features(records, np.full(len(records), -1), [None] * len(records))


def gaps(model, online, graph, body):
    """For each column, the largest difference between online scoring and a predict job."""
    answer, whole = ask(online, body), changed_graph(graph, body)
    expected = predict(model, whole).nodes
    rows = [whole.ids.index_of(node["id"]) for node in body["nodes"]]
    found = {"degree": np.abs(answer.degrees - whole.degrees[rows]).max()}
    for column in ("probabilities", "beta", "anomaly_score", "guarded"):
        ours, theirs = getattr(answer.scores, column), getattr(expected, column)
        assert (ours is None) == (theirs is None), column
        found[column] = 0 if ours is None else np.abs(ours.astype(float) - theirs[rows]).max()
    return found


def accounts(count=80):
    """A JSON upload with named attributes. Account n is linked to n ± 2 and n ± 6."""
    random = np.random.default_rng(1)
    nodes = [
        {
            "id": f"a{n}",
            "age": int(random.normal(40 - 10 * (n % 2), 6)),
            "spend": round(float(random.normal(100 + 40 * (n % 2), 20)), 2),
            "country": ["DE", "FR", "BR"][int(random.integers(2)) + n % 2],
            "joined": f"2024-{random.integers(1, 13):02}-15",
            "label": ["genuine", "fraud"][n % 2],
            "split": ["train", "train", "train", "val", "test"][n % 5],
        }
        for n in range(count)
    ]
    edges = [[f"a{n}", f"a{(n + step) % count}"] for n in range(count) for step in (2, 6)]
    return {"nodes": nodes, "edges": [*edges, ["a0", "a1"]]}
