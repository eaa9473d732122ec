"""The defaults of `amount_column` and `currency_column`, which go by the columns' names."""

import re
from collections.abc import Collection, Iterable

CODES = {"usd", "eur", "gbp", "jpy", "cny", "chf", "cad", "aud", "inr", "brl", "rub", "krw", "pln"}
CODES |= {"sek", "nok", "dkk", "mxn", "zar", "btc", "eth", "usdt"}
_SURE = re.compile(
    "amount|amt$|^amnt$|betrag|umsatz|^(montant|monto|valor|import[eo]|bedrag|kwota|belopp|bel[øo][bp]"
    "|summa|summe|suma|tutar|částka|összeg|сумма)$|金额|金額|금액"
)
_LIKELY = ({"value", "sum", "total", "gross", "paid", "money"}, {"price", "cost", "volume", "net"})
_FILLERS = {"transaction", "trans", "tx", "txn", "payment", "transfer", "order", "in", "out"}
_BESIDE = re.compile(
    "fees?|tax|vat|gas|commission|charges?|discount|tip|limit|bal|saldo|.*balance.*|gebühr.*"
)
_NO_SIZE = re.compile(
    "id|no|nr|number|index|code|block(no|num|number)?|height|nonce|date|time|timestamp|year|is|flag"
    "|rate|ratio|pct|percent|band|bucket|range|type|sign|indicator"
)
_DERIVED = {"avg", "average", "mean", "median", "min", "max", "std", "log", "count", "previous"}
_CURRENCY = re.compile(
    "currency|währung|waehrung|^(ccy|curr?|devise|moneda|moeda|valuta|waluta|валюта|asset|coin)$"
    "|^(token|symbol)$|币种|幣別|通貨|통화"
)
_DEBIT = re.compile(r"debits?|dr|withdrawals?|(paid|money) out|outflow|soll|d[eé]bito?")
_CREDIT = re.compile(r"credits?|cr|deposits?|(paid|money) in|inflow|haben|cr[eé]dito?")


def words_of(name: str) -> list[str]:
    """`TransactionAmt(USD)` is transaction, amt and usd."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_money(name: str, surely: bool = False) -> bool:
    """Whether this names the amount, or other money such as a fee or a balance.

    `surely` leaves out words with other uses, such as `value` and `limit`."""
    words = words_of(name)
    named = any(_SURE.search(word) or "balance" in word for word in words)
    if not (named or surely):
        last = [word for word in words if word not in CODES][-1:]
        named = any([*map(_BESIDE.fullmatch, last), _rank(name), *debit_and_credit([name])])
    return named and not any(map(_NO_SIZE.fullmatch, words)) and not is_currency(name)


def is_currency(name: str) -> bool:
    *_, last = ["", *(word for word in words_of(name) if word not in ("code", "iso", "name"))]
    first = next(iter(words_of(name)), "")
    return bool(_CURRENCY.search(last) or (first == "currency" and not _SURE.search(last)))


def is_converted(name: str) -> bool:
    """Whether the name gives the one currency of a column, as `amount_usd` does."""
    return not {*CODES, "base", "converted"}.isdisjoint(words_of(name))


def may_be_a_size(name: str) -> bool:
    """A count or a duration may; a block number or a fee says nothing of an edge's size."""
    return not any(_NO_SIZE.fullmatch(word) or _BESIDE.fullmatch(word) for word in words_of(name))


def find_amount(names: Iterable[str]) -> str | None:
    ranks = {name: rank for name in names if (rank := _rank(name)) is not None}
    return min(ranks, key=ranks.__getitem__, default=None)


def find_currency(amount: str, numbers: Iterable[str], names: Iterable[str]) -> str | None:
    """Which of `names` is the unit of `amount`, and not of another of the `numbers`."""
    if is_converted(amount):
        return None

    def likeness(currency: str, number: str) -> int:
        return len(_qualifiers(currency) & _qualifiers(number))

    rivals = list(filter(is_money, numbers))
    fitting = [
        name
        for name in filter(is_currency, names)
        if all(likeness(name, amount) >= likeness(name, rival) for rival in rivals)
    ]
    return max(fitting, key=lambda name: (likeness(name, amount), -len(name)), default=None)


def debit_and_credit(names: Collection[str]) -> tuple[str | None, str | None]:
    """The columns in which a statement lists what went out and what came in."""

    def find(side: re.Pattern[str]) -> str | None:
        for name in names:
            own = [word for word in words_of(name) if word not in CODES and not _SURE.search(word)]
            if side.fullmatch(" ".join(own)):
                return name
        return None

    return find(_DEBIT), find(_CREDIT)


def _rank(name: str) -> tuple[int, int] | None:
    """The lower, the surer. `total_calls` and `fee_amount` have none."""
    words = words_of(name)
    if not may_be_a_size(name) or _DERIVED.intersection(words) or is_currency(name):
        return None
    own = set(words) - _FILLERS - CODES
    if any(map(_SURE.search, words)):
        return 0, len(own) + len(CODES.intersection(words))
    for rank, usual in enumerate(_LIKELY, 1):
        if own and own <= usual | _LIKELY[0] and not name.endswith("]"):
            return rank, len(words)
    return (3, len(words)) if not own and {*CODES, "payment"}.intersection(words) else None


def _qualifiers(name: str) -> set[str]:
    """By their first letters, so that `Amount Paid` meets `Payment Currency`."""
    words = words_of(name)
    return {word[:2] for word in words if not (_SURE.search(word) or _CURRENCY.search(word))}
