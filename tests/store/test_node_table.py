import csv
import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadygraph.errors import ConflictError, InvalidInputError, NotFoundError
from steadygraph.graphs.edges import Categories
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.graphs.synthetic import random_graph
from steadygraph.schemas.nodes import NUMERIC_FIELDS, NodeFilter, NodeRow
from steadygraph.store import export, node_table
from steadygraph.store.curve import curve
from steadygraph.store.node_rows import as_frame
from steadygraph.store.node_table import NodeTable, write_node_table

AWKWARD_IDS = ["=1+1", "+a", "-b", "@c", "\td", " =e", "-1", "a/b", 'é,"\n', "😀"]
CLASSES = ("*", "=cmd()", "^x$")
NODES = 60


@pytest.fixture(scope="module")
def graph():
    plain = random_graph(NODES, 150, 2, 3)
    ids = pl.Series([*AWKWARD_IDS, *plain.ids[len(AWKWARD_IDS) :]])
    labels = np.where(np.arange(NODES) % 7 == 6, -1, plain.labels).astype(np.int32)
    types = Categories(np.arange(NODES, dtype=np.int32) % 3 - 1, ("user", "shop"))
    return replace(plain, ids=ids, classes=CLASSES, labels=labels, node_types=types)


@pytest.fixture(scope="module")
def scores(graph):
    random = np.random.default_rng(0)
    share = random.random((3, NODES), dtype=np.float32)
    risk = np.where(np.arange(NODES) % 9, 1 - random.permutation(NODES) * 1e-12, np.nan)
    return NodeScores(
        classes=CLASSES,
        probabilities=random.dirichlet([1, 1, 1], NODES).astype(np.float32),
        split=graph.split,
        sample_weight=np.where(graph.split == 1, share[0], np.nan).astype(np.float32),
        beta=share[1].round(1),
        anomaly_score=share[2],
        flagged=share[2] > 0.8,
        reasons=pl.Series([["=odd.", "Very."] if score > 0.8 else [] for score in share[2]]),
        risk=risk,
        alert=risk > 1 - 2e-11,
    )


@pytest.fixture(scope="module")
def table(graph, scores, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nodes")
    write_node_table(graph, scores, folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(node_table, "_SCAN_ROWS", 7)
        patch.setattr(export, "_BATCH_BYTES", 14_000)
        yield NodeTable(folder).with_verdicts({"-1": "*", "+a": "new", "nobody": "*"})


def read(table, positions):
    return json.loads(as_frame(table.rows(positions)).write_json())


def test_rows_hold_what_was_written(table, graph, scores):
    rows = read(table, np.arange(NODES))
    assert list(rows[0]) == list(NodeRow.model_fields)
    for at, row in enumerate(rows):
        NodeRow.model_validate(row)
        assert row["id"] == graph.ids[at]
        assert row["label"] == (CLASSES[graph.labels[at]] if graph.labels[at] >= 0 else None)
        assert row["split"] == (None, "train", "val", "test")[graph.split[at]]
        assert row["prediction"] == CLASSES[scores.probabilities[at].argmax()]
        assert list(row["probabilities"].values()) == pytest.approx(scores.probabilities[at])
        assert (row["sample_weight"] is None) == (row["split"] != "train")
        assert row["residual"] is None
        assert row["type"] == (None, "user", "shop")[at % 3]
        assert row["risk"] == (scores.risk[at] if at % 9 else None)
        assert row["verdict"] == {1: "new", 6: "*"}.get(at)


@settings(max_examples=50)
@given(
    field=st.sampled_from([*NUMERIC_FIELDS, "probability.*"]),
    sign=st.sampled_from(["", "-"]),
    limit=st.integers(1, 25),
    equal=st.fixed_dictionaries(
        {},
        optional={
            "flagged": st.booleans(),
            "alert": st.booleans(),
            "labelled": st.booleans(),
            "type": st.sampled_from(["user", "shop"]),
            "split": st.sampled_from(["train", "test"]),
            "label": st.sampled_from([*CLASSES, "unheard of"]),
            "prediction": st.sampled_from(CLASSES),
        },
    ),
)
def test_pages_give_each_match_once_and_in_order(table, field, sign, limit, equal):
    everything = read(table, np.arange(NODES))
    for row in everything:
        row["labelled"] = bool(row["label"] or row["verdict"])
        row["probability.*"] = row["probabilities"]["*"]
    expected = [row for row in everything if all(row[key] == equal[key] for key in equal)]
    found = []
    for offset in range(0, NODES + limit, limit):
        positions, total = table.select(NodeFilter(**equal), sign + field, offset, limit)
        assert total == len(expected)
        found += [everything[at] for at in positions]
    assert sorted(row["id"] for row in found) == sorted(row["id"] for row in expected)
    values = sorted((row[field] for row in found if row[field] is not None), reverse=bool(sign))
    assert [row[field] for row in found] == values + [None] * (len(found) - len(values))


def test_a_score_copied_from_a_row_is_a_minimum_that_keeps_the_row(table):
    ranked = read(table, table.select(NodeFilter(), "-anomaly_score", 0, NODES)[0])
    for rank, row in enumerate(ranked, 1):
        assert table.select(NodeFilter(min_score=row["anomaly_score"]), None, 0, 1)[1] == rank


def test_ids_are_found_exactly_or_by_part(table, graph):
    assert [table.find(node) for node in graph.ids] == list(range(NODES))
    for absent in ("", "a", "🙂"):
        with pytest.raises(NotFoundError):
            table.find(absent)
    assert table.select(NodeFilter(id=["a/b", "nobody", "+a"]), None, 0, 9)[0].tolist() == [1, 7]
    assert table.select(NodeFilter(search="+A"), None, 0, 9)[0].tolist() == [1]


def test_neighbours_come_most_suspect_first(table, graph, scores):
    hub = int(graph.degrees.argmax())
    ranked = sorted(graph.adjacency[[hub]].indices, key=lambda at: -scores.anomaly_score[at])
    assert table.neighbours(hub, 3).tolist() == ranked[:3]


def test_a_nodes_neighbours_can_be_listed_as_a_filter(table, graph):
    positions, total = table.select(NodeFilter(neighbours_of="a/b"), None, 0, NODES)
    assert positions.tolist() == graph.adjacency[[7]].indices.tolist()
    assert total == graph.degrees[7] > 0


def test_histograms_count_every_value(table):
    assert sum(table.histogram("beta").counts) == NODES
    assert sum(table.histogram("sample_weight").counts) == NODES // 10
    assert table.histogram("residual") is None


def test_csv_text_is_never_a_formula(table, scores):
    text = b"".join(export.export(table, np.arange(NODES), "csv")).decode()
    rows = list(csv.DictReader(io.StringIO(text, newline="")))
    assert len(rows) == NODES
    assert [row["id"] for row in rows[:10]] == [
        "'" + node for node in AWKWARD_IDS[:6]
    ] + AWKWARD_IDS[6:]
    assert {row["label"] for row in rows} == {"", "*", "'=cmd()", "^x$"}
    assert {row["reasons"] for row in rows} == {"", "'=odd. Very."}
    assert "probability_=cmd()" in rows[0]
    assert [float(row["risk"]) for row in rows[1:9]] == scores.risk[1:9].tolist()


def test_jsonl_and_parquet_keep_text_exactly(table):
    expected = read(table, np.arange(NODES))
    lines = b"".join(export.export(table, np.arange(NODES), "jsonl")).splitlines()
    assert [json.loads(line) for line in lines] == expected
    frame = pl.read_parquet(b"".join(export.export(table, np.arange(NODES), "parquet")))
    assert json.loads(frame.write_json()) == expected


@pytest.mark.parametrize("file_format", export.MEDIA_TYPES)
def test_a_result_without_predictions_exports(graph, tmp_path, file_format):
    write_node_table(graph, NodeScores(), tmp_path)
    table = NodeTable(tmp_path)
    reader = {"csv": pl.read_csv, "jsonl": pl.read_ndjson, "parquet": pl.read_parquet}[file_format]
    assert (
        reader(b"".join(export.export(table, np.arange(NODES), file_format)))[
            "prediction"
        ].null_count()
        == NODES
    )
    assert table.select(NodeFilter(prediction="*", flagged=False), "beta", 0, 5)[1] == 0
    if file_format != "jsonl":
        nothing = reader(b"".join(export.export(table, np.arange(0), file_format)))
        assert (nothing.height, nothing.columns[0]) == (0, "id")


def test_an_unknown_class_cannot_be_sorted_by(table):
    with pytest.raises(InvalidInputError, match="classes are"):
        table.select(NodeFilter(), "-probability.other", 0, 5)


@pytest.mark.parametrize("positives_only", [False, True])
@pytest.mark.parametrize("digits", [2, 15])
def test_the_curve_is_that_of_the_test_nodes(tmp_path, positives_only, digits):
    graph, random = random_graph(4000, 10, 1, 2), np.random.default_rng(0)
    labels = random.integers(-1, 2, 4000).astype(np.int32)
    split = random.choice([1, 3, 3, 3], 4000).astype(np.int8)
    risk = ((random.random(4000) + (labels == 1) / 2) / 1.5).round(digits)
    scores = NodeScores(
        split=split, risk=risk, alert=risk >= 0.5, mixture=labels < 0 if positives_only else None
    )
    write_node_table(replace(graph, labels=labels, classes=("ok", "bad")), scores, tmp_path)
    points = curve(NodeTable(tmp_path), "bad")

    counted = (split == 3) & (positives_only | (labels >= 0))
    risk, bad = risk[counted], labels[counted] == 1
    assert len(points) == len(set(risk)) if digits == 2 else 500 < len(points) <= 1000
    for point in points:
        raised = risk >= point.threshold
        assert point.alerts == raised.sum()
        assert (point.precision, point.recall) == (bad[raised].mean(), raised[bad].mean())
    assert {(risk >= 0.5).sum(), len(risk)} <= {point.alerts for point in points}
    with pytest.raises(ConflictError, match="none of its test nodes"):
        curve(NodeTable(tmp_path), "absent")


def test_a_newer_format_is_refused(graph, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(node_table, "FORMAT_VERSION", node_table.FORMAT_VERSION + 1)
        write_node_table(graph, NodeScores(), tmp_path)
    with pytest.raises(ConflictError, match="newer"):
        NodeTable(tmp_path)


def test_a_table_without_the_newer_fields_answers_with_nulls(tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "e2e/stored/format-1.zip") as sample:
        files = [name for name in sample.namelist() if name.endswith("nodes.arrow")]
        (tmp_path / "nodes.arrow").write_bytes(sample.read(files[0]))
    table = NodeTable(tmp_path)
    assert table.select(NodeFilter(), "-risk", 0, 3)[0].tolist() == [0, 1, 2]
    [row] = read(table, np.arange(1))
    assert [row[field] for field in ("type", "risk", "alert", "verdict")] == [None] * 4
    for wanted in (NodeFilter(alert=True), NodeFilter(type="user"), NodeFilter(min_risk=0)):
        assert table.select(wanted, None, 0, 3)[1] == 0
    assert table.histogram("risk") is None
    with pytest.raises(ConflictError, match="no risks"):
        curve(table, None)


def test_pieces_stay_small_however_many_classes_there_are(graph, table, tmp_path):
    classes = tuple(f"a class with a long name, number {n}" for n in range(50))
    probabilities = np.random.default_rng(0).dirichlet(np.ones(50), NODES).astype(np.float32)
    write_node_table(graph, NodeScores(classes, probabilities), tmp_path)
    pieces = list(export.json_items(NodeTable(tmp_path), np.arange(NODES)))
    assert max(map(len, pieces)) <= export._BATCH_BYTES
    assert len(json.loads(b"[" + b"".join(pieces) + b"]")) == NODES
