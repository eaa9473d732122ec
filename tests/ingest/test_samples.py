"""Awkward uploads with their expected outcome, and public files as their authors ship them."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from steadygraph.config.model import ModelConfig
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.edge_records import edge_page
from steadygraph.models.jobs.train import train
from steadygraph.models.serving.online_model import OnlineModel
from tests.support.uploads import codes, messages, rows_of, upload

CASES = sorted((Path(__file__).parent / "inputs").iterdir())


def named(path):
    return path.name, path.read_bytes()


def lacking(words, text):
    return [word for word in words if word not in text]


def cut_to(expected, actual):
    """`actual` with only the keys that `expected` has, at every depth."""
    if not isinstance(expected, dict) or not isinstance(actual, dict):
        return actual
    return {key: cut_to(value, actual.get(key)) for key, value in expected.items()}


def explanations_of_the_riskiest(graph):
    outcome = train(graph, ModelConfig(model="auto", effort="fast").resolved())
    ids = graph.ids.gather(np.argsort(-outcome.nodes.risk)[:20]).to_list()
    explained = OnlineModel(outcome.model, graph).explainer.of_stored(ids, {})
    return " ".join(each.model_dump_json() for each in explained)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_awkward_upload(case):
    expected = json.loads((case / "expected.json").read_text())
    files = {path.stem: named(path) for path in case.iterdir() if path.stem != "expected"}
    try:
        result = upload(**files, **expected.get("options", {}))
    except InvalidInputError as error:
        result = error
    if isinstance(result, InvalidInputError):
        words = expected.get("mentions" if expected["status"] == 422 else "or_refuses")
        assert words is not None, result.detail
        assert lacking(words, result.detail) == []
        return
    assert expected["status"] == 201
    graph = result.graph
    assert {key: result.profile[key] for key in expected["profile"]} == expected["profile"]
    if expected.get("warns"):
        assert codes(result)
    else:
        assert codes(result) <= {"duplicate_edges"}
    assert lacking(expected.get("warning_mentions", []), messages(result)) == []
    if "degrees" in expected:
        assert dict(zip(graph.ids, graph.degrees, strict=True)) == expected["degrees"]
    if "ids" in expected:
        assert graph.ids.to_list() == expected["ids"]
    if rows := expected.get("edge_rows"):
        stored = edge_page(graph, 0, len(rows))[0]
        assert [cut_to(*pair) for pair in zip(rows, stored, strict=True)] == rows
    if phrases := expected.get("reasons_lack"):
        assert lacking(phrases, explanations_of_the_riskiest(graph)) == phrases


@pytest.mark.parametrize(
    ("files", "options", "counts"),
    [
        ({"file": "cora.tgz"}, {}, (2708, 5278, 7)),
        (
            {
                "nodes": "twitch-ptbr/PTBR_target.csv",
                "edges": "twitch-ptbr/PTBR_edges.csv",
                "features": "twitch-ptbr/PTBR.json",
            },
            {"id_column": "new_id", "label_column": "mature"},
            (1912, 31299, 2),
        ),
        ({"nodes": "lastfm/*target.csv", "edges": "lastfm/*edges.csv"}, {}, (7624, 27806, 18)),
        ({"nodes": "email*/*labels.txt", "edges": "email*/*core.txt"}, {}, (1005, 16064, 42)),
        ({"nodes": "air-routes/*nodes.csv", "edges": "air*/*edges.csv"}, {}, (3749, 32496, 4)),
        ({"nodes": "neo4j/nodes.csv", "edges": "neo4j/relationships.csv"}, {}, (300, 4749, 0)),
        ({"file": "polblogs.gml"}, {"label_column": "value"}, (1490, 16715, 2)),
        ({"file": "polbooks.gml"}, {"label_column": "value"}, (105, 441, 3)),
        ({"file": "polbooks.gml"}, {}, (105, 441, 0)),
        ({"file": "les-miserables.gexf"}, {"label_column": "modularity_class"}, (77, 254, 9)),
        ({"file": "airlines.graphml"}, {}, (235, 1297, 0)),
    ],
    ids=lambda value: next(iter(value.values()), "") if isinstance(value, dict) else "",
)
def test_public_files(real_data, files, options, counts):
    found = {field: named(next((real_data / "files").glob(name))) for field, name in files.items()}
    result = upload(**found, **options)
    profile = result.profile
    assert (profile["nodes"], profile["edges"], len(profile["classes"])) == counts
    # Small graphs show that labels meet their nodes, with features from a second file or none.
    if profile["classes"] and profile["nodes"] < 2000:
        test = train(result.graph, ModelConfig(model="gcn").resolved()).result.metrics.test
        largest_class = max(map(sum, test.confusion_matrix))
        assert test.accuracy > largest_class / test.nodes


@pytest.mark.parametrize("name", ["ethereum", "medicare"])
def test_field_graphs_read_back_as_sent(real_data, name):
    files = {part: real_data / "field" / name / f"{part}.csv.gz" for part in ("nodes", "edges")}
    graph = upload(**{part: named(path) for part, path in files.items()}).graph
    types = {"source": pl.String, "target": pl.String, "amount": pl.Float64}
    assert rows_of(graph) == pl.read_csv(files["edges"], schema_overrides=types).to_dicts()


def test_cora_is_the_same_sparse_graph_as_text_and_as_npz(real_data):
    for path in ("files/cora.tgz", "benchmarks/cora.npz"):
        result = upload(file=named(real_data / path))
        assert result.graph.attributes.numbers.nnz == 49216
        assert (result.profile["features"], result.profile["components"]) == (1433, 78)
        assert result.profile["homophily"] == pytest.approx(0.81, abs=0.001)
