"""A request's edges as rows, for a model that learns from their types, times and attributes."""

from contextlib import suppress
from datetime import UTC
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.params import required
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.edges import NO_CATEGORY, Categories, EdgeRows
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.values import date_of, number_of, text_of
from steadygraph.graphs.wording import quote
from steadygraph.models.online.request import Edge

_ROLES = ("type", "time")


def as_rows(
    edges: list[Edge], ends: NDArray[np.int64], node_count: int, graph: Graph
) -> tuple[EdgeRows, NDArray[np.int64], NDArray[np.float64]]:
    """The rows to add, the pairs whose stored rows go, and each edge's weight for the adjacency.

    An edge with a type, a time or attributes is one more row, such as a payment. One without is
    the pair itself: a stored pair stays as it is, or takes the weight that was sent.
    """
    rows, stored = rows_of(edges, ends, node_count, graph.edges), np.zeros(len(edges))
    if len(old := np.flatnonzero((ends < graph.node_count).all(axis=1))):
        stored[old] = graph.adjacency[ends[old, 0], ends[old, 1]]
    detailed = np.array([bool(edge.details) for edge in edges], bool)
    weights = np.array([edge.weight for edge in edges], np.float64)
    replacing = ~detailed & ~np.isnan(weights)
    added = detailed | (weights > 0) | (~replacing & (stored == 0))
    if rows.weights is not None:
        weights = np.where(detailed, rows.weights, weights)
        # Repeats are added up later, so the stored weight joins the first alone.
        first = np.unique(np.sort(ends, axis=1), axis=0, return_index=True)[1]
        weights[first] += (stored * detailed)[first]
    return rows.take(np.flatnonzero(added)), ends[replacing & (stored > 0)], weights


def rows_of(
    edges: list[Edge], ends: NDArray[np.int64], node_count: int, like: EdgeRows | None
) -> EdgeRows:
    """Attributes are read as in `like`, the stored rows, or without those by their own values."""
    details = [edge.details for edge in edges]
    numbers: dict[str, NDArray[np.float64]] = {}
    categories: dict[str, Categories] = {}
    for name in dict.fromkeys(name for fields in details for name in fields if name not in _ROLES):
        values = [fields.get(name) for fields in details]
        if name in like.numbers if like else not any(isinstance(value, str) for value in values):
            numbers[name] = np.array([_number(value, name) for value in values])
        else:
            categories[name] = categories_of(values)
    weight_column = like.weight_column if like else "weight"
    if weight_column is not None and any(edge.weight is not None for edge in edges):
        given = np.array([edge.weight for edge in edges], np.float64)
        numbers[weight_column] = np.where(
            np.isnan(given), numbers.get(weight_column, np.nan), given
        )
    return EdgeRows(
        node_count,
        ends[:, 0].astype(np.int32),
        ends[:, 1].astype(np.int32),
        directed=like.directed if like else True,
        types=categories_of([fields.get("type") for fields in details]),
        times=np.array([time_of(fields.get("time")) for fields in details], np.float64),
        numbers=numbers,
        categories=categories,
        weight_column=weight_column if weight_column in numbers else None,
    )


def usable_fields(rows: EdgeRows) -> set[str]:
    roles = (
        name
        for name, held in zip(_ROLES, (rows.types, rows.times), strict=True)
        if held is not None
    )
    return {*roles, *rows.numbers, *rows.categories}


def categories_of(values: list[Any]) -> Categories:
    texts = [text_of(value) for value in values]
    codes = {name: code for code, name in enumerate(dict.fromkeys(filter(None, texts)))}
    return Categories(
        np.array([codes.get(text or "", NO_CATEGORY) for text in texts], np.int32), tuple(codes)
    )


def time_of(value: Any) -> float:
    """A number as it is, and an ISO date as seconds since 1970, in UTC unless it names a zone."""
    with suppress(ValueError):
        return number_of(value)
    try:
        return required(date_of(value)).replace(tzinfo=UTC).timestamp()
    except (OverflowError, ValueError):
        raise InvalidInputError(
            f"The time {quote(value)} is neither a number nor an ISO date such as "
            "'2026-01-15T09:30:00Z'.",
            code="invalid_time",
        ) from None


def _number(value: Any, name: str) -> float:
    try:
        return number_of(value)
    except ValueError:
        raise InvalidInputError(
            f"An edge's {quote(name)} is {quote(value)}, but the model takes a number there.",
            code="feature_mismatch",
        ) from None
