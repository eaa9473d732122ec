"""Edges, types and labels, from each thing that a user may have in hand."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest

from steadygraph import errors

PAYMENTS = pl.DataFrame(
    {"source": list("aab"), "target": list("bbc"), "time": [1, 2, 3], "amount": [9.5, -1.0, 4.0]}
)


def rows(client, graph):
    return client.edges(graph).unnest("attributes").drop("type").rows()


def labels(service, graph):
    nodes = service.get(f"/v1/graphs/{graph.id}/nodes")["items"]
    return {node["id"]: node["label"] for node in nodes if node["label"]}


@pytest.mark.parametrize("kind", [nx.MultiDiGraph, nx.MultiGraph])
def test_a_multigraph_keeps_its_rows_and_direction(client, kind):
    multigraph = nx.from_pandas_edgelist(PAYMENTS.to_pandas(), edge_attr=True, create_using=kind)
    graph = client.upload(multigraph)
    assert graph.profile.directed == multigraph.is_directed()
    assert rows(client, graph) == PAYMENTS.rows()


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["a", "c"], {"a": "positive", "c": "positive"}),
        (np.array(["c"]), {"c": "positive"}),
        (pd.Series(["c"], index=[7]), {"c": "positive"}),
        (pd.Series({"a": "bad", "b": "good", "c": None}), {"a": "bad", "b": "good"}),
        ({"a": "bad", "b": "good"}, {"a": "bad", "b": "good"}),
    ],
)
def test_edges_and_labels_are_a_whole_upload(service, client, given, expected):
    assert labels(service, client.upload(PAYMENTS, labels=given)) == expected


def test_tables_are_joined_or_named_by_their_keys(client):
    nodes = {
        "person": pl.DataFrame({"id": ["a", "b"], "age": [30, 40]}),
        "shop": pd.DataFrame({"id": ["c"], "tills": [3]}),
    }
    graph = client.upload(nodes, [PAYMENTS.head(1), PAYMENTS.tail(2)])
    assert graph.profile.node_types == {"person": 2, "shop": 1}
    assert rows(client, graph) == PAYMENTS.rows()
    with pytest.raises(errors.InvalidInputError, match="no file at absent"):
        client.upload(edges=[PAYMENTS, "absent.csv"])


def test_pyg_data_keeps_what_its_edges_say(client):
    import torch
    from torch_geometric.data import Data

    data = Data(
        num_nodes=4,
        edge_index=torch.tensor([[0, 0, 1], [1, 1, 2]]),
        edge_attr=torch.tensor([[9.5], [-1], [4]]),
        edge_type=torch.tensor([0, 1, 1]),
        time=torch.tensor([1, 2, 3]),
    )
    graph = client.upload(data)
    assert graph.profile.edge_types == {"0": 1, "1": 2}
    assert rows(client, graph) == [("0", "1", 1, 9.5), ("0", "1", 2, -1), ("1", "2", 3, 4)]


def test_hetero_data_keeps_its_types_apart(service, client):
    import torch
    from torch_geometric.data import HeteroData

    data = HeteroData()
    data["user"].update({"x": torch.rand(3, 2), "y": torch.tensor([1, 0, -1])})
    data["user"].train_mask = torch.tensor([True, True, False])
    data["item"].x = torch.rand(2, 5)
    data["user", "buys", "item"].edge_index = torch.tensor([[0, 2], [0, 1]])
    data["user", "buys", "item"].update({"edge_attr": torch.ones(2, 1), "time": torch.arange(2)})
    data["item", "has", "tag"].edge_index = torch.tensor([[1], [0]])
    graph = client.upload(data)
    assert graph.profile.node_types == {"user": 3, "item": 2, "tag": 1}
    assert labels(service, graph) == {"user:0": "1", "user:1": "0"}
    assert client.edges(graph).drop("attributes").rows() == [
        ("user:0", "item:0", "buys", 0),
        ("user:2", "item:1", "buys", 1),
        ("item:1", "tag:0", "has", None),
    ]


def test_verdicts_come_in_any_form_and_follow_an_append(client, tmp_path):
    graph = client.upload(PAYMENTS, labels={"a": "bad", "b": "good"})
    (tmp_path / "week.csv").write_text("id,label,note\nc,good,called\n")
    client.add_verdicts(graph, "c", label="bad")
    client.add_verdicts(graph, {"b": "bad"}, note="appeal")
    client.add_verdicts(graph, pd.DataFrame({"id": ["a"], "label": ["good"]}))
    client.add_verdicts(graph, tmp_path / "week.csv")
    with pytest.raises(errors.InvalidInputError, match="no label"):
        client.add_verdicts(graph, pd.DataFrame({"id": ["a"], "label": [None]}))
    for blank in (float("nan"), pd.NA):
        with pytest.raises(errors.InvalidInputError, match="no label"):
            client.add_verdicts(graph, {"a": blank})
    with pytest.raises(errors.ConflictError, match="decided 'bad'"):
        client.withdraw_verdicts(graph, ["b"], replaces=None)
    withdrawn = client.withdraw_verdicts(graph, ["b"], by="Ana", replaces="bad")
    assert (withdrawn.total, withdrawn.items[0].by) == (5, "Ana")
    assert "b,withdrawn,,Ana," in client.export_verdicts(graph, tmp_path / "log.csv").read_text()

    later = client.append(graph, edges=PAYMENTS.head(1).with_columns(time=4))
    assert (later.parent_id, later.profile.edge_rows) == (graph.id, 4)
    assert [(entry.id, entry.label, entry.note) for entry in client.verdicts(later)] == [
        ("c", "bad", None),
        ("b", "bad", "appeal"),
        ("a", "good", None),
        ("c", "good", "called"),
        ("b", None, None),
    ]
