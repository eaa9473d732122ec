"""Nodes of a type without labels have no risk, and nothing takes that for a low one."""

import io

import numpy as np
import polars as pl
import pytest

from steadygraph.client import Client
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.graphs.storage import load_graph
from steadygraph.settings import Settings
from steadygraph.store.node_table import write_node_table
from steadygraph.store.store import Store
from tests.support.service import Service
from tests.support.stores import RESULT, submit

SHOPS = [f"shop{i}" for i in range(10)]
ACCOUNTS = [f"n{i}" for i in range(60)]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A service, and a job whose scores are given. One shop has a label that the model ignores."""
    nodes = [{"id": name, "type": "shop"} for name in SHOPS]
    nodes += [{"id": name, "type": "account"} for name in ACCOUNTS]
    for at, node in enumerate(nodes[9:30]):
        node["label"] = "fraud" if at % 2 else "good"
    edges = [[name, SHOPS[at // 6]] for at, name in enumerate(ACCOUNTS)]
    with Service(tmp_path_factory.mktemp("no-risk"), command="api") as service:
        store = Store.open(Settings(data_dir=service.data_dir))
        info = store.graphs.get(service.upload({"nodes": nodes, "edges": edges})["id"])
        job, graph = submit(store, info), load_graph(store.graphs.folder(info.id))
        risk = np.append(np.full(len(SHOPS), np.nan), np.linspace(0.01, 0.99, len(ACCOUNTS)))
        split = np.where(graph.labels < 0, 0, 3).astype(np.int8)
        with store.scratch() as folder:
            write_node_table(graph, NodeScores(split=split, risk=risk, alert=risk > 0.5), folder)
            store.queue.claim("w", False).succeed(
                RESULT | {"positive_class": "fraud"}, folder, None
            )
        store.close()
        yield service, job.id


def test_rows_have_nulls_which_sort_last_and_match_no_filter(served):
    service, job = served
    for sort in ("risk", "-risk"):
        last = service.nodes(job, sort=sort)[len(ACCOUNTS) :]
        assert [(row["id"], row["risk"], row["alert"]) for row in last] == [
            (name, None, None) for name in SHOPS
        ]
    for wanted in ({"alert": False}, {"alert": True}, {"min_risk": 0}):
        assert {row["type"] for row in service.nodes(job, **wanted)} == {"account"}
    export = pl.read_csv(io.BytesIO(service.http.get(f"/v1/jobs/{job}/export").content))
    with Client(service.url) as client:
        for frame in (export, client.nodes(job)):
            assert frame.select("risk", "alert").null_count().row(0) == (len(SHOPS), len(SHOPS))
        assert set(client.queue(job, limit=None, explain=False)["id"]) == set(ACCOUNTS[20:])


def test_figures_rings_and_batches_leave_them_out(served):
    service, job = served
    path = f"/v1/jobs/{job}"
    assert sum(service.get(f"{path}/histograms")["risk"]["counts"]) == len(ACCOUNTS)
    assert service.get(f"{path}/curve")["items"][-1]["alerts"] == 20
    rings = service.get(f"{path}/groups", min_risk=0)["items"]
    assert rings
    assert {node for ring in rings for node in ring["members"]} <= set(ACCOUNTS)
    assert service.get(f"{path}/subgraph", id=SHOPS[0])["nodes"][0]["risk"] is None
    batch = service.get(f"{path}/suggestions", limit=100)["items"]
    assert {item["id"] for item in batch} == set(ACCOUNTS[20:])
    assert service.get(f"{path}/estimates")["population"] == 40
