"""Events are described by the rows before them, in a whole table and one at a time alike."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.models.features.edit import Edit
from steadygraph.models.features.events import EventFeaturizer, featurizer_from
from steadygraph.models.tasks.timeline import Timeline, heard_along
from steadygraph.models.training.dataset import times_of
from tests.support.transfers import trained_on
from tests.support.uploads import upload

ROWS, HOUR = 300, 3600


def transfers(seed):
    """Out of order, with ties in time, a hub, blank cells and repeated amounts."""
    random = np.random.default_rng(seed)
    hours = np.sort(random.integers(0, 1500, ROWS)) // 6 * 6 - 60 * (random.random(ROWS) < 0.1)
    sender, receiver, device = (25 * random.random((3, ROWS)) ** 2).astype(int)
    return pl.DataFrame(
        {
            "time": 1_700_000_000 + HOUR * hours,
            "sender": [f"a{n}" for n in sender],
            "receiver": [f"a{n}" for n in receiver],
            "device": [f"d{n // 3}" if n % 4 else None for n in device],
            "amount": random.integers(1, 30, ROWS) * 10.0,
            "is_fraud": [None if n > 0.9 else int(n < 0.2) for n in random.random(ROWS)],
        }
    )


def graph_of(table):
    return upload(events=table.write_csv(), entity_columns=["sender", "receiver", "device"]).graph


@cache
def fitted():
    graph = graph_of(transfers(0))
    transform = FeatureTransform.fit(graph)
    known = graph.labels
    return EventFeaturizer.fit(graph, transform, transform.apply(graph), graph.classes, known)[0]


def history_of(graph, known=None):
    features = fitted().own.transform.apply(graph)
    return fitted().editable(graph, features, graph.labels if known is None else known)


def last_row(table):
    row = history_of(graph_of(table)).rows([len(table) - 1])[0]
    return {each.name: each.value(cell) for each, cell in zip(fitted().columns, row, strict=True)}


def test_columns_count_what_came_before_in_the_tables_words():
    table = transfers(1).sort("time", maintain_order=True)
    again = table[-1].with_columns(sender=pl.lit("a0"), receiver=pl.lit("a1"), device=None)
    values, now = last_row(pl.concat([table, again], how="vertical_relaxed")), again["time"][0]
    sent = table.filter(sender="a0")
    week = sent.filter(pl.col("time") > now - 7 * 24 * HOUR)
    assert values["earlier payments of this sender"] == len(sent)
    assert values["payments of this sender in 7 days"] == len(week) > 0
    assert values["amount of this sender in 7 days"] == pytest.approx(week["amount"].sum())
    assert values["earlier payments of this sender as receiver"] == len(table.filter(receiver="a0"))
    assert values["earlier payments of this sender and receiver"] == len(sent.filter(receiver="a1"))
    assert values["payments of this sender labelled 1"] == sent["is_fraud"].sum()
    assert values["earlier payments of this device"] is None
    assert (
        values[
            "its sender is "
            + graph_of(table).ids.filter(graph_of(table).ids.str.ends_with(":a0"))[0]
        ]
        == 1
    )


def test_money_is_followed_round_a_loop():
    table, ring = transfers(1), ["a90", "a91", "a92", "a90"]
    loop = table[:3].with_columns(
        time=table["time"].max() + HOUR * pl.Series([1, 2, 3]),
        sender=pl.Series(ring[:-1]),
        receiver=pl.Series(ring[1:]),
        amount=pl.Series([500.0, 490, 480]),
    )
    values = last_row(pl.concat([table, loop]))
    assert values["steps of the loop of similar amounts that it closes"] == 3
    assert values["time that the shortest loop took"] == "2 hours"
    backwards = loop.with_columns(time=loop["time"].gather([1, 0, 2]))
    assert last_row(pl.concat([table, backwards]))["loops of payments that it closes"] == 0


@pytest.mark.parametrize("seed", range(3))
def test_neither_later_rows_nor_its_own_label_change_a_row(seed):
    table = transfers(seed).sort("time", maintain_order=True)
    graph, cut = graph_of(table), 150 + seed
    whole = history_of(graph).rows(np.arange(cut))
    np.testing.assert_array_equal(history_of(graph_of(table[:cut])).rows(np.arange(cut)), whole)
    flipped = np.where(np.arange(graph.node_count) >= cut - 1, -1, graph.labels)
    np.testing.assert_array_equal(history_of(graph, flipped).rows(np.arange(cut)), whole)


@pytest.mark.parametrize("seed", range(2))
def test_events_and_labels_that_come_one_by_one_give_the_rows_of_the_whole(seed):
    graph, random = graph_of(transfers(seed)), np.random.default_rng(seed)
    graph = graph.subgraph(np.r_[ROWS : graph.node_count, :ROWS])
    since = graph.node_times + HOUR * random.integers(0, 100, graph.node_count)
    graph = replace(graph, label_times=since, labels_dated=graph.dated)
    first = graph.node_count - 200
    history, rows = history_of(graph.subgraph(np.arange(first))), graph.edges
    for nodes in np.array_split(np.arange(first, graph.node_count), 40):
        added = rows.take(np.flatnonzero(np.isin(np.maximum(rows.source, rows.target), nodes)))
        features = fitted().own.transform.apply(graph.subgraph(nodes))
        edit = Edit(nodes, features, graph.node_times[nodes], added)
        what_if = history.rows(nodes, edit)
        history.apply(edit)
        np.testing.assert_array_equal(history.rows(nodes), what_if)
        history.label(nodes, np.zeros(len(nodes), int), since[nodes] - HOUR)
    later = random.permutation(np.arange(first, graph.node_count))
    history.label(later, graph.labels[later], since[later])
    np.testing.assert_array_equal(history.table(), history_of(graph).table())


def test_a_label_counts_from_when_it_became_known():
    graph = graph_of(transfers(0))
    never = np.full(graph.node_count, np.nanmax(graph.node_times) + 1)
    late = history_of(replace(graph, label_times=never, labels_dated=graph.dated)).table()
    np.testing.assert_array_equal(late, history_of(graph, np.full(graph.node_count, -1)).table())
    assert not np.array_equal(late, history_of(graph).table(), equal_nan=True)


def test_all_agree_on_whom_an_event_hears_and_one_without_a_time_hears_no_later_row():
    table, events, blank = transfers(0), np.arange(ROWS), [0, 7, 150]
    graph = graph_of(table.with_columns(table["time"].scatter(blank, None)))
    times = times_of(graph, fitted())
    places, senders, _ = Timeline.of(graph.edges, times).heard(np.array([0, 150]))
    assert places.all()
    assert times[senders].max() < np.nanmax(graph.node_times[:150])
    timeline = Timeline.of(graph.edges, times)
    assert (heard_along(graph.edges, graph.adjacency, times) != timeline.adjacency()).nnz == 0
    ours, theirs = (
        sorted(zip(*each.heard(events), strict=True)) for each in (history_of(graph), timeline)
    )
    assert ours == theirs


@pytest.mark.parametrize(
    "damage",
    [
        {"kept": [4000]},
        {"compared": [99]},
        {"joined": [[0, 99]]},
        {"hubs": [[9, "a"]]},
        {"priors": []},
    ],
)
def test_a_stored_plan_that_would_read_out_of_bounds_is_refused(damage):
    stored, arrays = fitted().to_state()
    assert featurizer_from(stored, arrays, fitted().own.transform).columns == fitted().columns
    with pytest.raises(InvalidInputError, match="damaged"):
        featurizer_from(stored | damage, arrays, fitted().own.transform)


def test_a_job_looks_for_1_learns_which_entity_is_risky_and_flags_no_bare_entity():
    """Most unlabelled rows are of the risky app, which must not make 0 the rare class."""
    random, rows = np.random.default_rng(0), 1500
    app, unlabelled = random.integers(0, 12, rows), random.random(rows) < 0.3
    app[unlabelled & (random.random(rows) < 0.85)] = 3
    labels = pl.Series((app == 3).astype(int)).set(pl.Series(unlabelled), None)
    table = pl.DataFrame(
        {
            "time": np.arange(rows),
            "app": [f"a{n}" for n in app],
            "amount": random.lognormal(3, 1, rows).round(2),
            "label": labels,
        }
    )
    outcome = trained_on(
        upload(events=table.write_csv(), entity_columns=["app"]).graph, model="auto", effort="fast"
    )
    risk = outcome.nodes.risk[:rows]
    assert outcome.result.positive_class == "1"
    assert risk[unlabelled & (app == 3)].min() > risk[unlabelled & (app != 3)].max()
    assert not outcome.nodes.flagged[rows:].any()
