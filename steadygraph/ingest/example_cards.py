"""The example's card payments: everyday ones, card testing, and cards stolen at a merchant."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

_FIRST_DAY = datetime(2026, 1, 5)
_DAYS, _LABELLED_DAYS = 70, 63
_CARDS, _MERCHANTS, _EVERYDAY = 1500, 200, 20_000
_ONLINE = 60
"""The first so many merchants are on the web, where a payment has a device."""
_NO_DEVICE = -1

Draw = tuple[object, ...]
"""Days, cards, merchants, devices, amounts and labels: each an array, or one value for all."""


def card_payments(random: np.random.Generator) -> pl.DataFrame:
    """In order of time. Those of the last week have no label yet."""
    everyday = _everyday(random)
    draws = [everyday, *_sprees(random), *_card_testing(random), *_stolen(everyday, random)]
    day, card, merchant, device, amount, fraud = np.hstack(
        [np.broadcast_arrays(*map(np.asarray, draw)) for draw in draws]
    )

    def named(prefix: str, numbers: NDArray[np.number]) -> pl.Expr:
        digits = pl.lit(pl.Series(numbers)).cast(pl.Int64)
        return pl.when(digits >= 0).then(f"{prefix}-" + digits.cast(pl.String).str.zfill(4))

    rows = pl.select(
        time=pl.lit(_FIRST_DAY) + pl.duration(seconds=pl.lit(day * 86_400).cast(pl.Int64)),
        card=named("card", card),
        merchant=named("shop", merchant),
        device=named("dev", device),
        amount=pl.Series(amount).round(2),
        is_fraud=pl.when(pl.Series(day < _LABELLED_DAYS)).then(pl.Series(fraud).cast(pl.Int8)),
    )
    rows = rows.filter(day < _DAYS).sort("time", maintain_order=True)
    return rows.select(named("pay", 10_000 + np.arange(len(rows))).alias("payment_id"), pl.all())


def _everyday(random: np.random.Generator) -> Draw:
    """Each card has its habits: a few favourite merchants, a device and a usual amount."""
    card = (_CARDS * random.random(_EVERYDAY) ** 1.3).astype(int)
    favourites = (_MERCHANTS * random.random((_CARDS, 5)) ** 1.5).astype(int)
    merchant = favourites[card, random.integers(5, size=_EVERYDAY)]
    elsewhere = random.random(_EVERYDAY) < 0.25
    merchant[elsewhere] = random.integers(_MERCHANTS, size=elsewhere.sum())
    device = np.where(random.random(_EVERYDAY) < 0.93, card, _CARDS + card)
    device[merchant >= _ONLINE] = _NO_DEVICE
    day = random.integers(_DAYS, size=_EVERYDAY) + random.normal(14.5, 4, _EVERYDAY) % 24 / 24
    amount = random.lognormal(3.3, 0.5, _CARDS)[card] * random.lognormal(0, 0.9, _EVERYDAY)
    return day, card, merchant, device, amount, 0


def _sprees(random: np.random.Generator) -> Iterator[Draw]:
    """Honest bursts, which look like fraud."""
    for card, size in random.integers([0, 2], [_CARDS, 6], (150, 2)):
        day = random.uniform(0, _DAYS) + random.exponential(0.01, size).cumsum()
        device = card + _CARDS * (random.random() < 0.4)
        yield (
            day,
            card,
            random.integers(_ONLINE, size=size),
            device,
            random.lognormal(3.5, 1.2, size),
            0,
        )


def _card_testing(random: np.random.Generator) -> Iterator[Draw]:
    """One device tries many cards with small sums within minutes."""
    for burst, start in enumerate(np.linspace(1, _DAYS - 2, 20) + random.uniform(-1, 1, 20)):
        cards = random.integers(_CARDS, size=(size := random.integers(6, 18)))
        day = start + random.exponential(0.002, size).cumsum()
        amount = random.lognormal(1.2, 0.9, size)
        yield day, cards, random.integers(_ONLINE), 2 * _CARDS + burst, amount, 1


def _stolen(everyday: Draw, random: np.random.Generator) -> Iterator[Draw]:
    """Cards that paid at a compromised merchant are spent on the web over the next weeks."""
    days, cards, merchants = map(np.asarray, everyday[:3])
    for gang, start in enumerate(np.linspace(0, _DAYS - 12, 9)):
        seen = (merchants == random.integers(_ONLINE, 100)) & (np.abs(days - start - 4) < 4)
        for card in np.unique(cards[seen]):
            size, first = random.integers(1, 5), start + 8 + random.exponential(4)
            day = first + random.exponential(0.03, size).cumsum()
            device = 2 * _CARDS + 100 + 10 * gang + random.integers(6)
            yield (
                day,
                card,
                random.integers(_ONLINE, size=size),
                device,
                random.lognormal(4.7, 0.8, size),
                1,
            )
