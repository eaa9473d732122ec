"""A request's edges as rows, for a model that learns from their types, times and attributes."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.money import debit_and_credit, is_currency
from steadygraph.config.params import required
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.edges import NO_CATEGORY, Categories, EdgeRows
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.money import NET_AMOUNT, amount_of, currency_of, net_amounts, unit_of
from steadygraph.graphs.values import date_of, number_of, text_of
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest.roles import EDGE_TYPE, TIME, is_time_like, key
from steadygraph.models.serving.request import Edge
from steadygraph.schemas.common import Message

_ROLES = ("type", "time")
_PLAUSIBLE_PERIODS = 100
"""How many times the stored period a new time may lie from its end."""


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
        if (
            name in like.numbers
            if like is not None
            else not any(isinstance(value, str) for value in values)
        ):
            numbers[name] = np.array([_number(value, name) for value in values])
        else:
            categories[name] = categories_of(values)
    if (
        like is not None
        and like.amount_column == NET_AMOUNT
        and all(debit_and_credit(like.numbers))
    ):
        net, sent = net_amounts(numbers), numbers.get(NET_AMOUNT, np.full(len(edges), np.nan))
        numbers[NET_AMOUNT] = sent if net is None else np.where(np.isnan(sent), net, sent)
    weight_column = like.weight_column if like is not None else "weight"
    if weight_column and (like is not None or any(edge.weight is not None for edge in edges)):
        given = np.array([edge.weight for edge in edges], np.float64)
        numbers[weight_column] = np.where(
            np.isnan(given), numbers.get(weight_column, np.nan), given
        )
    return EdgeRows(
        node_count,
        ends[:, 0].astype(np.int32),
        ends[:, 1].astype(np.int32),
        directed=like.directed if like is not None else True,
        types=categories_of([fields.get("type") for fields in details]),
        times=np.array([time_of(fields.get("time")) for fields in details], np.float64),
        numbers=numbers,
        categories=categories,
        weight_column=weight_column if weight_column in numbers else None,
        amount_column=None if like is None else like.amount_column,
        currency_column=None if like is None else like.currency_column,
    )


class StoredFields:
    """What the training graph's edges carry, against which a request's are checked."""

    def __init__(self, rows: EdgeRows) -> None:
        self._categories = rows.categories | ({"type": rows.types} if rows.types else {})
        self._names = [*self._categories, *rows.numbers]
        self._amount = amount_of(rows)
        self._currency = unit_of(rows, self._amount)
        self._period = None
        if rows.times is not None and not np.isnan(rows.times).all():
            self._period = float(np.nanmin(rows.times)), float(np.nanmax(rows.times))
            self._names.append("time")

    def with_roles(self, edge: Edge) -> Edge:
        """A type or a time may keep the name that an upload finds it by, such as `timestamp`."""
        spellings = {name.casefold(): name for name in self._names}

        def role(name: str) -> str:
            if name in self._names or name in _ROLES:
                return name
            if (own := spellings.get(name.casefold())) and own not in edge.details:
                return own
            if self._currency and is_currency(name) and self._currency not in edge.details:
                return self._currency
            if key(name) in TIME or is_time_like(name):
                return "time" if "time" not in edge.details else name
            return "type" if key(name) in EDGE_TYPE and "type" not in edge.details else name

        details = {role(name): value for name, value in edge.details.items()}
        if self._currency and isinstance(sent := details.get(self._currency), str):
            own = self._categories[self._currency].names
            details[self._currency] = sent if sent in own else currency_of(sent)
        return edge._replace(details=details)

    def warnings(self, edges: list[Edge]) -> Iterator[Message]:
        given = dict.fromkeys(name for edge in edges for name in edge.details)
        if unused := [name for name in given if name not in self._names]:
            yield unused_warning(unused, self._names)
        for name, known in self._categories.items():
            sent = categories_of([edge.details.get(name) for edge in edges]).names
            if unseen := [value for value in sent if value not in known.names]:
                message = (
                    f"No stored edge has the {name} {listed(unseen)}, only {listed(known.names)}."
                )
                yield Message(code="unseen_category", message=message)
        if self._currency and len(self._categories[self._currency].names) > 1:
            paid = (edge.details for edge in edges if self._amount in edge.details)
            if any(details.get(self._currency) is None for details in paid):
                message = (
                    f"The stored amounts are in several currencies, so one without "
                    f"{quote(self._currency)} cannot be compared with them."
                )
                yield Message(code="missing_values", message=message)
        if self._period is not None:
            first, last = self._period
            reach = _PLAUSIBLE_PERIODS * (last - first or np.inf)
            times = (edge.details["time"] for edge in edges if "time" in edge.details)
            if far := [time for time in times if abs(time_of(time) - last) > reach]:
                message = (
                    f"The time {listed(far)} lies far from all stored ones. Is its unit theirs?"
                )
                yield Message(code="other_time_unit", message=message)


def unused_warning(unused: list[str], usable: Iterable[str] = ()) -> Message:
    takes = listed(["source", "target", *usable], 12)
    message = f"Not used, as this model reads only an edge's {takes}: {listed(unused)}."
    return Message(code="extra_columns", message=message)


def any_later(rows: EdgeRows, nodes: NDArray[np.int64], times: NDArray[np.float64]) -> bool:
    """Whether a row at one of these nodes is later than that node's time."""
    limits = dict(zip(nodes.tolist(), times.tolist(), strict=True))
    ends = zip(rows.source.tolist(), rows.target.tolist(), required(rows.times), strict=True)
    return any(time > limits.get(end, np.inf) for *pair, time in ends for end in pair)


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
