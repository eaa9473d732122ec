"""Single values as people write them. Whole columns follow the same rules, in `columns/`."""

import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np
import orjson

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.edges import NO_CATEGORY, Categories
from steadygraph.graphs.wording import quote

MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "nil", "nat", "<na>", "#n/a", "#nv"}
    | {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
    | {"\\n", "?", "-", "--", "–", "—", ".", "missing", "unknown", "(blank)", "(null)"}
)
"""In a column of numbers, booleans or dates these mean "no value"; elsewhere they are text."""
TRUE_WORDS = frozenset({"true", "yes", "y", "t", "wahr", "ja", "vrai", "oui", "sí", "sim"})
FALSE_WORDS = frozenset({"false", "no", "n", "f", "falsch", "nein", "faux", "non", "não"})
PADDING = " \t\r\n\0\xa0\u200b\u202f\u3000\ufeff"
LARGEST_NUMBER = 3.4e38
LARGEST_EXACT_FLOAT = 2**53


def text_of(value: object) -> str | None:
    """A JSON value as a category or class: 12 and 12.0 are "12", and blank is no value."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip(PADDING)) or None
    if value is None or value != value:
        return None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer() and abs(value) <= LARGEST_EXACT_FLOAT:
        return str(int(value))
    return (
        orjson.dumps(value, default=str).decode() if isinstance(value, list | dict) else str(value)
    )


def categories_of(values: Iterable[object]) -> Categories:
    texts = [text_of(value) for value in values]
    codes = {name: code for code, name in enumerate(dict.fromkeys(filter(None, texts)))}
    return Categories(
        np.array([codes.get(text or "", NO_CATEGORY) for text in texts], np.int32), tuple(codes)
    )


def id_of(value: object, where: str) -> str:
    """A JSON value as a node id. `where` begins the error, as in "The source of edge 3"."""
    rounded = isinstance(value, float) and abs(value) > LARGEST_EXACT_FLOAT
    text = None if rounded or isinstance(value, bool | list | dict) else text_of(value)
    if text is None:
        problem = "is missing" if text_of(value) is None else f"is {quote(value)}"
        raise InvalidInputError(
            f"{where} {problem}. An id is text or a whole number; send a long one as text.",
            code="invalid_id",
        )
    return value if isinstance(value, str) else text


def number_of(value: object) -> float:
    """NaN if the value is missing. Raises ValueError if it is no finite number."""
    if isinstance(value, str):
        word = value.strip().casefold()
        if word in TRUE_WORDS or word in FALSE_WORDS:
            return float(word in TRUE_WORDS)
        value = None if word in MISSING_WORDS else float(word)
    if value is None:
        return float("nan")
    if not isinstance(value, int | float) or abs(value) > LARGEST_NUMBER:
        raise ValueError("not a finite number")
    return float(value)


def date_of(value: object) -> datetime | None:
    """An ISO 8601 date or time, in UTC. Raises ValueError for anything else."""
    if value is None or (isinstance(value, str) and value.strip().casefold() in MISSING_WORDS):
        return None
    if not isinstance(value, str):
        raise ValueError("not a date")
    moment = datetime.fromisoformat(value.strip())
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
