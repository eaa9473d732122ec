import json
from dataclasses import replace

import numpy as np
import pytest

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.models.features.columns import Topic
from steadygraph.models.features.featurizer import Featurizer
from tests.support.ledgers import Described, ledger, messy, messy_rows, payments

BOTH_WAYS = pytest.mark.parametrize("as_of", [False, True])
DAY = 86_400


def with_edges(graph, **changes):
    return replace(graph, edge_rows=replace(graph.edges, **changes))


def test_columns_hold_what_their_names_say():
    rows = [(1, 0, 100, 0), (2, 0, 300, 2), (2, 0, 50, 8), (0, 3, 290, 3), (0, 1, 10, 9)]
    rows += [(3, 2, 280, 5), (0, 0, 999, 4), (4, 5, 7, 100)]
    edges = payments(7, [(*row[:3], row[3] * DAY) for row in rows])
    graph = ledger(edges, [0, 1, 0, -1, 1, 1, 1], {"age": [9, 20, 40, np.nan, 1, 2, 3]}, dated=True)
    described = Described(graph)
    values = described.values(0)
    expected = {
        "age": 9,
        "number of partners": 3,
        "number of senders": 2,
        "incoming edges: number": 3,
        "incoming edges: total amount": 450,
        "incoming edges: highest amount": 300,
        "incoming edges: time from first to last": "8 days",
        "incoming edges: shortest gap": "2 days",
        "edges: partners in both directions": 1,
        "edges: shortest wait from receiving to sending": "1 day",
        "edges: share of amount that goes out": 0.4,
        "edges: share that pass on a like amount": 0.5,
        "triangles": 1,
        "round trips of 3 steps": 1,
        "steps of the shortest cycle of like amount, in order of time": 3,
        "age, highest among senders": 40,
        "share of fraud among labelled partners": 0.5,
    }
    assert {name: values.get(name) for name in expected} == expected
    # The cycle is found from each of its members, and from no other node.
    cycles = described.table()[:, described.names.index("cycles of like amount, in order of time")]
    assert np.flatnonzero(cycles).tolist() == [0, 2, 3]
    assert described.values(3)["age"] is None
    topics = {column.name: column.topic for column in described.featurizer.columns}
    assert topics["number of senders"] == Topic("partners", outgoing=False)
    assert topics["age, highest among senders"].inner == Topic("own")


@BOTH_WAYS
def test_the_table_is_well_formed(as_of):
    described = Described(messy(0, types=9), as_of=as_of)
    featurizer, table = described.featurizer, described.table()
    columns = featurizer.columns
    assert table.dtype == np.float32
    assert not np.isinf(table).any()
    assert len(set(described.names)) == table.shape[1]
    places = np.arange(len(columns))
    assert [each.local for each in columns] == list(places < featurizer.local_width)
    assert [each.group == "labels" for each in columns] == list(
        places >= featurizer.label_columns.start
    )


@BOTH_WAYS
def test_no_node_sees_its_own_label(as_of):
    described = Described(messy(1), as_of=as_of)
    labels, table = described.graph.labels, described.table()
    for node in np.flatnonzero(labels >= 0)[:12]:
        flipped = labels.copy()
        flipped[node] ^= 1
        changed = described.table(known=flipped)
        np.testing.assert_array_equal(changed[node], table[node])
    assert not np.array_equal(changed, table, equal_nan=True)


def test_a_hub_does_not_hand_a_label_back():
    """With only the node's own label left out, the hub's share would separate the classes."""
    count = 2001
    labels = np.r_[-1, np.random.default_rng(0).integers(2, size=count - 1)]
    edges = EdgeRows(count, np.arange(1, count, dtype=np.int32), np.zeros(count - 1, np.int32))
    described = Described(ledger(edges, labels))
    rows = np.nan_to_num(described.table()[1:, described.featurizer.label_columns])
    _, cells = np.unique(rows, axis=0, return_inverse=True)
    shares = np.bincount(cells, labels[1:]) / np.bincount(cells)
    assert np.abs(shares - 0.5).max() < 0.15


def test_later_data_leaves_a_row_as_of_its_time_the_same():
    described = Described(messy(2), as_of=True)
    graph, table = described.graph, described.table()
    for cutoff in (60, 140):
        nodes = np.flatnonzero(~(graph.node_times > cutoff))
        earlier = graph.subgraph(nodes)
        rows = earlier.edges.take(np.flatnonzero(~(earlier.edges.times > cutoff)))
        timed = earlier.node_times <= cutoff
        then = described.table(replace(earlier, edge_rows=rows))
        np.testing.assert_array_equal(then[timed], table[nodes][timed])
        assert not np.array_equal(then[~timed], table[nodes][~timed], equal_nan=True)


def test_a_node_can_be_seen_as_of_any_time_and_never_sees_its_own_label():
    described = Described(messy(2), as_of=True)
    graph, featurizer = described.graph, described.featurizer
    index, nodes = featurizer.index(graph, described.features, graph.labels), np.arange(80)
    own = featurizer.transform(index, nodes, graph.node_times, slice(3, None))
    np.testing.assert_array_equal(own, described.table()[:, 3:])
    times = np.full(80, 150.0)
    then = featurizer.transform(index, nodes, times)
    rows = graph.edges.take(np.flatnonzero(~(graph.edges.times > 150)))
    for node in np.flatnonzero(graph.labels >= 0)[:12]:
        flipped = graph.labels ^ (nodes == node)
        earlier = featurizer.index(replace(graph, edge_rows=rows), described.features, flipped)
        np.testing.assert_array_equal(featurizer.transform(earlier, nodes, times)[node], then[node])


def test_a_split_by_time_shows_only_earlier_labels():
    graph = with_edges(messy(2), times=None)
    described, early = Described(graph, earlier_labels=True), graph.node_times <= 100
    # A node without a time counts as having always been there.
    without_later = described.table(known=np.where(graph.node_times > 100, -1, graph.labels))
    np.testing.assert_array_equal(without_later[early], described.table()[early])
    assert not np.array_equal(without_later, described.table(), equal_nan=True)


@BOTH_WAYS
@pytest.mark.parametrize(("unit", "shift"), [(1e-6, 0), (1000, 1e8)])
def test_decimal_units_and_absolute_times_do_not_matter(unit, shift, as_of):
    graph = messy(3)
    numbers = {name: values * unit for name, values in graph.edges.numbers.items()}
    other = with_edges(graph, numbers=numbers, times=graph.edges.times * unit + shift)
    other = replace(other, node_times=graph.node_times * unit + shift)
    described = Described(graph, as_of=as_of)
    table = described.table()
    np.testing.assert_array_equal(Described(other, as_of=as_of).table(), table)
    later = with_edges(graph, times=graph.edges.times + 1000)
    later = replace(later, node_times=graph.node_times + 1000)
    np.testing.assert_array_equal(described.table(later), table)
    assert not any(column.source == "opened" for column in described.featurizer.columns)


def test_another_graph_is_matched_by_name_and_warned_of():
    described = Described(messy(4))
    graph, featurizer = described.graph, described.featurizer
    edges = graph.edges
    codes = np.where(edges.types.codes < 0, -1, 2 - edges.types.codes).astype(np.int32)
    types = Categories(codes, edges.types.names[::-1])
    renumbered = with_edges(
        graph,
        types=types,
        numbers={name.upper(): values for name, values in reversed(edges.numbers.items())},
        categories={name.upper(): values for name, values in edges.categories.items()},
        weight_column=edges.weight_column and edges.weight_column.upper(),
    )
    np.testing.assert_array_equal(described.table(renumbered), described.table())
    assert featurizer.warnings(renumbered) == []
    bare = replace(graph, edge_rows=None)
    codes = [message.code for message in featurizer.warnings(bare)]
    assert codes == ["missing_edge_columns", "missing_edge_types", "undirected_edges"]
    assert np.isnan(described.table(bare)[:, ["fee" in name for name in described.names]]).all()


def test_without_edge_activity_only_the_pairs_count():
    described = Described(messy(5), edge_activity=False)
    pairs = replace(described.graph, edge_rows=None)
    np.testing.assert_allclose(described.table(pairs), described.table(), atol=1e-6)


def test_the_width_is_bounded():
    rng = np.random.default_rng(0)
    numbers = {f"x{at}": rng.normal(size=300) for at in range(400)}
    classes = tuple(f"c{at}" for at in range(100))
    edges = messy_rows(rng, 300, 5000, types=60)
    described = Described(ledger(edges, rng.integers(100, size=300), numbers, classes=classes))
    assert described.table().shape[1] < 2000


@pytest.mark.parametrize("count", [1, 5])
def test_a_graph_without_edges_or_columns_has_a_table(count):
    none = np.empty(0, np.int32)
    table = Described(ledger(EdgeRows(count, none, none, True))).table()
    assert table.shape[0] == count
    assert table.shape[1]


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 2)):
            yield from leaves(value[key], (*path, key))
    if path:
        yield path


def test_a_stored_featurizer_is_the_same_and_a_damaged_one_is_refused_or_harmless():
    described = Described(messy(6, 30, 150), as_of=True)
    graph, features, transform = described.graph, described.features, described.transform
    stored, arrays = described.featurizer.to_state()
    text = json.dumps(stored)
    again = Featurizer.from_state(json.loads(text), arrays, transform)
    assert again.columns == described.featurizer.columns
    np.testing.assert_array_equal(again.table(graph, features, graph.labels), described.table())
    damaged = [(stored, arrays | {name: arrays[name][:1] - 5}) for name in arrays]
    for *parents, key in leaves(stored):
        for wrong in (-7, 10**6, None, []):
            holder = changed = json.loads(text)
            for parent in parents:
                holder = holder[parent]
            holder[key] = wrong
            damaged.append((changed, arrays))
    codes = []
    for state in damaged:
        try:
            featurizer = Featurizer.from_state(*state, transform)
        except InvalidInputError as error:
            codes.append(error.code)
        else:
            table = featurizer.table(graph, features, graph.labels)
            assert table.shape == (graph.node_count, len(featurizer.columns))
    assert set(codes) == {"damaged_model"}
    assert len(codes) > len(damaged) / 2
