"""What a request means, and how a wrong one is refused."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadygraph.config.model import ModelConfig
from steadygraph.config.upload import Limits, UploadOptions
from steadygraph.errors import ConflictError, InvalidInputError, TooLargeError
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.ingest.columns.converter import Converter
from steadygraph.ingest.columns.kinds import read_as
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table
from steadygraph.ingest.upload import read_graph
from steadygraph.models.jobs.predict import predict
from steadygraph.models.jobs.train import train
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.request import read_request
from steadygraph.models.serving.sent_edges import EdgeReader
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.schemas.nodes import Predictions
from steadygraph.store.node_rows import as_frame, node_rows
from tests.support.changes import accounts, as_sent, ask
from tests.support.uploads import upload

NEW = {"id": "new", "age": 30, "spend": 80.5, "country": "DE", "joined": "2024-02-01"}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("graphs") / "graph.json"

    def graph_of(body):
        path.write_text(json.dumps(body))
        return read_graph(path)

    return graph_of


@pytest.fixture(scope="module")
def model(read):
    config = {"model": "airgnn", "params": {"epochs": 40, "guard": True}}
    return train(read(accounts()), ModelConfig.model_validate(config).resolved()).model


@pytest.fixture(scope="module")
def online(model, read):
    return OnlineModel(model, read(accounts()))


def answer(online, nodes, edges=(), **fields):
    return json.loads(ask(online, {"nodes": nodes, "edges": edges, **fields}).as_json())


def codes(reply):
    return [warning["code"] for warning in reply["warnings"]]


def assert_as_a_job(rows, model, graph):
    scores = predict(model, graph).nodes
    table = as_frame(node_rows(graph.ids, graph.labels, graph.classes, graph.degrees, scores))
    expected = {row["id"]: row for row in json.loads(table.write_json())}
    for row in rows:
        assert row.keys() == expected[row["id"]].keys()
        # Only a job has one before it, against which an alert can be new.
        for field, value in (expected[row["id"]] | {"new_alert": None}).items():
            assert row[field] == (pytest.approx(value, abs=2e-3) if value else value), field


def test_a_new_node_gets_the_row_that_a_job_gives_it(online, model, read):
    body, edges = accounts(), [{"source": "new", "target": "a3"}, ["a8", "new"]]
    reply = answer(online, [NEW | {"label": "fraud"}], edges)
    assert Predictions.model_validate(reply).warnings == []
    body["nodes"].append(NEW | {"label": "fraud"})
    assert_as_a_job(reply["items"], model, read(body | {"edges": body["edges"] + edges}))


def test_a_what_if_keeps_the_edges_and_the_attributes_not_sent(online, model, read):
    body = accounts()
    body["nodes"][5]["spend"] = 1e9
    (row,) = answer(online, [{"id": "a5", "spend": 1e9}])["items"]
    assert_as_a_job([row], model, read(body))
    assert (row["flagged"], row["guarded"], row["beta"]) == (True, True, 1)
    assert "spend" in row["reasons"][0]


def test_a_what_if_leaves_nothing_behind(online, model, read):
    answer(online, [{"id": "a5", "age": 99}, NEW], [["a5", "a40"], ["a5", "new"], ["a5", "a7", 0]])
    assert_as_a_job(answer(online, [{"id": "a5"}, {"id": "a7"}])["items"], model, read(accounts()))


def test_stored_edges_can_be_sent_again_or_removed(online):
    (before,) = answer(online, [{"id": "a5"}])["items"]
    assert answer(online, [{"id": "a5"}], [["a7", "a5"]])["items"] == [before]
    (after,) = answer(online, [{"id": "a5"}], [["a7", "a5", 0]])["items"]
    assert after["degree"] == before["degree"] - 1


@pytest.mark.parametrize(
    ("node", "edges", "code"),
    [
        (NEW | {"country": "XX"}, [], "unseen_category"),
        (NEW | {"shoe_size": 44}, [], "extra_columns"),
        ({"id": "new", "age": 30}, [], "missing_values"),
        (NEW, [["new", "new"]], "self_loops"),
        (NEW, [["new", "a1"], ["a1", "new"]], "duplicate_edges"),
        (NEW, [{"source": "new", "target": "a1", "wieght": 2}], "extra_columns"),
    ],
)
def test_doubtful_input_draws_a_warning(online, node, edges, code):
    assert codes(answer(online, [node], edges)) == [code]


@pytest.mark.parametrize(
    ("body", "code", "mention"),
    [
        ({"nodes": [NEW], "edges": [["new", "ghost"]]}, "unknown_nodes", "ghost"),
        ({"nodes": [NEW], "edges": [["new", "a1"]], "standalone": True}, "unknown_nodes", "a1"),
        ({"nodes": [{"id": "misspelt"}]}, "feature_mismatch", "age"),
        ({"nodes": [{"id": "new", "agee": 3, "spend": 2}]}, "feature_mismatch", "agee"),
        ({"nodes": [{"id": "a1", "agee": 3}]}, "feature_mismatch", "agee"),
        ({"nodes": [{"id": "a1", "attributes": {"age": 3}}]}, "feature_mismatch", "attributes"),
        ({"nodes": [{"id": "a1", "features": [1, 2, 3]}]}, "feature_mismatch", "features"),
        ({"nodes": [NEW | {"age": "old"}]}, "feature_mismatch", "age"),
        ({"nodes": [NEW | {"age": 1e300}]}, "feature_mismatch", "age"),
        ({"nodes": [NEW, {"id": "a1", "age": [1]}]}, "feature_mismatch", "node 2"),
        ({"nodes": [NEW, NEW]}, "duplicate_ids", "new"),
        ({"nodes": [{"age": 3}]}, "invalid_id", "node 1"),
        ({"nodes": [NEW], "edges": [{"source": "new"}]}, "invalid_id", "'target' of edge 1"),
        ({"nodes": [NEW], "edges": [["new", "a1", -1]]}, "invalid_weight", "edge 1"),
        ({"nodes": [NEW], "edges": [["new", "a1", "nan"]]}, "invalid_weight", "edge 1"),
        ({"nodes": [NEW], "edges": ["new"]}, "invalid_request", "pair"),
        ({"nodes": [NEW], "links": []}, "unknown_field", "links"),
        ({"nodes": [NEW], "standalone": "yes"}, "invalid_request", "standalone"),
        ({"nodes": []}, "invalid_request", "at least one"),
        ({"nodes": {"id": "a"}}, "invalid_request", "list"),
        ({"nodes": ["a1"]}, "invalid_request", "object"),
        ([NEW], "invalid_request", "object"),
        ({"nodes": [NEW | {"age": float("nan")}]}, "malformed_json", "character"),
    ],
)
def test_wrong_input_is_refused_by_name(online, body, code, mention):
    with pytest.raises(InvalidInputError, match=mention) as refusal:
        ask(online, body)
    assert refusal.value.code == code


@pytest.mark.parametrize("depth", [300, 1020])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(InvalidInputError, match="nested"):
        read_request('{"nodes": [{"id": ' + "[" * depth + "]" * depth + "}]}", 2, 2)


def test_too_many_nodes_are_pointed_to_predict_jobs():
    with pytest.raises(TooLargeError, match="predict job"):
        read_request(json.dumps({"nodes": [{"id": n} for n in range(3)]}), 2, 2)


def test_without_its_graph_a_model_scores_only_standalone_graphs(model, online):
    alone = OnlineModel(model, None)
    reply = answer(alone, [NEW])
    assert codes(reply) == ["no_training_graph"]
    assert answer(alone, [NEW], standalone=True) == answer(online, [NEW], standalone=True)
    assert reply["items"] == answer(alone, [NEW], standalone=True)["items"]
    with pytest.raises(ConflictError, match="includes the graph"):
        answer(alone, [NEW], [["new", "a1"]])


def test_text_that_may_hold_thousands_draws_a_warning(online):
    assert codes(answer(online, [NEW | {"spend": "2.013"}])) == ["ambiguous_number"]
    assert codes(answer(online, [NEW | {"spend": "20.13"}])) == []


def test_edges_without_the_weights_of_training_draw_a_warning(read, tmp_path):
    plain = read(accounts())
    graph = replace(plain, adjacency=plain.adjacency * 50)
    train(graph, ModelConfig(model="gcn", params={"epochs": 3}).resolved()).model.save(tmp_path)
    model = StoredModel.load(tmp_path)
    online = OnlineModel(model, graph)
    assert codes(answer(online, [NEW], [["new", "a1"]])) == ["missing_weights"]
    assert codes(answer(online, [NEW], [["new", "a1", 50]])) == []
    assert "missing_weights" in [each.code for each in predict(model, plain).result.warnings]


def test_a_guarded_node_follows_even_a_faint_neighbour(read):
    config = {"model": "airgnn", "params": {"epochs": 20, "guard": True, "amp_lambda": 0.9}}
    online = OnlineModel(
        train(read(accounts()), ModelConfig(**config).resolved()).model, read(accounts())
    )
    for neighbour in ("a1", "a2"):
        nodes = [NEW | {"age": 9e6}, {"id": neighbour}]
        wild, sound = answer(online, nodes, [["new", neighbour]])["items"]
        assert wild["guarded"]
        assert wild["confidence"] > 0.5
        assert wild["prediction"] == sound["prediction"]


def test_a_model_without_edges_does_not_claim_to_use_them(read):
    config = ModelConfig(model="mlp", params={"epochs": 3, "guard": True})
    online = OnlineModel(train(read(accounts()), config.resolved()).model, read(accounts()))
    (row,) = answer(online, [NEW | {"age": 9e6}], [["new", "a1"]])["items"]
    assert "does not use edges" in row["reasons"][-1]


IBANS = [f"DE89370400440532{n:06}" for n in range(40)]
ACCOUNTS = "iban;Konto Alter;balance;opened;tags;status;note_id;label\n" + "".join(
    f"{iban};{20 + n % 7};{n + 1}.{n:03},50 €;{n % 28 + 1:02}/{n % 3 + 1:02}/2025;"
    f"['t{n % 3}', 'x'];{'closed' if n % 4 == 0 else 'open'};k{n};{'good' if n % 4 else 'fraud'}\n"
    for n, iban in enumerate(IBANS)
)
HEADER = "source;target;date;time;timezone;amount;Dr/Cr;channel;payment_id\n"
PAYMENTS = HEADER + "".join(
    f"{IBANS[n % 40]};{IBANS[(7 * n + 1) % 40]};{n % 28 + 1:02}/03/2026;{n % 24}:05;CET;"
    f"{n % 9 + 1}.{n:03},50 {'€$'[n % 2]};{'DR' if n % 3 else 'CR'};{'ab'[n % 2]};p{n}\n"
    for n in range(160)
)


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    """A bank's export, and a model that has been stored and loaded."""
    first = upload(ACCOUNTS, PAYMENTS, id_column="iban", edge_type_column="channel")
    config = {"model": "gcn", "split_by": "random", "params": {"epochs": 5, "edge_activity": True}}
    outcome = train(first.graph, ModelConfig(**config).resolved())
    assert [each.name for each in outcome.result.left_out] == ["status"]
    outcome.model.save(folder := tmp_path_factory.mktemp("bank"))
    return first, StoredModel.load(folder)


def cells_of(header, row):
    return dict(zip(header.strip().split(";"), row.split(";"), strict=True))


def test_a_cell_means_the_same_in_a_request_as_in_an_append(bank):
    first, model = bank
    header, new = ACCOUNTS.partition("\n")[0], "DE89370400440532999999"
    account = f"{new};23;12.345;02/03/2025;['t1', 'x'];open;k99;"
    payment = "DE89 3704 0044 0532 9999 99;de89 3704 0044 0532 0000 03;02/03/2026;7:05 PM;CET;"
    payment += "1.234 €;DR;a;p999"
    grown = upload(f"{header}\n{account}\n", f"{HEADER}{payment}\n", onto=first).graph
    node, edge = cells_of(header, account) | {"id": new}, cells_of(HEADER, payment)
    reply = answer(OnlineModel(model, first.graph), [node], [edge])
    assert reply["warnings"] == []
    expected = predict(model, grown)
    assert "extra_columns" not in [each.code for each in expected.result.warnings]
    risk = expected.nodes.risk[grown.ids.index_of(new)]
    assert reply["items"][0]["risk"] == pytest.approx(risk, abs=1e-3)

    schema = model.classifier.transform.schema
    sent = EdgeReader(schema, None, True, True).read([edge], np.array([[0, 1]]), 2).rows
    stored = grown.edges.take(np.array([160]))
    assert (sent.times, sent.numbers["amount"]) == (stored.times, -1234)
    assert sent.categories["amount currency"].names == ("EUR",)
    assert sent.types.names == ("a",)
    values = as_sent(model.classifier.transform, [cells_of(header, account)]).values
    assert values[0, :2].tolist() == [23, 12345]


@pytest.mark.parametrize(
    ("node", "edge", "code", "mention"),
    [
        ({"balance": "5 USD"}, {}, "feature_mismatch", "an amount in EUR"),
        ({"opened": "03/25/2025"}, {}, "feature_mismatch", "'opened' of node 1"),
        ({"status": "closed"}, {}, "feature_mismatch", "changes only 'status'"),
        ({}, {"time": "soon"}, "invalid_time", "'time' of edge 1"),
        ({}, {"date": "02/04/2026", "time": "25:61"}, "invalid_time", "edge 1"),
        ({}, {"amount": "much"}, "feature_mismatch", "'amount' of edge 1"),
    ],
)
def test_a_cell_that_an_append_could_not_read_is_refused(bank, node, edge, code, mention):
    online = OnlineModel(bank[1], bank[0].graph)
    with pytest.raises(InvalidInputError, match=mention) as refusal:
        answer(online, [{"id": IBANS[1]} | node], [{"source": IBANS[1], "target": IBANS[2]} | edge])
    assert refusal.value.code == code


def test_lists_may_be_written_as_in_a_csv_cell():
    graph = upload('id,v,tags\nn1,"[1, 2]","[a, b]"\nn2,"[3, 5]",[b]', "source,target\nn1,n2").graph
    transform = FeatureTransform.fit(graph)
    sent = as_sent(transform, [{"v": "[1, 2]", "tags": "['a', 'b']"}, {"v": [3, 5], "tags": "b"}])
    assert not sent.warnings
    assert (sent.x != transform.apply(graph).x).sum() == 0
    with pytest.raises(InvalidInputError, match="1 feature"):
        as_sent(transform, [{"v": 7, "tags": []}])


def test_one_time_in_every_spelling(bank):
    reader = EdgeReader(bank[1].classifier.transform.schema, None, True, True)
    spellings = [
        {"time": "2026-04-02T18:05:00Z", "timezone": "CET"},
        {"time": 1775153100},
        {"timestamp": 1775153100_000},
        {"time": "02/04/2026 18:05"},
        {"time": 20260402180500},
        {"Date": "2026-04-02", "time": "19:05", "timezone": "+01:00"},
    ]
    for fields in spellings:
        assert reader.read([fields], np.array([[0, 1]]), 2).rows.times == [1775153100], fields


@given(st.from_regex(r"-?[0-9]{1,5}(\.[0-9]{1,4})?|NA|yes|1e[0-9]", fullmatch=True), st.booleans())
def test_the_short_cut_for_plain_cells_agrees_with_an_append(bank, cell, on_edges):
    schema = bank[1].classifier.transform.schema
    name, side = ("amount", schema.edges) if on_edges else ("balance", schema.nodes)
    table = Table(pl.DataFrame({name: [cell]}), "file", str, habits=side.habits)
    intake = Intake(UploadOptions(), Limits(), Path(), appending=True)
    expected = read_as("number", table.frame[name], table, intake).values.to_numpy()
    read = Converter(schema, "edge" if on_edges else "node").numbers(name, [cell])
    np.testing.assert_array_equal(read.values, expected)
