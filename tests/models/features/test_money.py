"""What the table, the rings and a sent payment take for money, and for a time."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from steadygraph.graphs.edges import Categories
from steadygraph.graphs.schema import Schema
from steadygraph.models.features.layout import Layout
from steadygraph.models.review.groups import Rings
from steadygraph.models.serving.sent_edges import EdgeReader
from tests.support.ledgers import Described, ledger, payments

AMOUNTS = np.array([10, 20, 30, 3000, 6000, 9000, 40.0])
ROWS = payments(4, [(0, 1 + at % 3, amount, at) for at, amount in enumerate(AMOUNTS)])
YEN = np.array([0, 0, 0, 1, 1, 1, 0], np.int32)
MIXED = replace(ROWS, categories={"currency": Categories(YEN, ("USD", "JPY"))})


def layout_of(rows, **fields):
    return Layout.fit(ledger(rows, **fields), rows, rows, detailed=True)


@pytest.mark.parametrize(
    ("names", "named", "amount"),
    [
        (["fee", "Blockno", "amount"], None, "amount"),
        (["amount", "x"], "x", "x"),
        (["calls"], None, "calls"),
        (["Blockno"], None, None),
        (["rating", "seconds"], None, None),
    ],
)
def test_the_amount_comes_first(names, named, amount):
    layout = layout_of(replace(ROWS, numbers=dict.fromkeys(names, AMOUNTS), amount_column=named))
    assert (layout.amount and layout.amount.name) == amount
    assert sorted(number.name for number in layout.numbers) == sorted(names)


def test_without_an_amount_nothing_is_passed_on():
    described = Described(ledger(replace(ROWS, numbers={"Blockno": AMOUNTS, "fee": AMOUNTS})))
    assert described.table().shape[1] == len(described.names)
    assert [name for name in described.names if "total Blockno" in name]
    assert not [name for name in described.names if "like " in name or "received less" in name]


def test_currencies_are_totalled_apart():
    values = Described(ledger(MIXED)).values(0)
    totals = {
        name: value for name, value in values.items() if "total" in name and "outgoing" in name
    }
    assert sorted(totals.values()) == [8, 100, 18_000]  # In medians, in dollars and in yen.


def test_the_worth_of_a_currency_changes_nothing():
    dearer = replace(MIXED, numbers={"amount": AMOUNTS / 150**YEN})
    np.testing.assert_allclose(
        Described(ledger(dearer)).table(), Described(ledger(MIXED)).table(), 1e-5
    )


@pytest.mark.parametrize(("currencies", "matched"), [([0, 0, 0], True), ([0, 1, 0], False)])
def test_amounts_are_alike_only_in_one_currency(currencies, matched):
    """Around 0, 1 and 2 goes the median of whichever currency, and a second ring is in dollars."""
    codes = np.array([*currencies, 0, 0, 0, 1, 1, 1, 0, 1], np.int32)
    ends = [(0, 1), (1, 2), (2, 0), (3, 4), (4, 5), (5, 3), *[(6, 7)] * 5]
    amounts = np.r_[[20] * 9, 500, 500] * 150**codes
    rows = payments(8, [(*ends[at], amounts[at], 100 * (at > 5) + at) for at in range(11)])
    rows = replace(rows, categories={"currency": Categories(codes, ("USD", "JPY"))})
    values = Described(ledger(rows)).values(1)
    assert values["edges: share that pass on a like relative amount"] == matched
    assert values["cycles of like relative amount, in order of time"] == matched


def test_a_sent_payment_is_measured_in_its_own_currency():
    layout, reader = layout_of(MIXED), EdgeReader(Schema.of(ledger(MIXED)), MIXED, True, True)
    sent = [{"amount": 6000, "Ccy": "jpy"}, {"amount": 6000, "currency": "CHF"}, {"amount": 20}]
    edges = reader.read(sent, np.array([[0, 1]] * 3), 4)
    rows = edges.rows
    np.testing.assert_equal(layout.code(rows).values[:, 0], [1, np.nan, np.nan])
    assert [each.code for each in edges.warnings] == ["unseen_category", "missing_values"]
    assert "CHF" in layout.warnings(ledger(rows))[-1].message


@pytest.mark.parametrize(
    ("rows", "flow", "flows"), [(ROWS, 18_100, {}), (MIXED, None, {"USD": 100, "JPY": 18_000})]
)
def test_a_ring_s_flow(rows, flow, flows):
    every = np.ones(4, bool)
    scored = SimpleNamespace(
        positive_class="fraud", alert=every, judged=every, suspicion=every * 0.9
    )
    (ring,) = Rings(scored, ledger(rows)).between(0, 9)
    assert (ring.flow_column, ring.flow, ring.flows) == ("amount", flow, flows)


@pytest.mark.parametrize("placeholder", [0, 253_402_300_799])
def test_a_placeholder_is_no_time(placeholder):
    times = 1_772_435_463 + 600.0 * np.arange(6)
    odd, blank = (replace(ROWS, times=np.r_[times, last]) for last in (placeholder, np.nan))
    tables = (Described(ledger(rows, dated=True)).table() for rows in (odd, blank))
    np.testing.assert_equal(*tables)
