"""Users' values inside messages: quoted, and short however long or many they are."""

from collections.abc import Iterable
from itertools import islice

LONGEST_VALUE = 60


def quote(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= LONGEST_VALUE else text[:LONGEST_VALUE] + "…")


def listed(values: Iterable[object], most: int = 5) -> str:
    rest = iter(values)
    shown = ", ".join(quote(value) for value in islice(rest, most))
    more = sum(1 for _ in rest)
    return f"{shown} and {more:,} more" if more else shown


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
