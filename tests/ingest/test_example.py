import polars as pl

from steadygraph.ingest.example import generate_example

EXAMPLE = generate_example()


def test_it_has_the_columns_that_the_docs_name():
    assert {"id", "balance", "label"} <= set(EXAMPLE.nodes.columns)
    assert EXAMPLE.edges.columns == ["source", "target", "amount", "time"]


def test_some_mules_are_known_and_the_new_payments_come_later():
    known = set(EXAMPLE.known_bad["id"])
    assert known < set(EXAMPLE.mules)
    assert 0.3 < len(known) / len(EXAMPLE.mules) < 0.6
    assert EXAMPLE.edges["time"].max() < EXAMPLE.new_edges["time"].min()
    ends = pl.concat([EXAMPLE.edges["source"], EXAMPLE.edges["target"]])
    assert known <= set(ends)
