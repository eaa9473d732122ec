"""The example's payments: everyday ones, rings of mules, and honest circles that look alike."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

HOUSEHOLD, SHOP, EMPLOYER, MULE = range(4)
FIRST_DAY = datetime(2026, 1, 5)
DAYS = 84
"""The history. One more week follows it, to be appended."""
_RINGS = 22
_DORMANT_MULES = 20
_CIRCLES = 25
# Of two accounts, the one that is higher here pays more often.
_PAYS = np.array([1, 0, 2, 1])
_USUAL_AMOUNT = np.array([60, 150, 900, 80])

Accounts = NDArray[np.int64]
Payment = tuple[int, int, float, float]
"""Payer, payee, amount and day."""


def draw_rings(kinds: NDArray[np.int32], random: np.random.Generator) -> list[Accounts]:
    active = random.permutation(np.flatnonzero(kinds == MULE))[_DORMANT_MULES:]
    spare = random.multinomial(len(active) - 4 * _RINGS, np.full(_RINGS, 1 / _RINGS))
    return np.split(active, np.cumsum(4 + spare)[:-1])


def draw_payments(
    kinds: NDArray[np.int32],
    pairs: NDArray[np.int32],
    rings: list[Accounts],
    random: np.random.Generator,
) -> pl.DataFrame:
    """`source`, `target`, `amount` and `time`, in order of time. Accounts are positions."""
    honest = np.flatnonzero(kinds != MULE)
    circles = [random.choice(honest, random.integers(3, 7), replace=False) for _ in range(_CIRCLES)]
    payments = list(_everyday(kinds, pairs, honest, random))
    for ring in rings:
        for day in random.uniform(0, DAYS + 5, random.integers(2, 5)):
            payments += _passed_on(ring, honest, day, 0.15, random)
    for circle in circles:
        for day in random.uniform(0, DAYS + 5, random.integers(1, 4)):
            payments += _passed_on(circle, honest, day, 0.6, random)
    rows = [
        (payer, payee, round(amount, 2), FIRST_DAY + timedelta(minutes=int(day * 1440)))
        for payer, payee, amount, day in sorted(payments, key=lambda payment: payment[3])
        if payer != payee and day < DAYS + 7
    ]
    return pl.DataFrame(rows, schema=["source", "target", "amount", "time"], orient="row")


def _everyday(
    kinds: NDArray[np.int32],
    pairs: NDArray[np.int32],
    honest: Accounts,
    random: np.random.Generator,
) -> Iterator[Payment]:
    for payer, payee in random.permuted(pairs, axis=0).T.tolist():
        if kinds[payer] == kinds[payee] == MULE:  # Outside their ring, mules keep apart.
            payee = int(random.choice(honest))
        if _PAYS[kinds[payer]] < _PAYS[kinds[payee]] and random.random() < 0.85:
            payer, payee = payee, payer
        usual = _USUAL_AMOUNT[kinds[payer]] * random.lognormal(0, 0.8)
        for day in (random.integers(DAYS), *random.integers(DAYS + 7, size=random.poisson(0.6))):
            hour = random.normal(14, 4) % 24
            yield payer, payee, float(usual * random.lognormal(0, 0.2)), float(day + hour / 24)


def _passed_on(
    members: Accounts, outsiders: Accounts, day: float, pause_days: float,
    random: np.random.Generator,
) -> Iterator[Payment]:  # fmt: skip
    """Money comes in from a few outsiders and goes from member to member, each keeping a little."""
    chain = random.permutation(members)[: random.integers(3, len(members) + 1)].tolist()
    amount = 0.0
    for outsider in random.choice(outsiders, random.integers(1, 4)).tolist():
        amount += (part := random.lognormal(5.8, 0.7))
        yield outsider, chain[0], part, day
        day += random.exponential(pause_days)
    last = chain[0] if random.random() < 0.5 else int(random.choice(outsiders))
    for payer, payee in zip(chain, [*chain[1:], last], strict=True):
        amount *= random.uniform(0.92, 0.99)
        yield payer, payee, amount, day
        day += random.exponential(pause_days)
