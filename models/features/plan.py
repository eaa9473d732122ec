"""Which columns a graph is worth: those that vary, and no more of them than a bound.

Of the labels, only two things are read: which types of node have any, and which training nodes are
of a rare class. A column may vary on those alone, so every sample holds them and their partners.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Self, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from steadygraph.graphs.graph import Graph
from steadygraph.models.features.activity import Activity
from steadygraph.models.features.edge_lists import (
    EdgeLists,
    Positions,
    distinct,
    excerpt_of,
    rows_at,
)
from steadygraph.models.features.hubs import Hub, choose_hubs
from steadygraph.models.features.labels import MOST_CLASSES
from steadygraph.models.features.layout import MOST_RELATIONS, Family, Layout, StoredPart
from steadygraph.models.features.neighbours import Pool
from steadygraph.models.features.own import Own
from steadygraph.models.kernels.jit import Floats

MOST_ROWS = 1_000_000
"""The layout of a larger graph is fitted on a sample of its edge rows."""
MOST_FOR_ALL_COLUMNS = 5_000_000
"""In edge rows. Past it few columns are pooled, and the costliest families must prove their use."""
MOST_COMPARED = 6
_SAMPLE = 1000
_MOST_ACTIVE = 20_000
# How many columns each kind of pool may have, over all relations.
_MEANS_OWN, _MEANS_ACTIVITY = 64, 120
_EXTREMES_OWN, _EXTREMES_ACTIVITY = 24, 48
_FAR_OWN, _FAR_ACTIVITY = 64, 32
_CONTRASTS = 12
_FEW_POOLED = 8

Relations = Annotated[tuple[int, ...], Field(max_length=MOST_RELATIONS)]


def layout_of(graph: Graph, rare: Positions, *, detailed: bool) -> Layout:
    rows, rare = graph.edges, some_of(rare, _MOST_ACTIVE)
    theirs = np.union1d(*(rows_at(end, rare, _SAMPLE) for end in (rows.leaving, rows.arriving)))
    of_rare = rows.take(some_of(theirs, MOST_ROWS))
    if len(rows) > MOST_ROWS:
        rows = rows.take(_drawn(len(rows), MOST_ROWS))
    return Layout.fit(graph, rows, of_rare, detailed=detailed)


class Plan(StoredPart):
    """All that a fitted featurizer stores, but for its own columns."""

    layout: Layout
    as_of: bool
    earlier_labels: bool
    """Whether a node that has a time sees labels only along edges that are earlier than itself."""
    classes: tuple[str, ...] = Field(max_length=MOST_CLASSES)
    dropped: tuple[int, ...]
    """Which of the layout's columns of activity are constant or repeat another."""
    ages: bool
    """Whether nodes have times that differ from those of their edges."""
    described: Relations
    """The relations that nodes of the labelled types have."""
    direct: Relations
    """Those of them that lead to such nodes."""
    pools: tuple[Pool, ...] = Field(max_length=200)
    compared: tuple[int, ...] = Field(max_length=MOST_COMPARED)
    """The own columns in which an event is compared with the events around it."""
    left_out: tuple[Family, ...] = ()
    hubs: tuple[Hub, ...] = Field((), max_length=100)

    @classmethod
    def fit(
        cls,
        graph: Graph,
        own: Own,
        table: Floats,
        classes: Sequence[str],
        layout: Layout,
        edges: EdgeLists,
        rare: Positions,
        *,
        as_of: bool,
    ) -> Self:
        times = layout.ticks(graph.node_times, graph.node_count)
        large = layout.detailed and len(graph.edges) > MOST_FOR_ALL_COLUMNS
        lengths, subjects = edges.ends - edges.starts, _subjects(graph)
        rare = some_of(rare, _MOST_ACTIVE)
        partners = edges.other[excerpt_of(edges, rare, np.minimum(lengths[rare], _SAMPLE)).entries]
        near = np.union1d(rare, some_of(distinct(partners), _MOST_ACTIVE))
        active = np.union1d(
            *(_sample(np.flatnonzero(lengths * each), near, _MOST_ACTIVE) for each in (1, subjects))
        )
        dropped = redundant(Activity(layout).table(edges, active, lengths[active]))
        choice = _Choice(edges, table, Activity(layout, dropped), near, own_only=as_of, few=large)
        sample = active[subjects[active]]
        excerpt = excerpt_of(edges, sample, lengths[sample])
        relations, others = edges.relation[excerpt.entries], edges.other[excerpt.entries]
        reached = {at: others[relations == at] for at in np.unique(relations).tolist()}
        events = layout.timed and bool((times[subjects] > -np.inf).any())
        return cls(
            layout=layout,
            as_of=as_of,
            earlier_labels=as_of,
            classes=tuple(classes) if len(classes) <= MOST_CLASSES else (),
            dropped=dropped,
            ages=events
            and bool((edges.times[excerpt.entries] != times[excerpt.nodes][excerpt.owner]).any()),
            described=tuple(reached),
            direct=tuple(at for at, nodes in reached.items() if subjects[nodes].any()),
            pools=tuple(pool for pool in choice.pools(reached, excerpt.nodes) if pool.columns),
            compared=choice.varied(excerpt.nodes, own.comparable, MOST_COMPARED) if events else (),
            left_out=get_args(Family) if large else (),
            hubs=choose_hubs(graph.ids, edges, excerpt, ~subjects, rare) if layout.detailed else (),
        )

    def check(self, own_width: int, local_width: int) -> None:
        """Kernels check no index, so those of a stored plan are checked before any runs."""
        relations = self.layout.relations
        bounds = [(self.described + self.direct, relations), (self.compared, own_width)]
        for pool in self.pools:
            width = own_width if self.as_of and pool.steps == 2 else local_width
            bounds += [((pool.relation + 1,), relations + 1), (pool.columns, width)]
        if not all(0 <= at < count for places, count in bounds for at in places):
            raise ValueError("no such relation or column")


class _Choice:
    """Chooses which columns are pooled over neighbours. `near` nodes are in every sample."""

    def __init__(
        self,
        edges: EdgeLists,
        own: Floats,
        local: Activity,
        near: Positions,
        *,
        own_only: bool,
        few: bool,
    ) -> None:
        """With `few`, all pools draw on the same few columns, as every node must keep those."""
        self._few, self._near = few, near
        self._edge_lists, self._own, self._local, self._own_only = edges, own, local, own_only

    def pools(self, reached: dict[int, NDArray[np.int32]], subjects: Positions) -> Iterator[Pool]:
        """`reached` has the subjects' partners in each relation."""
        if not reached:
            return
        count, everyone = len(reached), np.concatenate(list(reached.values()))
        same = [_first_of(each) for each in self._tables(everyone)] if self._few else []
        tables = (lambda nodes: same) if self._few else self._tables
        contrasted = self.varied(subjects, range(self._own.shape[1]), _MEANS_OWN)[:_CONTRASTS]
        # Where partners are of the subjects' own kind, they are also pooled over all relations,
        # and two steps away only so.
        alike = count == 1 or len(np.intersect1d(distinct(everyone), subjects)) > len(subjects) / 4
        for relation, nodes in ({-1: everyone} if count == 1 else reached).items():
            own, activity = tables(nodes)
            yield Pool(
                1, relation, "mean", own(_MEANS_OWN // count) + activity(_MEANS_ACTIVITY // count)
            )
            extremes = own(_EXTREMES_OWN // count) + activity(_EXTREMES_ACTIVITY // count)
            yield Pool(1, relation, "lowest", extremes)
            yield Pool(1, relation, "highest", extremes)
            if count == 1:
                yield Pool(1, -1, "spread", own(_CONTRASTS))
                yield Pool(1, -1, "contrast", _shared(contrasted, own(_MEANS_OWN)))
        if alike and count > 1:
            columns = tables(everyone)[0](_MEANS_OWN)
            yield Pool(1, -1, "mean", columns)
            yield Pool(1, -1, "contrast", _shared(contrasted, columns))
        far = {-1: everyone} if alike else reached
        for relation, nodes in far.items():
            nodes = _sample(nodes, self._near, _SAMPLE)
            lengths = np.minimum(self._edge_lists.ends[nodes] - self._edge_lists.starts[nodes], 100)
            own, activity = tables(
                self._edge_lists.other[excerpt_of(self._edge_lists, nodes, lengths).entries]
            )
            columns = own(_FAR_OWN // len(far))
            busy = () if self._own_only else activity(_FAR_ACTIVITY // len(far))
            yield Pool(2, relation, "mean", columns + busy)
            yield Pool(2, relation, "contrast", _shared(contrasted, columns))

    def varied(
        self, nodes: NDArray[np.integer], columns: Sequence[int], most: int
    ) -> tuple[int, ...]:
        table = self._own[_sample(nodes, self._near, _SAMPLE)][:, list(columns)]
        return tuple(columns[at] for at in Unlike(table, 0)(most))

    def _tables(self, nodes: NDArray[np.integer]) -> "tuple[Unlike, Unlike]":
        edges, some = self._edge_lists, _sample(nodes, self._near, _SAMPLE)
        activity = self._local.table(edges, some, edges.ends[some] - edges.starts[some])
        return Unlike(self._own[some], 0), Unlike(activity, self._own.shape[1])


class Unlike:
    """Chooses columns that vary, in order, skipping those that correlate with one chosen.

    The limit on that correlation falls until few enough columns remain.
    """

    def __init__(self, table: Floats, offset: int) -> None:
        ranks = np.empty(table.shape, order="F")
        for at, column in enumerate(np.nan_to_num(table, nan=-np.inf).T):
            _, places, ties = np.unique(column, return_inverse=True, return_counts=True)
            ranks[:, at] = (ties.cumsum() - (ties + len(table)) / 2)[places]  # Centred on zero.
        norms = np.linalg.norm(ranks, axis=0)
        varied = np.flatnonzero(norms > 0)
        ranks = ranks[:, varied] / norms[varied]
        self._places, self._likeness = varied + offset, np.abs(ranks.T @ ranks)

    def __call__(self, most: int) -> tuple[int, ...]:
        for limit in (0.995, 0.97, 0.93, 0.87, 0.8):
            chosen, free = [], np.ones(len(self._places), bool)
            for at in range(len(free)):
                if free[at]:
                    chosen.append(at)
                    free &= self._likeness[at] < limit
            if len(chosen) <= most:
                break
        return tuple(self._places[chosen[:most]].tolist())


def _first_of(choose: Unlike) -> Callable[[int], tuple[int, ...]]:
    few = choose(_FEW_POOLED)
    return lambda most: few[:most]


def _shared(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(column for column in first if column in second)


def _subjects(graph: Graph) -> NDArray[np.bool_]:
    """The nodes of the types that have labels."""
    labelled = graph.labels >= 0
    if graph.node_types is None or not labelled.any():
        return np.ones(graph.node_count, bool)
    return np.isin(graph.node_types.codes, np.unique(graph.node_types.codes[labelled]))


def redundant(table: Floats) -> tuple[int, ...]:
    """Columns that are constant or repeat an earlier one. The first, the degree, always stays."""
    seen: set[bytes] = set()
    dropped = []
    for place, column in enumerate(np.ascontiguousarray(np.nan_to_num(table, nan=-np.inf).T)):
        content = column.tobytes()
        if place and (content in seen or (column == column[:1]).all()):
            dropped.append(place)
        seen.add(content)
    return tuple(dropped)


def _sample(nodes: NDArray[np.integer], near: Positions, most: int) -> Positions:
    """Up to `most` of the distinct nodes, and as many more of those that are in `near`."""
    nodes = distinct(nodes)
    return np.union1d(some_of(nodes, most), some_of(nodes[np.isin(nodes, near)], most))


def some_of(items: NDArray[Any], most: int) -> NDArray[Any]:
    return items if len(items) <= most else items[_drawn(len(items), most)]


def _drawn(count: int, most: int) -> Positions:
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))
