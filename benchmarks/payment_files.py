"""Generated accounts and payments as Parquet files of any size, written in bounded memory.

One account in a hundred belongs to a ring that pays in a circle, mostly in turn and often in like
amounts. As many honest accounts are in families that pay in a circle too, and some of those in the
same way. All have ordinary payments besides, so no model can be sure.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
from numpy.typing import NDArray

ROWS_PER_ACCOUNT = 10
RING, ROUNDS = 5, 2
FRAUD_SHARE = 0.01
LABELLED_FRAUD, LABELLED_HONEST = 0.1, 0.009
"""So 1% of the accounts have a label, and a tenth of those are fraud."""
_CHUNK = 2_000_000
_START, _YEAR, _DAY = 1_735_689_600, 365 * 86_400, 86_400
_TYPES = ("card", "transfer", "cash")


def write_files(folder: Path, rows: int) -> None:
    """nodes.parquet and edges.parquet, and in fraud.parquet the ids of all the rings' accounts."""
    folder.mkdir(parents=True, exist_ok=True)
    random, count = np.random.default_rng(0), rows // ROWS_PER_ACCOUNT
    ids = "acct-" + pl.Series("id", random.permutation(count)).cast(pl.String).str.zfill(9)
    groups = int(count * FRAUD_SHARE) // RING
    rings, families = random.permutation(count)[: 2 * groups * RING].reshape(2, groups, RING)
    _accounts(ids, rings.ravel(), random).write_parquet(folder / "nodes.parquet")
    writer = None
    for chunk in _payments(count, rows, rings, families, random):
        ends = (ids.gather(chunk[end]).alias(end) for end in ("source", "target"))
        table = chunk.with_columns(
            *ends,
            pl.col("amount").round(2),
            pl.Series("type", _TYPES).gather(chunk["type"]),
            pl.from_epoch(pl.col("time") + _START),
        ).to_arrow(compat_level=pl.CompatLevel.oldest())
        writer = writer or pq.ParquetWriter(folder / "edges.parquet", table.schema)
        writer.write_table(table)
    assert writer is not None
    writer.close()
    ids.gather(rings.ravel()).to_frame("id").write_parquet(folder / "fraud.parquet")


def _accounts(
    ids: pl.Series, rings: NDArray[np.int64], random: np.random.Generator
) -> pl.DataFrame:
    count = len(ids)
    fraud = np.zeros(count, bool)
    fraud[rings] = True
    labelled = random.random(count) < np.where(fraud, LABELLED_FRAUD, LABELLED_HONEST)
    countries = pl.Series([f"c{number}" for number in range(8)])
    columns = {
        "id": ids,
        "age_days": random.exponential(np.where(fraud, 700, 1000)).astype(np.int32),
        "balance": random.lognormal(7, 1.5, count).round(2),
        "logins": random.poisson(12, count),
        "country": countries.gather((8 * random.random(count) ** 2).astype(int)),
        "label": pl.Series([None, "good", "fraud"]).gather(labelled * (1 + fraud)),
    }
    return pl.DataFrame(columns)


def _payments(
    count: int,
    rows: int,
    rings: NDArray[np.int64],
    families: NDArray[np.int64],
    random: np.random.Generator,
) -> Iterator[pl.DataFrame]:
    """In no order. The busiest receiver of 10 million accounts has about 450,000 rows."""
    senders, receivers = random.permutation(count), random.permutation(count)
    chunks = -(-rows // _CHUNK)
    for chunk in range(chunks):
        planted = [
            _rounds(rings[chunk::chunks], random, in_turn=0.8, alike=0.6),
            _rounds(families[chunk::chunks], random, in_turn=0.2, alike=0.2),
        ]
        size = rows // chunks + (chunk < rows % chunks) - sum(map(len, planted))
        ordinary = {
            "source": senders[(count * random.random(size) ** 1.5).astype(int)],
            "target": receivers[(count * random.random(size) ** 3).astype(int)],
            "amount": random.lognormal(4, 1.5, size),
            "type": random.choice(3, size, p=(0.6, 0.3, 0.1)),
            "time": random.integers(_YEAR, size=size),
        }
        together = pl.concat([pl.DataFrame(ordinary), *planted])
        yield together[random.permutation(len(together))]


def _rounds(
    groups: NDArray[np.int64], random: np.random.Generator, *, in_turn: float, alike: float
) -> pl.DataFrame:
    """Each member pays the next. These shares of the rounds are in turn, and of like amounts."""
    source = np.repeat(groups, ROUNDS, axis=0)
    shape, firsts = source.shape, (len(source), 1)
    amounts, times = random.lognormal(4.5, 1.5, shape), random.integers(_YEAR, size=shape)
    less_cuts = amounts[:, :1] * random.uniform(0.88, 1, shape).cumprod(axis=1)
    waits = random.integers(4 * _DAY, size=shape).cumsum(axis=1)
    turns = random.integers(_YEAR - 20 * _DAY, size=firsts) + waits
    amounts = np.where(random.random(firsts) < alike, less_cuts, amounts)
    times = np.where(random.random(firsts) < in_turn, turns, times)
    columns = {
        "source": source,
        "target": np.roll(source, -1, axis=1),
        "amount": amounts,
        "type": random.choice(3, shape, p=(0.2, 0.7, 0.1)),
        "time": times,
    }
    return pl.DataFrame({name: values.ravel() for name, values in columns.items()})
