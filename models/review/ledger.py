"""A node's edge rows as an analyst reads them: in order of time, and in the user's own words."""

import copy
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.edges import Categories, EdgeRows, are_midnights
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.money import amount_of, as_currencies, size_of, unit_of
from steadygraph.graphs.schema import Schema
from steadygraph.graphs.wording import counted
from steadygraph.models.features.columns import number, span
from steadygraph.models.review.neighbourhood import paths_to

Positions = NDArray[np.int64]
Rows = NDArray[np.void]
"""Edge rows as one of their ends sees them. A row without a time has minus infinity."""

_ROW = np.dtype(
    [("row", int), ("other", int), ("out", bool), ("type", int), ("time", float), ("amount", float),
     ("currency", int)]
)  # fmt: skip
NO_ROWS, _NO_NODES = np.empty(0, _ROW), np.empty(0, int)
_WINDOWS = {
    60: "a minute", 600: "10 minutes", 3_600: "an hour", 21_600: "6 hours", 86_400: "a day",
    259_200: "3 days", 604_800: "a week", 2_592_000: "30 days",
}  # fmt: skip
_YES = ("1", "true", "yes", "y", "t")
"""Such a class goes by the name of its column: `is_fraud` gives "fraud"."""
_QUALITY = re.compile(r"^([Ii]s|[Hh]as)([ _-]|(?=[A-Z]))")
_NAMELESS = ("", "positive", "label", "labels", "class", "target", "y", "flag", "outcome", "status")
_KEPT_LISTS = 8192


class Fact(NamedTuple):
    text: str
    value: float | None = None
    rows: Rows = NO_ROWS
    nodes: Positions = _NO_NODES
    shown: Callable[[float], str] = number
    """Puts the typical value into words."""
    raises: bool | None = None
    """Which way it points, if that is plain without knowing what is typical."""
    currency: int = -1
    """Amounts are compared only with those in the same one."""


class Ledger:
    def __init__(self, graph: Graph) -> None:
        edges, schema = graph.edges, Schema.of(graph)
        self.graph, self.edges, self.events = graph, edges, schema.events
        labels = [schema.events.label if schema.events else None, *schema.nodes.named("label")]
        self.label_column = next(filter(None, labels), "")
        self._second = 1 if graph.dated else schema.time_unit
        self.amount, self.pays = size_of(edges), bool(edges.directed and amount_of(edges))
        self.types = edges.types.names if edges.types else ()
        self._unit = unit_of(edges, self.amount)
        self._currencies = as_currencies(edges.categories[self._unit]) if self._unit else None
        self._stored = self.of = lru_cache(_KEPT_LISTS)(self._read_stored)
        self.typed, self._ends = lru_cache(_KEPT_LISTS)(self._typed), lru_cache(16)(self._ends_of)
        self.column, self.window = lru_cache(64)(self._column), lru_cache(64)(self._window)
        self._sent, self._removed = edges.take(_NO_NODES), _NO_NODES.reshape(0, 2)
        self.lasting = lru_cache(64)(self._lasting)
        self._name = lru_cache(_KEPT_LISTS)(graph.ids.item)
        self._new_ids, self._times = list[str](), dict[int, float]()

    def after(
        self,
        sent: EdgeRows | None,
        removed: Positions,
        new_ids: list[str],
        times: dict[int, float],
        touching: Callable[[int], Positions] | None = None,
    ) -> Self:
        """With a request's rows, numbered after the stored ones, and without the `removed` pairs.
        `new_ids` are of the nodes after the stored ones, and `times` are by node. `touching` finds
        a node's rows among the sent ones, if they are too many to scan."""
        edited = copy.copy(self)
        edited._sent = self._sent if sent is None else sent
        edited._removed, edited._new_ids, edited._times = removed, new_ids, times
        edited.of = lru_cache(_KEPT_LISTS)(partial(edited._read_edited, touching or edited._scan))
        edited.typed = lru_cache(_KEPT_LISTS)(edited._typed)
        return edited

    def names(self, nodes: Positions) -> list[str]:
        name, count = self._name, self.graph.node_count
        return [name(at) if at < count else self._new_ids[at - count] for at in nodes.tolist()]

    def type_of(self, node: int) -> str | None:
        types = self.graph.node_types
        known = types is not None and node < len(types.codes) and types.codes[node] >= 0
        return types.names[types.codes[node]] if types and known else None

    def neighbours(self, node: int) -> Positions:
        """Of a stored node, before any request."""
        links = self.graph.adjacency
        return np.asarray(links.indices[links.indptr[node] : links.indptr[node + 1]])

    def of_type(self, name: str | None) -> Positions:
        """All nodes, if none has this type."""
        types = self.graph.node_types
        if types is None or name not in types.names:
            return np.arange(self.graph.node_count)
        nodes = np.flatnonzero(types.codes == types.names.index(name))
        return nodes if len(nodes) else self.of_type(None)

    def entities(self, events: Positions, edge_type: int) -> Positions:
        """The entity that each event names in this column, or -1."""
        stored = events < self.graph.node_count
        found = self._ends(edge_type)[events * stored]
        for at in np.flatnonzero(~stored):
            found[at] = next(iter(self.typed(int(events[at]), edge_type)["other"]), -1)
        return found

    def time_of(self, node: int) -> float:
        times = self.graph.node_times
        return self._times.get(node, np.nan if times is None or node >= len(times) else times[node])

    def cells(self, rows: Rows, name: str) -> NDArray[np.float64]:
        """A column of these rows: numbers, or the stored graph's codes for categories."""
        found, numbers = np.full(len(rows), np.nan), rows["row"]
        for edges, first in ((self.edges, 0), (self._sent, len(self.edges))):
            own = (numbers >= first) & (numbers < first + len(edges))
            if name in edges.numbers:
                found[own] = edges.numbers[name][numbers[own] - first]
            elif name in edges.categories and name in self.edges.categories:
                theirs = edges.categories[name].take(numbers[own] - first)
                found[own] = theirs.recoded(self.edges.categories[name].names)
        return found

    def _lasting(self, time: float) -> str:
        if not self._second:
            return f"{number(time)} time unit{'' if time == 1 else 's'}"
        return "under a day" if time < self._shortest else span(time / self._second)

    def money(self, amount: float, currency: int) -> str:
        unit = f" {self._currencies.names[currency]}" if self._currencies and currency >= 0 else ""
        return number(amount) + unit

    @cached_property
    def _shortest(self) -> float:
        """The shortest time that can be told, which is a day for dates without a time of day."""
        times = self.graph.node_times if self.edges.times is None else self.edges.times
        return 86_400 * (self.graph.dated and times is not None and are_midnights(times))

    @cached_property
    def period(self) -> float:
        """The time that most of the graph's rows cover."""
        times = self.graph.node_times if self.edges.times is None else self.edges.times
        some = np.zeros(0) if times is None else times[:: len(times) // 1000 + 1]
        some = some[np.isfinite(some)]
        return float(np.ptp(np.quantile(some, [0.01, 0.99]))) if len(some) else 0.0

    def _window(self, length: float | None, share: float) -> tuple[float, str]:
        """One that a person would name, nearest to `length` or else to that share of the period."""
        length = max(length or self.period * share or 1, self._shortest)
        if not (second := self._second):
            return float(f"{length:.1g}"), self.lasting(float(f"{length:.1g}"))
        nearest = min(_WINDOWS, key=lambda seconds: abs(np.log(seconds * second / length)))
        return nearest * second, _WINDOWS[nearest]

    def _column(self, name: str | None) -> tuple[NDArray[Any], Callable[[float], str], bool] | None:
        """A column of the nodes as numbers, how to show one, and whether they are categories."""
        attributes = self.graph.attributes
        if name in attributes.number_names and isinstance(attributes.numbers, np.ndarray):
            return attributes.numbers[:, attributes.number_names.index(name)], number, False
        if name is None or name not in attributes.others:
            return None
        if (column := attributes.others[name]).dtype == pl.Datetime:
            days = column.dt.epoch("d").cast(pl.Float64).to_numpy()
            return days, lambda day: str(np.datetime64(int(day), "D")), False
        if column.dtype != pl.String:
            return None
        coded = Categories.of(column)
        return np.where(coded.codes < 0, np.nan, coded.codes), lambda at: coded.names[int(at)], True

    def _ends_of(self, edge_type: int) -> Positions:
        edges, ends = self.edges, np.full(self.graph.node_count, -1)
        rows = np.flatnonzero(edges.types.codes == edge_type) if edges.types else _NO_NODES
        ends[edges.source[rows]], ends[edges.target[rows]] = edges.target[rows], edges.source[rows]
        return ends

    def _typed(self, node: int, edge_type: int) -> Rows:
        rows = self.of(node)
        return rows if (theirs := rows["type"] == edge_type).all() else rows[theirs]

    def _read_stored(self, node: int) -> Rows:
        edges = self.edges
        leaving, arriving = edges.leaving.at(node), edges.arriving.at(node)
        return self._read(
            edges,
            np.sort(np.concatenate([leaving, arriving[edges.source[arriving] != node]])),
            node,
        )

    def _scan(self, node: int) -> Positions:
        return np.flatnonzero((self._sent.source == node) | (self._sent.target == node))

    def _read_edited(self, touching: Callable[[int], Positions], node: int) -> Rows:
        rows, sent = self._stored(node) if node < self.graph.node_count else NO_ROWS, self._sent
        if len(gone := self._removed[(self._removed == node).any(axis=1)]):
            rows = rows[~np.isin(rows["other"], gone)]
        if not len(theirs := touching(node)):
            return rows
        added = self._read(sent, theirs, node)
        added["row"] += len(self.edges)
        return np.insert(rows, np.searchsorted(rows["time"], added["time"], "right"), added)

    def _read(self, edges: EdgeRows, numbers: NDArray[np.integer], node: int) -> Rows:
        rows, sources = np.empty(len(numbers), _ROW), edges.source[numbers]
        rows["row"], rows["out"] = numbers, sources == node
        rows["other"] = np.where(rows["out"], edges.target[numbers], sources)
        rows["type"] = edges.types.take(numbers).recoded(self.types) if edges.types else -1
        rows["amount"] = (
            edges.numbers[name][numbers] if (name := self.amount) in edges.numbers else np.nan
        )
        rows["currency"] = -1
        if self._currencies and edges is self.edges:
            rows["currency"] = self._currencies.codes[numbers]
        elif self._currencies and (units := edges.categories.get(self._unit or "")):
            rows["currency"] = as_currencies(units.take(numbers)).recoded(self._currencies.names)
        # Without times of their own, rows are as old as their events.
        times: Any = np.nan
        if self.edges.times is not None:
            times = np.nan if edges.times is None else edges.times[numbers]
        elif edges is not self.edges:
            times = np.fmax(self.time_of(node), [self.time_of(at) for at in rows["other"].tolist()])
        elif (of_nodes := self.graph.node_times) is not None:
            times = np.fmax(of_nodes[node], of_nodes[rows["other"]])
        rows["time"] = np.fmax(times, -np.inf)
        return rows[np.argsort(rows["time"], kind="stable")]


@dataclass(frozen=True)
class Known:
    graph: Graph
    nodes: NDArray[np.bool_]
    """Those that are known to have the class. It may go on past the graph's, to sent nodes."""
    name: str

    @cached_property
    def share(self) -> float:
        """Of all the graph's nodes of their types."""
        stored = self.nodes[: self.graph.node_count]
        return float(stored.sum() / max(self.graph.of_their_types(stored).sum(), 1))


@dataclass(frozen=True)
class Case:
    """A node to state facts about."""

    ledger: Ledger
    node: int
    type: str | None
    known: Known
    as_of: bool = False
    """Whether the model reads nothing after the node's own time."""
    neighbours: Positions = field(default_factory=_NO_NODES.copy)
    own_value: Callable[[str | None], str | None] = lambda column: None
    """Such as "age is 25", from what the model read."""

    @cached_property
    def rows(self) -> Rows:
        rows = self.ledger.of(self.node)
        return rows[~(rows["time"] > self.ledger.time_of(self.node))] if self.as_of else rows

    @cached_property
    def is_event(self) -> bool:
        """Also a node that has a time and whose rows have none of their own."""
        if (events := self.ledger.events) is not None:
            return (self.type or events.noun) == events.noun
        time = self.ledger.time_of(self.node)
        return self.as_of and len(self.rows) > 0 and bool((self.rows["time"] == time).all())

    @cached_property
    def entities(self) -> dict[str, np.void]:
        """An event's rows, by the column that names the entity, or else by the entity's type."""
        names, type_of = (*self.ledger.types, None), self.ledger.type_of
        return {names[row["type"]] or type_of(row["other"]) or "contact": row for row in self.rows}

    def about(self, node: int) -> "Case":
        ledger = self.ledger
        return Case(ledger, node, ledger.type_of(node), self.known, self.as_of)

    def paths(self) -> list[list[str]]:
        graph = self.ledger.graph
        known = self.known.nodes[: graph.node_count]
        paths = paths_to(graph.adjacency, known, self.node, self.neighbours)
        return [self.ledger.names(np.array(path)) for path in paths]

    def are_known(self, nodes: Positions) -> NDArray[np.bool_]:
        stored = nodes < len(self.known.nodes)
        return np.asarray(self.known.nodes[nodes * stored] & stored & (nodes != self.node))

    def cases(self, count: int, noun: str) -> str:
        """Such as "3 known mule accounts"."""
        name = self.known.name
        if name.casefold() in _YES:
            name = _QUALITY.sub("", self.ledger.label_column).replace("_", " ")
        if name.casefold() in _NAMELESS:
            return counted(count, "known case")
        if name[0].isalpha():
            return counted(count, f"known {name} {noun}")
        return f"{counted(count, noun)} labelled {name}"


def joined(*parts: Rows) -> Rows:
    """NumPy's own way compares the fields of their types, at several times the cost."""
    return np.frombuffer(b"".join([each.tobytes() for each in parts]), _ROW)


def in_one_currency(rows: Rows) -> Rows:
    """Those that have an amount, in their commonest currency."""
    rows = rows[np.isfinite(rows["amount"])]
    if len(rows) and (codes := rows["currency"] + 1).any():
        rows = rows[codes == np.bincount(codes).argmax()]
    return np.asarray(rows)


def median(values: NDArray[Any]) -> float:
    """NumPy's takes ten times as long on a few values."""
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def percent(share: float) -> str:
    return f"{number(100 * share)}%"
