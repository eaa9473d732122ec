"""Which numbers of edge rows are money, and in which currency."""

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.money import (
    debit_and_credit,
    find_amount,
    find_currency,
    is_converted,
    is_money,
    may_be_a_size,
)
from steadygraph.graphs.edges import Categories, EdgeRows

NET_AMOUNT = "amount"
"""The column that is made of a statement's debit and credit columns."""
_CODES = {
    **{"€": "EUR", "EURO": "EUR", "£": "GBP", "US$": "USD", "R$": "BRL", "C$": "CAD", "A$": "AUD"},
    **{"₹": "INR", "RS": "INR", "₽": "RUB", "₩": "KRW", "ZŁ": "PLN", "円": "JPY", "元": "CNY"},
    **{"YEN": "JPY", "YUAN": "CNY", "US DOLLAR": "USD"},
}


def currency_of(spelling: str) -> str:
    """One name for €, eur and EUR. A sign that several currencies share, such as $, stays."""
    word = spelling.strip().rstrip(".").upper()
    return _CODES.get(word, word if len(word) <= 3 else spelling)


def amount_of(rows: EdgeRows) -> str | None:
    """Graphs that earlier releases stored do not say, so there the name decides."""
    if rows.amount_column in rows.numbers:
        return rows.amount_column
    return find_amount(name for name in rows.numbers if name not in rows.flags)


def unit_of(rows: EdgeRows, name: str | None) -> str | None:
    """The column with the currency of a column of numbers, if those are money."""
    amount = amount_of(rows)
    if name is None or not (name == amount or is_money(name)):
        return None
    if name == amount and rows.currency_column in rows.categories:
        return rows.currency_column
    if (found := find_currency(name, rows.numbers, rows.categories)) or name == amount:
        return found
    return None if is_converted(name) else unit_of(rows, amount)


def size_of(rows: EdgeRows) -> str | None:
    """What models and rings add up: the amount, else the weight, else a lone count or the like."""
    numbers = [name for name in rows.numbers if name not in rows.flags]
    lone = numbers[0] if len(numbers) == 1 and may_be_a_size(numbers[0]) else None
    return amount_of(rows) or rows.weight_column or lone


def from_cells(name: str) -> str:
    """The column for the currencies that stood in the cells of this one."""
    return f"{name} currency"


def implied_columns(rows: EdgeRows) -> list[str]:
    """A column that only remembers the one sign of all amounts, for appends. It is not shown."""
    name = from_cells(rows.amount_column or "")
    return [name] if name in rows.categories and len(rows.categories[name].names) == 1 else []


def as_currencies(column: Categories) -> Categories:
    spellings = Categories(column.codes, tuple(map(currency_of, column.names)))
    names = tuple(sorted(set(spellings.names)))
    return Categories(spellings.recoded(names), names)


def net_amounts(numbers: dict[str, NDArray[np.float64]]) -> NDArray[np.float64] | None:
    """Credits less debits, if each row has one or the other."""
    debit, credit = debit_and_credit(numbers)
    if not (debit or credit):
        return None
    out, into = (np.abs(numbers[name]) if name else np.float64("nan") for name in (debit, credit))
    if ((out > 0) & (into > 0)).mean() > 0.5:
        return None
    return np.where(
        np.isnan(out) & np.isnan(into), np.nan, np.nan_to_num(into) - np.nan_to_num(out)
    )
