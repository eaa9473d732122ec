"""Turns what a Python user has in hand into records and JSON."""

import math
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from typing import Any

import orjson

from steadygraph.errors import InvalidInputError

_JSON_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS


def comes_from(value: object, package: str) -> bool:
    # By name, because importing these packages is slow and they may not be installed.
    return any(kind.__module__.partition(".")[0] == package for kind in type(value).__mro__)


def is_frame(value: object) -> bool:
    # Asking the class, as a lazy frame would resolve its query to answer.
    is_tabular = comes_from(value, "pandas") or comes_from(value, "polars")
    return is_tabular and hasattr(type(value), "columns")


def as_ids(source: Any) -> list[str]:
    """One id, any collection of them, or the `id` column of a table."""
    if isinstance(source, str) or not (isinstance(source, Iterable) or is_frame(source)):
        return [str(source)]
    entries = as_records(source) if is_frame(source) else source
    entries = entries.tolist() if hasattr(entries, "tolist") else entries
    try:
        ids = [entry["id"] if isinstance(entry, dict) else entry for entry in entries]
    except KeyError:
        raise InvalidInputError("Pass ids, or a table with a column called 'id'.") from None
    if any(node is None or str(node) == "<NA>" or node != node for node in ids):
        raise InvalidInputError("An id is missing. Leave out the empty ones.", code="invalid_id")
    # A pandas column of whole numbers turns into floats as soon as it has held a gap.
    return [str(node).removesuffix(".0") if isinstance(node, float) else str(node) for node in ids]


def as_records(source: Any) -> list[Any]:
    """The rows of a frame, one record alone, or the entries of any other collection."""
    if is_frame(source) and comes_from(source, "polars"):
        return list(source.lazy().collect().to_dicts())
    if isinstance(source, dict):
        return [source]
    if comes_from(source, "pandas"):
        source = source.to_frame().T if source.ndim == 1 else source
        frame = source.reset_index() if source.index.name else source
        return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))
    if source is not None and not isinstance(source, Iterable):
        raise InvalidInputError(f"Pass a frame or records, not a {type(source).__name__}.")
    return [] if source is None else list(source)


def to_json(content: Any) -> bytes:
    try:
        text = orjson.dumps(content, _plain, _JSON_OPTIONS)
    except TypeError as error:
        raise InvalidInputError(f"This cannot be sent as JSON: {error}.") from None
    # orjson writes an infinity as null, which the service would take for a missing value.
    if b"null" in text and _holds_infinity(content):
        raise InvalidInputError(
            "A number is infinite. Correct it, or make it None to have it imputed.",
            code="invalid_number",
        )
    return text


def _holds_infinity(value: Any) -> bool:
    if isinstance(value, float | Decimal):
        return math.isinf(value)
    if isinstance(value, dict | list | tuple | set | frozenset):
        return any(map(_holds_infinity, value.values() if isinstance(value, dict) else value))
    return hasattr(value, "tolist") and _holds_infinity(value.tolist())


def _plain(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return list(value)
    if isinstance(value, Decimal):  # Databases give amounts and long ids in this form.
        return orjson.Fragment(f"{value:f}") if value.is_finite() else float(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value.isoformat() if hasattr(value, "isoformat") else value.tolist()
