"""What partners, and their partners, are like: statistics of their local columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.features.activity_series import sizes
from steadygraph.models.features.aggregation import Aggregate, Aggregator, Statistic
from steadygraph.models.features.columns import Column, stretched
from steadygraph.models.features.edge_lists import EdgeLists, Excerpt, Positions
from steadygraph.models.features.layout import Layout
from steadygraph.models.features.threads import chunks_by_cost, in_threads
from steadygraph.models.features.topics import of_edges, of_relation
from steadygraph.models.kernels.jit import Floats
from steadygraph.schemas.reasons import FindingKind

_CHUNK = 2**17


class Pool(NamedTuple):
    """A statistic of some local columns, over the nodes one or two steps away."""

    steps: Literal[1, 2]
    relation: int
    """That of the first step, or -1 for any."""
    statistic: Literal["mean", "lowest", "highest", "spread", "contrast"]
    """A contrast is the node's own value less the mean, which an earlier pool must have."""
    columns: tuple[int, ...]


class Partners(NamedTuple):
    """Each entry's partner has `local[rows[entry]]`, and its partners `means[places[entry]]`."""

    local: Floats
    rows: NDArray[np.integer]
    means: Floats
    places: NDArray[np.integer]


class Neighbours:
    def __init__(self, layout: Layout, local: Sequence[Column], pools: Sequence[Pool]) -> None:
        far = sorted({column for pool in pools if pool.steps == 2 for column in pool.columns})
        self._means = Aggregator(Aggregate(local[at], at, "mean", -1) for at in far)
        # The columns' order is fixed by stored models: by steps, and those of any relation first.
        aggregates: dict[int, list[Aggregate]] = {1: [], 2: []}
        places: dict[tuple[int, int, str, int], int] = {}
        for pool in sorted(pools, key=lambda pool: (pool.steps, pool.relation >= 0)):
            if pool.statistic == "contrast":
                continue
            for at in pool.columns:
                places[pool.steps, pool.relation, pool.statistic, at] = len(places)
                column, series = (
                    _named(layout, pool, local[at]),
                    at if pool.steps == 1 else far.index(at),
                )
                aggregates[pool.steps].append(
                    Aggregate(column, series, pool.statistic, pool.relation)
                )
        self._near, self._far = map(Aggregator, aggregates.values())
        self.columns = self._near.columns + self._far.columns
        if len(self.columns) != len(places):
            raise ValueError("a pool is repeated")
        contrasts = [
            (pool, at) for pool in pools if pool.statistic == "contrast" for at in pool.columns
        ]
        self._own = [at for _, at in contrasts]
        self._against = [places[pool.steps, pool.relation, "mean", at] for pool, at in contrasts]
        self.columns += [_named(layout, pool, local[at]) for pool, at in contrasts]
        self.keys = [*places, *((*pool[:3], at) for pool, at in contrasts)]
        """For each column: its pool's steps, relation and statistic, and the local column."""

    def means(
        self, edges: EdgeLists, nodes: Positions, lengths: Positions, local: Floats
    ) -> Floats:
        """Means over each node's partners. The mean of these is a column two steps away."""
        starts = edges.starts[nodes]
        return self._means(
            starts, starts + lengths, edges.relation, local, edges.marks, edges.other
        )

    def all_means(self, edges: EdgeLists, local: Floats) -> Floats:
        lengths = edges.ends - edges.starts
        means = np.empty((len(lengths), len(self._means.columns)), np.float32)

        def fill(chunk: slice) -> None:
            nodes = np.arange(chunk.start, chunk.stop)
            means[chunk] = self.means(edges, nodes, lengths[chunk], local)

        in_threads(fill, chunks_by_cost(lengths + 1, _CHUNK))
        return means

    def table(self, edges: EdgeLists, excerpt: Excerpt, own: Floats, partners: Partners) -> Floats:
        marks, entries = (
            edges.marks[excerpt.entries],
            (excerpt.starts, excerpt.ends, edges.relation[excerpt.entries]),
        )
        near = self._near(*entries, partners.local, marks, partners.rows)
        pooled = np.hstack([near, self._far(*entries, partners.means, marks, partners.places)])
        return np.hstack([pooled, own[:, self._own] - pooled[:, self._against]])


def _named(layout: Layout, pool: Pool, column: Column) -> Column:
    who = layout.partners(pool.relation)
    who = who if pool.steps == 1 else f"the partners of its {who}"
    kind: FindingKind = "profile" if pool.statistic == "contrast" and column.source else "contacts"
    topic = of_relation(layout, pool.relation, kind)._replace(other=column.source)
    topic = topic._replace(inner=column.topic)
    if pool.statistic == "contrast":
        return Column(f"{column.name}, against {who}", "neighbours", float, topic, column.source)
    name = f"{column.name}, {pool.statistic} among {who}"
    named = replace(column, name=name, group="neighbours", topic=topic, local=False)
    if (pool.steps, pool.statistic) == (1, "mean"):
        return replace(named, mean_of_partners=True)
    return replace(named, plain=float) if pool.statistic == "spread" else named


class Standing:
    """A node's amounts against each partner's usual ones, and its part in the partner's total.

    `usual` gives, for each relation, the places of the typical size and of the total among the
    local columns, or -1.
    """

    def __init__(self, layout: Layout, relations: Sequence[int], usual: NDArray[np.int64]) -> None:
        self._directed, self._usual = layout.directed, usual
        aggregates = []
        for relation in relations if layout.amount else ():
            name, edges = layout.numbers[0].name, layout.edges(relation)
            specs: list[tuple[int, Statistic, str]] = [
                (0, "mean", f"{name} against the partner's usual, mean"),
                (0, "lowest", f"{name} against the partner's usual, lowest"),
                (0, "highest", f"{name} against the partner's usual, highest"),
                (1, "mean", f"distance of {name} from the partner's usual"),
                (2, "mean", f"part in the partner's {name}, mean"),
                (2, "highest", f"part in the partner's {name}, highest"),
            ]
            for series, statistic, title in specs:
                what = ("standing", "distance", "part")[series]
                topic = of_edges(layout, relation, what, statistic)
                plain = stretched() if series == 2 else float
                column = Column(f"{edges}: {title}", "activity", plain, topic)
                aggregates.append(
                    Aggregate(column, series, statistic, relation, logged=series == 2)
                )
        self._aggregator = Aggregator(aggregates)
        self.columns = self._aggregator.columns

    def table(self, edges: EdgeLists, excerpt: Excerpt, partners: Partners) -> Floats:
        if not self.columns:
            return np.empty((len(excerpt.nodes), 0), np.float32)
        relations, amounts = edges.relation[excerpt.entries], edges.values[excerpt.entries, 0]
        places = self._usual[relations ^ self._directed]
        theirs = np.where(places < 0, np.nan, partners.local[partners.rows[:, None], places])
        gap = sizes(amounts) - theirs[:, 0]
        totals = np.expm1(np.abs(theirs[:, 1]), dtype=np.float64)
        part = np.minimum(np.abs(amounts) / np.where(totals > 0, totals, np.nan), 1)
        series = np.column_stack([gap, np.abs(gap), part]).astype(np.float32)
        return self._aggregator(excerpt.starts, excerpt.ends, relations, series)
