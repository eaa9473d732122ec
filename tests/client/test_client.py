import inspect
import socket
import threading
import typing
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest

import steadygraph.client
from steadygraph import errors
from steadygraph.client import Client, _convert, _transport
from tests.support.http import two_rings

QUICK = {"model": "gcn", "params": {"epochs": 5}}
NODES = {"id": ["a", "b", "c"], "size": [0.5, 1.5, 2.5], "label": ["x", "y", "x"]}
EDGES = {"source": ["a", "b"], "target": ["b", "c"]}


@pytest.fixture(scope="module")
def job(client):
    return client.train(client.upload(two_rings(["..", "a/b"])), **QUICK)


def stored(service, graph):
    nodes = service.http.get(f"/v1/graphs/{graph.id}/nodes").json()["items"]
    return [
        (node["id"], *node["attributes"].values(), node["label"], node["degree"]) for node in nodes
    ]


def as_networkx():
    graph = nx.Graph()
    for node, size, label in zip(*NODES.values(), strict=True):
        graph.add_node(node, size=np.float32(size), label=label)
    graph.add_edges_from(zip(*EDGES.values(), strict=True))
    return (graph,)


@pytest.mark.parametrize(
    "sources",
    [
        lambda: (pl.DataFrame(NODES), pl.LazyFrame(EDGES)),
        lambda: (pd.DataFrame(NODES), pd.DataFrame(EDGES)),
        lambda: (pd.DataFrame(NODES).set_index("id"), pd.DataFrame(EDGES, index=[7, 3])),
        lambda: (pd.DataFrame(NODES).set_index("id").rename_axis(None), pd.DataFrame(EDGES)),
        lambda: (pd.DataFrame(NODES | {"size": [0.5, "1.5", 2.5]}), pd.DataFrame(EDGES)),
        as_networkx,
    ],
    ids=["polars", "pandas", "named index", "unnamed index", "mixed column", "networkx"],
)
def test_what_a_user_has_in_hand_is_uploaded(service, client, sources):
    expected = [("a", 0.5, "x", 1), ("b", 1.5, "y", 2), ("c", 2.5, "x", 1)]
    assert stored(service, client.upload(*sources())) == expected


@pytest.mark.parametrize("sparse", [False, True])
def test_pyg_data_is_uploaded(service, client, sparse):
    import torch
    from torch_geometric.data import Data

    x = torch.tensor([[0.5, 0], [0, 2], [1, 0]])
    data = Data(
        x=x.to_sparse() if sparse else x,
        edge_index=torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]),
        y=torch.tensor([[0], [1], [-1]]),
    )
    expected = [("0", 0.5, 0, "0", 1), ("1", 0, 2, "1", 2), ("2", 1, 0, None, 1)]
    assert stored(service, client.upload(data)) == expected


def test_rows_are_paged_into_one_frame(client, job, monkeypatch):
    whole = client.nodes(job)
    monkeypatch.setattr(_transport, "_PAGE_SIZE", 5)
    assert client.nodes(job).equals(whole)
    assert client.nodes(job, limit=7).equals(whole.head(7))
    assert whole["probabilities"].struct.fields == ["left", "right"]
    assert client.anomalies(job, limit=3)["anomaly_score"].equals(
        whole["anomaly_score"].sort(descending=True).head(3)
    )
    assert client.nodes(job, ids=["a/b"])["id"].to_list() == ["a/b"]
    assert (
        client.nodes(job, ids=[]).columns
        == client.nodes(job, label="none").columns
        == whole.columns
    )
    assert [client.node(job, node).id for node in ("..", "a/b")] == ["..", "a/b"]
    assert client.history(job)["epoch"].to_list() == [1, 2, 3, 4, 5]


def test_any_number_of_ids_can_be_asked_for(client, job):
    assert client.nodes(job, ids="a/b")["id"].to_list() == ["a/b"]
    many = ["n1", "a/b", "n2", *(f"absent-{number}" for number in range(10_000))]
    assert client.nodes(job, ids=many, sort="-id", limit=2)["id"].to_list() == ["n2", "n1"]


@pytest.mark.parametrize("wrap", [dict, lambda record: pl.LazyFrame([record])])
def test_a_record_from_a_database_keeps_its_digits(wrap):
    record = {"id": Decimal("123456789012345678901"), "balance": Decimal("10.25")}
    sent = _convert.to_json(_convert.as_records(wrap(record)))
    assert sent == b'[{"id":123456789012345678901,"balance":10.25}]'


@pytest.mark.parametrize("value", [np.inf, np.float32("-inf"), np.array([1, np.inf])])
def test_an_infinity_is_not_sent_as_a_missing_value(value):
    assert _convert.to_json([np.nan, np.str_("a"), None]) == b'[null,"a",null]'
    with pytest.raises(errors.InvalidInputError, match="infinite"):
        _convert.to_json({"nodes": [{"id": "a", "features": value}]})


def test_what_http_cannot_carry_is_an_own_error(client):
    with pytest.raises(errors.InvalidInputError, match="too long"):
        client.nodes("j_none", search="x" * 70_000)
    with pytest.raises(errors.InvalidInputError, match="cannot be sent"):
        client.submit("g_none", idempotency_key="nächtlich")


def test_a_model_is_named_moved_and_used(client, job, tmp_path):
    client.name_model(job.model_id, "rings v1.0")
    copy = client.import_model(client.download_model("rings v1.0", tmp_path / "model.zip"))
    again = client.nodes(client.predict(copy, job.graph_id))
    assert again["prediction"].equals(client.nodes(job)["prediction"])
    new = pd.DataFrame({"features": [np.array([1.0, 0.1])]}, index=pd.Index(["new"], name="id"))
    scored = client.score("rings v1.0", new, [("new", "n7")])
    assert scored.select("id", "degree").rows() == [("new", 1)]
    assert client.score(job.model_id, edges=[("n1", "n7")])["id"].to_list() == ["n1", "n7"]
    client.delete_model(copy, force=True)
    assert copy.id not in [model.id for model in client.models()]


def test_a_failed_download_leaves_the_old_file(client, job, tmp_path):
    target = tmp_path / "rows.parquet"
    assert pl.read_parquet(client.export(job, target)).height == 12
    with pytest.raises(errors.NotFoundError):
        client.export("j_none", target)
    assert (pl.read_parquet(target).height, list(tmp_path.iterdir())) == (12, [target])


def test_errors_keep_their_kind_and_code(client, job):
    with pytest.raises(errors.InvalidInputError, match="epoch") as refused:
        client.submit(job.graph_id, params={"epoch": 1})
    assert refused.value.code == "unknown_field"
    with pytest.raises(errors.ConflictError, match=job.id):
        client.delete_graph(job.graph_id)
    with pytest.raises(errors.InvalidInputError, match="Cannot upload a int"):
        client.upload(7)


def test_waiting_ends_with_a_timeout_or_a_cancellation(idle):
    with Client(idle.url) as client:
        queued = client.submit(client.upload(two_rings()), **QUICK)
        with pytest.raises(errors.UnavailableError, match="still"):
            client.wait(queued, timeout_seconds=0)
        client.cancel(queued)
        with pytest.raises(errors.JobError, match="cancelled"):
            client.wait(queued)


def test_what_is_returned_or_raised_is_exported():
    methods = [method for name, method in inspect.getmembers(Client) if name[0] != "_"]
    returned = [typing.get_type_hints(method)["return"] for method in methods]
    kinds = {kind for hint in returned for kind in (hint, *typing.get_args(hint))}
    own = {kind.__name__ for kind in kinds if kind.__module__.startswith("steadygraph.")}
    assert {"Job", "GraphInfo"} < own <= set(steadygraph.client.__all__)
    assert set(errors.__all__) == {name for name in vars(errors) if name.endswith("Error")}


def test_a_model_lists_its_inputs(client, accounts_job):
    names = {each.name for each in client.model_inputs(accounts_job["model_id"])}
    assert names == {"age", "spend", "country", "joined"}


def test_an_absent_service_is_named():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(errors.UnavailableError, match=url):
            Client(url, retries=1).jobs()


@pytest.fixture
def lossy(service):
    """A client behind a proxy that delivers every POST but loses the first answer."""
    delivered = []

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            answer = httpx.post(service.url + self.path, content=body, headers=dict(self.headers))
            delivered.append(answer.json()["id"])
            if len(delivered) > 1:
                self.send_response(answer.status_code)
                self.end_headers()
                self.wfile.write(answer.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        with Client(f"http://127.0.0.1:{proxy.server_port}") as client:
            yield client, delivered
        proxy.shutdown()


def test_a_lost_answer_makes_no_second_job(lossy, job):
    client, delivered = lossy
    submitted = client.submit(job.graph_id, **QUICK)
    assert delivered == [submitted.id] * 2


def test_an_upload_that_may_have_arrived_is_not_sent_again(lossy):
    client, delivered = lossy
    with pytest.raises(errors.UnavailableError):
        client.upload(two_rings())
    assert len(delivered) == 1


def test_a_row_a_duration_and_no_edges_become_records():
    frame = pd.DataFrame({"id": ["a"], "idle": [pd.Timedelta(minutes=2)]})
    assert _convert.to_json(_convert.as_records(frame.iloc[0])) == b'[{"id":"a","idle":120.0}]'
    assert _convert.as_records(None) == []
