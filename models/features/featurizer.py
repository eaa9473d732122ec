"""From a graph to a table of named columns, one row a node."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.chunks import chunks
from steadygraph.graphs.features.transform import Features, FeatureTransform
from steadygraph.graphs.graph import Graph
from steadygraph.models.features.activity import Activity
from steadygraph.models.features.columns import Column, Topic, distinct_names, signed_log
from steadygraph.models.features.edge_lists import (
    EdgeLists,
    Excerpt,
    Positions,
    build_edge_lists,
    distinct_prefixes,
    excerpt_of,
    lengths_at,
)
from steadygraph.models.features.hubs import Hubs, positions_of
from steadygraph.models.features.labels import Labels, VisibleLabels, to_labelled, visible_labels
from steadygraph.models.features.layout import Layout, Times
from steadygraph.models.features.lazy_table import Table, table_of
from steadygraph.models.features.motifs import Motifs
from steadygraph.models.features.neighbours import Neighbours, Partners, Standing
from steadygraph.models.features.own import Own
from steadygraph.models.features.peers import Peers
from steadygraph.models.features.plan import Plan, layout_of
from steadygraph.models.features.threads import chunks_by_cost, in_threads
from steadygraph.models.kernels.jit import Floats
from steadygraph.models.tasks.examples import Examples
from steadygraph.schemas.common import Message

Known = NDArray[np.integer]
"""The class of each node whose label may be seen, else -1."""

_NO_NODES, _ALL_COLUMNS = np.empty(0, np.int64), slice(None)
_CHUNK = 2**16
_CHUNK_AS_OF = 2**20
"""As of a time, every chunk reads the edges of its hubs again, so fewer chunks save work."""
_NODES_AT_ONCE = 2**18


class GraphIndex(NamedTuple):
    """A graph in the form that `Featurizer.transform` reads."""

    edges: EdgeLists
    times: Times
    """Each node's time, in ticks."""
    shared: Floats
    """What a node's partners read of it: its own columns, then some columns of its activity."""
    seen: VisibleLabels
    timed_labels: bool = False
    hubs: Positions = _NO_NODES
    means: Floats | None = None
    labelled: EdgeLists | None = None
    """These two save work in a pass over many nodes. See `Featurizer.for_all_nodes`."""


class Featurizer:
    """The columns that read only a node and its own edges come first, and those of labels last."""

    hops = 2
    """How far features and labels are read. Edges are read further, along cycles."""

    def __init__(self, own: Own, plan: Plan) -> None:
        self.own, self.plan = own, plan
        layout, self._own_width = plan.layout, len(own.columns)
        self._activity = Activity(layout, set(plan.dropped))
        local = [*(replace(each, local=True) for each in own.columns), *self._activity.columns]
        plan.check(self._own_width, len(local))

        # Every node keeps only those of its columns of activity that other nodes read.
        read = {at - self._own_width for pool in plan.pools for at in pool.columns}
        read = {at for at in (*read, *self._activity.usual.ravel().tolist()) if at >= 0}
        unread = [place for at, place in enumerate(self._activity.places) if at not in read]
        self._shared = Activity(layout, {*plan.dropped, *unread})
        shared = [*range(self._own_width), *(self._own_width + at for at in sorted(read))]
        self.shared_columns = shared
        """Those of the local columns that `GraphIndex.shared` has."""
        pools = [
            each._replace(columns=tuple(map(shared.index, each.columns))) for each in plan.pools
        ]
        usual = np.where(self._shared.usual < 0, -1, self._shared.usual + self._own_width)

        with_peers = "peers" not in plan.left_out
        compared = [(at, own.columns[at]) for at in plan.compared]
        self._standing = Standing(layout, plan.described, usual)
        self._peers = Peers(layout, plan.described if with_peers else (), compared)
        self._motifs = Motifs(layout, plan.left_out)
        self._neighbours = Neighbours(layout, [local[at] for at in shared], pools)
        self._hubs = Hubs(plan.hubs)
        self._labels = Labels(
            layout, plan.classes, plan.described, plan.direct, with_peers=with_peers
        )
        if plan.ages and layout.clock:
            for which in ("first", "last"):
                name, topic = f"time since its {which} edge", Topic("timing")
                local.append(Column(name, "activity", layout.clock.plain, topic, local=True))
        self.local_width = len(local)
        parts = (
            self._standing,
            self._peers,
            self._motifs,
            self._neighbours,
            self._hubs,
            self._labels,
        )
        self.columns = distinct_names(
            [*local, *(column for part in parts for column in part.columns)]
        )
        self.label_columns = slice(len(self.columns) - len(self._labels.columns), len(self.columns))

    @classmethod
    def fit(
        cls,
        graph: Graph,
        transform: FeatureTransform,
        features: Features,
        classes: int | Sequence[str],
        *,
        edge_activity: bool,
        as_of: bool,
        earlier_labels: bool = False,
        rare: Positions = _NO_NODES,
    ) -> tuple[Self, GraphIndex]:
        """Also gives the graph's index, without labels, so that `table` need not build it again.

        `classes` is their number or their names, and may be none.
        Without `edge_activity` there are only own columns, the degree, and their means around.
        With `as_of`, the row of a node that has a time reads nothing later. With
        `earlier_labels` that holds of the labels, at least.
        Columns are chosen on samples, which all hold the `rare` nodes.
        """
        if isinstance(classes, int):
            named = classes == len(graph.classes)
            classes = graph.classes if named else [f"class {at}" for at in range(classes)]
        own = Own.fit(graph, transform, features, rare)
        table, layout = own.table(features), layout_of(graph, rare, detailed=edge_activity)
        as_of = as_of and bool((layout.ticks(graph.node_times, graph.node_count) > -np.inf).any())
        edges, times = _edge_lists(graph, layout, as_of)
        plan = Plan.fit(graph, own, table, classes, layout, edges, rare, as_of=as_of)
        featurizer = cls(own, plan.model_copy(update={"earlier_labels": as_of or earlier_labels}))
        shared = featurizer.shared(edges, np.arange(len(times)), times, table)
        return featurizer, GraphIndex(
            edges, times, shared, visible_labels(graph.ids, graph.labels, 0, times)
        )

    def replanned(self, **changes: Any) -> Self:
        return type(self)(self.own, self.plan.model_copy(update=changes))

    def pooling(self, ranked: Positions, most: int) -> Self:
        """With only the first `most` of its pooled columns in `ranked`, and the contrasts, which
        tell whether a node fits its surroundings."""
        keys, end = self._neighbours.keys, self.label_columns.start - len(self._hubs.columns)
        pooled = ranked[(ranked < end) & (ranked >= end - len(keys))]
        chosen = {keys[at - end] for at in pooled[:most]} | {k for k in keys if "contrast" in k}
        chosen |= {(*key[:2], "mean", key[3]) for key in chosen if "contrast" in key}
        pools = []
        for pool in self.plan.pools:
            kept = (
                at for at in pool.columns if (*pool[:3], self.shared_columns.index(at)) in chosen
            )
            pools.append(pool._replace(columns=tuple(kept)))
        return self.replanned(pools=tuple(pool for pool in pools if pool.columns))

    def index(
        self, graph: Graph, features: Features, known: Known, built: GraphIndex | None = None
    ) -> GraphIndex:
        """`built` is an index of the same graph, of which only the labels are replaced."""
        if len(known) != graph.node_count:
            raise ValueError("`known` must have an entry for each node")
        known_at = Examples(graph).known_at if self.plan.earlier_labels else None
        since, timed = self.plan.layout.ticks(known_at, len(known)), known_at is not None
        seen = visible_labels(graph.ids, known, len(self.plan.classes), since)
        hubs = positions_of([hub.id for hub in self.plan.hubs], graph.ids)
        if built is not None:
            return GraphIndex(built.edges, built.times, built.shared, seen, timed, hubs)
        edges, times = _edge_lists(graph, self.plan.layout, self.plan.as_of)
        shared = self.shared(edges, np.arange(len(times)), times, self.own.table(features))
        return GraphIndex(edges, times, shared, seen, timed, hubs)

    def for_all_nodes(self, index: GraphIndex) -> GraphIndex:
        """The index with what every chunk of a large graph would otherwise work out anew."""
        edges = index.edges
        if len(edges.other) <= _CHUNK:
            return index
        means = None if self.plan.as_of else self._neighbours.all_means(edges, index.shared)
        return index._replace(means=means, labelled=to_labelled(edges, index.seen))

    def table(
        self,
        graph: Graph,
        features: Features,
        known: Known,
        built: GraphIndex | None = None,
        times: Times | None = None,
    ) -> Table:
        """`transform` of all nodes. A large table makes its rows when they are asked for."""
        index = self.for_all_nodes(self.index(graph, features, known, built))

        def rows(nodes: Positions) -> Floats:
            return self.transform(index, nodes, None if times is None else times[nodes])

        return table_of(rows, graph.node_count, len(self.columns))

    def transform(
        self,
        index: GraphIndex,
        nodes: Positions,
        times: Times | None = None,
        columns: slice = _ALL_COLUMNS,
    ) -> Floats:
        """Nodes x `columns`, for a job and an online request alike. NaN marks what is undefined.

        A featurizer that was fitted `as_of` sees each node as of its own time, or else as of
        `times`, in the graph's unit. Any other reads only the node's own edges up to `times`, and
        its partners whole. Asking for only the first `local_width` columns is cheap.
        """
        edges, ticks = index.edges, index.times[nodes]
        cutoffs = self._cutoffs(ticks)
        if times is not None:
            asked = self.plan.layout.ticks(times, len(nodes))
            cutoffs, ticks = (
                np.where(asked > -np.inf, asked, np.inf),
                asked if self.plan.as_of else ticks,
            )
        lengths = lengths_at(edges, nodes, cutoffs)
        wanted = range(len(self.columns))[columns]
        if max(wanted, default=0) < self.local_width:
            return self._local(index, nodes, lengths, ticks).take(wanted, axis=1)
        table = np.empty((len(nodes), len(self.columns)), np.float32)

        def fill(chunk: slice) -> None:
            excerpt = excerpt_of(edges, nodes[chunk], lengths[chunk])
            partners = self._partners(index, excerpt, cutoffs[chunk])
            blocks = [
                self._local(index, excerpt.nodes, lengths[chunk], ticks[chunk]),
                self._standing.table(edges, excerpt, partners),
                self._peers.table(edges, excerpt, cutoffs[chunk], index.shared),
                self._motifs.table(edges, excerpt.nodes, cutoffs[chunk]),
                self._neighbours.table(edges, excerpt, index.shared[excerpt.nodes], partners),
                self._hubs.table(edges, excerpt, cutoffs[chunk], index.hubs),
            ]
            np.concatenate(blocks, axis=1, out=table[chunk, : self.label_columns.start])

        in_threads(fill, chunks_by_cost(lengths + 1, _CHUNK_AS_OF if self.plan.as_of else _CHUNK))
        earlier, labelled = self.plan.earlier_labels, index.labelled or edges
        table[:, self.label_columns] = self._labels.table(
            edges,
            nodes,
            ticks,
            cutoffs,
            index.times,
            index.seen,
            earlier=earlier,
            timed=index.timed_labels,
            labelled=labelled,
        )
        return table[:, columns]

    def shared(self, edges: EdgeLists, nodes: Positions, times: Times, own: Floats) -> Floats:
        """The rows of `GraphIndex.shared` for nodes with these times and own columns."""
        lengths, first = lengths_at(edges, nodes, self._cutoffs(times)), self._own_width
        table = np.empty((len(nodes), first + len(self._shared.columns)), np.float32)
        table[:, :first] = own
        for block in chunks(len(nodes), _NODES_AT_ONCE):
            table[block, first:] = self._shared.table(edges, nodes[block], lengths[block])
        return table

    def warnings(self, graph: Graph) -> list[Message]:
        """What the graph lacks of the edges that were fitted."""
        return self.plan.layout.warnings(graph)

    def to_state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        return self.plan.model_dump(mode="json"), self.own.to_arrays()

    @classmethod
    def from_state(
        cls, stored: dict[str, Any], arrays: dict[str, NDArray[Any]], transform: FeatureTransform
    ) -> Self:
        with damaged():
            return cls(Own.from_arrays(arrays, transform), Plan.model_validate(stored))

    def _cutoffs(self, times: Times) -> Times:
        return np.where(self.plan.as_of & (times > -np.inf), times, np.inf)

    def _local(
        self, index: GraphIndex, nodes: Positions, lengths: Positions, times: Times
    ) -> Floats:
        edges, first = index.edges, self._own_width
        table = np.empty((len(nodes), self.local_width), np.float32)
        last = first + len(self._activity.columns)
        table[:, :first], table[:, last:] = index.shared[nodes, :first], np.nan
        table[:, first:last] = self._activity.table(edges, nodes, lengths)
        if last < self.local_width:  # The times since its first and its last edge.
            some = np.flatnonzero((lengths > 0) & (times > -np.inf))
            starts = edges.starts[nodes[some]]
            ends = edges.times[np.column_stack([starts, starts + lengths[some] - 1])]
            table[some, last:] = signed_log(
                np.where(ends > -np.inf, times[some, None] - ends, np.nan)
            )
        return table

    def _partners(self, index: GraphIndex, excerpt: Excerpt, cutoffs: Times) -> Partners:
        """Each entry's partner, as it was at the cutoff of the node whose entry it is."""
        edges, shared = index.edges, index.shared
        others = edges.other[excerpt.entries].astype(np.int64)
        if index.means is not None:
            return Partners(shared, others, index.means, others)
        until = cutoffs[excerpt.owner] if self.plan.as_of else np.full(len(others), np.inf)
        nodes, lengths, places = distinct_prefixes(others, lengths_at(edges, others, until))
        means = self._neighbours.means(edges, nodes, lengths, shared)
        if not self.plan.as_of:
            return Partners(shared, others, means, places)
        then = shared[nodes, : self._own_width], self._shared.table(edges, nodes, lengths)
        return Partners(np.hstack(then), places, means, places)


def _edge_lists(graph: Graph, layout: Layout, as_of: bool) -> tuple[EdgeLists, Times]:
    rows, times = graph.edges, layout.ticks(graph.node_times, graph.node_count)
    by_end = rows.leaving, rows.arriving
    return build_edge_lists(
        layout.code(rows), by_end, times, directed=layout.directed, as_of=as_of
    ), times


@contextmanager
def damaged() -> Iterator[None]:
    """Around the reading of a stored featurizer."""
    try:
        yield
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise InvalidInputError(
            "The model's description of its columns is damaged. Download the model again.",
            code="damaged_model",
        ) from error
