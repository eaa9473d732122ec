"""A small table of card payments, and streams on a model of its first weeks."""

import polars as pl

from steadygraph.ingest.example import generate_example

TREES = {"model": "trees", "params": {"epochs": 30}}
UPLOADED = 2500


def payments():
    """The uploaded rows, and later ones. Every fraud is kept, and a fifth of the others."""
    table = generate_example().payments.filter(pl.col("is_fraud").is_not_null())
    table = table.filter((pl.col("is_fraud") == 1) | (pl.int_range(pl.len()) % 5 == 0))
    table = table.with_columns(pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%SZ"))
    return table.head(UPLOADED), table.tail(-UPLOADED)


def unlabelled(table):
    return table.drop("is_fraud").to_dicts()


def train_on_payments(client):
    return client.train(client.upload(events=payments()[0]), progress=False, **TREES)


def batch_risks(client, stream, model=None):
    """By a predict job on a snapshot."""
    job = client.predict(model or stream.model_id, client.snapshot(stream), progress=False)
    return dict(client.nodes(job).select("id", "risk").iter_rows())
