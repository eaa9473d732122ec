from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from steadygraph.graphs.edges import Categories
from steadygraph.models.features.edit import Edit
from steadygraph.models.features.editable_table import EditableTable
from tests.support.ledgers import Described, ledger, messy, messy_rows


def joined(first, second):
    if isinstance(first, Categories):
        return replace(first, codes=np.r_[first.codes, second.codes])
    if isinstance(first, dict):
        return {name: joined(first[name], second[name]) for name in first}
    return None if first is None else np.r_[first, second]


def random_edit(described, seed, kind):
    """An edit, and the whole graph that it makes."""
    rng, graph = np.random.default_rng(seed), described.graph
    old, edges = graph.node_count, graph.edges
    count = old + int(rng.integers(3))
    nodes = rng.permutation(np.r_[rng.choice(old, rng.integers(3), replace=False), old:count])
    donor = messy(seed + 100, count)
    mine = np.isin(np.arange(count), nodes)
    places = np.where(mine, old + np.arange(count), np.arange(count))
    added = messy_rows(rng, count, 5, **kind)
    added.source[: len(nodes)] = nodes
    rows = rng.choice(len(edges), rng.integers(3))
    removed = np.c_[edges.target[rows], edges.source[rows]]
    gone = [{*pair} for pair in removed.tolist()]
    kept = [{*pair} not in gone for pair in zip(edges.source, edges.target, strict=True)]
    edges = edges.take(np.flatnonzero(kept))
    parts = ("source", "target", "types", "times", "numbers", "categories")
    parts = {name: joined(getattr(edges, name), getattr(added, name)) for name in parts}
    numbers = np.r_[graph.attributes.numbers, donor.attributes.numbers][places]
    after = ledger(
        replace(edges, node_count=count, **parts),
        np.r_[graph.labels, [-1] * (count - old)],
        dict(zip(graph.attributes.number_names, numbers.T, strict=True)),
        pl.concat([graph.attributes.others, donor.attributes.others])[places].to_dict(),
        node_times=np.r_[graph.node_times, donor.node_times][places],
    )
    features = described.transform.apply(after.subgraph(nodes)) if len(nodes) else None
    return Edit(nodes, features, after.node_times[nodes], added, removed), after


@pytest.mark.parametrize("as_of", [False, True])
@pytest.mark.parametrize(
    ("kind", "edge_activity"),
    [({}, True), ({"directed": False, "types": 0}, True), ({"types": 9}, True), ({}, False)],
)
def test_rows_after_an_edit_equal_the_table_bit_for_bit(kind, edge_activity, as_of):
    described = Described(messy(0, **kind), edge_activity=edge_activity, as_of=as_of)
    graph, featurizer = described.graph, described.featurizer
    editable = EditableTable(featurizer, graph, described.features, graph.labels)
    for seed in range(6):
        edit, after = random_edit(described, seed, kind)
        table = described.table(after)
        everyone = np.random.default_rng(seed).permutation(after.node_count)
        for nodes in (everyone, everyone[:1], edit.nodes):
            np.testing.assert_array_equal(editable.rows(nodes, edit), table[nodes])
        local = editable.local_rows(everyone, edit)
        np.testing.assert_array_equal(local, table[everyone, : featurizer.local_width])
    # No edit leaves a trace.
    np.testing.assert_array_equal(editable.rows(np.arange(graph.node_count)), described.table())


def test_a_large_edit_finds_room_and_a_wrong_one_is_refused():
    described = Described(messy(1))
    graph = described.graph
    editable = EditableTable(described.featurizer, graph, described.features, graph.labels)
    other = messy(2, 1500, 6000)
    everyone = np.arange(other.node_count)
    stored = np.c_[graph.edges.source, graph.edges.target]
    features = described.transform.apply(other)
    edit = Edit(everyone, features, other.node_times, other.edges, stored)
    known = np.r_[graph.labels, [-1] * (other.node_count - graph.node_count)]
    np.testing.assert_array_equal(editable.rows(everyone, edit), described.table(other, known))
    with pytest.raises(IndexError):
        editable.rows([graph.node_count])
    with pytest.raises(IndexError):
        editable.rows([0], Edit(added=other.edges))


@pytest.mark.parametrize("times", [None, np.full(80, 5.0)])
def test_times_are_passed_over_where_the_fit_saw_none_that_differ(times):
    graph = messy(3)
    graph = replace(graph, edge_rows=replace(graph.edges, times=None), node_times=times)
    described = Described(graph, as_of=True)
    editable = EditableTable(described.featurizer, graph, described.features, graph.labels)
    nodes = np.array([4, 2])
    rows = editable.rows(nodes, Edit(nodes, times=np.array([9.0, np.nan])))
    np.testing.assert_array_equal(rows, described.table()[nodes])
