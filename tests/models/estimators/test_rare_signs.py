"""What marks a few positives among many rows must survive every sample."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.models.features import plan
from steadygraph.models.training import table
from steadygraph.models.training.boosting import Forest, Settings
from steadygraph.models.training.dataset import prepare
from tests.support.ledgers import ledger


def rows(count, sign, seed):
    random = np.random.default_rng(seed)
    columns = random.normal(size=(count, 2)).astype(np.float32)
    if sign == "tail":
        marked = columns[:, 0] > 3.09
    else:
        columns[:, 0] = marked = np.arange(count) < count * 30 // 400_000
    fraud = marked & (random.random(count) < 0.8) | (random.random(count) < 2e-4)
    return columns, fraud.astype(int), marked


@pytest.mark.parametrize(("sign", "count"), [("tail", 15_000), ("tail", 80_000), ("flag", 240_000)])
def test_trees_find_fraud_in_a_columns_last_thousandth_or_under_a_rare_flag(sign, count):
    forest = Forest.fit(*rows(count, sign, 0)[:2], 2, settings=Settings(rate=0.2), rounds=15)
    columns, fraud, marked = rows(200_000, sign, 1)
    found = average_precision_score(fraud, forest.logits(columns)[:, 1])
    assert found > 0.8 * average_precision_score(fraud, marked)


def test_columns_that_vary_only_on_the_positives_and_their_partners_are_kept(monkeypatch):
    monkeypatch.setattr(plan, "_MOST_ACTIVE", 40)
    monkeypatch.setattr(plan, "_SAMPLE", 40)
    count, random = 20_000, np.random.default_rng(0)
    nodes = np.arange(count, dtype=np.int32)
    fraud, partners = nodes < 20, np.roll(nodes, -count // 2)
    channel = Categories(fraud.astype(np.int32), ("card", "crypto"))
    edges = EdgeRows(count, nodes, partners, True, categories={"channel": channel})
    flags = {f"flag {at}": random.random(count) < 0.05 for at in range(60)}
    numbers = flags | {"blocked": fraud, "limit": 1000 + 5.0 * fraud[partners]}
    dataset = table.described(prepare(ledger(edges, ~fraud, numbers)), True)
    names = [column.name for column in dataset.featurizer.columns]
    assert "blocked" in names
    assert any("crypto" in name for name in names)
    assert any("limit" in name and name != "limit" for name in names)


@pytest.mark.parametrize("as_type", [False, True])
def test_a_rare_value_of_an_edge_category_that_marks_the_positives_is_read(as_type, monkeypatch):
    monkeypatch.setattr(plan, "MOST_ROWS", 500)
    count, random = 4000, np.random.default_rng(0)
    nodes = np.arange(count, dtype=np.int32)
    fraud, names = nodes < 12, (*(f"shop {at}" for at in range(50)), "mixer")
    shop = Categories(np.where(fraud, 50, random.integers(50, size=count, dtype=np.int32)), names)
    column = {"types": shop} if as_type else {"categories": {"shop": shop}}
    edges = EdgeRows(count, nodes, np.roll(nodes, -count // 2), True, **column)
    dataset = table.described(prepare(ledger(edges, ~fraud)), True)
    first = next(at for at, each in enumerate(dataset.featurizer.columns) if "mixer" in each.name)
    np.testing.assert_array_equal(dataset.table[:, first] == 1, fraud)
