"""A generated payment network with biased labels, rings of mules and faulty account records."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.synthetic import random_edges
from steadygraph.ingest.example_cards import card_payments
from steadygraph.ingest.example_payments import DAYS, FIRST_DAY, MULE, draw_payments, draw_rings
from steadygraph.ingest.upload import UploadedFile

_ACCOUNTS = 1500
_PAIRS = 6000
_PLANTED = 18
_CLASS_SHARES = {"household": 0.45, "shop": 0.25, "employer": 0.18, "mule": 0.12}

# Each feature's typical value for a household, a shop, an employer and a mule.
_TYPICAL = {
    "account_age_days": (1500, 1100, 2200, 500),
    "payments_per_month": (30, 90, 55, 60),
    "mean_payment": (60, 40, 190, 130),
    "balance": (2500, 5000, 11000, 1400),
    "distinct_payees": (14, 10, 36, 22),
    "night_payments": (4, 3, 2, 9),
    "foreign_payments": (3, 5, 6, 11),
    "cash_withdrawals": (6, 3, 2, 12),
    "refunds": (2, 9, 2, 3),
    "logins_per_week": (5, 12, 9, 16),
}
_CHANNELS = ("app", "branch", "web")
_CHANNEL_ODDS = np.array([(0.6, 0.2, 0.2), (0.2, 0.2, 0.6), (0.1, 0.5, 0.4), (0.8, 0.05, 0.15)])


@dataclass(frozen=True)
class Example:
    nodes: pl.DataFrame
    edges: pl.DataFrame
    known_bad: pl.DataFrame
    """The ids of the accounts that `nodes` labels as mules."""
    new_edges: pl.DataFrame
    """The payments of the week after `edges`."""
    planted: tuple[str, ...]
    """The accounts whose features were made wrong."""
    mules: tuple[str, ...]
    """All of them, known or not."""

    @property
    def payments(self) -> pl.DataFrame:
        """A table of events, which has nothing to do with the accounts."""
        return card_payments(np.random.default_rng(0))

    def write(
        self, folder: Path, tables: tuple[str, ...] = ("nodes", "edges")
    ) -> dict[str, UploadedFile]:
        """Write each table as a CSV file of its name. The default ones are an upload."""
        files = {}
        for table in tables:
            path = folder / f"{table}.csv"
            getattr(self, table).write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
            files[table] = UploadedFile(path, path.name)
        return files


def generate_example() -> Example:
    random = np.random.default_rng(0)
    kinds = random.choice(4, _ACCOUNTS, p=list(_CLASS_SHARES.values())).astype(np.int32)
    edges = random_edges(kinds, _PAIRS, 0.62, random)
    typical = np.array(list(_TYPICAL.values()), dtype=np.float64).T
    values = typical[kinds] * random.lognormal(0, 0.55, (_ACCOUNTS, len(_TYPICAL)))
    planted = random.choice(_ACCOUNTS, _PLANTED, replace=False)
    _plant_faults(values, planted, random)
    split = _biased_split(kinds, edges, random)
    ids = np.array([f"acct-{number:04}" for number in range(_ACCOUNTS)])
    names = np.array(list(_CLASS_SHARES))
    nodes = pl.DataFrame(
        {
            "id": ids,
            **dict(zip(_TYPICAL, values.round().astype(np.int64).T, strict=True)),
            "channel": [str(random.choice(_CHANNELS, p=_CHANNEL_ODDS[kind])) for kind in kinds],
            "label": [
                str(names[k]) if part else None for k, part in zip(kinds, split, strict=True)
            ],
            "split": split,
        }
    )
    payments = draw_payments(kinds, edges, draw_rings(kinds, random), random)
    payments = payments.with_columns(
        pl.Series(end, ids[payments[end].to_numpy()]) for end in ("source", "target")
    )
    is_new = pl.col("time") >= FIRST_DAY + timedelta(DAYS)
    return Example(
        nodes=nodes,
        edges=payments.filter(~is_new),
        known_bad=nodes.filter(label="mule").select("id"),
        new_edges=payments.filter(is_new),
        planted=tuple(ids[planted].tolist()),
        mules=tuple(ids[kinds == MULE].tolist()),
    )


def _plant_faults(
    values: NDArray[np.float64], planted: NDArray[np.int64], random: np.random.Generator
) -> None:
    in_cents, emptied, scrambled = np.array_split(planted, 3)
    amounts = [list(_TYPICAL).index(name) for name in ("mean_payment", "balance")]
    values[in_cents[:, None], amounts] *= 100
    values[emptied] = 0
    values[scrambled] = random.permuted(values[scrambled], axis=1)


def _biased_split(
    kinds: NDArray[np.int32], edges: NDArray[np.int32], random: np.random.Generator
) -> list[str | None]:
    """Validation and test accounts are a fair sample; training accounts are not.

    As in a real review queue, accounts that deal with other kinds are labelled more often.
    """
    mixed = np.tile(kinds[edges[0]] != kinds[edges[1]], 2)
    degrees = np.bincount(edges.ravel(), minlength=_ACCOUNTS)
    mixing = np.bincount(edges.ravel(), mixed, _ACCOUNTS) / np.maximum(degrees, 1)
    val, test, rest = np.split(random.permutation(_ACCOUNTS), [200, 600])
    odds = np.where(mixing[rest] > mixing.mean(), 0.9, 0.1)
    train = random.choice(rest, 120, replace=False, p=odds / odds.sum())
    split: list[str | None] = [None] * _ACCOUNTS
    for part, members in (("train", train), ("val", val), ("test", test)):
        for member in members:
            split[member] = part
    return split
