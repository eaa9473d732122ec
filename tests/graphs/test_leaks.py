"""Columns that give the label away are left out, and true traits of fraud are not."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from steadygraph.graphs.graph import UNLABELLED
from steadygraph.graphs.leaks import find_leaks
from steadygraph.graphs.verdicts import with_verdicts
from steadygraph.models.jobs.predict import predict
from tests.support.transfers import trained_on
from tests.support.uploads import codes, upload

COUNT = 600
ROWS = np.arange(COUNT)
IDS = [f"n{row}" for row in ROWS]
RANDOM = np.random.default_rng(0)
NOISE, LOT = RANDOM.normal(size=COUNT), RANDOM.random(COUNT)
FRAUD = ROWS % 6 == 0
KNOWN = FRAUD & (ROWS < 300)
CLEARED = ~FRAUD & (ROWS % 7 == 0)
CLOSED = KNOWN & (LOT < 0.9)
LABELS = {
    "a bad list": np.where(KNOWN, "fraud", ""),
    "both classes": np.where(KNOWN, "fraud", np.where(CLEARED, "good", "")),
    "unknown words": np.where(KNOWN, "schwindel", np.where(CLEARED, "sauber", "")),
}


def uploaded(labels, columns=None, on_edges=None, **options):
    nodes = pl.DataFrame({"id": IDS, "size": NOISE + 2 * FRAUD, "label": labels} | (columns or {}))
    edges = pl.DataFrame({"source": IDS, "target": IDS[1:] + IDS[:1]} | (on_edges or {}))
    return upload(nodes.fill_nan(None).write_csv(), edges.write_csv(), **options)


def leaks_of(result):
    sought = "fraud" if "fraud" in result.graph.classes else None
    return [(leak.table, leak.name) for leak in find_leaks(result.graph, sought)]


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
@pytest.mark.parametrize(
    ("name", "values", "leaks"),
    [
        ("x", np.where(CLOSED, "closed", "open"), True),
        ("x", np.where(CLOSED, np.where(NOISE > 0, "c", "f"), np.where(LOT < 0.5, "a", "b")), True),
        ("x", np.where(CLOSED, np.sign(NOISE) * (ROWS + 1), 0), True),
        ("x", np.where(CLOSED, NOISE, np.nan), True),
        ("x", np.where(KNOWN, np.nan, NOISE), True),
        ("x", np.where(CLOSED, "2026-01-05", ""), True),
        ("x", NOISE + 20 * KNOWN, True),
        ("status", np.where(CLOSED | (LOT > 0.94), "closed", "open"), True),
        ("status", np.where(LOT > 0.7, "closed", "open"), False),
        ("x", np.where(FRAUD & (LOT < 0.9), "emulator", "phone"), False),
        ("x", NOISE + 20 * FRAUD, False),
        ("x", ROWS % 50 == 0, False),
        ("x", np.where(FRAUD | (LOT < 0.3), "new", "verified"), False),
    ],
    ids=range(13),
)
def test_a_leak_stops_at_the_known_cases(labels, name, values, leaks):
    result = uploaded(labels, {name: values})
    assert leaks_of(result) == [("nodes", name)] * leaks
    assert ("label_leak" in codes(result)) == leaks


@pytest.mark.parametrize(
    ("name", "values", "leaks"),
    [
        ("isFraud", FRAUD.astype(int), True),
        ("Is Laundering", ROWS == 5, True),
        ("hold", CLOSED.astype(int), True),
        ("type", np.where(CLOSED, "reversed", "paid"), True),
        ("abroad", FRAUD.astype(int), False),
        ("target_balance", NOISE, False),
    ],
)
def test_a_flag_on_the_edges(name, values, leaks):
    assert leaks_of(uploaded(LABELS["a bad list"], {}, {name: values})) == [("edges", name)] * leaks


def test_many_measurements_that_each_tell_are_easy_classes():
    labels = np.where(FRAUD, "fraud", "good")
    columns = {f"x{at}": np.roll(NOISE, at) + 20 * FRAUD for at in range(3)}
    assert leaks_of(uploaded(labels, columns)) == []
    assert leaks_of(uploaded(labels, {"x0": columns["x0"]})) == [("nodes", "x0")]


LEAKY = {"status": np.where(CLOSED, "closed", "open")}, {"isFraud": FRAUD.astype(int)}


def test_a_column_that_the_user_names_is_kept():
    named = {"feature_columns": ["size,Status"], "edge_columns": ["isfraud"]}
    assert leaks_of(uploaded(LABELS["a bad list"], *LEAKY, **named)) == []


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_a_job_gives_the_risks_of_an_upload_without_the_leaks(labels):
    graph = uploaded(labels, *LEAKY).graph
    outcome, clean = (
        trained_on(each, params={"epochs": 10}) for each in (graph, uploaded(labels).graph)
    )
    assert {leak.name for leak in outcome.result.left_out} == {"status", "isFraud"}
    np.testing.assert_array_equal(outcome.nodes.risk, clean.nodes.risk)
    np.testing.assert_array_equal(predict(outcome.model, graph).nodes.risk, clean.nodes.risk)


def test_a_leak_is_found_when_the_labels_come_as_verdicts():
    graph = uploaded(LABELS["a bad list"], LEAKY[0]).graph
    bare = replace(graph, labels=np.full(COUNT, UNLABELLED, np.int32), classes=())
    judged = with_verdicts(bare, {IDS[row]: "positive" for row in ROWS[KNOWN]})
    left_out = trained_on(judged, params={"epochs": 3}).result.left_out
    assert [leak.name for leak in left_out] == ["status"]
