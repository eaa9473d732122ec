"""The paths of large graphs, on small ones with the bounds lowered."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from steadygraph.config.model import ModelConfig
from steadygraph.graphs.edges import EdgeRows
from steadygraph.models.evaluation import drift
from steadygraph.models.features import (
    activity,
    edge_lists,
    featurizer,
    labels,
    lazy_table,
    neighbours,
    plan,
)
from steadygraph.models.features.edit import Edit
from steadygraph.models.features.editable_table import EditableTable
from steadygraph.models.features.featurizer import Featurizer
from steadygraph.models.jobs.predict import predict
from steadygraph.models.jobs.train import train
from steadygraph.models.training import column_use, table
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.runtime import Runtime
from tests.support.ledgers import Described, ledger, messy


@pytest.fixture
def cut_small(monkeypatch):
    def cut():
        monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
        monkeypatch.setattr(lazy_table, "MOST_CELLS", 40_000)
        monkeypatch.setattr(featurizer, "_CHUNK_AS_OF", 300)
        monkeypatch.setattr(labels, "_CHUNK_CELLS", 4000)
        for module in (labels, edge_lists, activity, neighbours, featurizer):
            monkeypatch.setattr(module, "_CHUNK", 300)

    return cut


def config_of(**fields):
    return ModelConfig.model_validate(
        {"model": "trees", "refit": False, "params": {"epochs": 8}} | fields
    ).resolved()


@pytest.mark.parametrize("as_of", [False, True])
def test_rows_made_in_threads_on_demand_are_those_of_the_whole_table(as_of, cut_small):
    graph = messy(0)
    graph.labels[np.arange(graph.node_count) % 5 > 0] = -1
    described = Described(graph, as_of=as_of)
    expected, nodes = described.table(), np.array([7, 0, 7, 41])
    cut_small()
    editable = EditableTable(described.featurizer, graph, described.features, graph.labels)
    for made in (described.table(), editable.table()):
        assert isinstance(made, lazy_table.LazyTable)
        made.keep(np.array([0, 7]), lambda share: None)
        for wanted in (nodes, nodes[:3], nodes[:0], slice(30, 50)):
            np.testing.assert_array_equal(made[wanted], expected[wanted])
        np.testing.assert_array_equal(lazy_table.whole(made, lambda share: None), expected)


@pytest.mark.parametrize(
    "fields",
    [
        {"debias": "dvd"},
        {"inductive": True},
        {"model": "gcn", "params": {"epochs": 3, "edge_activity": True}},
    ],
)
def test_jobs_in_blocks_equal_those_on_the_whole_table(fields, cut_small):
    graph, config, steps = messy(1, 120, 500, types=0), config_of(**fields), []
    expected = train(graph, config)
    cut_small()
    trained = train(graph, config, Runtime(on_step=steps.append))
    for outcome in (trained, predict(trained.model, graph)):
        for name in ("probabilities", "anomaly_score"):
            found, wanted = getattr(outcome.nodes, name), getattr(expected.nodes, name)
            np.testing.assert_array_equal(found, wanted)
    assert len({step.fraction for step in steps if step.stage == "scoring"}) > 2
    assert [step.fraction for step in steps] == sorted(step.fraction for step in steps)


def test_a_large_graph_has_fewer_columns_with_the_same_values_and_says_so(monkeypatch):
    graph = messy(2)
    full = Described(graph)
    monkeypatch.setattr(plan, "MOST_FOR_ALL_COLUMNS", 100)
    lean = Described(graph)
    assert {"triangles", "cycles in quick succession"} <= set(full.names) - set(lean.names)
    assert "cycles of like amount, in order of time" in lean.names
    both = [name for name in lean.names if name in full.names]
    values = (each.table()[:, [each.names.index(name) for name in both]] for each in (lean, full))
    np.testing.assert_array_equal(*values)

    stored = Featurizer.from_state(*lean.featurizer.to_state(), lean.transform)
    last = np.arange(len(graph.edges)) >= len(graph.edges) - 20
    earlier = replace(graph, edge_rows=graph.edges.take(np.flatnonzero(~last)))
    editable = EditableTable(stored, earlier, lean.features, graph.labels)
    online = editable.rows(np.arange(80), Edit(added=graph.edges.take(np.flatnonzero(last))))
    np.testing.assert_array_equal(online, lean.table())
    assert "fewer_columns" in [each.code for each in train(graph, config_of()).result.warnings]


@pytest.mark.parametrize("by_triangles", [True, False])
def test_a_large_graph_keeps_the_costly_columns_that_tell_the_class(monkeypatch, by_triangles):
    monkeypatch.setattr(plan, "MOST_FOR_ALL_COLUMNS", 100)
    nodes = np.arange(900, dtype=np.int32)
    ring = np.where(nodes < 300, 3, 10)  # All nodes have two partners, and only the shapes differ.
    edges = EdgeRows(900, nodes, (nodes // ring * ring + (nodes + 1) % ring).astype(np.int32))
    score = np.random.default_rng(0).normal(size=900)
    graph = ledger(edges, nodes >= 300 if by_triangles else score > 0, {"score": score})
    featurizer = table.described(prepare(graph), True).featurizer
    assert ("triangles" in [each.name for each in featurizer.columns]) == by_triangles


def test_a_large_graph_pools_only_the_columns_that_its_labels_need(monkeypatch):
    random, count = np.random.default_rng(0), 2000
    payers, payees = np.arange(count, dtype=np.int32), random.permutation(count).astype(np.int32)
    own = {name: random.normal(size=count) for name in "abcdef"}
    graph = ledger(EdgeRows(count, payers, payees), own["d"][payees] > 0, own)
    wide = Described(graph)
    monkeypatch.setattr(plan, "MOST_FOR_ALL_COLUMNS", 100)
    monkeypatch.setattr(column_use, "_MOST_POOLED", 8)
    narrow = table.described(prepare(graph), True)
    extremes = [each for each in narrow.featurizer.plan.pools if each.statistic == "highest"]
    assert [each.columns for each in extremes] == [(list(own).index("d"),)]
    kept = [each for each in narrow.featurizer.columns if each.group != "labels"]
    places = [wide.names.index(each.name) for each in kept]
    np.testing.assert_array_equal(narrow.table[:, : len(kept)], wide.table()[:, places])


def test_too_many_labels_are_thinned_in_the_largest_class_only(monkeypatch, cut_small):
    random, count = np.random.default_rng(0), 3000
    fraud = random.random(count) < 0.05
    edges = EdgeRows(count, *random.integers(count, size=(2, count), dtype=np.int32))
    graph = ledger(edges, ~fraud, {"score": fraud + random.normal(size=count) / 2})
    dataset = table.described(prepare(graph), True)
    monkeypatch.setattr(table, "MOST_FITTED_CELLS", 600 * len(dataset.featurizer.columns))
    sample = table.FittedRows.of(dataset)
    assert len(sample.train) == pytest.approx(600, rel=0.1)
    assert len(sample.val) == pytest.approx(150, rel=0.2)
    for nodes, kept, weights in (
        (dataset.train, sample.train, sample.weights),
        (dataset.val, sample.val, sample.val_weights),
    ):
        classes = dataset.labels[nodes]
        totals = np.bincount(classes[kept], weights)
        assert totals[0] == (classes == 0).sum()
        assert totals[1] == pytest.approx((classes == 1).sum(), rel=0.2)
    result = train(graph, config_of(debias="dvd")).result
    assert "sampled_labels" in [each.code for each in result.warnings]
    assert result.metrics.test.auroc > 0.8


def test_sampled_moments_are_near_the_true_ones(monkeypatch):
    described = Described(messy(3, 2000, 4000, types=0))
    arguments = described.features, described.table(), list(range(15, 60))
    true = drift.watched_moments(*arguments)
    monkeypatch.setattr(drift, "_MOST_DESCRIBED", 1000)
    sampled = drift.watched_moments(*arguments)
    np.testing.assert_allclose(sampled.counts, true.counts, atol=100)
    assert not np.array_equal(sampled.mean, true.mean)
    assert not drift.find_drift(true, sampled, [""] * len(true.mean))


def test_a_few_values_in_a_sample_are_no_evidence_of_drift(monkeypatch):
    monkeypatch.setattr(drift, "_MOST_DESCRIBED", 200)

    def moments(seed, shift):
        random = np.random.default_rng(seed)
        cells = random.normal(size=(20_000, 41)).astype(np.float32)
        rare = random.random((20_000, 40)) > 0.02
        cells[:, :20][rare[:, :20]], cells[:, 20:40][rare[:, 20:]] = 0, np.nan
        cells[:, 40] += shift
        own = SimpleNamespace(raw=cells[:, :0], values=cells[:, :0])
        return drift.watched_moments(own, cells, list(range(41)))

    compared = moments(0, 0), moments(1, 1), list(map(str, range(41)))
    assert len(drift.find_drift(*compared)) > 10
    assert [each.feature for each in drift.find_drift(*compared, described=41)] == ["40"]
