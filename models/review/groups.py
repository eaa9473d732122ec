"""A job's rings as a reviewer sees them: with the labels known today, and what flows in them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.config.money import find_amount, find_currency
from steadygraph.graphs.edges import Categories
from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.graphs.money import as_currencies, size_of, unit_of
from steadygraph.graphs.own_columns import money_of
from steadygraph.graphs.schema import Schema
from steadygraph.models.review.rings import find_rings
from steadygraph.models.review.scored import ScoredGraph, of_class
from steadygraph.schemas.review import Group

_MOST_VIA = 100


class Rings:
    """A known positive is a member whatever its score, and a node known to be otherwise is not."""

    def __init__(self, scored: ScoredGraph, now: Graph, min_risk: float | None = None) -> None:
        self._graph, self._known = now, of_class(now, scored.positive_class)
        risky = scored.alert if min_risk is None else scored.suspicion >= min_risk
        judged = scored.judged
        if scored.positive_class is None:
            judged = np.ones_like(judged)  # Every type has anomaly scores.
        else:
            risky = np.where(now.labels == UNLABELLED, risky & judged, self._known)
        self._risk = np.where(self._known, 1, scored.suspicion)
        self._rings = rings = find_rings(now.adjacency, self._risk, risky, judged)

        nodes = np.flatnonzero(rings.ring_of >= 0)
        self._nodes = nodes[np.lexsort((-self._risk[nodes], rings.ring_of[nodes]))]
        self._starts = np.searchsorted(rings.ring_of[self._nodes], np.arange(len(self) + 1))
        ring = rings.ring_of[now.edges.source]
        rows = np.flatnonzero((ring >= 0) & (ring == rings.ring_of[now.edges.target]))
        self._edge_rows = np.bincount(ring[rows], minlength=len(self))
        self._flow_column, self._flows = self._flow(rows, ring[rows])

    def __len__(self) -> int:
        return len(self._rings.risk)

    def between(self, start: int, end: int) -> list[Group]:
        return [self._group(ring) for ring in range(start, min(end, len(self)))]

    def _group(self, ring: int) -> Group:
        nodes, ids = self._nodes[self._starts[ring] : self._starts[ring + 1]], self._graph.ids
        members, via = nodes[self._rings.is_member[nodes]], nodes[~self._rings.is_member[nodes]]
        flows = self._flows[ring]
        return Group(
            id=f"ring-{ring + 1}",
            size=len(members),
            risk=self._rings.risk[ring],
            members=ids.gather(members).to_list(),
            known_members=ids.gather(members[self._known[members]]).to_list(),
            via=ids.gather(via[:_MOST_VIA]).to_list(),
            edge_rows=self._edge_rows[ring],
            flow=sum(flows.values()) if self._flow_column and len(flows) < 2 else None,
            flows={} if flows.keys() == {None} else {name or "": flows[name] for name in flows},
            flow_column=self._flow_column,
        )

    def _flow(
        self, rows: NDArray[np.intp], ring_of_row: NDArray[np.int32]
    ) -> tuple[str | None, list[dict[str | None, float]]]:
        """Each ring's sums by currency: of its edges, or its members if payments are nodes."""
        edges, attributes = self._graph.edges, self._graph.attributes
        flows: list[dict[str | None, float]] = [{} for _ in range(len(self))]
        members = np.flatnonzero(self._rings.is_member)
        units: Categories | None
        if (events := Schema.of(self._graph).events) and (name := events.amount):
            money, units = money_of(self._graph, events)  # Each edge row of an event repeats it.
            ring, amounts = self._rings.ring_of[members], money[members]
            units = units.take(members) if units.names else None
        elif name := size_of(edges):
            ring, amounts = ring_of_row, edges.numbers[name][rows]
            units = edges.categories[unit].take(rows) if (unit := unit_of(edges, name)) else None
        elif name := find_amount(attributes.number_names):
            column = attributes.numbers[members][:, [attributes.number_names.index(name)]]
            ring, amounts = self._rings.ring_of[members], np.asarray(column @ np.ones(1))
            texts = attributes.others.select(pl.col(pl.String))
            unit = find_currency(name, attributes.number_names, texts.columns)
            units = Categories.of(texts[unit].gather(members)) if unit else None
        else:
            return None, flows
        # A statement's minus says whose side it is seen from; as much money has moved.
        sizes = np.nan_to_num(np.abs(amounts))
        currencies = as_currencies(units).as_text() if units else None
        table = pl.DataFrame({"ring": ring, "size": sizes}).with_columns(currency=currencies)
        for at, currency, total in (
            table.group_by("ring", "currency", maintain_order=True).sum().rows()
        ):
            flows[at][currency] = total
        return name, flows
