import polars as pl

from steadygraph.ingest.example import generate_example

EXAMPLE = generate_example()


def test_it_has_the_columns_that_the_docs_name():
    assert {"id", "balance", "label"} <= set(EXAMPLE.nodes.columns)
    assert EXAMPLE.edges.columns == ["source", "target", "amount", "time"]


def test_the_card_payments_have_a_few_hundred_frauds_and_a_last_week_without_labels():
    payments = EXAMPLE.payments
    assert 200 < payments["is_fraud"].sum() < 600
    assert payments["time"].is_sorted()
    assert payments["is_fraud"].is_null().is_sorted()
    assert 0.05 < payments["is_fraud"].is_null().mean() < 0.15


def test_some_mules_are_known_and_the_new_payments_come_later():
    known = set(EXAMPLE.known_bad["id"])
    assert known < set(EXAMPLE.mules)
    assert 0.3 < len(known) / len(EXAMPLE.mules) < 0.6
    assert EXAMPLE.edges["time"].max() < EXAMPLE.new_edges["time"].min()
    ends = pl.concat([EXAMPLE.edges["source"], EXAMPLE.edges["target"]])
    assert known <= set(ends)
