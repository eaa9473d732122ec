"""LightGBM's model text. What passes the check must predict and explain in LightGBM itself."""

import re
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.fuzz.target import Target
from steadygraph.models.training.boosting import Forest

_COLUMNS = 3
_NUMBER = re.compile(rb"(?<=[= ])-?[\d.][^ \n]*")
_ODD = b"0 1 2 3 -1 -2 -3 8 10 nan inf -inf 1e308 1e-320 -0.0 1e6 1073741823 1_0 1e29".split()


def prepare(_: Path) -> Target:
    """The first byte of an input chooses two classes or three."""
    table = np.random.default_rng(0).normal(size=(90, _COLUMNS)).astype(np.float32)
    table[::4, 1], table[1], table[2] = np.nan, np.inf, 0

    def run(data: bytes, _: Path) -> None:
        forest = Forest.from_text(data[1:].decode("latin-1"), _COLUMNS, 2 + data[0] % 2)
        logits, shares = forest.logits(table[:6]), forest.contributions(table[:6])
        assert np.allclose(shares.sum(axis=2), logits, atol=1e-4 * (1 + np.abs(shares).max()))
        again = Forest.from_text(forest.to_text(), _COLUMNS, forest.classes)
        assert np.array_equal(again.logits(table[:6]), logits)

    def mutate(data: bytes, random: Random) -> bytes:
        if not (numbers := list(_NUMBER.finditer(data))):
            return data
        at, other = random.choice(numbers), random.choice(numbers)
        return data[: at.start()] + random.choice([other[0], *_ODD]) + data[at.end() :]

    seeds = []
    for classes, rows in ((2, 90), (3, 90), (2, 1)):
        labels = np.arange(rows) % classes
        text = Forest.fit(table[:rows], labels, classes, rounds=2).to_text()
        seeds.append(bytes([classes]) + text[: text.index("\nfeature_importances")].encode())
    return Target(seeds, run, mutate)
