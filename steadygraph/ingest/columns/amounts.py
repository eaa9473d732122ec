"""The money of an edge table: which column it is, its sign and its currency."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.money import debit_and_credit, find_amount, is_currency, words_of
from steadygraph.graphs.edges import Categories, EdgeRows
from steadygraph.graphs.money import NET_AMOUNT, as_currencies, net_amounts, size_of, unit_of
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

_DEBITS = {"dr", "dbit", "db", "d", "debit", "s", "soll", "af", "-"}
_CREDITS = {"cr", "crdt", "c", "credit", "h", "haben", "bij", "+"}
_PLAIN_MARKS = {"dr", "cr", "dbit", "crdt", "soll", "haben"}
"""These mean nothing else, whereas `debit` may be a kind of card, and `D` a grade."""
_INDICATORS = {"indicator", "ind", "sign", "direction", "side", "entry", "dc", "cd", "drcr", "crdr"}


def with_money(rows: EdgeRows, table: Table, intake: Intake) -> EdgeRows:
    options, schema = intake.options, intake.schema
    numbers = {name: values for name, values in rows.numbers.items() if name not in rows.flags}
    known = [options.amount_column and table.find(options.amount_column)]
    known += schema.edges.named("amount")
    amount = next((name for name in known if name in numbers), None)
    sides = debit_and_credit(table.names)
    if amount is None:
        amount = find_amount(name for name in numbers if name not in sides or not all(sides))
    if amount is None and all(sides) and NET_AMOUNT not in table.frame:
        if (net := net_amounts(numbers)) is not None:
            amount, rows = NET_AMOUNT, replace(rows, numbers={NET_AMOUNT: net} | rows.numbers)
            note = f"{quote(sides[1])} less {quote(sides[0])}."
            intake.record(table, amount, "attribute", "number", note=note)
    elif amount is not None and amount != rows.weight_column:
        rows, marks = signed(rows, amount, [*rows.categories, "type"])
        schema.edges.note_role("sign", marks)
        for read in intake.columns if marks else ():
            if read["table"] is table and read["name"] == amount:
                read["note"] = f"Negative where {quote(marks)} says debit."
    given = options.currency_column and table.find(options.currency_column)
    amount = amount or find_amount(numbers)
    if amount is None and (given or any(map(is_currency, rows.categories))):
        amount = size_of(rows)  # Under whatever name, what has a currency is money.
    if amount is None:
        return rows
    rows = replace(rows, amount_column=amount, currency_column=given)
    if (currency := unit_of(rows, amount)) is None:
        return replace(rows, currency_column=None)
    units = as_currencies(rows.categories[currency])
    before = set(schema.currencies)
    if len(before) < 2 <= len(every := sorted(before.union(units.names))):
        intake.warn(
            "several_currencies",
            f"The amounts in {quote(amount)} are in {listed(every)}, as {quote(currency)} says. "
            "Each currency is measured and summed apart. To follow money from one into another, "
            "add a column of converted amounts and name it as the amount_column.",
        )
    return replace(rows, categories=rows.categories | {currency: units}, currency_column=currency)


def signed(rows: EdgeRows, amount: str, names: Iterable[str]) -> tuple[EdgeRows, str | None]:
    """With the debits negative, if one of these columns says which rows those are; and that one."""
    columns = ({"type": rows.types} if rows.types else {}) | rows.categories
    for name in names:
        if name in columns and (debits := _debits(name, columns[name])) is not None:
            values = rows.numbers[amount]
            # Amounts that have signs of their own need none, and may mark reversals with them.
            if (values[debits] < 0).sum() * 2 > debits.sum():
                break
            numbers = rows.numbers | {amount: np.where(debits, -values, values)}
            return replace(rows, numbers=numbers), name
    return rows, None


def _debits(name: str, column: Categories) -> NDArray[np.bool_] | None:
    marks, words = [mark.lower().rstrip(".") for mark in column.names], set(words_of(name))
    named = words & _INDICATORS or (words & _DEBITS and words & _CREDITS)
    if not marks or not set(marks) <= (_DEBITS | _CREDITS if named else _PLAIN_MARKS):
        return None
    return np.array([*(mark in _DEBITS for mark in marks), False])[column.codes]
