"""What partners, and their partners, are like: statistics of their local columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadygraph.models.features.columns import Column, stretched
from steadygraph.models.features.layout import Layout
from steadygraph.models.features.links import NEW_IN_RELATION, NEW_PARTNER, Links, Lists, Positions
from steadygraph.models.features.local import sizes
from steadygraph.models.features.phrases import of_edges, of_pool
from steadygraph.models.features.summary import Pick, Statistic, Summary
from steadygraph.models.features.threads import chunks_by_cost, in_threads
from steadygraph.models.kernels.jit import Floats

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
        self._means = Summary([Pick(local[column], column, "mean") for column in far])
        self._summaries: list[tuple[int, bool, Summary]] = []
        places: dict[tuple[int, int, str, int], int] = {}
        for steps, apart in ((1, False), (1, True), (2, False), (2, True)):
            picks = []
            for pool in pools:
                if (pool.steps, pool.relation >= 0) != (
                    steps,
                    apart,
                ) or pool.statistic == "contrast":
                    continue
                for column in pool.columns:
                    places[steps, pool.relation, pool.statistic, column] = len(places)
                    series = column if steps == 1 else far.index(column)
                    named = _named(layout, pool, local[column])
                    picks.append(Pick(named, series, pool.statistic, max(pool.relation, 0)))
            self._summaries.append((steps, apart, Summary(picks)))
        self.columns = [column for *_, each in self._summaries for column in each.columns]
        if len(self.columns) != len(places):
            raise ValueError("a pool is repeated")
        contrasts = [
            (pool, at) for pool in pools if pool.statistic == "contrast" for at in pool.columns
        ]
        self._own = [at for _, at in contrasts]
        self._against = [places[pool.steps, pool.relation, "mean", at] for pool, at in contrasts]
        self.columns += [_named(layout, pool, local[at]) for pool, at in contrasts]

    def means(self, links: Links, nodes: Positions, lengths: Positions, local: Floats) -> Floats:
        """Over each node's partners: the first half of the columns that look two steps away."""
        starts = links.starts[nodes]
        return self._means(starts, starts + lengths, links.marks, local, links.other, _FIRST_MET)

    def all_means(self, links: Links, local: Floats) -> Floats:
        lengths = links.ends - links.starts
        means = np.empty((len(lengths), len(self._means.columns)), np.float32)

        def fill(chunk: slice) -> None:
            means[chunk] = self.means(
                links, np.arange(chunk.start, chunk.stop), lengths[chunk], local
            )

        in_threads(fill, chunks_by_cost(lengths + 1, _CHUNK))
        return means

    def table(self, links: Links, lists: Lists, own: Floats, partners: Partners) -> Floats:
        marks, relations = links.marks[lists.entries], links.relation[lists.entries]
        groups = _FIRST_MET[marks], np.where(marks & NEW_IN_RELATION, relations, np.int8(-1))
        sources = {1: (partners.local, partners.rows), 2: (partners.means, partners.places)}
        pooled = np.hstack(
            [
                summary(lists.starts, lists.ends, groups[apart], *sources[steps])
                for steps, apart, summary in self._summaries
            ]
        )
        return np.hstack([pooled, own[:, self._own] - pooled[:, self._against]])


_FIRST_MET = np.where(np.arange(8) & NEW_PARTNER, 0, -1).astype(np.int8)


def _named(layout: Layout, pool: Pool, column: Column) -> Column:
    who = layout.partners(pool.relation)
    who = who if pool.steps == 1 else f"the partners of its {who}"
    phrase = of_pool(layout, pool.relation, pool.steps, pool.statistic, column)
    if pool.statistic == "contrast":
        return Column(f"{column.name}, against {who}", "neighbours", float, phrase, column.source)
    name = f"{column.name}, {pool.statistic} among {who}"
    named = replace(column, name=name, group="neighbours", phrase=phrase, local=False)
    return replace(named, plain=float) if pool.statistic == "spread" else named


class Standing:
    """A node's amounts against each partner's usual ones, and its part in the partner's total.

    `usual` gives, for each relation, the places of the typical size and of the total among the
    local columns, or -1.
    """

    def __init__(self, layout: Layout, relations: Sequence[int], usual: NDArray[np.int64]) -> None:
        self._directed, self._usual = layout.directed, usual
        picks = []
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
                phrase = of_edges(layout, relation, what, statistic, title)
                plain = stretched() if series == 2 else float
                column = Column(f"{edges}: {title}", "activity", plain, phrase)
                picks.append(Pick(column, series, statistic, relation, squashed=series == 2))
        self._summary = Summary(picks)
        self.columns = self._summary.columns

    def table(self, links: Links, lists: Lists, partners: Partners) -> Floats:
        if not self.columns:
            return np.empty((len(lists.nodes), 0), np.float32)
        relations, amounts = links.relation[lists.entries], links.values[lists.entries, 0]
        places = self._usual[relations ^ self._directed]
        theirs = np.where(places < 0, np.nan, partners.local[partners.rows[:, None], places])
        gap = sizes(amounts) - theirs[:, 0]
        totals = np.expm1(np.abs(theirs[:, 1]), dtype=np.float64)
        part = np.minimum(np.abs(amounts) / np.where(totals > 0, totals, np.nan), 1)
        series = np.column_stack([gap, np.abs(gap), part]).astype(np.float32)
        return self._summary(lists.starts, lists.ends, relations, series)
