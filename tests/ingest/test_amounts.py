"""Which column is the money, how it is written, and its currencies."""

import pytest

from steadygraph.errors import InvalidInputError
from steadygraph.schemas.graphs import Profile
from tests.ingest.test_times import edges
from tests.support.uploads import codes, features_of, messages, refusal, rows_of, upload


def amounts_of(result):
    return result.graph.edges.numbers[result.profile["amount_column"]].tolist()


def money_of(result):
    return result.profile["amount_column"], result.profile["currency_column"]


@pytest.mark.parametrize(
    "cells",
    [
        ("R$ 1.234,50", "-R$ 20,00"),
        ("1 234,50 zł", "−20 zł"),
        ("CHF 1'234.50", "CHF -20.–"),
        ("Rs.1,234.50", "(Rs. 20/-)"),
        ("USD1234.50", "20.00- usd"),
        ("$1,234.50", "$(20.00)"),
        ("1,234.50 CR", "20.00DR"),
        ("Cr 1234.5", "Dr. 20"),
        ("1234.50", "20 DR"),
        ("1.234,50 € H", "20,00 € S"),
        ("1234.50+", "20.00-"),
        ("+1,234.50", "-€20"),
    ],
)
def test_amounts_as_they_are_typed(cells):
    result = upload(edges=edges("amount", *cells))
    assert [row["amount"] for row in rows_of(result.graph)] == [1234.5, -20]
    assert (money_of(result), len(rows_of(result.graph)[0])) == (("amount", None), 3)


def test_indian_grouping_a_card_statement_s_credit_and_an_accountant_s_zero():
    result = upload(edges=edges("amount", "₹12,34,567.50", "₹20 CR", "₹ -"))
    assert amounts_of(result) == [1234567.5, -20, 0]


@pytest.mark.parametrize(
    ("header", "rows", "amounts"),
    [
        ("amount|Dr/Cr", ["5|D", "7|C"], [-5, 7]),
        ("amount|CdtDbtInd", ["5|DBIT", "7|CRDT"], [-5, 7]),
        ("amount|type", ["5|DR", "7|CR"], [-5, 7]),
        ("amount|direction", ["-5|debit", "7|credit"], [-5, 7]),
        ("amount|card_type", ["5|debit", "7|credit"], [5, 7]),
        ("Debit|Credit|Balance", ["5||95", "|7|102"], [-5, 7]),
        ("Withdrawal Amt.|Deposit Amt.", ["5|0", "0|7"], [-5, 7]),
        ("Paid out|Paid in", ["5|", "7|"], [-5, -7]),
    ],
)
def test_a_sign_from_another_column(header, rows, amounts):
    assert amounts_of(upload(edges=edges(header, *rows))) == amounts


@pytest.mark.parametrize(
    ("header", "amount"),
    [
        ("fee|amount", "amount"),
        ("Blockno|Value(ETH)", "Value(ETH)"),
        ("fee_amount|TransactionAmt", "TransactionAmt"),
        ("gas_price|value", "value"),
        ("price|Betrag (€)", "Betrag (€)"),
        ("total_calls|p_value", None),
        ("rating|oldbalanceOrg", None),
    ],
)
def test_the_amount_is_found_by_name(header, amount):
    result = upload(edges=edges(header, "1|2", "3|4"))
    assert money_of(result) == (amount, None)
    stored = {key: value for key, value in result.profile.items() if not key.endswith("_column")}
    assert Profile(**stored).amount_column == amount


@pytest.mark.parametrize(
    ("header", "money"),
    [
        ("amount|currency|x|y", ("amount", "currency")),
        (
            "Amount Paid|Receiving Currency|Amount Received|Payment Currency",
            ("Amount Paid", "Payment Currency"),
        ),
        ("amount|original_currency|original_amount|y", ("amount", None)),
        ("weight|ccy|x|y", ("weight", "ccy")),
        ("amount_usd|ccy|x|y", ("amount_usd", None)),
    ],
)
def test_the_currency_is_that_of_the_amount(header, money):
    result = upload(edges=edges(header, "1|840|2|usd", "3|392|4|JPY"))
    assert money_of(result) == money
    assert ("several_currencies" in codes(result)) == bool(money[1])


def test_options_name_them_and_an_append_keeps_to_that():
    first = upload(edges=edges("amount|x|u", "1|$2|eur"), amount_column="X", currency_column="u")
    result = upload(edges=edges("amount|x|u", "3|4|€", "5|6|JPY"), onto=first)
    assert (money_of(result), amounts_of(result)) == (("x", "u"), [2, 4, 6])
    assert result.graph.edges.categories["u"].counts() == {"EUR": 2, "JPY": 1}
    for column, code in (
        ("y", "unknown_column"),
        ("to", "column_conflict"),
        ("u", "invalid_number"),
    ):
        assert refusal(edges=edges("x|u", "2|eur"), amount_column=column).code == code


def test_currencies_in_the_cells():
    result = upload(edges=edges("amount", "€1.234,50", "$1,234.50", "¥1,234", "7 USD", "9 EUR"))
    assert amounts_of(result) == [1234.5, 1234.5, 1234, 7, 9]
    units = [row[result.profile["currency_column"]] for row in rows_of(result.graph)]
    assert units == ["EUR", "USD", "¥", "USD", "EUR"]


@pytest.mark.parametrize(("header", "row"), [("amount", "£7"), ("amount|currency", "7|GBP")])
def test_an_append_may_bring_a_second_currency(header, row):
    result = upload(edges=edges(header, row), onto=upload(edges=edges("amount", "€5")))
    assert [row[result.profile["currency_column"]] for row in rows_of(result.graph)] == [
        "EUR",
        "GBP",
    ]
    assert "several_currencies" in codes(result)


def test_amounts_that_cannot_be_read_are_no_category():
    assert "line 4" in messages(upload(edges=edges("amount", "$5", "$6", "$1.2M")))
    vague = edges("amount", "5", *(f"about {at}" for at in range(30)))
    assert "line 3" in refusal(edges=vague).detail
    assert not upload(edges=vague, categorical_columns=["amount"]).graph.edges.numbers
    assert "line 4" in refusal("id,balance\na,€5\nb,€6\nc,¥7\n", "from,to\na,b").detail


def test_codes_are_no_amounts():
    graph = upload("id,plan,ref\na,R1,INV-7\nb,R2,INV-8\n", "from,to\na,b").graph
    assert features_of(graph) == {"plan": ["R1", "R2"], "ref": ["INV-7", "INV-8"]}


@pytest.mark.parametrize("every", [2, 3, 10])
def test_an_amount_with_many_unreadable_cells_is_never_dropped_in_silence(every):
    cells = ("see note" if row % every == 1 else f"{row}.25" for row in range(600))
    rows = (f"a{row % 30},b{row % 7},{cell}" for row, cell in enumerate(cells))
    try:
        said = messages(upload(edges="\n".join(["source,target,amount", *rows])))
    except InvalidInputError as error:
        said = error.detail
    assert "'see note'" in said
